"""`mlrec search`."""

from typing import TYPE_CHECKING

import click

from mlrec.cli.options import in_workspace

if TYPE_CHECKING:
    from mlrec.cli.run import Run


@click.command("search")
@click.argument("text", nargs=-1, required=True)
@click.option("-n", type=click.IntRange(1, 10**9), default=10, metavar="N", help="Default: 10.")
@in_workspace()
def command(run: "Run", text: tuple[str, ...], n: int) -> None:
    """Find items and their ids, from words of a title.

    \b
    Example:
      mlrec search empire strikes
    """
    words = " ".join(text)
    found = run.pipeline.search(words, n)
    if found.is_empty():
        run.monitor.say(f"Nothing has a title like '{words}'. Try fewer words.")
    run.output.show(found)

"""Make the README's two pictures from the bundled sample: a terminal, and the report.

    python scripts/pictures.py [FOLDER]

The terminal is a real one's output, saved as SVG. The report needs `chromium` on PATH.
"""

import io
import os
import pty
import shlex
import shutil
import subprocess
import sys
import tempfile
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
MLREC = [sys.executable, "-m", "mlrec"]
COLUMNS = 80
PREPARED = ("import sample", "fit --model knn", "fit --model factors", "report")
SHOWN = ("recommend data/input-ratings.csv -m taste -n 4", "tune --bins 1..20 --lambdas 4:16:2")
SHOT = ("#errors h2", "#errors .pair")  # the first and last parts of the page that are pictured
QUIET_BROWSER = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
# Rich's own frame for an SVG fetches a font, which this one does not.
FRAME = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
text {{ font: {char_height}px Menlo, "DejaVu Sans Mono", Consolas, monospace; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g>
</svg>
"""


def in_terminal(arguments: list[str], folder: Path, **environment: str) -> str:
    """What mlrec writes to the stdout of a terminal of 80 columns, colours and all."""
    reader, screen = pty.openpty()
    termios.tcsetwinsize(screen, (50, COLUMNS))
    unset = ("NO_COLOR", "COLUMNS", "MLREC_WORKSPACE")
    kept = {name: value for name, value in os.environ.items() if name not in unset}
    with subprocess.Popen(
        [*MLREC, *arguments, "-q"],
        cwd=folder,
        env=kept | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | environment,
        stdin=screen,
        stdout=screen,
    ) as process:
        os.close(screen)
        written = b""
        with suppress(OSError), os.fdopen(reader, "rb", 0) as stream:  # Linux ends with an error.
            while more := stream.read(1 << 16):
                written += more
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return written.decode().replace("\r\n", "\n")


@contextmanager
def chromium() -> Iterator[Browser]:
    """The Chromium on PATH, headless, and unable to look up any host."""
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        with playwright.chromium.launch(executable_path=path, args=QUIET_BROWSER) as browser:
            yield browser


def terminal_picture(folder: Path) -> str:
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    for command in SHOWN:
        console.print(Text.assemble(("$ ", "green"), (f"mlrec {command} -q", "bold")))
        console.print(Text.from_ansi(in_terminal(shlex.split(command), folder).rstrip()))
        if command != SHOWN[-1]:
            console.print()
    return console.export_svg(title="", code_format=FRAME, unique_id="t")


def report_picture(page_file: Path) -> bytes:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1040, "height": 800}, offline=True)
        page.goto(page_file.as_uri())
        page.wait_for_selector("body[data-drawn]")
        top, last = (page.locator(part).first.bounding_box() for part in SHOT)
        height = last["y"] + last["height"] - top["y"] + 16
        clip = {"x": 0, "y": top["y"] + 2, "width": 1040, "height": height}
        return page.screenshot(full_page=True, clip=clip)


def main() -> None:
    if not shutil.which("chromium"):
        sys.exit("The picture of the report needs chromium on PATH.")
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "docs"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "data").mkdir()
        shutil.copy(ROOT / "data" / "input-ratings.csv", folder / "data")
        for command in PREPARED:
            in_terminal(shlex.split(command), folder)
        (target / "terminal.svg").write_text(terminal_picture(folder), encoding="utf-8")
        (target / "report.png").write_bytes(report_picture(folder / "report.html"))


if __name__ == "__main__":
    main()

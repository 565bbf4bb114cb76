"""Write docs/commands.md from the commands' own help and the models' settings."""

from pathlib import Path

import click

from mlrec.cli import COMMANDS, main
from mlrec.pipeline.status import settings

PAGE = Path(__file__).resolve().parent.parent / "docs" / "commands.md"


def text() -> str:
    lines = ["# Commands and settings", "", "`python scripts/reference.py` writes this page.", ""]
    widths = {"terminal_width": 100, "max_content_width": 100}
    suite = click.Context(main, info_name="mlrec", **widths, **main.context_settings)
    for name in COMMANDS:
        command = main.get_command(suite, name)
        assert command is not None
        shown = command.get_help(click.Context(command, suite, name))
        lines += [f"## {name}", "", "```", shown, "```", ""]
    lines += [
        "## Settings",
        "",
        "Give them to `fit --set`, or vary them with `tune --grid`. A live one needs no refit, so",
        "`recommend --set` takes it too.",
        "",
        "| Model | Setting | Default | Live | Meaning |",
        "|---|---|---|---|---|",
    ]
    for model, setting, default, live, about in settings().rows():
        lines.append(f"| `{model}` | `{setting}` | {default} | {'yes' * live} | {about} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")

"""Keeping users' text from acting on a terminal."""

import re

CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Replace each control character, which could move the cursor or reorder a line, by a space."""
    return CONTROLS.sub(" ", text)

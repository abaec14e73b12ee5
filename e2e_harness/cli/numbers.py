"""Types for argparse's numeric options. They refuse what `int` and `float` let through."""

import re


def count(text: str) -> int:
    """A whole number of zero or more."""
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError(text)
    return int(text)


def seconds(text: str) -> float:
    """A finite time above zero."""
    if not re.fullmatch(r"[0-9]{0,7}\.?[0-9]{1,7}", text) or not float(text):
        raise ValueError(text)
    return float(text)

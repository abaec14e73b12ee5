"""A small `rocm` command, written as a subject for the suite. It is an example, and not AMD's.

It has a few of the real command's subcommands, in the same words. It needs only the standard
library, and learns about the machine as any program would: from its files and its tools.
"""

VERSION = "0.0.0+example"


class Refused(Exception):
    """The command will not go on. The message is for stderr."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def print_block(title: str, fields: dict[str, object]) -> None:
    """Print `key: value` lines under a title. A list takes a line for each item."""
    print(title)
    for key, value in fields.items():
        if isinstance(value, list):
            print(f"  {key}:", *value, sep="\n    ")
        else:
            print(f"  {key}: {str(value).lower() if isinstance(value, bool) else value}")

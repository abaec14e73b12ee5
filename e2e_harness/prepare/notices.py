"""What the preparing commands say as they work."""

import os


def say(command: str, text: str) -> None:
    """Flushed, so that it stands before the output of a program that is started next."""
    print(f"{command}: {text}", flush=True)


def warn(command: str, text: str) -> None:
    """On GitHub this becomes an annotation on the run's page."""
    prefix = "::warning::" if os.environ.get("GITHUB_ACTIONS") == "true" else "warning: "
    print(f"{prefix}{command}: {' '.join(text.split())}", flush=True)

"""Write a starter suite that passes: a feature, a machine, a step file and e2e-harness.yaml.

It also writes the schemas with which an editor checks the YAML files. DIR may be a project that
already has other files. No file is ever overwritten.

  e2e-harness init e2e && cd e2e && behave
"""

import argparse
import hashlib
import shlex
from contextlib import ExitStack
from pathlib import Path

from e2e_harness.base.errors import BadInput, Location
from e2e_harness.cli.schema import KINDS, schema_text

_STARTER = Path(__file__).with_name("starter")
_FILES = {
    "e2e-harness.yaml": "settings.yaml",
    "features/gpus.feature": "gpus.feature",
    "features/steps/harness.py": "steps.py.txt",
    "machines/small-wsl.yaml": "small-wsl.yaml",
}
# How the SHA-256 of each starter file begins, if a release wrote it otherwise than we do now.
_OF_EARLIER_RELEASES = ("99c493f52a66f4fb", "acaa26373d1d73e2")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made if it does not exist")


def run(args: argparse.Namespace) -> None:
    files = {args.folder / to: (_STARTER / name).read_bytes() for to, name in _FILES.items()}
    files |= {args.folder / f".schemas/{kind}.json": schema_text(kind).encode() for kind in KINDS}
    try:
        _write({path: data for path, data in files.items() if _is_missing(path, data)})
    except OSError as error:
        where = Location(str(error.filename or args.folder))
        cause = f"cannot write here: {error.strerror}"
        raise BadInput(cause, "Name another folder.", where) from None
    print(*files, sep="\n")
    change = "" if args.folder.samefile(".") else f"cd {shlex.quote(str(args.folder))} && "
    print(f"\nRun it: {change}e2e-harness run")  # pipx and `uv tool` put no `behave` on PATH


def _is_missing(path: Path, data: bytes) -> bool:
    """False for a file that an earlier `init` wrote. Any other file in the way is refused."""
    if not (path.exists() or path.is_symlink()):
        return True
    if path.is_file() and _is_ours(path.read_bytes(), data):
        return False
    remedy = "Nothing was written. Name another folder, or move this out of the way."
    raise BadInput("this already exists", remedy, Location(str(path)))


def _is_ours(found: bytes, data: bytes) -> bool:
    """Whether it is this file, as any release writes it. A schema keeps its draft and its title."""
    if data.startswith(b"{"):
        return found.splitlines()[:3] == data.splitlines()[:3]
    return found == data or hashlib.sha256(found).hexdigest().startswith(_OF_EARLIER_RELEASES)


def _write(files: dict[Path, bytes]) -> None:
    """Write all of the files, or none of them if one fails."""
    with ExitStack() as undo:
        for path, data in files.items():
            for folder in reversed(path.parents):
                if not folder.is_dir():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            with path.open("xb") as file:
                undo.callback(path.unlink)
                file.write(data)
        undo.pop_all()

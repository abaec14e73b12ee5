"""Look after the folder that takes a run's reports and its scenarios' artifacts."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from e2e_harness.base.errors import BadInput, Location
from e2e_harness.base.folders import remove_tree
from e2e_harness.processes.runs import ID_PATTERN, Run, run_id
from e2e_harness.report.write import ARTIFACTS, writing_to
from e2e_harness.runner.task import KEY_PATTERN

_NOT_UPLOADED = re.compile(r'[":<>|*?\r\n]')


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Allow one run at a time in a folder, or the last to finish would hide the other's failures.

    The claim is a file that names this process. A lock would live on in a killed run's forks.
    """
    own = out.absolute() / f".run-{run_id(os.getpid())}"
    with ExitStack() as release:
        with writing_to(out):
            out.mkdir(parents=True, exist_ok=True)
            own.touch()  # before looking, so that of two runs at least one sees the other
            release.callback(own.unlink, missing_ok=True)
            for other in set(own.parent.glob(".run-*")) - {own}:
                _refuse_if_alive(other, out)
        yield


def _refuse_if_alive(claim: Path, out: Path) -> None:
    owner = Run(claim.name.removeprefix(".run-"), out)
    if not re.fullmatch(ID_PATTERN, owner.id):
        return
    if owner.is_alive():
        cause = f"another run (process {owner.id.partition('-')[0]}) is writing its reports here"
        raise BadInput(cause, "Wait for it, or give --out another folder.", Location(str(out)))
    claim.unlink(missing_ok=True)


def clear_artifacts(out: Path) -> None:
    """Remove an earlier run's artifacts, but no folder that a run did not name."""
    for folder in (out / ARTIFACTS).glob("*"):
        if KEY_PATTERN.fullmatch(folder.name):
            remove_tree(folder)


def rename_for_upload(artifacts: str) -> Iterator[str]:
    """Percent-encode what GitHub refuses in a name, as it would then upload no results at all."""
    for folder, folders, files in os.walk(artifacts, topdown=False):
        for name in filter(_NOT_UPLOADED.search, [*folders, *files]):
            new = _NOT_UPLOADED.sub(lambda found: f"%{ord(found[0]):02X}", name)
            while os.path.lexists(os.path.join(folder, new)):
                new = f"_{new}"
            with suppress(OSError):
                os.chmod(folder, os.stat(folder).st_mode | stat.S_IWUSR)  # as copies of /sys lack
                os.rename(os.path.join(folder, name), os.path.join(folder, new))
                yield f"The artifact {name!r} is kept as {new!r}, so that GitHub uploads it."

"""Tools that tell which libraries are installed: ldconfig and mpirun."""

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, printed, refused
from e2e_harness.fake_tools.programs.linux.sudo import is_root
from e2e_harness.fake_tools.programs.versions import version_of
from e2e_harness.machine import software
from e2e_harness.machine.observed import Observed

_ABIS = {"x86_64": "x86-64", "aarch64": "AArch64"}


def ldconfig(seen: Observed, args: Args, env: Env) -> Answer:
    machine = seen.machine
    given = parse("-p|--print-cache -v|--verbose -N -X", args)
    found = software.libraries(machine)
    if "print-cache" in given:
        rows = [
            f"\t{name} (libc6,{_ABIS.get(machine.arch, '64bit')}) => {found[name]}"
            for name in found
        ]
        return printed(f"{len(rows)} libs found in cache `/etc/ld.so.cache'", *reversed(rows))
    answer = (
        printed(*_by_folder(found, software.library_files(machine)))
        if "verbose" in given
        else Answer()
    )
    if "N" in given or is_root(seen, env):
        return answer
    error = "ldconfig: Can't create temporary cache file /etc/ld.so.cache~: Permission denied"
    return refused(error)._replace(stdout=answer.stdout)


def _by_folder(libraries: dict[str, str], files: dict[str, str]) -> list[str]:
    folders: dict[str, list[str]] = {}
    for name, path in libraries.items():
        folder, _, file = files.get(name, path).rpartition("/")
        folders.setdefault(folder, []).append(f"\t{name} -> {file}")
    return [row for folder, rows in folders.items() for row in (f"{folder}:", *rows)]


def mpirun(seen: Observed, args: Args, env: Env) -> Answer:
    """It starts no job: programs look for it to learn that MPI is installed."""
    packages = [
        p.name for p in software.packages(seen.machine).values() if "/usr/bin/mpirun" in p.tools
    ]
    if not parse("-V|--version", args) or not packages:
        raise NotUnderstood
    return printed(
        f"mpirun (Open MPI) {version_of(packages[0], seen.machine)}",
        "",
        "Report bugs to http://www.open-mpi.org/community/help/",
    )

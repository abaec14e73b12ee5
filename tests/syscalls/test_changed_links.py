"""Syscalls mode remembers where paths lead, and must forget that whenever a link changes."""

from pathlib import Path
from tempfile import TemporaryDirectory

from e2e_harness import simulate
from e2e_harness.inputs.settings import Settings


def test_the_harness_follows_a_link_that_it_has_replaced(in_docker):
    files = {"/opt/old/name": "old", "/opt/new/name": "new"}

    def work():
        with simulate({"extends": "no-gpu", "files": files}) as host:
            link, found = host.path("sdk"), []
            for target in ("/opt/old", "/opt/new"):
                link.unlink(missing_ok=True)
                link.symlink_to(target)
                found.append(host.path("sdk/name").read_text())
            return found

    assert in_docker(work) == ["old", "new"]


def test_a_new_link_is_followed_under_another_name_of_its_folder(in_docker, tmp_path):
    """The link leads into /sys, where the kernel would find the host's files."""

    def work():
        # The real folder must be one that the machine leaves in sight, and so not in /tmp.
        with TemporaryDirectory(dir=Path(__file__).parent) as real, TemporaryDirectory() as hidden:
            (alias := Path(hidden, "alias")).symlink_to(real)
            look = f"[ -e {real}/class/kfd ] && echo found || echo missing"
            with simulate("mi300x-x1", settings=Settings(tmp_path, writable=(alias,))) as host:
                script = f"{look}; ln -s /sys/class {alias}/class; {look}"
                return host.run(["sh", "-c", script]).stdout

    assert in_docker(work) == "missing\nfound\n"

"""Our apt and dpkg beside the real ones, which work on a throw-away root and a local repository."""

import hashlib
import os
import re
import shlex
import subprocess
import tempfile
import threading
from difflib import unified_diff
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from e2e_harness.machine import repository

fcntl = pytest.importorskip("fcntl")

NOBODY = 65534
ROOTS_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
MIRROR_FOLDERS = "repo etc/apt/apt.conf.d etc/apt/preferences.d etc/apt/sources.list.d var/log/apt"
STATE_FOLDERS = "var/lib/dpkg/updates var/lib/dpkg/info var/lib/apt/lists/partial var/cache/apt"
DEPENDS = {"mylib": "", "mytool": "mylib", "other": "", "needy": "gone"}
# The real stand-in for a driver has a script that fails as DKMS does, while the root has this file.
DRIVER = {"dkms": "", "amdgpu-dkms-firmware": "", "amdgpu-dkms": "dkms, amdgpu-dkms-firmware"}
DRIVER |= {"amdgpu-lib": "", "amdgpu": "amdgpu-dkms, amdgpu-lib"}
POSTINST = '#!/bin/sh\n[ ! -e "$DPKG_ROOT/build-fails" ] || exit 10\n'
# What depends on the mirror, the sizes of packages, the locker, or the release of apt.
NOT_COMPARED = re.compile(
    r"Get:|Hit:|Ign:|Err:|Fetched |Need to get|After this op|\(Reading database|Solving dep"
    r"|  (Could not|Unable to) connect|  Temporary failure|W: (Download is|Not using)|N: "
    r"|Note: removing the|.*See <https|No apport|Use '(sudo )?apt autoremove"
)
SAME_MEANING = [
    (r"(Failed to fetch) .*", r"\1"),
    (r"(process|pid) \d+.*", r"\1"),
    (r"unpack \S*/", "unpack "),
    (r"(\[Y/n\]) (?=.)", r"\1\n"),
    (r" +$", ""),
]


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


class RealRoot:
    def __init__(self, root, offers, need_program):
        self.root, self.find = root, need_program
        self.arch = self.output("dpkg", "--print-architecture").strip()
        for folder in f"{MIRROR_FOLDERS} {STATE_FOLDERS}".split():
            (root / folder).mkdir(parents=True)
        (root / "var/lib/dpkg/status").touch()
        (root / "var/lib/apt/extended_states").touch()
        (root / "repo/Packages").write_text("\n".join(self.build(*offer) for offer in offers))
        self.mirror = HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=root / "repo"))
        threading.Thread(target=self.mirror.serve_forever, args=[0.01], daemon=True).start()
        source = f"deb [trusted=yes] http://127.0.0.1:{self.mirror.server_port}/ ./\n"
        (root / "etc/apt/sources.list").write_text(source)
        self.dpkg_options = [f"--root={root}", f"--log={root}/log", "--force-script-chrootless"]
        self.dpkg_options += ["--force-unsafe-io"]
        options = "".join(f'"{option}"; ' for option in [*self.dpkg_options, "--force-not-root"])
        (root / "apt.conf").write_text(
            f'Dir "{root}/"; Dir::State::status "{root}/var/lib/dpkg/status";\n'
            f'DPkg::Options {{ {options}}}; APT::Sandbox::User "root"; Acquire::Retries "0";\n'
        )

    def output(self, tool, *args):
        return subprocess.check_output([self.find(tool), *args], text=True)

    def build(self, name, version, depends):
        control = f"Package: {name}\nVersion: {version}\nArchitecture: {self.arch}\n"
        control += f"Depends: {depends}\n" * bool(depends)
        control += f"Maintainer: Tests <tests@example.org>\nDescription: {name}\n"
        (folder := self.root / "src" / name / "DEBIAN").mkdir(0o755, parents=True)
        (folder / "control").write_text(control)
        if name == "amdgpu-dkms":
            (folder / "postinst").write_text(POSTINST)
            (folder / "postinst").chmod(0o755)
        file = self.root / "repo" / f"{name}_{version.rpartition(':')[2]}_{self.arch}.deb"
        self.output("dpkg-deb", "-Znone", "--root-owner-group", "--build", folder.parent, file)
        data = file.read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        return f"{control}Filename: {file.name}\nSize: {len(data)}\nSHA256: {digest}\n"

    def run(self, command, reply=None):
        tool, *args = shlex.split(command.removeprefix("sudo "))
        is_plain = not command.startswith("sudo ")
        if tool == "dpkg":
            args = [*self.dpkg_options, *["--force-not-root"] * (not is_plain), *args]
        elif tool == "dpkg-query":
            args.insert(0, f"--admindir={self.root}/var/lib/dpkg")
        locks = list(self.root.glob("var/lib/**/lock*"))
        for lock in locks:
            lock.chmod(0 if is_plain else 0o640)
        done = subprocess.run(
            [self.find(tool), *args],
            input={None: "", "yes": "y\n", "no": "n\n"}[reply],
            capture_output=True,
            text=True,
            user=NOBODY if is_plain and os.getuid() == 0 else None,
            env={"APT_CONFIG": f"{self.root}/apt.conf", "PATH": ROOTS_PATH, "LC_ALL": "C"},
        )
        streams = (text.replace(str(self.root), "") for text in (done.stdout, done.stderr))
        return *streams, done.returncode

    def go_offline(self):
        self.mirror.shutdown()
        self.mirror.server_close()


def transcript(stdout, stderr, status, keep):
    """The lines that are compared: those that match `keep`, each with its stream."""
    rows = []
    for stream, text in (("stdout", stdout), ("stderr", stderr)):
        for pattern, replacement in SAME_MEANING:
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        lines = [line for line in text.splitlines() if line and not NOT_COMPARED.match(line)]
        rows += [f"{stream}: {line}" for line in lines if re.search(keep, line)]
    return [*rows, f"exit {status}"]


@pytest.fixture
def both(session, need_program):
    """Run a command on both sides, and hold ours to the real one."""
    arch = subprocess.check_output([need_program("dpkg"), "--print-architecture"], text=True)
    available = {n: {"version": "1.2", "depends": needs.split()} for n, needs in DEPENDS.items()}
    box = session(
        extends="driver-absent", arch=arch.strip(), available=available | {"gone": "absent"}
    )
    offers = repository.offers(box.machine)
    with tempfile.TemporaryDirectory() as folder:  # which, unlike tmp_path, another user can enter
        os.chmod(folder, 0o755)
        rows = [(name, offers[name].version, needs) for name, needs in (DEPENDS | DRIVER).items()]
        real = RealRoot(Path(folder), rows, need_program)

        differences = []

        def run(command, reply=None, keep=""):
            ours, theirs = box.run(command, reply), real.run(command, reply)
            if (one := transcript(*ours, keep)) != (other := transcript(*theirs, keep)):
                differences.extend(unified_diff(other, one, f"real {command}", "ours", lineterm=""))

        run.box, run.real = box, real
        run("sudo apt-get update")
        yield run
        real.go_offline()
    assert not differences, "\n".join(differences)


def test_installing_querying_and_removing(both):
    archive = f"{both.real.root}/repo/other_1.2_{both.real.arch}.deb"
    both("sudo apt-get install mytool")
    both("sudo apt-get install mytool", "no")
    both("sudo apt-get install --assume-no mytool")
    both("sudo apt-get install -y gone", keep="^Reading")  # the real one has heard of it
    both("sudo apt-get install -y needy", keep="^E:|Depends")
    both("sudo apt-get install -y ./no-such_1_all.deb")
    both("sudo apt-get install -y other_1.2_all.deb", keep="^E: Unable")
    both("sudo apt-get install mytool", "yes")
    both("sudo apt install -y mytool")
    both("apt-get install -y other")
    both("apt-get update", keep="^[^W]")
    both(f"dpkg -i {archive}")
    both("dpkg -l mytool mylib other")
    both("apt-cache policy mytool other", keep=r"^\S|Installed|Candidate|table|\*\*\*")
    both("apt-cache search mytool")
    both("apt-mark showauto")
    both("sudo dpkg -r mylib")
    both("sudo dpkg -r other")
    both("sudo apt-get remove -y other")
    both("sudo apt-get install -qq other")
    both("sudo dpkg --purge other")
    both(f"sudo dpkg -i {archive}")
    both("sudo dpkg -i no-such.deb")
    both("sudo apt-get install --reinstall other")
    both("sudo apt-mark hold other")
    both("sudo apt-get install other")
    both("dpkg-query -W -f '${Status}' other")
    both("sudo apt-get remove -y other", keep="^E:")
    both("sudo apt-mark unhold other")
    both("sudo apt-get upgrade -y")
    both("sudo apt-get remove mytool", "yes")
    both("sudo apt-get autoremove -y")
    both("sudo apt-get purge -y other")
    both("dpkg-query -W mytool mylib other")


def test_a_hold_and_an_automatic_mark_leave_each_other_alone(both):
    both("sudo apt-get install -y mytool")
    for command in ["hold", "hold", "unhold", "unhold", "hold", "manual", "manual", "auto", "auto"]:
        both(f"sudo apt-mark {command} mylib")
        for shown in ("showauto", "showhold"):
            both(f"apt-mark {shown} mylib")
    both("sudo apt-get autoremove -y mytool")
    both("sudo apt-get install mylib")
    both("apt-mark showmanual mylib")
    both("apt-mark showhold")


def test_a_held_lock_and_a_lost_network(both):
    both.box.change(faults={"apt-get": "locked"})
    state = both.real.root / "var/lib"
    with open(state / "dpkg/lock-frontend", "w") as one, open(state / "apt/lists/lock", "w") as two:
        for lock in (one, two):
            fcntl.lockf(lock, fcntl.LOCK_EX)
        both("sudo apt-get update")
        both("sudo apt-get install -y mytool")
        both("sudo dpkg --configure -a")

    both.box.change(faults={"apt-get": "download-fails"})
    both.real.go_offline()
    both("sudo apt-get update")
    both("sudo apt-get update --error-on=any")
    both("sudo apt-get install -y mytool")


def test_a_failed_build_leaves_packages_unconfigured_until_it_is_mended(both):
    about_dpkg = r"^(E:|dpkg: error|Errors were| installed | dependency problems -| amdgpu\S*$)"
    states = "dpkg-query -W -f '${db:Status-Abbrev}${Status}\\n' amdgpu amdgpu-dkms dkms"
    both.box.change(faults={"dkms": "build-fails"})
    (both.real.root / "build-fails").touch()
    both("sudo apt-get install -y amdgpu", keep=about_dpkg)
    both(states)
    both("sudo apt-get install -y other", keep=about_dpkg)
    both("sudo dpkg --configure -a", keep=about_dpkg)

    both.box.change(faults={"dkms": None})
    (both.real.root / "build-fails").unlink()
    both("sudo apt-get install -f", keep="^Setting up")
    both(states)

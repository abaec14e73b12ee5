"""Make many calls on files, and print each outcome. Both modes must print the same."""

import ctypes
import errno
import mmap
import os
import shutil  # noqa: F401 (the lines below use it)
import socket
import stat
import subprocess
import sys
import threading
from pathlib import Path


def kind(path, **options):
    found = os.stat(path, **options)
    return stat.filemode(found.st_mode), found.st_uid == os.getuid()


def shell(line):
    done = subprocess.run(["sh", "-c", line], capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def script(path, text):
    Path(path).write_text(text)
    os.chmod(path, 0o755)


def through_socket(path):
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(path)
        server.listen()
        client.connect(path)
        client.send(b"sent")
        return server.accept()[0].recv(4)


def through_fifo(path):
    os.mkfifo(path)
    threading.Thread(target=Path(path).write_text, args=["piped"]).start()
    return Path(path).read_text()


def in_folder(path, name):
    return kind(name, dir_fd=os.open(path, os.O_PATH))


def stat_at_the_end_of_memory(text):
    libc, pages = ctypes.CDLL(None, use_errno=True), mmap.mmap(-1, 2 * mmap.PAGESIZE)
    pages[mmap.PAGESIZE - len(text) : mmap.PAGESIZE] = text
    end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
    libc.mprotect(ctypes.c_void_p(end), mmap.PAGESIZE, 0)
    failed = libc.stat(ctypes.c_void_p(end - len(text)), ctypes.create_string_buffer(256))
    return failed and errno.errorcode[ctypes.get_errno()]


def stat_into_nothing(path):
    failed = ctypes.CDLL(None, use_errno=True).stat(path, None)
    return failed and errno.errorcode[ctypes.get_errno()]


def tree(top):
    return sorted(str(path) for path in Path(top).rglob("*"))


# These start in a folder that holds old/file, old/deep/file, old/link, and many files in many.
WRITING = """
os.umask(0o027)
Path("new").write_text("new"), kind("new")
os.mkdir("made/"), kind("made")
os.mkdir("old")
os.mkdir("missing/below")
open("old/file", "x")
open("old/file/", "r")
open("old", "w")
open("missing/", "w")
os.rename("old/file", "missing/")
os.symlink("old", "missing/")
os.symlink("old", "folder"), os.unlink("folder/")
os.unlink("old/file/")
os.rename("old/deep/..", "missing")
os.mkdir("empty"), os.rmdir("empty/./")
os.unlink("old/.")
open("old/file", "a").write(" and more")
Path("old/link").read_text()
os.readlink("old/link"), kind("old/link", follow_symlinks=False)
os.symlink(os.path.abspath("old/deep"), "made/to"), os.listdir("made/to/../deep")
os.symlink("loop", "loop"), os.stat("loop")
os.path.exists(later := os.path.abspath("later")), os.path.exists(f"{later}/hostname")
os.symlink("/etc", later), kind(later), Path(f"{later}/hostname").read_text()
os.unlink(later), os.mkdir(later), os.path.exists(f"{later}/hostname"), os.rmdir(later)
os.symlink("/etc/hostname", later), os.stat(later).st_size, Path(later).read_text()
os.link("old/deep/file", "made/hard"), Path("made/hard").read_text()
os.chmod("old/deep/file", 0o400), kind("old/deep/file")
open("old/deep/file", "w")
os.utime("many/1", (5, 7)), os.stat("many/1").st_mtime
os.fchmod(os.open("many/2", os.O_RDONLY), 0o600), kind("many/2")
os.fchmod(f := os.open("many/6", os.O_RDONLY), 0o600), os.fchmod(f, 0o700), kind("many/6")
os.write(os.open("many/7", os.O_WRONLY | os.O_EXCL), b"over"), Path("many/7").read_text()
os.rmdir("many/8")
Path("many/8").read_text()
os.truncate("many/3", 3), os.stat("many/3").st_size
os.chown("new", os.getuid(), os.getgid())
os.rename("many/4", "made/4"), os.path.exists("many/4")
os.replace("new", "many/5"), Path("many/5").read_text()
os.utime(f := os.open("many", os.O_RDONLY), (1, 2)), os.fchmod(f, 0o700), kind("many")
os.utime(f := os.open("old/deep", 0)), os.mkdir("old/deep/new"), sorted(os.listdir(f))
os.rmdir("many")
os.unlink("many")
os.unlink("many/none")
len(os.listdir("many"))
shell("rm -r many"), os.path.exists("many")
os.mkdir("many"), os.listdir("many")
shutil.move("old/deep", "made/deep"), tree("made/deep"), sorted(os.listdir("old"))
script("made/run", '#!/bin/sh -e\\necho "$0" "$@"'), shell("made/run a 'b c'; cd made; ./run")
script("made/outer", f"#!{os.getcwd()}/made/run inner\\n"), shell("made/outer last")
script("made/bare", "echo bare"), shell("made/bare")
shell("old/file")
shutil.copy("/bin/readlink", "made"), shell("made/readlink /proc/self/exe /proc/self/cwd")
through_socket("made/socket")
through_socket("made/socket")
through_fifo("made/fifo")
in_folder("made", "run")
shell("cd made && /bin/pwd -P && cat ../old/file && cd .. && /bin/pwd -P")
"""
READING = """
os.getuid(), os.getgid(), os.getresuid(), os.setuid(os.getuid()), tuple(os.uname())
os.path.realpath("/sys/class/drm/card0/device/../"), os.path.realpath("/etc/os-release")
sorted(os.listdir("/dev")), sorted(os.listdir("/etc")), sorted(os.listdir("/opt"))
sorted(os.listdir("/run")), os.listdir("/var/tmp"), os.listdir("/dev/shm")
kind("/dev/kfd"), stat.S_ISCHR(os.fstat(os.open("/dev/kfd", os.O_RDWR)).st_mode)
Path("/proc/self/root/etc/hostname").read_text(), Path("/proc/modules").read_text()
Path("/bin/../lib/os-release").read_text(), Path("/proc/1/cgroup").read_text()
os.readlink(f"/proc/self/fd/{os.open('/sys/class/kfd/kfd/dev', os.O_RDONLY)}")
os.access("/dev/kfd", os.W_OK), os.access("/etc/passwd", os.W_OK), os.access("/usr", os.W_OK)
open("/etc/new", "w")
open("/usr/bin/env", "a")
os.mkdir("/usr/new")
os.mkdir("/usr")
os.chmod("/usr/bin/env", os.stat("/usr/bin/env").st_mode)
os.utime("/sys/class")
os.link("/usr/bin/env", "/tmp/env")
os.stat("")
kind("/etc" + "/." * 2000 + "/os-release"), kind("/etc/os-release", follow_symlinks=False)
os.stat("/x" * 2000)
os.stat("/etc" + "/." * 2100 + "/passwd")
stat_at_the_end_of_memory(b"/sys/class/kfd\\0"), stat_at_the_end_of_memory(b"/sys/class/kfd")
stat_into_nothing(b"/etc/passwd"), stat_into_nothing(b"/etc/missing")
os.stat("/tmp")[4:6], os.fstat(os.open("/tmp", 0))[4:6], shell("stat -c %u:%g /tmp - < /tmp")
shell("stat -c %F /dev/kfd /etc/os-release /missing; stat -Lc %F /etc/os-release")
stat.filemode(os.fstat(os.open("/etc/os-release", os.O_PATH | os.O_NOFOLLOW)).st_mode)
os.stat("/etc/passwd/below")
shell("echo out > /dev/stdout; echo err > /dev/stderr; echo in | cat /dev/stdin; : > /dev/null")
shell("cd /sys/class/drm/card0 && /bin/pwd -P && cat ../card0/dev")
os.ttyname(os.openpty()[1]).startswith("/dev/pts/")
socket.create_connection(("127.0.0.1", 9))
"""

if __name__ == "__main__":
    for line in {"writing": WRITING, "reading": READING}[sys.argv[1]].strip().splitlines():
        try:
            outcome = eval(line)
        except OSError as error:
            outcome = errno.errorcode[error.errno]
        print(line, "->", outcome)

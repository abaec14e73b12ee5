"""stat: device nodes as the kernel would show them, and any other file as the host's stat does.

A sandbox cannot make real nodes, so stat(2) gives the wrong owner, mode and numbers for them.
"""

import os
import posixpath
import re
from stat import S_IFCHR, filemode

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, HandOver, Several, joined, refused
from e2e_harness.fake_tools.programs.linux.kernel_log import BOOT_TIME
from e2e_harness.fake_tools.registry import vendors_tables
from e2e_harness.machine import software
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.running import HOST_ROOT
from e2e_harness.machine.stack import DeviceNode

_NAMES = "|".join([r"dxg|(card|renderD)\d+", *vendors_tables("NODES").values()])
_DIRECTIVE = re.compile(r"%(-?)(0?)(\d*)([HL][dr]|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "0": "\0", '"': '"'}
_DEVTMPFS = 5  # the minor number of /dev's file system
_TERSE = "%n %s %b %f %u %g %D %i %h %t %T %X %Y %Z %W %o\n"
_USUAL = """\
  File: %n
  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F
Device: %Hd,%Ld\tInode: %-11i Links: %-5h Device type: %Hr,%Lr
Access: (%04a/%A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)
Access: %x
Modify: %y
Change: %z
 Birth: %w
"""


def stat(seen: Observed, args: Args, env: Env) -> Answer | HandOver | Several:
    if not any(_node_path(word, env) for word in args):
        return HandOver(args)
    given = parse("-L|--dereference -c|--format= --printf= -t|--terse", args, operands=True)
    layout = _TERSE if "terse" in given else _USUAL
    if "format" in given:
        layout = given["format"] + "\n"
    elif "printf" in given:
        layout = re.sub(r"\\(.)", _unescape, given["printf"])
    options = [word for word in args if word not in given[""] and word != "--"]
    parts = [
        _node(seen, path, name, layout)
        if (path := _node_path(name, env))
        else HandOver([*options, "--", name])
        for name in given[""]
    ]
    answers = [part for part in parts if isinstance(part, Answer)]
    return joined(answers) if len(answers) == len(parts) else Several(parts)


def _node_path(name: str, env: Env) -> str | None:
    if not re.fullmatch(_NAMES, posixpath.basename(name)):
        return None
    path = posixpath.normpath(name if name.startswith("/") else f"{env.get('PWD', '')}/{name}")
    if not path.startswith("/dev/"):
        path = path.removeprefix(env.get(HOST_ROOT, ""))
    return path if posixpath.dirname(path) in ("/dev", "/dev/dri") else None


def _unescape(match: re.Match[str]) -> str:
    if match[1] not in _ESCAPES:
        raise NotUnderstood
    return _ESCAPES[match[1]]


def _node(seen: Observed, path: str, name: str, layout: str) -> Answer:
    if path not in seen.nodes:
        return refused(f"stat: cannot statx '{name}': {os.strerror(seen.open_error(path))}")
    facts = _facts(seen.machine, seen.nodes[path], name)

    def fill(match: re.Match[str]) -> str:
        left, zero, width, letter = match.groups()
        if letter not in facts:
            raise NotUnderstood
        return f"{facts[letter]!s:{zero or ' '}{'<' if left else '>'}{width[:4]}}"

    return Answer(_DIRECTIVE.sub(fill, layout))


def _facts(machine: Machine, node: DeviceNode, name: str) -> dict[str, object]:
    mode = S_IFCHR | node.mode
    device = os.makedev(node.major, node.minor)
    return {
        "%": "%",
        "n": name,
        "N": f"'{name}'",
        "F": "character special file",
        "m": "/dev",
        "a": f"{node.mode:o}",
        "A": filemode(mode),
        "f": f"{mode:x}",
        "u": 0,
        "U": "root",
        "g": software.groups(machine)[node.group],
        "G": node.group,
        "t": f"{node.major:x}",
        "T": f"{node.minor:x}",
        "Hr": node.major,
        "Lr": node.minor,
        "r": device,
        "R": f"{device:x}",
        "i": node.major + node.minor,
        "h": 1,
        "d": _DEVTMPFS,
        "D": _DEVTMPFS,
        "Hd": 0,
        "Ld": _DEVTMPFS,
        "s": 0,
        "b": 0,
        "B": 512,
        "o": 4096,
        **dict.fromkeys("wxyz", f"{BOOT_TIME:%Y-%m-%d %H:%M:%S}.000000000 +0000"),
        **dict.fromkeys("WXYZ", int(BOOT_TIME.timestamp())),
    }

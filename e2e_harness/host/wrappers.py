"""Which programs a command names, behind wrappers such as `env` and in a shell's script."""

import os
import re
from collections.abc import Sequence

SHELLS = "sh|bash|dash|ash|ksh|zsh|busybox"
WRAPPERS = (
    "env|sudo|timeout|nice|nohup|stdbuf|setsid|xargs|time|taskset|ionice|chrt|flock|numactl"
    "|prlimit|setpriv|setarch|unshare|strace|valgrind"
)
PYTHONS = r"python[\d.]*"

# What POSIX shells and bash run by themselves, and which no file on PATH may stand for.
_BUILT_IN = (
    "alias|bg|bind|break|builtin|caller|case|cd|chdir|command|compgen|complete|compopt|continue"
    "|coproc|declare|dirs|disown|echo|enable|eval|exit|export|false|fc|fg|for|function|getopts"
    "|hash|help|history|if|jobs|kill|let|local|logout|mapfile|popd|printf|pushd|pwd|read"
    "|readarray|readonly|return|select|set|shift|shopt|source|suspend|test|time|times|trap|true"
    "|type|typeset|ulimit|umask|unalias|unset|until|wait|while"
)
# The start of a script, up to the name of its first program.
_FIRST_PROGRAM = r"""(?x)
    \s* (?: (?: exec | env | nohup | timeout\ [\d.]+[smh]? | (?!PATH=)\w+=[\w./:,-]* ) \ + )*+
    (?P<name> [./]*[A-Za-z_][\w./+@-]* ) \ + (?!\()
"""


def named_programs(argv: Sequence[str]) -> list[str]:
    """The words that may name a program: the first, and behind a wrapper or a shell any word."""
    if not re.fullmatch(f"{SHELLS}|{WRAPPERS}|{PYTHONS}", os.path.basename(argv[0])):
        return [argv[0]]
    return list(dict.fromkeys([argv[0], *re.findall(r"[\w./+@-]+", " ".join(argv[1:]))]))


def without_arguments_of(programs: Sequence[str], argv: Sequence[str]) -> list[str]:
    """Return the command without the arguments that it passes to any of these programs."""
    rest = " ".join(argv[1:])
    for name in programs:
        rest = re.sub(rf"(?<!\S)({re.escape(name)}) [^;&|(`\n]*", r"\1 ", rest)
    return [argv[0], rest]


def script_of(argv: Sequence[str]) -> str | None:
    """The SCRIPT of `sh -c SCRIPT`. A login shell, whose profile may do anything, has none."""
    is_shell = os.path.basename(argv[0]) in ("sh", "bash", "dash")
    return argv[2] if is_shell and argv[2:] and re.fullmatch("-[eu]*c[eu]*", argv[1]) else None


def silenced_program(argv: Sequence[str]) -> str | None:
    """The first program of a script that redirects stderr, and has no `||` to fall back on."""
    script = script_of(argv) or ""
    is_silenced = ("2>" in script or "&>" in script) and "||" not in script
    if not (is_silenced and (found := re.match(_FIRST_PROGRAM, script))):
        return None
    return None if re.fullmatch(_BUILT_IN, found["name"]) else found["name"]

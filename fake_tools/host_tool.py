"""usage: fake-host-tool [--machine MACHINE] TOOL [ARGUMENT...]

Answer as TOOL would on a simulated machine, and log the call. In a scenario the stand-ins on
PATH run this for you. Outside one, --machine names a catalog machine, a description or a capture.
"""

import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from e2e_harness.fake_tools import dialogue, outcomes, real
from e2e_harness.fake_tools.answers import respond, stand_in_names
from e2e_harness.fake_tools.calls import REMEDY, log_call, state_folder
from e2e_harness.fake_tools.options import Args
from e2e_harness.fake_tools.outcomes import (
    Answer,
    Blocked,
    Change,
    HandOver,
    Hang,
    KnownGap,
    Loop,
    Outcome,
    Question,
    Reboot,
    Several,
    Sudo,
)
from e2e_harness.fake_tools.registry import BUILT_INS, VLLM
from e2e_harness.machine import running
from e2e_harness.machine.edited import as_edited
from e2e_harness.machine.faults import ToolFault, ToolFaultKind
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.running import AS_ROOT

NOT_PLANTED = 127
_BAD_INPUT = 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run as `fake-host-tool TOOL ...`, or through a link that has the tool's name."""
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None and Path(sys.argv[0]).name in BUILT_INS:
        words.insert(0, Path(sys.argv[0]).name)
    if words[:1] in (["-h"], ["--help"]):
        return _say(Answer(f"{__doc__}\nBuilt in: {', '.join(sorted(BUILT_INS))}.\n"))
    if words[:1] == ["--machine"] and len(words) > 2:
        return _outside(words[1], words[2], words[3:])
    seen = running.observed()
    if seen is None or not words or words[0].startswith("-"):
        return _say(Answer("", f"{__doc__}", _BAD_INPUT))
    if (seen.machine.user.uid == 0 or os.path.isdir(running.FOR_ROOT)) and not running.host_root():
        seen = as_edited(seen)
        if os.geteuid() == 0:  # even if a program has cleared the environment since sudo
            os.environ.setdefault(AS_ROOT, "1")
    return _call(seen, words[0], words[1:], state_folder())


def how_to_plant(tool: str, args: Args) -> str:
    """The lines of a description that would answer this call."""
    import json

    name, words = (json.dumps(part, ensure_ascii=False) for part in (tool, list(args)))
    return (
        'Plant an answer in the machine\'s description ("*" is any one word, "..." the rest):\n'
        f'  tools:\n    {name}:\n      - {{args: {words}, stdout: "", stderr: "", exit: 0}}\n'
    )


def _outside(spec: str, tool: str, args: Args) -> int:
    from e2e_harness.base.errors import BadInput
    from e2e_harness.inputs.located import parse_yaml
    from e2e_harness.machine.description.load import load_machine
    from e2e_harness.machine.render.host_root import observe

    try:
        machine = load_machine(parse_yaml(spec, "<description>") if spec[:1] == "{" else spec)
    except BadInput as error:
        return _say(Answer("", f"{error}\n", _BAD_INPUT))
    return _call(observe(machine), tool, args, None)


def _call(seen: Observed, tool: str, args: Args, state: Path | None) -> int:
    machine = seen.machine
    if tool not in stand_in_names(machine):
        return _say(Answer("", f"fake-host-tool: the machine has no {tool}\n", NOT_PLANTED))
    outcome = _respond(seen, tool, args)
    if outcome is None and tool == VLLM:
        return _vllm(machine, args, state)
    if isinstance(outcome, KnownGap):
        if state:
            log_call(state, tool, args, planted=False, env={REMEDY: outcome.remedy})
        return _say(Answer("", f"fake-host-tool: {tool}: {outcome.remedy}", NOT_PLANTED))
    why = "nobody planted these arguments"
    try:
        outcome = real.located(machine, tool, outcome, contained=_is_contained(state))
    except real.CannotRun as error:
        outcome, why = None, str(error)
    fault = machine.tool_faults.get(tool)
    never_answers = fault is not None and fault.kind in (ToolFaultKind.HUNG, ToolFaultKind.KILLED)
    if state:
        log_call(state, tool, args, planted=outcome is not None or never_answers)
    _take_signals_as_c_does()
    if fault:
        outcomes.suffer(fault)
    if outcome is None:
        message = f"fake-host-tool: {tool}: not simulated: {why}.\n{how_to_plant(tool, args)}"
        return _say(Answer("", message, NOT_PLANTED))
    return _converse(tool, args, outcome, fault, state)


def _respond(seen: Observed, tool: str, args: Args) -> Outcome | None:
    """A stand-in that crashes is a gap, or the program would take that for the tool's failure."""
    try:
        return respond(seen, tool, args, os.environ)
    except Exception as error:
        cause = f"The stand-in crashed, which is a bug in e2e-harness: {error!r}"
        return KnownGap(f"{cause}\n{how_to_plant(tool, args)}")


def _converse(
    tool: str, args: Args, outcome: Outcome, fault: ToolFault | None, state: Path | None
) -> int:
    """Do what comes before the last answer: wait, ask, and change the machine."""
    if isinstance(outcome, Blocked):
        _say(outcome.said)
        if not (seen := dialogue.wait_out(outcome)):
            return _say(outcome.gave_up)
        anew = _respond(seen, tool, args)
        if anew is None or isinstance(anew, Blocked | KnownGap):
            return _call(seen, tool, args, state)  # which logs the gap
        outcome = anew
    if isinstance(outcome, Question):
        _say(outcome.asked)
        outcome = dialogue.reply_to(outcome)
    if isinstance(outcome, Change):
        outcome = _request(tool, state, "change", outcome.then) or outcome.answer
    if isinstance(outcome, Reboot):
        outcome = _request(tool, state, "reboot") or Answer()
    if isinstance(outcome, Sudo) and outcome.prompt is not None:
        outcome = (
            dialogue.ask_for_password(outcome.prompt, from_stdin=outcome.from_stdin) or outcome
        )
    if (
        isinstance(outcome, Sudo)
        and outcome.env.get(AS_ROOT)
        and _is_contained(state)
        and os.geteuid()
    ):
        outcome = _request(tool, state, "root") or _become_root() or outcome
    assert not isinstance(outcome, KnownGap)
    return _carry_out(tool, outcome, fault)


def _become_root() -> Answer | None:
    """Returns why that failed, if it did. A mode with no disk for root has nothing to enter."""
    from e2e_harness.fake_tools.as_root import become_root

    try:
        if os.path.isdir(running.FOR_ROOT):
            become_root(running.observed_in())
    except OSError as error:
        reason = f"this host does not let sudo make a namespace ({error})"
        return _request("sudo", state_folder(), "refuse", reason)
    return None


def _request(tool: str, state: Path | None, name: str, *arguments: object) -> Answer | None:
    """Have the harness act on the machine, if one is running. Returns any refusal."""
    from e2e_harness.fake_tools.requests import ask

    reason = state and ask(state, name, *arguments)
    return Answer("", f"fake-host-tool: {tool}: {reason}\n", NOT_PLANTED) if reason else None


def _is_contained(state: Path | None) -> bool:
    return state is not None and not running.host_root()


def _vllm(machine: Machine, args: Args, state: Path | None) -> int:
    from e2e_harness.fake_tools.vllm.cli import main as vllm

    fault = machine.tool_faults.get(VLLM)
    if fault:
        if state and fault.kind in (ToolFaultKind.HUNG, ToolFaultKind.KILLED):
            log_call(state, VLLM, args)
        outcomes.suffer(fault)
    return vllm(list(args))


def _carry_out(
    tool: str, outcome: Answer | HandOver | Sudo | Loop | Several | Hang, fault: ToolFault | None
) -> int:
    if isinstance(outcome, Answer):
        return _say(outcome)
    if isinstance(outcome, Hang):
        outcomes.hang()
    if isinstance(outcome, Loop):
        _say(Answer(outcome.first))
        while True:
            time.sleep(outcome.seconds)
            _say(Answer(outcome.again))
    if fault and fault.kind is ToolFaultKind.CUT_OFF:
        return _say(outcomes.cut_off(real.captured(tool, outcome), fault))
    if isinstance(outcome, Several):
        return _say(real.captured(tool, outcome))
    return _say(real.become(tool, outcome))


def _take_signals_as_c_does() -> None:
    """Die quietly of a closed pipe or Ctrl-C, and let a program that we become do so too."""
    for name in ("SIGINT", "SIGPIPE", "SIGXFSZ"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)


def _say(answer: Answer) -> int:
    for stream, text in ((sys.stderr, answer.stderr), (sys.stdout, answer.stdout)):
        if stream:  # None when the caller closed it
            stream.buffer.write(text.encode("utf-8", "surrogateescape"))
            stream.buffer.flush()
    return answer.exit

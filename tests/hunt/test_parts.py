"""The parts of a hunt that need no machine: counts, crash keys, shrinking and the tables."""

import itertools
import json
import random
import signal
from concurrent.futures import Future
from contextlib import suppress
from types import SimpleNamespace

import pytest

from e2e_harness.explore.crashes import crash_of
from e2e_harness.explore.hunt import variations as tables
from e2e_harness.explore.hunt.baseline import Baseline
from e2e_harness.explore.hunt.causes import Causes
from e2e_harness.explore.hunt.counts import learn
from e2e_harness.explore.hunt.faults import Target, faults_on
from e2e_harness.explore.hunt.findings import Bug, BugKind
from e2e_harness.explore.hunt.lab import BudgetSpent
from e2e_harness.explore.hunt.shrink import shrink
from e2e_harness.explore.hunt.spelling import in_one_line, tidied
from e2e_harness.explore.outcome import Outcome, OutcomeKind
from e2e_harness.explore.trials import Trial
from e2e_harness.explore.waiting import ending_with
from e2e_harness.inputs.settings import find_settings
from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.vendor import vendors

PLAIN = tables.plain_machines("amd")[0]
CARDS = [each for each in tables.variations(PLAIN) if each.kinds == ("cards",)]


def printed(text):
    return Outcome("{}", OutcomeKind.OK, "", text, 0, text)


def reader_of(show, pattern=None):
    return learn([(gpus, printed(show(gpus))) for gpus in (3, 2, 5)], pattern)


def baseline_for(show):
    some, none = ([printed(show(gpus)) for gpus in sizes] for sizes in ((3, 2, 5, 3), (0, 0)))
    return Baseline(PLAIN, some, none, reader_of(show), some[0] == some[-1])


def lines(template):
    return lambda gpus: "".join(template.format(at) + "\n" for at in range(gpus))


@pytest.mark.parametrize(
    "show",
    [
        str,
        "Found {} GPUs in 0.31 s".format,
        "\x1b[1m{}\x1b[0m devices".format,
        lines("gfx90a"),
        lambda gpus: "ID | TEMP\n---+---\n" + lines("{} | 41")(gpus),
        lines("GPU {}:\n  name: A100\n  memory: 81920"),
        lambda gpus: json.dumps({"host": {"cpus": 3}, "gpus": [{"id": 7}] * gpus}),
        lambda gpus: " ".join(["0000:11:00.0"] * gpus),
        lambda gpus: f"nodes={gpus + 1}",
        "[41] {}x MI210".format,
        "MI210 x{}".format,
        "      {} 1002:740f".format,
    ],
)
def test_a_count_is_learned_however_it_is_shown(show):
    reader = reader_of(show)
    assert [reader.reads(printed(show(gpus)), range(4, 5)) for gpus in (0, 3, 4, 5)] == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("template", "text", "is_right"),
    [
        ("GPU {}: 41 C", "GPU 0: 41 C\nGPU 1: asleep\nGPU 2: 41 C\n", True),
        ("GPU {}: 41 C", "GPU 0: 41 C\nasleep: GPU 1\nGPU 2: 41 C\n", True),
        ("GPU {}: AMD", "ignoring a BMC\nGPU 0: AMD\nGPU 1: AMD\nGPU 2: AMD\n", True),
        ("card{}: AMD", "card0: ASPEED\ncard1: AMD\ncard2: AMD\ncard3: AMD\n", True),
        ("GPU {}: AMD", "GPU 0: ASPEED\nGPU 1: AMD\nGPU 2: AMD\nGPU 3: AMD\n", False),
        ("AMD Instinct MI210", "0x74b5\n0x74b5\n0x74b5\n", True),
    ],
)
def test_other_words_are_no_other_count(template, text, is_right):
    assert reader_of(lines(template)).reads(printed(text), range(3, 4)) is is_right


@pytest.mark.parametrize(
    ("template", "text", "is_right"),
    [
        ("{0} x MI210", "3 x MI210\n1 x Raphael", True),
        ("{0}x MI210", "2x MI210\n1x MI210 VF", True),
        ("{0} GPUs", "3 GPUs\n1 GPU is asleep", True),
        ("{0} GPUs", "2 GPUs\n2 GPUs are asleep", False),
        ("found {0} DRM devices, using {0}", "found 4 DRM devices, using 3", True),
        ("installed: {0}\nawake GPUs: {0}", "installed: 3\nawake GPUs: 2", True),
        ("slots: {0}\nGPUs: {0}", "slots: 3\nGPUs: 2", False),
    ],
)
def test_a_number_of_other_things_is_no_count_of_gpus(template, text, is_right):
    assert reader_of(template.format).reads(printed(text), range(3, 4)) is is_right


def test_a_program_is_not_blamed_for_a_tool_that_sees_no_gpu():
    built_in = next(each for each in tables.variations(PLAIN) if "built into" in each.when)
    baseline = baseline_for("{} GPUs".format)
    asked = [printed(f"{gpus} GPUs")._replace(calls=("amd-smi list",)) for gpus in (0, 1, 3)]
    alarms = [baseline.is_miscounted(built_in, run) for run in (*asked, printed("0 GPUs"))]
    assert alarms == [False, True, False, True]
    baseline.program = "amd-smi"
    assert baseline.is_miscounted(built_in, asked[0])
    baseline.functions = ["amdsmi_init"]
    assert not baseline.is_miscounted(built_in, printed("0 GPUs"))


def test_no_output_is_not_a_list_of_one():
    one = CARDS[0].on(PLAIN.with_gpus(1))
    assert baseline_for(lambda gpus: ", ".join(["a", "b", "c", "d", "e"][:gpus])).is_miscounted(
        one, printed("")
    )


@pytest.mark.parametrize(
    ("with_gpus", "with_none", "check"),
    [
        ("backend: rocm", "backend: cpu", 'should not contain "backend: cpu"'),
        ("\nready", "", 'should contain "ready"'),
    ],
)
def test_a_choice_is_judged_and_checked_whatever_else_varies(with_gpus, with_none, check):
    names = iter("abcdefghijklmnopqrstuvwxyz")

    def show(gpus):
        return f"log in /tmp/{next(names)}\n{with_gpus if gpus else with_none}"

    baseline, wrong = baseline_for(show), printed(show(0))
    assert baseline.is_miscounted(CARDS[0], wrong)
    assert not baseline.is_miscounted(CARDS[0], printed(show(3)))
    assert not baseline.is_miscounted(CARDS[0], printed("log in /tmp/z\nbackend: vulkan"))
    bug = Bug(BugKind.WRONG_ANSWER, "", CARDS[0], wrong, baseline, baseline.healthy)
    assert bug.scenario(Trial(["detect"], find_settings(), 1)).endswith(check)


def test_a_step_has_no_comma_in_a_large_count():
    baseline = baseline_for(lambda gpus: "sensor\n" * 400 * gpus)
    wrong = printed("sensor\n" * 400)
    bug = Bug(BugKind.WRONG_ANSWER, "", CARDS[0], wrong, baseline, baseline.healthy)
    assert "should have 1200 lines" in bug.scenario(Trial(["detect"], find_settings(), 1))


@pytest.mark.parametrize("presses_in_block", [0, 2])
def test_ctrl_c_cannot_cut_the_clean_up_short(presses_in_block):
    done, usual = [], signal.signal(signal.SIGINT, signal.default_int_handler)

    def press_and_note(what):
        signal.raise_signal(signal.SIGINT)
        done.append(what)

    with suppress(KeyboardInterrupt), ending_with(lambda: press_and_note("cleaned up")):
        if presses_in_block:
            try:
                press_and_note("went on")
            finally:
                press_and_note("unwound")
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    assert done == (["unwound", "cleaned up"] if presses_in_block else ["cleaned up"])


def test_a_given_pattern_reads_what_learning_cannot():
    def show(gpus):
        return f"mask 1, mask {gpus}, mask 9"

    assert reader_of(show) is None
    reader = reader_of(show, r", mask (\d+),")
    assert [reader.reads(printed(show(gpus)), range(3, 4)) for gpus in (2, 3)] == [False, True]
    assert reader_of(show, "never") is None


def test_what_comes_and_goes_on_one_machine_is_no_finding():
    outputs = itertools.cycle(["2", "3"])
    lab = SimpleNamespace(each=lambda items, _: ((i, printed(next(outputs))) for i in items))
    causes = Causes(lab)
    causes.baselines[PLAIN] = baseline_for(str)
    first, *_, other = CARDS
    causes.consider(first, printed("2"))
    outputs = itertools.repeat("2")
    causes.consider(other, printed("2"))
    assert (causes.bugs, list(causes.unsteady.values())) == ([], ["its GPU count"])


def test_a_suspect_that_the_budget_cuts_short_is_not_forgotten():
    def spent(*_):
        raise BudgetSpent

    causes = Causes(SimpleNamespace(each=spent))
    causes.baselines[PLAIN] = baseline_for(str)
    with pytest.raises(BudgetSpent):
        causes.consider(CARDS[0], printed("2"))
    assert (causes.bugs, causes.unconfirmed) == ([], [(BugKind.WRONG_ANSWER, CARDS[0])])


def test_a_run_that_was_only_slow_is_judged_and_hides_no_hang():
    stalled = Outcome("{}", OutcomeKind.HANG, "", "")
    patient = iter([printed("2"), printed("2"), stalled, stalled])

    def start_patiently(_):
        (future := Future()).set_result(next(patient))
        return future

    waits = {"start_patiently": start_patiently, "wait_for": Future.result}
    causes = Causes(SimpleNamespace(has_time_to_spare=False, **waits))
    causes.baselines[PLAIN] = baseline_for(str)
    for variation in CARDS[:2]:
        causes.consider(variation, stalled)
    causes.settle_hangs(wait=True)
    assert [bug.kind for bug in causes.bugs] == [BugKind.WRONG_ANSWER, BugKind.HANG]


def python_error(error, *frames):
    shown = "".join(f'  File "{file}", line {line}, in f\n    code\n' for file, line in frames)
    return f"Traceback (most recent call last):\n{shown}{error}\n"


def in_a_group(error):
    group = python_error("ExceptionGroup: 1 sub-exception", ("main.py", 1)).splitlines()
    inner = "".join(f"    | {line}\n" for line in error.splitlines())
    return "  + Exception Group " + "\n  | ".join(group) + "\n  +-+---- 1 ----\n" + inner


RICH = "╭── Traceback (most recent call last) ──╮\n│ /a.py:{1} in f │\n╰──╯\nOSError: {0}\n"
IGNORED = "Exception ignored in: <function __del__>\n" + python_error("KeyError", ("b.py", 1))
PATHLIB = ("/usr/lib/python3.11/pathlib.py", 9)
BINDING = ("/usr/lib/python3/dist-packages/pynvml.py", 9)


@pytest.mark.parametrize(
    ("status", "report"),
    [
        (1, lambda text, line: python_error(f"ValueError: {text}", ("a.py", line))),
        (1, lambda text, line: python_error(f"OSError: {text}", ("a.py", line), PATHLIB)),
        (1, lambda text, line: python_error(f"pynvml.Error: {text}", ("a.py", line), BINDING)),
        (1, lambda text, line: in_a_group(python_error(f"OSError: {text}", ("a.py", line)))),
        (1, RICH.format),
        (1, lambda text, line: python_error(f"pynvml.NVMLError_{text}", ("a.py", line), BINDING)),
        (1, lambda text, line: python_error(f"OSError: {text}", ("a.py", line)) + IGNORED),
        (101, "thread 'main' panicked at a.rs:{1}:5:\n{0}\n".format),
        (2, "panic: {}\n\ngoroutine 1 [running]:\nmain.f()\n\t/a.go:{} +0x1d\n".format),
        (1, 'Exception in thread "main" a.Error: {}\n\tat a.B.f(B.java:{})\n'.format),
        (1, "TypeError: {}\n    at f (a.js:{}:1)\n\nNode.js v20.1.0".format),
        (-6, "{}: a.cc:{}: int f(): Assertion `x' failed.\n".format),
    ],
)
def test_a_crash_is_keyed_on_its_place_and_not_its_message(status, report):
    here, here_again, there = (
        crash_of(status, report(text, line)).key
        for text, line in (("one", 4), ("two", 4), ("one", 5))
    )
    assert here == here_again != there


def test_shrinking_keeps_only_what_the_cause_needs():
    def keeps(description):
        return "asleep" in str(description) and "numa_nodes" in str(description)

    entry = {"model": {"extends": "m", "vram": 1}, "count": 3, "state": ["ok", "asleep", "ok"]}
    start = {"gpus": ["igpu", entry | {"card": 4}], "os": "x", "cpu": {"cores": 4, "numa_nodes": 2}}
    *_, smallest = shrink(start, lambda candidates: next(filter(keeps, candidates), None))
    assert tidied(smallest) == {
        "gpus": [{"model": "m", "state": "asleep"}],
        "cpu": {"numa_nodes": 2},
    }


@pytest.mark.parametrize("vendor", vendors())
def test_every_row_of_the_tables_is_a_machine(vendor):
    """A hunt passes over a description that is refused, so only this would notice one."""
    plain = tables.plain_machines(vendor)[0]
    combined = itertools.islice(tables.combinations(plain, random.Random(0)), 30)
    for variation in [*tables.variations(plain), *combined]:
        load_machine(in_one_line(tidied(variation.description)))


@pytest.mark.parametrize("vendor", vendors())
def test_every_realistic_fault_has_its_source(vendor):
    rows = tables.table_rows(vendor, "faults")
    assert all(row.get("source") or row["rank"] in ("possible", "invented") for row in rows)


def test_a_fault_has_the_best_rank_that_the_tables_give_it():
    paths = [f"/sys/class/hwmon/hwmon{number}/power1_average" for number in (0, 1)]
    faults = faults_on([Target("path", path) for path in paths], PLAIN)
    missing = [each for each in faults if each.when.endswith("is missing")]
    assert [(each.description["faults"], str(each.realism)) for each in missing] == [
        ({paths[1]: "missing"}, "recorded")
    ]

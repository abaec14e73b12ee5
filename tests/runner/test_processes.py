"""Each scenario has a process of its own, and nothing that it starts outlives it."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from e2e_harness.runner import leftovers
from e2e_harness.runner.output import Output
from e2e_harness.sandbox.runs import Run

DEAF = "signal.signal(signal.SIGTERM, signal.SIG_IGN)"


def test_daemons_end_with_their_scenario_however_it_ends(project):
    endings = {
        "passes": "pass",
        "crashes": "os.abort()",
        "@timeout:1 deaf": f"{DEAF}; time.sleep(99)",
        "kills-worker": "os.kill(os.getppid(), signal.SIGKILL); time.sleep(99)",
    }
    names = [heading.split()[-1] for heading in endings]
    project.write({key: f"daemon('{key.split()[-1]}'); {code}" for key, code in endings.items()})
    project.run("-j", 4)
    assert project.statuses == dict(
        zip(names, ["passed", "error", "timeout", "error"], strict=True)
    )
    assert "its worker was killed by SIGKILL" in project.results["kills-worker"]["reason"]
    assert [name for name in names if project.is_running(project.record(name))] == []


def test_a_daemon_has_ended_before_the_next_scenario_starts(project):
    project.write(
        {
            "starts": "record('pid', subprocess.Popen(['setsid', 'sleep', '99']).pid)",
            "looks": "assert not Path('/proc', (RECORDS / 'pid').read_text()).exists()",
            "kills-worker": "os.kill(os.getppid(), signal.SIGKILL); time.sleep(99)",
            "gets-a-new-worker": "pass",
        }
    )
    project.run("-j", 1)
    assert list(project.statuses.values()) == ["passed", "passed", "error", "passed"]


def test_a_timeout_sends_sigterm_first_and_keeps_a_commands_output(project):
    feature = """
        Feature: f
          Scenario: polite
            Given this real machine
            Then python: context.add_cleanup(record, "cleaned"); context.host.run(["sh", "-c", "printf 'half%s' way; sleep 99"])
          Scenario: crashes
            Given this real machine
            Then python: context.host.run(["printf", "half%s", "way"]); os._exit(3)
    """  # noqa: E501
    project.write({}, {"features/a.feature": feature})
    project.run("--timeout", 2)
    polite, crashes = project.results.values()
    assert polite["status"] == "timeout"
    assert polite["reason"].startswith("over the time limit of 2 s")
    assert "halfway" in polite["reason"] + polite["output"]
    assert project.record("cleaned") == ""
    assert "status 3" in crashes["reason"]
    assert "halfway" in crashes["output"]


@pytest.mark.parametrize("start", [[], ["--spawn"]], ids=["fork", "spawn"])
def test_a_killed_runner_leaves_its_results_and_nothing_else(project, start):
    project.write({"first": "pass", "second": "daemon('daemon'); time.sleep(99)", "third": "pass"})
    if not start:
        on_import = "import subprocess\nsubprocess.Popen(['sleep', '99'])"
        project.write({}, {"features/environment.py": on_import})
    runs = project.root / "runs"
    with project.start("-j", 1, *start, env={"E2E_RUNS_DIR": str(runs)}) as runner:
        daemon = project.record("daemon")
        started = [each.pid for each in psutil.Process(runner.pid).children(recursive=True)]
        os.killpg(runner.pid, signal.SIGKILL)
    assert daemon in started
    project.until(lambda: not any(map(project.is_running, started)))
    assert project.statuses == {"first": "passed"}
    assert project.document["complete"] is False
    assert list(runs.glob("*/run-*")) == []


def test_scenarios_cannot_disturb_one_another(project):
    untouched = "assert 'LEAK' not in os.environ and not hasattr(sys, 'leak') and RECORDS.parent.joinpath('features').is_dir()"  # noqa: E501
    project.write(
        {
            "leaks": "os.environ['LEAK'] = sys.leak = '1'; os.chdir('/')",
            "leaves-a-thread": "threading.Thread(target=time.sleep, args=[99]).start()",
            "closes-files": "os.closerange(0, 1024)",
            "reads-stdin": "assert sys.stdin.read() == '' and os.read(0, 1) == b''",
            "forks": "os.fork() and os.wait()",
            "registers": "import atexit; atexit.register(record, 'atexit', 1)",
            "signals-its-group": f"{DEAF}; os.killpg(0, signal.SIGTERM)",
            "untouched": untouched,
        }
    )
    done = project.run("-j", 1, "--timeout", 30, input="for the runner")
    assert set(project.statuses.values()) == {"passed"}, done.stdout
    assert project.record("atexit") == 1


def test_a_scenario_that_is_sent_sigterm_is_an_error(project):
    project.write({"a": "os.kill(os.getpid(), signal.SIGTERM); time.sleep(99)"})
    assert project.run().returncode == 1
    assert project.results["a"]["status"] == "error"
    assert "SIGTERM" in project.results["a"]["reason"]


def test_both_streams_can_flood(project):
    flood = "[os.write(1 + n % 2, b'\\xff' * 2**16) for n in range(400)]"
    project.write({"a": f"print('first'); {flood}; print('last', file=sys.stderr)"})
    assert project.run().returncode == 0
    output = project.results["a"]["output"]
    assert output.startswith("first\n\\xff")
    assert output.endswith("\\xfflast\n")
    assert len(output) < 200_000


def test_an_endless_flood_does_not_fill_the_disk(tmp_path):
    output = Output(tmp_path / "file")
    os.write(output.fileno(), b"first")
    os.truncate(tmp_path / "file", 2**30)
    os.write(output.fileno(), b"before the cut,")
    output.trim()
    assert (tmp_path / "file").stat().st_size == 0
    os.write(output.fileno(), b"last")
    text = output.take()
    assert text.startswith("first")
    assert text.endswith("before the cut,last")
    assert f"{2**30 + 19 - 2 * 2**14:,} bytes left out" in text
    assert output.take() == ""


def test_coverage_files_do_not_collide(project):
    printing = "context.host.run(['printenv', 'LLVM_PROFILE_FILE', 'COVERAGE_FILE'])"
    feature = f"""
        Feature: f
          Scenario Outline: row
            Given this real machine
            Then python: record("<n>", {printing}.stdout.split())
            Examples:
              | n |
              | 1 |
              | 2 |
    """
    settings = "env: {LLVM_PROFILE_FILE: /cov/x-%p.profraw}"
    project.write({}, {"features/a.feature": feature, "e2e-harness.yaml": settings})
    assert project.run(env={"COVERAGE_FILE": "/cov/.coverage"}).returncode == 0
    records = [project.record("1"), project.record("2")]
    assert len({path for paths in records for path in paths}) == 4
    for profile, data in records:
        assert profile.startswith("/cov/x-%p-")
        assert profile.endswith(".profraw")
        assert data.startswith("/cov/.coverage.")


def test_without_a_subreaper_a_daemon_is_known_by_its_variables(tmp_path):
    def sleeper(run, key):
        env = {"E2E_RUN": run, "E2E_SCENARIO_KEY": key}
        argv = [sys.executable, "-c", "input()"]
        return subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)

    run = Run(f"{os.getpid()}-0", tmp_path)
    with sleeper(run.id, "a") as ours, sleeper(run.id, "b") as later, sleeper("1-0", "a"):
        assert leftovers.marked(run, "a") == [ours.pid]
        assert set(leftovers.marked(run)) == {ours.pid, later.pid}

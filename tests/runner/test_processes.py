"""Each scenario has a process of its own, and nothing that it starts outlives it."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from e2e_harness.processes import leftovers
from e2e_harness.processes.runs import Run
from e2e_harness.runner.worker_folder import OutputFile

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
    output = OutputFile(tmp_path / "file")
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


SLOW_TO_END = """
    #!/bin/sh
    trap 'echo asked | tee -a "$LOG"; sleep 0.3; echo tidied | tee -a "$LOG"' TERM
    LOG=$E2E_ARTIFACTS/log
    : > "$LOG"
    while :; do sleep 0.05; done
"""


def on_machines(project, scenarios):
    """Two scenarios that name the same simulated machine are enough to start a fork server."""
    lines = ["Feature: f"]
    for name, code in scenarios.items():
        machine = "this real machine" if name == "real" else 'the simulated machine "no-gpu"'
        lines += [f"Scenario: {name}", f"Given {machine}", f"Then python: {code}"]
    files = {"features/a.feature": "\n".join(lines), "slow-to-end": SLOW_TO_END}
    project.write({}, files | {"e2e-harness.yaml": "programs: {slow-to-end: ./slow-to-end}"})


def logs(project):
    return sorted(project.root.glob("e2e-results/artifacts/*/log"))


def test_at_the_time_limit_programs_get_sigterm_and_time_to_act_on_it(project):
    clean_up = "context.add_cleanup(record, context.case.name)"
    command = f"{clean_up}; context.host.run(['slow-to-end']); record('went-on')"
    daemon = f"{clean_up}; context.host.run(['setsid', '-f', 'slow-to-end']); time.sleep(99)"
    scenarios = {"command": command, "daemon": daemon, "real": command}
    on_machines(project, scenarios)
    project.run("-j", 3, "--timeout", 2)
    assert project.statuses == dict.fromkeys(scenarios, "timeout")
    assert [log.read_text(encoding="utf-8") for log in logs(project)] == ["asked\ntidied\n"] * 3
    assert "tidied" in project.results["command"]["reason"]
    assert {path.name for path in (project.root / "records").iterdir()} == set(scenarios)


def test_a_killed_worker_takes_its_own_machine_along_and_no_other(project):
    start = "program = context.host.start(['slow-to-end'])"
    on_machines(
        project,
        {
            "bystander": f"{start}; wait_for('next'); assert program.exit_status is None",
            "victim": f"{start}; record('worker', os.getppid()); time.sleep(99)",
            "next": "record('next'); wait_for('looked')",
        },
    )
    with project.start("-j", 2) as runner:
        worker = psutil.Process(project.record("worker"))
        project.until(lambda: len(logs(project)) == 2)
        started = [each.pid for each in worker.children(recursive=True)]
        worker.kill()
        project.record("next")
        left = list(filter(project.is_running, started))
        (project.root / "records/looked").touch()
        runner.communicate()
    assert project.statuses == {"bystander": "passed", "victim": "error", "next": "passed"}
    assert len(started) >= 4  # the scenario, the fork server, a supervisor and the program
    assert left == []


def test_reclaim_ends_the_machine_and_the_fork_server_of_a_dead_run(project, cli):
    """A step's own fork outlives the worker, and keeps the fork server waiting for requests."""
    holds = (
        "context.host.start(['slow-to-end']);"
        "os.fork() and record('worker', os.getppid()); time.sleep(99)"
    )
    on_machines(project, {"holds": holds, "waits": "pass"})
    env = {"E2E_RUNS_DIR": str(project.root / "runs")}
    with project.start("-j", 1, env=env) as runner:
        worker = psutil.Process(project.record("worker"))
        project.until(lambda: logs(project))
        started = [each.pid for each in worker.children(recursive=True)]
        runner.send_signal(signal.SIGSTOP)  # or it would tidy up after the worker
        worker.kill()
        runner.kill()
    assert any(map(project.is_running, started))
    assert cli("reclaim", "--grace=0.1", env=env).returncode == 0
    assert list(filter(project.is_running, started)) == []
    assert list(project.root.glob("runs/*/run-*")) == []


def test_later_scenarios_inherit_compiled_patterns_but_not_the_suites_imports(project):
    code = (
        "import re; known = [(str, 'x+y', 0) in re._cache, 'colorsys' in sys.modules]; "
        "record(context.case.name, known); re.compile('x+y'); import colorsys"
    )
    project.write(dict.fromkeys("abc", code))
    assert project.run("-j", "1").returncode == 0
    assert [project.record(name) for name in "abc"] == [[False, False]] * 2 + [[True, False]]

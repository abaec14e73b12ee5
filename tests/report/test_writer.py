"""The files that a run leaves, as other programs read them."""

import json
import os
import subprocess
import sys
import tracemalloc

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

from e2e_harness.base.errors import BadInput
from e2e_harness.report.results import Result, RunPlatform, Status, Step
from e2e_harness.report.write import ReportWriter


def text(path):
    return path.read_text(encoding="utf-8")


def suites(out):
    return [s for path in sorted(out.glob("junit/*.xml")) for s in JUnitXml.fromfile(str(path))]


def test_results_json_has_the_promised_keys_in_file_order(write_run, result):
    first = result("first", line=3, steps=(Step("Given a", "passed", 0.5),), tags=("nightly",))
    out = write_run("out", [result("second", line=9), first], hardware="mi300x")
    data = json.loads(text(out / "results.json"))
    assert (data["format"], data["complete"], data["platform"]["hardware"]) == (1, True, "mi300x")
    assert [one["id"] for one in data["scenarios"]] == ["first", "second"]
    promised = "id row device name feature tags machine status reason seconds attempts flaky"
    assert set(promised.split()) <= set(data["scenarios"][0])
    assert Result.from_json(data["scenarios"][0]) == first


def test_a_killed_run_keeps_its_results_and_no_older_report(cli, write_run, result, tmp_path):
    out = write_run("out", [result("from an earlier run")])
    script = """if True:
        import os, pathlib
        from e2e_harness.report.results import RunPlatform, Result, Status
        from e2e_harness.report.write import ReportWriter
        with ReportWriter(pathlib.Path("out"), RunPlatform()) as writer:
            writer.add(Result(id="a", status=Status.PASSED))
            writer.add(Result(id="b", status=Status.PASSED))
            os._exit(9)
    """
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert [path.name for path in out.rglob("*.*")] == ["results.json"]
    assert [one["id"] for one in json.loads(text(out / "results.json"))["scenarios"]] == ["a", "b"]

    done = cli("report", "out", "--out", "out")
    assert done.returncode == 1
    assert "did not finish; it gave 2 results" in text(out / "summary.md")


def test_an_exception_still_writes_reports_and_they_are_not_green(result, tmp_path):
    with pytest.raises(KeyboardInterrupt), ReportWriter(tmp_path, RunPlatform()) as writer:
        writer.add(result("done"))
        raise KeyboardInterrupt
    assert writer.contents.exit_status == 1
    assert "Incomplete: 1 passed" in text(tmp_path / "summary.md")
    assert sum(suite.errors for suite in suites(tmp_path)) == 1


def test_junit_gives_each_status_its_element_and_reason(write_run, result):
    results = [result(s.value, s, reason=f"because {s}\nmore") for s in Status]
    (suite,) = suites(write_run("out", results))
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (8, 2, 2, 3)
    assert {case.name: [type(r) for r in case.result] for case in suite} == {
        "passed": [],
        "failed": [Failure],
        "xpassed": [Failure],
        "error": [Error],
        "timeout": [Error],
        "skipped": [Skipped],
        "xfailed": [Skipped],
        "not-run": [Skipped],
    }
    assert all(r.message == f"because {case.name}" for case in suite for r in case.result)


def test_feature_files_with_like_names_get_a_junit_file_each(write_run, result):
    names = ["a/x.feature", "b/x.feature", "a.x.feature", "A/X.feature", "../é.feature", "ü"]
    names.append("deep/" * 100 + "x.feature")
    out = write_run("out", [result("s", feature=name) for name in names])
    assert len({path.name.lower() for path in out.glob("junit/*.xml")}) == len(names)
    assert sorted(suite.name for suite in suites(out)) == sorted(names)


def test_a_new_run_removes_our_old_junit_files_and_no_others(write_run, result):
    out = write_run("out", [result("s", feature="old.feature")])
    (out / "junit/pytest.xml").write_text("<testsuites/>", encoding="utf-8")
    write_run("out", [result("s", feature="new.feature")])
    assert sorted(os.listdir(out / "junit")) == ["TEST-new.xml", "pytest.xml"]


def test_the_summary_has_tables_notes_and_evidence(write_run, result, tmp_path, monkeypatch):
    step_summary = tmp_path / "step.md"
    step_summary.write_text("an earlier step\n", encoding="utf-8")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(step_summary))
    results = [
        result("a", feature="a.feature", shard="gpu1", notes=("vram differs",), seconds=2),
        result("b", feature="b.feature", shard="gpu2", notes=("vram differs",), flaky=True),
        result("c", "failed", feature="b.feature", shard="gpu2", rerun="run b", calls=("lspci",)),
    ]
    summary = text(write_run("out", results) / "summary.md")
    for row in ("| a.feature | 0 | 1 | 2.0 s |", "| b.feature | 1 | 1 |", "| gpu2 | 1 | 1 |"):
        assert row in summary
    assert summary.count("vram differs") == 1
    assert "Tool calls:\nlspci\n\nRun it again:\nrun b" in summary
    assert "## Passed, but flaky" in summary
    assert text(step_summary) == "an earlier step\n" + summary


def test_many_large_failures_stay_small_in_memory_and_fit_a_step_summary(write_run, result):
    def failures():
        for n in range(300):
            flood = f"start {n} " + "x" * 200_000 + " end"
            yield result(f"s{n}", "failed", feature=f"f{n}", output=flood, notes=(flood,))

    tracemalloc.start()
    out = write_run("out", failures())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 2**20  # of the 120 MB that went in
    assert (out / "summary.md").stat().st_size < 2**20
    kept = json.loads(text(out / "results.json").splitlines()[1].rstrip(","))["output"]
    assert kept.startswith("start 0 ") and kept.endswith(" end") and "left out" in kept


def test_a_folder_that_cannot_be_made_is_bad_input(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="cannot write reports here"):
        ReportWriter(tmp_path / "file", RunPlatform())


def test_hostile_text_stays_text_in_junit(hostile_report):
    cases = [case for suite in suites(hostile_report) for case in suite]
    failed = [case for case in cases if isinstance(case.result[0], Failure)]
    assert (len(cases), len(failed)) == (3, 2)
    for kept in ("<script>window.hacked=1</script>", "]]> &amp; \"'", r"\x00\x07\x1b[2J", r"\xff"):
        assert kept in failed[0].name
        assert kept in failed[0].result[0].text
        assert kept in failed[0].system_out


def test_hostile_text_stays_text_in_json(hostile_report, hostile_result):
    data = json.loads(text(hostile_report / "results.json"))
    json.dumps(data, ensure_ascii=False).encode("utf-8")  # raises on a lone surrogate
    expected = hostile_result.output.replace("\udcff\ud800", r"\xff\ud800")
    assert data["scenarios"][0]["output"] == expected


def test_hostile_text_stays_text_in_markdown(hostile_report):
    summary = text(hostile_report / "summary.md")
    assert not {"\x00", "\x07", "\x1b", "\r"} & set(summary)
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(summary)
    inline = [child for token in tokens for child in token.children or ()]
    assert "html_block" not in {token.type for token in tokens}
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    assert not {"bold", "heading"} & {child.content for child in inline}
    assert sum("]]> &amp;" in token.content for token in tokens if token.type == "fence") == 3

    def cells_after(heading):
        start = next(n for n, token in enumerate(tokens) if token.content == heading)
        return [t.children[0].content for t in tokens[start + 1 :] if t.children]

    *_, name, failed, _ = cells_after("By feature file")
    assert name.startswith("a|b </script><script>") and "[link](x) **bold** `tick`" in name
    assert failed == "2"

"""`lanes check` reads the real files, and `lanes generate` restores them."""

import pytest

SELF_HOSTED = ".github/workflows/lanes-self-hosted.yml"
QUEUE = "      E2E_MERGE_QUEUE: \"${{ github.event_name == 'merge_group' && '1' || '' }}\"\n"
HALO_ROW = "| `halo-wsl` | strix-halo |"


def test_this_repository_is_in_order(cli, repository):
    done = cli("lanes", "check", cwd=repository)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "lane"),
    [
        (SELF_HOSTED, QUEUE, "", "halo-wsl"),
        (SELF_HOSTED, "[self-hosted, linux, mi300x]", "[self-hosted, linux]", "mi300x"),
        (SELF_HOSTED, "          - mi300x\n", "", "mi300x"),
        (SELF_HOSTED, "            ${{ needs.mi300x.result }} mi300x\n", "", "mi300x"),
        (".github/workflows/lanes-nightly.yml", "HARDWARE: real", "HARDWARE: x", "halo-wsl"),
        ("docs/lanes.md", HALO_ROW, "| `halo-wsl` | w7900 |", "halo-wsl"),
        (".github/actions/e2e-lane/action.yml", "always() && ", "", None),
    ],
)
def test_an_edit_is_named_by_lane_and_line_and_then_undone(project, file, old, new, lane):
    project.generate()
    pristine = project.files()
    before, _, after = project.read(file).rpartition(old)
    (project.root / file).write_text(before + new + after, encoding="utf-8")
    done = project.check()
    line = before.count("\n") + 1
    assert done.status == 1
    assert f"{file}:{line}: {f'lane {lane}: ' if lane else ''}this differs" in done.said
    project.generate()
    assert project.files() == pristine
    assert project.check().status == 0


def test_a_lane_that_the_docs_leave_out_is_named(project):
    project.generate()
    rows = project.read("docs/lanes.md").splitlines(keepends=True)
    project.write("docs/lanes.md", "".join(row for row in rows if not row.startswith(HALO_ROW)))
    assert "docs/lanes.md:9: lane halo-wsl: " in project.check().said


def test_a_removed_lane_is_named_and_its_workflow_goes(project):
    project.generate()
    project.write("lanes.yaml", "install: x\nlanes: {linux: {runs_on: ubuntu-24.04}}")
    assert f"{SELF_HOSTED}: lanes mi300x, halo-wsl: no lane needs" in project.check().said
    project.generate()
    assert not (project.root / SELF_HOSTED).exists()
    assert project.check().status == 0


@pytest.mark.parametrize("damage", [None, b"", b"\xff\xfe\x00"])
def test_a_lost_or_ruined_workflow_is_restored(project, damage):
    project.generate()
    pristine, path = project.files(), project.root / SELF_HOSTED
    path.unlink() if damage is None else path.write_bytes(damage)
    assert project.check().status == 1
    project.generate()
    assert project.files() == pristine


def test_a_checkout_with_windows_line_ends_is_no_difference(project):
    project.generate()
    for path, data in project.files().items():
        path.write_bytes(data.replace(b"\n", b"\r\n"))
    assert project.check().status == 0


def test_the_projects_own_files_are_kept(project):
    (project.root / "docs").mkdir()
    page = project.root / "docs/lanes.md"
    page.write_bytes("# Ours\r\n\r\nCafé.\r\n".encode())
    project.write(".github/actionlint.yaml", "config-variables: []\n")
    project.generate()
    page.write_bytes(page.read_bytes() + b"After.\r\n")
    project.add_lanes("more: {runs_on: macos-15}")
    project.generate()
    assert page.read_bytes().startswith("# Ours\r\n\r\nCafé.\r\n\r\n<!--".encode())
    assert page.read_bytes().endswith(b"-->\r\nAfter.\r\n")
    assert project.read("docs/lanes.md").count("| `more` |") == 2
    assert project.read(".github/actionlint.yaml") == "config-variables: []\n"


def test_a_lone_marker_is_refused_and_nothing_is_written(project):
    project.write("docs/lanes.md", "Text\n<!-- end of lanes -->\n")
    before = project.files()
    done = project.harness("lanes", "generate")
    assert (done.status, project.files()) == (2, before)
    assert "docs/lanes.md:2: the markers" in done.said


@pytest.mark.parametrize(
    ("lane", "said"),
    [
        ("x: {runs_on: [self-hosted, LINUX], hardware: w7900}", "runner of lane mi300x"),
        ("x: {runs_on: [self-hosted], hardware: simulated}", "runner of lane mi300x"),
        ("x: {runs_on: [self-hosted, mi300x], hardware: mi300x, gpus: 2}", "of lane mi300x"),
        ("x: {runs_on: [windows, strix-halo], hardware: strix-halo}", "(strix-halo on wsl)"),
        ("x: {runs_on: macos-15, column: MI300X}", 'report column "MI300X" with lane mi300x'),
        ("Linux: {runs_on: macos-15, column: mac}", 'artifact "e2e-results-Linux" with lane linux'),
        (
            "x: {runs_on: macos-15, sdk: '7'}\nx-7: {runs_on: macos-15}",
            'artifact "e2e-results-x-7" with lane x',
        ),
        ("x: {runs_on: macos-15, tags: '@typo'}", "lane x: it runs no scenario"),
        ("x: {runs_on: macos-15, paths: [features, gone]}", "its path gone does not exist"),
    ],
)
def test_a_lane_that_would_go_wrong_is_caught(project, lane, said):
    project.add_lanes(lane)
    project.generate()
    done = project.check()
    assert done.status == 1
    assert f"lanes.yaml:{15 + lane.count(chr(10))}: lane " in done.said
    assert said in done.said


@pytest.mark.parametrize(
    "lane",
    [
        "x: {runs_on: [self-hosted, linux, mi300x, eight], hardware: mi300x, gpus: 8}",
        "x: {runs_on: [linux, mi300x], hardware: gfx942}",
        "x: {runs_on: ubuntu-24.04, hardware: none}",
    ],
)
def test_labels_may_overlap_where_the_hardware_would_do(project, lane):
    project.add_lanes(lane)
    project.generate()
    assert project.check().status == 0


@pytest.mark.parametrize(
    ("tags", "given", "cure"),
    [
        ("@requires-os:macos", "this real machine", "runs_on: macos-15"),
        ("@lifecycle", "this real machine", "runs_on: macos-15, env: {E2E_INCLUDE_LIFECYCLE: 1}"),
        ("@requires-multi-gpu", "this real machine", "runs_on: two, hardware: h100, gpus: 2"),
        ("@requires-gfx-target:gfx12*", "this real machine", "runs_on: r, hardware: r9700"),
        (
            "@requires-wsl @requires-no-gpu",
            "this real machine",
            "runs_on: [wsl, b], hardware: none",
        ),
        ("@nightly @merge-queue", "this real machine", None),
        ("@requires-os:macos", 'the simulated machine "no-gpu"', None),
    ],
)
def test_a_scenario_that_no_lane_runs_is_caught(project, tags, given, cure):
    project.write("features/rare.feature", f"Feature: F\n{tags}\nScenario: Rare\nGiven {given}\n")
    project.generate()
    done = project.check()
    assert done.status == 1
    assert 'features/rare.feature:3: no lane runs "Rare"' in done.said
    project.add_lanes(f"cure: {{{cure or 'runs_on: macos-15'}}}")
    project.generate()
    assert project.check().status == (0 if cure else 1)


def test_tags_and_paths_decide_what_a_lane_reaches(project):
    project.write("features/a/slow.feature", "Feature: F\n@slow\nScenario: Slow\nGiven x\n")
    project.write("features/b/other.feature", "Feature: F\nScenario: Other\nGiven x\n")
    project.write("features/a/tool.feature", "Feature: F\n@requires-program:z\nScenario: Tool\n")
    lane = "{runs_on: macos-15, tags: not @slow, paths: [features/a, features/start.feature]}"
    project.write("lanes.yaml", f"install: x\nlanes: {{x: {lane}}}")
    project.generate()
    lines = project.check().said.splitlines()
    assert [line.split('"')[1] for line in lines] == ["Slow", "Other"]


def test_a_gpu_lane_that_would_only_simulate_is_caught(project):
    steps = 'Given the simulated machine "no-gpu"'
    project.write("features/start.feature", f"Feature: F\nScenario: S\n{steps}\n")
    project.generate()
    said = project.check().said
    assert "lane mi300x: it runs no scenario on its real machine" in said
    assert "lane linux" not in said

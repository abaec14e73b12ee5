import json
import os
import re
import shutil
import subprocess

import jsonschema
import pytest
import yaml


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_starter_suite_passes_and_can_fail(cli, behave, tmp_path):
    folder = tmp_path / "my suite" / "é2é"
    assert cli("init", folder).returncode == 0
    done = behave(cwd=folder)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "e2e-harness: 4 passed")
    feature = folder / "features/gpus.feature"
    feature.write_bytes(feature.read_bytes().replace(b"count: 4", b"count: 3"))
    assert behave(cwd=folder).stdout.splitlines()[-1] == "e2e-harness: 1 failed, 3 passed"


def test_the_command_that_init_suggests_needs_no_behave_on_path(cli, tmp_path):
    (tmp_path / "e2e-harness").symlink_to(shutil.which("e2e-harness"))  # as pipx installs it
    line = cli("init", "my suite").stdout.partition("Run it: ")[2]
    env = os.environ | {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    done = subprocess.run(line, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stderr


def test_init_joins_a_project_twice_over_but_overwrites_nothing(cli, tmp_path):
    (tmp_path / "README").write_text("mine")
    assert cli("init", ".").returncode == cli("init", ".").returncode == 0
    (tmp_path / "e2e-harness.yaml").unlink()
    (tmp_path / "features/steps/harness.py").write_text("# mine")
    before = contents(tmp_path)
    done = cli("init", ".")
    assert done.returncode == 2
    assert "features/steps/harness.py: this already exists" in done.stderr
    assert contents(tmp_path) == before


def test_init_leaves_what_an_earlier_release_wrote(cli, repository, tmp_path):
    shutil.copytree(repository / "tests/promises/stored/starter", tmp_path, dirs_exist_ok=True)
    schema = tmp_path / ".schemas/lanes.json"
    schema.parent.mkdir()
    schema.write_text(cli("schema", "lanes").stdout.replace("column", "row"))
    before = contents(tmp_path)
    assert cli("init", ".").returncode == 0
    assert before.items() < contents(tmp_path).items()
    schema.write_text('{"title": "mine"}')
    assert "lanes.json: this already exists" in cli("init", ".").stderr


def test_init_takes_back_what_it_wrote_if_it_cannot_finish(cli, tmp_path):
    (tmp_path / "features").write_text("a file where a folder must go")
    before = contents(tmp_path)
    done = cli("init", ".")
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert contents(tmp_path) == before


def test_each_yaml_file_names_a_schema_beside_it_that_checks_it(cli, tmp_path):
    assert cli("init", ".").returncode == 0
    files = list(tmp_path.rglob("*.yaml"))
    assert len(files) == 2
    for file in files:
        named = re.match(r"# yaml-language-server: \$schema=(\S+)\n", file.read_text())[1]
        schema = json.loads((file.parent / named).read_text())
        jsonschema.validate(document := yaml.safe_load(file.read_text()), schema)
        with pytest.raises(jsonschema.ValidationError, match="formt"):
            jsonschema.validate(document | {"formt": 1}, schema)
    assert (tmp_path / ".schemas/lanes.json").read_text() == cli("schema", "lanes").stdout

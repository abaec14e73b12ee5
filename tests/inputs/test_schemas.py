"""Each schema agrees with its loader, as the jsonschema library judges it."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from e2e_harness.base.errors import BadInput, Location
from e2e_harness.cli.schema import KINDS, schema_text
from e2e_harness.inputs.located import from_value, parse_yaml
from e2e_harness.inputs.settings import FILE_NAME, find_settings
from e2e_harness.lanes.load import load_lanes
from e2e_harness.machine.description import load
from e2e_harness.machine.description.catalog import FOLDER, catalog_names
from e2e_harness.vendors.amd.topology import TUNABLE_PROPERTIES

ROOT = Path(__file__).parents[2]
as_an_editor_reads = YAML(typ="safe", pure=True).load
SOUND = as_an_editor_reads(Path(__file__).with_name("every_key.yaml"))
ODD_VALUES = (None, "no such word!", 1, -5, 2.5, True, [], [[{}]], {}, {"no such key!": [[]]})
YAML_BLOCK = re.compile(r'^```yaml(?: title="(\S+)")?\n(.*?)^```', re.M | re.S)
# How a loader refuses a key or a type, or a word or a number that no context would make right.
ABOUT_THE_FORM = re.compile(
    r"^expected |^unknown (?!machine|GPU model|GPU library|MIG|field|module of)"
    r"|the key .* is missing"
    r"|^\"no such \w+!\" (is not|cannot name a (variable|lane))|is too small|described by a map"
)


@cache
def validator(kind):
    return Draft7Validator(json.loads(schema_text(kind)))


def complaints(kind, document):
    return [f"{e.json_path}: {e.message[:200]}" for e in validator(kind).iter_errors(document)]


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    """Why the loader of a kind refuses a document, or None."""
    monkeypatch.setattr(load, "_check_paths", lambda *_: None)  # it renders the whole machine
    (tmp_path / FILE_NAME).touch()

    def ask(kind, document):
        node = from_value(document, Location("test"))
        try:
            if kind == "description":
                load.load_machine(node)
            elif kind == "settings":
                find_settings(tmp_path, load=lambda _: node)
            else:
                monkeypatch.setattr("e2e_harness.lanes.load.load_yaml", lambda _: node)
                load_lanes("lanes.yaml")
        except BadInput as error:
            return error.cause
        return None

    return ask


def parts(value):
    """Every map within a document or a schema."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from parts(inner)


def changed(value):
    """The value with one change: a part replaced by an odd value or respelt, or a key added."""
    if isinstance(value, dict):
        yield value | {"no such key!": "a"}
        for key, inner in value.items():
            yield from (value | {key: other} for other in (*ODD_VALUES, *changed(inner)))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            for other in (*ODD_VALUES, *changed(inner)):
                yield [*value[:at], other, *value[at + 1 :]]
    elif value is not None:
        yield from {str(value).swapcase(), f" {value} "}


@pytest.mark.parametrize("kind", KINDS)
def test_a_schema_is_one_and_explains_every_key(kind):
    schema = validator(kind).schema
    Draft7Validator.check_schema(schema)
    keys = [each for part in parts(schema) for each in part.get("properties", {}).items()]
    assert len(keys) > 20
    assert [key for key, said in keys if not said["description"].endswith(".")] == []


@pytest.mark.parametrize("kind", KINDS)
def test_the_loader_takes_every_key_of_the_schema(kind, refusal):
    offered = {key for part in parts(validator(kind).schema) for key in part.get("properties", {})}
    used = {key for part in parts(SOUND[kind]) for key in part}
    assert offered - used - set(TUNABLE_PROPERTIES) == set()
    for document in SOUND[kind]:
        assert (refusal(kind, document), complaints(kind, document)) == (None, [])


@pytest.mark.parametrize("kind", KINDS)
def test_the_schema_and_the_loader_agree_on_every_change(kind, refusal):
    disagreements, accepted, refused = [], 0, 0
    for document in (each for sound in SOUND[kind] for each in changed(sound)):
        why = refusal(kind, document)
        if why is None or ABOUT_THE_FORM.search(why):
            accepted, refused = accepted + (not why), refused + bool(why)
            if validator(kind).is_valid(document) != (why is None):
                disagreements.append(f"{document}: {why or complaints(kind, document)}")
    assert not disagreements, "\n".join(disagreements)
    assert min(accepted, refused) > 100


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("description", "{rocm: 6.10, secure_boot: yes, gpus: [{model: T4, pci: 03:00.0}]}"),
        ("description", "{cpu: {cores: 0x10, clock: 1_000}, memory: 1.5TiB, driver: DKMS}"),
        ("description", "{faults: {/proc/version: hung, lspci: {slow: 2s}, uname: {killed: 9}}}"),
        ("description", "{gpus: [t4], faults: {GPU *: busy, lspci: {killed: sigterm}}}"),
        ("description", "files: {/a: {mode: 0o755, dir: }, /b: }"),
        ("description", "displays: [{vendor_id: 0x15ad, device_id: 0405, revision: 0xc1}]"),
        ("description", ""),
        ("settings", "{subject: a, overlay: ., build_caches: off}"),
        ("settings", ""),
        ("lanes", "{python: 3.12, lanes: {a: {runs_on: macos-15, tiers: merge queue}}}"),
        ("lanes", "{defaults: {runs_on: macos-15, tiers: [pull_request]}, lanes: {a: }}"),
    ],
)
def test_other_spellings_pass_in_either_version_of_yaml(kind, text, refusal):
    assert refusal(kind, parse_yaml(text, "test")) is None
    assert complaints(kind, as_an_editor_reads(text)) == []
    assert complaints(kind, yaml.safe_load(text)) == []


def written_files():
    """The kind, name and text of each file that we ship, keep for tests, or show in the manual."""
    stored = ROOT / "tests/promises/stored"
    files = {
        "description": [*FOLDER.glob("*.yaml"), *stored.glob("machines/*.yaml")],
        "settings": [ROOT / FILE_NAME, stored / "suite" / FILE_NAME],
        "lanes": [ROOT / "lanes.yaml", stored / "suite/lanes.yaml"],
    }
    for kind, paths in files.items():
        yield from ((kind, path.name, path.read_text("utf-8")) for path in paths)
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("features/*/*.feature")):
        text = page.read_text("utf-8")
        for described in re.findall(r'a simulated machine:\n *"""\n(.*?)"""', text, re.S):
            if not re.search(r"<[\w ]+>", described):  # an outline's is not yet a description
                yield "description", page.name, described
        for title, block in YAML_BLOCK.findall(text):
            if kind := kind_of_example(title, block):
                yield kind, page.name, block


def kind_of_example(title, text):
    if re.search(r"^\s*(runs-on|script):", text, re.M) or title == "drift-accepted.yaml":
        return None
    if re.search(r"^lanes:", text, re.M):
        return "lanes"
    is_settings = title == FILE_NAME or re.search(r"^allow_gaps:", text, re.M)
    return "settings" if is_settings else "description"


def test_every_file_and_example_of_ours_is_valid():
    written = list(written_files())
    found = [(name, complaints(kind, as_an_editor_reads(text))) for kind, name, text in written]
    assert "\n".join(f"{name}: {wrong}" for name, wrong in found if wrong) == ""
    assert len(written) > len(catalog_names()) + 30


def test_javascript_reads_every_pattern_as_python_does(need_program):
    schemas = [part for kind in KINDS for part in parts(validator(kind).schema)]
    patterns = {part["pattern"] for part in schemas if "pattern" in part}
    patterns = sorted(patterns.union(*(part.get("patternProperties", ()) for part in schemas)))
    words = sorted(set(re.findall(r"[^\s{}[\],]+", json.dumps(SOUND).replace('"', " "))))
    script = """const [patterns, words] = JSON.parse(fs.readFileSync(0));
        JSON.stringify(patterns.map(p => words.filter(word => RegExp(p, "u").test(word))))"""
    argv = [need_program("node"), "--print", script]
    theirs = subprocess.check_output(argv, input=json.dumps([patterns, words]), text=True)
    assert json.loads(theirs) == [[w for w in words if re.search(p, w)] for p in patterns]

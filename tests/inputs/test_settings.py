import pytest

from e2e_harness.base.errors import BadInput
from e2e_harness.inputs.settings import find_settings
from e2e_harness.inputs.variables import expand


def test_settings_are_found_above_and_paths_start_beside_them(suite, monkeypatch):
    monkeypatch.setenv("BUILD", "release")
    root = suite(
        {"e2e-harness.yaml": "programs:\n  mycli: ./target/${BUILD}/mycli\nfixtures: fx\n"}
    )
    settings = find_settings(root / "features" / "steps")
    assert settings.programs["mycli"].argv == (str(root / "target/release/mycli"),)
    assert settings.fixtures == root / "fx"
    assert settings.subject.program == "mycli"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env: {}\nprogram: {a: b}", ':2: unknown key "program"'),
        ("programs:\n  a: ${NOT_SET_ANYWHERE}/a", ":2: the variable NOT_SET_ANYWHERE is not set"),
        ("format: 2\nnovelty: 1", ":1: format 2 is newer"),
        ("scratch: [opt/x]", ":1: a scratch folder needs an absolute path"),
        ("programs: {../a: b}", "cannot name a program"),
        ("host_root: {canary: 'a \"b'}", "cannot split this command"),
        ("host_root:\n  variable: A\n  canary:", ":3: expected text, found nothing"),
        ("subject: {program: a, version: }", ":1: expected text, found nothing"),
    ],
)
def test_bad_settings_name_their_line(suite, text, message):
    with pytest.raises(BadInput) as caught:
        find_settings(suite({"e2e-harness.yaml": text}))
    assert message in str(caught.value)


def test_variables_expand_once_with_defaults_and_escapes():
    variables = {"A": "${B}", "EMPTY": ""}
    assert expand("${A} ${EMPTY:-x} ${C:-y} $${A} $A", variables) == "${B} x y ${A} $A"

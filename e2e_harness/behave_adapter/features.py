"""Read feature files as people save them, and refuse what behave would silently drop."""

import os
import re
from bisect import bisect
from collections.abc import Callable, Iterable
from functools import partial

from behave import i18n
from behave.matchers import Matcher
from behave.model import Feature, ScenarioOutline
from behave.model_core import BasicStatement
from behave.model_type import FileLocation
from behave.parser import Parser, ParserError, State
from behave.runner import the_step_registry
from behave.tag_expression import make_tag_expression
from behave.tag_expression.parser import TagExpressionError

from e2e_harness.base.errors import BadInput, Location, unknown
from e2e_harness.behave_adapter.catalog_rows import fill_from_catalog
from e2e_harness.behave_adapter.misreadings import ANY_TYPE, Proofreader
from e2e_harness.inputs.text import read_text

FILE_BYTES = 16 * 2**20
_VALUE = re.compile(r"""([`"']).*?\1|\b(\d+|[A-Z]{3,})\b""")  # in a step, or its field in a phrase


def read_features(locations: Iterable[FileLocation], language: str | None = None) -> list[Feature]:
    """Parse each file once. Where only some of its lines are named, the rest is marked skipped."""
    wanted: dict[str, set[int]] = {}
    for location in locations:
        wanted.setdefault(os.path.abspath(location.filename), set()).add(location.line or 0)
    features = []
    for path, lines in wanted.items():
        if feature := read_feature(path, language):
            features.append(feature)
            if 0 not in lines:
                _keep_only(feature, lines)
    return features


def read_feature(path: str | os.PathLike[str], language: str | None = None) -> Feature | None:
    """The feature, with its outlines' rows checked. None if the file holds only comments."""
    path = os.path.abspath(path)
    name = path.removeprefix(os.path.join(os.getcwd(), ""))
    text = read_text(name, limit=FILE_BYTES)
    lines = text.splitlines()  # as behave numbers them
    parser = Parser(language)
    try:
        feature = parser.parse(text, path)
    except ParserError as error:
        raise _explain(error, _line(name, lines, error.line)) from None
    except KeyError:  # behave looks the language up unchecked
        where = _line(name, lines, parser.line)
        raise unknown("language", parser.language, i18n.languages, where) from None
    except (AttributeError, IndexError):  # and takes for granted what a line belongs to
        raise _misplaced(_line(name, lines, parser.line)) from None
    if parser.state is State.MULTILINE_TEXT:
        where = _line(name, lines, parser.multiline_start)
        raise BadInput("this doc string is never closed", "End it with the same quotes.", where)
    if feature:
        feature.source_lines = lines
        proofreader = Proofreader(feature, parser.keywords, _is_defined, partial(locate, feature))
        proofreader.check_lines()
        for outline in outlines(feature):
            _fill_rows(feature, outline)
            proofreader.check_columns(outline)
        if any(line.lstrip().startswith(ANY_TYPE) for line in lines):
            _give_stars_a_type(feature, parser.keywords)
    return feature


def tag_filter(expression: str) -> Callable[[Iterable[str]], bool]:
    """A test of a scenario's tags, as `--tags` makes it. Raises ValueError for a bad expression."""
    try:
        check: Callable[[Iterable[str]], bool] = make_tag_expression(expression).check
        check([])
    except (TagExpressionError, RecursionError) as error:
        raise ValueError(expression) from error
    return check


def step_definitions() -> list[tuple[str, Matcher]]:
    """Every step that is defined so far, with its keyword. "step" stands for any keyword."""
    return [(kind, each) for kind, group in the_step_registry.steps.items() for each in group]


def phrase_of(definition: Matcher) -> str:
    """A step as the reference spells it, with each field's name in capitals."""
    return re.sub(r"\{(\w+)[^}]*\}", lambda field: field[1].upper(), definition.pattern)


def nearest_step(text: str) -> tuple[str, str] | None:
    """The kind and phrase of the step most like `text`, whatever its values and their quotes."""
    import difflib

    phrases = [(kind, phrase_of(each)) for kind, each in step_definitions()]
    known = {_VALUE.sub("_", phrase): (kind, phrase) for kind, phrase in phrases}
    wanted = _VALUE.sub("_", text)
    unquoted = [shape for shape in known if wanted.startswith(shape.removesuffix("_"))]
    nearest = difflib.get_close_matches(wanted, known, n=1) or sorted(unquoted, key=len)
    return known[nearest[-1]] if nearest else None


def locate(feature: Feature, line: int, text: str = "") -> Location:
    """A line of a feature, with `text` marked in it, or else all of it."""
    return _line(feature.filename, feature.source_lines, line, text)


def outlines(feature: Feature) -> list[ScenarioOutline]:
    scenarios = (each for holder in (feature, *feature.rules) for each in holder.scenarios)
    return [each for each in scenarios if isinstance(each, ScenarioOutline)]


def _line(name: str, lines: list[str], number: int, text: str = "") -> Location:
    whole = lines[number - 1] if 0 < number <= len(lines) else ""
    marked = text if text and text in whole else whole.strip()
    return Location(name, number, whole.find(marked), len(marked), whole)


def _misplaced(where: Location, reason: str = "") -> BadInput:
    remedy = "Check its keyword and its colon, and the lines above it."
    return BadInput(f"not valid Gherkin: {reason or 'this line cannot stand here'}", remedy, where)


def _explain(error: ParserError, where: Location) -> BadInput:
    message, _, reason = error.args[0].partition("\nREASON: ")
    if not reason and "Parser failure" not in message:
        reason = re.split(r" at line \d+", message)[0]
    return _misplaced(where, reason.strip().rstrip("."))


def _is_defined(text: str) -> bool:
    return any(each.match(text.strip()) for _, each in step_definitions())


def _give_stars_a_type(feature: Feature, keywords: dict[str, list[str]]) -> None:
    """Let `*`, and an And or But after it, be whichever keyword its step is defined for.

    behave gives it the type of the step before, so a check after `* I run` would be undefined.
    """
    continuing = {word.strip() for word in (*keywords["and"], *keywords["but"])}
    for scenario in feature.walk_scenarios():
        is_free = False
        for step in scenario.all_steps:
            is_free = step.keyword == ANY_TYPE.strip() or (is_free and step.keyword in continuing)
            if is_free and not the_step_registry.find_step_definition(step):
                kinds = (kind for kind, each in step_definitions() if each.match(step.name))
                step.step_type = next(kinds, step.step_type)


def _fill_rows(feature: Feature, outline: ScenarioOutline) -> None:
    for examples in outline.examples:
        fill_from_catalog(outline, examples, lambda line: locate(feature, line))
    if not outline.examples or not all(each.table and each.table.rows for each in outline.examples):
        remedy = "Give each Examples block a row below its heading, or tag it @from-catalog."
        raise BadInput("this outline has no rows to run", remedy, locate(feature, outline.line))


def _keep_only(feature: Feature, lines: set[int]) -> None:
    """Skip all but these lines. Each means the feature, rule, scenario or row at or above it."""
    statements = [feature, *feature.rules, *outlines(feature), *feature.walk_scenarios()]
    starts = sorted(each.line for each in statements)
    chosen = {starts[max(bisect(starts, line) - 1, 0)] for line in lines}
    for scenario in feature.walk_scenarios():
        statement: BasicStatement | None = scenario
        while statement is not None and statement.line not in chosen:
            statement = statement.parent
        if statement is None:
            scenario.mark_skipped()

"""Refuse the Gherkin that behave's parser accepts, but drops or reads as something else."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from behave.model import Examples, Feature, ScenarioOutline, Step, Table
from behave.model_core import BasicStatement

from e2e_harness.base.errors import BadInput, Location, quoted, unknown
from e2e_harness.behave_adapter.catalog_rows import text_of
from e2e_harness.inputs.misspellings import meant

ANY_TYPE = "* "
_STEP_TYPES = ("given", "when", "then", "and", "but")
_HEADINGS = ("scenario_outline", "scenario", "background", "rule", "examples", "feature")
_DOC_QUOTES = ('"""', "'''")
_PLACEHOLDER = re.compile(r"(?<!\(\?P)<( *\w[\w .-]*)>")  # (?P<name>...) is a pattern's group
_BEHAVES_PLACEHOLDERS = ("row.id", "row.index", "examples.name", "examples.index")
# Markup, and what programs print for a missing value. These are seldom the names of columns.
_NEVER_COLUMNS = "html|script|iframe|div|span|img|svg|pre|br|h[1-6]|none|nil|null|unknown"
_DENIAL = re.compile(r"\b(?:not|no|never|0)\b")


class Proofreader:
    """Compares a parsed feature with its lines. Each method raises BadInput at the first fault."""

    def __init__(
        self,
        feature: Feature,
        keywords: Mapping[str, list[str]],
        is_defined: Callable[[str], bool],
        locate: Callable[..., Location],
    ) -> None:
        self._feature = feature
        self._lines = ["", *(line.strip() for line in feature.source_lines)]  # by their numbers
        self._keywords = keywords
        self._step_words = tuple(word for kind in _STEP_TYPES for word in keywords[kind])
        self._is_defined = is_defined
        self._locate = locate

    def check_lines(self) -> None:
        """Every heading, step, doc string and row must have been read as one."""
        read: set[int] = set()
        for holder in (self._feature, *self._feature.rules):
            read.update(self._check_description(holder, takes_steps=False))
            for scenario in filter(None, (holder.background, *holder.scenarios)):
                read.update(self._check_description(scenario, takes_steps=True))
                for step in scenario.steps:
                    read.update(self._check_doc_string(step), self._check_table(step.table))
                for examples in getattr(scenario, "examples", ()):
                    read.update(self._check_table(examples.table))
        for number, line in enumerate(self._lines):
            if line.startswith((*_DOC_QUOTES, "|")) and number not in read:
                cause = "this would be dropped, since a step has one doc string and one table"
                raise BadInput(cause, "Join the two, or write two steps.", self._locate(number))

    def check_columns(self, outline: ScenarioOutline) -> None:
        """Every `<name>` must be a column of every Examples block, or else plainly be text."""
        places = [(tag.line, str(tag)) for tag in outline.tags]
        places += [(step.line, _words_of(step)) for step in outline.all_steps]
        for examples in outline.examples:
            self._check_cells(examples)
            columns = examples.table.headings
            lacking = [
                (line, name)
                for line, text in [*places, *((tag.line, str(tag)) for tag in examples.tags)]
                for name in _PLACEHOLDER.findall(text)
                if name not in (*columns, *_BEHAVES_PLACEHOLDERS) and not _is_text(name, outline)
            ]
            if lacking:  # a misspelling first, since it may be why the others look like columns
                line, name = min(lacking, key=lambda each: not _is_near(each[1], columns))
                error = unknown("column", name, columns)
                cause = f"{error.cause}: the Examples on line {examples.line} lack it"
                remedy = f"{error.remedy}\nIf <{name}> is meant as text, put it in a cell."
                raise BadInput(cause, remedy, self._locate(line, f"<{name}>"))
            for column in _unused(columns, outline):
                self._check_other_brackets(column, places)

    def _check_other_brackets(self, column: str, places: Iterable[tuple[int, str]]) -> None:
        """Refuse `{word}`, `$word` or `<word` where the column `word` is otherwise unused."""
        name = re.escape(column)
        for line, text in places:
            if found := re.search(rf'(?<!\$)\{{ ?{name} ?\}}|"\${name}"|<{name}"|"{name}>', text):
                cause = f"{found[0]} is text, and nothing uses the column {quoted(column)}"
                remedy = f"Write <{column}>, or rename the column."
                raise BadInput(cause, remedy, self._locate(line, found[0]))

    def _check_description(self, of: BasicStatement, *, takes_steps: bool) -> Iterator[int]:
        """A description is free text, so only a line that can hardly be prose is refused."""
        number, before = of.line, ""
        for line, after in pairwise([*of.description, ""]):
            number = self._lines.index(line, number + 1)
            leads_on = self._is_step_or_row(after) if after else takes_steps
            if heading := self._failed_heading(line, leads_on=leads_on, is_last=not after):
                remedy = f'Write "{heading}:" just so, with its colon, or make this a comment.'
                raise BadInput(f'this is not read as "{heading}:"', remedy, self._locate(number))
            if takes_steps and self._is_misspelt_step(line):
                remedy = "Check its keyword and the space after it, or make it a comment."
                raise BadInput("this line is not read as a step", remedy, self._locate(number))
            if not takes_steps and self._is_stray_step(line, before):
                remedy = 'Check the spelling of "Scenario:" above it, or make the text a comment.'
                raise BadInput("this step belongs to no scenario", remedy, self._locate(number))
            before = line
            yield number

    def _is_step_or_row(self, line: str) -> bool:
        if line.startswith(ANY_TYPE):  # which also starts an item of a list, in prose
            return self._is_defined(line.removeprefix(ANY_TYPE))
        return line.startswith((*self._step_words, "|"))

    def _failed_heading(self, line: str, *, leads_on: bool, is_last: bool) -> str | None:
        """The keyword of a heading that lacks its colon or has the wrong case."""
        for kind in _HEADINGS:
            for word in self._keywords[kind]:
                is_title = re.fullmatch(rf"{re.escape(word)}( [^:]*[^.:])?", line)
                if is_title and (leads_on or (kind == "rule" and is_last)):
                    return word
                if leads_on and re.match(rf"{re.escape(word)}\s*:", line, re.IGNORECASE):
                    return word
        return None

    def _is_misspelt_step(self, line: str) -> bool:
        """Whether the line is a step with no keyword, a misspelt one, or an odd space after it."""
        first, *rest = line.split()
        if f"{first} " in self._step_words:
            return bool(rest)
        if meant(f"{first} ", self._step_words, likeness=0.6):
            return self._is_defined(" ".join(rest))
        return self._is_defined(line)

    def _is_stray_step(self, line: str, before: str) -> bool:
        for word in self._step_words:
            if line.lower().startswith(word.lower()) and self._is_defined(line[len(word) :]):
                return True
        thens = tuple(word for word in self._keywords["then"] if word != ANY_TYPE)
        follows_step = before.startswith(self._step_words) and not before.startswith(ANY_TYPE)
        return follows_step and line.startswith(thens)

    def _check_doc_string(self, step: Step) -> range:
        if step.text is None:
            return range(0)
        first = step.text.line
        quotes, media_type = self._lines[first][:3], self._lines[first][3:].strip()
        below = range(first + 1, len(self._lines))
        last = next(number for number in below if self._lines[number].startswith(quotes))
        is_open = re.fullmatch(r"[\w/+.-]*", media_type)
        if not is_open or self._lines[last] != quotes:
            cause = f"the text beside this {quotes} would be dropped"
            remedy = f"Give each {quotes} a line of its own."
            raise BadInput(cause, remedy, self._locate(last if is_open else first))
        return range(first, last + 1)

    def _check_table(self, table: Table | None) -> Sequence[int]:
        numbers = [] if table is None else [table.line, *(row.line for row in table.rows)]
        for number in numbers:
            if not re.fullmatch(r"\|(?:\\.|[^\\])*\|", self._lines[number]):
                cause = "this row is not closed, so its last character would be dropped"
                remedy = "End it with |, and give a comment a line of its own."
                raise BadInput(cause, remedy, self._locate(number))
        return numbers

    def _check_cells(self, examples: Examples) -> None:
        table, columns = examples.table, examples.table.headings
        for column in columns:
            if columns.count(column) > 1:
                cause = f"two columns are called {quoted(column)}, and only one would be read"
                raise BadInput(cause, "Give each its own name.", self._locate(table.line))
        for row in table.rows:
            if row.cells == columns or all(re.fullmatch(":?---+:?", cell) for cell in row.cells):
                cause = "this row is part of a heading, but would be run as an example"
                remedy = 'Remove it. A second table needs its own "Examples:".'
                raise BadInput(cause, remedy, self._locate(row.line))
            for column, cell in row.items():
                for name in set(_PLACEHOLDER.findall(cell)).intersection(columns) - {column}:
                    cause = f"<{name}> in a cell is text or a column, as the columns are ordered"
                    remedy = "Write the value out, or rename that column."
                    raise BadInput(cause, remedy, self._locate(row.line, f"<{name}>"))


def _words_of(step: Step) -> str:
    cells = [*step.table.headings, *(c for row in step.table for c in row)] if step.table else []
    return "\n".join([step.name, step.text or "", *cells])


def _is_text(name: str, outline: ScenarioOutline) -> bool:
    """Whether `<name>` can be taken for text, such as `<html>`, and not for a lost column.

    A name that resembles a column's is never text. Otherwise it is text if it appears only in
    checks that require it, since those would fail on a lost column. If every column is used, it
    is enough that it is markup, or that it appears in a doc string or in one such check.
    """
    columns = {heading for each in outline.examples for heading in each.table.headings}
    if _is_near(name, columns):
        return False
    holders = [step for step in outline.all_steps if f"<{name}>" in _words_of(step)]
    demanding = [step for step in holders if f"<{name}>" in step.name and _demands(step)]
    if _unused(columns, outline):
        return 0 < len(demanding) == len(holders)
    is_markup = re.fullmatch(_NEVER_COLUMNS, name) or f"</{name}>" in text_of(outline)
    return bool(is_markup or demanding or any(f"<{name}>" in (s.text or "") for s in holders))


def _unused(columns: Iterable[str], outline: ScenarioOutline) -> list[str]:
    whole = text_of(outline)
    return [column for column in columns if f"<{column}>" not in whole]


def _is_near(name: str, columns: Iterable[str]) -> bool:
    return meant(name, columns, likeness=0.75) is not None


def _demands(step: Step) -> bool:
    phrase = re.sub(r'".*"|`.*`', "", step.name)
    return (step.step_type == "then" or "should" in phrase) and not _DENIAL.search(phrase)

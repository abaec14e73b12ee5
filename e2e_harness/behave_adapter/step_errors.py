"""Word the error of a step that failed, is undefined or was given a bad argument."""

import os
import traceback

import behave
from behave.model import Feature, Step

from e2e_harness.base.errors import BadInput, HarnessError
from e2e_harness.behave_adapter.features import locate, nearest_step

HAS_A_YIELD = "the step has a `yield`, so none of it runs. Use context.add_cleanup."
_MACHINERY = (os.path.dirname(behave.__file__) + os.sep, os.path.dirname(__file__) + os.sep)


def explain(error: BaseException) -> str:
    """Write an error's message, with a traceback only if nobody raised it on purpose."""
    if isinstance(error, HarnessError) or (isinstance(error, AssertionError) and str(error)):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "interrupted by Ctrl-C"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not os.path.abspath(frame.filename).startswith(_MACHINERY)]
    if isinstance(error, AssertionError) and own:
        return f"{own[-1].line} ({own[-1].filename}:{own[-1].lineno})"
    headline = "".join(traceback.format_exception_only(error)).strip()
    return "\n".join([headline, *(line.rstrip() for line in traceback.format_list(own))])


def placed(error: BadInput, feature: Feature, step: Step) -> BadInput:
    """The error, pointing at the step unless it already points at a line."""
    file, line = error.where[:2] if error.where else ("", 0)
    if file and line:
        return error
    cause = f"{file}: {error.cause}" if file else error.cause
    return BadInput(cause, error.remedy, locate(feature, step.line, step.name))


def undefined_step(step: Step) -> str:
    """Name the nearest step, since a typo is likelier than a step that is yet to be written."""
    message = f"{step.location}: undefined step: {step.keyword} {step.name}"
    if nearest := nearest_step(step.name):
        kind, phrase = nearest
        message += f"\nDid you mean: {step.keyword if kind == 'step' else kind.title()} {phrase}"
    return f"{message}\n`e2e-harness steps` lists the harness's steps."


def bad_argument(refusal: BaseException) -> BadInput:
    """The error for an argument that a type converter has refused."""
    for error in (refusal, refusal.__cause__):
        if isinstance(error, BadInput):
            return error
    return BadInput(str(refusal), "Correct the step's argument.")

"""What the model says: one sentence, cut as the request's limits say."""

from itertools import cycle, islice
from typing import NamedTuple

from e2e_harness.fake_tools.vllm import tokens
from e2e_harness.fake_tools.vllm.protocol import Body, Refusal

REPLY = "This is a simulated reply from fake-vllm."
MAX_SEQUENCES = 16384  # vLLM's default limit on `n`


class Sequence(NamedTuple):
    """One choice of a reply. `pieces` has the text of each token."""

    prompt_tokens: int
    pieces: list[str]
    finish_reason: str
    stop_reason: str | None


def generate(
    body: Body, prompts: list[list[int]], max_tokens: int | None, context: int
) -> list[Sequence]:
    """`n` sequences for each prompt. With no `max_tokens`, the rest of the context is the limit."""
    copies = body.get("n", int, 1)
    _check_sampling(body, copies, max_tokens)
    sequences = []
    for prompt in prompts:
        _check_length(len(prompt), max_tokens, context)
        sequences += [_sequence(body, len(prompt), max_tokens or context - len(prompt))] * copies
    return sequences


def _sequence(body: Body, prompt_tokens: int, limit: int) -> Sequence:
    sentence = [tokens.decode([token]) for token in tokens.encode(REPLY)]
    pieces = list(islice(cycle(sentence) if body.get("ignore_eos", bool) else sentence, limit))
    text = "".join(pieces)
    if stops := [stop for stop in body.texts("stop") if stop and stop in text]:
        stop = min(stops, key=text.index)
        kept = tokens.encode(text[: text.index(stop)])
        return Sequence(prompt_tokens, [tokens.decode([t]) for t in kept] or [""], "stop", stop)
    return Sequence(prompt_tokens, pieces, "length" if len(pieces) == limit else "stop", None)


def _check_sampling(body: Body, copies: int, max_tokens: int | None) -> None:
    temperature, top_p = body.get("temperature", float, 1), body.get("top_p", float, 1)
    rules = (
        ("n", copies, copies >= 1, "at least 1"),
        ("n", copies, copies <= MAX_SEQUENCES, f"at most {MAX_SEQUENCES}"),
        ("temperature", temperature, temperature >= 0, "non-negative"),
        ("temperature", temperature, temperature <= 2, "in [0, 2]"),
        ("top_p", top_p, 0 < top_p <= 1, "in (0, 1]"),
        ("max_tokens", max_tokens, max_tokens is None or max_tokens >= 1, "at least 1"),
    )
    for name, value, holds, rule in rules:
        if not holds:
            raise Refusal(f"{name} must be {rule}, got {value}.", name)


def _check_length(prompt_tokens: int, max_tokens: int | None, context: int) -> None:
    if prompt_tokens + (max_tokens or 1) > context:
        wanted = max_tokens or 0
        raise Refusal(
            f"This model's maximum context length is {context} tokens. However, you requested "
            f"{wanted} output tokens and your prompt contains {prompt_tokens} input tokens, for a "
            f"total of {prompt_tokens + wanted} tokens. Please reduce the length of the input "
            "prompt or the number of requested output tokens.",
            "input_tokens",
        )

"""Chat and text completions in vLLM's shapes, whole and as the chunks of a stream."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator

from e2e_harness.fake_tools.vllm import VERSION
from e2e_harness.fake_tools.vllm.config import Config
from e2e_harness.fake_tools.vllm.generation import Sequence
from e2e_harness.fake_tools.vllm.protocol import Json

_CONFIG_HASH = "0f4ce000"  # vLLM has a hash of its configuration here


def new_id(prefix: str) -> str:
    return f"{prefix}-{os.urandom(8).hex()}"


def _nulls(names: str) -> Json:
    return dict.fromkeys(names.split())


class Reply(ABC):
    """The answer to one request. `prompt_tokens` counts a prompt once, whatever `n` is."""

    id_prefix: str
    whole_object: str
    chunk_object: str
    unused: str  # fields that vLLM sends as null

    def __init__(self, config: Config, sequences: list[Sequence], prompt_tokens: int) -> None:
        self._config = config
        self._sequences = sequences
        self._prompt_tokens = prompt_tokens
        self._generated = sum(len(sequence.pieces) for sequence in sequences)
        self._head = {
            "id": new_id(self.id_prefix),
            "created": int(time.time()),
            "model": config.names[0],
        }

    def whole(self) -> Json:
        choices = [
            _choice(index, sequence) | self._content("".join(sequence.pieces))
            for index, sequence in enumerate(self._sequences)
        ]
        tensor = self._config["tensor-parallel-size"]
        parallel = f"-tp{tensor}" if tensor > 1 else ""
        return {
            **self._head,
            "object": self.whole_object,
            "choices": choices,
            "usage": self._usage(self._generated) | _nulls("prompt_tokens_details"),
            "system_fingerprint": f"vllm-{VERSION}{parallel}-{_CONFIG_HASH}",
            **_nulls(self.unused),
        }

    def chunks(self, stream_options: Json) -> Iterator[Json]:
        forced = self._config["enable-force-include-usage"]
        at_end = forced or stream_options.get("include_usage")
        throughout = forced or (at_end and stream_options.get("continuous_usage_stats"))
        head = self._head | {"object": self.chunk_object}
        for choice, so_far in self._deltas():
            usage = {"usage": self._usage(so_far)} if throughout else {}
            yield head | {"choices": [choice]} | usage
        if at_end:
            yield head | {"choices": [], "usage": self._usage(self._generated)}

    def _deltas(self) -> Iterator[tuple[Json, int]]:
        for index, sequence in enumerate(self._sequences):
            if opening := self._opening():
                yield _choice(index, None) | opening, 0
            for so_far, piece in enumerate(sequence.pieces, 1):
                ended = sequence if so_far == len(sequence.pieces) else None
                yield _choice(index, ended) | self._delta(piece), so_far

    def _usage(self, generated: int) -> Json:
        return {
            "prompt_tokens": self._prompt_tokens,
            "total_tokens": self._prompt_tokens + generated,
            "completion_tokens": generated,
        }

    def _opening(self) -> Json:
        return {}

    @abstractmethod
    def _content(self, text: str) -> Json: ...

    @abstractmethod
    def _delta(self, piece: str) -> Json: ...


def _choice(index: int, ended: Sequence | None) -> Json:
    return {
        "index": index,
        "finish_reason": ended.finish_reason if ended else None,
        "stop_reason": ended.stop_reason if ended else None,
        **_nulls("logprobs token_ids"),
    }


class ChatReply(Reply):
    id_prefix = "chatcmpl"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"
    unused = (
        "service_tier prompt_logprobs prompt_token_ids prompt_text kv_transfer_params "
        "ec_transfer_params metrics"
    )

    def _content(self, text: str) -> Json:
        message = {"role": self._config["response-role"], "content": text}
        message |= _nulls("refusal annotations audio function_call reasoning")
        return {"message": message, "routed_experts": None}

    def _opening(self) -> Json:
        return {"delta": {"role": self._config["response-role"], "content": ""}}

    def _delta(self, piece: str) -> Json:
        return {"delta": {"content": piece}}


class TextReply(Reply):
    id_prefix = "cmpl"
    whole_object = chunk_object = "text_completion"
    unused = "service_tier kv_transfer_params"

    def _content(self, text: str) -> Json:
        return {"text": text, **_nulls("prompt_logprobs prompt_token_ids routed_experts")}

    def _delta(self, piece: str) -> Json:
        return {"text": piece}

"""Visibility masks: which devices a runtime shows, and in what order.

A runtime never refuses a mask. It keeps the entries before the first that it cannot use.
"""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Protocol, TypeVar

ROCR = "ROCR_VISIBLE_DEVICES"
HIP = "HIP_VISIBLE_DEVICES"
CUDA = "CUDA_VISIBLE_DEVICES"
MASK_VARIABLES = (ROCR, HIP, CUDA)

_NO_UUID = "GPU-XX"
_LONGEST_INDEX = 9  # digits


class Device(Protocol):
    @property
    def uuid(self) -> str | None: ...


D = TypeVar("D", bound=Device)


class _Runtime(Enum):
    ROCR = "rocr"
    HIP = "hip"
    CUDA = "cuda"


def visible_gpus(gpus: Sequence[D], env: Mapping[str, str], vendor: str) -> list[D]:
    """What HIP or CUDA shows a program, out of one vendor's devices in the driver's order.

    On AMD the ROCR mask applies first. HIP's, or CUDA's if that is unset, then indexes
    the survivors: `2,3` in both leaves nothing.
    """
    if vendor == "nvidia":
        return _apply(gpus, env.get(CUDA), _Runtime.CUDA)
    return _apply(rocr_gpus(gpus, env), env.get(HIP, env.get(CUDA)), _Runtime.HIP)


def rocr_gpus(gpus: Sequence[D], env: Mapping[str, str]) -> list[D]:
    """What ROCr shows, and so `rocminfo`: only ROCR_VISIBLE_DEVICES counts."""
    return _apply(gpus, env.get(ROCR), _Runtime.ROCR)


def _apply(gpus: Sequence[D], mask: str | None, runtime: _Runtime) -> list[D]:
    if mask is None:
        return list(gpus)
    chosen: list[int] = []
    for token in mask.split(","):
        index = _find(gpus, token, runtime)
        if index is None:
            break
        if index not in chosen:
            chosen.append(index)
        elif runtime is _Runtime.ROCR:
            break
        elif runtime is _Runtime.CUDA:
            return []
    return [gpus[index] for index in chosen]


def _find(gpus: Sequence[Device], token: str, runtime: _Runtime) -> int | None:
    if runtime is not _Runtime.HIP:
        token = token.strip()
    if token.isascii() and token.isdigit() and len(token) <= _LONGEST_INDEX:
        index = int(token)
        spelt_right = runtime is not _Runtime.HIP or token == str(index)
        return index if spelt_right and index < len(gpus) else None
    matches = [index for index, gpu in enumerate(gpus) if _is_named(gpu, token)]
    return matches[0] if len(matches) == 1 or (matches and runtime is _Runtime.HIP) else None


def _is_named(gpu: Device, token: str) -> bool:
    """Whether `token` starts the UUID of the device, or of one of its MIG slices."""
    kind, _, digits = token.upper().partition("-")
    if kind not in ("GPU", "MIG") or not digits:
        return False
    uuids = [part.uuid for part in (gpu, *getattr(gpu, "mig", ()))]
    return any(
        uuid and uuid != _NO_UUID and uuid.upper().startswith(token.upper()) for uuid in uuids
    )

"""What steps find in `context.e2e`: it starts the scenario's machine, and refuses a second."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from e2e_harness.base.errors import HarnessError
from e2e_harness.host.base import Host
from e2e_harness.host.evidence import evidence_of
from e2e_harness.host.originals import Originals
from e2e_harness.host.real import real_machine
from e2e_harness.host.start import simulate
from e2e_harness.inputs.settings import Settings

if TYPE_CHECKING:
    from e2e_harness.host.image import Spec


class NoMachine:
    """`context.host` until a machine has started. A step that uses it gets a clear error."""

    def __bool__(self) -> bool:
        return False

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise HarnessError(
            "this step needs a machine, and the scenario has named none yet.\n"
            'Start with `Given the simulated machine "mi300x-x8"` or `Given this real machine`.'
        )


class ScenarioState:
    no_machine = NoMachine()

    def __init__(self, settings: Settings, artifacts: Path | None = None) -> None:
        self.settings = settings
        self.host: Host | None = None
        self.notes: list[str] = []  # for the reports
        self.originals = Originals()
        self._artifacts = artifacts

    def simulate(self, machine: Spec, *, name: str | None = None, base: Path | None = None) -> Host:
        base = base or self.settings.root
        host = self._start(partial(simulate, machine, base=base))
        host.rename(name or host.name)
        return host

    def use_real(self) -> Host:
        return self._start(real_machine)

    def evidence(self) -> str:
        return "\n".join(evidence_of(self.host)) if self.host else ""

    def close(self) -> None:
        """End the machine. Raises NotSimulated if a program met a gap."""
        if self.host:
            self.notes += [note for note in self.host.notes if note not in self.notes]
            self.host.close()

    def _start(self, boot: Callable[..., Host]) -> Host:
        if self.host:
            raise HarnessError(
                f"a second machine: this scenario already runs on {self.host.name}.\n"
                "Write a scenario for each, or an outline with a row for each."
            )
        self.host = boot(settings=self.settings, artifacts=self._artifacts)
        return self.host

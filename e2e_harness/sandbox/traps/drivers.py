"""The trap for ioctls on a GPU's device nodes. Each vendor's `driver_calls` module answers them."""

import errno
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from e2e_harness.base.errors import ReadHangs, Unsupported
from e2e_harness.base.events import DRIVER_CALL, Event, log_event
from e2e_harness.machine.running import STATE
from e2e_harness.machine.vendor import vendors
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_FIGETBSZ = 2  # a GPU's driver uses its type too, but Linux answers it for any file by itself


class Unanswered(Exception):
    """We do not simulate this request. The text, if any, says which of its kind it was."""


class Ioctl:
    """One request, whose argument lies in the memory of the program that made it."""

    def __init__(self, call: Trapped, device: str) -> None:
        self.device = device
        self.code = call.arguments[1] & 0xFFFFFFFF
        self.letter = chr(self.code >> 8 & 0xFF)
        self.number = self.code & 0xFF
        self.caller = Path(f"/proc/{call.thread}")
        self.name = ""  # for a trace, if the driver knows it
        self.delay = 0.0  # seconds for which a driver holds back its answer
        self.read, self.write = call.read, call.write
        self._call = call

    def get(self, layout: str, offset: int = 0) -> tuple[Any, ...]:
        """Read fields of the argument. The layout is in `struct`'s notation."""
        fields = struct.Struct(f"={layout}")
        return fields.unpack(self._call.read(self._call.arguments[2] + offset, fields.size))

    def put(self, layout: str, offset: int, *values: int) -> None:
        self.write(self._call.arguments[2] + offset, struct.pack(f"={layout}", *values))

    def put_drm_version(self, version: Iterable[int], names: Iterable[bytes]) -> None:
        """Callers ask twice: for the lengths of three strings, and then with room for them."""
        self.put("3i", 0, *version)
        for offset, name in zip((16, 32, 48), names, strict=True):
            room, address = self.get("QQ", offset)
            if address:
                self.write(address, name[:room])
            self.put("Q", offset, len(name))


class SimulatedDriver(Protocol):
    """What `DRIVER` is in a vendor's `driver_calls` module."""

    def read_machine(self, root: str) -> None:
        """Look at the machine: before the first request, and after each change."""

    def serves(self, device: str) -> bool: ...

    def answer(self, request: Ioctl) -> None:
        """Fill in the request's argument, or raise OSError or Unanswered."""


class DriverCalls(Trap):
    """`letters` are the types of the ioctls to trap."""

    def __init__(self, letters: str, root: str = "") -> None:
        self.logs_answers = False
        self._root = root  # what comes before the machine's paths in the supervisor
        self._letters = dict.fromkeys(letters)
        self._drivers: list[SimulatedDriver] = []  # imported at the first call, to keep boot fast
        self._logged: set[tuple[str, str, bool]] = set()

    def wants(self) -> Iterable[Wanted]:
        return [Wanted("ioctl", 1, mask=0xFF00, value=ord(each) << 8) for each in self._letters]

    def do_without(self, reason: Unsupported) -> str:
        return f"Driver calls are not answered: {reason}."

    def machine_changed(self) -> None:
        for driver in self._drivers:
            driver.read_machine(self._root)

    def answer(self, call: Trapped) -> bool:
        if not self._drivers:
            answering = (vendor for vendor in vendors().values() if vendor.ioctl_letters)
            self._drivers = [vendor.part("driver_calls").DRIVER for vendor in answering]
            self.machine_changed()
        try:
            request = Ioctl(call, call.path_of(0))
        except OSError:
            return False
        driver = next((each for each in self._drivers if each.serves(request.device)), None)
        if request.code == _FIGETBSZ or not (driver or request.device.startswith("/dev/dri/")):
            return False  # other devices, such as the console's keyboard, use the same letters
        try:
            if not driver:
                raise Unanswered
            driver.answer(request)
        except Unanswered as what:
            self._log_once(request, str(what), answered=False)
            call.fail(errno.EINVAL)  # as real drivers do for a request that they lack
            return True
        except OSError as error:
            call.fail(error.errno or errno.EFAULT)
        except ReadHangs:
            pass  # the program waits for ever, as it would for the file
        else:
            call.succeed(after=request.delay)
        if self.logs_answers:
            self._log_once(request, request.name, answered=True)
        return True

    def _log_once(self, request: Ioctl, name: str, *, answered: bool) -> None:
        text = f"ioctl {request.code:#010x} {name}".rstrip()
        if (key := (request.device, text, answered)) not in self._logged:
            self._logged.add(key)
            event = Event(DRIVER_CALL, request.device, (text,), answered, {})
            log_event(self._root + STATE, event)

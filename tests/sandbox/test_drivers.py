"""Driver calls. features/shapes has the real rocminfo judge them further."""

import errno
import sys

import pytest

from e2e_harness import Unsupported, simulate
from e2e_harness.sandbox.traps import seccomp

CALLER = """
import ctypes, fcntl, os, struct
def call(path, code, argument):
    try:
        fcntl.ioctl(os.open(path, os.O_RDWR), code, argument)
    except OSError as error:
        return error.errno
def info(path, query, layout):
    out = ctypes.create_string_buffer(struct.calcsize(layout))
    request = struct.pack("QII16x", ctypes.addressof(out), len(out), query)
    return call(path, 0x40206445, request) or struct.unpack(layout, out)
"""


def ask(host, expression):
    command = host.run([sys.executable, "-c", f"{CALLER}print({expression})"], timeout=60)
    assert command.exit_status == 0, command.stderr
    return command.stdout.strip()


def test_each_render_node_answers_for_its_own_gpu():
    with simulate({"gpus": [{"model": "mi210"}, {"model": "w7900", "vram_used": "3 GiB"}]}) as host:
        first, second = (f"/dev/dri/renderD{gpu.render}" for gpu in host.machine.gpus)
        assert (
            ask(host, f"info({first!r}, 0x16, 'I'), info({second!r}, 0x16, 'I')")
            == f"({0x740F},) ({0x7448},)"
        )
        assert ask(host, f"info({second!r}, 0x10, 'Q')[0]") == str(3 * 2**30)
        host.change({"faults": {"gpu 1": "busy"}})
        assert int(ask(host, f"info({second!r}, 0x10, 'Q')[0]")) > 40 * 2**30


def test_driver_answers_follow_files_and_faults():
    card, node = "/sys/class/drm/card0/device", "/dev/dri/renderD128"
    count = "(a := bytearray(16), call('/dev/kfd', 0xc0104b14, a))[0][8]"  # of the apertures
    with simulate({"gpus": ["mi210", "mi210"]}) as host:
        assert ask(host, count) == "2"
        host.change({"files": {f"{card}/mem_info_vram_used": "4096"}})
        assert ask(host, f"info({node!r}, 0x10, 'Q')") == "(4096,)"
        host.change({"faults": {f"{card}/mem_info_vram_total": "missing"}})
        assert ask(host, f"info({node!r}, 0x14, '3Q')") == str(errno.EINVAL)
        host.change({"faults": {"/dev/dri/renderD129": "missing"}})
        assert ask(host, count) == "1"
        host.change({"faults": {f"{card}/mem_info_vram_used": "hangs"}})
        with pytest.raises(TimeoutError):
            host.run([sys.executable, "-c", f"{CALLER}info({node!r}, 0x10, 'Q')"], timeout=1)


def test_an_unknown_request_gets_einval_and_is_noted(host):
    assert ask(host, "call('/dev/kfd', 0xc0584b02, bytearray(88))") == str(errno.EINVAL)
    assert host.notes == [
        "This driver call is not simulated, and got EINVAL: /dev/kfd: ioctl 0xc0584b02"
    ]


def test_nvidias_render_node_gives_its_name_and_a_call_on_its_other_nodes_is_noted():
    name = "(n := ctypes.create_string_buffer(16), call('/dev/dri/renderD128', 0xc0406400, "
    name += "struct.pack('16xQQ32x', 16, ctypes.addressof(n))))[0].value.decode()"
    with simulate({"gpus": ["l40s"]}) as host:
        assert (ask(host, name), host.notes) == ("nvidia-drm", [])
        assert ask(host, "call('/dev/nvidiactl', 0xc04846d2, bytes(72))") == str(errno.EINVAL)
        [note] = host.notes
    assert "/dev/nvidiactl" in note


def test_the_first_call_on_each_of_nvidias_other_drivers_is_noted():
    calls = {
        "t4": {"/dev/nvidia-uvm": 0x30000001, "/dev/nvidia-modeset": 0xC0106D00},
        "orin": {"/dev/nvgpu/igpu0/ctrl": 0xC0104705, "/dev/nvmap": 0xC0084E00},
    }
    for model, codes in calls.items():
        with simulate({"cpu": {"cores": 1}, "gpus": [model]}) as host:
            ask(host, f"[call(*each, bytes(16)) for each in {list(codes.items())}]")
            assert [note.split(": ")[1] for note in host.notes] == list(codes)


def test_a_render_node_refuses_authentication_as_the_real_one_does(host):
    assert ask(host, "call('/dev/dri/renderD128', 0x80046402, bytearray(4))") == str(errno.EACCES)
    assert host.notes == []


def test_a_bad_pointer_gets_efault_and_other_files_are_the_kernels(host):
    assert ask(host, "call('/dev/kfd', 0x80084b01, 8)") == str(errno.EFAULT)
    assert ask(host, "call('/dev/null', 0x80084b01, bytearray(8))") == str(errno.ENOTTY)


def test_the_block_size_of_a_node_is_the_kernels_to_answer(host):
    assert ask(host, "call('/dev/kfd', 2, bytearray(4))") == "None"
    assert host.notes == []


def test_a_host_that_cannot_answer_says_so(monkeypatch):
    def refuse(_):
        raise Unsupported("not on this processor")

    monkeypatch.setattr(seccomp, "trap", refuse)
    with simulate("mi300x-x1") as host:
        assert host.run("true").exit_status == 0
        assert "Driver calls are not answered: not on this processor." in host.notes
        for lost in ("libdrm", "libudev", "uname(2)", "unlogged"):
            assert any(lost in note for note in host.notes)

"""The quick way to a real path must never lead elsewhere than a walk does."""

import os
from itertools import product

import pytest

from e2e_harness.sandbox.syscalls.places import PlaceTable

NAMES = ("plain", "shown", "real", "link", "missing", "file", "..", ".", "", "\udcff")


@pytest.fixture
def places(tmp_path):
    for name in ("plain", "shown", "real"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").touch()
        (tmp_path / name / "link").symlink_to("../shown")
    (tmp_path / "link").symlink_to("shown")
    table = PlaceTable(f"{tmp_path}/nowhere")
    table.mount(f"{tmp_path}/shown", f"{tmp_path}/real")
    table.add_origin(f"{tmp_path}/real", f"{tmp_path}/shown")
    return table


def file_at(find, path):
    """The inode that `find` leads to, the errno that it meets, or None if it cannot tell."""
    try:
        return os.lstat(real).st_ino if (real := find(path)) else None
    except OSError as error:
        return -error.errno


def test_it_finds_the_file_that_a_walk_finds(places, tmp_path):
    paths = [f"{tmp_path}/{'/'.join(names)}" for names in product(NAMES, repeat=3)]
    quick = {path: file_at(places.real_name, os.fsencode(path)) for path in paths * 2}
    told = {path: found for path, found in quick.items() if found and not path.endswith("/")}
    assert len(told) > len(paths) / 2
    assert told == {p: file_at(lambda p: places.resolve(p, follow=False).real, p) for p in told}


@pytest.mark.parametrize("path", [b"plain", b"/proc/1", b"/proc/self/fd/0", b"/proc/sys/net/core"])
def test_it_leaves_to_a_walk_what_depends_on_the_caller_or_needs_a_note(places, path):
    assert not places.real_name(path)


def test_a_later_mount_is_seen(places, tmp_path):
    file = bytes(tmp_path / "plain/missing/file")
    assert places.real_name(file) == file
    places.mount(f"{tmp_path}/plain/missing", f"{tmp_path}/real")
    assert places.real_name(file) == bytes(tmp_path / "real/file")


def test_a_mount_over_a_link_is_seen_though_the_link_dangles_on_the_host(places, tmp_path):
    (tmp_path / "link").unlink()
    (tmp_path / "link").symlink_to("only-inside")
    places.mount(f"{tmp_path}/only-inside", f"{tmp_path}/real")
    file = bytes(tmp_path / "link/file")
    assert places.real_name(file) == bytes(tmp_path / "real/file")
    places.mount(f"{tmp_path}/link", f"{tmp_path}/plain")
    assert places.real_name(file) == bytes(tmp_path / "plain/file")

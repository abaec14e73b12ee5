"""The order in which a scenario's root is laid, whether by mounts or in syscalls mode's table.

An overlay would hide what was laid in its folder before it. So each overlay begins a *stage*,
which then lays what lies in that folder. The first stage lays all that lies in no overlay.
"""

import os
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from e2e_harness.base import linux
from e2e_harness.machine.render.entries import Entry
from e2e_harness.sandbox.root.editor import nearest
from e2e_harness.sandbox.root.layout import OWN, Layout, Overlay


class ChangeableRoot(Protocol):
    def add_overlay(self, overlay: Overlay) -> None:
        """Let the scenario change the folder that it sees there, or else the host's hidden one."""

    def add_writable(self, path: str, source: str, *, ours: bool) -> None:
        """Let the scenario write the host's `source`. We change it ourselves only if `ours`."""

    def lay(self, entry: Entry, tree: str | None = None) -> None:
        """Make one path as the entry says. An exclusive folder comes from `tree`, else is empty."""

    def show(self, path: str, source: str) -> None:
        """Let the host's `source` be read at `path`, if the simulation has hidden it."""


class Stage(NamedTuple):
    overlay: Overlay | None
    writable: list[str]
    grafts: list[Entry]
    shown: list[str]


def stages_of(layout: Layout) -> list[Stage]:
    """Call this while the host's links can be followed. /dev and our own folder are left out."""
    overlays = {linux.real_path(overlay.path): overlay for overlay in layout.overlays}
    stages = {top: Stage(overlays.get(top), [], [], []) for top in ("", *sorted(overlays))}
    by_folder: dict[str, Stage] = {}

    def stage_of(path: str) -> Stage:
        if not overlays:
            return stages[""]
        if (folder := path.rpartition("/")[0] or "/") not in by_folder:
            by_folder[folder] = stages[nearest(overlays, linux.real_path(folder))]
        return by_folder[folder]

    for path in layout.writable:
        stage_of(path).writable.append(path)
    for entry in layout.grafts:
        if entry.path not in (OWN, "/dev"):
            stage_of(entry.path).grafts.append(entry)
    for path in layout.shown:
        stage_of(path).shown.append(path)
    return list(stages.values())


def lay_stages(root: ChangeableRoot, layout: Layout, stages: Iterable[Stage]) -> None:
    shown = tuple(f"{path}/" for path in layout.shown)

    def lay(stage: Stage, *, inside_shown: bool) -> None:
        for path in stage.writable:
            if path.startswith(shown) == inside_shown:
                root.add_writable(path, layout.writable[path], ours=True)
        for entry in stage.grafts:
            if entry.path.startswith(shown) == inside_shown:
                root.lay(entry, layout.tree_for(entry.path))

    for stage in stages:
        if stage.overlay:
            root.add_overlay(stage.overlay)
        lay(stage, inside_shown=False)
        for path in stage.shown:
            root.show(path, layout.shown[path])
        lay(stage, inside_shown=True)  # only now, or the shown folders would cover these
    for path, source in layout.shared.items():
        root.add_writable(path, source, ours=False)


def names_to_show(folder: str) -> list[str]:
    """The files and folders in it, without its sockets, links and devices.

    They are shown one by one in a folder such as /tmp, which must stay the scenario's own.
    """
    return [
        child.name
        for child in os.scandir(folder)
        if child.is_dir(follow_symlinks=False) or child.is_file(follow_symlinks=False)
    ]

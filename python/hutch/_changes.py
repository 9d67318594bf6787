"""Copy-on-write changes and snapshots."""

from __future__ import annotations

import os
from collections.abc import Iterable
from ctypes import byref
from dataclasses import dataclass
from typing import Union

from ._base import Base
from ._library import (
    APPLY_DELETE_HISTORY,
    APPLY_FORCE,
    APPLY_GIT_CONFIG,
    DIFF_COLOR,
    DIFF_DISPLAY,
    REPLACE,
    Text,
    Word,
    call,
    encode,
    encode_all,
    lib,
    take_json,
)
from ._results import Applied, Change, Diff, Snapshot, build

# None is all changes. The library refuses an empty list, which must not mean the same by accident.
Selection = Union[Word, Iterable[Word], None]


def _select(paths: Selection) -> object:
    if paths is None:
        return None
    return encode_all([paths] if isinstance(paths, (str, bytes, os.PathLike)) else paths)


@dataclass(frozen=True)
class Undone:
    """What an undo did to the host. `kept` names the run that has what it took away."""

    name: str | None
    workdir: str
    added: int
    modified: int
    deleted: int
    git: int
    kept: str | None


def undo(name: str | None = None, *, force: bool = False) -> Undone:
    """Undo the last apply of a workspace, which may be gone, or else in the current folder."""
    word = None if name is None else encode(name)
    return build(
        Undone, take_json(call(lib.hutch_workspace_undo, word, APPLY_FORCE if force else 0))
    )


class Changes(Base):
    def changes(self, paths: Selection = None) -> list[Change]:
        """What the sandbox has changed in a `cow` workdir, or a private one since its snapshot."""
        listing = take_json(self._call(lib.hutch_diff_json, _select(paths)))
        return [build(Change, one, renamed_from=one["from"]) for one in listing["changes"]]

    def diff(self, paths: Selection = None, *, display: bool = False, color: bool = False) -> Diff:
        """With `display` or `color` it is safe for a terminal, and no longer exact."""
        flags = (DIFF_DISPLAY if display else 0) | (DIFF_COLOR if color else 0)
        notes = Text()
        patch = self._call(lib.hutch_diff, _select(paths), flags, byref(notes)).take()
        return Diff(patch, notes.take().decode(errors="replace").splitlines())

    def diff_stat(self, paths: Selection = None) -> str:
        table: bytes = self._call(lib.hutch_diff_stat, _select(paths)).take()
        return table.decode(errors="replace")

    def apply(
        self,
        paths: Selection = None,
        *,
        force: bool = False,
        allow_git_config: bool = False,
        delete_history: bool = False,
    ) -> Applied:
        """Move changes to the host. On a ConflictError nothing has changed. Stops the sandbox."""
        flags = (APPLY_FORCE if force else 0) | (APPLY_GIT_CONFIG if allow_git_config else 0)
        flags |= APPLY_DELETE_HISTORY if delete_history else 0
        return build(
            Applied, take_json(self._call_stopping(lib.hutch_apply, _select(paths), flags))
        )

    def undo(self, *, force: bool = False) -> Undone:
        """Put back what the last `apply` replaced or deleted. Stops the sandbox."""
        flags = APPLY_FORCE if force else 0
        return build(Undone, take_json(self._call_stopping(lib.hutch_undo, flags)))

    def discard(self, paths: Selection = None) -> None:
        """Drop changes. Stops the sandbox."""
        self._call_stopping(lib.hutch_discard, _select(paths))

    def snapshot(self, tag: str, *, replace: bool = False) -> None:
        """Remember a workdir that is `cow` or private. Everything keeps running."""
        self._call(lib.hutch_snapshot, encode(tag), REPLACE if replace else 0)

    def restore(self, tag: str) -> None:
        """Drop what has changed since the snapshot. Stops the sandbox."""
        self._call_stopping(lib.hutch_restore, encode(tag))

    def delete_snapshot(self, tag: str) -> None:
        self._call(lib.hutch_snapshot_delete, encode(tag))

    def snapshots(self) -> list[Snapshot]:
        """Oldest first."""
        return [build(Snapshot, one) for one in take_json(self._call(lib.hutch_snapshot_list))]

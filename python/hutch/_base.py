"""A workspace's handle and its life. The other parts of Sandbox build on this."""

from __future__ import annotations

import time
from typing import Any

from ._library import Owned, Shared, call, lib, take_json
from ._request import ProgressHandler, Request
from ._results import WorkspaceInfo, build


def describe(box: object, name: str | None, closed: bool) -> str:
    words = [f"hutch.{type(box).__name__}", name, "(closed)" if closed else None]
    return f"<{' '.join(filter(None, words))}>"


class Base:
    def _attach(self, pointer: Owned, on_progress: ProgressHandler | None) -> None:
        self._handle = Shared(pointer, "sandbox")
        self._on_progress = on_progress
        self._started = False
        self._last_used = time.monotonic()
        name = lib.hutch_workspace_name(pointer)
        self.name: str | None = name and name.decode()

    def __repr__(self) -> str:
        return describe(self, self.name, self.closed)

    def _call(self, function: Any, *arguments: object) -> Any:
        self._last_used = time.monotonic()
        with self._handle as sandbox:
            return call(function, sandbox, *arguments)

    def _call_inside(self, function: Any, *arguments: object) -> Any:
        """The library would start the workspace itself, but nothing could interrupt that."""
        if not self._started:
            self.start()
        return self._call(function, *arguments)

    def _call_stopping(self, function: Any, *arguments: object) -> Any:
        try:
            return self._call(function, *arguments)
        finally:
            self._started = False

    def _ask_to_start(self) -> Request:
        return Request(self._call(lib.hutch_workspace_start))

    def start(self) -> None:
        """Run the set-up steps and start it now, which the next command would do otherwise."""
        self._ask_to_start().finish(self._on_progress)
        self._started = True

    def stop(self) -> None:
        """End every process and keep the files."""
        self._call_stopping(lib.hutch_workspace_stop)

    def reset(self) -> None:
        """Stop it and make it as it was when new. A workdir of yours is not touched."""
        self._call_stopping(lib.hutch_workspace_reset)

    def close(self) -> None:
        """Delete an unnamed sandbox. A named one runs on, and only this handle ends."""
        self._handle.close()

    @property
    def closed(self) -> bool:
        return self._handle.closed

    def info(self) -> WorkspaceInfo:
        with self._handle as sandbox:
            members = take_json(call(lib.hutch_workspace_info, sandbox))
        return build(WorkspaceInfo, members, name=self.name)

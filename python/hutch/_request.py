"""Work that a workspace does while we wait: its start, or a tool call."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable
from ctypes import byref
from typing import Any

from ._errors import HutchError
from ._library import AGAIN, PROGRESS, Owned, Text, call, lib
from ._waiting import SLICE_MS, notify, slices

ProgressHandler = Callable[[dict[str, Any]], object]

# A notebook's cell has 3 s to heed its interrupt.
CANCEL_PATIENCE = 5


class Request:
    def __init__(self, pointer: Owned) -> None:
        self._pointer = pointer
        self.answered = False
        self.answer: Any = None

    def fileno(self) -> int:
        fd: int = lib.hutch_request_fd(self._pointer)
        return fd

    def step(self, timeout_ms: int) -> dict[str, Any] | None:
        """Gives a notice of progress, if one came."""
        text = Text()
        outcome = call(lib.hutch_request_wait, self._pointer, timeout_ms, byref(text))
        if outcome == AGAIN:
            return None
        value: dict[str, Any] = json.loads(text.take())
        if outcome == PROGRESS:
            return value
        self.answered, self.answer = True, value
        return None

    def finish(self, on_progress: ProgressHandler | None) -> Any:
        try:
            while not self.answered:
                if (notice := self.step(SLICE_MS)) and on_progress:
                    notify(on_progress, notice)
            return self.answer
        finally:
            self.close()

    def close(self) -> None:
        """Cancel it if it still runs, and wait until its processes have ended."""
        with self._pointer, contextlib.suppress(HutchError, TimeoutError):
            if self.answered:
                return
            lib.hutch_request_cancel(self._pointer)
            for timeout_ms in slices(CANCEL_PATIENCE):
                self.step(timeout_ms)
                if self.answered:
                    return

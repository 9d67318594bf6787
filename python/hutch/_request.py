"""Work that a workspace does while we wait: its start, or a tool call."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable
from ctypes import byref
from typing import Any

from ._errors import HutchError
from ._library import AGAIN, PROGRESS, Owned, Text, call, lib
from ._waiting import SLICE_MS, slices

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

    def step(self, timeout_ms: int, on_progress: ProgressHandler | None = None) -> None:
        text = Text()
        outcome = call(lib.hutch_request_wait, self._pointer, timeout_ms, byref(text))
        if outcome == AGAIN:
            return
        value = json.loads(text.take())
        if outcome != PROGRESS:
            self.answered, self.answer = True, value
        elif on_progress:
            on_progress(value)

    def finish(self, on_progress: ProgressHandler | None) -> Any:
        try:
            while not self.answered:
                self.step(SLICE_MS, on_progress)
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

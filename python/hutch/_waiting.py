"""Waiting in a way that KeyboardInterrupt and asyncio's cancellation can break."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator

# A signal that lands on another thread, or just before the wait, does not break the wait.
SLICE_MS = 200


def slices(timeout: float | None) -> Iterator[int]:
    """Milliseconds to wait for, again and again. Raises TimeoutError once the time is up."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while True:
        yield math.ceil(min(max(0, deadline - time.monotonic()) * 1000, SLICE_MS))
        if time.monotonic() >= deadline:
            raise TimeoutError(f"still waiting after {timeout:g} s")

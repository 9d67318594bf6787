"""Waiting in a way that KeyboardInterrupt and asyncio's cancellation can break."""

from __future__ import annotations

import inspect
import math
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TypeVar, Union

from ._errors import UsageError

T = TypeVar("T")
Seconds = Union[float, timedelta]

# A signal that lands on another thread, or just before the wait, does not break the wait.
SLICE_MS = 200


def to_seconds(span: Seconds) -> float:
    return span.total_seconds() if isinstance(span, timedelta) else span


def slices(timeout: Seconds | None) -> Iterator[int]:
    """Milliseconds to wait for, again and again. Raises TimeoutError once the time is up."""
    seconds = math.inf if timeout is None else to_seconds(timeout)
    deadline = time.monotonic() + seconds
    while True:
        yield math.ceil(min(max(0, deadline - time.monotonic()) * 1000, SLICE_MS))
        if time.monotonic() >= deadline:
            raise TimeoutError(f"still waiting after {seconds:g} s")


def notify(handler: Callable[[T], object], news: T) -> None:
    """Call a handler from a blocking wait, where nothing could await it."""
    if inspect.iscoroutine(outcome := handler(news)):
        outcome.close()
        fix = "pass a plain function, or use AsyncSandbox or run_async"
        raise UsageError("usage", "a blocking call cannot await its handler", fix)

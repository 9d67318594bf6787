"""The two ways to wait under asyncio: for a descriptor, and for a call on a thread."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ._request import ProgressHandler, Request

T = TypeVar("T")

# Made as they are needed. The loop's own pool is so small that a few slow copies would fill it.
MAX_THREADS = 512
_pools: dict[int, ThreadPoolExecutor] = {}


def _submit(work: Callable[[], T]) -> Future[T]:
    pid = os.getpid()  # a fork has the parent's pool, but none of its threads
    pool = _pools.get(pid) or _pools.setdefault(pid, ThreadPoolExecutor(MAX_THREADS, "hutch"))
    return pool.submit(work)


async def in_thread(work: Callable[[], T], undo: Callable[[T], object] | None = None) -> T:
    """A cancelled call still runs to its end, and then `undo` gets what nobody else will."""
    future = _submit(work)
    waited = asyncio.wrap_future(future)
    try:
        return await asyncio.shield(waited)
    except asyncio.CancelledError:
        waited.add_done_callback(lambda done: done.cancelled() or done.exception())
        if undo:
            with contextlib.suppress(Exception):
                await in_thread(lambda: undo(future.result()))
        raise


async def readable(fd: int) -> None:
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    loop.add_reader(fd, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(fd)


async def notify(handler: Callable[[T], object], news: T) -> None:
    """The handler may be a coroutine function."""
    if inspect.isawaitable(outcome := handler(news)):
        await outcome


async def answer_to(ask: Callable[[], Request], on_progress: ProgressHandler | None) -> Any:
    request = await in_thread(ask, Request.close)
    try:
        while not request.answered:
            await readable(request.fileno())
            if (notice := request.step(0)) and on_progress:
                await notify(on_progress, notice)
    except BaseException:
        await in_thread(request.close)
        raise
    request.close()
    return request.answer

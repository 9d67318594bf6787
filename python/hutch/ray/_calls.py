"""Calls to an actor, which a halt or KeyboardInterrupt can end."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from .._dispatcher import Halt
from .._errors import HutchError, LostError, UsageError
from .._waiting import SLICE_MS


def check_connected() -> None:
    """Most of Ray's functions would start a new cluster instead."""
    if not ray.is_initialized():
        fix = "call ray.init() before making a pool, and ray.shutdown() after closing it"
        raise UsageError("usage", "this process is not connected to Ray", fix)


def _quietly(function: Callable[[Any], object], subject: object) -> None:
    # It fails only if the subject is gone already, with its cluster.
    with contextlib.suppress(Exception):
        if ray.is_initialized():
            function(subject)


def kill(actor: Any) -> None:
    """Its sandboxes end with its process."""
    _quietly(ray.kill, actor)


def tell(method: Any, argument: object) -> None:
    """A call whose answer, or failure, nobody waits for."""
    _quietly(method.remote, argument)


def pause(seconds: float, halt: Halt) -> None:
    woken = threading.Event()
    with halt.doing(woken.set):
        if woken.wait(seconds):
            raise _cancelled()


def _cancelled() -> HutchError:
    return HutchError("cancelled", "the call was cancelled")


def _wait(reference: Any, halt: Halt) -> Any:
    """Not ray.get, which no other thread can break."""
    woken = threading.Event()
    future = reference.future()
    future.add_done_callback(lambda _: woken.set())
    with halt.doing(woken.set):
        while not woken.wait(SLICE_MS / 1000):
            check_connected()
    if not future.done():
        raise _cancelled()
    return future.result()


def ask(method: Any, *arguments: object, halt: Halt) -> Any:
    """The actor's answer. If that is an exception it is raised, and if none can come, LostError."""
    check_connected()
    reference = method.remote(*arguments)
    try:
        answer = _wait(reference, halt)
    except BaseException as error:
        _quietly(ray.cancel, reference)
        if isinstance(error, RayError) and not isinstance(error, RayTaskError):
            raise LostError("worker_lost", str(error)) from error
        raise
    if isinstance(answer, Exception):
        raise answer
    return answer

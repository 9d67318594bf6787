"""
What runs on the nodes. The actors are asynchronous, because Ray can cancel only such a call while
it runs. They return their exceptions, which Ray would otherwise wrap in a class of its own.
"""

from __future__ import annotations

import asyncio
import threading
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import ray

from .._async_sandbox import AsyncSandbox
from .._code import CodeJob, decode_result, encode_job
from .._dispatcher import Halt
from .._errors import LostError, UnavailableError
from .._loop import in_thread
from .._options import PolicyOptions, make_policy
from .._pool import Runner

if TYPE_CHECKING:
    from .._pool import Languages

# A call costs its caller about 2 ms. This is also the longest that a batch holds a result back.
BATCH_SECONDS = 0.25


class Shift:
    """Runs the jobs of a batch one after another, until it is told to begin no more."""

    def __init__(self, runner: Runner, requests: list[bytes]) -> None:
        self.halt = Halt()
        self.replies: list[bytes | Exception] = []
        self._begun = 0
        self._is_closed = False
        self._lock = threading.Lock()
        self.done = asyncio.ensure_future(in_thread(partial(self._work, runner, requests)))

    def _work(self, runner: Runner, requests: list[bytes]) -> None:
        for request in requests:
            with self._lock:
                if self._is_closed:
                    return
                self._begun += 1
            try:
                self.replies.append(runner.reply(request, self.halt))
            except Exception as error:
                self.replies.append(error)

    def close(self) -> tuple[list[bytes | Exception], bool]:
        """The replies so far, and whether one more job has begun."""
        with self._lock:
            self._is_closed = True
            replies = self.replies[:]
            return replies, self._begun > len(replies)


class JobActor:
    def __init__(self, options: PolicyOptions, languages: Languages) -> None:
        self._options, self._languages = options, languages
        self._shifts: dict[int, Shift] = {}  # by the caller's number, while a job of theirs runs
        self._node: str = ray.get_runtime_context().get_node_id()
        self._is_proven = False

    @cached_property
    def _runner(self) -> Runner:
        with make_policy(self._options) as policy:
            return Runner(policy, self._languages)

    async def _reply(self, request: bytes) -> bytes:
        halt = Halt()
        try:
            return await in_thread(partial(self._runner.reply, request, halt))
        finally:
            halt.set()

    async def _prove(self) -> None:
        """A node that cannot make sandboxes would fail jobs faster than the others run them."""
        trial = decode_result(await self._reply(encode_job(CodeJob("pass"))))
        if trial.status == "SandboxError":
            message = f"node {self._node} cannot run jobs: {trial.message}"
            raise UnavailableError("node", message, "run `hutch doctor` there")
        self._is_proven = True

    async def ready(self) -> str | Exception:
        try:
            if not self._is_proven:
                await self._prove()
        except Exception as error:
            return error
        return self._node

    async def run(self, request: bytes) -> tuple[bytes, str] | Exception:
        try:
            return await self._reply(request), self._node
        except Exception as error:
            return error

    async def run_batch(
        self, number: int, requests: list[bytes]
    ) -> tuple[list[bytes | Exception], bool, str]:
        """If a job is still running after BATCH_SECONDS, `finish` or `abandon` must follow."""
        shift = self._shifts[number] = Shift(self._runner, requests)
        try:
            await asyncio.wait([shift.done], timeout=BATCH_SECONDS)
        finally:
            replies, is_running = shift.close()
        if not is_running:
            self._shifts.pop(number, None)
        return replies, is_running, self._node

    async def finish(self, number: int) -> tuple[bytes, str] | Exception:
        if not (shift := self._shifts.get(number)):
            return LostError("worker_lost", "the actor was restarted while the job ran")
        await asyncio.shield(shift.done)
        self._shifts.pop(number, None)
        reply = shift.replies[-1]
        return reply if isinstance(reply, Exception) else (reply, self._node)

    async def abandon(self, number: int) -> None:
        if shift := self._shifts.pop(number, None):
            shift.close()
            shift.halt.set()


class SandboxActor:
    def __init__(self, options: PolicyOptions) -> None:
        self._box = AsyncSandbox(**options)

    async def node(self) -> str:
        node: str = ray.get_runtime_context().get_node_id()
        return node

    async def call(self, method: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        try:
            return await getattr(self._box, method)(*arguments, **keywords)
        except Exception as error:
            return error

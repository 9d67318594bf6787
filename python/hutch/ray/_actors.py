"""
What runs on the nodes. The actors are asynchronous, because Ray can cancel only such a call while
it runs. They return their exceptions, which Ray would otherwise wrap in a class of its own.
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import ray

from .._async_sandbox import AsyncSandbox
from .._code import CodeJob, decode_result, encode_job
from .._dispatcher import Halt
from .._errors import UnavailableError
from .._loop import in_thread
from .._options import PolicyOptions, make_policy
from .._pool import Runner


class JobActor:
    def __init__(self, options: PolicyOptions) -> None:
        self._options = options
        self._node: str = ray.get_runtime_context().get_node_id()
        self._is_proven = False

    @cached_property
    def _runner(self) -> Runner:
        with make_policy(self._options) as policy:
            return Runner(policy)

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

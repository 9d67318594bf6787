"""A sandbox on a node, held by an actor of its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from .._dispatcher import Halt
from .._errors import LostError, UsageError
from .._library import Word, to_bytes
from .._options import PolicyOptions
from .._sandbox import Sandbox
from ._actors import SandboxActor
from ._calls import ask, check_connected, kill

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    P = ParamSpec("P")

T = TypeVar("T")

# A copy of a function would be called on the node, and a descriptor would be one of the actor's.
STAYING_HERE = ("on_output", "on_progress", "on_result", "stdin", "stdout", "stderr")


def _remote(
    method: Callable[Concatenate[Sandbox, P], T],
) -> Callable[Concatenate[RemoteSandbox, P], T]:
    @wraps(method)
    def remote(self: RemoteSandbox, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        answer: T = self._call(method.__name__, arguments, keywords)
        return answer

    return remote


def _placement(nodes: Sequence[str]) -> dict[str, Any]:
    if len(nodes) > 1:
        among = {"ray.io/node-id": f"in({','.join(nodes)})"}
        return {"scheduling_strategy": "SPREAD", "label_selector": among}
    try:
        return {"scheduling_strategy": NodeAffinitySchedulingStrategy(nodes[0], soft=False)}
    except (ValueError, AttributeError):
        raise UsageError("usage", f"{nodes[0]!r} is not the id of a Ray node") from None


class RemoteSandbox:
    """
    What `hutch.ray.Pool.workspace` gives: the methods of Sandbox whose arguments and results can
    travel. It never moves from `node`. Once that or its actor is lost, every call raises LostError.
    """

    def __init__(self, nodes: Sequence[str], runtime_env: object, options: PolicyOptions) -> None:
        check_connected()
        self.node = " or ".join(map(str, nodes))
        self.closed = False
        self._creator = os.getpid()
        self._loss: str | None = None
        # The pool's workers may hold every CPU. A restart would silently give an empty sandbox.
        fixed = {"num_cpus": 0, "max_restarts": 0, "runtime_env": runtime_env}
        self._actor = ray.remote(SandboxActor).options(**fixed, **_placement(nodes)).remote(options)
        try:
            self.node = self._ask("node")
            self.start()
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        state = " (closed)" if self.closed else " (lost)" if self._loss else ""
        return f"<hutch.ray.RemoteSandbox on {self.node}{state}>"

    def __enter__(self) -> RemoteSandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End its processes and delete it. Closing a lost one is no error."""
        self.closed = True
        if self._creator == os.getpid():
            kill(self._actor)

    def _ask(self, method: str, *arguments: object) -> Any:
        if not self.closed and not self._loss:
            try:
                return ask(getattr(self._actor, method), *arguments, halt=Halt())
            except LostError as error:
                self._loss = error.message
                kill(self._actor)  # it may only be out of reach, and must not come back
        if self.closed:
            raise UsageError("closed", "the sandbox is closed")
        message = f"the workspace on node {self.node} is lost, with its files: {self._loss}"
        raise LostError("workspace_lost", message, "make a new one with pool.workspace()")

    def _call(self, method: str, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        for name in STAYING_HERE:
            if keywords.get(name) is not None:
                fix = "give input, and read the Result"
                raise UsageError("usage", f"{name} cannot reach a sandbox on a Ray node", fix)
        return self._ask("call", method, arguments, keywords)

    def write_bytes(
        self, path: Word, data: bytes | Iterable[bytes], *, mode: int | None = None
    ) -> None:
        """The file travels in one piece."""
        pieces = [data] if isinstance(data, (str, bytes, bytearray, memoryview)) else data
        self._call("write_bytes", (path, b"".join(map(to_bytes, pieces))), {"mode": mode})

    start = _remote(Sandbox.start)
    stop = _remote(Sandbox.stop)
    reset = _remote(Sandbox.reset)
    info = _remote(Sandbox.info)
    processes = _remote(Sandbox.processes)

    run = _remote(Sandbox.run)
    shell = _remote(Sandbox.shell)
    python = _remote(Sandbox.python)
    notebooks = _remote(Sandbox.notebooks)
    create_notebook = _remote(Sandbox.create_notebook)
    restart_notebook = _remote(Sandbox.restart_notebook)
    remove_notebook = _remote(Sandbox.remove_notebook)
    tools = _remote(Sandbox.tools)
    call = _remote(Sandbox.call)

    read_bytes = _remote(Sandbox.read_bytes)
    read_text = _remote(Sandbox.read_text)
    write_text = _remote(Sandbox.write_text)
    stat = _remote(Sandbox.stat)
    exists = _remote(Sandbox.exists)
    listdir = _remote(Sandbox.listdir)
    mkdir = _remote(Sandbox.mkdir)
    remove = _remote(Sandbox.remove)

    skills = _remote(Sandbox.skills)
    read_skill = _remote(Sandbox.read_skill)
    remove_skill = _remote(Sandbox.remove_skill)
    offload_context = _remote(Sandbox.offload_context)
    offload_result = _remote(Sandbox.offload_result)
    offload_media = _remote(Sandbox.offload_media)
    instructions = _remote(Sandbox.instructions)
    add_mcp_servers = _remote(Sandbox.add_mcp_servers)
    remove_mcp_server = _remote(Sandbox.remove_mcp_server)
    mcp_servers = _remote(Sandbox.mcp_servers)
    mcp_tools = _remote(Sandbox.mcp_tools)
    allow_host = _remote(Sandbox.allow_host)
    deny_host = _remote(Sandbox.deny_host)
    remove_host_rule = _remote(Sandbox.remove_host_rule)
    host_rules = _remote(Sandbox.host_rules)

    changes = _remote(Sandbox.changes)
    diff = _remote(Sandbox.diff)
    diff_stat = _remote(Sandbox.diff_stat)
    discard = _remote(Sandbox.discard)
    snapshot = _remote(Sandbox.snapshot)
    restore = _remote(Sandbox.restore)
    delete_snapshot = _remote(Sandbox.delete_snapshot)
    snapshots = _remote(Sandbox.snapshots)

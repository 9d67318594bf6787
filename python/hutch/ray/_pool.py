"""Ray places and restarts the actors. Each takes the next job, or batch, when it is free."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import ray
from ray.exceptions import ActorUnavailableError

from .._base_pool import MAX_WORKERS, BasePool, check_count
from .._code import CodeResult, decode_result
from .._dispatcher import Halt
from .._errors import LostError, UsageError
from .._options import PolicyOptions
from ._actors import BATCH_SECONDS, JobActor
from ._calls import ask, check_connected, kill, pause, tell
from ._sandbox import RemoteSandbox

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .._pool import Languages

ASKING_INTERVAL = 1
MAX_BATCH = 64
DEFAULTS = {"num_cpus": 1, "scheduling_strategy": "SPREAD"}
# Ray's own retry would wait for the same actor, for which the remaining nodes may have no room.
FIXED = {"max_restarts": -1, "max_task_retries": 0, "name": None, "lifetime": None}


class RemoteWorker:
    def __init__(self, actor: Any) -> None:
        self._actor = actor
        self.node: str | None = None  # where it last answered
        self.appetite = 1
        self._batches = 0

    def prepare(self, halt: Halt) -> None:
        """
        Wait while Ray looks for a place, at the start and after a loss. Ray could repeat the call
        itself, but would print a warning each time, for as long as the cluster has no room.
        """
        has_died = False
        while True:
            try:
                self.node = ask(self._actor.ready, halt=halt)
                return
            except LostError as error:
                # A call can meet the death of an actor that Ray then restarts, but not twice.
                had_died = has_died
                has_died = not isinstance(error.__cause__, ActorUnavailableError)
                if had_died and has_died:
                    raise
            pause(ASKING_INTERVAL, halt)

    def run(self, request: bytes, halt: Halt) -> CodeResult:
        began = time.monotonic()
        reply, self.node = ask(self._actor.run, request, halt=halt)
        self._note_pace(1, began)
        return decode_result(reply, self.node)

    def _note_pace(self, jobs: int, began: float) -> None:
        """The next batch should take most of its time, and seldom leave a job running."""
        fitting = 0.8 * BATCH_SECONDS * jobs / max(time.monotonic() - began, 1e-6)
        self.appetite = max(1, min(int(fitting), MAX_BATCH))

    def _ask_in_batch(self, method: Any, *arguments: object, halt: Halt) -> Any:
        try:
            return ask(method, self._batches, *arguments, halt=halt)
        except BaseException:
            tell(self._actor.abandon, self._batches)
            raise

    def _finish(self, halt: Halt) -> CodeResult:
        reply, self.node = self._ask_in_batch(self._actor.finish, halt=halt)
        return decode_result(reply, self.node)

    def run_batch(
        self, requests: Sequence[bytes], halt: Halt
    ) -> tuple[list[CodeResult | Exception], Callable[[Halt], CodeResult] | None]:
        began = time.monotonic()
        self._batches += 1
        replies, is_running, self.node = self._ask_in_batch(
            self._actor.run_batch, requests, halt=halt
        )
        self._note_pace(len(replies), began)
        outcomes = [
            reply if isinstance(reply, Exception) else decode_result(reply, self.node)
            for reply in replies
        ]
        return outcomes, self._finish if is_running else None

    def dismiss(self) -> None:
        self.node = None
        kill(self._actor)


def _fitting_workers(cpus_each: float | None) -> int:
    cpus = ray.cluster_resources().get("CPU", 0)  # type: ignore[no-untyped-call,unused-ignore]
    return min(max(1, int(cpus / (cpus_each or 1))), MAX_WORKERS)


class Pool(BasePool):
    """
    Runs jobs on `workers` actors: by default as many as the cluster has CPUs for. It is ready when
    the first one is. A job whose actor is lost goes to another, up to `retries` times.
    `actor_options` are Ray's. Paths in the other arguments are paths on each node.
    """

    _most_at_once = MAX_BATCH

    def __init__(
        self,
        workers: int | None = None,
        *,
        retries: int = 3,
        actor_options: Mapping[str, Any] | None = None,
        languages: Languages = None,
        **options: Unpack[PolicyOptions],
    ) -> None:
        check_connected()
        check_count("retries", retries, 0)
        placement: dict[str, Any] = {**DEFAULTS, **(actor_options or {})}
        if taken := sorted(FIXED.keys() & placement.keys()):
            raise UsageError("usage", f"actor_options cannot set {', '.join(taken)}")
        super().__init__(_fitting_workers(placement["num_cpus"]) if workers is None else workers)
        self._options = options
        self._runtime_env = placement.get("runtime_env")
        actor = ray.remote(JobActor).options(**placement, **FIXED)
        self._workers = [
            RemoteWorker(actor.remote(options, languages)) for _ in range(self.workers)
        ]
        self._hire(self._workers, retries)

    def _check_usable(self) -> None:
        super()._check_usable()
        if self._dispatcher.pid != os.getpid():
            raise UsageError("usage", "Ray cannot be used in a forked child")

    def nodes(self) -> list[str]:
        """The ids of the living nodes on which the pool has workers."""
        self._check_usable()
        check_connected()
        living = {node["NodeID"] for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call,unused-ignore]
        return sorted(living & {worker.node for worker in self._workers})

    def workspace(
        self, *, node: str | None = None, **options: Unpack[PolicyOptions]
    ) -> RemoteSandbox:
        """
        A sandbox that stays on one node and ends with the pool. Ray chooses among `nodes()`, unless
        `node` gives an id. `options` replace those of the pool.
        """
        self._check_usable()
        nodes = self.nodes() if node is None else [node]
        if not nodes:
            raise LostError("workspace_lost", "the pool has no node left for a workspace")
        return self._keep(RemoteSandbox(nodes, self._runtime_env, self._options | options))

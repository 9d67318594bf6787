"""What the local pool and Ray's have in common."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import weakref
from collections.abc import Generator, Iterable, Sequence
from concurrent import futures
from typing import Any, Protocol, TypeVar

from ._batch import Batch, OnError, Window
from ._code import CodeJob, CodeResult, encode_job
from ._dispatcher import Dispatcher, Task, Worker, closed_error
from ._errors import UsageError
from ._waiting import SLICE_MS


class Closable(Protocol):
    def close(self) -> None: ...


P = TypeVar("P", bound="BasePool")
C = TypeVar("C", bound=Closable)

MAX_WORKERS = 4096  # each has a thread here
# Enough to keep the other workers busy for seconds while the next result in order is late.
AHEAD_PER_WORKER = 256


def check_count(name: str, value: int, least: int, most: int | None = None) -> int:
    if not isinstance(value, int) or value < least or (most is not None and value > most):
        limits = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise UsageError("usage", f"{name} must be a whole number {limits}, and not {value!r}")
    return value


def _results_alone(
    pairs: Generator[tuple[int, CodeResult], None, None],
) -> Generator[CodeResult, None, None]:
    with contextlib.closing(pairs):
        for _, result in pairs:
            yield result


class BasePool:
    """
    The type of both `hutch.Pool` and `hutch.ray.Pool`. Many threads may share one. Closing or
    dropping it ends its jobs.
    """

    _most_at_once = 1  # jobs that a worker takes

    def __init__(self, workers: int) -> None:
        self.workers = check_count("workers", workers, 1, MAX_WORKERS)
        self.closed = False
        self._workspaces: weakref.WeakSet[Closable] = weakref.WeakSet()

    def _hire(self, workers: Sequence[Worker], retries: int = 0) -> None:
        dispatcher = Dispatcher(workers, retries)
        weakref.finalize(self, dispatcher.stop)
        dispatcher.start()
        self._dispatcher = dispatcher

    def _check_usable(self) -> None:
        if self.closed:
            raise closed_error()

    def _keep(self, workspace: C) -> C:
        self._workspaces.add(workspace)
        if self.closed:  # by another thread, meanwhile
            workspace.close()
            raise closed_error()
        return workspace

    def __enter__(self: P) -> P:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a pool cannot be copied or pickled; make one in the process that uses it")

    def close(self) -> None:
        """End the running jobs, fail the waiting ones, and delete the pool's workspaces."""
        self.closed = True
        self._dispatcher.stop()
        while self._workspaces:
            with contextlib.suppress(KeyError):
                self._workspaces.pop().close()
        self._dispatcher.join()

    def submit(self, job: CodeJob) -> futures.Future[CodeResult]:
        """Queue a job. Cancelling the future ends it, also while it runs."""
        self._check_usable()
        task = Task(encode_job(job), self)
        self._dispatcher.add(task)
        return task

    def run(self, job: CodeJob) -> CodeResult:
        """Run a job when a worker is free. KeyboardInterrupt ends it."""
        future = self.submit(job)
        try:
            while not futures.wait([future], SLICE_MS / 1000).done:
                pass
            return future.result()
        finally:
            future.cancel()

    async def run_async(self, job: CodeJob) -> CodeResult:
        """`run` for asyncio. Cancelling the task ends the job."""
        return await asyncio.wrap_future(self.submit(job))

    def run_many(self, job: CodeJob, inputs: Iterable[str]) -> list[CodeResult]:
        """
        The job's results with each input as its `stdin`, in their order. Each run has a fresh
        sandbox, and the runs on one runner share a compilation.
        """
        if isinstance(inputs, str):
            raise UsageError("request", "inputs is one string", "pass a list of them")
        encode_job(job)  # for its refusal of what is no job
        return list(self.map(dataclasses.replace(job, stdin=text) for text in inputs))

    def _batch(self, jobs: Iterable[CodeJob], ahead: int | None, on_error: OnError) -> Batch:
        self._check_usable()
        ahead = AHEAD_PER_WORKER * self.workers if ahead is None else check_count("ahead", ahead, 1)
        # What each worker takes at once, and as much that waits for it.
        return Batch(
            self.submit, jobs, Window(2 * self.workers * self._most_at_once, ahead), on_error
        )

    def map(
        self,
        jobs: Iterable[CodeJob],
        *,
        progress: bool = False,
        total: int | None = None,
        ahead: int | None = None,
        on_error: OnError = "raise",
    ) -> Generator[CodeResult, None, None]:
        """
        The results in the order of the jobs. It is lazy: at most `ahead` jobs are drawn beyond the
        results that you took, and leaving the loop ends those that run. `total` is for the progress
        bar, if `jobs` has no length. A job that is not valid, or is lost too often, raises in its
        turn, or with `on_error="result"` gives a "SandboxError".
        """
        return _results_alone(self._batch(jobs, ahead, on_error).results(True, progress, total))

    def map_unordered(
        self,
        jobs: Iterable[CodeJob],
        *,
        progress: bool = False,
        total: int | None = None,
        ahead: int | None = None,
        on_error: OnError = "raise",
    ) -> Generator[tuple[int, CodeResult], None, None]:
        """Like `map`, but gives (the job's index, its result) as each one ends."""
        return self._batch(jobs, ahead, on_error).results(False, progress, total)

"""One call of `map`: it draws on the jobs only as fast as they are done and their results taken."""

from __future__ import annotations

import contextlib
import importlib
import queue
import warnings
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

from ._code import CodeJob, CodeResult
from ._errors import HutchError, UsageError, make_error
from ._waiting import SLICE_MS

OnError = Literal["raise", "result"]

# The errors that concern one job alone.
JOB_ERRORS = ("request", "job_lost")


def _make_bar(total: int | None) -> Any:
    try:
        return importlib.import_module("tqdm.auto").tqdm(total=total, unit="job")
    except ImportError:
        warnings.warn("progress=True shows no bar without tqdm: pip install tqdm", stacklevel=1)
        return None


@dataclass(frozen=True)
class Window:
    """How many jobs may be unfinished, and how many drawn but not yet delivered."""

    unfinished: int
    undelivered: int


class Batch:
    def __init__(
        self,
        submit: Callable[[CodeJob], Future[CodeResult]],
        jobs: Iterable[CodeJob],
        window: Window,
        on_error: OnError,
    ) -> None:
        if on_error not in ("raise", "result"):
            raise UsageError("usage", f'on_error is "raise" or "result", and not {on_error!r}')
        self._submit, self._window, self._on_error = submit, window, on_error
        self._total = len(jobs) if isinstance(jobs, Sized) else None
        self._jobs = enumerate(jobs)
        self._is_drained = False
        self._failure: Exception | None = None  # of the iterable
        self._unfinished: dict[Future[CodeResult], int] = {}
        self._finished: dict[int, Future[CodeResult]] = {}
        self._arrivals: queue.SimpleQueue[Future[CodeResult]] = queue.SimpleQueue()

    def _has_room(self) -> bool:
        held = len(self._unfinished) + len(self._finished)
        return len(self._unfinished) < self._window.unfinished and held < self._window.undelivered

    def _begin(self, index: int, job: CodeJob) -> None:
        try:
            future = self._submit(job)
        except HutchError as error:  # it is raised in its turn
            future = Future()
            future.set_exception(error)
            self._is_drained = error.code not in JOB_ERRORS
        self._unfinished[future] = index
        future.add_done_callback(self._arrivals.put)

    def _fill(self) -> None:
        while not self._is_drained and self._has_room():
            try:
                index, job = next(self._jobs)
            except StopIteration:
                self._is_drained = True
            except Exception as error:  # the jobs before it still get their results
                self._is_drained, self._failure = True, error
            else:
                self._begin(index, job)

    def _collect(self, bar: Any, wait: bool) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                future = self._arrivals.get(wait, SLICE_MS / 1000)
                self._finished[self._unfinished.pop(future)] = future
                wait = False
                if bar is not None:
                    bar.update()

    def _deliver(self, index: int) -> CodeResult:
        try:
            return self._finished.pop(index).result()
        except HutchError as error:
            if error.code not in JOB_ERRORS:
                raise
            if self._on_error == "result":
                return CodeResult("SandboxError", error.message)
            raise make_error(error.code, f"job {index}: {error.message}", error.fix) from None

    def results(
        self, ordered: bool, progress: bool, total: int | None
    ) -> Generator[tuple[int, CodeResult], None, None]:
        """Whatever ends the iteration ends the jobs."""
        bar = _make_bar(self._total if total is None else total) if progress else None
        delivered = 0
        try:
            self._fill()
            while self._unfinished or self._finished:
                index = delivered if ordered else next(iter(self._finished), -1)
                is_ready = index in self._finished
                self._collect(bar, wait=not is_ready)
                self._fill()
                if is_ready:
                    yield index, self._deliver(index)
                    delivered += 1
                    self._fill()
            if self._failure:
                raise self._failure
        finally:
            for future in reversed(self._unfinished):  # so that none starts in a freed place
                future.cancel()
            if bar is not None:
                bar.close()

"""A queue of jobs, and for each worker a thread that takes the next one when it is free."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Protocol, runtime_checkable

from ._code import CodeResult
from ._errors import LostError, UsageError
from ._waiting import SLICE_MS


class Halt:
    """Lets any thread break one piece of work, also before it has begun."""

    def __init__(self) -> None:
        self.is_set = False
        self._action: Callable[[], object] | None = None

    def set(self) -> None:
        self.is_set = True
        if action := self._action:
            action()

    @contextlib.contextmanager
    def doing(self, action: Callable[[], object]) -> Iterator[None]:
        self._action = action
        try:
            if self.is_set:
                action()
            yield
        finally:
            self._action = None


class Worker(Protocol):
    def prepare(self, halt: Halt) -> None:
        """Wait until it can take a job. One that raises is given up."""

    def run(self, request: bytes, halt: Halt) -> CodeResult:
        """After a LostError, the job goes back to the queue."""

    def dismiss(self) -> None: ...


@runtime_checkable
class BatchWorker(Protocol):
    """A Worker for which a call costs more than a quick job does."""

    appetite: int  # how many jobs it wants in its next batch

    def run_batch(
        self, requests: Sequence[bytes], halt: Halt
    ) -> tuple[list[CodeResult | Exception], Callable[[Halt], CodeResult] | None]:
        """
        Returns soon, with the outcomes of the first jobs. If the next is still running, it also
        gives a function that waits for that one. The rest have not begun.
        """


# A larger batch would save nothing beside the cost of sending it.
MAX_BATCH_BYTES = 1 << 20


class Task(Future[CodeResult]):
    """It counts as pending until its end, so that `cancel` also works while the job runs."""

    def __init__(self, request: bytes, owner: object) -> None:
        super().__init__()
        self._request = request
        self._owner = owner  # the pool, which would close if it were dropped
        self._halt = Halt()
        self._losses = 0

    def cancel(self) -> bool:
        if cancelled := super().cancel():
            self._halt.set()
        return cancelled

    def _may_join(self) -> bool:
        return not self._losses and not self._halt.is_set

    def _end(self, outcome: CodeResult | Exception) -> None:
        self._request, self._owner = b"", None
        if not self.set_running_or_notify_cancel():
            return
        if isinstance(outcome, Exception):
            self.set_exception(outcome)
        else:
            self.set_result(outcome)


def closed_error() -> UsageError:
    return UsageError("closed", "the pool is closed")


class Dispatcher:
    """A task is in the queue or with one thread, never both, so it ends exactly once."""

    def __init__(self, workers: Sequence[Worker], retries: int = 0) -> None:
        self.pid = os.getpid()
        self._retries = retries
        self._changed = threading.Condition()
        self._queue: deque[Task] = deque()
        self._halts: set[Halt] = set()
        self._losses = 0
        self._workers_left = len(workers)
        self._end: Exception | None = None  # why it takes no more jobs
        self._settled = threading.Event()
        self._threads = [
            threading.Thread(target=self._serve, args=[worker], name="hutch-pool", daemon=True)
            for worker in workers
        ]

    def start(self) -> None:
        """Wait for the first worker that is ready. If none can be, raise the reason."""
        try:
            for thread in self._threads:
                thread.start()
            while not self._settled.wait(SLICE_MS / 1000):
                pass
            self._check_open()
        except BaseException:
            self.stop()
            raise

    def _check_open(self) -> None:
        if self._end:
            raise self._end.with_traceback(None)

    def add(self, task: Task) -> None:
        with self._changed:
            self._check_open()
            self._queue.append(task)
            self._changed.notify()

    def stop(self, reason: Exception | None = None) -> None:
        """End every job. In a fork they are the parent's."""
        if self.pid != os.getpid():
            return
        with self._changed:
            self._end = reason = self._end or reason or closed_error()
            halts, waiting, self._queue = list(self._halts), self._queue, deque()
            self._changed.notify_all()
        self._settled.set()
        for halt in halts:
            halt.set()
        for task in waiting:
            task._end(reason)

    def join(self) -> None:
        # A future's callback runs on one of these threads, and may close the pool.
        if threading.current_thread() not in self._threads:
            for thread in self._threads:
                while thread.is_alive():
                    thread.join(SLICE_MS / 1000)

    @contextlib.contextmanager
    def _stoppable(self, halt: Halt) -> Iterator[Halt]:
        with self._changed:
            self._check_open()
            self._halts.add(halt)
        try:
            yield halt
        finally:
            with self._changed:
                self._halts.remove(halt)

    def _serve(self, worker: Worker) -> None:
        batcher = worker if isinstance(worker, BatchWorker) else None
        try:
            while not self._end:
                losses = self._losses
                with self._stoppable(Halt()) as halt:
                    worker.prepare(halt)
                self._settled.set()
                while self._work_on_next(worker, batcher, losses):
                    pass
        except Exception as error:
            self._give_up_one(error)
        finally:
            worker.dismiss()

    def _give_up_one(self, error: Exception) -> None:
        with self._changed:
            self._workers_left -= 1
            is_last = not self._workers_left
        if is_last:
            self.stop(error)
        elif not self._end:
            warnings.warn(f"hutch gave up a worker: {error}", RuntimeWarning, stacklevel=1)

    def _work_on_next(self, worker: Worker, batcher: BatchWorker | None, losses: int) -> bool:
        """
        False after any loss, so that every worker is prepared again. Otherwise one job could use
        up its retries on the idle workers of a single lost node.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._end or self._losses != losses)
            if self._end or self._losses != losses:
                return False
            tasks = self._take(batcher.appetite if batcher else 1)
        if batcher and len(tasks) > 1:
            self._run_batch(batcher, tasks)
        elif tasks[0]._halt.is_set:
            tasks[0]._end(closed_error())
        else:
            self._see_through(tasks[0], functools.partial(worker.run, tasks[0]._request))
        return True

    def _take(self, most: int) -> list[Task]:
        """No more than its share. A job that was lost goes alone, since it may be the cause."""
        most = min(most, len(self._queue) // self._workers_left)
        tasks = [self._queue.popleft()]
        size = len(tasks[0]._request)
        while len(tasks) < most and tasks[0]._may_join() and self._queue[0]._may_join():
            size += len(self._queue[0]._request)
            if size > MAX_BATCH_BYTES:
                break
            tasks.append(self._queue.popleft())
        return tasks

    def _see_through(self, task: Task, run: Callable[[Halt], CodeResult]) -> None:
        try:
            with self._stoppable(task._halt) as halt:
                result = run(halt)
        except Exception as error:
            self._fail(task, error)
        else:
            task._end(result)

    def _run_batch(self, worker: BatchWorker, tasks: list[Task]) -> None:
        try:
            with self._stoppable(Halt()) as halt:
                outcomes, finish = worker.run_batch([task._request for task in tasks], halt)
        except Exception as error:
            for task in reversed(tasks):
                self._fail(task, error)
            return
        self._put_back(tasks[len(outcomes) + bool(finish) :])
        for task, outcome in zip(tasks, outcomes):
            task._end(outcome)
        if finish:
            self._see_through(tasks[len(outcomes)], finish)

    def _put_back(self, tasks: list[Task]) -> None:
        with self._changed:
            end = self._end
            if not end:
                self._queue.extendleft(reversed(tasks))
                self._changed.notify(len(tasks))
        for task in tasks:
            if end:
                task._end(end)

    def _fail(self, task: Task, error: Exception) -> None:
        if isinstance(error, LostError):
            self._retry(task, error)
        else:
            task._end(self._end or error)

    def _retry(self, task: Task, error: LostError) -> None:
        with self._changed:
            self._losses += 1
            task._losses += 1
            self._changed.notify_all()
            if task._losses <= self._retries and not self._end:
                self._queue.appendleft(task)
                return
        message = f"the job lost its worker on each of {task._losses} tries: {error.message}"
        task._end(self._end or LostError("job_lost", message, "raise retries, or find the cause"))

"""The pool of this machine."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ._base_pool import MAX_WORKERS, BasePool
from ._code import CodeResult, decode_result
from ._dispatcher import Halt
from ._library import Owned, call, lib
from ._options import PolicyOptions, make_policy
from ._sandbox import Sandbox

if TYPE_CHECKING:
    from typing_extensions import Unpack

    Languages = str | os.PathLike[str] | None


class Runner:
    """The library's runner, as a worker. One serves any number of threads."""

    def __init__(self, policy: Owned, languages: Languages) -> None:
        path = None if languages is None else os.fsencode(languages)
        self._pointer: Owned = call(lib.hutch_runner_new_with_languages, policy, path)

    def reply(self, request: bytes, halt: Halt) -> bytes:
        # It is freed with the last reference, which may be that of a thread that is setting it.
        cancel = call(lib.hutch_cancel_new)
        pid = os.getpid()  # a fork's copy would end the parent's job
        with halt.doing(lambda: pid == os.getpid() and lib.hutch_cancel_set(cancel)):
            reply: bytes = call(lib.hutch_run_code, self._pointer, request, cancel).take()
        return reply

    def prepare(self, halt: Halt) -> None:
        """It is always ready."""

    def run(self, request: bytes, halt: Halt) -> CodeResult:
        return decode_result(self.reply(request, halt))

    def dismiss(self) -> None:
        """It is freed when the last of its threads has ended."""


def _usual_workers() -> int:
    """More than can work at once, so that jobs which sleep leave no core idle."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(max(32, 4 * cores), MAX_WORKERS)


class Pool(BasePool):
    """
    Runs jobs on this machine, each in a fresh sandbox, as cores and memory become free, and at most
    `workers` at a time. `languages` is a file that adds or changes some. The options are a ceiling
    that no job can raise. A forked child gets workers of its own.
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        languages: Languages = None,
        **options: Unpack[PolicyOptions],
    ) -> None:
        super().__init__(_usual_workers() if workers is None else workers)
        self._options, self._languages = options, languages
        self._policy = make_policy(options)
        self._begin()

    def _begin(self) -> None:
        self._hire([Runner(self._policy, self._languages)] * self.workers)

    def _check_usable(self) -> None:
        super()._check_usable()
        if self._dispatcher.pid != os.getpid():
            self._workspaces.clear()  # they are the parent's
            self._begin()

    def workspace(self, **options: Unpack[PolicyOptions]) -> Sandbox:
        """A Sandbox that ends with the pool. `options` replace those of the pool."""
        self._check_usable()
        return self._keep(Sandbox(**(self._options | options)))

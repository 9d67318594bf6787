"""Sandbox and Workspace, and the functions that need neither."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from ._agent import Agent
from ._asking import AskHandler, check_handler, serve
from ._changes import Changes
from ._commands import Commands
from ._errors import ExistsError, NotFoundError
from ._files import Files
from ._library import CREATE, UPDATE, Owned, Word, call, encode, encode_all, lib, take_json
from ._options import PolicyOptions, RunOptions, make_command, make_policy, split_options
from ._process import OutputHandler, Process, follow
from ._request import ProgressHandler
from ._results import Result, WorkspaceInfo, build

if TYPE_CHECKING:
    from typing_extensions import Unpack

S = TypeVar("S", bound="Sandbox")


def _open(name: bytes | None, options: Mapping[str, Any] | None, flags: int) -> Owned:
    """Without options, the stored policy holds."""
    with contextlib.nullcontext() if options is None else make_policy(options) as policy:
        sandbox: Owned = call(lib.hutch_workspace_open, name, policy, flags)
    return sandbox


def _open_named(name: bytes, options: Mapping[str, Any], create: bool, update: bool) -> Owned:
    flags = UPDATE if update else 0
    # None is "not given", but for `python`, where it declines the default.
    if all(value is None and key != "python" for key, value in options.items()):
        try:
            return _open(name, None, flags)
        except NotFoundError:
            if not create:
                raise
    try:
        return _open(name, options, flags | (CREATE if create else 0))
    except ExistsError as error:
        if "python" in options:
            raise
        # The calling interpreter is only a default, and `hutch create` names none.
        with contextlib.suppress(ExistsError):
            return _open(name, {**options, "python": None} if options else None, flags)
        raise error


class Sandbox(Commands, Files, Agent, Changes):
    """
    A sandbox that stays open between commands, with a private workdir unless `workdir` names one.
    It is deleted when it is closed or dropped, and when this process ends. Many threads may use it
    at once, and so may a forked child.

    `on_progress` gets {"step"} and {"output"} from the set-up steps.
    """

    def __init__(
        self,
        *,
        start: bool = True,
        on_progress: ProgressHandler | None = None,
        **options: Unpack[PolicyOptions],
    ) -> None:
        self._attach(_open(None, options, 0), on_progress)
        if start:
            self._start_or_close()

    def _start_or_close(self) -> None:
        try:
            self.start()
        except BaseException:
            self.close()
            raise

    def __enter__(self: S) -> S:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @overload
    def fork(self, name: str, *, snapshot: str | None = None) -> Workspace: ...

    @overload
    def fork(self, name: None = None, *, snapshot: str | None = None) -> Sandbox: ...

    def fork(self, name: str | None = None, *, snapshot: str | None = None) -> Sandbox:
        """
        A new sandbox with the same policy and files, which is a Workspace if it has a name. Its
        workdir is that of `snapshot`, if one is given. This one keeps running.
        """
        words = [None if word is None else encode(word) for word in (snapshot, name)]
        pointer = self._call(lib.hutch_fork_snapshot, *words)
        twin = object.__new__(Sandbox if name is None else Workspace)
        twin._attach(pointer, self._on_progress)
        return twin


class Workspace(Sandbox):
    """
    A Sandbox with a name, which outlives this process and which the `hutch` command knows too.
    One that exists keeps its policy if there are no options. Other options must be the same as
    before, unless `update` is set.
    """

    name: str

    def __init__(
        self,
        name: str,
        *,
        create: bool = True,
        update: bool = False,
        start: bool = True,
        on_progress: ProgressHandler | None = None,
        **options: Unpack[PolicyOptions],
    ) -> None:
        self._attach(_open_named(encode(name), options, create, update), on_progress)
        if start:
            self._start_or_close()

    def delete(self) -> None:
        """Stop it, delete all that is its own, and close this handle."""
        delete_workspace(self.name)
        self.close()


def workspaces() -> list[WorkspaceInfo]:
    return [build(WorkspaceInfo, one) for one in take_json(call(lib.hutch_workspace_list))]


def delete_workspace(name: str) -> None:
    """This works on a damaged one too."""
    call(lib.hutch_workspace_remove, encode(name))


def launch(
    argv: Sequence[Word], options: Mapping[str, Any], duplex: bool, on_ask: AskHandler | None = None
) -> Owned:
    if on_ask:
        check_handler(on_ask)
    walls, streams = split_options({**options, "ask": True} if on_ask else options)
    with make_command(argv, streams, duplex) as command, make_policy(walls) as policy:
        process: Owned = call(lib.hutch_spawn, policy, command)
    if on_ask:
        serve(call(lib.hutch_process_asker, process), on_ask)
    return process


def run(
    argv: Sequence[Word],
    *,
    on_output: OutputHandler | None = None,
    on_ask: AskHandler | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """
    Run one program in a fresh sandbox, in which the current folder is writable, as `hutch run`
    does. `on_output` gets each piece of output as it comes. `on_ask` is as Sandbox.on_ask.
    """
    return follow(launch(argv, options, duplex=False, on_ask=on_ask), on_output)


def spawn(
    argv: Sequence[Word], *, on_ask: AskHandler | None = None, **options: Unpack[RunOptions]
) -> Process:
    """Start one program in a fresh sandbox, to write to it and read from it."""
    return Process(launch(argv, options, duplex=True, on_ask=on_ask), keep=options)


def explain(*subjects: Word, **options: Unpack[PolicyOptions]) -> dict[str, Any]:
    """What `run` would do with these options, or its verdict on each path or host."""
    with make_policy(options) as policy:
        answer: dict[str, Any] = take_json(call(lib.hutch_explain, policy, encode_all(subjects)))
    return answer


def probe() -> dict[str, Any]:
    """What `hutch doctor --json` prints. The first call makes a real launch."""
    report: dict[str, Any] = take_json(call(lib.hutch_probe))
    return report


def policy_schema() -> dict[str, Any]:
    """The JSON Schema of the options."""
    schema: dict[str, Any] = take_json(lib.hutch_policy_schema())
    return schema

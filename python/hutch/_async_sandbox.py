"""
The twins for asyncio. Commands and tools are waited for on the loop, and cancelling one ends it.
The other calls are short, and run on a thread.
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from datetime import timedelta
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar, overload

from ._asking import AskHandler
from ._async_process import AsyncJob, AsyncProcess, begin, follow
from ._base import describe
from ._commands import ResultHandler, ToolOptions, route_notices, tool_arguments
from ._errors import UsageError
from ._library import Terminal, Word
from ._loop import answer_to, in_thread
from ._options import CallOptions, CommandOptions, PolicyOptions, RunOptions
from ._process import OutputHandler
from ._request import ProgressHandler
from ._results import Result, ToolReply, make_reply, result_of_reply
from ._sandbox import Sandbox, Workspace, delete_workspace, launch

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec, Unpack

    P = ParamSpec("P")

T = TypeVar("T")
A = TypeVar("A", bound="AsyncSandbox")


def _twin(
    method: Callable[Concatenate[Sandbox, P], T], inside: bool = False
) -> Callable[Concatenate[AsyncSandbox, P], Coroutine[Any, Any, T]]:
    """`inside` is for a method that needs the sandbox started."""

    @wraps(method)
    async def twin(self: AsyncSandbox, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        box = await (self._running() if inside else self._opened())
        return await in_thread(lambda: method(box, *arguments, **keywords))

    return twin


class AsyncSandbox:
    """Sandbox for asyncio. `async with`, `await` or the first call opens it."""

    def __init__(
        self, *, on_progress: ProgressHandler | None = None, **options: Unpack[PolicyOptions]
    ) -> None:
        self._prepare(partial(Sandbox, start=False, on_progress=on_progress, **options), None)

    def _prepare(self, opener: Callable[[], Sandbox], name: str | None) -> None:
        self._opener = opener
        self._box: Sandbox | None = None
        self._closed = False
        self.name = name

    @staticmethod
    def _around(box: Sandbox) -> AsyncSandbox:
        twin = object.__new__(AsyncSandbox if box.name is None else AsyncWorkspace)
        twin._prepare(lambda: box, box.name)
        twin._box = box
        return twin

    def __repr__(self) -> str:
        return describe(self, self.name, self.closed)

    def __await__(self: A) -> Generator[Any, None, A]:
        return self.__aenter__().__await__()

    async def __aenter__(self: A) -> A:
        try:
            await self._running()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _opened(self) -> Sandbox:
        if self._box is None and not self._closed:
            box = await in_thread(self._opener, Sandbox.close)
            if self._box is None and not self._closed:
                self._box = box
            else:  # another task was faster
                await in_thread(box.close)
        if self._box is None:
            raise UsageError("closed", "the sandbox is closed")
        return self._box

    async def _running(self) -> Sandbox:
        box = await self._opened()
        if not box._started:
            await self.start()
        return box

    async def start(self) -> None:
        box = await self._opened()
        await answer_to(box._ask_to_start, box._on_progress)
        box._started = True

    async def close(self) -> None:
        self._closed = True
        if self._box:
            await in_thread(self._box.close)

    @property
    def closed(self) -> bool:
        return self._box.closed if self._box else self._closed

    async def run(
        self,
        argv: Sequence[Word],
        *,
        on_output: OutputHandler | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Like `on_progress`, `on_output` may be a coroutine function."""
        box = await self._running()
        return await follow(await begin(partial(box._launch, argv, options, False), box), on_output)

    async def spawn(self, argv: Sequence[Word], **options: Unpack[CommandOptions]) -> AsyncProcess:
        box = await self._running()
        return await begin(partial(box._launch, argv, options, True), keep=(box, options))

    async def start_job(
        self,
        argv: Sequence[Word],
        *,
        cwd: Word | None = None,
        input: str | bytes | None = None,
        keep_input_open: bool = False,
        terminal: Terminal = None,
        **options: Unpack[CallOptions],
    ) -> AsyncJob:
        box = await self._running()
        start = partial(
            box.start_job, cwd=cwd, input=input, keep_input_open=keep_input_open, terminal=terminal
        )
        return AsyncJob(await in_thread(lambda: start(argv, **options), lambda job: job.kill()))

    async def job(self, id: int) -> AsyncJob:
        return AsyncJob((await self._opened()).job(id))

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        on_progress: ProgressHandler | None = None,
        on_output: OutputHandler | None = None,
        on_result: ResultHandler | None = None,
    ) -> ToolReply:
        box = await self._running()
        ask = partial(box._ask_tool, tool, arguments, bool(on_output or on_result))
        return make_reply(await answer_to(ask, route_notices(on_progress, on_output, on_result)))

    async def shell(
        self,
        command: str,
        *,
        timeout: float | timedelta | None = None,
        input: str | None = None,
        persistent: bool = False,
        terminal: bool = False,
        on_output: OutputHandler | None = None,
        **options: Unpack[ToolOptions],
    ) -> Result:
        arguments = tool_arguments(
            command=command, timeout=timeout, stdin=input, persistent=persistent, terminal=terminal
        )
        arguments.update(options)
        return result_of_reply(await self.call("shell", arguments, on_output=on_output))

    async def python(
        self,
        code: str,
        *,
        timeout: float | timedelta | None = None,
        input: str | None = None,
        persistent: bool = False,
        notebook: str | None = None,
        on_output: OutputHandler | None = None,
        on_result: ResultHandler | None = None,
        **options: Unpack[ToolOptions],
    ) -> Result:
        arguments = tool_arguments(
            code=code, timeout=timeout, stdin=input, persistent=persistent, notebook=notebook
        )
        arguments.update(options)
        reply = await self.call("python", arguments, on_output=on_output, on_result=on_result)
        return result_of_reply(reply)

    @overload
    async def fork(self, name: str, *, snapshot: str | None = None) -> AsyncWorkspace: ...

    @overload
    async def fork(self, name: None = None, *, snapshot: str | None = None) -> AsyncSandbox: ...

    async def fork(self, name: str | None = None, *, snapshot: str | None = None) -> AsyncSandbox:
        box = await self._opened()
        return self._around(
            await in_thread(partial(box.fork, name, snapshot=snapshot), Sandbox.close)
        )

    stop = _twin(Sandbox.stop)
    reset = _twin(Sandbox.reset)
    info = _twin(Sandbox.info)
    jobs = _twin(Sandbox.jobs)
    processes = _twin(Sandbox.processes)
    tools = _twin(Sandbox.tools, inside=True)
    notebooks = _twin(Sandbox.notebooks, inside=True)
    create_notebook = _twin(Sandbox.create_notebook, inside=True)
    restart_notebook = _twin(Sandbox.restart_notebook, inside=True)
    remove_notebook = _twin(Sandbox.remove_notebook, inside=True)

    read_bytes = _twin(Sandbox.read_bytes, inside=True)
    read_text = _twin(Sandbox.read_text, inside=True)
    write_bytes = _twin(Sandbox.write_bytes, inside=True)
    write_text = _twin(Sandbox.write_text, inside=True)
    stat = _twin(Sandbox.stat, inside=True)
    exists = _twin(Sandbox.exists, inside=True)
    listdir = _twin(Sandbox.listdir, inside=True)
    mkdir = _twin(Sandbox.mkdir, inside=True)
    remove = _twin(Sandbox.remove, inside=True)
    copy_in = _twin(Sandbox.copy_in, inside=True)
    copy_out = _twin(Sandbox.copy_out, inside=True)

    skills = _twin(Sandbox.skills, inside=True)
    read_skill = _twin(Sandbox.read_skill, inside=True)
    add_skill = _twin(Sandbox.add_skill, inside=True)
    remove_skill = _twin(Sandbox.remove_skill, inside=True)
    offload_context = _twin(Sandbox.offload_context, inside=True)
    offload_result = _twin(Sandbox.offload_result, inside=True)
    offload_media = _twin(Sandbox.offload_media, inside=True)
    instructions = _twin(Sandbox.instructions, inside=True)
    add_mcp_servers = _twin(Sandbox.add_mcp_servers)
    remove_mcp_server = _twin(Sandbox.remove_mcp_server)
    mcp_servers = _twin(Sandbox.mcp_servers)
    mcp_tools = _twin(Sandbox.mcp_tools, inside=True)
    allow_host = _twin(Sandbox.allow_host)
    deny_host = _twin(Sandbox.deny_host)
    remove_host_rule = _twin(Sandbox.remove_host_rule)
    host_rules = _twin(Sandbox.host_rules)
    allow_path = _twin(Sandbox.allow_path)
    publish = _twin(Sandbox.publish)
    log = _twin(Sandbox.log)
    on_ask = _twin(Sandbox.on_ask)

    changes = _twin(Sandbox.changes)
    diff = _twin(Sandbox.diff)
    diff_stat = _twin(Sandbox.diff_stat)
    apply = _twin(Sandbox.apply)
    undo = _twin(Sandbox.undo)
    discard = _twin(Sandbox.discard)
    snapshot = _twin(Sandbox.snapshot)
    restore = _twin(Sandbox.restore)
    delete_snapshot = _twin(Sandbox.delete_snapshot)
    snapshots = _twin(Sandbox.snapshots)


class AsyncWorkspace(AsyncSandbox):
    """Workspace for asyncio."""

    name: str

    def __init__(
        self,
        name: str,
        *,
        create: bool = True,
        update: bool = False,
        on_progress: ProgressHandler | None = None,
        **options: Unpack[PolicyOptions],
    ) -> None:
        opener = partial(Workspace, name, create=create, update=update, start=False)
        self._prepare(partial(opener, on_progress=on_progress, **options), name)

    async def delete(self) -> None:
        await in_thread(partial(delete_workspace, self.name))
        await self.close()


async def run_async(
    argv: Sequence[Word],
    *,
    on_output: OutputHandler | None = None,
    on_ask: AskHandler | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """`run` for asyncio."""
    return await follow(await begin(partial(launch, argv, options, False, on_ask), None), on_output)


async def spawn_async(
    argv: Sequence[Word], *, on_ask: AskHandler | None = None, **options: Unpack[RunOptions]
) -> AsyncProcess:
    """`spawn` for asyncio."""
    return await begin(partial(launch, argv, options, True, on_ask), keep=options)

"""Commands, jobs and tools in an open sandbox."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypedDict

from ._base import Base
from ._cells import Display, NotebookInfo
from ._errors import UsageError
from ._job import Job
from ._library import Owned, Terminal, Word, encode, lib, take_json
from ._options import CallOptions, CommandOptions, make_command
from ._process import OutputHandler, Process, follow
from ._request import ProgressHandler, Request
from ._results import (
    Chunk,
    JobInfo,
    ProcessInfo,
    Result,
    ToolReply,
    build,
    make_job_info,
    make_reply,
    notebooks_of_reply,
    result_of_reply,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


BULK_FROM = 4096

ResultHandler = Callable[[Display], object]


class ToolOptions(TypedDict, total=False):
    """For one call of `shell` or `python`."""

    cwd: str | os.PathLike[str] | None
    env: Mapping[str, str] | None
    max_characters: int | None


def route_notices(
    on_progress: ProgressHandler | None,
    on_output: OutputHandler | None,
    on_result: ResultHandler | None,
) -> ProgressHandler | None:
    """One handler for all notices. It returns what theirs do, which a caller may await."""
    if not on_output and not on_result:
        return on_progress

    def route(notice: dict[str, Any]) -> object:
        if "stream" in notice:
            text = notice["text"]
            return on_output and on_output(Chunk(notice["stream"], text.encode(), text))
        if "result" in notice:
            return on_result and on_result(build(Display, notice["result"]))
        return None if "exception" in notice else on_progress and on_progress(notice)

    return route


def tool_arguments(**arguments: object) -> dict[str, object]:
    return {
        name: value.total_seconds() if isinstance(value, timedelta) else value
        for name, value in arguments.items()
        if value is not None
    }


def _to_json(arguments: dict[str, Any]) -> str:
    def path_text(value: object) -> object:
        if isinstance(value, Mapping):
            return dict(value)
        if not isinstance(value, os.PathLike):
            raise TypeError(f"it has no {type(value).__name__}")
        return os.fsdecode(value)

    return json.dumps(arguments, default=path_text, allow_nan=False)


def _take_bulk(arguments: dict[str, Any]) -> tuple[bytes | None, bytes]:
    """Takes out a large `content` or `stdin`, which is slow to write and parse as JSON."""
    for key in ("content", "stdin"):
        if isinstance(text := arguments.get(key), str) and len(text) >= BULK_FROM:
            return key.encode(), arguments.pop(key).encode()
    return None, b""


class Commands(Base):
    def _launch(self, argv: Sequence[Word], options: Mapping[str, Any], duplex: bool) -> Owned:
        with make_command(argv, options, duplex) as command:
            process: Owned = self._call_inside(lib.hutch_start, command)
        return process

    def run(
        self,
        argv: Sequence[Word],
        *,
        on_output: OutputHandler | None = None,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Run a program to its end. `on_output` gets each piece of output as it comes."""
        return follow(self._launch(argv, options, duplex=False), on_output)

    def spawn(self, argv: Sequence[Word], **options: Unpack[CommandOptions]) -> Process:
        """Start a program, to write to it and read from it."""
        return Process(self._launch(argv, options, duplex=True), keep=(self, options))

    def start_job(
        self,
        argv: Sequence[Word],
        *,
        cwd: Word | None = None,
        input: str | bytes | None = None,
        keep_input_open: bool = False,
        terminal: Terminal = None,
        **options: Unpack[CallOptions],
    ) -> Job:
        """Start a program that the workspace looks after, also when this handle is gone."""
        settings = {**options, "cwd": cwd, "input": input, "terminal": terminal}
        with make_command(argv, settings, keep_input_open) as command:
            return Job(self, self._call_inside(lib.hutch_job_start, command))

    def job(self, id: int) -> Job:
        """A job by its number, whoever started it."""
        return Job(self, id)

    def jobs(self) -> list[JobInfo]:
        listing = take_json(self._call(lib.hutch_workspace_processes))
        return [make_job_info(job) for job in listing["jobs"]]

    def processes(self) -> list[ProcessInfo]:
        listing = take_json(self._call(lib.hutch_workspace_processes))
        return [build(ProcessInfo, process) for process in listing["processes"]]

    def tools(self) -> list[dict[str, Any]]:
        """The tools for a model, as MCP lists them, with those of the gateway's servers."""
        tools: list[dict[str, Any]] = json.loads(self._call_inside(lib.hutch_tools).take())
        return tools

    def _ask_tool(
        self, tool: str, arguments: Mapping[str, Any] | str | None, streams: bool = False
    ) -> Request:
        key, bulk = None, b""
        try:
            if not isinstance(arguments, str):
                members = dict(arguments or {})
                key, bulk = _take_bulk(members)
                arguments = _to_json(members)
        except (TypeError, ValueError) as error:
            raise UsageError("usage", f"the arguments of {tool} must be JSON: {error}") from None
        words = encode(tool), encode(arguments), key, bulk, len(bulk), streams
        return Request(self._call_inside(lib.hutch_tool_start_with_text, *words))

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        on_progress: ProgressHandler | None = None,
        on_output: OutputHandler | None = None,
        on_result: ResultHandler | None = None,
    ) -> ToolReply:
        """
        Call a tool with a model's arguments. Its failures are replies, for the model to read. An
        unknown tool raises NotFoundError, and text that is no JSON object raises UsageError.
        `on_output` and `on_result` get the output and a cell's results as they come, uncut.
        """
        request = self._ask_tool(tool, arguments, bool(on_output or on_result))
        return make_reply(request.finish(route_notices(on_progress, on_output, on_result)))

    def shell(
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
        """The `shell` tool. It shortens long output for a model; `run` does not."""
        arguments = tool_arguments(
            command=command, timeout=timeout, stdin=input, persistent=persistent, terminal=terminal
        )
        arguments.update(options)
        return result_of_reply(self.call("shell", arguments, on_output=on_output))

    def python(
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
        """The `python` tool: a script, or with `persistent` or a `notebook`'s name a cell."""
        arguments = tool_arguments(
            code=code, timeout=timeout, stdin=input, persistent=persistent, notebook=notebook
        )
        arguments.update(options)
        reply = self.call("python", arguments, on_output=on_output, on_result=on_result)
        return result_of_reply(reply)

    def _manage_notebooks(self, **arguments: object) -> list[NotebookInfo]:
        return notebooks_of_reply(self.call("notebook", arguments))

    def notebooks(self) -> list[NotebookInfo]:
        return self._manage_notebooks(action="list")

    def create_notebook(
        self,
        name: str,
        *,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Only for a `cwd` or `env` of its own: a cell makes the notebook that it names."""
        self._manage_notebooks(action="create", name=name, cwd=cwd, env=env)

    def restart_notebook(self, name: str = "default") -> None:
        """Drop its variables, and end a cell that runs."""
        self._manage_notebooks(action="restart", name=name)

    def remove_notebook(self, name: str) -> None:
        self._manage_notebooks(action="remove", name=name)

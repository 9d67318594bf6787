"""Commands, jobs and tools in an open sandbox."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ._base import Base
from ._errors import UsageError
from ._job import Job
from ._library import Owned, Word, encode, lib, take_json
from ._options import CallOptions, CommandOptions, make_command
from ._process import OutputHandler, Process, follow
from ._request import ProgressHandler, Request
from ._results import (
    JobInfo,
    ProcessInfo,
    Result,
    ToolReply,
    build,
    make_job_info,
    make_reply,
    result_of_reply,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


def tool_arguments(**arguments: object) -> dict[str, object]:
    return {
        name: value.total_seconds() if isinstance(value, timedelta) else value
        for name, value in arguments.items()
        if value is not None
    }


def _to_json(arguments: Mapping[str, Any]) -> str:
    def path_text(value: object) -> str:
        if not isinstance(value, os.PathLike):
            raise TypeError(f"it has no {type(value).__name__}")
        return os.fsdecode(value)

    return json.dumps(dict(arguments), default=path_text, allow_nan=False)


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
        **options: Unpack[CallOptions],
    ) -> Job:
        """Start a program that the workspace looks after, also when this handle is gone."""
        with make_command(
            argv, {**options, "cwd": cwd, "input": input}, keep_input_open
        ) as command:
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

    def _ask_tool(self, tool: str, arguments: Mapping[str, Any] | str | None) -> Request:
        try:
            text = arguments if isinstance(arguments, str) else _to_json(arguments or {})
        except (TypeError, ValueError) as error:
            raise UsageError("usage", f"the arguments of {tool} must be JSON: {error}") from None
        return Request(self._call_inside(lib.hutch_tool_start, encode(tool), encode(text)))

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        on_progress: ProgressHandler | None = None,
    ) -> ToolReply:
        """
        Call a tool with a model's arguments. Its failures are replies, for the model to read. An
        unknown tool raises NotFoundError, and text that is no JSON object raises UsageError.
        """
        return make_reply(self._ask_tool(tool, arguments).finish(on_progress))

    def shell(
        self, command: str, *, timeout: float | timedelta | None = None, input: str | None = None
    ) -> Result:
        """The `shell` tool. It shortens long output for a model; `run` does not."""
        arguments = tool_arguments(command=command, timeout=timeout, stdin=input)
        return result_of_reply(self.call("shell", arguments))

    def python(
        self,
        code: str,
        *,
        timeout: float | timedelta | None = None,
        input: str | None = None,
        persistent: bool = False,
    ) -> Result:
        """The `python` tool: a script in a warm interpreter, or with `persistent` a cell."""
        arguments = tool_arguments(code=code, timeout=timeout, stdin=input, persistent=persistent)
        return result_of_reply(self.call("python", arguments))

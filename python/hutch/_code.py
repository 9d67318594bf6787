"""A pool's jobs and their results. The fields are those of SandboxFusion's `/run_code`."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ._errors import UsageError
from ._library import to_bytes
from ._results import build
from ._waiting import Seconds, to_seconds


@dataclass(frozen=True)
class CodeJob:
    """
    Source code to compile and run in a fresh sandbox. A limit of None is the default one. `files`
    has the content of each file itself, not base64, and `fetch_files` names those to bring back.
    """

    code: str
    language: str = "python"
    stdin: str | None = None
    compile_timeout: Seconds | None = None
    run_timeout: Seconds | None = None
    memory_limit_MB: int | None = None
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    fetch_files: Sequence[str] = ()


@dataclass(frozen=True)
class StepResult:
    """How the compiler or the program ended. Times are in seconds."""

    status: Literal["Finished", "TimeLimitExceeded", "Error"]
    return_code: int | None
    stdout: str
    stderr: str
    execution_time: float
    cpu_time: float | None = None
    limit: str | None = None
    stdout_truncated: bool = False
    stderr_truncated: bool = False


@dataclass(frozen=True)
class CodeResult:
    """
    "Failed" is the code's doing, and "SandboxError" says nothing about the code. A step that did
    not take place is None. `node` is the id of the Ray node that ran the job.
    """

    status: Literal["Success", "Failed", "SandboxError"]
    message: str = ""
    compile_result: StepResult | None = None
    run_result: StepResult | None = None
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    node: str | None = None
    launch: Literal["warm", "cold"] | None = None

    @property
    def ok(self) -> bool:
        return self.status == "Success"

    @property
    def stdout(self) -> str:
        """The program's, and empty if it did not run."""
        return self.run_result.stdout if self.run_result else ""

    @property
    def stderr(self) -> str:
        """The program's, or the compiler's if the program did not run."""
        step = self.run_result or self.compile_result
        return step.stderr if step else ""


def _members(job: CodeJob) -> dict[str, Any]:
    members = {name: getattr(job, name) for name in CodeJob.__dataclass_fields__}
    members["files"] = {
        os.fspath(name): base64.b64encode(to_bytes(content)).decode()
        for name, content in dict(job.files).items()
    }
    for name in ("compile_timeout", "run_timeout"):
        members[name] = to_seconds(members[name])
    return {name: value for name, value in members.items() if value is not None}


def encode_job(job: CodeJob) -> bytes:
    """Only the library judges the values."""
    if not isinstance(job, CodeJob):
        message = f"a job is a CodeJob, and not a {type(job).__name__}"
        raise UsageError("request", message, "pass hutch.CodeJob(code)")
    try:
        text = json.dumps(_members(job), ensure_ascii=False, allow_nan=False, default=os.fspath)
    except (TypeError, ValueError) as error:
        raise UsageError("request", f"cannot pass this job on: {error}") from None
    # A model may write half a surrogate pair, which should not end a whole batch.
    return text.encode(errors="replace")


def decode_result(reply: bytes, node: str | None = None) -> CodeResult:
    members = json.loads(reply)
    compiled, ran = members["compile_result"], members["run_result"]
    return CodeResult(
        members["status"],
        members["message"],
        compiled and build(StepResult, compiled),
        ran and build(StepResult, ran),
        {name: base64.b64decode(content) for name, content in members["files"].items()},
        node,
        members.get("launch"),
    )

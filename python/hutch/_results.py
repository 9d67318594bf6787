"""What calls return. The fields have the names of the library's JSON."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeVar

from ._cells import CellException, Display, NotebookInfo
from ._errors import CommandError, HutchError, error_from_json, error_to_json

T = TypeVar("T")
Status = Literal["exited", "signaled", "timeout", "limit", "cancelled", "not_started", "refused"]


def build(kind: type[T], members: Mapping[str, Any], **converted: Any) -> T:
    """
    Skips a frozen dataclass's __init__, which is slow beside a short command. So a default must
    be a plain value, and a member that a newer library adds becomes an attribute but no field.
    """
    made = object.__new__(kind)
    made.__dict__.update(members, **converted)
    return made


@dataclass(frozen=True)
class Usage:
    wall_ms: float
    cpu_ms: float
    peak_memory_bytes: int


@dataclass(frozen=True)
class SandboxInfo:
    """What held the command, and what did not."""

    backend: str
    backend_version: str | None
    network: str
    limits: str
    enforced: list[str]
    unenforced: list[str]
    tmpfs: dict[str, int]
    dropped_env: list[str]
    landlock: dict[str, Any] | None = None
    image: dict[str, str] | None = None


@dataclass(frozen=True)
class Denial:
    kind: str
    target: str
    fix: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Image:
    path: str | None
    mime_type: str
    width: int
    height: int
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class KeptChanges:
    """Changes under `cow` or to held paths, for `Workspace(name, start=False)` to apply."""

    name: str
    added: int
    modified: int
    deleted: int
    git: int


@dataclass(frozen=True)
class Result:
    """
    How a command ended. `stdout` is text with U+FFFD for what is not UTF-8, `stdout_data` is the
    same exactly, and `stdout_bytes` counts all that was written, kept or not.
    """

    status: Status
    exit_code: int | None
    signal: int | None
    limit: str | None
    stdout: str
    stderr: str
    stdout_data: bytes = field(repr=False)
    stderr_data: bytes = field(repr=False)
    stdout_bytes: int = field(repr=False)
    stderr_bytes: int = field(repr=False)
    stdout_truncated: bool = field(repr=False)
    stderr_truncated: bool = field(repr=False)
    usage: Usage = field(repr=False)
    sandbox: SandboxInfo | None = field(repr=False)
    denied: list[Denial]
    warnings: list[str]
    error: HutchError | None
    changes: KeptChanges | None = field(default=None, repr=False)
    # From shell() and python() alone.
    files: Sequence[str] = field(default=(), repr=False)
    files_truncated: bool = field(default=False, repr=False)
    images: Sequence[Image] = field(default=(), repr=False)
    stdout_file: str | None = field(default=None, repr=False)
    stderr_file: str | None = field(default=None, repr=False)
    # From python() alone, and all but the first from a cell alone.
    results: Sequence[Display] = field(default=(), repr=False)
    exception: CellException | None = field(default=None, repr=False)
    notebook: str | None = field(default=None, repr=False)
    execution_count: int | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and self.error is None

    @property
    def shell_status(self) -> int:
        """The status with which the `hutch` command would exit."""
        if self.status == "timeout":
            return 124
        if self.error and not self.exit_code:
            return {"not_found": 127, "cannot_execute": 126}.get(self.error.code, 125)
        return 128 + (self.signal or 15) if self.exit_code is None else self.exit_code

    def check(self) -> Result:
        """Raise CommandError unless it is `ok`."""
        if not self.ok:
            raise CommandError(self)
        return self

    def to_dict(self) -> dict[str, Any]:
        """For `json.dumps`: the members of `hutch run --json`, and the tools' without images."""
        members = asdict(self)
        del members["images"]
        members["files"] = list(self.files)
        if self.notebook is None:
            del members["exception"], members["notebook"], members["execution_count"]
            if not self.results:
                del members["results"]
        members["error"] = self.error and error_to_json(self.error)
        for name in ("stdout", "stderr"):
            exact = members.pop(f"{name}_data")
            if exact != members[name].encode():
                members[f"{name}_base64"] = base64.b64encode(exact).decode()
        return members


class _Decoded:
    """Makes a stream's text at its first use, since it can take four times the bytes' memory."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, result: Result | None, _: object = None) -> object:
        if result is None:
            raise AttributeError(self._name)  # as for any field without a default
        text = getattr(result, f"{self._name}_data").decode(errors="replace")
        return vars(result).setdefault(self._name, text)


# Set afterwards, or the dataclass would take them for default values.
for _stream in ("stdout", "stderr"):
    setattr(Result, _stream, _Decoded(_stream))


def make_result(
    members: Mapping[str, Any], stdout: bytes = b"", stderr: bytes = b"", **more: Any
) -> Result:
    walls, error, changes = members["sandbox"], members["error"], members.get("changes")
    return build(
        Result,
        members,
        stdout_data=stdout,
        stderr_data=stderr,
        usage=build(Usage, members["usage"]),
        sandbox=walls and build(SandboxInfo, walls),
        denied=[build(Denial, denial) for denial in members["denied"]],
        error=error and error_from_json(error),
        changes=changes and build(KeptChanges, changes),
        **more,
    )


@dataclass(frozen=True)
class Chunk:
    """A piece of output. A character that two pieces share is in the `text` of the second."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    text: str


@dataclass(frozen=True)
class ToolReply:
    """MCP's CallToolResult: `content` is for the model, and `structured` for a program."""

    content: list[dict[str, Any]]
    structured: Any
    is_error: bool

    @property
    def text(self) -> str:
        return "\n".join(block["text"] for block in self.content if block.get("type") == "text")


def make_reply(members: Mapping[str, Any]) -> ToolReply:
    is_error = bool(members.get("isError"))
    return ToolReply(members.get("content", []), members.get("structuredContent"), is_error)


def result_of_reply(reply: ToolReply) -> Result:
    """The Result of the `shell` or `python` tool, or the reason why there is none."""
    members = reply.structured
    if "status" not in members:
        raise error_from_json(members["error"])

    def output(name: str) -> bytes:
        exact = members.get(f"{name}_base64")
        return base64.b64decode(exact) if exact else str(members[name]).encode()

    blocks = [block for block in reply.content if block["type"] == "image"]
    images = [
        build(Image, image, data=base64.b64decode(block["data"]))
        for image, block in zip(members["images"], blocks)
    ]
    shown: dict[str, Any] = {}
    if "results" in members:
        shown["results"] = [build(Display, result) for result in members["results"]]
    if members.get("exception"):
        shown["exception"] = build(CellException, members["exception"])
    return make_result(members, output("stdout"), output("stderr"), images=images, **shown)


def notebooks_of_reply(reply: ToolReply) -> list[NotebookInfo]:
    if reply.is_error:
        raise error_from_json(reply.structured["error"])
    return [build(NotebookInfo, notebook) for notebook in reply.structured["notebooks"]]


@dataclass(frozen=True)
class JobInfo:
    """`result` has no output, which is in the log. It is None while it runs, or if it was lost."""

    id: int
    command: list[str]
    running: bool
    started: float
    log_bytes: int
    result: Result | None
    pid: int | None = None


def make_job_info(members: Mapping[str, Any]) -> JobInfo:
    return build(JobInfo, members, result=members["result"] and make_result(members["result"]))


@dataclass(frozen=True)
class ProcessInfo:
    pid: int
    parent: int
    state: str
    cpu_ms: float
    memory_bytes: int
    command: list[str]


@dataclass(frozen=True)
class FileInfo:
    name: str
    type: Literal["file", "folder", "link", "other"]
    size: int
    mode: int
    modified: float
    target: str | None


@dataclass(frozen=True)
class WorkspaceInfo:
    """`workdir` and `path` are on the host. A damaged one has only its name, state and error."""

    name: str | None
    state: Literal["running", "starting", "stopped", "damaged"]
    pid: int | None = None
    workdir: str | None = None
    private: bool | None = None
    path: str | None = None
    created: float | None = None
    error: Any = None


@dataclass(frozen=True)
class Skill:
    name: str
    description: str | None
    path: str
    error: str | None = None
    body: str | None = None


@dataclass(frozen=True)
class Change:
    """`before` and `after` have a type, a mode and a size. `renamed_from` is the JSON's `from`."""

    path: str
    status: Literal["added", "deleted", "modified", "renamed", "type_changed"]
    renamed_from: str | None
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    insertions: int | None
    deletions: int | None
    binary: bool
    conflict: Literal["changed", "created", "deleted"] | None
    held: bool
    git: bool


@dataclass(frozen=True)
class Diff:
    """A patch that `git apply` takes, and notes on what a patch cannot say."""

    data: bytes
    notes: list[str]

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return bool(self.data or self.notes)


@dataclass(frozen=True)
class Applied:
    added: int
    modified: int
    deleted: int
    git: int
    held: list[str]
    remaining: int


@dataclass(frozen=True)
class Snapshot:
    tag: str
    created: float

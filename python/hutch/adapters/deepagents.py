"""A deepagents backend: `create_deep_agent(model, backend=HutchSandbox(hutch.Sandbox()))`."""

from __future__ import annotations

import asyncio
import errno
import uuid
from typing import Any

from deepagents.backends.protocol import (
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
    GrepResult,
    LsResult,
    WriteResult,
)
from deepagents.backends.sandbox import BaseSandbox

from .. import AsyncSandbox, CommandError, FileError, Result, Sandbox, UsageError
from ._output import fail_if_cut
from ._text import check_written

MAX_DOWNLOAD = 256 * 1024 * 1024
_SHELL = 'command -v bash >/dev/null && exec bash -c "$1"; exec sh -c "$1"'
_FILE_ERRORS: dict[int | None, str] = {
    errno.ENOENT: "file_not_found",
    errno.EACCES: "permission_denied",
    errno.EPERM: "permission_denied",
    errno.EROFS: "permission_denied",
    errno.EISDIR: "is_directory",
    errno.ENOTDIR: "invalid_path",
}


def _describe_incomplete(path: str, result: Result) -> str:
    cause = result.error.message if result.error else result.limit
    return f"Path '{path}': the listing is incomplete: {cause}"


def _describe(error: FileError | UsageError) -> str:
    if isinstance(error, UsageError):
        if error.code == "closed":
            raise error
        return "invalid_path"
    return _FILE_ERRORS.get(error.errno, error.message)


class HutchSandbox(BaseSandbox):
    """The sandbox stays the caller's to close. `timeout` is for a command that names none."""

    def __init__(self, sandbox: Sandbox, *, timeout: float = 300) -> None:
        self.sandbox = sandbox
        self._timeout = timeout
        self._id = sandbox.name or f"hutch-{uuid.uuid4().hex[:12]}"

    @property
    def id(self) -> str:
        return self._id

    def _call(self, command: str, timeout: int | None) -> dict[str, Any]:
        # To deepagents, 0 is no time-out.
        seconds = self._timeout if timeout is None else timeout or None
        return {
            "argv": ["sh", "-c", _SHELL, "sh", command],
            "timeout": seconds,
            "merge_stderr": True,
        }

    def _translate(self, result: Result) -> ExecuteResponse:
        notes = [f"denied: {denial.kind} {denial.target}" for denial in result.denied]
        if result.limit:
            notes.append(f"the command reached its limit: {result.limit}")
        if result.error:
            notes.append(result.error.message)
        # deepagents parses the output of commands that succeed, so those get no notes.
        said = "" if result.ok else "".join(f"\n[hutch: {note}]" for note in notes)
        return ExecuteResponse(result.stdout + said, result.shell_status, result.stdout_truncated)

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return self._translate(self.sandbox.run(**self._call(command, timeout)))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        twin = AsyncSandbox._around(self.sandbox)
        return self._translate(await twin.run(**self._call(command, timeout)))

    def ls(self, path: str) -> LsResult:
        try:
            return BaseSandbox.ls(_Lister(self), path)
        except CommandError as error:
            return LsResult(error=_describe_incomplete(path, error.result))

    async def als(self, path: str) -> LsResult:
        return await asyncio.to_thread(self.ls, path)

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        try:
            return BaseSandbox.grep(_Lister(self), pattern, path, glob, max_count=max_count)
        except CommandError as error:
            return GrepResult(error=_describe_incomplete(path or ".", error.result))

    async def agrep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        try:
            return await BaseSandbox.agrep(_Lister(self), pattern, path, glob, max_count=max_count)
        except CommandError as error:
            return GrepResult(error=_describe_incomplete(path or ".", error.result))

    def write(self, file_path: str, content: str) -> WriteResult:
        """Through hutch's own tool, so the file keeps its line ends and byte-order mark."""
        if not file_path.startswith("/"):
            return WriteResult(error=f"Failed to write file '{file_path}': invalid_path")
        try:
            reply = self.sandbox.call("write", {"path": file_path, "content": content})
            check_written(file_path, reply)
        except (FileError, UsageError) as error:
            if error.code == "closed":
                raise
            return WriteResult(error=f"Failed to write file '{file_path}': {error.message}")
        return WriteResult(path=file_path)

    async def awrite(self, file_path: str, content: str) -> WriteResult:
        return await asyncio.to_thread(self.write, file_path, content)

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        if not path.startswith("/"):
            return FileUploadResponse(path, "invalid_path")
        try:
            self.sandbox.write_bytes(path, content)
        except (FileError, UsageError) as error:
            return FileUploadResponse(path, _describe(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not path.startswith("/"):
            return FileDownloadResponse(path, error="invalid_path")
        try:
            content = self.sandbox.read_bytes(path, size=MAX_DOWNLOAD + 1)
        except (FileError, UsageError) as error:
            return FileDownloadResponse(path, error=_describe(error))
        if len(content) > MAX_DOWNLOAD:
            return FileDownloadResponse(path, error=f"the file has over {MAX_DOWNLOAD} bytes")
        return FileDownloadResponse(path, content)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]


class _Lister(HutchSandbox):
    """deepagents parses whatever `ls` and `grep` have printed, so a cut list has to raise."""

    def __init__(self, backend: HutchSandbox) -> None:
        super().__init__(backend.sandbox, timeout=backend._timeout)
        self.grep_exclude_dirs = backend.grep_exclude_dirs

    def _translate(self, result: Result) -> ExecuteResponse:
        if result.stdout_truncated or result.limit:
            raise CommandError(fail_if_cut(result))
        return super()._translate(result)

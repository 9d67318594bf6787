"""
An Inspect AI provider: `Task(sandbox="hutch")`, or `sandbox=("hutch", FILE)` with a policy file, a
Dockerfile or a compose file.
"""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
import pwd
from typing import Literal, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from .. import AsyncSandbox, StoppedError
from ._inspect_config import Setting, read_config

WRITE_SCRIPT = 'mkdir -p -- "$(dirname -- "$0")" && cat >"$0"'
# What a file operation may fail with, found by its text in a program's complaint.
FILE_ERRORS = (errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ENOENT, errno.EROFS)


def _check_is_caller(user: str) -> None:
    names = {str(os.geteuid())}
    with contextlib.suppress(KeyError):
        names.add(pwd.getpwuid(os.geteuid()).pw_name)
    if user not in names:
        message = f"without an image, a hutch sandbox has only the caller, and no {user!r}"
        raise SandboxUserUnsupportedError(message)


@sandboxenv(name="hutch")
class HutchSandboxEnvironment(SandboxEnvironment):
    """Each sample gets a sandbox of its own, which ends with the evaluation's process."""

    def __init__(self, box: AsyncSandbox, setting: Setting | None = None) -> None:
        super().__init__()
        self.box = box
        self._setting = setting or Setting(has_image=False)

    @classmethod
    def config_files(cls) -> list[str]:
        return ["compose.yaml", "compose.yml", "docker-compose.yaml", "Dockerfile"]

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        setting = await read_config(config, metadata)
        box = await AsyncSandbox(**setting.options)
        try:
            if setting.cwd:
                await box.run(["mkdir", "-p", "--", setting.cwd], user="0")
        except BaseException:
            await box.close()
            raise
        return {"default": cls(box, setting)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls).box.close()

    def _user(self, user: str | None) -> str | None:
        if user is None or self._setting.has_image:
            return user
        _check_is_caller(user)
        return None

    def _path(self, path: str) -> str:
        return posixpath.join(self._setting.cwd or "", path)

    async def _use_file(
        self, user: str, argv: list[str], file: str, input: bytes | None = None
    ) -> bytes:
        """A sandbox's own file operations have its default user's rights."""
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE + 1
        result = await self.box.run(
            [*argv, file], user=user, input=input, env={"LC_ALL": "C"}, max_output=limit
        )
        if result.ok:
            return result.stdout_data
        said = result.error.message if result.error else result.stderr.strip()
        cause = said.rpartition(": ")[2].lower()
        number = next((n for n in FILE_ERRORS if os.strerror(n).lower() == cause), None)
        raise OSError(number, os.strerror(number), file) if number else OSError(repr(said))

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        try:
            result = await self.box.run(
                cmd,
                input=input,
                cwd=self._path(cwd or "") or None,
                user=self._user(user),
                env=env,
                timeout=timeout or None,
                max_output=limit,
            )
        except StoppedError as error:
            raise SandboxUnavailableError(error.message) from error
        if result.status == "timeout":
            message = f"the command reached its limit: {result.limit}"
            raise SandboxTimeoutError(message, result.stdout + result.stderr, reason="command")
        if result.stdout_truncated or result.stderr_truncated:
            raise OutputLimitExceededError(
                SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, result.stdout + result.stderr
            )
        if result.error and result.error.code == "cannot_execute":
            raise PermissionError(errno.EACCES, result.error.message)
        stderr = result.stderr + (f"{result.error.message}\n" if result.error else "")
        return ExecResult(result.ok, result.shell_status, result.stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        data = contents.encode() if isinstance(contents, str) else contents
        if user := self._user(user):
            await self._use_file(user, ["sh", "-c", WRITE_SCRIPT], self._path(file), data)
        else:
            await self.box.write_bytes(self._path(file), data)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        if user := self._user(user):
            data = await self._use_file(user, ["head", f"-c{limit + 1}", "--"], self._path(file))
        else:
            data = await self.box.read_bytes(self._path(file), size=limit + 1)
        if len(data) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return data.decode() if text else data

    def default_polling_interval(self) -> float:
        return 0.2

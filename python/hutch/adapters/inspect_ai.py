"""An Inspect AI provider: `Task(sandbox="hutch")`, or `sandbox=("hutch", "policy.json")`."""

from __future__ import annotations

import contextlib
import errno
import os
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

from .. import AsyncSandbox, StoppedError, UsageError


def _check_user(user: str | None) -> None:
    names = {None, str(os.geteuid())}
    with contextlib.suppress(KeyError):
        names.add(pwd.getpwuid(os.geteuid()).pw_name)
    if user not in names:
        raise SandboxUserUnsupportedError(f"a hutch sandbox has only the caller, and no {user!r}")


@sandboxenv(name="hutch")
class HutchSandboxEnvironment(SandboxEnvironment):
    """Each sample gets a sandbox of its own, which ends with the evaluation's process."""

    def __init__(self, box: AsyncSandbox) -> None:
        super().__init__()
        self.box = box

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        if config is not None and not isinstance(config, str):
            raise UsageError(
                "usage", "the configuration of a hutch sandbox is a policy file's path"
            )
        # Inspect unpacks the helper for text_editor and its like in /var/tmp.
        return {"default": cls(await AsyncSandbox(policy=config, tmpfs=["/var/tmp"]))}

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
        _check_user(user)
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        try:
            result = await self.box.run(
                cmd,
                input=input,
                cwd=cwd or None,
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
        _check_user(user)
        await self.box.write_bytes(
            file, contents.encode() if isinstance(contents, str) else contents
        )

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
        _check_user(user)
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        data = await self.box.read_bytes(file, size=limit + 1)
        if len(data) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return data.decode() if text else data

    def default_polling_interval(self) -> float:
        return 0.2

"""The library's errors as exceptions. The class follows from the code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._results import Result


class HutchError(Exception):
    """`code` is a stable word, and `fix` is the way out if there is one."""

    def __init__(
        self, code: str, message: str, fix: str | None = None, errno: int | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.fix, self.errno = code, message, fix, errno

    def __str__(self) -> str:
        return f"{self.message}\n  fix: {self.fix}" if self.fix else self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return make_error, (self.code, self.message, self.fix, self.errno)


class PolicyError(HutchError, ValueError):
    """An option is unknown, has a bad value, or cannot hold on this host's files."""


class UsageError(HutchError, ValueError):
    """A call that cannot be right, such as a bad name or one on a closed sandbox."""


class UnavailableError(HutchError):
    """This host cannot build the walls that were asked for. `probe()` says more."""


class NotFoundError(HutchError, LookupError):
    """There is no such workspace, job, snapshot, skill, server or tool."""


class ExistsError(HutchError):
    """The name is taken, or the workspace has another policy."""


class SetupError(HutchError):
    """A `pip`, `npm` or `setup` step failed."""


class StoppedError(HutchError):
    """The sandbox stopped during the call."""


class ConflictError(HutchError):
    """The host has changed a file that was to be applied. `changes()` says which."""


class LostError(HutchError):
    """A node or actor of Ray is gone, and with it a workspace, or a job's last retry."""


class FileError(HutchError, OSError):
    """A file operation failed. It is also FileNotFoundError or the like, as its errno says."""


class CommandError(HutchError):
    """`Result.check()` found that the command did not succeed. The code is its status."""

    def __init__(self, result: Result) -> None:
        cause = result.error
        if cause:
            message = cause.message
        elif result.limit:
            message = f"the command reached its limit: {result.limit}"
        elif result.status == "exited":
            message = f"the command exited with {result.exit_code}"
        elif result.status == "signaled":
            message = f"the command was ended by signal {result.signal}"
        else:
            message = f"the command was {result.status}"
        fixes = [cause.fix] if cause else [denial.fix for denial in result.denied]
        # The output is the sandbox's, and a traceback goes to a terminal: hence repr.
        tail = f"; its stderr ends with {result.stderr[-500:]!r}" if result.stderr else ""
        super().__init__(result.status, message + tail, next(iter(fixes), None))
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return CommandError, (self.result,)


_CODES: dict[type[HutchError], str] = {
    PolicyError: "policy policy_file source_replaced",
    UsageError: "usage bad_name bad_argument not_cow closed too_large request",
    UnavailableError: "user_namespace pid_namespace network_namespace uts_namespace procfs "
    "seccomp landlock bwrap idmap unenforceable installation node",
    NotFoundError: "no_workspace no_job no_snapshot no_undo no_skill no_server no_notebook "
    "no_image no_user unknown_tool",
    ExistsError: "exists",
    SetupError: "setup",
    StoppedError: "stopped sandbox_ended",
    ConflictError: "conflict",
    LostError: "workspace_lost job_lost worker_lost",
}
# A traceback names the module, and callers should not learn to import this one.
for _kind in (HutchError, *HutchError.__subclasses__()):
    _kind.__module__ = "hutch"

_CLASSES = {code: kind for kind, codes in _CODES.items() for code in codes.split()}
_FILE_CLASSES: dict[type[OSError], type[HutchError]] = {OSError: FileError}


def _file_class(errno: int | None) -> type[HutchError]:
    builtin = type(OSError(errno, ""))
    if builtin not in _FILE_CLASSES:
        members = {"__module__": "hutch"}
        _FILE_CLASSES[builtin] = type(builtin.__name__, (FileError, builtin), members)
    return _FILE_CLASSES[builtin]


def make_error(
    code: str, message: str, fix: str | None = None, errno: int | None = None
) -> HutchError:
    kind = _file_class(errno) if code == "file" else _CLASSES.get(code, HutchError)
    return kind(code, message, fix, errno)


def error_from_json(error: dict[str, Any]) -> HutchError:
    return make_error(error["code"], error["message"], error.get("fix"))


def error_to_json(error: HutchError) -> dict[str, Any]:
    return {"code": error.code, "message": error.message, "fix": error.fix}

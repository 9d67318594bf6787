"""
A sandbox for the code that an LLM agent writes.

    hutch.run(["pytest", "-q"], timeout=60).exit_code
    with hutch.Sandbox(workdir="data", memory="2G") as box:
        box.python("print(1)").stdout
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from ._cells import CellException, Display, NotebookInfo
from ._changes import Undone, undo
from ._errors import (
    CommandError,
    ConflictError,
    ExistsError,
    FileError,
    HutchError,
    LostError,
    NotFoundError,
    PolicyError,
    SetupError,
    StoppedError,
    UnavailableError,
    UsageError,
)
from ._job import Job
from ._library import lib as _lib
from ._options import CommandOptions, PolicyOptions, RunOptions
from ._process import Process
from ._results import (
    Applied,
    Change,
    Chunk,
    Denial,
    Diff,
    FileInfo,
    Image,
    JobInfo,
    KeptChanges,
    ProcessInfo,
    Result,
    SandboxInfo,
    Skill,
    Snapshot,
    ToolReply,
    Usage,
    WorkspaceInfo,
)
from ._sandbox import (
    Sandbox,
    Workspace,
    delete_workspace,
    explain,
    policy_schema,
    probe,
    run,
    spawn,
    workspaces,
)

# These are loaded at their first use, since asyncio alone takes longer than all the rest.
_LAZY = {
    "AsyncJob": "._async_process",
    "AsyncManager": "._async_manager",
    "AsyncProcess": "._async_process",
    "AsyncSandbox": "._async_sandbox",
    "AsyncWorkspace": "._async_sandbox",
    "BasePool": "._base_pool",
    "CodeJob": "._code",
    "CodeResult": "._code",
    "Manager": "._manager",
    "Pool": "._pool",
    "StepResult": "._code",
    "run_async": "._async_sandbox",
    "spawn_async": "._async_sandbox",
}

if TYPE_CHECKING:
    from ._async_manager import AsyncManager
    from ._async_process import AsyncJob, AsyncProcess
    from ._async_sandbox import AsyncSandbox, AsyncWorkspace, run_async, spawn_async
    from ._base_pool import BasePool
    from ._code import CodeJob, CodeResult, StepResult
    from ._manager import Manager
    from ._pool import Pool
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_import_module(_LAZY[name], __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})


__version__: str = _lib.hutch_version().decode()

__all__ = [
    "Applied",
    "AsyncJob",
    "AsyncManager",
    "AsyncProcess",
    "AsyncSandbox",
    "AsyncWorkspace",
    "BasePool",
    "CellException",
    "Change",
    "Chunk",
    "CodeJob",
    "CodeResult",
    "CommandError",
    "CommandOptions",
    "ConflictError",
    "Denial",
    "Diff",
    "Display",
    "ExistsError",
    "FileError",
    "FileInfo",
    "HutchError",
    "Image",
    "Job",
    "JobInfo",
    "KeptChanges",
    "LostError",
    "Manager",
    "NotFoundError",
    "NotebookInfo",
    "PolicyError",
    "PolicyOptions",
    "Pool",
    "Process",
    "ProcessInfo",
    "Result",
    "RunOptions",
    "Sandbox",
    "SandboxInfo",
    "SetupError",
    "Skill",
    "Snapshot",
    "StepResult",
    "StoppedError",
    "ToolReply",
    "UnavailableError",
    "Undone",
    "Usage",
    "UsageError",
    "Workspace",
    "WorkspaceInfo",
    "delete_workspace",
    "explain",
    "policy_schema",
    "probe",
    "run",
    "run_async",
    "spawn",
    "spawn_async",
    "undo",
    "workspaces",
]

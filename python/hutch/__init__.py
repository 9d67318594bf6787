"""
A sandbox for the code that an LLM agent writes.

    hutch.run(["pytest", "-q"], timeout=60).exit_code
    with hutch.Sandbox(workdir="data", memory="2G") as box:
        box.python("print(1)").stdout
"""

from ._async_manager import AsyncManager
from ._async_process import AsyncJob, AsyncProcess
from ._async_sandbox import AsyncSandbox, AsyncWorkspace, run_async, spawn_async
from ._base_pool import BasePool
from ._changes import Undone, undo
from ._code import CodeJob, CodeResult, StepResult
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
from ._manager import Manager
from ._options import CommandOptions, PolicyOptions, RunOptions
from ._pool import Pool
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

__version__: str = _lib.hutch_version().decode()

__all__ = [
    "Applied",
    "AsyncJob",
    "AsyncManager",
    "AsyncProcess",
    "AsyncSandbox",
    "AsyncWorkspace",
    "BasePool",
    "Change",
    "Chunk",
    "CodeJob",
    "CodeResult",
    "CommandError",
    "CommandOptions",
    "ConflictError",
    "Denial",
    "Diff",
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

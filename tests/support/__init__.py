"""What the test suites share."""

from .desk import Desk
from .host import BUILD, PYTHON, REPOSITORY, SYSTEM_PATH, User, need, scratch_folder
from .process import (
    PATIENCE,
    Done,
    Job,
    descendants,
    is_readable,
    is_running,
    proc_text,
    processes_naming,
    status_of,
    wait_until,
)
from .terminal import Terminal

__all__ = [
    "BUILD",
    "PATIENCE",
    "PYTHON",
    "REPOSITORY",
    "SYSTEM_PATH",
    "Desk",
    "Done",
    "Job",
    "Terminal",
    "User",
    "descendants",
    "is_readable",
    "is_running",
    "need",
    "proc_text",
    "processes_naming",
    "scratch_folder",
    "status_of",
    "wait_until",
]

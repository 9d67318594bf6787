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
    processes_naming,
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
    "processes_naming",
    "scratch_folder",
    "wait_until",
]

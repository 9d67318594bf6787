"""Which program is the calling interpreter, and where its code lies."""

from __future__ import annotations

import os
import sys


def _candidates() -> list[str]:
    # In a frozen or embedded build, sys.executable is the application, or nothing. `site` is
    # not asked: such builds often lack it, and the library reads the environment's files itself.
    executable = getattr(sys, "executable", None) or ""
    is_python = os.path.basename(executable).startswith(("python", "pypy"))
    found = [executable] if is_python and not getattr(sys, "frozen", False) else []
    version = f"python{sys.version_info[0]}.{sys.version_info[1]}"
    return [*found, os.path.join(getattr(sys, "prefix", ""), "bin", version)]


def calling_interpreter() -> str | None:
    """Its path, or None if it has no program that could be started again."""
    for path in _candidates():
        if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.X_OK):
            # The last link is kept, because it is what makes a venv's interpreter the venv's.
            folder, name = os.path.split(path)
            return os.path.join(os.path.realpath(folder), name)
    return None


def own_folders() -> list[str]:
    """This package and its venv or conda environment, whose code the caller runs unconfined."""
    prefix = getattr(sys, "prefix", "")
    marks = (os.path.join(prefix, name) for name in ("pyvenv.cfg", "conda-meta"))
    folders = [prefix] if os.path.isabs(prefix) and any(map(os.path.exists, marks)) else []
    return [os.path.realpath(folder) for folder in (*folders, os.path.dirname(__file__))]

"""What AgentScope's workspace needs of the host: its folders, and uv."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
import stat
import sysconfig

from .._library import Word

CACHES = ".agentscope-bwrap-cache"  # where BubblewrapWorkspace has them, so they carry over
PROGRAMS = "/hutch/agentscope"
logger = logging.getLogger("hutch")


def absolute_folder(name: str, path: Word | None) -> str | None:
    """A blank path is a setting that was left empty, and must not pass for the current folder."""
    if path is None:
        return None
    if not os.fsdecode(path).strip():
        raise ValueError(f"{name} must not be empty")
    return os.path.abspath(os.fsdecode(path))


def check_port(port: object) -> None:
    if port is not None and (type(port) is not int or not 1 <= port <= 65535):
        raise ValueError("gateway_port must be None or an integer from 1 to 65535")


def make_cache_beside(workdir: str) -> str | None:
    """The lasting cache of a workdir. None if its parent folder offers no safe place for one."""
    real = os.path.realpath(workdir)
    caches = os.path.join(os.path.dirname(real), CACHES)
    try:
        os.makedirs(caches, mode=0o700, exist_ok=True)
        info = os.lstat(caches)
        # In a folder such as /tmp, somebody else may have made it first.
        if not stat.S_ISDIR(info.st_mode) or info.st_uid != os.geteuid() or info.st_mode & 0o022:
            raise PermissionError(f"{caches} is not a folder of your own")
    except OSError as error:
        logger.warning("the package cache will not be kept; give host_cache_dir: %s", error)
        return None
    return os.path.join(caches, hashlib.blake2b(os.fsencode(real), digest_size=16).hexdigest())


def uv_mounts() -> list[tuple[str, str]]:
    """The `agentscope` extra installs uv beside the interpreter, which may not be on PATH."""
    places = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    found = {name: shutil.which(name, path=places) for name in ("uv", "uvx")}
    return [(os.path.realpath(path), f"{PROGRAMS}/{name}") for name, path in found.items() if path]


class Sources:
    """
    The sandbox keeps the folders that it has mounted, whatever happens to their names. Once the
    host has put another in the place of one, all writes would go to the old one unseen.
    """

    def __init__(self, **folders: Word | None) -> None:
        self._mounted = {name: (path, os.stat(path)) for name, path in folders.items() if path}

    def check(self) -> None:
        for name, (path, mounted) in self._mounted.items():
            try:
                if os.path.samestat(os.stat(path), mounted):
                    continue
            except OSError:
                pass
            raise RuntimeError(
                f"{name} {os.fsdecode(path)} was removed or replaced since the workspace was "
                "opened; close it and initialize it again"
            )

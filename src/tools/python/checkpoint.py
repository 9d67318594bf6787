"""A sleeping fork of the notebook, from which a restore brings its variables back.

checkpoint.h has the keeper's side. This part comes before notebook.py.
"""

import contextlib
import fcntl
import os
import signal
import stat
import sys
import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from fresh import Channel

SPARE, RESUMED, FORKED = 3, 14, 15
NO_FILE = ("/dev/zero", "/dev/shm/", "/memfd:", "/SYSV")  # shared memory, in /proc/self/maps


class OpenFile(NamedTuple):
    fd: int
    path: str  # empty for a file without a name, which stays open
    flags: int
    offset: int
    inode: int


def wakes_an_event_loop(fd: int) -> bool:
    """asyncio keeps a pair of non-blocking sockets that lead nowhere else."""
    import _socket

    if os.get_blocking(fd):
        return False
    socket = _socket.socket(fileno=fd)
    try:
        return bool(socket.getsockname() == socket.getpeername() == "")
    except OSError:
        return False
    finally:
        socket.detach()


def stale_mappings() -> "set[str]":
    """The files that are mapped shared, and have been replaced since."""
    stale = set()
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        for _, rights, _, _, inode, *name in (line.rstrip("\n").split(None, 5) for line in maps):
            path = "".join(name).removesuffix(" (deleted)")
            is_file = rights.endswith("s") and path.startswith("/") and not path.startswith(NO_FILE)
            if is_file and not (os.path.exists(path) and os.stat(path).st_ino == int(inode)):
                stale.add(path)
    return stale


class Resources:
    """
    What a fork shares with the notebook that runs on. Kept open, a socket would hold its port and a
    pipe would never end. So a checkpoint lets go of them all, and files are opened again by name.
    """

    def __init__(self, own: "tuple[int, ...]") -> None:
        """Before the fork. It takes no note of the descriptors in `own`."""
        self.files: list[OpenFile] = []
        self.connections = 0
        self.shared: list[int] = []
        self.folder = ""
        with contextlib.suppress(OSError):
            self.folder = os.getcwd()
        for fd in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                if fd > 2 and fd not in own and self.note(fd):
                    self.shared.append(fd)

    def let_go(self) -> None:
        dead = os.open("/dev/null", os.O_PATH)  # it keeps the number taken, and every use fails
        for fd in self.shared:
            os.dup2(dead, fd, os.get_inheritable(fd))
        os.close(dead)

    def note(self, fd: int) -> bool:
        """Returns whether to let go of it."""
        info, flags = os.fstat(fd), fcntl.fcntl(fd, fcntl.F_GETFL)
        path = os.readlink(f"/proc/self/fd/{fd}")
        if stat.S_IFMT(info.st_mode) in (stat.S_IFREG, stat.S_IFDIR) and path.startswith("/"):
            offset = 0 if flags & os.O_PATH else os.lseek(fd, 0, os.SEEK_CUR)
            self.files.append(
                OpenFile(fd, path if info.st_nlink else "", flags, offset, info.st_ino)
            )
            return info.st_nlink > 0
        is_lost = stat.S_ISFIFO(info.st_mode) or path.startswith(("/dev/pts/", "/dev/ptmx"))
        is_lost |= stat.S_ISSOCK(info.st_mode) and not wakes_an_event_loop(fd)
        self.connections += is_lost
        return is_lost

    def reopen(self, file: OpenFile) -> bool:
        """Returns whether it is the same file as before."""
        try:
            if file.path:
                fd = os.open(file.path, file.flags & ~os.O_TMPFILE)
                os.dup2(fd, file.fd, os.get_inheritable(file.fd))
                os.close(fd)
            if not file.flags & os.O_PATH:
                os.lseek(file.fd, file.offset, os.SEEK_SET)
            return os.fstat(file.fd).st_ino == file.inode
        except OSError:
            return False

    def take_back(self) -> str:
        """Returns what the next cell must be told."""
        replaced = sorted({file.path for file in self.files if not self.reopen(file)})
        stale = sorted(stale_mappings())
        lost = []
        try:
            os.chdir(self.folder)
        except OSError:
            lost.append("the current folder is gone")
        if self.connections:
            lost.append("sockets and pipes are closed")
        if replaced:
            lost.append(f"a database or a lock on {', '.join(replaced[:5])} must be opened again")
        if stale:
            lost.append(f"a memory map of {', '.join(stale[:5])} no longer shows that file")
        return f"the restore brought back the variables, but {'; '.join(lost)}" if lost else ""


def await_adoption(channel: "Channel") -> None:
    """The init makes this process a command of its own, and sends it new streams."""
    channel.send(SPARE, os.getpid().to_bytes(8, sys.byteorder))
    channel.take(1)
    for stream, fd in enumerate(channel.fds):
        os.dup2(fd, stream)
        os.close(fd)
    channel.fds.clear()


class Checkpoints:
    def __init__(self, fork_orphan: "Callable[[], bool]") -> None:
        self.fork_orphan = fork_orphan
        self.children: list[int] = []

    def reap(self) -> None:
        for child in self.children[:]:
            with contextlib.suppress(ChildProcessError):
                if os.waitpid(child, os.WNOHANG)[0] == 0:
                    continue
            self.children.remove(child)

    def make(self, channel: "Channel") -> "Channel | None":
        """Returns None in the notebook that goes on, and the new channel in each restored one."""
        own = type(channel)(channel.fds.pop())
        random = sys.modules.get("random")
        dice = random and hasattr(random, "getstate") and random.getstate()  # a fork reseeds it
        resources = None
        # A cell's signal handlers must not run in the fork.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with contextlib.suppress(OSError):
            resources = self.fork(channel, own)
        resumed = self.sleep(own, resources) if resources else None
        if resumed and random and dice:
            random.setstate(dice)
        own.socket.close()
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        return resumed

    def fork(self, channel: "Channel", own: "Channel") -> "Resources | None":
        """Returns them in the child. This is all of a checkpoint that a snapshot waits for."""
        resources = Resources((channel.socket.fileno(), own.socket.fileno()))
        wait_end, go_end = os.pipe()
        with open(wait_end, "rb", 0) as waiting, open(go_end, "wb", 0) as going:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of a fork with threads
                child = os.fork()
            if child == 0:
                try:
                    resources.let_go()
                except OSError:
                    os._exit(1)
                return resources
            self.children.append(child)
            going.close()
            if resources.shared:
                waiting.read()
        # Counted after the fork, at which OpenBLAS ends its own.
        own.send(FORKED, len(os.listdir("/proc/self/task")).to_bytes(8, sys.byteorder))
        return None

    def sleep(self, own: "Channel", resources: Resources) -> "Channel":
        """Returns in a further fork, so that one snapshot can be restored many times."""
        try:
            self.children.clear()
            own.receive()
            self.leave_parent()
            await_adoption(own)
            resumed = self.await_restore(own)
            await_adoption(resumed)
            resumed.send(RESUMED, resources.take_back().encode(errors="replace"))
        except BaseException:
            os._exit(1)  # without the notebook's atexit functions, which may delete its files
        return resumed

    def leave_parent(self) -> None:
        parent = os.getpid()
        if os.fork():
            os._exit(0)
        os.setsid()
        while os.getppid() == parent:
            time.sleep(0.001)

    def await_restore(self, own: "Channel") -> "Channel":
        while True:
            own.receive()
            fd = own.fds.pop()
            with contextlib.suppress(OSError):
                if self.fork_orphan():
                    return type(own)(fd)
            os.close(fd)

"""The warm interpreter behind the python tool. protocol.h describes its messages.

It runs inside the sandbox, as `python3 - SCRATCH [MODULE...]`, on any CPython from 3.9 on. For
each order it forks a spare, which waits for a script and then runs it as a new interpreter would.
Started with -c instead, it runs one script itself. It follows fresh.py and displays.py in one
program.
"""

import _frozen_importlib_external as importing
import _signal  # type: ignore[import-not-found]
import os
import sys
import time
from posix import _exit, closerange, getpid, kill, write  # a script may patch `os`
from posix import open as open_fd

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from displays import Displays
    from fresh import (
        Channel,
        Ending,
        Freshness,
        name_script,
        new_main,
        preload,
        rehearse,
        reseed,
        settle,
        stamp,
        warm_caches,
    )

READY, ORDER, SPARE, SCRIPT, VERDICT = range(1, 6)
CHECK_FIRST, KEEP_CHANNEL = 1, 2

SCRATCH, *PRELOAD = sys.argv[1:]
displays = Displays()


def cache_only_settled_sources() -> None:
    """
    A .pyc file knows its source by size and by whole seconds. An agent can edit a module twice in
    one second, so none is written for a source that has only just changed.
    """
    cache = getattr(importing.SourceFileLoader, "_cache_bytecode", None)

    def write_if_settled(loader: object, source: str, *rest: object) -> None:
        now = stamp(source)
        if cache and now and time.time_ns() - now[0] > 2_000_000_000:
            cache(loader, source, *rest)

    importing.SourceFileLoader._cache_bytecode = write_if_settled  # type: ignore[attr-defined]


def remove_old_scripts() -> None:
    try:
        names = os.listdir(SCRATCH)
    except OSError:
        return
    for name in names:
        number = name.removeprefix("script-").removesuffix(".py")
        if number.isdecimal() and not is_running(int(number)):
            try:  # noqa: SIM105
                os.unlink(f"{SCRATCH}/{name}")
            except OSError:
                pass


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError):
        return False
    return True


def save_script(path: str, source: bytes) -> None:
    """Tracebacks, inspect and multiprocessing read the file. Without room, it still runs."""
    try:
        if not os.access(SCRATCH, os.F_OK):
            os.makedirs(SCRATCH, exist_ok=True)
        with open(path, "wb", buffering=0) as file:
            file.write(source)
    except OSError:
        pass


def fork_orphan() -> bool:
    """Returns True in a new process whose parent is the init, which can therefore adopt it."""
    wait_end, go_end = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            is_spare = os.fork() == 0
        except OSError:
            is_spare = False
        if not is_spare:
            os._exit(0)
    else:
        try:  # noqa: SIM105
            os.waitpid(child, 0)
        except ChildProcessError:  # a notebook may ignore SIGCHLD
            pass
    os.close(go_end)
    if child == 0:
        os.setsid()
        os.read(wait_end, 1)
    os.close(wait_end)
    return child == 0


def serve(control: Channel) -> Channel:
    """Returns only in a spare."""
    while True:
        control.receive()
        fd = control.fds.pop()
        if fork_orphan():
            control.socket.close()
            return Channel(fd)
        os.close(fd)
        remove_old_scripts()


def pass_on(channel: Channel, flags: int, namespace: "dict[str, object]") -> None:
    if flags & KEEP_CHANNEL:
        namespace.update(channel=channel, displays=displays, fork_orphan=fork_orphan)
    else:
        displays.open_for_script(channel)


def make_announcer() -> "Callable[[int], NoReturn]":
    """An exit that the init can report at once. See call_announced_exit in the init's call.h."""
    pid, path = getpid(), "/proc/self/comm"

    def announce_exit(status: int) -> "NoReturn":
        try:
            if getpid() == pid:
                write(open_fd(path, 1), b"hutch-exit %d" % status)
                closerange(0, 256)  # so that locks and ports are free when the call returns
                kill(pid, _signal.SIGSTOP)
        finally:
            _exit(status)

    save_script(path, b"python3")  # a rehearsal, of that function and of the path's look-up
    return announce_exit


def await_script(
    channel: Channel, namespace: "dict[str, object]", freshness: Freshness, ending: Ending
) -> bytes:
    """The check and the saving overlap with the keeper's talk to the monitor and the init."""
    announce_exit = make_announcer()
    channel.send(SPARE, getpid().to_bytes(8, sys.byteorder))
    request = channel.receive()
    flags, source = request[0], request[1:]
    is_fresh = not flags & CHECK_FIRST or freshness.holds()
    channel.send(VERDICT, bytes([is_fresh]))
    if not is_fresh:
        _exit(0)
    save_script(sys.argv[0], source)
    warm_caches(ending)

    if channel.take(1) == b"\1":
        ending.exit = announce_exit  # type: ignore[assignment]
    for stream, fd in enumerate(channel.fds):
        os.dup2(fd, stream)
        os.close(fd)
    channel.fds.clear()
    pass_on(channel, flags, namespace)
    return source


def start_cold(channel: Channel) -> "tuple[bytes, dict[str, object], Ending]":
    ending = Ending(False)
    ending.may_be_quick = False
    namespace = new_main()
    remove_old_scripts()
    name_script(namespace, f"{SCRATCH}/script-{os.getpid()}.py")
    request = channel.receive()
    save_script(sys.argv[0], request[1:])
    pass_on(channel, request[0], namespace)
    return request[1:], namespace, ending


def start() -> "tuple[bytes, dict[str, object], Ending]":
    control = Channel(3)
    freshness = Freshness()
    cache_only_settled_sources()
    sys.meta_path.insert(0, displays)
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, os.getcwd())
    if sys.argv[0] == "-c":
        return start_cold(control)
    problems = preload(PRELOAD)
    ending = Ending(bool(PRELOAD))
    freshness.note_modules()
    namespace = new_main()
    settle(freshness, ending, bool(PRELOAD))
    control.send(READY, "\n".join(problems).encode(errors="replace"))

    channel = serve(control)
    name_script(namespace, f"{SCRATCH}/script-{os.getpid()}.py")
    reseed()
    rehearse(freshness, ending)
    return await_script(channel, namespace, freshness, ending), namespace, ending


# Not in a function, so that a script has only this one frame of ours above it.
source, namespace, ending = start()
uncaught = None
try:
    exec(compile(source, str(namespace["__file__"]), "exec", dont_inherit=True), namespace)
except BaseException as error:
    uncaught = error
del namespace
ending.leave(uncaught)

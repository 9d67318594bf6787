"""The warm launcher, as `python3 - [MODULE...]`. It follows fresh.py in one program.

It runs in a sandbox with the jobs' view, and never sees a job: the C half, in
src/helper/warm, returns here only in a process that is already behind a job's walls.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from fresh import Channel, Ending, Freshness, name_script, new_main, preload, reseed, settle

PRELOAD = sys.argv[1:]
CONTROL = 3
JOB_FOLDER = "/tmp/job"  # as in runner/config.h
READY = 4  # MESSAGE_READY of wire/protocol.h


class Library:
    """The C half. Its calls keep the interpreter's lock, so a fork finds it held."""

    def __init__(self, control: "Channel") -> None:
        known = set(sys.modules)
        import ctypes

        control.send(READY)
        control.receive()
        fd = control.fds.pop()
        library = ctypes.PyDLL(f"/proc/self/fd/{fd}")
        os.close(fd)
        self.serve, self.words = library.hutch_warm_serve, library.hutch_warm_words
        self.words.restype = library.hutch_warm_prepare.restype = ctypes.c_char_p
        self.before_fork = ctypes.pythonapi.PyOS_BeforeFork
        self.in_parent = ctypes.pythonapi.PyOS_AfterFork_Parent
        self.in_child = ctypes.pythonapi.PyOS_AfterFork_Child
        if problem := library.hutch_warm_prepare():
            sys.exit(os.fsdecode(problem))
        # A job may bring a types.py or struct.py of its own.
        self.modules = [sys.modules.pop(name) for name in set(sys.modules) - known]

    def await_command(self, last_spent_id: int, freshness: "Freshness") -> "list[str]":
        """Returns only in a job. An order that is left unanswered has the host start us anew."""
        while True:
            self.before_fork()
            if self.serve(last_spent_id):
                self.in_child()
                words: list[str] = self.words().decode().split("\n")
                return words
            self.in_parent()
            if not freshness.holds():
                os._exit(0)


def leave_anchor() -> None:
    """
    Goes on in a child. That has no thread but this one, and libraries have had their fork handlers
    run. The parent keeps the sandbox standing, so that jobs outlive a launcher that has ended.
    """
    if os.fork():
        os.close(CONTROL)
        os.wait()
        os.read(os.pipe()[0], 1)


def shared_between_forks() -> "str | None":
    """Anything through which two forks of this process could reach each other."""
    if len(os.listdir("/proc/self/task")) > 1:
        return "a thread that restarts in every fork"
    for fd in map(int, os.listdir("/proc/self/fd")):
        if fd > CONTROL and os.path.lexists(f"/proc/self/fd/{fd}"):
            return os.readlink(f"/proc/self/fd/{fd}") + " open"
    with open("/proc/self/smaps", "rb") as mappings:
        if any(line.startswith(b"VmFlags:") and b" sh " in line for line in mappings):
            return "shared memory"
    return None


def start_afresh(words: "list[str]") -> "NoReturn":
    """For what only a new interpreter does right."""
    try:
        os.execvp(words[0], words)
    finally:
        # An exit status would count as the job's. One that is killed is run again, at last cold.
        os.kill(os.getpid(), 9)


def read_script(words: "list[str]") -> bytes:
    """
    A file of plain UTF-8 in the current folder; the interpreter has its own ways with all else.
    Each kind of object that a fork touches costs it copied pages, so this uses no file object.
    """
    try:
        fd = os.open(words[1], os.O_RDONLY | os.O_NOFOLLOW)
        source = os.pread(fd, os.lseek(fd, 0, os.SEEK_END), 0)
        os.close(fd)
        if "/" not in words[1] and 0 not in source and (source.isascii() or source.decode()):
            return source
    except (OSError, ValueError):
        pass
    return start_afresh(words)


def enter_folder(folder: str, words: "list[str]", freshness: "Freshness") -> None:
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, folder)
    if freshness.names and any(
        name.partition(".")[0] in freshness.names for name in os.listdir(folder)
    ):
        start_afresh(words)


def enter_job(
    words: "list[str]", namespace: "dict[str, object]", freshness: "Freshness"
) -> "bytes | None":
    folder = os.getcwd()
    if folder != JOB_FOLDER:
        os.environ["PWD"] = folder
    source = None if words[1] == "-m" else read_script(words)
    enter_folder(folder, words, freshness)
    if source is not None:
        name_script(namespace, f"{folder}/{words[1]}")
    sys.argv[:] = words[1:]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[1:] = words[1:]
    return source


def rehearse_entry(freshness: "Freshness") -> None:
    """
    The interpreter specialises code that has run, and the linker binds a function at its first
    call. In a fork, each of those is a write to a page that must then be copied. Jobs' own /tmp
    covers the folder that this makes.
    """
    search_path = sys.path[:]
    os.makedirs(JOB_FOLDER, exist_ok=True)
    os.chdir(JOB_FOLDER)
    os.close(os.open("-", os.O_CREAT))
    for _ in range(10):
        enter_job(["", "-"], {}, freshness)
    sys.path[:] = search_path
    os.chdir("/")


def start() -> "tuple[bytes | None, dict[str, object], Ending]":
    """Returns only in a job, with the script, or with None for `-m`."""
    control = Channel(CONTROL)
    library = Library(control)
    freshness = Freshness()
    problems = preload(PRELOAD)
    ending = Ending(bool(PRELOAD))
    freshness.note_modules()
    last_spent_id = os.getpid()
    leave_anchor()
    if shared := shared_between_forks():
        print(f"Python has {shared} once it has started, which jobs would share", file=sys.stderr)
        os.kill(os.getppid(), 9)
        os._exit(1)
    namespace = new_main()
    os.environ["PWD"] = JOB_FOLDER
    if not PRELOAD:  # which may have put files there, and makes forks slow anyway
        rehearse_entry(freshness)
    settle(freshness, ending, bool(PRELOAD))
    # Freeing them in a fork would write to the page of each object that they hold.
    ending.kept = ending.kept, library, control, problems
    control.send(READY, "\n".join(problems).encode(errors="replace"))
    control.socket.detach()

    words = library.await_command(last_spent_id, freshness)
    try:
        reseed()
        return enter_job(words, namespace, freshness), namespace, ending
    except BaseException:
        # The fault is ours or a preloaded module's, and none of the job's code has run yet.
        return start_afresh(words)


# Not in a function, so that a script has only this one frame of ours above it.
source, namespace, ending = start()
uncaught = None
try:
    if source is None:
        __import__("runpy")._run_module_as_main(sys.argv.pop(1))
    else:
        exec(compile(source, str(namespace["__file__"]), "exec", dont_inherit=True), namespace)
except BaseException as error:
    uncaught = error
del namespace
ending.leave(uncaught)

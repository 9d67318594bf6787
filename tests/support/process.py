"""Processes that a test started, and waiting for things to happen."""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from .host import syscall_number

LIBC = ctypes.CDLL(None)
PATIENCE = int(
    os.environ.get("HUTCH_TEST_PATIENCE", "60")
)  # seconds; only a failing test ever waits this long


def wait_until(condition, what="the condition", seconds=PATIENCE):
    """Return the first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.005)
    return value


def proc_text(pid, name):
    """A file of a process in /proc; empty once it is gone, as any that was just listed may be."""
    try:
        return os.fsdecode(Path(f"/proc/{pid}/{name}").read_bytes())
    except OSError:
        return ""


def status_of(pid):
    """The fields of a process's status; none once it is gone."""
    fields = (line.partition(":") for line in proc_text(pid, "status").split("\n") if line)
    return {name: value.strip() for name, _, value in fields}


def is_running(pid):
    return status_of(pid).get("State", "X")[0] not in "ZX"


def processes_naming(text):
    """The host's pids of the live processes whose command line holds the text."""
    found = []
    for entry in Path("/proc").iterdir():
        with contextlib.suppress(OSError):
            if entry.name.isdigit() and os.fsencode(text) in (entry / "cmdline").read_bytes():
                found.append(int(entry.name))
    return found


def descendants(pid):
    """The host's pids of everything beneath a process, parents first."""
    children = {}
    for entry in Path("/proc").iterdir():
        with contextlib.suppress(OSError, ValueError, IndexError):
            parent = int((entry / "stat").read_bytes().rpartition(b") ")[2].split()[1])
            children.setdefault(parent, []).append(int(entry.name))
    found = children.pop(pid, [])
    for child in found:
        found.extend(children.pop(child, []))
    return found


def init_beneath(pid):
    """The host's pid of the first process beneath this one that is 1 in its own PID namespace."""
    for child in descendants(pid):
        if status_of(child).get("NSpid", "").endswith("\t1"):
            return child
    raise AssertionError(f"no init beneath process {pid}")


def is_readable(descriptor, seconds=0):
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


@dataclass
class Done:
    """A finished process. `stdout` and `stderr` are bytes; `out` and `err` are text."""

    code: int
    stdout: bytes
    stderr: bytes

    @property
    def out(self):
        return os.fsdecode(self.stdout)

    @property
    def err(self):
        return os.fsdecode(self.stderr)

    @property
    def json(self):
        assert self.stdout, f"no output; exit {self.code}: {self.err}"
        return json.loads(self.stdout)

    def ok(self):
        """Insist on success, and return the output."""
        assert self.code == 0, f"exit {self.code}: {self.err[-2000:] or self.out[-2000:]}"
        return self.out

    def refused(self):
        """Insist that hutch itself refused, and return what it said."""
        assert self.code == 125, f"exit {self.code}: {self.err[-2000:] or self.out[-2000:]}"
        return self.err


@contextlib.contextmanager
def thread_as(uid, gid):
    """
    Gives root's calling thread these ids, and so the programs that it starts. With Popen's `user`,
    Python would copy the whole test process for each, which takes longer than most of them run.
    The C library's wrappers would change the ids of every thread.
    """

    def call(name, *words):
        assert LIBC.syscall(syscall_number(name), *words) == 0, name

    own_gid, groups = os.getegid(), os.getgroups()
    call("setgroups", 0, None)
    call("setresgid", gid, gid, -1)
    call("setresuid", uid, uid, -1)
    try:
        yield
    finally:
        call("setresuid", 0, 0, -1)
        call("setresgid", own_gid, own_gid, -1)
        call("setgroups", len(groups), (ctypes.c_uint * len(groups))(*groups))


class Job(subprocess.Popen):
    """A process that leads a session of its own, with pipes unless told otherwise."""

    def __init__(self, argv, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        ids = contextlib.nullcontext()
        if sys.platform == "linux" and options.get("user") and not options.get("extra_groups"):
            ids = thread_as(options["user"], options["group"])
            options |= dict.fromkeys(("user", "group", "extra_groups"))
        with ids:
            super().__init__(argv, start_new_session=True, **(pipes | options))

    def finish(self, input=None, timeout=PATIENCE):
        stdout, stderr = self.communicate(input, timeout)
        return Done(self.returncode, stdout or b"", stderr or b"")

    def read_line(self, stream="stdout"):
        """The next line, without its end. Reads no further, so finish() gets the rest."""
        line, descriptor = b"", getattr(self, stream).fileno()
        while not line.endswith(b"\n"):
            byte = read_some(descriptor, 1)
            assert byte, f"{stream} ended after {line!r}: {self.finish()}"
            line += byte
        return os.fsdecode(line[:-1])

    def send_line(self, line=""):
        self.stdin.write(os.fsencode(line) + b"\n")
        self.stdin.flush()

    def close(self):
        if self.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
            with contextlib.suppress(OSError):
                stream.close()
        self.wait()


def read_some(descriptor, size=65536, seconds=PATIENCE):
    assert is_readable(descriptor, seconds), f"waited {seconds} s for output"
    return os.read(descriptor, size)

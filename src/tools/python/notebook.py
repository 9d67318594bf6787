"""The last part of the notebook's program: it serves the frames of protocol.h.

It starts no thread, so it can be forked between two cells.
"""

import contextlib
import importlib.util
import json
import os
import resource
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cells import SEARCH_PATH, Engine, PlainEngine, reopen_streams
    from cells_ipython import IPythonEngine
    from checkpoint import Checkpoints
    from displays import Displays
    from fresh import Channel

CELL, DONE, STARTED, CHECKPOINT, BEGUN = 6, 8, 11, 12, 17
INTERRUPT_DELAY_MS = 250


def cpu_us() -> int:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return int((time.process_time() + children.ru_utime + children.ru_stime) * 1e6)


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def choose_engine(displays: "Displays") -> "Engine":
    if importlib.util.find_spec("IPython"):
        try:
            return IPythonEngine(displays, os.path.dirname(sys.argv[0]))
        except Exception as error:
            print(f"IPython did not start, so cells run without it: {error!r}", file=sys.stderr)
    return PlainEngine(displays)


@contextlib.contextmanager
def for_one_cell(cwd: "str | None", env: "dict[str, str]") -> Iterator[None]:
    """Puts back the folder and the variables afterwards, unless the cell has changed them."""
    before = {name: os.environ.get(name) for name in env}
    old_folder = ""
    if cwd:
        with contextlib.suppress(OSError):  # an earlier cell may have deleted it
            old_folder = os.getcwd()
        os.chdir(cwd)
    folder = os.getcwd() if cwd else ""
    os.environ.update(env)
    try:
        yield
    finally:
        for name, value in before.items():
            if os.environ.get(name) == env[name]:
                del os.environ[name]
                os.environ.update({} if value is None else {name: value})
        with contextlib.suppress(OSError):
            if cwd and os.getcwd() == folder:
                os.chdir(old_folder)


class Notebook:
    def __init__(self, channel: "Channel", displays: "Displays") -> None:
        self.channel = channel
        self.displays = displays
        self.engine = choose_engine(displays)
        self.pid = os.getpid()
        self.is_running = False
        self.saw_interrupt = False
        self.checkpoints = Checkpoints(globals()["fork_orphan"])
        self.requests: dict[int, Callable[[bytes], None]] = {
            CELL: self.run_cell,
            CHECKPOINT: self.branch,
        }

    def interrupt(self, _number: int, _frame: "FrameType | None") -> None:
        self.saw_interrupt = True
        if self.displays.sender == threading.get_ident():
            self.displays.is_interrupted = True  # or it would cut a frame in two
        elif self.is_running:
            raise KeyboardInterrupt

    def attempt(self, action: Callable[..., object], *arguments: object) -> None:
        try:
            try:
                self.is_running = True
                action(*arguments)
            finally:
                self.is_running = False
                reopen_streams()
        except BaseException as error:
            with contextlib.suppress(KeyboardInterrupt):
                self.engine.report(error)

    def await_interrupt(self) -> None:
        """The signal for the last cell takes another way than the frames, and may be behind."""
        for _ in range(INTERRUPT_DELAY_MS):
            if self.saw_interrupt:
                return
            time.sleep(0.001)

    def run_request(self, request: "dict[str, Any]") -> None:
        self.channel.send(BEGUN)
        importlib.invalidate_caches()
        with for_one_cell(request.get("cwd"), request.get("env", {})):
            self.engine.run(request["code"], request["count"])

    def flush(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            if not getattr(stream, "closed", True):
                stream.flush()

    def run_cell(self, body: bytes) -> None:
        began = cpu_us()
        signal.signal(signal.SIGINT, self.interrupt)
        request = json.loads(body)
        if request["follows_interrupt"]:
            self.await_interrupt()
        self.saw_interrupt = False
        self.engine.status = 0
        self.displays.open(self.channel)
        self.attempt(self.run_request, request)
        if os.getpid() != self.pid:
            os._exit(self.engine.status)
        self.attempt(self.displays.show_figures)
        self.attempt(self.flush)
        self.displays.close()
        end = struct.pack("3Q", self.engine.status, cpu_us() - began, peak_memory())
        self.channel.send(DONE, end)

    def branch(self, _body: bytes) -> None:
        restored = self.checkpoints.make(self.channel)
        if restored:
            self.channel, self.pid = restored, os.getpid()
            self.engine.forget_threads()

    def serve(self) -> None:
        sys.argv[:] = [""]
        # As in any interactive Python, imports follow a change of folder.
        sys.path[:] = SEARCH_PATH if getattr(sys.flags, "safe_path", False) else ["", *SEARCH_PATH]
        signal.signal(signal.SIGINT, self.interrupt)
        # Forks that outlive this process would hide its end from the keeper.
        os.register_at_fork(after_in_child=lambda: self.channel.socket.close())  # noqa: PLW0108
        self.channel.send(STARTED)
        while True:
            kind, body = self.channel.receive_frame()
            self.checkpoints.reap()
            self.requests[kind](body)


Notebook(globals()["channel"], globals()["displays"]).serve()

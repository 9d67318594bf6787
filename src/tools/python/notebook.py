"""The persistent interpreter of the python tool. protocol.h describes its messages.

It is a script that a spare of template.py runs, and that spare leaves it its `channel`.
"""

# ruff: noqa: E402
import sys

# The working folder may hold a token.py or an ast.py of its own.
SEARCH_PATH = sys.path[:]
sys.path[:] = [folder for folder in SEARCH_PATH if folder != sys.modules["os"].getcwd()]

import ast
import builtins
import importlib
import io
import linecache
import os
import resource
import signal
import struct
import time
import traceback
import warnings
from collections.abc import Callable
from types import CodeType, FrameType, ModuleType, TracebackType

sys.path[:] = SEARCH_PATH

FIGURE, DONE = 7, 8
MOST_FIGURES = 8
IS_COROUTINE = 0x80

channel = globals()["channel"]


def cpu_us() -> int:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return int((time.process_time() + children.ru_utime + children.ru_stime) * 1e6)


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def without_our_frames(trace: "TracebackType | None") -> "TracebackType | None":
    kept = []
    while trace:
        if trace.tb_frame.f_globals is not globals():
            kept.append(trace)
        trace = trace.tb_next
    for entry in reversed(kept):
        entry.tb_next, trace = trace, entry
    return trace


def has_semicolon(source: str, statement: ast.stmt) -> bool:
    line = source.encode().splitlines()[(statement.end_lineno or 1) - 1]
    return line[statement.end_col_offset :].lstrip().startswith(b";")


def compile_cell(source: str, name: str) -> "list[CodeType]":
    """The statements, and then a last expression in the mode that prints its value."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    tree = compile(source, name, "exec", flags | ast.PyCF_ONLY_AST)
    shown = []
    if (
        tree.body
        and isinstance(tree.body[-1], ast.Expr)
        and not has_semicolon(source, tree.body[-1])
    ):
        shown = [compile(ast.Interactive([tree.body.pop()]), name, "single", flags)]
    return [compile(tree, name, "exec", flags), *shown]


def is_closed(stream: object) -> bool:
    try:
        return bool(getattr(stream, "closed", False))
    except ValueError:  # its buffer was detached
        return True


def reopen_streams() -> None:
    """A cell that closes one, as a dropped wrapper around it does, would silence all later ones."""
    for fd, name in ((1, "stdout"), (2, "stderr")):
        if is_closed(getattr(sys, f"__{name}__")):
            raw = io.FileIO(fd, "w", closefd=False)
            stream = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
            setattr(sys, f"__{name}__", stream)
        if is_closed(getattr(sys, name)):
            setattr(sys, name, getattr(sys, f"__{name}__"))


def send_figures() -> None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    numbers = pyplot.get_fignums() if pyplot else []
    if not pyplot or not numbers:
        return
    try:
        for number in numbers[:MOST_FIGURES]:
            image = io.BytesIO()
            pyplot.figure(number).savefig(image, format="png", bbox_inches="tight")
            # An interrupt must not cut a frame in two.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            channel.send(FIGURE, image.getvalue())
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    finally:
        pyplot.close("all")
    if len(numbers) > MOST_FIGURES:
        print(f"only {MOST_FIGURES} of {len(numbers)} figures are shown", file=sys.stderr)


class Notebook:
    def __init__(self) -> None:
        self.main = ModuleType("__main__")
        vars(self.main)["__builtins__"] = builtins
        self.pid = os.getpid()
        self.cells = 0
        self.is_running = False
        self.loop = None

    def interrupt(self, _number: int, _frame: "FrameType | None") -> None:
        if self.is_running:
            raise KeyboardInterrupt

    def run_code(self, code: CodeType) -> None:
        value = eval(code, vars(self.main))
        if not code.co_flags & IS_COROUTINE:
            return
        self.loop = self.loop or importlib.import_module("asyncio").new_event_loop()
        task = self.loop.create_task(value)
        try:
            self.loop.run_until_complete(task)
        finally:
            task.cancel()

    def run_source(self, source: str) -> None:
        self.cells += 1
        name = f"<cell {self.cells}>"
        linecache.cache[name] = (len(source), None, io.StringIO(source, None).readlines(), name)
        importlib.invalidate_caches()
        for code in compile_cell(source, name):
            self.run_code(code)

    def attempt(self, action: Callable[..., object], *arguments: object) -> int:
        """Returns the exit code that a script would have."""
        try:
            try:
                self.is_running = True
                action(*arguments)
            finally:
                self.is_running = False
                reopen_streams()
        except SystemExit as leaving:
            if leaving.code is None or isinstance(leaving.code, int):
                return (leaving.code or 0) & 0xFF
            print(leaving.code, file=sys.__stderr__)
            return 1
        except BaseException as error:
            trace = without_our_frames(error.__traceback__)
            traceback.print_exception(type(error), error, trace, file=sys.__stderr__)
            return 1
        return 0

    def run_cell(self, source: str) -> None:
        began = cpu_us()
        signal.signal(signal.SIGINT, self.interrupt)
        status = self.attempt(self.run_source, source)
        if os.getpid() != self.pid:
            os._exit(status)
        status = max(status, self.attempt(send_figures))
        for stream in (sys.stdout, sys.stderr):
            if not getattr(stream, "closed", True):
                self.attempt(stream.flush)
        channel.send(DONE, struct.pack("3Q", status, cpu_us() - began, peak_memory()))

    def serve(self) -> None:
        sys.argv[:] = [""]
        sys.modules["__main__"] = self.main
        warnings.filterwarnings("ignore", ".*(non-interactive|non-GUI backend).*", UserWarning)
        # Forks that outlive this process would hide its end from the keeper.
        os.register_at_fork(after_in_child=channel.socket.close)
        while True:
            self.run_cell(channel.receive().decode())


Notebook().serve()

"""The first part of the notebook's program: what its engines share, and the one without IPython.

The parts are joined into one script, in the order of notebook.c. A spare of template.py runs it,
and leaves it its `channel` and `displays`.
"""

# ruff: noqa: E402
import sys

# The working folder may hold a token.py or an ast.py of its own. notebook.py puts it back.
SEARCH_PATH = sys.path[:]
sys.path[:] = [folder for folder in SEARCH_PATH if folder != sys.modules["os"].getcwd()]

import ast
import builtins
import contextlib
import importlib
import io
import linecache
import re
import traceback
from types import CodeType, ModuleType, TracebackType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from displays import Displays

IS_COROUTINE = 0x80
IPYTHON_SYNTAX = re.compile(r"\s*(\w+\s*=\s*)?[!%]|\s*[\w.]+\?+\s*$")
NEEDS_IPYTHON = (
    "This needs IPython, which this interpreter lacks. "
    "The user can add it when making the workspace, with --pip ipython.\n"
)


def is_ours(trace: TracebackType) -> bool:
    names = trace.tb_frame.f_globals
    is_ipython = names.get("__name__") == "IPython.core.interactiveshell"
    return names is globals() or "SCRIPT_CHANNEL_FD" in names or is_ipython


def without_our_frames(trace: "TracebackType | None") -> "TracebackType | None":
    kept = []
    while trace:
        if not is_ours(trace):
            kept.append(trace)
        trace = trace.tb_next
    for entry in reversed(kept):
        entry.tb_next, trace = trace, entry
    return trace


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


class Engine:
    """Runs cells. `status` is the exit code that a script would have had."""

    def __init__(self, displays: "Displays") -> None:
        self.displays = displays
        self.status = 0
        self.loop: Any = None
        self.is_cancelling = False

    def run(self, source: str, count: int) -> None:
        raise NotImplementedError

    def run_coroutine(self, coroutine: object) -> object:
        self.loop = self.loop or importlib.import_module("asyncio").new_event_loop()
        task = self.loop.create_task(coroutine)
        try:
            return self.loop.run_until_complete(task)
        finally:
            # After an interrupt, it would otherwise go on in the next cell that awaits.
            self.is_cancelling = task.cancel()
            if self.is_cancelling:
                with contextlib.suppress(BaseException):
                    self.loop.run_until_complete(task)
            self.is_cancelling = False

    def forget_threads(self) -> None:
        """A restored notebook lacks them, and would wait for them for ever."""
        if self.loop:
            self.loop._default_executor = None

    def advice(self, _error: BaseException) -> str:
        return ""

    def report(self, error: BaseException) -> None:
        if self.is_cancelling:
            return
        reopen_streams()
        if isinstance(error, SystemExit):
            if error.code is None or isinstance(error.code, int):
                self.status = (error.code or 0) & 0xFF
                text = ""
            else:
                self.status, text = 1, f"{error.code}\n"
        else:
            trace = without_our_frames(error.__traceback__)
            if isinstance(error, SyntaxError) and str(error.filename).startswith("<cell "):
                trace = None
            sys.last_type, sys.last_value, sys.last_traceback = type(error), error, trace
            text = "".join(traceback.format_exception(type(error), error, trace))
            self.status = 1
        if self.status:
            self.displays.exception(error, text + self.advice(error))


def has_semicolon(source: str, statement: ast.stmt) -> bool:
    line = source.encode().splitlines()[(statement.end_lineno or 1) - 1]
    return line[statement.end_col_offset :].lstrip().startswith(b";")


def compile_cell(source: str, name: str) -> "list[CodeType]":
    """The statements, and then a last expression in the mode that shows its value."""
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


class PlainEngine(Engine):
    def __init__(self, displays: "Displays") -> None:
        super().__init__(displays)
        self.main = ModuleType("__main__")
        vars(self.main)["__builtins__"] = builtins
        sys.modules["__main__"] = self.main
        sys.displayhook = self.show_value

    def show_value(self, value: object) -> None:
        if value is not None:
            vars(builtins)["_"] = value
            self.displays.result({"text/plain": repr(value)}, main=True)

    def advice(self, error: BaseException) -> str:
        is_magic = isinstance(error, SyntaxError) and IPYTHON_SYNTAX.match(error.text or "")
        is_name = type(error) in (NameError, ModuleNotFoundError) and re.search(
            r"\b(display|get_ipython|IPython)\b", str(error)
        )
        return NEEDS_IPYTHON if is_magic or is_name else ""

    def run(self, source: str, count: int) -> None:
        name = f"<cell {count}>"
        linecache.cache[name] = (len(source), None, io.StringIO(source, None).readlines(), name)
        for code in compile_cell(source, name):
            value = eval(code, vars(self.main))
            if code.co_flags & IS_COROUTINE:
                self.run_coroutine(value)

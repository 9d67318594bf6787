"""The job behind /run_jupyter: it runs the cells in IPython, and reports what each has shown.

There is no kernel and no socket. The shell is in this process, so a job costs one import.
"""

import base64
import importlib
import json
import os
import signal
import sys
import tempfile
from typing import Any

ORDERS = os.path.abspath("../cells.json")
REPORT = os.path.abspath("../report.json")
EXIT_NO_IPYTHON = 69


def as_json(value: Any) -> Any:
    """Images come as bytes, and numbers may be ones that JSON lacks."""

    def convert(thing: object) -> str:
        return base64.b64encode(thing).decode() if isinstance(thing, bytes) else repr(thing)

    def whole(digits: str) -> "int | str":
        return int(digits) if len(digits) < 19 else digits

    text = json.dumps(value, default=convert, skipkeys=True)
    return json.loads(text, parse_constant=str, parse_int=whole)


class Notebook:
    def __init__(self, ipython: Any) -> None:
        self.cell: dict[str, Any] = {}
        config = importlib.import_module("traitlets.config").Config()
        config.HistoryManager.enabled = False
        shell = self.shell = ipython.InteractiveShell.instance(config=config)
        shell.display_formatter.active_types = shell.display_formatter.format_types
        shell.displayhook.write_output_prompt = lambda: None
        shell.displayhook.write_format_data = shell.display_pub.publish = self.show
        shell._showtraceback = self.show_error
        shell.enable_gui = lambda *_, **__: None
        os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"

    def show(self, data: "dict[str, object]", *_: object, **__: object) -> None:
        self.cell["display"].append(as_json(data))

    def show_error(self, kind: type, error: BaseException, lines: "list[str]") -> None:
        shown = {"ename": kind.__name__, "evalue": str(error), "traceback": lines}
        self.cell["error"].append(as_json(shown))

    def run(self, code: str, seconds: float) -> "dict[str, Any]":
        """The streams are caught by descriptor, for the sake of child processes and C code."""

        def interrupt(*_: object) -> None:
            raise TimeoutError(f"the cell ran for more than {seconds:g} s")

        self.cell = {"display": [], "error": []}
        driver = os.getpid()
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            os.dup2(out.fileno(), 1)
            os.dup2(err.fileno(), 2)
            signal.signal(signal.SIGALRM, interrupt)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            self.shell.run_cell(code, store_history=True)
            signal.setitimer(signal.ITIMER_REAL, 0)
            for name, file in ("stdout", out), ("stderr", err):
                getattr(sys, f"__{name}__").flush()
                if os.getpid() == driver:
                    file.seek(0)
                    self.cell[name] = file.read().decode(errors="replace")
        if os.getpid() != driver:
            os._exit(0)
        return self.cell


def main() -> None:
    # The job's own files must not take the place of IPython's modules.
    own_folder = sys.path.pop(0)
    try:
        ipython = importlib.import_module("IPython")
    except ImportError:
        sys.exit(EXIT_NO_IPYTHON)
    with open(ORDERS, "rb") as file:
        orders = json.load(file)
    notebook = Notebook(ipython)
    sys.path.insert(0, own_folder)
    with open(REPORT, "wb", buffering=0) as report:
        # The list is whole after each cell, so a time-out keeps the cells before it.
        report.write(b"[]")
        for index, code in enumerate(orders["cells"]):
            text = json.dumps(notebook.run(code, orders["cell_timeout"]), ensure_ascii=False)
            report.seek(-1, os.SEEK_END)
            report.write(b"," * (index > 0) + text.encode(errors="replace") + b"]")
    os._exit(0)


main()

"""The engine that runs cells through IPython, from its version 8 on. It follows cells.py."""

import os
import sys
import warnings
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cells import Engine, reopen_streams
    from displays import Displays


def make_shell(engine: "IPythonEngine", folder: str) -> Any:
    """An InteractiveShell whose values, displays and errors go to the keeper."""
    core: Any = __import__("IPython.core.interactiveshell").core
    displays = engine.displays

    class ValueHook(core.displayhook.DisplayHook):  # type: ignore[misc]
        def write_output_prompt(self) -> None:
            pass

        def write_format_data(self, data: "dict[str, Any]", metadata: object = None) -> None:
            displays.result(data, metadata, main=True)

    class Publisher(core.displaypub.DisplayPublisher):  # type: ignore[misc]
        def publish(self, data: "dict[str, Any]", metadata: Any = None, *_: Any, **__: Any) -> None:
            displays.result(data, metadata)

        def clear_output(self, *_: object, **__: object) -> None:
            pass

    class Compiler(core.compilerop.CachingCompiler):  # type: ignore[misc]
        def get_code_name(self, *_: object) -> str:
            return f"<cell {engine.count}>"

    class Exit(core.autocall.ExitAutocall):  # type: ignore[misc]
        def __call__(self, code: "int | str | None" = None) -> None:
            sys.exit(code)

    class Shell(core.interactiveshell.InteractiveShell):  # type: ignore[misc]
        # The default runs `!command` on a pty of pexpect's, which is slow and changes line ends.
        system = core.interactiveshell.InteractiveShell.system_raw

        def showtraceback(self, exc_tuple: Any = None, *_: object, **__: object) -> None:
            error = self._get_exc_info(exc_tuple)[1]
            engine.report(error)

        def showsyntaxerror(self, *_: object, **__: object) -> None:
            self.showtraceback()

        showindentationerror = showsyntaxerror

        def enable_gui(self, *_: object) -> None:
            pass

        def enable_matplotlib(self, *_: object) -> "tuple[None, str]":
            """displays.py shows the figures already, and the inline backend would do so again."""
            return None, "agg"

        def init_virtualenv(self) -> None:
            pass

    config = __import__("traitlets.config").config.Config()
    # Its database would need a thread, which a fork of this process would lack.
    config.HistoryManager.enabled = False
    config.HistoryManager.hist_file = ":memory:"
    return Shell.instance(
        config=config,
        ipython_dir=folder,
        displayhook_class=ValueHook,
        display_pub_class=Publisher,
        compiler_class=Compiler,
        colors="nocolor",
        display_page=True,
        exiter=Exit(),
        loop_runner=engine.run_coroutine,
        separate_in="",
    )


def show_columns(pandas: Any) -> None:
    """As in Jupyter. Without a kernel, pandas shows only those that fit a terminal."""
    if hasattr(pandas, "get_option") and pandas.get_option("display.max_columns") == 0:
        pandas.set_option("display.max_columns", 20)


class IPythonEngine(Engine):
    def __init__(self, displays: "Displays", scratch: str) -> None:
        super().__init__(displays)
        self.count = 0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.shell = make_shell(self, os.path.join(scratch, "ipython"))
        warnings.filterwarnings("ignore", "To exit: use |You executed the system command !pip")
        png = self.shell.display_formatter.formatters["image/png"]
        png.for_type_by_name("matplotlib.figure", "Figure", displays.draw)
        displays.after_import("pandas", show_columns)
        # Before IPython itself flushes them.
        self.shell.events.register("post_execute", reopen_streams)

    def forget_threads(self) -> None:
        super().forget_threads()
        scripts = self.shell.magics_manager.registry.get("ScriptMagics")  # such as %%bash
        if scripts:
            scripts.event_loop = None

    def run(self, source: str, count: int) -> None:
        self.count = self.shell.execution_count = count
        self.shell.run_cell(source, store_history=True)

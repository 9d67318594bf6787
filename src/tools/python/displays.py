"""What a script or a cell shows besides its output: figures, and in a notebook any value.

It follows fresh.py in the template's program, and so imports at its top only what that may.
"""

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from fresh import Channel

RESULT, EXCEPTION = 7, 9
SCRIPT_CHANNEL_FD = 63  # out of the way of the files that a script opens
LONGEST_EXCEPTION = 250_000  # characters of its value or traceback; results.c drops a huge one


def to_json(value: object) -> bytes:
    """Strict JSON, in which bytes are base64, NaN is null and any other object is its text."""
    import binascii
    import json

    def convert(thing: "Any") -> object:
        if isinstance(thing, (bytes, bytearray, memoryview)):
            return binascii.b2a_base64(thing, newline=False).decode()
        return thing.tolist() if hasattr(thing, "tolist") else str(thing)

    text = json.dumps(value, default=convert, ensure_ascii=False, skipkeys=True)
    if "NaN" in text or "Infinity" in text:
        text = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
    return text.encode(errors="replace")


def shorten(text: str) -> str:
    half = LONGEST_EXCEPTION // 2
    return text if len(text) <= LONGEST_EXCEPTION else f"{text[:half]}[...]{text[-half:]}"


def note_saved_options(figure_class: "Any") -> None:
    """A figure that is saved and then shown is the same bytes twice, which a reply has once."""
    save = figure_class.savefig

    def savefig(self: "Any", fname: object, *arguments: object, **options: object) -> None:
        save(self, fname, *arguments, **options)
        if str(fname).endswith(".png"):
            self._hutch_options = options

    figure_class.savefig = sys.modules["functools"].wraps(save)(savefig)


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105
            stream.flush()
        except Exception:
            pass


class Displays:
    """Sends results to the keeper, from any thread of the process that runs the call."""

    def __init__(self) -> None:
        self.lock = _thread.allocate_lock()
        self.channel: Channel | None = None
        self.script_socket = 0  # the inode behind SCRIPT_CHANNEL_FD
        self.pid = 0  # 0 while no call runs
        self.sender = 0  # the thread that is in the middle of a frame
        self.is_interrupted = False
        self.last_figure: Any = None  # that was closed here
        self.import_hooks: dict[str, Callable[[Any], None]] = {"matplotlib.pyplot": self.take_over}

    def open_for_script(self, channel: "Channel") -> None:
        try:
            os.dup2(channel.socket.fileno(), SCRIPT_CHANNEL_FD, inheritable=False)
            self.script_socket = os.fstat(SCRIPT_CHANNEL_FD).st_ino
            self.pid = os.getpid()
        except OSError:
            pass
        channel.socket.close()

    def open(self, channel: "Channel") -> None:
        self.channel, self.pid = channel, os.getpid()

    def close(self) -> None:
        with self.lock:
            self.pid = 0

    def exchange(self, kind: int, body: bytes) -> None:
        """The keeper answers once it has read the output so far, which keeps both in order."""
        channel = self.channel
        if not channel:
            # The script may have closed the descriptor, and opened something else there.
            if os.fstat(SCRIPT_CHANNEL_FD).st_ino != self.script_socket:
                raise OSError
            channel = Channel(os.dup(SCRIPT_CHANNEL_FD))
        self.sender = _thread.get_ident()
        try:
            channel.send(kind, body)
            channel.receive()
        finally:
            self.sender = 0
            if not self.channel:
                channel.socket.close()

    def send(self, kind: int, text: str, value: object) -> None:
        """`text` is what a model reads in its place, and what is printed if no call is there."""
        body = text.replace("\0", "\u2400").encode(errors="replace") + b"\0" + to_json(value)
        flush_streams()
        try:
            if self.pid != os.getpid():  # a fork's copy of the lock may be held for ever
                raise OSError
            with self.lock:
                if not self.pid:
                    raise OSError
                self.exchange(kind, body)
        except OSError:
            print(text, end="", file=sys.stdout if kind == RESULT else sys.stderr)
        if self.is_interrupted:
            self.is_interrupted = False
            raise KeyboardInterrupt

    def result(self, data: "dict[str, Any]", metadata: object = None, main: bool = False) -> None:
        is_image = "image/png" in data or "image/jpeg" in data
        text = data.get("text/plain", "")
        # Such as <IPython.core.display.Markdown object>, which says nothing.
        if isinstance(text, str) and text.startswith("<IPython.") and text.endswith(" object>"):
            forms = ("text/markdown", "text/latex", "application/json", "text/html")
            text = next((data[form] for form in forms if form in data), text)
        line = "" if is_image or not text else f"{text}\n"
        self.send(RESULT, line, {"main": main, "data": data, "metadata": metadata or {}})

    def exception(self, error: BaseException, traceback: str) -> None:
        try:
            value = str(error)
        except Exception:
            value = "<exception str() failed>"
        facts = {
            "name": type(error).__name__,
            "value": shorten(value),
            "traceback": shorten(traceback),
        }
        self.send(EXCEPTION, traceback, facts)

    @staticmethod
    def draw(figure: "Any") -> bytes:
        image = sys.modules["_io"].BytesIO()
        options = vars(figure).pop("_hutch_options", {"bbox_inches": "tight"})
        figure.savefig(image, **{**options, "format": "png"})
        figure.stale, figure._hutch_drawn = False, True
        return bytes(image.getvalue())

    def show_figure(self, figure: "Any") -> None:
        self.result({"text/plain": repr(figure), "image/png": self.draw(figure)})

    def show_figures(self) -> None:
        """Shows each open figure that has not been shown as it is now, and closes them all."""
        pyplot = sys.modules.get("matplotlib.pyplot")
        if not pyplot or not hasattr(pyplot, "get_fignums") or not pyplot.get_fignums():
            return
        try:
            self.last_figure = pyplot.gcf()
            for figure in map(pyplot.figure, pyplot.get_fignums()):
                # With only its background, as `plt.figure(); frame.plot()` leaves one.
                is_blank = len(figure.get_children()) < 2
                if not is_blank and (figure.stale or not hasattr(figure, "_hutch_drawn")):
                    self.show_figure(figure)
        finally:
            pyplot.close("all")

    def take_over(self, pyplot: "Any") -> None:
        """Not as a backend, since much code selects "Agg" and then calls show() all the same."""

        def show(*_arguments: object, **_options: object) -> None:
            self.show_figures()

        def show_one(figure: object, *_arguments: object, **_options: object) -> None:
            self.show_figure(figure)

        def savefig(*arguments: object, **options: object) -> None:
            """After show() has closed the figure, it would write an empty picture."""
            is_closed = self.last_figure is not None and not pyplot.get_fignums()
            (self.last_figure if is_closed else pyplot.gcf()).savefig(*arguments, **options)

        show.__doc__, savefig.__doc__ = pyplot.show.__doc__, pyplot.savefig.__doc__
        pyplot.show, pyplot.savefig, pyplot.Figure.show = show, savefig, show_one
        note_saved_options(pyplot.Figure)

    def after_import(self, name: str, hook: "Callable[[Any], None]") -> None:
        self.import_hooks[name] = hook
        if name in sys.modules:
            hook(sys.modules[name])

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
        """As an entry of sys.meta_path: calls a module's hook once it has been imported."""
        if name not in self.import_hooks:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        specs = (f.find_spec(name, path, target) for f in others if hasattr(f, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec and getattr(spec.loader, "name", None) == name:  # else it serves other modules too
            execute = spec.loader.exec_module

            def execute_and_call_hook(module: object) -> None:
                execute(module)
                self.import_hooks[name](module)

            spec.loader.exec_module = execute_and_call_hook
        return spec

"""What makes a fork of a warm interpreter behave like a new one, on any CPython from 3.9 on.

It is the first half of a program, whose second is displays.py and template.py, or
src/runner/warm/launcher.py.

Whatever those import is imported for every script, and could not be shadowed by the script's own
modules. So only modules that are built in, or that start-up has loaded, are used.
"""

# ruff: noqa: E402
import sys

FIRST_GLOBALS = {name: value for name, value in globals().items() if name.startswith("__")}
if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit("a warm interpreter needs Python 3.9 or later, and this is " + sys.version.split()[0])
if sys.path[:1] == [""]:
    del sys.path[0]

import _frozen_importlib_external as importing
import _io
import _socket
import _thread
import atexit
import builtins
import gc
import os
import site
import time

ModuleType = type(sys)
FILE_TYPES = (_io.TextIOWrapper, _io.BufferedWriter, _io.BufferedRandom, _io.BufferedReader)

# Generators that take their seed at import, and do not take a new one in a fork.
SEEDERS = {"numpy.random": "seed", "torch": "seed"}


class Channel:
    """A socket that carries the frames of wire/frame.h."""

    def __init__(self, fd: int) -> None:
        os.set_inheritable(fd, False)
        self.socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, fd)
        self.socket.setblocking(True)
        self.fds: list[int] = []

    def send(self, kind: int, body: bytes = b"") -> None:
        head = kind.to_bytes(4, sys.byteorder) + len(body).to_bytes(4, sys.byteorder)
        self.socket.sendall(head + body)

    def take(self, size: int) -> bytes:
        """Ends the process when the keeper has gone. Descriptors that arrive go to `fds`."""
        pieces = []
        while size:
            piece, attached, _, _ = self.socket.recvmsg(min(size, 1 << 18), 64)
            if not piece:
                os._exit(0)
            for _, _, packed in attached:
                self.fds += memoryview(packed).cast("i")
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def receive_frame(self) -> "tuple[int, bytes]":
        head = self.take(8)
        kind = int.from_bytes(head[:4], sys.byteorder)
        return kind, self.take(int.from_bytes(head[4:], sys.byteorder))

    def receive(self) -> bytes:
        """The next frame's body, where only one kind can come."""
        return self.receive_frame()[1]


def stamp(path: str) -> "tuple[int, int, int] | None":
    try:
        info = os.stat(path)
    except OSError:
        return None
    return info.st_ctime_ns, info.st_ino, info.st_size


class Freshness:
    """Tells whether a new interpreter would load anything other than this one has."""

    def __init__(self) -> None:
        self.began = time.time_ns()
        self.started_with = set(sys.modules)
        self.site_folders = [*site.getsitepackages(), site.USER_SITE or ""]
        paths = [*self.interpreters(), *self.site_folders, *self.path_files()]
        self.stamps = {path: stamp(path) for path in paths}
        self.names: set[str] = set()
        self.folders: dict[str, tuple[object, set[str]]] = {}

    @staticmethod
    def interpreters() -> "list[str]":
        """This program, and the places on PATH where another would take its place."""
        found = [sys.executable]
        for folder in os.get_exec_path():
            found.append(os.path.join(folder, "python3"))
            if found[-1] == sys.executable:
                break
        return found

    def path_files(self) -> "list[str]":
        folders = [folder for folder in self.site_folders if os.access(folder, os.R_OK)]
        return [
            os.path.join(folder, name)
            for folder in folders
            for name in os.listdir(folder)
            if name.endswith(".pth")
        ]

    def shadows(self, folder: str) -> "set[str]":
        """The files of a folder that would be found in place of preloaded modules, or are them."""
        paths = (f"{folder}/{name}{end}" for name in self.names for end in (".py", "/__init__.py"))
        return {path for path in paths if os.access(path, os.F_OK)}

    def note_modules(self) -> None:
        standard = os.path.dirname(os.__file__) + "/"
        for module in list(sys.modules.values()):
            # A lazy module would load itself for an ordinary look at its attributes.
            if not issubclass(type(module), ModuleType):
                continue
            path = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(path, str) and ("-packages/" in path or not path.startswith(standard)):
                now = stamp(path)
                changed_while_loading = now and self.began <= now[0] <= time.time_ns()
                self.stamps[path] = None if changed_while_loading else now
        self.names = {name for name in set(sys.modules) - self.started_with if "." not in name}
        if self.names:
            folders = [os.getcwd(), *os.environ.get("PYTHONPATH", "").split(":")]
            self.folders = {path: (stamp(path), self.shadows(path)) for path in folders if path}

    def holds(self) -> bool:
        return all(stamp(path) == then for path, then in self.stamps.items()) and all(
            stamp(folder) == then or self.shadows(folder) == shadows
            for folder, (then, shadows) in self.folders.items()
        )


def preload(names: "list[str]") -> "list[str]":
    """Returns what went wrong. A script that needs such a module meets the same error itself."""
    problems = []
    for name in names:
        try:
            __import__(name)
        except BaseException as error:
            problems.append(f"--preload {name} failed: {type(error).__name__}: {error}"[:500])
    return problems


class Ending:
    """
    Tearing an interpreter down takes longer than most scripts do. It is left out when nothing
    could tell: no thread runs, no object has a finalizer, and no new library of C was loaded.
    """

    def __init__(self, has_preloads: bool) -> None:
        self.may_be_quick = True
        self.flush_c_streams = None
        if has_preloads or "_ctypes" in sys.modules:
            try:
                self.flush_c_streams = __import__("ctypes").CDLL(None).fflush
            except Exception:
                self.may_be_quick = False
        self.last_module = next(reversed(sys.modules))
        self.exit = os._exit
        self.kept: object = None
        self.files = [thing for thing in gc.get_objects() if type(thing) in FILE_TYPES]
        try:
            self.flush()
        except (OSError, ValueError):
            self.may_be_quick = False

    def flush(self) -> None:
        """The files that were open before the script: the standard ones, and those of preloads."""
        for file in (sys.stdout, sys.stderr, *self.files):
            if not file.closed:
                file.flush()
        if self.flush_c_streams:
            self.flush_c_streams(None)

    def is_observable(self) -> bool:
        if not self.may_be_quick or _thread._count():
            return True
        for name in reversed(sys.modules):
            if name == self.last_module:
                break
            origin = getattr(getattr(sys.modules[name], "__spec__", None), "origin", None)
            if name == "_ctypes" or str(origin).endswith(".so"):
                return True
        things = gc.get_objects()
        kinds = {kind for kind in set(map(type, things)) if hasattr(kind, "__del__")}
        if not kinds <= {*FILE_TYPES, _io.FileIO}:
            return True
        return bool(kinds) and any(type(thing) in kinds and not thing.closed for thing in things)

    def try_quick(self, status: int) -> None:
        if self.is_observable():
            return
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        if atexit._ncallbacks():
            atexit._run_exitfuncs()
            if self.is_observable():
                return
        self.flush()
        # Objects of C libraries may have work to do when they are freed.
        vars(sys.modules["__main__"]).clear()
        self.exit(status)

    def leave(self, error: "BaseException | None") -> None:
        """Does not return. What it raises goes to the interpreter, which then ends as usual."""
        status: object = 0
        if isinstance(error, SystemExit):
            status = error.code
        elif error:
            status = 1
            show_uncaught(error)
        is_interrupt = type(error) is KeyboardInterrupt
        if not is_interrupt and (status is None or (type(status) is int and 0 <= status < 256)):
            try:  # noqa: SIM105
                self.try_quick(status or 0)
            except Exception:
                pass
        # Held from here, they would be finalized as part of a cycle, in an order that loses data.
        self.files.clear()
        gc.unfreeze()
        if is_interrupt:
            sys.excepthook = lambda *_: None
            raise KeyboardInterrupt
        raise SystemExit(status)


def show_uncaught(error: BaseException) -> None:
    """Prints it as the interpreter would, without this file's frame."""
    trace = error.__traceback__ and error.__traceback__.tb_next
    error.__traceback__ = trace
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, trace
    try:
        sys.excepthook(type(error), error, trace)
    except Exception as second:
        second.__traceback__ = second.__traceback__ and second.__traceback__.tb_next
        print("Error in sys.excepthook:", file=sys.stderr)
        sys.__excepthook__(type(second), second, second.__traceback__)
        print("\nOriginal exception was:", file=sys.stderr)
        sys.__excepthook__(type(error), error, trace)


def new_main() -> "dict[str, object]":
    main = ModuleType("__main__")
    vars(main).update(FIRST_GLOBALS, __doc__=None, __builtins__=builtins)
    for name in ("__main__", "__mp_main__"):
        if name in sys.modules:
            sys.modules[name] = main
    return vars(main)


def name_script(namespace: "dict[str, object]", path: str) -> None:
    namespace.update(__file__=path, __loader__=importing.SourceFileLoader("__main__", path))
    sys.argv[:] = [path]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[1:] = [path]


def reseed() -> None:
    for name, function in SEEDERS.items():
        if name in sys.modules:
            getattr(sys.modules[name], function)()


def warm_caches(ending: Ending) -> None:
    exec(compile(b"str(print)", "<rehearsal>", "exec", dont_inherit=True), {})
    ending.is_observable()


def rehearse(freshness: Freshness, ending: Ending) -> None:
    """A fork's first touch of each page is slow, and need not wait for the script."""
    freshness.holds()
    warm_caches(ending)
    if ending.may_be_quick:
        ending.flush()
    vars(sys.modules["__main__"]).copy().clear()


def settle(freshness: Freshness, ending: Ending, has_preloads: bool) -> None:
    """The last step before the first fork."""
    sys.path_importer_cache.clear()
    # Freeing it in a fork would write to, and so copy, the page of each string that it holds.
    ending.kept = freshness

    # Nobody reads these streams from now on.
    nothing = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nothing, 1)
    os.dup2(nothing, 2)
    os.close(nothing)

    # A collection in a fork would otherwise write to every page, and so copy it.
    gc.collect()
    gc.freeze()
    # The first runs of any code fill caches, which no fork should have to.
    for _ in range(1 if has_preloads else 10):
        rehearse(freshness, ending)
    # The first compile() made the classes of `ast`, which each fork's Ending would look through.
    gc.freeze()

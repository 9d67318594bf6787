"""A running command."""

from __future__ import annotations

import codecs
import contextlib
import ctypes
import json
import os
import threading
from collections.abc import Callable, Iterator
from typing import Literal

from ._errors import FileError, HutchError, UsageError, make_error
from ._library import AGAIN, Owned, Shared, allocated, call, in_range, lib, to_bytes
from ._results import Chunk, Result, make_result
from ._waiting import SLICE_MS, Seconds, notify, slices

OutputHandler = Callable[[Chunk], object]

PIECE = 64 * 1024
MOVED_FROM = 8 * 1024 * 1024
MAX_LINE = 16 * 1024 * 1024
_Decoder = codecs.getincrementaldecoder("utf-8")


def _output(process: Owned, result: int, stream: int, moved: dict[int, bytes]) -> bytes:
    size = ctypes.c_size_t()
    address = lib.hutch_result_output(result, stream, ctypes.byref(size))
    if size.value >= MOVED_FROM:
        # A new object that nobody else has seen may be filled. Until then its pages cost nothing.
        moved[stream] = bytes(size.value)
        lib.hutch_process_move_output(process, stream, moved[stream])
    return moved.get(stream) or ctypes.string_at(address, size.value)


def _take_result(process: Owned, result: int, moved: dict[int, bytes]) -> Result:
    """`moved` keeps what has left the library, for a second try after a KeyboardInterrupt."""
    members = json.loads(allocated(lib.hutch_result_report(result)).take().decode())
    stdout = _output(process, result, 1, moved) if members["stdout_bytes"] else b""
    stderr = _output(process, result, 2, moved) if members["stderr_bytes"] else b""
    return make_result(members, stdout, stderr)


def finish(process: Owned) -> Result:
    """Wait for a process that nobody else has. Whatever ends the wait ends the command."""
    with process:
        while not (result := lib.hutch_process_wait(process, SLICE_MS)):
            pass
        return _take_result(process, result, {})


class Lines:
    """Cuts stdout into lines."""

    def __init__(self) -> None:
        self._waiting = bytearray()
        self._searched = 0
        self._ended = False

    def add(self, chunk: Chunk | None) -> None:
        if chunk is None:
            self._ended = True
        elif chunk.stream == "stdout":
            self._waiting += chunk.data

    def take(self) -> bytes | None:
        """None if there is no whole line yet."""
        end = self._waiting.find(b"\n", self._searched, MAX_LINE) + 1
        self._searched = 0 if end else len(self._waiting)
        if not end and not self._ended and self._searched < MAX_LINE:
            return None
        line = bytes(self._waiting[: end or MAX_LINE])
        del self._waiting[: len(line)]
        self._searched = 0
        return line

    def take_rest(self) -> Chunk | None:
        """What came with the last line and belongs to later ones."""
        if not self._waiting:
            return None
        data, self._waiting, self._searched = bytes(self._waiting), bytearray(), 0
        # The process's own decoder still holds any character that is cut short at the end.
        return Chunk("stdout", data, _Decoder("replace").decode(data))


class Process:
    """
    A command that runs while you write to it and read from it. Closing it, or dropping the last
    reference to it, kills the command. One thread may write while another reads.
    """

    def __init__(self, pointer: Owned, keep: object = None) -> None:
        self._handle = Shared(pointer, "process")
        self._keep = keep  # its sandbox and its files, which would close if they were dropped
        self._creator = os.getpid()
        self._reading = threading.RLock()
        self._buffer = ctypes.create_string_buffer(PIECE)
        self._decoders = {"stdout": _Decoder("replace"), "stderr": _Decoder("replace")}
        self._lines = Lines()
        self._moved: dict[int, bytes] = {}
        self.result: Result | None = None  # once a read or a wait has met the end

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Chunk]:
        return iter(self.read, None)

    def _write_some(self, data: bytes, timeout_ms: int) -> int:
        with self._handle as process:
            try:
                count: int = call(lib.hutch_process_write, process, data, len(data), timeout_ms)
            except HutchError as error:
                if isinstance(error, FileError) or not error.errno:
                    raise
                raise make_error("file", error.message, error.fix, error.errno) from None
        return max(count, 0)

    def write(self, data: str | bytes) -> None:
        """Write all of it. Raises BrokenPipeError once nothing reads the input."""
        data, done = to_bytes(data), 0
        while done < len(data):
            done += self._write_some(data[done : done + PIECE], SLICE_MS)

    def close_input(self) -> None:
        with self._handle as process:
            lib.hutch_process_close_input(process)

    def _try_read(self, timeout_ms: int) -> Chunk | None:
        """None if nothing came in time, or at the end, which sets `result`."""
        stream = ctypes.c_int()
        with self._reading, self._handle as process:
            count = lib.hutch_process_read(
                process, ctypes.byref(stream), self._buffer, PIECE, timeout_ms
            )
            if count == AGAIN:
                return None
            if count == 0:
                self._try_wait(0)
                return None
            name: Literal["stdout", "stderr"] = "stdout" if stream.value == 1 else "stderr"
            data = ctypes.string_at(self._buffer, count)
            return Chunk(name, data, self._decoders[name].decode(data))

    def _try_wait(self, timeout_ms: int) -> None:
        with self._reading, self._handle as process:
            if result := lib.hutch_process_wait(process, timeout_ms):
                self.result = _take_result(process, result, self._moved)

    def read(self, timeout: Seconds | None = None) -> Chunk | None:
        """The next piece of either stream, or None at the end. Raises TimeoutError."""
        if rest := self._lines.take_rest():
            return rest
        waits = slices(timeout)
        while not self.result:
            if chunk := self._try_read(next(waits)):
                return chunk
        return None

    def readline(self, timeout: Seconds | None = None) -> bytes:
        """The next line of stdout, or b"" at the end. stderr is left to the Result."""
        waits = slices(timeout)
        while (line := self._lines.take()) is None:
            chunk = None if self.result else self._try_read(next(waits))
            if chunk or self.result:
                self._lines.add(chunk)
        return line

    def wait(self, timeout: Seconds | None = None) -> Result:
        """
        Wait for the end. Output that was not read goes only to the Result. After a TimeoutError the
        command runs on.
        """
        waits = slices(timeout)
        while not self.result:
            self._try_wait(next(waits))
        return self.result

    def resize(self, columns: int, rows: int) -> None:
        """For a command with a `terminal`."""
        size = in_range("columns", columns), in_range("rows", rows)
        with self._handle as process:
            call(lib.hutch_process_resize, process, *size)

    def signal(self, number: int) -> None:
        """Send a signal to the command's process group."""
        with self._handle as process:
            lib.hutch_process_signal(process, in_range("the signal", number))

    def cancel(self) -> None:
        """Send TERM and then KILL to all that the command started. `wait` gives its Result."""
        with self._handle as process:
            lib.hutch_process_cancel(process)

    def close(self) -> None:
        """Kill the command if it still runs. In a fork, that is left to the parent."""
        if not self.result and self._creator == os.getpid():
            # Wakes any thread that is reading, which has to leave before the process can be freed.
            with contextlib.suppress(UsageError):
                self.cancel()
        self._handle.close()


def follow(pointer: Owned, on_output: OutputHandler | None) -> Result:
    if on_output is None:
        return finish(pointer)
    with Process(pointer) as process:
        for chunk in process:
            notify(on_output, chunk)
        return process.wait()

"""A command that runs on in its workspace without a caller."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator

from ._base import Base
from ._library import AGAIN, in_range, lib, take_json, to_bytes
from ._results import JobInfo, make_job_info
from ._waiting import SLICE_MS, Seconds, slices

PIECE = 1024 * 1024


class Job:
    """Both its streams go to one log, which is whole up to 64 MiB."""

    def __init__(self, sandbox: Base, id: int) -> None:
        self._sandbox = sandbox
        self.id = in_range("a job's number", id)
        self._offset = ctypes.c_uint64()

    def __repr__(self) -> str:
        return f"<hutch.Job {self.id}>"

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read, b"")

    def _look(self, timeout_ms: int) -> JobInfo:
        return make_job_info(
            take_json(self._sandbox._call(lib.hutch_job_wait, self.id, timeout_ms))
        )

    def _read_at(self, offset: ctypes.c_uint64, timeout_ms: int) -> bytes | None:
        buffer = ctypes.create_string_buffer(PIECE)
        arguments = self.id, ctypes.byref(offset), buffer, PIECE, timeout_ms
        count = self._sandbox._call(lib.hutch_job_read, *arguments)
        return None if count == AGAIN else ctypes.string_at(buffer, count)

    def _write_some(self, data: bytes) -> int:
        count: int = self._sandbox._call(lib.hutch_job_write, self.id, data, len(data), SLICE_MS)
        return max(count, 0)

    def info(self) -> JobInfo:
        return self._look(0)

    def wait(self, timeout: Seconds | None = None) -> JobInfo:
        """Wait for the end. After a TimeoutError the job runs on."""
        waits = slices(timeout)
        while (info := self._look(next(waits))).running:
            pass
        return info

    def read(self, timeout: Seconds | None = None) -> bytes:
        """
        The log since the last read, or b"" once it has ended. Raises TimeoutError. Where a part
        was not kept it raises the error "output", and the next read goes on behind that.
        """
        waits = slices(timeout)
        while (data := self._read_at(self._offset, next(waits))) is None:
            pass
        return data

    def write(self, data: str | bytes) -> None:
        """For a job that was started with `keep_input_open`."""
        data, done = to_bytes(data), 0
        while done < len(data):
            done += self._write_some(data[done : done + PIECE])

    def close_input(self) -> None:
        self._sandbox._call(lib.hutch_job_close_input, self.id)

    def resize(self, columns: int, rows: int) -> None:
        """For a job with a `terminal`."""
        size = in_range("columns", columns), in_range("rows", rows)
        self._sandbox._call(lib.hutch_job_resize, self.id, *size)

    def kill(self, signal: int = 0) -> None:
        """End all that the job started, or with a signal only send that to its process group."""
        self._sandbox._call(lib.hutch_job_kill, self.id, in_range("the signal", signal))

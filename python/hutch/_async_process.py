"""Process and Job for asyncio."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import AsyncIterator, Callable
from functools import partial

from . import _job, _process
from ._errors import HutchError
from ._job import Job
from ._library import Owned, call, lib, to_bytes
from ._loop import in_thread, notify, readable
from ._process import OutputHandler, Process
from ._results import Chunk, JobInfo, Result
from ._waiting import SLICE_MS


class AsyncProcess:
    """Process for asyncio. A cancelled read or wait loses nothing, and the command runs on."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._watching = asyncio.Lock()  # a loop has one reader for each descriptor
        self._fd: int | None = None

    async def __aenter__(self) -> AsyncProcess:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def __aiter__(self) -> AsyncIterator[Chunk]:
        while chunk := await self.read():
            yield chunk

    @property
    def result(self) -> Result | None:
        return self._process.result

    async def _ready(self) -> None:
        async with self._watching:
            if self.result:
                return
            with self._process._handle as process:
                if self._fd is None:
                    self._fd = call(lib.hutch_process_fd, process)
                await readable(self._fd)

    async def write(self, data: str | bytes) -> None:
        data, done = to_bytes(data), 0
        while done < len(data):
            attempt = partial(self._process._write_some, data[done : done + _process.PIECE])
            done += attempt(0) or await in_thread(partial(attempt, SLICE_MS))

    async def read(self) -> Chunk | None:
        return self._process._lines.take_rest() or await self._receive()

    async def _receive(self) -> Chunk | None:
        while not self.result:
            await self._ready()
            if not self.result and (chunk := self._process._try_read(0)):
                return chunk
        return None

    async def readline(self) -> bytes:
        lines = self._process._lines
        while (line := lines.take()) is None:
            lines.add(await self._receive())
        return line

    async def wait(self) -> Result:
        while not self.result:
            await self._ready()
            if not self.result:
                self._process._try_wait(0)
        return self.result

    def close_input(self) -> None:
        self._process.close_input()

    def resize(self, columns: int, rows: int) -> None:
        self._process.resize(columns, rows)

    def signal(self, number: int) -> None:
        self._process.signal(number)

    def cancel(self) -> None:
        self._process.cancel()

    async def close(self) -> None:
        if self.result:
            self._process.close()
        else:
            await in_thread(self._process.close)


async def begin(launch: Callable[[], Owned], keep: object) -> AsyncProcess:
    return AsyncProcess(Process(await in_thread(launch, Owned.free), keep))


async def follow(process: AsyncProcess, on_output: OutputHandler | None) -> Result:
    async with process:
        while on_output and (chunk := await process.read()):
            await notify(on_output, chunk)
        return await process.wait()


class AsyncJob:
    """Job for asyncio. Cancelling a call leaves the job running."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.id = job.id

    def __repr__(self) -> str:
        return f"<hutch.AsyncJob {self.id}>"

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self.read():
            yield data

    async def info(self) -> JobInfo:
        return await in_thread(self._job.info)

    async def wait(self) -> JobInfo:
        while (info := await in_thread(partial(self._job._look, SLICE_MS))).running:
            pass
        return info

    async def read(self) -> bytes:
        offset = copy.copy(self._job._offset)  # so that a cancelled read loses nothing
        try:
            while (data := await in_thread(partial(self._job._read_at, offset, SLICE_MS))) is None:
                pass
        except HutchError:
            self._job._offset = offset  # past a gap in the log
            raise
        self._job._offset = offset
        return data

    async def write(self, data: str | bytes) -> None:
        data, done = to_bytes(data), 0
        while done < len(data):
            done += await in_thread(partial(self._job._write_some, data[done : done + _job.PIECE]))

    async def close_input(self) -> None:
        await in_thread(self._job.close_input)

    async def resize(self, columns: int, rows: int) -> None:
        await in_thread(partial(self._job.resize, columns, rows))

    async def kill(self, signal: int = 0) -> None:
        await in_thread(partial(self._job.kill, signal))

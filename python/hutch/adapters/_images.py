"""Getting a task's image into the store, once for all the trials that start together."""

from __future__ import annotations

import asyncio
import contextlib
import weakref
from pathlib import Path
from typing import Any

from .._results import build
from ..images import ImageInfo, _answer, _argv, _build_flags, _choose

_locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()


async def _call(argv: list[str]) -> Any:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *argv, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
    )
    try:
        stdout, stderr = await process.communicate()
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        raise
    return _answer(process.returncode, stdout, stderr)


async def _provide(name: str, argv: list[str], anew: bool) -> ImageInfo:
    async with _locks.setdefault(name, asyncio.Lock()):
        stored = None if anew else _choose(await _call(_argv("ls")), name)
        return stored or build(ImageInfo, await _call(argv))


async def pulled(name: str) -> ImageInfo:
    return await _provide(name, _argv("pull", name), False)


async def built(name: str, folder: Path, file: Path, anew: bool = False) -> ImageInfo:
    return await _provide(name, _argv("build", folder, name, flags=_build_flags(file, None)), anew)

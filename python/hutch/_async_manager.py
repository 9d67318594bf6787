"""Manager for asyncio."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ._async_sandbox import AsyncSandbox
from ._loop import in_thread
from ._manager import Manager
from ._options import PolicyOptions
from ._waiting import Seconds

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AsyncManager:
    """Manager for asyncio."""

    def __init__(
        self,
        name: str | None = None,
        *,
        idle: Seconds = 3600,
        update: bool = False,
        **options: Unpack[PolicyOptions],
    ) -> None:
        self._manager = Manager(name, idle=idle, update=update, **options)
        self.name, self.idle = name, self._manager.idle
        self.keys = self._manager.keys
        self.workspace_name = self._manager.workspace_name

    async def __aenter__(self) -> AsyncManager:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close_all()

    async def get(self, key: str, **options: Unpack[PolicyOptions]) -> AsyncSandbox:
        box = await in_thread(partial(self._manager._find_or_open, key, options))
        twin = AsyncSandbox._around(box)
        await twin._running()
        return twin

    async def delete(self, key: str) -> None:
        await in_thread(partial(self._manager.delete, key))

    async def close_all(self) -> None:
        await in_thread(self._manager.close_all)

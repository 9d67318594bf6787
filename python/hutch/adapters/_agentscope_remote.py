"""AgentScope's clients of remote MCP servers, served by the sandbox's gateway."""

from __future__ import annotations

import itertools
import json
import logging
from collections import Counter
from typing import Any, cast

from agentscope.mcp import HttpMCPConfig, MCPClient
from mcp import Client, types
from mcp.server.lowlevel import Server
from pydantic import PrivateAttr

from .. import AsyncSandbox

WITHHELD = "(withheld by hutch)"
logger = logging.getLogger("hutch")


class Remotes:
    """The gateway's servers that clients use, each for as long as one does."""

    def __init__(self, box: AsyncSandbox, keys: Keys) -> None:
        self.box, self.keys = box, keys
        self._numbers = itertools.count(1)
        self._entries: dict[str, dict[str, Any]] = {}
        self._users = Counter[str]()

    async def acquire(self, label: str, server: dict[str, Any], scope: object) -> dict[str, Any]:
        """Gives its entry of `mcp_servers`, once it runs. Equal ones of one scope are shared."""
        identity = json.dumps([label, server, scope], sort_keys=True)
        if identity not in self._entries:
            name = f"{label[:40]}-{next(self._numbers)}"
            await self.box.add_mcp_servers({name: server})
            [entry] = [each for each in await self.box.mcp_servers() if each["name"] == name]
            self._entries[identity] = entry | {"identity": identity}
        entry = self._entries[identity]
        self._users[identity] += 1
        try:
            await self.box.mcp_tools(entry["name"])
        except BaseException:
            await self.release(entry)
            raise
        return entry

    async def release(self, entry: dict[str, Any]) -> None:
        self._users[entry["identity"]] -= 1
        if self._users[entry["identity"]] == 0:
            del self._users[entry["identity"]], self._entries[entry["identity"]]
            await self.box.remove_mcp_server(entry["name"])


class RemoteClient(MCPClient):
    """It talks to a server in this process, which passes each request to the gateway."""

    _remotes: Remotes = PrivateAttr()
    _scope: object = PrivateAttr()
    _entry: dict[str, Any] = PrivateAttr(default_factory=dict)

    async def _acquire(self) -> dict[str, Any]:
        config = cast(HttpMCPConfig, self.mcp_config)
        replaced = {name.lower() for name in self._runtime_headers}
        kept = {k: v for k, v in (config.headers or {}).items() if k.lower() not in replaced}
        server = {
            "type": "sse" if self._is_sse else "http",
            "url": config.url,
            "headers": kept | self._runtime_headers,
            "enabled_tools": self.enable_tools,
            "disabled_tools": self.disable_tools,
            "startup_timeout_sec": config.timeout,
            "tool_timeout_sec": self.execution_timeout,
        }
        return await self._remotes.acquire(self.name, server, self.is_stateful and self._scope)

    async def connect(self) -> None:
        if self._is_connected:
            raise RuntimeError(f"MCP {self.name!r} is already connected")
        self._entry = await self._acquire()
        if not self._runtime_headers:
            self._remotes.keys.note(self, self._entry["keys"])
        try:
            await super().connect()
        except BaseException:
            await self._remotes.release(self._entry)
            raise
        self._is_connected = True  # a stateless one too, so that the workspace closes it

    async def close(self, ignore_errors: bool = True) -> None:
        was_connected = self._is_connected
        try:
            await super().close(ignore_errors)
        finally:
            self._is_connected = False
            if was_connected:
                await self._remotes.release(self._entry)

    async def set_runtime_headers(self, headers: dict[str, str]) -> None:
        """They are keys like any other, so the server is connected anew."""
        await super().set_runtime_headers(headers)
        if self._is_connected:
            before, self._entry = self._entry, await self._acquire()
            await self._remotes.release(before)

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        tools = await self._remotes.box.mcp_tools(self._entry["name"])
        for tool in tools:
            tool["name"] = tool["name"].removeprefix(self._entry["prefix"])
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _call_tool(
        self, _: object, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        reply = await self._remotes.box.call(self._entry["prefix"] + call.name, call.arguments)
        result = {"content": reply.content, "structuredContent": reply.structured}
        return types.CallToolResult.model_validate(result | {"isError": reply.is_error})

    def _create_sdk_client(self) -> Client:
        server = Server(self.name, on_list_tools=self._list_tools, on_call_tool=self._call_tool)
        return Client(server, mode="auto")


class Keys:
    """AgentScope saves its list of servers in the workdir. This keeps their keys out of that."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = {}
        self._originals: dict[str, MCPClient] = {}

    def note(self, client: MCPClient, places: list[str]) -> None:
        """The gateway has found keys in these headers, or in "url"."""
        self._places[client.mcp_config.model_dump_json()] = places

    def withhold(self, client: MCPClient, scope: object) -> MCPClient:
        """A copy to save. Of a server that was never connected, any part may be a key."""
        config = client.mcp_config
        if not isinstance(config, HttpMCPConfig):
            return client
        given = config.headers or {}
        places = self._places.get(config.model_dump_json(), ["url", *given])
        base, _, query = config.url.partition("?")
        url = f"{base}?{WITHHELD}" if query and "url" in places else config.url
        headers = {name: WITHHELD if name in places else value for name, value in given.items()}
        safe = config.model_copy(update={"url": url, "headers": config.headers and headers})
        self._originals[json.dumps([scope, client.name, base])] = client
        return client.model_copy(update={"mcp_config": safe})

    def restore(
        self, saved: MCPClient, scope: object, defaults: list[MCPClient]
    ) -> MCPClient | None:
        """The whole original comes back, since the sandbox may have edited what was saved."""
        config = saved.mcp_config
        if not isinstance(config, HttpMCPConfig) or WITHHELD not in config.model_dump_json():
            return saved
        base = config.url.partition("?")[0]
        if original := self._originals.get(json.dumps([scope, saved.name, base])):
            return original
        for default in defaults:
            url = getattr(default.mcp_config, "url", "")
            if (default.name, url.partition("?")[0]) == (saved.name, base):
                return default
        logger.warning("the key of the MCP server %r was not saved; add it again", saved.name)
        return None

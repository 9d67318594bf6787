"""What an agent has besides commands: skills, offloaded context, MCP servers and hosts."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ._asking import AskHandler, check_handler, serve
from ._base import Base
from ._library import REPLACE, Word, encode, lib, take_json, to_bytes
from ._results import Skill, build


class Agent(Base):
    def skills(self) -> list[Skill]:
        return [build(Skill, one) for one in take_json(self._call_inside(lib.hutch_skill_list))]

    def read_skill(self, name: str) -> Skill:
        """The skill with its Markdown as `body`."""
        return build(Skill, take_json(self._call_inside(lib.hutch_skill_read, encode(name))))

    def add_skill(self, folder: Word, *, replace: bool = False) -> Skill:
        """Copy in a folder of the host that has a SKILL.md."""
        answer = self._call_inside(lib.hutch_skill_add, encode(folder), REPLACE if replace else 0)
        return build(Skill, take_json(answer))

    def remove_skill(self, name: str) -> None:
        self._call_inside(lib.hutch_skill_remove, encode(name))

    def _offload(self, function: Any, *names: str | None, data: str | bytes) -> str:
        data = to_bytes(data)
        words = [None if name is None else encode(name) for name in names]
        return os.fsdecode(self._call_inside(function, *words, data, len(data)).take())

    def offload_context(self, session: str, messages: Iterable[Any]) -> str:
        """Add each message as a line of JSON to the session's file, and give its path inside."""
        lines = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in messages)
        data = lines.encode(errors="backslashreplace")
        return self._offload(lib.hutch_offload_context, session, data=data)

    def offload_result(self, session: str, call: str, data: str | bytes) -> str:
        """Store a tool's result, and give its path inside."""
        return self._offload(lib.hutch_offload_result, session, call, data=data)

    def offload_media(self, data: bytes, mime_type: str | None = None) -> str:
        """Store bytes under their hash, and give the path inside."""
        return self._offload(lib.hutch_offload_media, mime_type, data=data)

    def instructions(self, template: str | None = None) -> str:
        """A part of a prompt that describes the sandbox as it really is."""
        text = None if template is None else encode(template)
        answer: bytes = self._call_inside(lib.hutch_instructions, text).take()
        return answer.decode(errors="replace")

    def add_mcp_servers(self, servers: Mapping[str, Any], *, replace: bool = False) -> None:
        """
        Add servers to the gateway, all or none: what an MCP configuration has under `mcpServers`.
        A command runs inside, and a URL is reached under the network rules, with the keys in its
        headers kept outside. Their tools are called SERVER__TOOL.
        """
        text = json.dumps({"mcpServers": dict(servers)}, default=os.fspath).encode()
        self._call(lib.hutch_gateway_add, text, REPLACE if replace else 0)

    def remove_mcp_server(self, name: str) -> None:
        self._call(lib.hutch_gateway_remove, encode(name))

    def mcp_servers(self) -> list[dict[str, Any]]:
        """What `hutch gateway ls --json` prints. It starts nothing."""
        servers: list[dict[str, Any]] = take_json(self._call(lib.hutch_gateway_list))
        return servers

    def mcp_tools(self, name: str) -> list[dict[str, Any]]:
        """Start one server and give its tools. If it fails, the error has the end of its log."""
        text = self._call_inside(lib.hutch_gateway_tools, encode(name)).take()
        tools: list[dict[str, Any]] = json.loads(text)
        return tools

    def allow_host(self, rule: str) -> None:
        """At once, and for later starts. An unnamed sandbox must have had a host rule before.

        With a method first, as in "POST example.com/api/*", it is a rule for requests.
        """
        self._call(lib.hutch_network_allow, encode(rule))

    def deny_host(self, rule: str) -> None:
        """Connections that are no longer allowed are ended."""
        self._call(lib.hutch_network_deny, encode(rule))

    def remove_host_rule(self, rule: str) -> None:
        """Take back a rule of `allow_host` or `deny_host`."""
        self._call(lib.hutch_network_remove, encode(rule))

    def host_rules(self) -> dict[str, list[str]]:
        """The rules under "allow_host" and "deny_host", and any for requests and secrets."""
        rules: dict[str, list[str]] = take_json(self._call(lib.hutch_network_rules))
        return rules

    def allow_path(self, path: Word, *, write: bool = False) -> None:
        """Show a file or folder of the host: at once, and for later starts."""
        self._call(lib.hutch_grant, b"write" if write else b"read", encode(path))

    def publish(self, port: int | str) -> None:
        """Make a port inside, or "HOSTPORT:PORT", appear on the host's loopback."""
        self._call(lib.hutch_grant, b"publish", encode(str(port)))

    def log(self) -> list[dict[str, Any]]:
        """What `hutch log --json` prints: commands, refusals, grants and uses of a secret."""
        events: list[dict[str, Any]] = take_json(self._call(lib.hutch_workspace_log))
        return events

    def on_ask(self, handler: AskHandler) -> None:
        """
        With `ask=True`: until this is closed, a thread calls `handler("HOST:PORT")` for each
        unlisted host. True allows it, False refuses it, and None leaves the question open.
        """
        check_handler(handler)
        handle = self._handle
        serve(self._call(lib.hutch_asker_new), handler, lambda: handle.closed)

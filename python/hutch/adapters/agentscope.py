"""AgentScope's workspace in a sandbox: use HutchWorkspace where BubblewrapWorkspace was."""

from __future__ import annotations

import errno
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Unpack, cast

import anyio
from agentscope.mcp import MCPClient, StdioMCPConfig
from agentscope.tool import BackendBase, DirEntry, Edit, ExecResult, ToolBase, Write
from agentscope.workspace._sandboxed_base import SandboxedWorkspaceBase
from agentscope.workspace._utils import _read_glob_helper_bytes
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter
from pydantic import PrivateAttr

from .. import AsyncProcess, AsyncSandbox, CommandError, FileError, PolicyOptions, Result
from ._agentscope_remote import Keys, RemoteClient, Remotes
from ._output import fail_if_cut
from ._text import check_written, fail_not_utf8, restore_line_ends

WORKDIR = "/workspace"
MAX_READ = 256 * 1024 * 1024
INSTRUCTIONS = """<workspace>
Your tools run in a Linux sandbox, and start in {workdir}. There, data/ holds offloaded media,
skills/ your skills, and sessions/ offloaded context and tool results.
{network}
</workspace>"""


class HutchBackend(BackendBase):
    """What AgentScope's Bash, Read, Write, Edit, Glob and Grep work through."""

    def __init__(self, box: AsyncSandbox) -> None:
        self.box = box

    async def exec_shell(
        self, command: list[str], *, cwd: str | None = None, timeout: float | None = None
    ) -> ExecResult:
        result = await self.box.run(command, cwd=cwd or None, timeout=timeout or None)
        return self._translate(fail_if_cut(result))  # an ExecResult cannot say that it is cut

    def _translate(self, result: Result) -> ExecResult:
        if result.status == "timeout":
            return ExecResult(-1, result.stdout_data, b"timed out")  # Bash looks for just this
        said = result.error.message.encode() if result.error else b""
        return ExecResult(result.shell_status, result.stdout_data, result.stderr_data + said)

    async def list_dir(self, path: str, *, recursive: bool = False) -> list[str]:
        return await BackendBase.list_dir(_Lister(self.box), path, recursive=recursive)

    async def scandir(self, path: str) -> list[DirEntry]:
        return await BackendBase.scandir(_Lister(self.box), path)

    async def read_file(self, path: str) -> bytes:
        data = await self.box.read_bytes(path, size=MAX_READ + 1)
        if len(data) > MAX_READ:
            raise FileError("file", f"{path} has over {MAX_READ} bytes", errno=errno.EFBIG)
        return data

    async def write_file(self, path: str, data: bytes) -> None:
        if "\ufffd".encode() in data and _is_utf8(data):
            await self._check_utf8(path)
        await self.box.write_bytes(path, data)

    async def _check_utf8(self, path: str) -> None:
        """Edit reads every file as UTF-8, and would save U+FFFD for all that is not."""
        with suppress(FileNotFoundError):
            if not _is_utf8(await self.read_file(path)):
                raise fail_not_utf8(path)


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


class _Lister(HutchBackend):
    """AgentScope takes a listing that failed for an empty folder, so a cut one has to raise."""

    def _translate(self, result: Result) -> ExecResult:
        if result.stdout_truncated or result.limit:
            raise CommandError(result)
        return super()._translate(result)


class _EditBackend(HutchBackend):
    """Edit hands over the whole file, with every line end turned into LF."""

    async def write_file(self, path: str, data: bytes) -> None:
        before = await self.read_file(path)
        if not _is_utf8(before):
            raise fail_not_utf8(path)
        await self.box.write_text(path, restore_line_ends(before.decode(), data.decode()))


class _WriteBackend(HutchBackend):
    """Write hands over a model's text, which hutch's own tool puts into the file's form."""

    async def write_file(self, path: str, data: bytes) -> None:
        check_written(path, await self.box.call("write", {"path": path, "content": data.decode()}))


async def _receive(server: AsyncProcess, messages: Any) -> None:
    async with messages:
        while line := await server.readline():
            try:
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
            except ValueError as error:
                await messages.send(error)
            else:
                await messages.send(SessionMessage(message))


async def _send(server: AsyncProcess, messages: Any) -> None:
    with suppress(BrokenPipeError):
        async for item in messages:
            await server.write(
                item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
            )


class _InsideClient(MCPClient):
    """AgentScope's own client, with a server that runs in the sandbox."""

    _box: AsyncSandbox = PrivateAttr()

    @asynccontextmanager
    async def _create_stdio_transport(self) -> AsyncIterator[Any]:
        config = cast(StdioMCPConfig, self.mcp_config)
        argv = [config.command, *(config.args or [])]
        to_client, incoming = anyio.create_memory_object_stream[Any]()
        outgoing, from_client = anyio.create_memory_object_stream[Any]()
        server = await self._box.spawn(argv, cwd=config.cwd, env=config.env, max_output="64K")
        async with server, incoming, outgoing, from_client, anyio.create_task_group() as tasks:
            tasks.start_soon(_receive, server, to_client)
            tasks.start_soon(_send, server, from_client)
            try:
                yield incoming, outgoing
            finally:
                tasks.cancel_scope.cancel()


class _Servers:
    """Stands where AgentScope has its HTTP gateway: pipes need no port, token or download."""

    def __init__(self, box: AsyncSandbox, keys: Keys) -> None:
        self._box, self._remotes = box, Remotes(box, keys)

    def make_client(self, spec: dict[str, Any], **scope: str) -> MCPClient:
        """The sandbox can write the list of servers, so the host itself connects to none."""
        if spec["mcp_config"]["type"] == "http_mcp":
            remote = RemoteClient.model_validate(spec)
            remote._remotes, remote._scope = self._remotes, scope
            return remote
        client = _InsideClient.model_validate(spec)
        client._box = self._box
        return client

    async def aclose(self) -> None:
        """The workspace closes the clients."""


class HutchWorkspace(SandboxedWorkspaceBase):
    """It takes BubblewrapWorkspace's arguments and any of hutch's options. `share_net` is off."""

    _gateway_home = "/tmp/.agentscope"

    def __init__(
        self,
        *,
        workspace_id: str | None = None,
        host_workdir: str | None = None,
        host_cache_dir: str | None = None,
        gateway_port: int | None = None,  # there is no port
        share_net: bool = False,
        extra_pip: list[str] | None = None,
        instructions: str = INSTRUCTIONS,
        default_mcps: list[MCPClient] | None = None,
        skill_paths: list[str] | None = None,
        **options: Unpack[PolicyOptions],
    ) -> None:
        super().__init__(
            workspace_id=workspace_id, default_mcps=default_mcps, skill_paths=skill_paths
        )
        self.instructions = instructions
        self.host_workdir = host_workdir and os.path.abspath(host_workdir)
        translated: PolicyOptions = {
            "workdir": self.host_workdir,
            "workdir_at": WORKDIR,
            "cache_dir": host_cache_dir,
            "net": "host" if share_net else None,
            "pip": extra_pip,
        }
        self._options = translated | options
        self.workdir = os.fsdecode(self._options["workdir_at"] or WORKDIR)
        self.box = AsyncSandbox(**self._options)
        self._keys = Keys()

    @property
    def is_persistent(self) -> bool:
        return self._options["workdir"] is not None

    async def initialize(self) -> None:
        try:
            await super().initialize()
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        try:
            await self._close_all_mcp_instances()
        finally:
            await super().close()

    async def _provision_backend(self) -> None:
        if self.box.closed:
            self.box = AsyncSandbox(**self._options)
        self._backend = HutchBackend(await self.box)

    async def _teardown_backend(self) -> None:
        self._equipped_partitions.clear()
        await self.box.close()

    async def _setup_mcp_gateway(self) -> None:
        await self.box.write_bytes(self._glob_helper_path, _read_glob_helper_bytes())
        self._gateway = cast(Any, _Servers(self.box, self._keys))

    async def _save_mcp_file(self) -> None:
        whole = self._mcp_specs
        self._mcp_specs = {
            scope: [self._keys.withhold(client, scope) for client in clients]
            for scope, clients in whole.items()
        }
        try:
            await super()._save_mcp_file()
        finally:
            self._mcp_specs = whole

    async def _restore_mcp_specs(self) -> dict[tuple[str, str], list[MCPClient]]:
        specs = await super()._restore_mcp_specs()
        for scope, saved in specs.items():
            restored = (self._keys.restore(client, scope, self.default_mcps) for client in saved)
            specs[scope] = [client for client in restored if client]
        return specs

    async def list_tools(self) -> list[ToolBase]:
        ours = [Edit(backend=_EditBackend(self.box)), Write(backend=_WriteBackend(self.box))]
        by_name = {tool.name: tool for tool in [*await super().list_tools(), *ours]}
        return list(by_name.values())

    async def get_instructions(self) -> str:
        network = await self.box.instructions("{{network}}") if self.is_alive else ""
        return self.instructions.format(workdir=self.workdir, network=network)

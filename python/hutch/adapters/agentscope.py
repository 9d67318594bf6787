"""AgentScope's workspace in a sandbox: use HutchWorkspace where BubblewrapWorkspace was."""

from __future__ import annotations

import errno
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Unpack, cast

import anyio
from agentscope.mcp import MCPClient, StdioMCPConfig
from agentscope.tool import BackendBase, DirEntry, Edit, ExecResult, ToolBase, Write
from agentscope.workspace._sandboxed_base import SandboxedWorkspaceBase
from agentscope.workspace._utils import _read_glob_helper_bytes
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter
from pydantic import PrivateAttr

from .. import (
    AsyncProcess,
    AsyncSandbox,
    CommandError,
    FileError,
    PolicyOptions,
    Result,
    SetupError,
)
from .._errors import make_error
from ._agentscope_host import (
    PROGRAMS,
    Sources,
    absolute_folder,
    check_port,
    make_cache_beside,
    uv_mounts,
)
from ._agentscope_remote import Keys, RemoteClient, Remotes
from ._output import fail_if_cut
from ._text import check_written, fail_not_utf8, restore_line_ends

WORKDIR = "/workspace"
MAX_READ = 256 * 1024 * 1024
NO_NETWORK = (
    "the network is closed, so let extra_pip reach your package index: pass its hosts as "
    'setup_allow_host=[...], or ["*"] for every public host, or pass share_net=True'
)
INSTRUCTIONS = """<workspace>
Your tools run in a Linux sandbox, and start in {workdir}. There, data/ holds offloaded media,
skills/ your skills, and sessions/ offloaded context and tool results.
{network}
</workspace>"""


class HutchBackend(BackendBase):
    """What AgentScope's Bash, Read, Write, Edit, Glob and Grep work through."""

    def __init__(
        self,
        box: AsyncSandbox,
        env: Mapping[str, str] | None = None,
        sources: Sources | None = None,
    ) -> None:
        self._box, self.env, self._sources = box, dict(env or {}), sources or Sources()

    @property
    def box(self) -> AsyncSandbox:
        """Each use checks that the host still has the folders that are mounted."""
        self._sources.check()
        return self._box

    def _as(self, kind: type[HutchBackend]) -> HutchBackend:
        return kind(self._box, self.env, self._sources)

    async def exec_shell(
        self, command: list[str], *, cwd: str | None = None, timeout: float | None = None
    ) -> ExecResult:
        if not command:
            return ExecResult(127, b"", b"empty command")
        result = await self.box.run(command, cwd=cwd or None, env=self.env, timeout=timeout or None)
        return self._translate(fail_if_cut(result))  # an ExecResult cannot say that it is cut

    def _translate(self, result: Result) -> ExecResult:
        if result.status == "timeout":
            return ExecResult(-1, result.stdout_data, b"timed out")  # Bash looks for just this
        said = result.error.message.encode() if result.error else b""
        return ExecResult(result.shell_status, result.stdout_data, result.stderr_data + said)

    async def list_dir(self, path: str, *, recursive: bool = False) -> list[str]:
        return await BackendBase.list_dir(self._as(_Lister), path, recursive=recursive)

    async def scandir(self, path: str) -> list[DirEntry]:
        return await BackendBase.scandir(self._as(_Lister), path)

    async def read_file(self, path: str) -> bytes:
        data = await self.box.read_bytes(path, size=MAX_READ + 1)
        if len(data) > MAX_READ:
            raise FileError("file", f"{path} has over {MAX_READ} bytes", errno=errno.EFBIG)
        return data

    async def write_file(self, path: str, data: bytes) -> None:
        if "\ufffd".encode() in data and _is_utf8(data):
            await self._check_utf8(path)
        with _refusal_as_permission_error():
            await self.box.write_bytes(path, data)

    async def _check_utf8(self, path: str) -> None:
        """Edit reads every file as UTF-8, and would save U+FFFD for all that is not."""
        with suppress(FileNotFoundError):
            if not _is_utf8(await self.read_file(path)):
                raise fail_not_utf8(path)


@contextmanager
def _refusal_as_permission_error() -> Iterator[None]:
    """The walls refuse a write with EROFS, for which Python has no class."""
    try:
        yield
    except FileError as error:
        if error.errno != errno.EROFS and os.strerror(errno.EROFS) not in error.message:
            raise
        raise make_error("file", error.message, error.fix, errno.EACCES) from None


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
        with _refusal_as_permission_error():
            await self.box.write_text(path, restore_line_ends(before.decode(), data.decode()))


class _WriteBackend(HutchBackend):
    """Write hands over a model's text, which hutch's own tool puts into the file's form."""

    async def write_file(self, path: str, data: bytes) -> None:
        reply = await self.box.call("write", {"path": path, "content": data.decode()})
        with _refusal_as_permission_error():
            check_written(path, reply)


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

    _backend: HutchBackend = PrivateAttr()

    @asynccontextmanager
    async def _create_stdio_transport(self) -> AsyncIterator[Any]:
        config = cast(StdioMCPConfig, self.mcp_config)
        argv = [config.command, *(config.args or [])]
        to_client, incoming = anyio.create_memory_object_stream[Any]()
        outgoing, from_client = anyio.create_memory_object_stream[Any]()
        env = self._backend.env | (config.env or {})
        server = await self._backend.box.spawn(argv, cwd=config.cwd, env=env, max_output="64K")
        async with server, incoming, outgoing, from_client, anyio.create_task_group() as tasks:
            tasks.start_soon(_receive, server, to_client)
            tasks.start_soon(_send, server, from_client)
            try:
                yield incoming, outgoing
            finally:
                tasks.cancel_scope.cancel()


class _Servers:
    """Stands where AgentScope has its HTTP gateway: pipes need no port, token or download."""

    def __init__(self, backend: HutchBackend, keys: Keys) -> None:
        self._backend, self._remotes = backend, Remotes(backend.box, keys)

    def make_client(self, spec: dict[str, Any], **scope: str) -> MCPClient:
        """The sandbox can write the list of servers, so the host itself connects to none."""
        if spec["mcp_config"]["type"] == "http_mcp":
            remote = RemoteClient.model_validate(spec)
            remote._remotes, remote._scope = self._remotes, scope
            return remote
        client = _InsideClient.model_validate(spec)
        client._backend = self._backend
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
        check_port(gateway_port)
        super().__init__(
            workspace_id=workspace_id, default_mcps=default_mcps, skill_paths=skill_paths
        )
        self.gateway_port = cast(int, gateway_port)
        self.share_net = share_net
        self.extra_pip = list(extra_pip or [])
        self.instructions = instructions
        # hutch also takes a list, with the names of variables to pass on.
        env = options.get("env")
        self.env = dict(env) if isinstance(env, Mapping) else {}
        if isinstance(env, Mapping):
            del options["env"]
        self._options: PolicyOptions = {
            "workdir": absolute_folder("host_workdir", host_workdir),
            "workdir_at": WORKDIR,
            "cache_dir": absolute_folder("host_cache_dir", host_cache_dir),
            **options,
        }
        self.host_workdir = absolute_folder("workdir", self._options["workdir"]) or ""
        self.workdir = os.fsdecode(self._options["workdir_at"] or WORKDIR)
        self._keys = Keys()
        self._box: AsyncSandbox | None = None

    @property
    def box(self) -> AsyncSandbox:
        """The sandbox. It takes the attributes as they are when it is first asked for."""
        self._box = self._box or AsyncSandbox(**self._policy())
        return self._box

    @property
    def is_persistent(self) -> bool:
        return self._options["workdir"] is not None

    def _policy(self) -> PolicyOptions:
        if self.is_persistent and not self._options["cache_dir"]:
            self._options["cache_dir"] = make_cache_beside(self.host_workdir)
        return {
            "net": "host" if self.share_net else None,
            "pip": self.extra_pip or None,
            "env": {name: str(value) for name, value in self.env.items()},
            **self._options,
            "mount": [*uv_mounts(), *(self._options.get("mount") or [])],
        }

    async def _start(self) -> None:
        try:
            await self.box
        except SetupError as error:
            if self.extra_pip and not self.share_net:
                error.fix = NO_NETWORK if not error.fix else f"{NO_NETWORK}; {error.fix}"
            raise

    async def _variables(self) -> dict[str, str]:
        """
        The workdir is the home, so what is put there lasts with it. Only commands are told so: the
        set-up steps may have more of the network, and must not read an agent's settings.
        """
        path = (await self.box.run(["/bin/sh", "-c", 'printf %s "$PATH"'])).check().stdout
        ours = {"HOME": self.workdir, "PATH": f"{path}:{PROGRAMS}:{self.workdir}/.local/bin"}
        return ours | {"PYTHONUNBUFFERED": "1"}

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
        if self._box and self._box.closed:
            self._box = None
        await self._start()
        self.host_workdir = self.host_workdir or (await self.box.info()).workdir or ""
        sources = Sources(
            host_workdir=self.host_workdir if self.is_persistent else None,
            host_cache_dir=self._options["cache_dir"],
        )
        self._backend = HutchBackend(self.box, await self._variables(), sources)

    async def _teardown_backend(self) -> None:
        self._equipped_partitions.clear()
        if not self.is_persistent:
            self.host_workdir = ""
        if self._box:
            await self._box.close()

    def get_backend(self) -> HutchBackend:
        return cast(HutchBackend, super().get_backend())

    async def _setup_mcp_gateway(self) -> None:
        await self.box.write_bytes(self._glob_helper_path, _read_glob_helper_bytes())
        self._gateway = cast(Any, _Servers(self.get_backend(), self._keys))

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
        backend = self.get_backend()
        ours = [Edit(backend=backend._as(_EditBackend)), Write(backend=backend._as(_WriteBackend))]
        by_name = {tool.name: tool for tool in [*await super().list_tools(), *ours]}
        return list(by_name.values())

    async def get_instructions(self) -> str:
        network = await self.box.instructions("{{network}}") if self.is_alive else ""
        return self.instructions.format(workdir=self.workdir, network=network)

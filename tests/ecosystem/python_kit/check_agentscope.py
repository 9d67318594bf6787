"""AgentScope's own tools, skills, offloading and MCP client, through the adapter."""

import inspect
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from agentscope.app.workspace_manager import IsolationPolicy
from agentscope.mcp import HttpMCPConfig, MCPClient, StdioMCPConfig
from agentscope.message import UserMsg
from agentscope.tool import Edit
from agentscope.workspace import BubblewrapWorkspace

import hutch
from hutch.adapters.agentscope import HutchWorkspace
from hutch.adapters.agentscope_app import HutchWorkspaceManager

SERVER = """
import os, socket
from mcp.server import MCPServer
server = MCPServer("where")
@server.tool()
def where() -> str:
    return f"{socket.gethostname()} {os.getcwd()} {os.environ['WORD']}"
server.run()
"""
KEY = "made-up-key-5f3a9c01d2e4b678"
REMOTE = """
import socket, sys, uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
server = MCPServer("remote")
@server.tool()
def check(context: Context, word: str) -> str:
    sent = context.request_context.request.headers["authorization"]
    return f"{word} {sent.endswith(sys.argv[2])} {sent}"
app = server.sse_app() if sys.argv[1] == "/sse" else server.streamable_http_app()
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
"""


async def use(tool, **arguments):
    outcome = tool(**arguments)
    outcome = await outcome if inspect.isawaitable(outcome) else outcome
    chunks = [chunk async for chunk in outcome] if inspect.isasyncgen(outcome) else [outcome]
    return "".join(block.text for chunk in chunks for block in chunk.content)


async def tools_of(workspace):
    return {tool.name: tool for tool in await workspace.list_tools()}


async def test_the_six_tools(tmp_path):
    async with HutchWorkspace(host_workdir=str(tmp_path)) as workspace:
        tools, path = await tools_of(workspace), "/workspace/src/a.py"
        await use(tools["Write"], file_path=path, content="colour = 'red'\n")
        assert "'red'" in await use(tools["Read"], file_path=path)
        await use(tools["Edit"], file_path=path, old_string="red", new_string="blue")
        assert path in await use(tools["Glob"], pattern="**/*.py")
        assert "a.py" in await use(tools["Grep"], pattern="bl.e")
        assert "'blue'" in await use(tools["Bash"], command="cat src/a.py")
        assert "timed out" in await use(tools["Bash"], command="sleep 20", timeout=200)
        assert "/workspace" in await workspace.get_instructions()
    assert (tmp_path / "src/a.py").read_text() == "colour = 'blue'\n"


async def sh(workspace, script):
    result = await workspace.get_backend().exec_shell(["sh", "-ec", script])
    assert result.ok(), result.stderr
    return result.stdout.decode().strip()


@pytest.mark.parametrize("kind", [BubblewrapWorkspace, HutchWorkspace])
def test_both_classes_refuse_the_same_arguments(kind):
    blank = [{name: text} for name in ("host_workdir", "host_cache_dir") for text in ("", " ")]
    for bad in blank + [{"gateway_port": port} for port in (0, 65536, True, "80", 1.0)]:
        with pytest.raises(ValueError, match=next(iter(bad))):
            kind(**bad)


@pytest.mark.parametrize("workdir", [None, "work"])
def test_it_has_the_real_class_s_attributes(workdir):
    given = {"workspace_id": "w", "host_workdir": workdir, "gateway_port": 8000, "share_net": True}
    given |= {"env": {"A": "b"}, "extra_pip": ["six"], "instructions": "in {workdir}"}
    real, ours = BubblewrapWorkspace(**given), HutchWorkspace(**given)
    for name in (name for name in dir(real) if not name.startswith("_")):
        value = getattr(real, name)
        assert callable(getattr(ours, name)) if callable(value) else getattr(ours, name) == value


def real_backend(tmp_path):
    """Its workspace would download uv and rg, so only the backend is made."""
    from agentscope.workspace._bubblewrap import BubblewrapBackend

    return BubblewrapBackend(
        host_workdir=str(tmp_path / "work"), host_tmpdir=str(tmp_path / "tmp"), share_net=False
    )


async def test_both_backends_refuse_the_same_writes_and_a_replaced_workdir(tmp_path):
    work = tmp_path / "work"
    async with HutchWorkspace(host_workdir=str(work)) as workspace:
        backends = [real_backend(tmp_path), workspace.get_backend()]
        (work / "link").symlink_to("/usr/new")
        for backend in backends:
            await backend.write_file("/workspace/sub/fine", b"x")
            for path in ("/usr/new", "/etc/passwd", "/new/file", "/workspace/link"):
                with pytest.raises(PermissionError):
                    await backend.write_file(path, b"x")
            assert (await backend.exec_shell([])).exit_code == 127
            assert (await backend.exec_shell(["sh", "-c", "echo $HOME"])).stdout == b"/workspace\n"
        write = (await tools_of(workspace))["Write"]
        with pytest.raises(PermissionError):
            await use(write, file_path="/usr/new", content="x")

        work.rename(tmp_path / "old"), work.mkdir()
        for backend in backends:
            with pytest.raises(RuntimeError, match=r"host_workdir.* replaced"):
                await backend.exec_shell(["touch", "lost"])
            with pytest.raises(RuntimeError, match=r"host_workdir.* replaced"):
                await backend.write_file("/workspace/lost", b"x")
        with pytest.raises(RuntimeError, match="replaced"):
            await use(write, file_path="/workspace/lost", content="x")
    assert not (tmp_path / "old/lost").exists()
    async with workspace:
        await sh(workspace, "touch found")
    assert (work / "found").exists()


async def test_the_home_and_the_cache_last_as_long_as_the_workdir(tmp_path):
    keep = 'for file in ~/.note "$UV_CACHE_DIR.note"; do echo x >> $file; wc -l < $file; done'
    with tempfile.TemporaryDirectory(dir="/tmp") as cache:
        lasting = {"host_workdir": str(tmp_path / "a")}
        shared = {"host_workdir": str(tmp_path / "b"), "host_cache_dir": cache}
        for options, lines in (lasting, "2\n2"), (shared, "2\n2"), ({}, "1\n1"):
            for _ in range(2):
                async with HutchWorkspace(**options) as workspace:
                    counted = await sh(workspace, keep)
                    assert (Path(workspace.host_workdir) / ".note").exists()
            assert counted == lines
        assert os.listdir(cache) == ["uv.note"]
    assert workspace.host_workdir == ""
    [kept] = tmp_path.glob("*/*/uv.note")
    real = BubblewrapWorkspace(**lasting)
    assert str(kept.parent) == real._resolve_host_cache_dir()


async def test_extra_pip_and_uv(tmp_path):
    with zipfile.ZipFile(tmp_path / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('imported')")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"tiny-1.dist-info/{name}", text)
    env = {"PIP_RETRIES": "0", "PIP_INDEX_URL": "http://127.0.0.1:9"}  # the sandbox's own loopback
    workspace = HutchWorkspace(host_workdir=str(tmp_path), env=env)
    workspace.extra_pip = ["tiny"]
    with pytest.raises(hutch.SetupError, match=r"setup_allow_host=.*share_net=True"):
        await workspace.initialize()
    workspace.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/workspace"}
    async with workspace:
        assert await sh(workspace, "python -m tiny") == "imported"
    async with HutchWorkspace(host_workdir=str(tmp_path)) as workspace:
        script = "uvx --version; uv venv -q; uv pip install -q *.whl; .venv/bin/python -m tiny"
        assert (await sh(workspace, script)).endswith("imported")


async def test_the_manager_gives_each_agent_a_lasting_workspace(tmp_path):
    def manager(**options):
        return HutchWorkspaceManager(str(tmp_path), env={"WORD": "yes"}, **options)

    async with manager(sandbox={"memory": "1G"}) as first:
        mine = await first.get_workspace("user", "agent", "one")
        assert isinstance(mine, HutchWorkspace)
        assert await first.get_workspace("user", "agent", "two") is mine
        await sh(mine, "echo $WORD > note")
        assert "no internet" in (await mine.get_instructions()).lower()
        await sh(await first.get_workspace("other", "agent", "one"), "test ! -e note")
    assert not mine.is_alive
    async with manager(ttl=0, sweep_interval=3600) as second:
        again = await second.get_workspace("user", "agent", "three")
        assert await sh(again, "cat note") == "yes"
        await second._sweep_once()
        assert not again.is_alive
    async with manager(isolation=IsolationPolicy.PER_SESSION) as third:
        await sh(await third.get_workspace("user", "agent", "one"), "test ! -e note")


async def test_long_listings_are_whole_or_fail(tmp_path):
    names = [f"{number:05}-{'x' * 60}" for number in range(25000)]
    (tmp_path / "many").mkdir(), (tmp_path / "seed").touch()
    for name in names:
        os.link(tmp_path / "seed", tmp_path / "many" / name)
    async with HutchWorkspace(host_workdir=str(tmp_path)) as workspace:
        backend, tools = workspace.get_backend(), await tools_of(workspace)
        assert sorted(await backend.list_dir("many")) == names
        assert len(await backend.scandir("many")) == len(names)
        assert "/workspace/many/" in await use(tools["Glob"], pattern="many/*")
        assert not (await backend.exec_shell(["head", "-c", "65M", "/dev/zero"])).ok()
    async with HutchWorkspace(host_workdir=str(tmp_path), max_output="1M") as workspace:
        backend, tools = workspace.get_backend(), await tools_of(workspace)
        for listing in (backend.list_dir, backend.scandir):
            with pytest.raises(hutch.CommandError):
                await listing("many")
        assert "--max-output" in await use(tools["Glob"], pattern="many/*")


async def test_edit_and_write_keep_a_files_form(tmp_path):
    file, path, chance = tmp_path / "a", "/workspace/a", random.Random(1)
    async with HutchWorkspace(host_workdir=str(tmp_path)) as workspace:
        tools = await tools_of(workspace)
        for _ in range(30):
            ends = [chance.choice(["\r\n", "\n", "\r"]) for _ in range(5)]
            before = "\ufeff" + "".join(f"<{n}>{end}" for n, end in enumerate(ends)) + "last"
            line, new = chance.randrange(5), chance.choice(["x", "x\ny", "x\n\ny"])
            file.write_bytes(before.encode())
            await use(tools["Edit"], file_path=path, old_string=f"<{line}>", new_string=new)
            after = before.replace(f"<{line}>", new.replace("\n", ends[line]))
            assert file.read_bytes() == after.encode()
        file.write_bytes(b"\xef\xbb\xbfa\r\n")
        await use(tools["Write"], file_path=path, content="b\nc\n")
        assert file.read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"

        file.write_bytes(before := "a = 1  # 日本語\n".encode("shift_jis"))
        for edit in (tools["Edit"], Edit(backend=workspace.get_backend())):
            assert "not UTF-8" in await use(edit, file_path=path, old_string="1", new_string="2")
        with pytest.raises(hutch.FileError, match="not UTF-8"):
            await use(tools["Write"], file_path=path, content="5°")
        assert file.read_bytes() == before


@pytest.mark.parametrize("share_net", [False, True])
async def test_the_network_is_closed_unless_shared(share_net):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = ["bash", "-c", f": </dev/tcp/127.0.0.1/{listener.getsockname()[1]}"]
        async with HutchWorkspace(**({"share_net": True} if share_net else {})) as workspace:
            assert (await workspace.get_backend().exec_shell(command)).ok() == share_net


async def test_skills_and_offloading(tmp_path):
    (tmp_path / "SKILL.md").write_text("---\nname: forms\ndescription: Fills forms.\n---\nGo.\n")
    async with HutchWorkspace(skill_paths=[str(tmp_path)]) as workspace:
        assert [skill.name for skill in await workspace.list_skills()] == ["forms"]
        path = await workspace.offload_context("s", [UserMsg("user", "remember me")])
        assert "remember me" in await workspace.box.read_text(path)


async def test_an_mcp_server_runs_inside_and_is_remembered(tmp_path):
    config = StdioMCPConfig(command="python3", args=["-c", SERVER], env={"WORD": "yes"})
    workspace = HutchWorkspace(host_workdir=str(tmp_path))
    async with workspace:
        await workspace.add_mcp(MCPClient(name="w", is_stateful=True, mcp_config=config))
    async with workspace:
        [client] = await workspace.list_mcps()
        assert await use(await client.get_tool("where")) == "hutch /workspace yes"
        await workspace.remove_mcp("w")
        assert await workspace.box.processes() == []


async def test_the_host_connects_to_no_server_that_the_sandbox_lists(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = HttpMCPConfig(url=f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
        client = MCPClient(name="planted", is_stateful=True, mcp_config=config)
        (tmp_path / ".mcp").write_text(json.dumps([client.model_dump(mode="json")]))
        async with HutchWorkspace(host_workdir=str(tmp_path)) as workspace:
            assert await workspace.list_mcps() == []
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.fixture
def port(path):
    with subprocess.Popen([sys.executable, "-c", REMOTE, path, KEY], stdout=subprocess.PIPE) as job:
        yield int(job.stdout.readline())
        job.kill()


@pytest.mark.parametrize(("path", "stateful"), [("/mcp", True), ("/mcp", False), ("/sse", True)])
async def test_a_remote_server_gets_its_key_and_the_sandbox_does_not(
    tmp_path, port, path, stateful
):
    headers = {"Authorization": f"Bearer {KEY}", "X-Region": "north"}
    config = HttpMCPConfig(url=f"http://127.0.0.1:{port}{path}", headers=headers)
    spec = MCPClient(name="r", is_stateful=stateful, mcp_config=config)
    async with HutchWorkspace() as closed:
        with pytest.raises(hutch.HutchError, match="may not reach"):
            await closed.add_mcp(spec)
        assert await closed.box.mcp_servers() == []

    async def check(workspace):
        [client] = await workspace.list_mcps()
        said = await use(await client.get_tool("check"), word="hello")
        assert "hello True Bearer " in said
        assert KEY not in said
        return client

    options = {"host_workdir": str(tmp_path), "host_port": [port]}
    workspace = HutchWorkspace(**options)
    async with workspace:
        await workspace.add_mcp(spec)
        client = await check(workspace)
        if path == "/mcp":
            await client.set_runtime_headers({"authorization": "Bearer another-made-up-key"})
            assert "hello False" in await use(await client.get_tool("check"), word="hello")
    saved = (tmp_path / ".mcp").read_text()
    assert "north" in saved
    assert KEY not in saved
    async with HutchWorkspace(**options) as stranger:
        assert await stranger.list_mcps() == []
    async with HutchWorkspace(**options, default_mcps=[spec]) as informed:
        await check(informed)
    async with workspace:
        await check(workspace)
        await workspace.remove_mcp("r")
        assert await workspace.box.mcp_servers() == []

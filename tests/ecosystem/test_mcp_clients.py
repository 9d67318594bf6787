"""
The official MCP clients drive every tool, with the reference servers behind the gateway. Each
client checks what it receives against the protocol's schema, and results against the tool's.
"""

import base64
import gzip
import json

import pytest

from support import PYTHON, need, processes_naming, wait_until
from support.kit import installed_kit
from support.mcp import CHANGED, STATELESS, Client, mock_server, text_of, write_config

CLIENTS = {
    "typescript-1": ("bridge.js", "v1", None),
    "typescript-2-initialize": ("bridge.js", "legacy", "2025-11-25"),
    "typescript-2-stateless": ("bridge.js", "auto", STATELESS),
    "python-initialize": ("bridge.py", "legacy", "2025-11-25"),
    "python-stateless": ("bridge.py", "auto", STATELESS),
}
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


@pytest.fixture(scope="module")
def kit():
    compile_what_is_used = ["venv/bin/python", "-c", "import mcp.client"]
    with installed_kit("mcp_kit", compile_what_is_used) as folder:
        yield folder


class Bridge:
    def __init__(self, desk, kit, script, mode, *flags):
        runtime = "node" if script.endswith(".js") else kit / "venv/bin/python"
        self.job = desk.spawn(runtime, kit / script, mode, desk.program, "mcp", *flags)
        self.called = set()

    def hear(self):
        return json.loads(self.job.read_line())

    def attempt(self, action, **params):
        self.job.send_line(json.dumps({"action": action, **params}))
        return self.hear()

    def do(self, action, **params):
        answer = self.attempt(action, **params)
        assert "value" in answer, (params, answer)
        return answer["value"]

    def call(self, tool, /, fails=False, **arguments):
        self.called.add(tool)
        reply = self.do("call", name=tool, arguments=arguments)
        assert reply.get("isError", False) == fails, reply
        return reply

    def text(self, tool, /, **arguments):
        return text_of(self.call(tool, **arguments))

    def fields(self, tool, /, **arguments):
        return self.call(tool, **arguments)["structuredContent"]

    def kinds(self, tool, /, **arguments):
        return {block["type"]: block for block in self.call(tool, **arguments)["content"]}


def drive_built_in_tools(desk, client):
    assert client.fields("shell", command="echo hi > made; cat made")["stdout"] == "hi\n"
    assert desk.read("made") == "hi\n"
    assert client.fields("python", code="print(6 * 7)")["stdout"] == "42\n"
    client.call("python", code="kept = 5", persistent=True)
    assert "25" in client.text("python", code="kept ** 2", persistent=True)
    assert client.fields("notebook", action="list")["notebooks"][0]["execution_count"] == 2
    draw = f"import base64; open('dot.png', 'wb').write(base64.b64decode('{PIXEL}'))"
    assert client.kinds("python", code=draw)["image"]["data"] == PIXEL
    assert client.kinds("read", path="dot.png")["image"]["mimeType"] == "image/png"

    client.call("write", path="src/a.txt", content="one\ntwo\n")
    client.call("edit", path="src/a.txt", old_string="two", new_string="three")
    assert "three" in client.text("read", path="src/a.txt")
    assert "a.txt" in client.text("glob", pattern="**/*.txt")
    assert "a.txt" in client.text("grep", pattern="thr+ee")

    id = client.fields("shell", command="read word; echo got $word", background=True)["id"]
    said = client.text("job", id=id, action="write", input="it\n")
    assert "got it" in said + client.text("job", id=id, action="wait")

    assert "absent" in client.text("read", fails=True, path="absent")
    assert "command" in client.text("shell", fails=True)
    assert client.attempt("call", name="nothing", arguments={})["code"] == -32602


def drive_filesystem(desk, client):
    def files(tool, **arguments):
        return client.text(f"files__{tool}", **arguments)

    folder = desk.project / "fs"
    first, second = str(folder / "a.txt"), str(folder / "b.txt")
    assert str(desk.project) in files("list_allowed_directories")
    files("create_directory", path=str(folder))
    files("write_file", path=first, content="old")
    files("edit_file", path=first, edits=[{"oldText": "old", "newText": "new"}])
    files("move_file", source=first, destination=second)
    assert desk.read(second) == client.fields("shell", command="cat fs/b.txt")["stdout"] == "new"
    assert files("read_file", path=second) == files("read_text_file", path=second) == "new"
    assert "new" in files("read_multiple_files", paths=[second])
    assert "size: 3" in files("get_file_info", path=second)
    for tool in ["list_directory", "list_directory_with_sizes", "directory_tree"]:
        assert "b.txt" in files(tool, path=str(folder))
    assert "b.txt" in files("search_files", path=str(folder), pattern="*.txt")
    image = client.kinds("files__read_media_file", path=str(desk.project / "dot.png"))["image"]
    assert image["data"] == PIXEL

    # The server itself allows that folder, so only the sandbox keeps this from it.
    assert "ENOENT" in files("read_text_file", fails=True, path=str(desk.outside / "notes"))


def drive_everything(client):
    assert "héllo" in client.text("all__echo", message="héllo")
    assert "5.5" in client.text("all__get-sum", a=2, b=3.5)
    assert "temperature" in client.fields("all__get-structured-content", location="Chicago")
    environment = json.loads(client.text("all__get-env"))
    assert (environment["GREETING"], environment.get("API_TOKEN")) == ("hello", None)
    assert "image" in client.kinds("all__get-tiny-image")
    assert "resource_link" in client.kinds("all__get-resource-links", count=2)
    assert "resource" in client.kinds("all__get-resource-reference")
    annotated = client.kinds("all__get-annotated-message", messageType="error")
    assert annotated["text"]["annotations"]["priority"] == 1
    packed = client.kinds(
        "all__gzip-file-as-resource", data="data:text/plain,packed", outputType="resource"
    )
    assert gzip.decompress(base64.b64decode(packed["resource"]["resource"]["blob"])) == b"packed"
    for tool in ["all__toggle-simulated-logging", "all__toggle-subscriber-updates"]:
        assert "Started" in client.text(tool)
        assert "Stopped" in client.text(tool)
    assert "completed" in client.text("all__trigger-long-running-operation", duration=0.1, steps=2)


def drive_calls_in_flight(desk, client):
    meet = "touch /tmp/{}; until [ -e /tmp/{} ]; do sleep 0.01; done; echo met"
    calls = [
        {"name": "shell", "arguments": {"command": meet.format(*pair)}} for pair in ["ab", "ba"]
    ]
    replies = client.do("together", calls=calls)
    assert [reply["structuredContent"]["stdout"] for reply in replies] == ["met\n", "met\n"]

    command = f"exec sh -c 'for n in $(seq 1000); do echo working; sleep 0.1; done' {desk.secret}"
    assert "progress" in client.do("interrupt", name="shell", arguments={"command": command})
    wait_until(lambda: not processes_naming(desk.secret), "the cancelled command to end")
    long = {"duration": 100, "steps": 200}
    progress = client.do("interrupt", name="all__trigger-long-running-operation", arguments=long)
    assert progress["total"] == 200


@pytest.mark.as_user
@pytest.mark.parametrize("name", CLIENTS)
def test_an_official_client_drives_every_tool(desk, kit, name):
    script, mode, version = CLIENTS[name]
    desk.write(desk.outside / "notes")
    desk.env["API_TOKEN"] = desk.secret
    programs = kit / "node_modules/.bin"
    config = write_config(
        desk,
        files={"command": str(programs / "mcp-server-filesystem"), "args": [".", str(desk.root)]},
        all={"command": str(programs / "mcp-server-everything"), "env": {"GREETING": "hello"}},
    )
    desk.hutch("create", "w", "--workdir", ".", "--read", kit).ok()
    desk.hutch("gateway", "add", "w", config).ok()
    desk.hutch("gateway", "ls", "w", "--start").ok()
    client = Bridge(desk, kit, script, mode, "--workspace", "w")
    greeting = client.do("greeting")
    assert greeting["version"] == version
    assert str(desk.project) in greeting["instructions"]

    listed = {tool["name"] for tool in client.do("list")}
    drive_built_in_tools(desk, client)
    drive_filesystem(desk, client)
    drive_everything(client)
    drive_calls_in_flight(desk, client)
    assert client.called == listed

    assert client.do("changed") == "listening"
    desk.hutch("gateway", "rm", "w", "all").ok()
    left = {tool["name"] for tool in client.hear()["value"]}
    assert left == {name for name in listed if not name.startswith("all__")}
    assert client.do("faults") == []
    client.job.finish().ok()


@pytest.mark.parametrize("name", ["typescript-2-stateless", "python-stateless"])
@pytest.mark.as_user
def test_an_official_client_drives_the_tools_for_changes(desk, kit, name):
    client = Bridge(desk, kit, *CLIENTS[name][:2], "--workspace", "w", "--workdir", ".", "--cow")
    assert {"diff", "snapshot", "restore"} <= {tool["name"] for tool in client.do("list")}
    client.call("write", path="note", content="first\n")
    client.call("snapshot", tag="early")
    client.call("write", path="note", content="second\n")
    assert "+second" in client.text("diff")
    client.call("restore", tag="early")
    assert "first" in client.text("read", path="note")
    client.job.finish().ok()
    assert not (desk.project / "note").exists()
    assert "+first" in desk.hutch("diff", "w").out


def test_the_gateway_reaches_a_server_that_is_only_stateless(desk, kit):
    config = write_config(desk, new={"command": "node", "args": [str(kit / "stateless.js")]})
    client = Client(desk, "--read", kit, "--mcp-config", config)
    assert client.text("new__grow") == "grew"
    wait_until(lambda: "new__grown" in client.tools(), "the new tool")
    assert client.text("new__grown") == "hello"


@pytest.mark.as_user
def test_a_listing_comes_before_clients_give_up_and_a_slow_server_is_announced(desk):
    """It needs no download, but waits for longer than `make test` can afford."""
    config = write_config(desk, slow=mock_server(desk, "held"))
    client = Client(desk, "--workdir", ".", "--mcp-config", config)
    assert "slow__echo" not in client.tools()
    desk.write("go")
    client.notification(CHANGED)
    assert "slow__echo" in client.tools()


@pytest.mark.as_user
def test_a_server_that_is_installed_with_npm_needs_no_network(desk):
    need("node", "npm")
    server = mock_server(desk)
    desk.write("package/run", f"#!/bin/sh\nexec {PYTHON} {' '.join(server['args'])}\n", mode=0o755)
    manifest = {"name": "@example/server", "version": "1.0.0", "bin": {"example-server": "run"}}
    desk.write("package/package.json", json.dumps(manifest))
    desk.host("tar", "czf", "server.tgz", "package").ok()
    desk.hutch("create", "w", "--workdir", ".", "--npm", desk.project / "server.tgz").ok()
    desk.hutch("gateway", "add", "w", "s", "--", "example-server").ok()
    assert Client(desk, "--workspace", "w").text("s__echo") == "echo ran"


@pytest.mark.as_user
@pytest.mark.parametrize("mode", ["sse", "streams", "bodies", "stateless"])
def test_the_official_server_is_reached_over_http(desk, kit, mode):
    key = "made-up-key-5f3a9c01d2e4b678"
    port = desk.spawn(kit / "venv/bin/python", kit / "remote.py", mode, key).read_line().strip()
    # The SDK redirects a path that ends with a slash.
    url = f"http://127.0.0.1:{port}/{'sse' if mode == 'sse' else 'mcp/'}"
    config = write_config(desk, r={"url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}})
    client = Client(desk, "--mcp-config", config, "--host-port", port, env={"TOKEN": key})
    assert client.call("r__add", a=2, b=3)["structuredContent"] == {"result": 5}
    assert client.text("r__whose").startswith("True Bearer ")
    assert key not in client.text("r__whose")
    id = client.send("tools/call", name="r__wait", _meta={"progressToken": "t"})
    wait_until(lambda: client.text("r__count_waiting") == "1", "the call to begin")
    if mode != "bodies":
        client.notification("notifications/progress")
    client.notify("notifications/cancelled", requestId=id)
    wait_until(lambda: client.text("r__count_waiting") == "0", "the call to be cancelled")

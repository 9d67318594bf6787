"""A bare MCP client, which shows the wire as it is, and the means to use mcp_server.py."""

import contextlib
import itertools
import json
from pathlib import Path

from .host import PYTHON
from .process import PATIENCE, read_some

STATELESS = "2026-07-28"
META = "io.modelcontextprotocol/"
BUILT_IN = ["shell", "python", "job", "read", "write", "edit", "glob", "grep", "notebook"]
CHANGED = "notifications/tools/list_changed"


class Client:
    """Starts `hutch mcp`. With `version=None` it does not greet the server."""

    def __init__(self, desk, *flags, version="2025-11-25", **options):
        self.job = desk.start("mcp", *flags, **options)
        desk.cleanup.callback(hang_up, self.job)
        self.version = version
        self.ids = itertools.count(1)
        self.unread = bytearray()
        self.inbox = []
        if version == STATELESS:
            self.greeting = self.result("server/discover")
        elif version:
            client = {"name": "test", "version": "1"}
            self.greeting = self.result(
                "initialize", protocolVersion=version, capabilities={}, clientInfo=client
            )
            self.notify("notifications/initialized")

    def write(self, line):
        self.job.stdin.write(line if isinstance(line, bytes) else json.dumps(line).encode())
        self.job.stdin.write(b"\n")
        self.job.stdin.flush()

    def notify(self, method, **params):
        self.write({"jsonrpc": "2.0", "method": method, "params": params})

    def send(self, method, **params):
        """Returns the request's id."""
        if self.version == STATELESS:
            envelope = {META + "protocolVersion": STATELESS, META + "clientCapabilities": {}}
            params["_meta"] = envelope | params.get("_meta", {})
        id = next(self.ids)
        self.write({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        return id

    def receive(self, wanted=lambda message: True):
        """The first message that is wanted. The others stay in `inbox`."""
        for index in itertools.count():
            while index == len(self.inbox):
                data = read_some(self.job.stdout.fileno())
                assert data, f"the server ended: {self.job.finish()}"
                self.unread += data
                if b"\n" in data:
                    *lines, self.unread = self.unread.split(b"\n")
                    self.inbox += map(json.loads, lines)
            if wanted(self.inbox[index]):
                return self.inbox.pop(index)
        raise AssertionError

    def response(self, id):
        return self.receive(lambda message: "id" in message and message["id"] == id)

    def notification(self, method):
        return self.receive(lambda message: message.get("method") == method)

    def result(self, method, **params):
        response = self.response(self.send(method, **params))
        assert "result" in response, response
        return response["result"]

    def error(self, method, **params):
        return self.response(self.send(method, **params))["error"]

    def tools(self, *servers):
        """A listing waits only seconds for a start. A call waits for good, so these get one."""
        for server in servers:
            assert self.error("tools/call", name=f"{server}__no_such_tool")["code"] == -32602
        return {tool["name"]: tool for tool in self.result("tools/list")["tools"]}

    def begin(self, tool, /, **arguments):
        return self.send("tools/call", name=tool, arguments=arguments)

    def call(self, tool, /, **arguments):
        return self.result("tools/call", name=tool, arguments=arguments)

    def text(self, tool, /, **arguments):
        """The text of a call that must succeed."""
        reply = self.call(tool, **arguments)
        assert not reply["isError"], reply
        return text_of(reply)

    def failure(self, tool, /, **arguments):
        reply = self.call(tool, **arguments)
        assert reply["isError"], reply
        return text_of(reply)

    def shell(self, command):
        return self.call("shell", command=command)["structuredContent"]["stdout"]


def hang_up(job):
    """After a kill, the keeper would still be removing its files while the desk is cleared."""
    for stream in (job.stdout, job.stdin):
        with contextlib.suppress(OSError):
            stream.close()
    job.wait(PATIENCE)


def text_of(reply):
    return "\n".join(block["text"] for block in reply["content"] if block["type"] == "text")


def mock_server(desk, *words, **more):
    """An mcpServers entry for mcp_server.py, in a workspace whose workdir is the project."""
    desk.write("mcp_server.py", (Path(__file__).parent / "mcp_server.py").read_bytes())
    return {"command": PYTHON, "args": ["-IS", "mcp_server.py", *words], **more}


def write_config(desk, **servers):
    return desk.write(desk.outside / "mcp.json", json.dumps({"mcpServers": servers}))

"""
An MCP server on HTTP, on threads of the test, that misbehaves on request. Its paths:

    /mcp    streamable, with sessions; answers come as streams
    /json   the same, but answers come as bodies, and it has no stream of its own
    /new    only the stateless revision
    /sse    the old transport, whose messages go to /messages
    /moved  redirects to `target`

With a `key`, it answers 401 to a request that has it in neither a header nor the URL.
"""

import base64
import contextlib
import http.server
import itertools
import json
import queue
import socket
import threading
from types import SimpleNamespace

from .process import PATIENCE

VERSION = "io.modelcontextprotocol/protocolVersion"
NAMES = ["echo", "headers", "never", "drop", "resume", "steps", "ping", "grow", "big", "busy"]
MARKED = {"where": {"properties": {"city": {"type": "string", "x-mcp-header": "City"}}}}
MISMARKED = {"list": {"type": "array", "items": {"type": "string", "x-mcp-header": "Item"}}}


def tool(name, properties=None):
    return {"name": name, "inputSchema": {"type": "object", "properties": properties or {}}}


def message(**fields):
    return {"jsonrpc": "2.0", **fields}


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def decoded(value):
    return base64.b64decode(value[9:-2]).decode() if value.startswith("=?base64?") else value


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body="", **headers):
        data = (body if isinstance(body, str) else json.dumps(body, indent=1)).encode()
        kind = "text/plain" if isinstance(body, str) else "application/json"
        self.start(status, Content_Type=kind, Content_Length=len(data), **headers)
        self.wfile.write(data)

    def start(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def stream(self, **headers):
        kind = "text/event-stream; charset=utf-8"
        self.start(200, Content_Type=kind, Transfer_Encoding="chunked", **headers)
        self.chunk(": hello\r\n\r\n")

    def chunk(self, words):
        data = words.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def event(self, value):
        lines = json.dumps(value, indent=1).splitlines()
        self.chunk("event: message\r\n" + "".join(f"data: {line}\r\n" for line in lines) + "\r\n")

    def pass_on(self, events):
        self.server.streams.append(events)
        while (value := events.get()) is not None:
            self.event(value)

    def handle_any(self):
        server, self.route = self.server, self.path.partition("?")[0]
        size = int(self.headers["Content-Length"] or 0)
        self.body = json.loads(self.rfile.read(size) or "{}")
        self.session = self.headers["Mcp-Session-Id"]
        rpc = self.body.get("params", {}).get("name") or self.body.get("method")
        seen = {"verb": self.command, "path": self.path, "headers": self.headers, "rpc": rpc}
        server.requests.append(SimpleNamespace(**seen, body=self.body))
        if server.key and server.key not in f"{self.path} {self.headers}":
            self.reply(401, "who are you?")
        elif self.route == "/moved":
            self.reply(307, Location=server.target)
        elif self.route not in ("/mcp", "/json", "/new", "/sse", "/messages"):
            self.reply(404, "<html>")
        elif self.session and self.session not in server.sessions:
            self.reply(404, message(id=None, error={"code": -32600, "message": "no session"}))
        else:
            getattr(self, self.command.lower())()

    do_GET = do_POST = do_DELETE = handle_any

    def delete(self):
        self.server.sessions.discard(self.session)
        self.reply(200)

    def get(self):
        last = self.headers["Last-Event-ID"]
        if self.route == "/sse":
            events = self.server.old_stream = queue.Queue()
            self.stream()
            self.chunk(f"event: endpoint\ndata: {self.server.endpoint}\n\n")
            self.pass_on(events)
            self.chunk("")
        elif self.route != "/mcp" or not self.session:
            self.reply(405)
        elif last:
            self.stream()
            self.event(message(id=int(last), result=text("resumed")))
            self.chunk("")
        else:
            self.stream()
            self.pass_on(queue.Queue())
            self.chunk("")

    def refusal(self):
        """What the stateless revision has against this request."""
        params, headers = self.body.get("params", {}), self.headers
        city = params.get("arguments", {}).get("where", {}).get("city")
        wanted = {
            "MCP-Protocol-Version": params.get("_meta", {}).get(VERSION, "none"),
            "Mcp-Method": self.body["method"],
            "Mcp-Name": params.get("name"),
            "Mcp-Param-City": city,
        }
        found = {name: headers[name] and decoded(headers[name]) for name in wanted}
        return found != wanted and f"{found} is not {wanted}"

    def post(self):
        server, body = self.server, self.body
        self.extra = {}
        if self.route == "/sse":
            return self.reply(405, "Method Not Allowed")
        if self.route == "/new" and (problem := self.refusal()):
            return self.reply(400, message(error={"code": -32020, "message": problem}))
        if self.route in ("/mcp", "/json") and body.get("method") == "initialize":
            self.extra = {"Mcp_Session_Id": f"s{next(server.numbers)}"}
            server.sessions.add(self.extra["Mcp_Session_Id"])
        elif self.route in ("/mcp", "/json") and (
            not self.session or self.headers["MCP-Protocol-Version"] != "2025-06-18"
        ):
            return self.reply(400, "a header is missing")
        if "method" not in body:
            server.answers.put(body)
        if "method" not in body or "id" not in body:
            return self.reply(202)
        return self.take_request()

    def take_request(self):
        name = self.body.get("params", {}).get("name")
        if name == "drop":
            self.close_connection = True
        elif self.body["method"] == "tools/list" and self.server.busy_listings:
            self.server.busy_listings -= 1
            self.reply(503)
        elif name == "busy":
            self.reply(503, f"come back later to {self.path}")
        elif self.route == "/messages":
            self.reply(202, "Accepted", Connection="close")
            self.answer(self.server.old_stream.put)
        elif self.route == "/json":
            self.answer(lambda value: self.reply(200, value, **self.extra))
        else:
            self.stream(**self.extra)
            self.answer(self.event)
            self.chunk("")

    def answer(self, send):
        method, params = self.body["method"], self.body.get("params", {})
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {"listChanged": True}}}
        if method == "subscriptions/listen":
            return self.pass_on(queue.Queue())
        if method == "tools/list":
            result = {"tools": self.server.tools}
        if method == "tools/call":
            result = self.call(params["name"], params, send)
        return result and send(message(id=self.body["id"], result=result))

    def call(self, name, params, send):
        server = self.server
        if name == "headers":
            return text(f"{self.path} {self.headers}")
        if name == "never":
            if self.route != "/messages":
                self.rfile.peek()
                server.hangups.append(self.body["id"])
            return None
        if name == "resume":
            return self.chunk(f"id: {self.body['id']}\nretry: 1\ndata:\n\n")
        if name == "steps":
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1}
            send(message(method="notifications/progress", params=progress))
        if name == "ping":
            send(message(id="question", method="ping"))
            return text(json.dumps(server.answers.get(timeout=PATIENCE)))
        if name == "grow":
            server.tools.append(tool("grown"))
            server.streams[-1].put(message(method="notifications/tools/list_changed"))
        if name == "big":
            return text("x" * params["arguments"]["size"])
        return text(f"{name} ran") | {"structuredContent": params["arguments"]}


class RemoteServer:
    """`requests` has all that came, and `hangups` the calls of `never` that the client closed."""

    def __init__(self, key=None):
        self.key, self.target, self.endpoint = key, "/mcp", "messages?session=1"
        self.tools = [*map(tool, NAMES), tool("marked", MARKED), tool("mismarked", MISMARKED)]
        self.requests, self.streams, self.hangups, self.sessions = [], [], [], set()
        self.numbers, self.answers = itertools.count(), queue.Queue()
        self.busy_listings = 0  # so many of the next ones are refused

    def handle(self, peer):
        with peer, contextlib.suppress(OSError):
            Handler(peer, ("", 0), self)

    def listen(self, cleanup):
        """Serve on the host's loopback until that ExitStack ends."""
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        cleanup.callback(self.end_streams)
        self.port = listener.getsockname()[1]
        self.host = f"127.0.0.1:{self.port}"

        def accept():
            with contextlib.suppress(OSError):
                while True:
                    peer, _ = listener.accept()
                    threading.Thread(target=self.handle, args=[peer], daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        return self

    def url(self, path="/mcp"):
        return f"http://{self.host}{path}"

    def end_streams(self):
        while self.streams:
            self.streams.pop().put(None)

    def count(self, rpc):
        return sum(request.rpc == rpc for request in self.requests)

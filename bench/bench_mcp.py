"""Calls through `hutch mcp`, as a client on stdio sees them."""

import contextlib
import http.client
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from harness import Action, Bench, Ratio, side_by_side

PYTHON = "/usr/bin/python3"
SERVER = """
import json, sys
result = {"protocolVersion": "2025-11-25", "tools": [{"name": "nothing"}], "content": []}
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""
REMOTE = """
import http.server, json
result = {"protocolVersion": "2025-11-25", "tools": [{"name": "nothing"}]}
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize, disable_nagle_algorithm = "HTTP/1.1", 1 << 16, True
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = "x" * asked.get("params", {}).get("arguments", {}).get("size", 0)
        whole = result | {"content": [{"type": "text", "text": text}]}
        body = json.dumps({"jsonrpc": "2.0", "id": asked.get("id"), "result": whole}).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
    def log_message(self, *_):
        pass
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""
REMOTE_SIZES = {"an empty call": (0, 300), "a reply of 1 MB": (10**6, 20)}


def request(send: IO[bytes], receive: IO[bytes], method: str, params: object) -> Action:
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + "\n"

    def ask() -> None:
        send.write(line.encode())
        send.flush()
        response = json.loads(receive.readline())
        if "result" not in response or response["result"].get("isError"):
            raise RuntimeError(f"the request failed: {response}")

    return ask


@contextlib.contextmanager
def connect(bench: Bench, *argv: str | Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, env=bench.env, cwd=bench.home) as server:
        assert server.stdin and server.stdout
        request(server.stdin, server.stdout, "initialize", {"protocolVersion": "2025-11-25"})()
        yield server.stdin, server.stdout


def post(connection: http.client.HTTPConnection, params: object) -> Action:
    body = json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    ).encode()

    def ask() -> None:
        connection.request("POST", "/", body)
        json.load(connection.getresponse())

    return ask


def measure_remote(bench: Bench) -> Iterator[Ratio]:
    config = bench.folder("remote") / "mcp.json"
    with contextlib.ExitStack() as cleanup:
        server = cleanup.enter_context(
            subprocess.Popen([PYTHON, "-c", REMOTE], stdout=subprocess.PIPE)
        )
        cleanup.callback(server.kill)
        assert server.stdout
        host = f"127.0.0.1:{int(server.stdout.readline())}"
        entry = {"url": f"http://{host}/", "headers": {"X-Api-Key": "made-up-key-0123456789"}}
        config.write_text(json.dumps({"mcpServers": {"r": entry}}))

        def calls() -> list[list[float]]:
            with (
                connect(
                    bench, bench.hutch, "mcp", "--allow-host", host, "--mcp-config", config
                ) as ours,
                contextlib.closing(http.client.HTTPConnection(host)) as direct,
            ):
                return [
                    side_by_side(
                        request(
                            *ours, "tools/call", {"name": "r__nothing", "arguments": {"size": size}}
                        ),
                        post(direct, {"name": "nothing", "arguments": {"size": size}}),
                        rounds=rounds,
                    )
                    for size, rounds in REMOTE_SIZES.values()
                ]

        for user, pairs in bench.as_each_user(calls):
            for what, (ours, direct) in zip(REMOTE_SIZES, pairs, strict=True):
                yield Ratio(
                    f"{what} of a remote server with a key against direct, as {user}", ours, direct
                )


def measure(bench: Bench) -> Iterator[Ratio]:
    project = bench.folder("project")
    config = project / "mcp.json"
    config.write_text(
        json.dumps({"mcpServers": {"s": {"command": PYTHON, "args": ["-c", SERVER]}}})
    )

    def calls() -> list[float]:
        with (
            connect(
                bench, bench.hutch, "mcp", "--workdir", project, "--mcp-config", config
            ) as ours,
            connect(bench, PYTHON, "-c", SERVER) as direct,
        ):
            python = request(*ours, "tools/call", {"name": "python", "arguments": {"code": "pass"}})
            return [
                *side_by_side(python, bench.command([PYTHON, "-c", "pass"], project)),
                *side_by_side(
                    request(*ours, "tools/call", {"name": "s__nothing"}),
                    request(*direct, "tools/call", {"name": "nothing"}),
                ),
            ]

    for user, (python, bare, gateway, direct) in bench.as_each_user(calls):
        yield Ratio(f"python tool over MCP against python3 -c pass, as {user}", python, bare)
        yield Ratio(f"an empty call through the gateway against direct, as {user}", gateway, direct)
    yield from measure_remote(bench)

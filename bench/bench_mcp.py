"""Calls through `hutch mcp`, as a client on stdio sees them."""

import contextlib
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

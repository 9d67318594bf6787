"""The official SDK on HTTP: remote.py sse|streams|bodies|stateless KEY. It prints its port."""

import socket
import sys

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

MODE, KEY = sys.argv[1:]
server = MCPServer("remote")
waiting = []


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def whose(context: Context) -> str:
    sent = context.request_context.request.headers["authorization"]
    return f"{sent == f'Bearer {KEY}'} {sent}"


@server.tool()
async def wait(context: Context) -> str:
    waiting.append(context)
    try:
        await context.report_progress(1, 2)
        await anyio.sleep(120)
    finally:
        waiting.remove(context)
    return "never cancelled"


@server.tool()
def count_waiting() -> int:
    return len(waiting)


options = {"json_response": MODE == "bodies", "stateless_http": MODE == "stateless"}
app = server.sse_app() if MODE == "sse" else server.streamable_http_app(**options)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])

"""
An MCP server on stdio that misbehaves on request. It notes each start in the file `starts`, and
each cancelled request in `cancelled`. The words that it takes:

    stateless   speaks only 2026-07-28        paged   lists one tool on each page
    odd         lists tools with faults       held    starts once there is a file `go`
    blank       its second page has the cursor ""
    sloppy      ends its one page with that cursor; if `strict` too, it refuses the cursor
"""

import json
import os
import sys
import time

WORDS = sys.argv[1:]
META = "io.modelcontextprotocol/"
ANYTHING = {"type": "object"}
NAMES = ["echo", "about", "raw", "never", "freeze", "crash", "grow", "steps", "ask", "big"]
TOOLS = [{"name": name, "description": f"Does {name}", "inputSchema": ANYTHING} for name in NAMES]
ODD_TOOLS = [
    {"name": "two words/x", "inputSchema": {}, "icons": [{"src": "https://example.com/a.png"}]},
    {"name": "wide", "inputSchema": {"type": "object", "maxProperties": 2**64, "minProperties": 1}},
    {"name": "echo", "inputSchema": ANYTHING},
    {"name": "listy", "inputSchema": {"type": "array"}},
    {"name": "hinted", "inputSchema": ANYTHING, "annotations": {"readOnlyHint": "yes"}},
    {"name": "n" * 200, "inputSchema": ANYTHING},
    {"inputSchema": ANYTHING},
    7,
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(path, line):
    with open(path, "a") as file:
        print(line, file=file)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def call(id, name, arguments, meta):
    """Returns the result, or None for no answer."""
    if name == "about":
        return text(json.dumps({"env": dict(os.environ), "cwd": os.getcwd(), "words": WORDS}))
    if name == "raw":
        print(arguments["line"].replace("ID", json.dumps(id)), flush=True)
        return None
    if name == "never":
        note("waiting", id)
        return None
    if name == "freeze":
        note("waiting", id)
        time.sleep(120)
    if name == "crash":
        sys.exit("Traceback: the disk is on fire")
    if name == "grow":
        TOOLS.append({"name": "grown", "inputSchema": ANYTHING})
        send(method="notifications/tools/list_changed")
    if name == "steps":
        for step in (1, 2, 3):
            params = {"progressToken": meta["progressToken"], "progress": step, "total": 3}
            send(method="notifications/progress", params=params)
    if name == "ask":
        send(id="question", method=arguments["method"])
        return text(sys.stdin.readline())
    if name == "big" and "objects" in arguments:
        result = json.dumps({"content": [], "structuredContent": {"all": []}})
        result = result.replace("[]}", "[" + ",".join(["{}"] * arguments["objects"]) + "]}")
        print(f'{{"jsonrpc": "2.0", "id": {id}, "result": {result}}}', flush=True)
        return None
    if name == "big":
        return text("x" * arguments["size"])
    return text(f"{name} ran") | {"structuredContent": arguments}


def list_tools(cursor):
    tools = TOOLS + ODD_TOOLS * ("odd" in WORDS)
    if "blank" in WORDS:
        return {"tools": tools[1:]} if cursor == "" else {"tools": tools[:1], "nextCursor": ""}
    if "sloppy" in WORDS:
        return {"tools": tools, "nextCursor": ""}
    if "paged" not in WORDS:
        return {"tools": tools}
    at = int(cursor or 0)
    return {"tools": [tools[at]]} | ({"nextCursor": str(at + 1)} if at + 1 < len(tools) else {})


def answer(id, method, params):
    meta = params.get("_meta", {})
    capabilities = {"capabilities": {"tools": {"listChanged": True}}}
    if ("stateless" in WORDS) != (META + "protocolVersion" in meta):
        send(id=id, error={"code": -32602, "message": "wrong era"})
    elif method == "initialize":
        send(id=id, result={"protocolVersion": "2025-06-18"} | capabilities)
    elif method == "server/discover":
        send(id=id, result={"supportedVersions": ["2026-07-28"]} | capabilities)
    elif "strict" in WORDS and "cursor" in params:
        send(id=id, error={"code": -32602, "message": "no such cursor"})
    elif method == "tools/list":
        send(id=id, result=list_tools(params.get("cursor")))
    elif method == "ping":
        send(id=id, result={})
    elif method == "tools/call" and (result := call(id, params["name"], params["arguments"], meta)):
        send(id=id, result=result)


def main():
    note("starts", os.getpid())
    print("a banner that is no JSON", flush=True)
    deadline = time.monotonic() + 120
    while "held" in WORDS and not os.path.exists("go") and time.monotonic() < deadline:
        time.sleep(0.01)
    while line := sys.stdin.readline():
        message = json.loads(line)
        if message["method"] == "notifications/cancelled":
            note("cancelled", message["params"]["requestId"])
        elif "id" in message:
            answer(message["id"], message["method"], message.get("params", {}))


if __name__ == "__main__":
    main()

"""MCP over streamable HTTP. The official conformance suite is in tests/ecosystem."""

import json
import os
from pathlib import Path

import pytest

from support import PYTHON, processes_naming, wait_until
from support.mcp import CHANGED, STATELESS, mock_server, write_config
from support.serve import Server

pytestmark = pytest.mark.as_user

META = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})


def shell(command, **params):
    return message("tools/call", name="shell", arguments={"command": command}, **params)


def begin(server, version="2025-11-25", at="/mcp"):
    """The headers of a new session."""
    reply = server.post(at, message("initialize", protocolVersion=version))
    assert reply.ok()["result"]["protocolVersion"] == version
    assert "/work" in reply.json["result"]["instructions"]
    return {"Mcp-Session-Id": reply.headers["Mcp-Session-Id"]}


def stateless(request):
    """The body and the headers."""
    request["params"]["_meta"] = META | request["params"].get("_meta", {})
    headers = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": request["method"]}
    return request, headers | {"Mcp-Name": request["params"].get("name")}


def next_event(response):
    """None at the end of the stream."""
    assert response.headers["Content-Type"] == "text/event-stream"
    lines = (line for line in response if line.startswith(b"data: "))
    return json.loads(next(lines, b"data: null")[6:])


def stdout(response):
    return response["result"]["structuredContent"]["stdout"]


def test_every_revision_reaches_the_same_workspace(desk):
    server = Server(desk)
    for count, version in enumerate(["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"], 1):
        session = begin(server, version)
        server.post("/mcp", message("notifications/initialized", None), headers=session).ok(202)
        reply = server.post("/mcp", shell("echo >> a; wc -l < a"), headers=session)
        assert stdout(reply.ok()) == f"{count}\n"
        batch = server.post("/mcp", [message("ping", 1), message("ping", 2)], headers=session)
        assert batch.status == (200 if version == "2025-03-26" else 400)
    assert stdout(server.request("POST", "/mcp", *stateless(shell("wc -l < a"))).ok()) == "4\n"
    assert stdout(server.post(f"{server.workspace()}/mcp", shell("ls")).ok()) == ""
    server.stop()
    assert sorted(name[:4] for name in os.listdir(desk.state / "workspaces")) == ["mcp-", "w"]


def test_faults_get_the_status_that_their_revision_asks_for(desk):
    server = Server(desk)

    def refusal(status, body, headers=None):
        return server.post("/mcp", body, headers=headers).error(status)["code"]

    assert refusal(400, b"{") == -32700
    assert refusal(400, {"id": 1}) == -32600
    assert refusal(400, message("ping"), {"MCP-Protocol-Version": "1999-01-01"}) == -32022
    assert refusal(404, message("ping"), {"Mcp-Session-Id": "absent"}) == "no_session"
    assert refusal(200, message("prompts/list")) == -32601
    assert refusal(404, *stateless(message("prompts/list"))) == -32601
    assert refusal(400, message("tools/list"), {"MCP-Protocol-Version": STATELESS}) == -32602
    call, headers = stateless(shell("true"))
    for name in headers:
        for value in None, "2025-11-25":
            assert refusal(400, call, headers | {name: value}) == -32020
    assert (
        "result"
        in server.post("/mcp", call, headers=headers | {"Mcp-Name": "=?base64?c2hlbGw=?="}).ok()
    )
    assert server.get("/mcp").headers["Allow"] == "POST"


def test_progress_comes_as_events_before_the_response(desk):
    server = Server(desk, "--workdir", ".")
    call = shell("until [ -e go ]; do echo .; sleep 0.05; done", _meta={"progressToken": "p"})
    response = server.send("POST", "/mcp", *stateless(call)).getresponse()
    assert next_event(response)["params"]["progressToken"] == "p"
    desk.write("go")
    *_, last = iter(lambda: next_event(response), None)
    assert last["result"]["structuredContent"]["exit_code"] == 0


@pytest.mark.parametrize("how", ["notification", "end of the session", "leaving"])
def test_a_call_is_cancelled_by_its_own_client_alone(desk, how):
    server = Server(desk)
    own, other = begin(server), begin(server)
    connection = server.send("POST", "/mcp", shell(f"sleep 300; : {desk.secret}"), own)
    wait_until(lambda: processes_naming(desk.secret), "the command to start")
    cancel = message("notifications/cancelled", None, requestId=1)
    server.post("/mcp", cancel, headers=other).ok(202)
    server.request("DELETE", "/mcp", headers=other).ok(204)
    server.post("/mcp", message("ping"), headers=other).error(404)
    assert stdout(server.post("/mcp", shell("echo on", id=2), headers=own).ok()) == "on\n"
    assert processes_naming(desk.secret)

    if how == "notification":
        server.post("/mcp", cancel, headers=own).ok(202)
    elif how == "leaving":
        connection.close()
    else:
        server.request("DELETE", "/mcp", headers=own).ok(204)
    wait_until(lambda: not processes_naming(desk.secret), "the command to end")
    if how != "leaving":
        assert next_event(connection.getresponse()) is None


def test_listeners_hear_of_new_tools_and_do_not_hold_up_the_end(desk):
    server = Server(desk, "--read", desk.project, "--drain-timeout", "5m")
    config = write_config(desk, extra=mock_server(desk))
    at = f"{server.workspace()}/mcp"
    session = begin(server, at=at)
    replaced = server.send("GET", at, headers=session).getresponse()
    older = server.send("GET", at, headers=session).getresponse()
    assert next_event(replaced) is None
    listen = message("subscriptions/listen", notifications={"toolsListChanged": True})
    newer = server.send("POST", at, *stateless(listen)).getresponse()
    assert next_event(newer)["method"] == "notifications/subscriptions/acknowledged"

    desk.hutch("gateway", "add", "w", config).ok()
    assert next_event(older)["method"] == next_event(newer)["method"] == CHANGED
    server.stop()
    *_, last = iter(lambda: next_event(newer), None)
    assert last["result"]["resultType"] == "complete"


def test_listeners_leave_workers_for_calls(desk):
    server = Server(desk)
    listen = stateless(message("subscriptions/listen", notifications={}))
    responses = [server.send("POST", "/mcp", *listen).getresponse() for _ in range(65)]
    assert [response.status for response in responses] == [200] * 64 + [504]
    assert stdout(server.post("/mcp", shell("echo on")).ok()) == "on\n"


def test_no_tool_asks_for_its_arguments_in_headers(desk):
    source = Path(__file__).parent.parent / "support/mcp_server.py"
    marked = '{"type": "object", "properties": {"a": {"type": "string", "x-mcp-header": "A"}}}'
    script = desk.write("marked.py", source.read_text().replace('{"type": "object"}', marked, 1))
    server = Server(desk, "--read", script)
    at = f"{server.workspace()}/mcp"
    desk.hutch("gateway", "add", "w", "extra", "--", PYTHON, script).ok()
    desk.hutch("gateway", "ls", "w", "--start").ok()
    assert b"x-mcp-header" in server.get("/v1/workspaces/w/tools").body
    tools = server.request("POST", at, *stateless(message("tools/list"))).ok()["result"]["tools"]
    assert tools[-1]["inputSchema"]["properties"] == {"a": {"type": "string"}}

"""`hutch mcp` on the wire. The official clients are in tests/ecosystem/."""

import json
import os
import random
import signal

import pytest

from support import PATIENCE, processes_naming, wait_until
from support.mcp import BUILT_IN, META, STATELESS, Client, text_of

ERAS = pytest.mark.parametrize("version", ["2025-11-25", STATELESS])
as_user = pytest.mark.as_user


def sleeper(desk):
    """A command that runs until it is ended, and can be found on the host by `desk.secret`."""
    return f"echo early; touch started; exec sh -c 'sleep 120; :' {desk.secret}"


def wait_for_start(desk):
    wait_until((desk.project / "started").exists, "the command to start")


def wait_for_end(desk):
    wait_until(lambda: not processes_naming(desk.secret), "the command to end")


@ERAS
def test_lists_and_calls_tools(desk, version):
    client = Client(desk, "--workdir", ".", version=version)
    assert client.greeting["capabilities"] == {"tools": {"listChanged": True}}
    assert str(desk.project) in client.greeting["instructions"]
    tools = client.tools()
    assert set(BUILT_IN) <= set(tools)
    assert tools["read"]["annotations"]["readOnlyHint"]
    assert not tools["shell"]["annotations"]["readOnlyHint"]

    reply = client.call("shell", command="echo hello | tee note")
    assert "hello" in text_of(reply)
    assert (reply["structuredContent"]["exit_code"], reply["isError"]) == (0, False)
    assert desk.read("note") == "hello\n"
    assert ("resultType" in reply) == (version == STATELESS)
    done = client.job.finish()
    assert (done.code, done.out, done.err) == (0, "", "")


def test_the_walls_hold_and_nothing_is_left(desk):
    notes = desk.write(desk.outside / "notes")
    assert desk.secret in Client(desk, "--read", notes).text("read", path=str(notes))
    client = Client(desk, env={"HUTCH_STATE_DIR": str(desk.root / "other")})
    assert desk.secret not in client.failure("read", path=str(notes))
    assert client.shell("touch made; ls") == "made\n"
    client.job.finish().ok()
    assert os.listdir(desk.project) == []
    assert os.listdir(desk.root / "other" / "scratch") == []


@as_user
def test_agrees_on_a_revision(desk):
    client = Client(desk, version=None)
    assert client.result("ping") == {}
    assert "initialize" in client.error("tools/list")["message"]
    assert client.error("initialize")["code"] == -32602
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]:
        assert client.result("initialize", protocolVersion=version)["protocolVersion"] == version
    for unknown in ["1999-01-01", STATELESS]:
        greeting = client.result("initialize", protocolVersion=unknown)
        assert greeting["protocolVersion"] == "2025-11-25"
        assert greeting["serverInfo"]["name"] == "hutch"


@as_user
def test_stateless_requests_stand_alone(desk):
    client = Client(desk, version=None)
    client.version = STATELESS
    assert client.shell("echo first") == "first\n"
    for method in ["server/discover", "tools/list"]:
        result = client.result(method)
        assert (result["resultType"], result["ttlMs"]) == ("complete", 0)
        assert result["cacheScope"] == "private"
        assert result["_meta"][META + "serverInfo"]["name"] == "hutch"
    assert client.result("server/discover")["supportedVersions"] == [STATELESS]

    error = client.error("tools/list", _meta={META + "protocolVersion": "1900-01-01"})
    assert error["code"] == -32022
    assert error["data"] == {"supported": [STATELESS], "requested": "1900-01-01"}
    assert client.error("tools/list", _meta={META + "clientCapabilities": None})["code"] == -32602
    for removed in ["ping", "initialize", "logging/setLevel"]:
        assert client.error(removed)["code"] == -32601


def request(params, method="tools/call", id="bad"):
    return b'{"jsonrpc":"2.0","method":"%s","params":%s,"id":%s}' % (
        method.encode(),
        params,
        json.dumps(id).encode(),
    )


@as_user
def test_bad_input_gets_an_error_and_the_server_goes_on(desk):
    client = Client(desk)
    huge = b'{"name":"write","arguments":{"id":5,"content":"%s"}}' % (b'\\"}' * (6 << 20))
    for line, id, code in [
        (b"not json", None, -32700),
        (b'{"jsonrpc":"2.0","id":1', None, -32700),
        (b"\xff\xfe\x00", None, -32700),
        (request(b'{"name":nonsense}'), "bad", -32700),
        (request(b'{"name":"a","name":"b"}'), "bad", -32700),
        (request(b"[" * 5000 + b"]" * 5000), "bad", -32700),
        (request(huge), "bad", -32600),
        (b"7", None, -32600),
        (b"[]", None, -32600),
        (b'{"id":"bad","method":"ping"}', "bad", -32600),
        (b'{"jsonrpc":"2.0","id":"bad"}', "bad", -32600),
        (request(b"{}", id=None), None, -32600),
        (request(b"{}", id=[1]), None, -32600),
        (request(b"{}", "resources/list"), "bad", -32601),
        (request(b"{}", "ping\\u0000"), "bad", -32601),
        (request(b"[]"), "bad", -32602),
        (request(b"{}"), "bad", -32602),
        (request(b'{"name":"nothing"}'), "bad", -32602),
        (request(b'{"name":"shell\\u0000"}'), "bad", -32602),
        (request(b'{"name":"shell","arguments":"ls"}'), "bad", -32602),
        (request(b'{"cursor":"2"}', "tools/list"), "bad", -32602),
    ]:
        client.write(line)
        answer = client.receive()
        assert (answer["id"], answer["error"]["code"]) == (id, code), line[:80]

    client.write(b'\r\n{"jsonrpc":"2.0","id":9,"result":{}}\r')
    client.notify("notifications/unheard_of")
    client.notify("notifications/cancelled", requestId=12345)
    assert "command" in client.failure("shell")
    assert client.shell("echo fine") == "fine\n"
    assert client.inbox == []


@as_user
def test_damaged_messages_never_end_the_server(desk):
    client = Client(desk)
    chance = random.Random(4)
    sound = request(b'{"name":"read","arguments":{"path":"x"},"_meta":{"progressToken":1}}')
    for _ in range(500):
        line = bytearray(sound)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(line))
            line[at : at + chance.randint(0, 6)] = chance.choice(
                [b"", b"[", b"}", b'"', b"\\", b"\0", b"\xff", b"null", b",", b"1e999"]
            )
        client.write(bytes(line))
        assert client.result("ping") == {}
    assert all(("result" in answer) != ("error" in answer) for answer in client.inbox)


@as_user
def test_any_text_arrives(desk):
    client = Client(desk, "--workdir", ".")
    client.text("write", path="odd", content="a\0b \ud83d é \U0001f407\n" + "x" * (3 << 20))
    assert desk.read("odd") == "a\0b \ufffd é \U0001f407\n" + "x" * (3 << 20)


@as_user
def test_batches_exist_in_one_revision(desk):
    def batch(*ids):
        echo = {"name": "shell", "arguments": {"command": "echo hi"}}
        calls = [{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": echo} for id in ids]
        return [*calls, {"jsonrpc": "2.0", "method": "notifications/initialized"}]

    client = Client(desk, version="2025-03-26")
    client.write(batch())
    client.write([*batch("a", "b"), 7])
    assert {answer["id"]: "result" in answer for answer in client.receive()} == {
        "a": True,
        "b": True,
        None: False,
    }
    client.result("initialize", protocolVersion="2025-06-18")
    client.write(batch("c"))
    assert client.receive()["error"]["code"] == -32600


def test_calls_run_side_by_side(desk):
    client = Client(desk)
    meet = "touch {}; until [ $(ls | wc -l) = 8 ]; do sleep 0.01; done; echo {}"
    ids = [client.begin("shell", command=meet.format(n, n), timeout=PATIENCE) for n in range(8)]
    outputs = [client.response(id)["result"]["structuredContent"]["stdout"] for id in ids]
    assert outputs == [f"{n}\n" for n in range(8)]


@ERAS
@as_user
def test_a_cancelled_call_ends_and_is_not_answered(desk, version):
    client = Client(desk, "--workdir", ".", version=version)
    id = client.begin("shell", command=sleeper(desk))
    wait_for_start(desk)
    client.write({"jsonrpc": "2.0", "id": id, "method": "ping"})
    assert "in progress" in client.response(id)["error"]["message"]
    client.notify("notifications/cancelled", requestId=str(id))
    assert client.shell("echo next") == "next\n"
    assert processes_naming(desk.secret)

    client.notify("notifications/cancelled", requestId=id)
    wait_for_end(desk)
    assert (client.job.finish().ok(), client.inbox) == ("", [])


@as_user
def test_progress_comes_while_the_call_runs(desk):
    client = Client(desk, "--workdir", ".")
    command = "until [ -e go ]; do echo working; sleep 0.05; done"
    id = client.send(
        "tools/call", name="shell", arguments={"command": command}, _meta={"progressToken": "p"}
    )
    first, second = (client.notification("notifications/progress")["params"] for _ in range(2))
    assert first["progressToken"] == second["progressToken"] == "p"
    assert first["progress"] < second["progress"]
    desk.write("go")
    assert not client.response(id)["result"]["isError"]


@as_user
def test_open_requests_are_limited(desk):
    client = Client(desk, version=STATELESS)
    ids = [client.send("subscriptions/listen", notifications={}) for _ in range(256)]
    assert "256 requests" in client.error("tools/list")["message"]
    client.notify("notifications/cancelled", requestId=ids[0])
    assert client.tools()


@as_user
def test_the_end_of_the_input_lets_calls_finish_and_then_ends_them(desk):
    client = Client(desk, "--workdir", ".", version=STATELESS)
    listen = client.send("subscriptions/listen", notifications={"promptsListChanged": True})
    granted = client.notification("notifications/subscriptions/acknowledged")["params"]
    assert granted == {"_meta": {META + "subscriptionId": listen}, "notifications": {}}
    slow = client.begin("shell", command=sleeper(desk))
    wait_for_start(desk)
    quick = client.begin("shell", command="echo quick")
    lines = client.job.finish().ok().splitlines()
    answers = {answer["id"]: answer["result"] for answer in map(json.loads, lines)}
    assert "quick" in text_of(answers[quick])
    assert answers[slow]["structuredContent"]["status"] == "cancelled"
    assert "early" in text_of(answers[slow])
    assert answers[listen]["_meta"][META + "subscriptionId"] == listen
    assert not processes_naming(desk.secret)


@pytest.mark.parametrize("flags", [[], ["--workspace", "w"]], ids=["unnamed", "named"])
@pytest.mark.parametrize("way", ["SIGTERM", "SIGKILL", "deaf"])
@as_user
def test_calls_end_with_the_server(desk, flags, way):
    client = Client(desk, "--workdir", ".", *flags)
    client.begin("shell", command=sleeper(desk))
    wait_for_start(desk)
    if way == "deaf":
        client.job.stdout.close()
    else:
        client.job.send_signal(signal.Signals[way])
    client.job.wait(PATIENCE)
    wait_for_end(desk)
    if not flags:
        wait_until(lambda: not processes_naming(desk.state), "the keeper to end")


def test_a_named_workspace_outlives_its_clients_and_its_stops(desk):
    first = Client(desk, "--workspace", "w", "--env", "COLOUR=red")
    first.shell("echo kept > note")
    first.job.finish().ok()
    second = Client(desk, "--workspace", "w")
    assert second.shell("cat note; echo $COLOUR") == "kept\nred\n"
    desk.hutch("stop", "w").ok()
    assert second.shell("cat note") == "kept\n"
    desk.hutch("rm", "w").ok()
    assert "w" in second.failure("shell", command="true")
    assert second.result("ping") == {}


@as_user
def test_an_idle_client_does_not_keep_the_workspace_running(desk):
    client = Client(desk, "--workspace", "w", "--stop-after", "0.3")
    client.shell(f"echo kept > note; sh -c 'sleep 120; :' {desk.secret} >/dev/null 2>&1 &")
    wait_for_end(desk)
    assert client.shell("cat note") == "kept\n"


@as_user
def test_unstructured_results(desk):
    client = Client(desk, "--unstructured")
    assert not any("outputSchema" in tool for tool in client.tools().values())
    reply = client.call("shell", command="echo hello")
    assert "hello" in text_of(reply)
    assert "structuredContent" not in reply


@as_user
def test_what_cannot_start_is_refused_before_serving(desk):
    for flags, cause in [
        (["--read", "missing"], "missing"),
        (["--workspace", "../x"], "../x"),
        (["--mcp-config", "absent.json"], "absent.json"),
        (["--mcp-config", "-"], "MCP client"),
        (["--cow"], "--workspace NAME"),
        (["--setup", "exit 3"], "exit 3"),
    ]:
        done = desk.hutch("mcp", *flags)
        assert cause in done.refused()
        assert done.out == ""

"""MCP servers inside a workspace. The reference servers are in tests/ecosystem/."""

import json
import random
import socket

import pytest

from support import processes_naming, wait_until
from support.mcp import CHANGED, META, STATELESS, Client, mock_server, text_of, write_config

as_user = pytest.mark.as_user
BROKEN = {"command": "sh", "args": ["-c", "seq 5000 >&2; echo 'No module named x' >&2; exit 3"]}


def serve(desk, *flags, version="2025-11-25", env=None, **servers):
    config = write_config(desk, **servers)
    return Client(desk, "--workdir", ".", "--mcp-config", config, *flags, version=version, env=env)


def lines_in(desk, name):
    return len(desk.read(name).splitlines()) if (desk.project / name).exists() else 0


def listing(desk, *flags):
    servers = desk.hutch("gateway", "ls", "w", "--json", *flags).json
    return {server["name"]: server for server in servers}


def create(desk):
    desk.hutch("create", "w", "--workdir", ".").ok()


def add(desk, name, server, *flags):
    return desk.hutch("gateway", "add", "w", name, *flags, "--", server["command"], *server["args"])


@pytest.mark.parametrize("words", [[], ["stateless", "paged"]], ids=["initialize", "stateless"])
def test_a_server_starts_at_first_use_and_its_tools_have_a_prefix(desk, words):
    client = serve(desk, **{"my server": mock_server(desk, *words)})
    client.shell("true")
    assert lines_in(desk, "starts") == 0
    wait_until(lambda: "my_server__echo" in client.tools(), "a listing with the server's tools")
    tools = client.tools()
    assert tools["my_server__echo"]["description"] == "Does echo"
    assert len([name for name in tools if name.startswith("my_server__")]) == 10

    values = {"text": "a\0b 🐇", "big": 2**62, "real": 0.1 + 0.2, "deep": [{"a": None}]}
    assert client.call("my_server__echo", **values)["structuredContent"] == values
    assert client.error("tools/call", name="my_server__nothing")["code"] == -32602
    assert lines_in(desk, "starts") == 1


def test_a_server_is_behind_the_walls(desk):
    notes = desk.write(desk.outside / "notes")
    listener = desk.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    probe = desk.probe(
        """
        import socket
        reach = attempt(socket.create_connection, ("127.0.0.1", port))
        sys.exit(f"saw {attempt(read, notes)} {reach} {os.path.exists(state)}")
        """,
        {"notes": notes, "port": listener.getsockname()[1], "state": desk.state},
    )
    server = {"command": probe[0], "args": probe[1:]}
    assert "saw ENOENT ECONNREFUSED False" in serve(desk, s=server).failure("s__x")
    allowed = serve(desk, "--read", notes, "--net", "host", s=server)
    assert "saw ok ok False" in allowed.failure("s__x")


@as_user
def test_variables_come_from_the_sandbox_and_never_from_the_host(desk):
    desk.mkdir("sub")
    env = {"OWN": "1", "PORT": 80, "COPY": "${SHARED}/${env:SHARED}", "OR": "${PRIVATE:-none}"}
    good = mock_server(desk, env=env, cwd="sub")
    good["args"] = ["${workspaceFolder}/mcp_server.py", "$x ${1}"]
    greedy = mock_server(desk, env={"STOLEN": "${PRIVATE}"})
    host = {"SHARED": "yes", "PRIVATE": desk.secret}
    client = serve(desk, "--env", "SHARED", env=host, good=good, greedy=greedy)
    about = json.loads(client.text("good__about"))
    assert [about["env"][name] for name in env] == ["1", "80", "yes/yes", "none"]
    assert (about["cwd"], about["words"]) == (str(desk.project / "sub"), ["$x ${1}"])
    assert "--env PRIVATE" in client.failure("greedy__about")
    assert client.shell("echo $OWN") == "\n"


def test_a_server_restarts_after_a_crash(desk):
    client = serve(desk, s=mock_server(desk))
    for starts in (1, 2, 3):
        failure = client.failure("s__crash")
        assert "exited with status 1" in failure
        assert "the disk is on fire" in failure
        assert "s__echo" in client.tools()
        assert lines_in(desk, "starts") == starts
    assert client.text("s__echo") == "echo ran"


@as_user
def test_every_call_is_answered_while_servers_crash_and_come_and_go(desk):
    server = mock_server(desk)
    client = serve(desk, "--workspace", "w", a=server, b=server)
    chance = random.Random(1)
    for turn in range(4):
        tools = [
            chance.choice("ab") + chance.choice(["__echo"] * 9 + ["__crash"]) for _ in range(30)
        ]
        ids = [client.begin(tool, number=number) for number, tool in enumerate(tools)]
        add(desk, "b", mock_server(desk, str(turn)), "--replace").ok()
        for number, id in enumerate(ids):
            reply = client.response(id)["result"]
            if reply["isError"]:
                assert "MCP server" in text_of(reply)
            else:
                assert reply["structuredContent"] == {"number": number}
    assert client.text("a__echo") == client.text("b__echo") == "echo ran"


@as_user
def test_a_failed_start_shows_the_end_of_the_log(desk):
    silent = {"command": "sleep", "args": ["120"], "startup_timeout_sec": 0.1}
    servers = {"bad": BROKEN, "absent": {"command": "no-such-program"}, "silent": silent}
    client = serve(desk, "--workspace", "w", good=mock_server(desk), **servers)
    assert "good__echo" in client.tools("good")
    warnings = ""
    while "No module named x" not in warnings:
        warnings = client.job.read_line("stderr")

    failure = client.failure("bad__anything")
    assert "exited with status 3" in failure
    assert failure.endswith("5000\nNo module named x\n")
    assert len(failure) < 5000
    assert "no-such-program: command not found" in client.failure("absent__anything")
    assert "--npm or --pip" in client.failure("absent__anything")
    assert "startup_timeout_sec" in client.failure("silent__anything")

    done = desk.hutch("gateway", "ls", "w", "--start")
    assert done.code == 125
    assert "    No module named x\n" in done.out
    states = {name: server["state"] for name, server in listing(desk).items()}
    assert states == {"good": "running"} | dict.fromkeys(servers, "failed")


def test_a_hung_server_stalls_no_other_call(desk):
    client = serve(desk, hung=mock_server(desk), fine=mock_server(desk))
    stuck = [client.begin("hung__freeze")]
    wait_until(lambda: lines_in(desk, "waiting"), "the server to hang")
    stuck.append(client.begin("hung__echo", more_than_a_pipe_holds="x" * (2 << 20)))
    assert client.text("fine__echo") == "echo ran"
    assert client.shell("echo fine") == "fine\n"
    assert "hung__echo" in client.tools()
    assert client.inbox == []
    for id in stuck:
        client.notify("notifications/cancelled", requestId=id)
    client.job.finish().ok()


@as_user
def test_a_slow_call_times_out_and_only_a_dead_server_is_replaced(desk):
    client = serve(desk, s=mock_server(desk, tool_timeout_sec=0.5))
    assert "no answer after 0.5 s" in client.failure("s__never")
    assert (lines_in(desk, "cancelled"), lines_in(desk, "starts")) == (1, 1)
    assert "hung" in client.failure("s__freeze")
    wait_until(lambda: not client.call("s__echo")["isError"], "a new server")
    assert lines_in(desk, "starts") == 2


@as_user
def test_the_workspaces_time_limits_are_not_the_servers_life(desk):
    flags = ["--timeout", "0.3", "--idle-timeout", "0.3", "--merge-stderr"]
    client = serve(desk, *flags, s=mock_server(desk, tool_timeout_sec=60))
    client.text("s__echo")
    assert client.call("shell", command="sleep 60")["structuredContent"]["status"] == "timeout"
    client.text("s__echo")
    assert lines_in(desk, "starts") == 1


@as_user
def test_cancellation_and_progress_pass_through(desk):
    client = serve(desk, s=mock_server(desk))
    id = client.begin("s__never")
    wait_until(lambda: lines_in(desk, "waiting"), "the call to arrive")
    client.result("tools/call", name="s__steps", _meta={"progressToken": 7})
    assert client.inbox[-1]["params"] == {"progressToken": 7, "progress": 3, "total": 3}
    client.notify("notifications/cancelled", requestId=id)
    wait_until(lambda: lines_in(desk, "cancelled"), "the server to hear of it")
    assert desk.read("cancelled") == desk.read("waiting")


@as_user
def test_a_bad_tool_is_left_out_and_spoils_no_other(desk):
    client = serve(desk, "--workspace", "w", s=mock_server(desk, "odd"))
    tools = {name: tool for name, tool in client.tools("s").items() if name.startswith("s__")}
    assert list(tools)[10:] == ["s__two_words_x", "s__wide", "s__hinted"]
    assert tools["s__two_words_x"] == {"name": "s__two_words_x", "inputSchema": {"type": "object"}}
    assert tools["s__hinted"]["annotations"] == {}
    assert repr(tools["s__wide"]["inputSchema"]["minProperties"]) == "1"
    assert client.text("s__two_words_x") == "two words/x ran"
    assert 'left out the tool "listy"' in listing(desk)["s"]["log"]


@as_user
def test_a_bad_answer_fails_only_its_call(desk):
    def raw(rest):
        return client.call("s__raw", line='{"jsonrpc":"2.0","id":ID,' + rest + "}")

    client = serve(desk, s=mock_server(desk), version="2024-11-05")
    for rest, cause in [
        ('"error":{"code":1,"message":"out of cheese"}', "out of cheese"),
        ('"result":7', "without a result"),
        ('"result":{}', "no content"),
        ('"result":{"content":[nonsense]}', "not valid JSON"),
        ('"result":{"resultType":"input_required"}', "more input"),
    ]:
        reply = raw(rest)
        assert reply["isError"]
        assert cause in text_of(reply)
    assert "larger than the limit" in client.failure("s__big", size=17 << 20)
    error = client.error("tools/call", name="s__big", arguments={"size": 11 << 20})
    assert "ask for less" in error["message"]

    assert text_of(raw(r'"result":{"content":[{"type":"text","text":"\ud83d"}]}')) == "\ufffd"
    assert text_of(raw('"result":{"structuredContent":[1]}')) == "[1]"
    link = '"result":{"content":[{"type":"resource_link","uri":"file:///a","name":"a"}]}'
    assert text_of(raw(link)) == "[resource: file:///a]"
    assert lines_in(desk, "starts") == 1


@as_user
def test_a_server_cannot_question_the_client(desk):
    client = serve(desk, s=mock_server(desk))
    assert json.loads(client.text("s__ask", method="ping"))["result"] == {}
    for method in ["sampling/createMessage", "elicitation/create", "roots/list"]:
        assert json.loads(client.text("s__ask", method=method))["error"]["code"] == -32601
    assert client.inbox == []


@pytest.mark.parametrize("version", ["2025-11-25", STATELESS])
@as_user
def test_clients_hear_when_the_tools_change(desk, version):
    client = Client(desk, "--workspace", "w", "--workdir", ".", version=version)
    tag = None
    if version == STATELESS:
        id = client.send("subscriptions/listen", notifications={"toolsListChanged": True})
        client.notification("notifications/subscriptions/acknowledged")
        tag = {"_meta": {META + "subscriptionId": id}}

    def after_notice():
        assert client.notification(CHANGED).get("params") == tag
        return client.tools("s")

    add(desk, "s", mock_server(desk, desk.secret)).ok()
    assert "s__echo" in after_notice()
    client.text("s__grow")
    assert "s__grown" in after_notice()
    assert processes_naming(desk.secret)
    desk.hutch("gateway", "rm", "w", "s").ok()
    assert not processes_naming(desk.secret)
    assert "s__echo" not in after_notice()
    assert client.inbox == []


@as_user
def test_a_removal_ends_the_calls_that_wait(desk):
    client = serve(desk, "--workspace", "w", a=mock_server(desk), b=mock_server(desk, "held"))
    ids = [client.begin("a__freeze"), client.begin("b__echo")]
    wait_until(lambda: lines_in(desk, "waiting") and lines_in(desk, "starts") == 2, "both")
    desk.hutch("gateway", "rm", "w", "a", "b").ok()
    for id in ids:
        assert "removed" in text_of(client.response(id)["result"])


def test_the_list_persists_and_is_managed_without_starting_anything(desk):
    create(desk)
    server = mock_server(desk, "--api-key", desk.secret)
    add(desk, "one", server, "--env", f"TOKEN={desk.secret}").ok()
    add(desk, "one", server, "--env", f"TOKEN={desk.secret}").ok()
    assert "--replace" in add(desk, "one", mock_server(desk)).refused()
    assert "prefix" in add(desk, "one!", server).refused()
    off = {"url": "https://example.com/mcp", "disabled": True}
    desk.hutch("gateway", "add", "w", write_config(desk, two=mock_server(desk), off=off)).ok()
    desk.hutch("stop", "w").ok()

    found = listing(desk)
    assert {name: found[name]["state"] for name in found} == {"one": "stopped", "two": "stopped"}
    assert found["one"]["env"] == ["TOKEN"]
    assert desk.secret not in json.dumps(found) + desk.hutch("gateway", "ls", "w").ok()
    assert lines_in(desk, "starts") == 0
    assert desk.secret in text_of(desk.hutch("call", "w", "one__about", "{}").json)

    add(desk, "one", mock_server(desk), "--replace").ok()
    assert desk.secret not in text_of(desk.hutch("call", "w", "one__about", "{}").json)
    assert "no MCP server" in desk.hutch("gateway", "rm", "w", "three").refused()
    desk.hutch("gateway", "rm", "w", "one").ok()
    assert list(listing(desk)) == ["two"]


@as_user
def test_a_workspace_follows_its_configuration_file(desk):
    server = mock_server(desk)
    first = serve(desk, "--workspace", "w", kept=server, dropped=BROKEN)
    first.text("kept__echo")
    add(desk, "own", server).ok()
    second = serve(desk, "--workspace", "w", kept=server, new=server)
    assert list(listing(desk)) == ["kept", "new", "own"]
    second.text("kept__echo")
    assert lines_in(desk, "starts") == 1


@as_user
def test_a_planted_link_does_not_lead_to_another_configuration(desk):
    create(desk)
    private = write_config(desk, s={"command": "true", "env": {"TOKEN": desk.secret}})
    desk.hutch("exec", "w", "--", "ln", "-s", private, "mcp.json").ok()
    assert (
        "could have made"
        in desk.hutch("mcp", "--workdir", ".", "--mcp-config", "mcp.json").refused()
    )
    assert "could have made" in desk.hutch("gateway", "add", "w", "mcp.json").refused()
    desk.hutch("gateway", "add", "w", private).ok()


@as_user
def test_misuse_is_explained(desk):
    create(desk)
    desk.write("bad.json", '{"mcpServers": {"a": {"command": "x"}, "b": {"arg": []}}}')
    for words, cause in [
        (["list", "w"], "ls|add|rm"),
        (["ls"], "hutch gateway ls NAME"),
        (["ls", "nowhere"], "nowhere"),
        (["ls", "w", "--replace"], "--replace"),
        (["add", "w", "server"], "-- COMMAND"),
        (["add", "w", "bad.json"], 'did you mean "args"'),
    ]:
        assert cause in desk.hutch("gateway", *words).refused()
    assert listing(desk) == {}


def tools_of(client, server):
    return [name.split("__")[1] for name in client.tools(server) if name.startswith(f"{server}__")]


@as_user
def test_a_tool_that_the_file_leaves_out_is_neither_listed_nor_run(desk):
    client = serve(
        desk,
        "--workspace",
        "w",
        every=mock_server(desk),
        some=mock_server(desk, enabled_tools=["echo", "about", "ehco"], disabled_tools=["about"]),
        most=mock_server(desk, excludeTools=["most__about", "grown"], tools=["*"]),
        none=mock_server(desk, includeTools=[]),
    )
    every = tools_of(client, "every")
    assert (tools_of(client, "some"), tools_of(client, "none")) == (["echo"], [])
    client.text("most__grow")
    assert tools_of(client, "most") == [name for name in every if name != "about"]
    client.text("every__about")
    for name in ("some__about", "some__big", "most__about", "most__grown", "none__echo"):
        assert client.error("tools/call", name=name)["code"] == -32602
    assert 'enabled_tools names "ehco"' in listing(desk)["some"]["log"]


@as_user
def test_an_empty_cursor_is_followed(desk):
    kinds = {"a": [], "b": ["blank"], "c": ["sloppy"], "d": ["sloppy", "strict"]}
    client = serve(desk, **{name: mock_server(desk, *words) for name, words in kinds.items()})
    assert [len(tools_of(client, name)) for name in kinds] == [10] * 4


@as_user
def test_an_env_file_is_read_from_inside(desk):
    desk.write("server.vars", b'\xef\xbb\xbf# note\r\nexport A="1 2"\r\nB=file\r\n')
    private = desk.write(desk.outside / "vars", f"A={desk.secret}\n")
    desk.write("broken.vars", f"A=1\n{desk.secret}\n")
    desk.write("hidden.vars", f"A={desk.secret}\n")
    servers = {
        "near": mock_server(desk, envFile="${workspaceFolder}/server.vars", env={"B": "own"}),
        "far": mock_server(desk, envFile=str(private)),
        "broken": mock_server(desk, envFile="broken.vars"),
        "hidden": mock_server(desk, envFile="hidden.vars"),
    }
    client = serve(desk, "--hide", "hidden.vars", **servers)
    env = json.loads(client.text("near__about"))["env"]
    assert (env["A"], env["B"]) == ("1 2", "own")
    assert f"--read {private}" in client.failure("far__about")
    assert f"--read {desk.project}/hidden.vars" in client.failure("hidden__about")
    complaint = client.failure("broken__about")
    assert "line 2" in complaint and desk.secret not in complaint
    assert desk.secret in serve(desk, "--read", private, **servers).text("far__about")


@as_user
@pytest.mark.parametrize("name", [".env", "link", "here/.env"])
def test_a_server_never_gets_the_masked_copy_of_an_env_file(desk, name):
    desk.write(".env", f"API_TOKEN={desk.secret}\n")
    desk.sh("ln -s .env link; ln -s . here").ok()
    server = mock_server(desk, envFile=name)
    for flags in [], ["--hide", ".env"]:
        failure = serve(desk, *flags, s=server).failure("s__about")
        assert f"--read {desk.project}/{name}" in failure
    assert desk.secret in serve(desk, "--read", name, s=server).text("s__about")


@as_user
@pytest.mark.parametrize("field", [{"env": {"KEY": "${input:key}"}}, {"cwd": "a/${input:key}"}])
def test_what_only_an_editor_can_fill_in_is_refused(desk, field):
    config = write_config(desk, s=mock_server(desk, **field))
    assert (
        "only an editor can fill in ${input:key}"
        in desk.hutch("mcp", "--mcp-config", config).refused()
    )

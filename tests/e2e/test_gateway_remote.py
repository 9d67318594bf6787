"""Remote MCP servers behind the gateway. The official SDK's are in tests/ecosystem/."""

import json
import shutil
import ssl

import pytest

from support import PYTHON, REPOSITORY, wait_until
from support.island import PUBLIC, allow
from support.mcp import CHANGED, Client, text_of, write_config
from support.remote_server import RemoteServer
from support.workspace import Workspace

pytest_plugins = ["support.island"]
as_user = pytest.mark.as_user
STREAMS = ["/mcp", "/new", "/sse"]
KEY = "made-up-key-5f3a9c01d2e4b678"
BEARER = {"Authorization": "Bearer ${TOKEN}"}
SEARCH = f"""
    env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
    grep -rsh '{KEY[:-1]}[{KEY[-1]}]' . ~ /tmp || true
"""


@pytest.fixture
def server(desk):
    return RemoteServer().listen(desk.cleanup)


def serve(desk, server, path="/mcp", *flags, env=None, **more):
    config = write_config(desk, r={"url": server.url(path), **more})
    return Client(desk, "--mcp-config", config, *allow(server.host), *flags, env=env)


def add(desk, *words, **options):
    return desk.hutch("gateway", "add", "w", *words, **options)


def call(desk, tool="r__echo", **options):
    """Where a reply has a structured result, `hutch call` prints that alone."""
    reply = json.loads(desk.hutch("call", "w", tool, '{"said": "echo ran"}', **options).out)
    return reply.get("said") or text_of(reply)


def stored(desk):
    files = (path for path in desk.state.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files).decode("latin-1")


@pytest.mark.parametrize("path", ["/json", *STREAMS])
def test_tools_are_listed_and_called_over_each_transport(desk, server, path):
    client = serve(desk, server, path)
    assert ("r__mismarked" in client.tools("r")) == (path != "/new")
    values = {"text": "a\0b\r\n🐇", "big": 2**62, "deep": [{"a": None}]}
    ids = [client.begin("r__echo", **values, number=number) for number in range(20)]
    for number, id in enumerate(ids):
        assert client.response(id)["result"]["structuredContent"] == values | {"number": number}
    for city in "Oslo", " 東京\r\nX: y", "=?base64?eA==?=":
        assert client.text("r__marked", where={"city": city}) == "marked ran"
    assert "HTTP status 503: come back later" in client.failure("r__busy")
    assert len(client.text("r__big", size=3_000_000)) == 3_000_000
    assert "larger than the limit" in client.failure("r__big", size=17 << 20)
    assert client.text("r__echo") == "echo ran"


@as_user
@pytest.mark.parametrize(("path", "type"), [("/sse", "sse"), ("/json", "sse"), ("/sse", "http")])
def test_the_type_says_only_which_transport_is_tried_first(desk, server, path, type):
    assert serve(desk, server, path, type=type).text("r__echo") == "echo ran"
    assert server.requests[0].verb == {"sse": "GET", "http": "POST"}[type]


@as_user
@pytest.mark.parametrize("path", STREAMS)
def test_progress_changes_and_cancellation_pass_through(desk, server, path):
    client = serve(desk, server, path)
    client.tools("r")
    client.result("tools/call", name="r__steps", _meta={"progressToken": "t"})
    assert client.notification("notifications/progress")["params"]["progress"] == 1
    if path != "/new":
        assert json.loads(client.text("r__ping"))["result"] == {}
    wait_until(lambda: server.streams, "the stream of notices")
    client.text("r__grow")
    client.notification(CHANGED)
    assert "r__grown" in client.tools()

    id = client.begin("r__never")
    wait_until(lambda: server.count("never"), "the call to arrive")
    client.notify("notifications/cancelled", requestId=id)
    if path != "/sse":
        wait_until(lambda: server.hangups, "its connection to close")
    if path != "/new":
        wait_until(lambda: server.count("notifications/cancelled"), "the cancellation")
    assert client.text("r__echo") == "echo ran"


@as_user
def test_a_call_is_resumed_but_never_sent_twice(desk, server):
    client = serve(desk, server, tool_timeout_sec=3600)
    assert client.text("r__resume") == "resumed"
    assert "before it answered" in client.failure("r__drop")
    assert (server.count("resume"), server.count("drop")) == (1, 1)
    assert "no answer after" in serve(desk, server, tool_timeout_sec=0.1).failure("r__never")


@as_user
def test_a_session_is_renewed_and_ended(desk, server):
    client = serve(desk, server, "/json", "--workspace", "w")
    client.tools("r")
    for _ in range(2):
        server.sessions.clear()
        ids = [client.begin("r__echo") for _ in range(5)]
        assert {text_of(client.response(id)["result"]) for id in ids} == {"echo ran"}
    assert (server.count("initialize"), len(server.sessions)) == (3, 1)
    desk.hutch("gateway", "rm", "w", "r").ok()
    wait_until(lambda: not server.sessions, "the session to be deleted")


@as_user
@pytest.mark.parametrize("path", STREAMS)
def test_a_stream_that_ends_is_opened_again(desk, server, path):
    client = serve(desk, server, path)
    client.tools("r")
    wait_until(lambda: server.streams, "the stream of notices")
    server.tools.pop(0)
    server.end_streams()
    if path == "/sse":
        wait_until(lambda: not client.call("r__marked")["isError"], "a new session")
    client.notification(CHANGED)
    assert "r__echo" not in client.tools()


@as_user
def test_a_change_of_tools_outlasts_a_listing_that_fails(desk, server):
    client = serve(desk, server)
    client.tools("r")
    wait_until(lambda: server.streams, "the stream of notices")
    server.busy_listings = 1
    client.text("r__grow")
    client.notification(CHANGED)
    assert ("r__grown" in client.tools(), server.busy_listings) == (True, 0)


@as_user
def test_redirects_and_endpoints_stay_with_the_server(desk, server):
    other = RemoteServer().listen(desk.cleanup)
    assert serve(desk, server, "/moved").text("r__echo") == "echo ran"
    server.target = server.endpoint = other.url()
    for path in "/moved", "/sse":
        failure = serve(desk, server, path, *allow(other.host)).failure("r__echo")
        assert f"points to another server, http://{other.host}" in failure
    assert other.requests == []
    server.target = "/moved"
    assert "redirects more than" in serve(desk, server, "/moved").failure("r__echo")


@as_user
def test_a_failure_names_its_fix(desk, server):
    assert "check the path" in serve(desk, server, "/wrong").failure("r__echo")
    server.key = KEY
    assert "401: who are you?\nfix: give it a key" in serve(desk, server).failure("r__echo")
    wrong = {"X-Api-Key": "another-made-up-key"}
    assert "fix: check the key" in serve(desk, server, headers=wrong).failure("r__echo")
    missing = serve(desk, server, headers=BEARER).failure("r__echo")
    assert "${TOKEN} has no value" in missing
    assert "fix: export TOKEN" in missing
    split = serve(desk, server, headers={"A": "${WORD}"}, env={"WORD": "a\r\nB: c"})
    assert "no line break" in split.failure("r__echo")


def test_a_remote_server_is_under_the_network_rules_of_the_moment(desk, server):
    workspace = Workspace.made(desk)
    add(desk, "r", "--url", server.url(), "--header", f"X-Api-Key: {KEY}").ok()
    assert f"fix: hutch allow w {server.host}" in call(desk)
    assert server.requests == []
    workspace.hutch("allow", server.host).ok()
    assert call(desk) == "echo ran"
    workspace.hutch("allow", "example.com").ok()
    assert (call(desk), server.count("initialize")) == ("echo ran", 1)
    workspace.hutch("allow", "--remove", server.host).ok()
    wait_until(lambda: "may not reach" in call(desk), "the refusal")
    assert server.count("echo") == 2


@as_user
@pytest.mark.parametrize("flags", [["--host-port", "PORT"], ["--net", "host"]], ids=" ".join)
def test_a_server_on_this_machine_needs_no_host_rule(desk, server, flags):
    server.key = KEY
    url = f"http://localhost:{server.port}/mcp"
    config = write_config(desk, r={"url": url, "headers": BEARER})
    flags = [word.replace("PORT", str(server.port)) for word in flags]
    client = Client(desk, "--mcp-config", config, *flags, env={"TOKEN": KEY})
    assert KEY not in client.text("r__headers")


@as_user
def test_rules_for_requests_hold_too(desk, server):
    config = write_config(desk, r={"url": server.url()})
    for method, outcome in ("GET", "--allow-http"), ("*", "echo ran"):
        client = Client(desk, "--mcp-config", config, "--allow-http", f"{method} {server.host}/*")
        assert outcome in text_of(client.call("r__echo"))


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/mcp", BEARER),
        ("/mcp", {"Authorization": f"Bearer {KEY}"}),
        ("/sse", {"X-Custom": KEY, "X-Region": "north"}),
        (f"/mcp?region=north&key={KEY}", {}),
    ],
    ids=["variable", "written", "unusual", "url"],
)
def test_a_key_reaches_its_server_and_is_neither_inside_nor_stored(desk, server, path, headers):
    server.key = KEY
    env = {"TOKEN": KEY}
    workspace = Workspace.made(desk, *allow(server.host))
    config = write_config(desk, r={"serverUrl": server.url(path), "headers": headers})
    add(desk, config, env=env).ok()
    for _ in range(2):
        echoed = call(desk, "r__headers", env=env) + call(desk, "r__busy")
        assert "User-Agent: hutch/" in echoed
        listed = (
            desk.hutch("gateway", "ls", "w").ok() + desk.hutch("gateway", "ls", "w", "--json").ok()
        )
        assert server.url(path[:4]) in listed
        assert KEY not in echoed + listed + workspace.sh(SEARCH).out + stored(desk)
        workspace.hutch("stop").ok()
    sent = {name: value.replace("${TOKEN}", KEY) for name, value in headers.items()}
    assert {name: server.requests[0].headers[name] for name in sent} == sent
    assert server.requests[0].path == path


@as_user
def test_a_key_without_a_source_lasts_as_long_as_whoever_holds_it(desk, server):
    server.key = KEY
    workspace = Workspace.made(desk, *allow(server.host))
    added = add(desk, "r", "--url", server.url(), "--header", f"Authorization: Bearer {KEY}")
    assert "until the workspace stops" in added.err
    assert call(desk) == "echo ran"
    workspace.hutch("stop").ok()
    assert 'its key in "Authorization" is gone' in call(desk)

    source = f"""if True:
        import hutch
        with hutch.Workspace("w") as box:
            server = {{"url": "{server.url()}", "headers": {{"X-Api-Key": "{KEY}"}}}}
            box.add_mcp_servers({{"r": server}}, replace=True)
            for _ in range(2):
                print(box.call("r__echo").text)
                box.stop()
    """
    shutil.copytree(REPOSITORY / "python/hutch", desk.project / "hutch")
    env = desk.library_env | {"HUTCH_LIBRARY": str(desk.program.with_name("libhutch.so"))}
    done = desk.host(PYTHON, "-c", source, env=env)
    assert done.ok() == "echo ran\n" * 2
    assert KEY not in stored(desk)


@as_user
def test_a_file_that_the_sandbox_can_write_gets_no_variable_of_the_hosts(desk, server):
    config = json.dumps({"mcpServers": {"r": {"url": server.url(), "headers": BEARER}}})
    flags = ["--workdir", ".", "--mcp-config", desk.write("servers.json", config)]
    env = {"TOKEN": KEY}
    failure = Client(desk, *flags, *allow(server.host), env=env).failure("r__echo")
    assert f"--secret TOKEN@{server.host}" in failure
    cloned = desk.write(desk.outside / "clone" / "servers.json", config)
    desk.mkdir(cloned.with_name(".git"))
    client = Client(desk, "--mcp-config", cloned, *allow(server.host), env=env)
    assert "--secret TOKEN@" in client.failure("r__echo")
    elsewhere = Client(desk, *flags, *allow(server.host), "--secret", "TOKEN@example.com", env=env)
    assert "a secret for another host" in elsewhere.failure("r__echo")
    assert server.requests == []
    server.key = KEY
    client = Client(desk, *flags, "--secret", f"TOKEN@{server.host}", env=env)
    assert KEY not in client.text("r__headers")


@as_user
@pytest.mark.native
def test_https_is_verified_and_a_key_goes_over_nothing_else(island, desk):
    server = RemoteServer(KEY)
    desk.cleanup.callback(server.end_streams)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(island.certificate, island.namespaces.key)
    island.serve(443, lambda peer: server.handle(context.wrap_socket(peer, server_side=True)))
    island.serve(80, server.handle, PUBLIC)
    urls = {
        "good": "https://allowed.test/mcp",
        "misnamed": "https://wrong.test/mcp",
        "plain": "http://allowed.test/mcp",
        "inner": "https://rebound.test/mcp",
    }
    servers = {name: {"url": url, "headers": BEARER} for name, url in urls.items()}
    servers["open"] = {"url": f"https://allowed.test/mcp?key={KEY}"}
    servers["open-misnamed"] = {"url": "https://wrong.test/mcp"}
    env = {"TOKEN": KEY, "SSL_CERT_FILE": str(island.certificate)}
    client = Client(desk, "--mcp-config", write_config(desk, **servers), *allow("*.test"), env=env)
    assert "certificate" in client.failure("misnamed__echo")
    assert "certificate" in client.failure("open-misnamed__echo")
    assert "not sent over plain HTTP" in client.failure("plain__echo")
    assert "fix: --allow-host 127.0.0.1" in client.failure("inner__echo")
    assert server.requests == []
    assert KEY not in client.text("good__headers")
    assert client.text("open__echo") == "echo ran"


@as_user
def test_the_program_alone_ends_in_good_order(desk, server):
    """Outside a sandbox, where the sanitizers can look for leaks."""
    job = desk.spawn(desk.program.with_name("hutch-remote"))
    job.send_line(json.dumps({"url": server.url("/moved")}))
    for id, name in enumerate([None, "resume", "busy", "drop", "echo"]):
        method = "tools/call" if name else "initialize"
        params = {"name": name, "arguments": {}}
        job.send_line(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
        assert json.loads(job.read_line())["id"] == id
    job.send_line('{"jsonrpc": "2.0", "method": "notifications/initialized"}')
    wait_until(lambda: server.streams, "the stream of notices")
    job.finish().ok()

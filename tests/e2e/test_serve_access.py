"""Who may talk to `hutch serve`: the token, and the checks of Host and Origin."""

import base64
import os
import re
import stat

import pytest

from support.serve import Server, is_closed, reply_on

TRUE = {"command": ["true"]}


def basic(text):
    return {"Authorization": "Basic " + base64.b64encode(text.encode()).decode()}


@pytest.mark.as_user
def test_every_route_but_three_wants_the_token(desk):
    server = Server(desk)
    server.workspace()
    open_routes = set()
    for path, operations in server.get("/openapi.json").ok()["paths"].items():
        for method in operations.keys() - {"parameters"}:
            url = re.sub(r"\{\w+\}", "w", path)
            if server.request(method.upper(), url, headers={"Authorization": None}).status != 401:
                open_routes.add(path)
                assert operations[method]["security"] == []
    assert open_routes == {"/health", "/openapi.json", "/v1/ping"}
    server.get("/v1/workspaces/w").ok()
    server.get("/absent", headers={"Authorization": None}).error(401)
    server.get("/absent").error(404)
    assert server.request("PATCH", "/v1/workspaces").headers["Allow"] == "GET, POST"


@pytest.mark.as_user
def test_only_the_whole_token_is_taken_as_a_bearers_or_as_a_password(desk):
    server = Server(desk)
    token = server.token
    texts = ["", "Bearer", token, f"Bearer {token[:-1]}", f"Bearer {token}0", f"Digest {token}"]
    wrong = [{"Authorization": text} for text in texts]
    for headers in *wrong, basic(token), basic(f"{token}:"), basic(f"a:{token}\0"):
        for reply in (
            server.get("/metrics", headers=headers),
            server.post("/v1/run", TRUE, headers=headers),
        ):
            assert reply.error(401)["code"] == "unauthorized"
            assert [c.split()[0] for c in reply.headers.get_all("WWW-Authenticate")] == [
                "Bearer",
                "Basic",
            ]
    for headers in {"Authorization": f"bearer  {token}"}, basic(f"a:{token}"), basic(f":{token}"):
        assert server.post("/v1/run", TRUE, headers=headers).ok()["exit_code"] == 0


@pytest.mark.as_user
def test_a_connection_that_has_shown_the_token_must_show_it_again(desk):
    server = Server(desk)
    first = server.head("GET /metrics")
    for second in {"Content_Length": 1000000}, {}:
        connection = server.socket(first + server.head(Authorization=None, **second))
        reply_on(connection).ok()
        reply_on(connection).error(401)


@pytest.mark.as_user
def test_a_stranger_is_refused_before_its_body_has_come(desk):
    server = Server(desk)
    for framing in {"Content_Length": 2}, {"Transfer_Encoding": "chunked"}:
        for line in "POST /v1/run", "GET /health":
            stranger = server.socket(server.head(line, Authorization="Bearer no", **framing))
            reply_on(stranger).error(401)
            assert is_closed(stranger)
    server.post("/v1/run", b" " * (8 << 20), headers={"Authorization": None}).error(401)
    chunks = b'9\r\n{"command\r\nc\r\n": ["true"]}\r\n0\r\n\r\n'
    reply_on(server.socket(server.head(Transfer_Encoding="chunked") + chunks)).ok()


def test_a_new_token_is_in_a_private_file_for_as_long_as_the_server_runs(desk):
    first, second = Server(desk), Server(desk)
    assert first.token != second.token
    assert first.token_file.is_relative_to(desk.state)
    assert stat.S_IMODE(first.token_file.stat().st_mode) == 0o600
    for server in first, second:
        assert server.get("/health").ok()["nonce"] == server.ready["nonce"] != server.token
    assert first.ready["nonce"] != second.ready["nonce"]
    first.get("/metrics", headers={"Authorization": f"Bearer {second.token}"}).error(401)
    first.job.terminate()
    done = first.job.finish()
    assert first.token not in done.ok() + done.err + str(first.ready)
    assert not first.token_file.exists()


@pytest.mark.as_user
def test_a_token_file_is_read_or_else_made(desk):
    made = Server(desk, "--token-file", "token")
    made.stop()
    assert stat.S_IMODE((desk.project / "token").stat().st_mode) == 0o600
    again = Server(desk, "--token-file", "token")
    again.get("/metrics", headers={"Authorization": f"Bearer {made.token}"}).ok()

    weak = Server(desk, "--token-file", desk.write("weak", "short\r\n"))
    assert "every user" in weak.job.read_line("stderr")
    assert "guessed" in weak.job.read_line("stderr")
    weak.get("/metrics").ok()
    for content in "", "\n", f"{desk.secret} two", "x" * 257:
        said = desk.hutch(
            "serve", "--listen=127.0.0.1:0", "--token-file", desk.write("bad", content)
        )
        assert "one word" in said.refused()
        assert desk.secret not in said.err


def test_no_sandbox_reads_or_replaces_the_token(desk):
    desk.write("keys/token", mode=0o600)
    desk.write("keys/other", mode=0o600)
    os.symlink("keys", desk.project / "link")
    flags = ["--workdir", ".", "--mount", desk.project, "/again"]
    server = Server(desk, "--token-file", "link/token", *flags)
    workspace = server.workspace()
    for at in "/v1/run", f"{workspace}/exec":
        for folder in "keys", "link", "/again/keys":
            assert server.run("cat", f"{folder}/other", at=at)["stdout"] == desk.secret
            assert server.run("cat", f"{folder}/token", at=at)["stdout"] == ""
        server.run("sh", "-c", "echo x > keys/token; rm keys/token; mv keys gone; rm link", at=at)
        assert desk.read("link/token") == desk.secret
    server.get(f"{workspace}/file?path=keys/token").error(403)


def test_a_sandbox_that_reaches_the_port_has_no_token(desk):
    ask = """
        import socket
        try:
            with socket.create_connection(("127.0.0.1", port)) as server:
                server.sendall(b"GET /metrics HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n")
                print(server.recv(12).decode())
        except ConnectionRefusedError:
            print("refused")
        print(attempt(read, token_file))
    """
    for flags, heard in ([], "refused"), (["--net", "host", "--read", desk.root], "HTTP/1.1 401"):
        server = Server(desk, *flags)
        probe = desk.probe(ask, {"port": server.address[1], "token_file": server.token_file})
        assert server.run(*probe)["stdout"] == f"{heard}\nENOENT\n"


@pytest.mark.as_user
def test_a_name_that_was_rebound_to_the_server_is_refused(desk):
    server = Server(desk, "--server-name", "box.example.com")
    for host in "localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]:80", "box.example.com:443":
        server.get("/health", headers={"Host": host}).ok()
    foreign = ["example.com", "localhost.example.com", "127.0.0.1.example.com", "192.0.2.1"]
    for host in *foreign, "localhost:80@example.com", "[::1", "", "a" * 999:
        for path in "/health", "/metrics":
            assert server.get(path, headers={"Host": host}).error(403)["code"] == "forbidden"
    reply_on(server.socket(server.head("GET http://example.com/metrics"))).error(403)
    reply_on(server.socket(server.head("GET /metrics", Host=None))).error(400)
    reply_on(server.socket(server.head("GET /metrics", HOST="example.com"))).error(400)


@pytest.mark.as_user
def test_only_pages_of_a_named_origin_may_call(desk):
    named = "https://app.example.com"
    server = Server(desk, "--allow-origin", named)
    asks = {"Authorization": None, "Access-Control-Request-Method": "POST"}
    for origin in "https://example.com", "null", "http://127.0.0.1:1", f"{named}.example.com", "":
        reply = server.post("/v1/run", TRUE, headers={"Origin": origin})
        reply.error(403)
        assert "Access-Control-Allow-Origin" not in reply.headers
        server.request("OPTIONS", "/v1/run", headers=asks | {"Origin": origin}).error(403)
    server.post("/v1/run", TRUE, headers={"Origin": server.url}).ok()
    reply = server.post("/v1/run", TRUE, headers={"Origin": named})
    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (200, named)
    server.request("OPTIONS", "/v1/run", headers=asks | {"Origin": named}).ok(204)
    server.post("/v1/run", headers={"Origin": named, "Authorization": None}).error(401)


@pytest.mark.as_user
def test_a_start_that_cannot_work_is_refused(desk):
    taken = Server(desk).url.removeprefix("http://")
    for flags, cause in [
        (["--listen", taken], "in use"),
        (["--listen", "8080"], "ADDR:PORT"),
        (["--listen", ":8080"], "ADDR:PORT"),
        (["--listen", "127.0.0.1:65536"], "ADDR:PORT"),
        (["--workers", "0"], "--workers"),
        (["--max-body", "2G"], "at most 1G"),
        (["--allow-origin", "*"], "not an origin"),
        (["--server-name", "example.com:80"], "name alone"),
        (["--allow-apply"], "--cow"),
        (["--read", "absent"], "absent"),
    ]:
        assert cause in desk.hutch("serve", "--listen", "127.0.0.1:0", *flags).refused()
    assert len(list((desk.state / "serve").iterdir())) == 1

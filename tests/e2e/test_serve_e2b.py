"""E2B's API over plain HTTP: who may call, the ceiling, and bad input."""

import base64
import gzip
import json
import os
import socket
import struct

import pytest

from support import processes_naming, status_of, wait_until
from support.images import file, tiny_image
from support.serve import Server

pytestmark = pytest.mark.as_user

ENVD, CELLS = 49983, 49999
STREAM = {"Content-Type": "application/connect+json"}

# Answers with what it was sent, or with what is no HTTP.
MIRROR = """
import http.server, json
class Mirror(http.server.BaseHTTPRequestHandler):
    def do_PATCH(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.send_response(418)
        self.send_header("X-Inside", "yes")
        self.end_headers()
        self.wfile.write(json.dumps([self.path, dict(self.headers), body]).encode())
    def do_GET(self):
        if not self.headers["Upgrade"]:
            return self.wfile.write(b"nonsense\\r\\n\\r\\n")
        head = b"HTTP/1.1 101 Go\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n"
        self.wfile.write(head + b"first\\n")
        while (line := self.rfile.readline()).strip():
            self.wfile.write(line.upper())
http.server.ThreadingHTTPServer(("127.0.0.1", 3000), Mirror).serve_forever()
"""


def framed(message, flags=0):
    text = json.dumps(message).encode()
    return struct.pack("!BI", flags, len(text)) + text


def messages(body):
    while body:
        _, size = struct.unpack_from("!BI", body)
        yield json.loads(body[5 : 5 + size])
        body = body[5 + size :]


def manage(server, method, path, body=None):
    return server.request(method, path, body, {"Authorization": None, "X-API-Key": server.token})


class Box:
    def __init__(self, server, **fields):
        self.server = server
        self.info = manage(server, "POST", "/v2/sandboxes", fields).ok(201)
        self.id = self.info["sandboxID"]
        self.path = f"/sandboxes/{self.id}"

    def headers(self, port=ENVD):
        return {
            "Authorization": None,
            "X-Access-Token": self.info["envdAccessToken"],
            "E2b-Sandbox-Id": self.id,
            "E2b-Sandbox-Port": str(port),
        }

    def request(self, method, path, body=None, headers=None, port=ENVD):
        return self.server.request(method, path, body, self.headers(port) | (headers or {}))

    def start(self, *argv, **config):
        """The connection, on which the events come."""
        body = framed({"process": {"cmd": argv[0], "args": argv[1:], **config}})
        return self.server.send("POST", "/process.Process/Start", body, self.headers() | STREAM)

    def sh(self, script, headers=None, **config):
        """The output of both streams, and the stream's last two messages."""
        body = framed({"process": {"cmd": "sh", "args": ["-c", script], **config}})
        reply = self.request("POST", "/process.Process/Start", body, STREAM | (headers or {}))
        events = list(messages(reply.ok()))
        pieces = [each.get("event", {}).get("data", {}).values() for each in events]
        return b"".join(base64.b64decode(one) for piece in pieces for one in piece), events[-2:]


def test_every_call_needs_a_token_that_reaches_so_far(desk):
    server = Server(desk)
    box, other = Box(server), Box(server)
    own = {"access": box.info["envdAccessToken"], "traffic": box.info["trafficAccessToken"]}
    tokens = own | {"server": server.token, "other": other.info["envdAccessToken"], "none": None}
    assert len(set(tokens.values())) == len(tokens)

    def accepted(method, path, port=None):
        place = box.headers(port) if port else {"Authorization": None}
        return {
            name
            for name, token in tokens.items()
            if server.request(method, path, None, place | {"X-Access-Token": token}).status != 401
        }

    for path in ("/v2/sandboxes", box.path, "/sandboxes/metrics"):
        assert accepted("GET", path) == {"server"}
    for action in ("connect", "timeout", "fork", "unknown"):
        assert accepted("POST", f"/sandboxes/missing/{action}") == {"server"}
    assert accepted("GET", "/v1/workspaces") == set()
    for path in ("/health", "/files?path=x&signature=v1_x", "/v1/workspaces", "/openapi.json"):
        assert accepted("GET", path, ENVD) == {"server", "access"}
    for path in ("/process.Process/Start", "/filesystem.Filesystem/Remove", "/files"):
        assert accepted("POST", path, ENVD) == {"server", "access"}
    assert accepted("POST", "/execute", CELLS) == {"server", "access"}
    assert accepted("GET", "/contexts", CELLS) == {"server", "access", "traffic"}
    assert accepted("GET", "/health", 3000) == {"server", "access", "traffic"}
    assert server.get("/files?path=x&signature=v1_x", headers={"Authorization": None}).status == 401

    # A page of one sandbox cannot steer its browser's token to another. Other pages are refused.
    box.request("POST", "/files?path=mine", b"box").ok()
    host = {"Host": f"{ENVD}-{box.id}.localhost", "X-Access-Token": server.token}
    assert other.request("GET", "/files?path=mine", headers=host).ok() == b"box"
    assert other.request("GET", "/files?path=mine").status == 404
    for wrong in ({"Host": f"{ENVD}-{box.id}.example.com"}, {"Origin": "http://example.com"}):
        assert box.request("GET", "/health", headers=wrong).status == 403

    # The owner's workspaces, and those of the server's own API, are no sandboxes.
    desk.hutch("create", "private").ok()
    server.workspace("plain")
    for name in ("private", "plain", "..", "%00x"):
        assert manage(server, "DELETE", f"/sandboxes/{name}").status in (400, 404)
        assert (
            box.request(
                "GET", "/health", headers=host | {"Host": "localhost", "E2b-Sandbox-Id": name}
            ).status
            == 502
        )
    assert len(manage(server, "GET", "/v2/sandboxes").ok()) == 2


def test_a_port_inside_gets_the_request_and_no_token(desk):
    server = Server(desk)
    box = Box(server)
    assert "port is not open" in box.request("GET", "/", port=3000).ok(502)["message"]
    running = box.start("python3", "-c", MIRROR)
    target = "/a%2Fb/%00?x=1+2&x&=%26"
    headers = {"Authorization": f"Bearer {server.token}", "X-API-Key": "the app's own", "TE": "x"}
    wait_until(lambda: box.request("PATCH", "/", b"", port=3000).status == 418, "the server")
    reply = box.request("PATCH", target, b"b" * 500_000, headers, port=3000)
    path, seen, body = json.loads(reply.ok(418))
    assert (path, len(body), reply.headers["X-Inside"]) == (target, 500_000, "yes")
    assert seen["X-API-Key"] == "the app's own"
    assert not {"Authorization", "X-Access-Token", "TE"} & set(seen)
    assert "no whole HTTP reply" in box.request("GET", "/", port=3000).ok(502)["message"]
    assert box.request("GET", "/", port=65536).status == 400
    # The server's own port is on another loopback.
    assert box.request("GET", "/health", port=server.address[1]).status == 502
    running.close()

    def websocket():
        place = {"E2b_Sandbox_Id": box.id, "E2b_Sandbox_Port": 3000}
        link = server.socket(
            server.head("GET /", Connection="Upgrade", Upgrade="websocket", **place)
        )
        lines = desk.cleanup.enter_context(link.makefile("rb"))
        head = list(iter(lines.readline, b"\r\n"))
        assert head[0].startswith(b"HTTP/1.1 101")
        link.sendall(b"x" * 300_000 + b"\n")
        assert (lines.readline(), lines.readline()) == (b"first\n", b"X" * 300_000 + b"\n")
        return link, lines

    # It ends with the server inside, with the client, or with our own end.
    (ended, its_lines), (left, _), (_, last_lines) = websocket(), websocket(), websocket()
    ended.sendall(b"\n")
    assert its_lines.read() == b""
    left.shutdown(socket.SHUT_RDWR)
    server.wait_for_load(1, lane="streams")
    server.stop()
    assert last_lines.read() == b""


def test_a_request_narrows_the_policy_and_never_widens_it(desk):
    limits = "--memory", "512M", "--timeout", "1s", "--max-workspaces", 2
    server = Server(desk, *limits, "--allow-host", "example.com", env={"KEY": desk.secret})
    for fields, status, words in [
        ({"memoryMB": 513}, 403, "--memory"),
        ({"cpuCount": 100_000}, 403, "cpuCount"),
        ({"network": {"allowOut": ["example.org"]}}, 403, "--allow-host"),
        ({"network": {"denyOut": ["example.com"]}}, 403, "--deny-host"),
        ({"network": {"allowPublicTraffic": True}}, 501, "token"),
        ({"volumeMounts": [{"name": "/", "path": "/host"}]}, 501, "volumeMounts"),
        ({"templateID": "../other"}, 403, "no template"),
        ({"envVars": {"K*": ""}}, 400, "not the name of a variable"),
        ({"envVars": {"KEY": None}}, 400, "must be a string"),
        ({"timeout": -1}, 400, "timeout"),
        ({"metadata": ["x"]}, 400, "metadata"),
    ]:
        assert words in manage(server, "POST", "/v2/sandboxes", fields).ok(status)["message"]
    usual, narrow = Box(server), Box(server, memoryMB=256, allow_internet_access=False)
    assert "--max-workspaces" in manage(server, "POST", "/sandboxes", {}).ok(429)["message"]

    def policy(box):
        return json.loads(next(desk.state.glob(f"*/{box.id}/record.json")).read_text())["policy"]

    assert ("allow_host" in policy(usual), "allow_host" in policy(narrow)) == (True, False)
    assert policy(usual)["memory"] != policy(narrow)["memory"]

    said, (end, last) = usual.sh("sleep 60", {"Connect-Timeout-Ms": "9999999999"})
    assert (b"--timeout" in said, end["event"]["end"]["exitCode"], last) == (True, -1, {})
    outside = desk.write(desk.outside / "notes")
    assert usual.request("GET", f"/files?path={outside}").status == 404

    for path in ("/v1/run", f"/v1/workspaces/{usual.id}/exec"):
        refusal = server.post(path, {"command": ["true"], "user": "root"}).error(403)
        assert "needs an image" in refusal["message"]

    # One that the owner has widened is out of reach.
    desk.hutch("allow", usual.id, "example.org").ok()
    assert usual.request("GET", "/health").status == 403


def test_a_request_chooses_among_the_images_that_the_policy_names(desk):
    for name in ("usual", "offered", "private"):
        tiny_image(desk, name, [file("which", name)], WorkingDir="/tmp")
    flags = "--token-file", desk.outside / "token", "--image", "usual"
    server = Server(desk, *flags, "--allow-image", "offered", "--allow-image", "missing")
    assert server.run("cat", "/which")["stdout"] == "usual"
    assert server.run("cat", "/which", image="offered")["stdout"] == "offered"
    at = server.post("/v1/workspaces", {"image": "offered"}).headers["Location"]
    done = server.run("sh", "-c", "cat /which; id -u", at=f"{at}/exec", user="app")
    assert done["stdout"] == "offered1000\n"
    usual, offered = Box(server, templateID="base"), Box(server, templateID="offered")
    assert (usual.sh("cat /which")[0], offered.sh("cat /which; pwd")[0]) == (
        b"usual",
        b"offered/tmp\n",
    )
    as_app = {"Authorization": "Basic " + base64.b64encode(b"app:").decode()}
    assert offered.sh("id -u", as_app)[0] == b"1000\n"
    assert offered.request("POST", "/files?path=/home/app/x&username=app", b"x").status == 200
    assert offered.request("POST", "/files?path=/x&username=unknown", b"x").status == 400

    true = {"command": ["true"]}
    for path, body, status in [
        ("/v1/run", true | {"image": "private"}, 403),
        ("/v1/run", true | {"image": ["offered"]}, 422),
        ("/v1/run", true | {"user": 0}, 422),
        ("/v1/run", true | {"allow_image": "private"}, 403),
        (f"{at}/exec", true | {"image": "usual"}, 403),
        (f"{at}/fork", {"image": "usual"}, 403),
        ("/v1/workspaces", {"image": "private"}, 403),
        ("/v1/workspaces", {"image": "missing"}, 404),
        ("/sandboxes", {"templateID": "private"}, 403),
    ]:
        assert server.post(path, body).status == status

    # What was made from an image is in reach only while that is offered.
    server.stop()
    usual.server = offered.server = server = Server(desk, *flags)
    assert [box.request("GET", "/health").status for box in (usual, offered)] == [204, 403]
    assert server.get(at).error(403)["code"] == "ceiling"

    server = Server(desk, "--image", "usual", "--user", "app")
    assert server.post("/v1/run", true | {"user": "root"}).error(403)["code"] == "ceiling"
    assert Box(server).request("GET", "/files?path=/which&username=root").status == 403


def test_bad_input_is_refused_and_changes_nothing(desk):
    server = Server(desk, "--max-body", "1M")
    box = Box(server)
    start = {"process": {"cmd": "true"}}
    for body, words in [
        (b"", "one whole message"),
        (framed(start)[:-1], "one whole message"),
        (framed(start) * 2, "one whole message"),
        (framed(start, flags=1), "uncompressed"),
        (b"\0\xff\xff\xff\xff", "at most 1M"),
        (framed([]), "JSON object"),
        (framed({"process": {"cmd": "a\0b"}}), "NUL"),
        (framed({"process": {"cmd": "sh", "args": "x"}}), "array"),
        (framed(start | {"pty": {"size": {"cols": 1 << 16}}}), "cols"),
    ]:
        [last] = messages(box.request("POST", "/process.Process/Start", body, STREAM).ok())
        assert (last["error"]["code"], words in last["error"]["message"]) == ("invalid_argument", 1)
    assert box.sh("true")[1][1] == {}

    binary = {"Content-Type": "application/proto"}
    for path, body, headers, status, code in [
        ("process.Process/List", b"", binary, 501, "unimplemented"),
        ("process.Process/SendInput", {"process": {"pid": 1}}, None, 404, "not_found"),
        ("process.Process/SendSignal", {"signal": 19}, None, 400, "invalid_argument"),
        ("filesystem.Filesystem/Remove", {}, None, 400, "invalid_argument"),
        ("filesystem.Filesystem/Stat", {"path": "x" * 5000}, None, 400, "invalid_argument"),
        ("filesystem.Filesystem/GetWatcherEvents", {"watcherId": 1}, None, 404, "not_found"),
    ]:
        assert box.request("POST", f"/{path}", body, headers).ok(status)["code"] == code
    assert "docs/e2b.md" in manage(server, "GET", "/templates").ok(501)["message"]

    form = {"Content-Type": "multipart/form-data; boundary=edge"}
    part = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="note"\r\n\r\n'
    box.request("POST", "/files", part + b"old\r\n--edge--\r\n", form).ok()
    for body, headers, status in [
        (part + b"new", form, 400),
        (b"new", form, 400),
        (b"new", {"Content-Type": "multipart/form-data"}, 400),
        (gzip.compress(os.urandom(1000))[:-1], {"Content-Encoding": "gzip"}, 400),
        (b"new", {"Content-Encoding": "gzip"}, 400),
        (b"new", {"Content-Encoding": "br"}, 501),
        (b"n" * (1 << 20) + b"ew", {}, 413),
    ]:
        assert box.request("POST", "/files?path=note", body, headers).ok(status)["message"]
    assert box.request("GET", "/files?path=note").ok() == b"old"

    # What a command has planted does not break a listing.
    box.sh(r"touch -d 99999-01-01 $(printf '\377'); mkfifo pipe; ln -s nowhere link")
    entries = box.request("POST", "/filesystem.Filesystem/ListDir", {"path": "."}).ok()["entries"]
    assert [entry["name"] for entry in entries] == ["link", "note", "pipe", "\ufffd"]
    assert box.request("GET", "/files?path=pipe").status == 400


def test_a_command_outlives_its_followers_and_they_leave_no_connection(desk):
    server = Server(desk)
    box = Box(server)
    first = box.start("sleep", "600")
    [start] = messages(first.getresponse().read1())
    first.close()
    body = framed({"process": start["event"]["start"]})
    for _ in range(20):
        follower = server.send("POST", "/process.Process/Connect", body, box.headers() | STREAM)
        assert list(messages(follower.getresponse().read1())) == [start]
        follower.close()
    wait_until(lambda: server.metric("hutch_connections") == 1, "the connections to close")
    manage(server, "DELETE", box.path).ok(204)


def test_sandboxes_and_their_time_outs_outlive_the_server(desk):
    flags = "--token-file", desk.outside / "token"
    server = Server(desk, *flags, "--drain-timeout", "1ms")
    lasting, ending, pausing = (
        Box(server),
        Box(server),
        Box(server, autoPause=True, autoPauseMemory=False),
    )
    lasting.request("POST", "/files?path=note", b"kept").ok()
    assert lasting.start("sleep", "600").getresponse().status == 200
    desk.hutch("fork", ending.id, "mine").ok()
    server.stop()
    for record in desk.state.glob("*/*/record.json"):
        if record.parent.name != lasting.id:
            record.write_text(record.read_text().replace('"end_ms": ', '"end_ms": -'))

    lasting.server = server = Server(desk, *flags)

    def states():
        return {box["sandboxID"]: box["state"] for box in server.get("/v2/sandboxes").ok()}

    wait_until(lambda: states() == {lasting.id: "running", pausing.id: "paused"}, "the time-outs")
    assert lasting.request("GET", "/files?path=note").ok() == b"kept"
    assert {entry["name"] for entry in desk.hutch("ls", "--json").json} == {
        lasting.id,
        pausing.id,
        "mine",
    }


def test_a_pause_holds_every_process_still_until_the_workspace_would_stop(desk):
    def paused_box(*flags):
        box = Box(Server(desk, *flags))
        box.sh(f"echo kept >note; setsid sh -c 'sleep 600; :' {desk.secret} >/dev/null 2>&1 &")
        wait_until(lambda: processes_naming(desk.secret), "the daemon")
        manage(box.server, "POST", f"{box.path}/pause").ok(204)
        return box

    def states():
        return {status_of(pid).get("State", "X")[0] for pid in processes_naming(desk.secret)}

    box = paused_box()
    assert states() == {"T"}
    assert "paused" in box.request("GET", "/files?path=note").ok(502)["message"]
    manage(box.server, "POST", f"{box.path}/connect").ok()
    wait_until(lambda: states() == {"S"}, "it to go on")
    manage(box.server, "POST", f"{box.path}/pause").ok(204)
    desk.hutch("stop", box.id).ok()

    box = paused_box("--stop-after", "1s")
    wait_until(lambda: not states(), "its memory to be given up")
    manage(box.server, "POST", f"{box.path}/connect").ok()
    assert box.request("GET", "/files?path=note").ok() == b"kept\n"

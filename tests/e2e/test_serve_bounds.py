"""`hutch serve` under load, with slow and malformed clients, and at its end."""

import contextlib
import json
import random
import re
import resource
import socket

import pytest

from support import is_readable, processes_naming, wait_until
from support.serve import Server, is_closed, reply_on, sleeper

pytestmark = pytest.mark.as_user

TRUE = {"command": ["true"]}
HELD = {"command": ["sh", "-c", "until [ -e go ]; do sleep 0.02; done"], "timeout": 300}


def test_requests_queue_and_then_get_504(desk):
    server = Server(desk, "--workdir", ".", "--workers", 1, "--queue", 2)
    running = server.send("POST", "/v1/run", HELD)
    server.wait_for_load(1)
    leaves = server.send("POST", "/v1/run", {"command": ["touch", "ran"]})
    waits = server.send("POST", "/v1/run", TRUE)
    server.wait_for_load(1, 2)
    refusal = server.post("/v1/run", TRUE)
    assert (refusal.error(504)["code"], refusal.headers["Retry-After"]) == ("busy", "1")
    assert server.run("true", at=f"{server.workspace()}/exec")["exit_code"] == 0

    leaves.close()
    server.wait_for_load(1, 1)
    desk.write("go")
    assert [server.receive(each).ok()["exit_code"] for each in (running, waits)] == [0, 0]
    assert not (desk.project / "ran").exists()


def test_many_clients_each_get_their_own_answers_on_kept_connections(desk):
    server = Server(desk, "--workers", 3)
    connections = [server.connect() for _ in range(8)]
    for turn in range(3):
        for number, connection in enumerate(connections):
            server.send(
                "POST", "/v1/run", {"command": ["echo", f"{turn}.{number}"]}, None, connection
            )
        answers = [server.receive(connection).ok()["stdout"] for connection in connections]
        assert answers == [f"{turn}.{number}\n" for number in range(8)]
    body = json.dumps(TRUE | {"stdin": "x" * 200000}).encode()
    pipelined = server.socket((server.head(Content_Length=len(body)) + body) * 2)
    assert [reply_on(pipelined).ok()["exit_code"] for _ in range(2)] == [0, 0]


def test_a_body_or_a_head_past_its_limit_is_refused_at_once(desk):
    server = Server(desk, "--max-body", "1K")
    body = json.dumps(TRUE).encode()
    server.post("/v1/run", body.ljust(1024)).ok()
    assert "1K" in server.post("/v1/run", body.ljust(1025)).error(413)["message"]
    reply_on(server.socket(server.head(Content_Length=10**18))).error(413)
    assert reply_on(server.socket(server.head(Content_Length=10**30))).status == 413
    chunked = server.head(Transfer_Encoding="chunked")
    reply_on(server.socket(chunked + b"401\r\n" + body.ljust(0x401) + b"\r\n0\r\n\r\n")).error(413)
    server.get("/health", headers={"Padding": "x" * 16000}).ok()
    server.get("/health", headers={"Padding": "x" * 17000}).error(431)
    server.get("/" + "x" * 17000).error(431)
    assert reply_on(server.socket(b"GET /" + b"x" * 70000)).status == 414
    assert reply_on(server.socket(chunked + b"0" * (1 << 20))).status >= 400


def test_an_endless_body_is_dropped(desk):
    server = Server(desk, "--max-body", "1K", "--client-timeout", "1")
    endless = server.socket(server.head(Transfer_Encoding="chunked"))
    with pytest.raises(ConnectionError):
        wait_until(lambda: endless.sendall(b"400\r\n" + b"x" * 0x400 + b"\r\n"), "the drop")


def test_a_body_whose_end_is_in_doubt_is_refused(desk):
    server = Server(desk)
    for headers in [
        {"Content_Length": 0, "Transfer_Encoding": "chunked"},
        {"Content_Length": 0, "content_length": 5},
        {"Transfer_Encoding": "gzip, chunked"},
        {"Content_Length ": 5},
    ]:
        connection = server.socket(server.head("GET /metrics", **headers) + b"0\r\n\r\n")
        reply_on(connection).error(400)
        assert is_closed(connection)
    reply_on(server.socket(server.head("GET /metrics", Content_Length=5) + b"0\r\n\r\n")).ok()


def test_bodies_share_a_bounded_memory(desk):
    server = Server(desk, "--max-body", "1K")
    head = server.head(Content_Length=1024, Expect="100-continue")
    unfinished = [server.socket(head) for _ in range(32)]
    assert all(each.recv(100).startswith(b"HTTP/1.1 100") for each in unfinished)
    server.post("/v1/run", TRUE).error(504)
    unfinished[0].close()
    wait_until(lambda: server.post("/v1/run", TRUE).status == 200, "room for a body")


def test_clients_that_stall_are_dropped_and_a_slow_command_is_not(desk):
    server = Server(desk, "--workdir", ".", "--client-timeout", "1")
    patient = server.send("POST", "/v1/run", HELD)
    idle = server.socket(server.head("GET /metrics"))
    reply_on(idle).ok()
    stalled = [server.socket(start) for start in (b"", b"GET /he", server.head(Content_Length=9))]
    trickling = server.socket(b"GET /health HTTP/1.1\r\nPadding: ")
    with contextlib.suppress(ConnectionError):
        wait_until(lambda: trickling.sendall(b"x") or is_readable(trickling, 0.05), "the drop")
    assert all(is_closed(each) for each in (*stalled, trickling))
    desk.write("go")
    assert server.receive(patient).ok()["exit_code"] == 0
    idle.sendall(server.head("GET /metrics"))
    reply_on(idle).ok()


def test_strangers_cannot_use_up_the_connections(desk):
    server = Server(desk, "--workdir", ".", "--max-connections", 4)
    working = server.send("POST", "/v1/run", HELD)
    server.wait_for_load(1)
    strangers = [server.socket(b"GET") for _ in range(30)]
    assert server.run("true")["exit_code"] == 0
    assert server.metric("hutch_connections") <= 4
    assert is_closed(strangers[0])
    desk.write("go")
    assert server.receive(working).ok()["exit_code"] == 0


def test_when_every_connection_works_the_next_gets_504(desk):
    server = Server(desk, "--max-connections", 1)
    working = server.send("POST", "/v1/run", {"command": sleeper(desk)})
    wait_until(lambda: processes_naming(desk.secret), "the command to start")
    assert "connections" in server.get("/health").error(504)["message"]
    working.close()
    wait_until(lambda: server.get("/health").status == 200, "a free connection")


def test_connections_leave_descriptors_for_sandboxes(desk):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    server = Server(desk, preexec_fn=few_descriptors)
    assert "room for 50 connections" in server.job.read_line("stderr")
    for _ in range(150):
        server.socket()
    assert server.run("true")["exit_code"] == 0


@pytest.mark.parametrize("method", ["HEAD", "TRACE", "QUERY"])
def test_a_body_is_never_taken_for_a_request(desk, method):
    server = Server(desk)
    inner = server.head("GET /health")
    connection = server.socket(server.head(f"{method} /health", Content_Length=len(inner)) + inner)
    connection.sendall(server.head("GET /absent", Connection="close"))
    assert re.findall(rb"HTTP/1.1 (\d+)", connection.makefile("rb").read()) == [b"405", b"404"]


def test_damaged_requests_harm_nobody(desk):
    server = Server(desk)
    chunked = server.head("PUT /v1/workspaces/w/file?path=a", Transfer_Encoding="chunked")
    samples = [
        server.head("GET /health") * 2,
        server.head("HEAD /health", Content_Length=2) + b"{}",
        server.head("CONNECT localhost:1"),
        server.head("OPTIONS *"),
        server.head(Content_Length=2, Expect="100-continue") + b"{}",
        chunked + b"1\r\na\r\n0\r\nTrailer: b\r\n\r\n",
    ]
    chance = random.Random(9)
    for _ in range(400):
        data = bytearray(chance.choice(samples) + chance.choice(samples))
        for _ in range(chance.randrange(4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randrange(9)] = chance.choice(
                [b"", b"\n", b"\0", b" ", b"%", b":"]
            )
        with server.socket(data) as connection, contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(65536):
                continue
    wait_until(lambda: server.metric("hutch_connections") == 1, "the connections to close")
    assert server.run("true")["exit_code"] == 0


def is_refusing(server):
    try:
        server.socket().close()
    except ConnectionError:
        return True
    return False


def test_sigterm_lets_running_and_waiting_requests_finish(desk):
    server = Server(desk, "--workdir", ".", "--workers", 1, "--drain-timeout", "5m")
    running = server.send("POST", "/v1/run", HELD)
    server.wait_for_load(1)
    waiting = server.send("POST", "/v1/run", TRUE)
    server.wait_for_load(1, 1)
    idle, stranger = server.socket(server.head("GET /metrics")), server.socket(b"GET")
    reply_on(idle).ok()
    server.job.terminate()
    wait_until(lambda: is_refusing(server), "the port to close")
    assert is_closed(idle)
    assert is_closed(stranger)
    desk.write("go")
    for reply in map(server.receive, (running, waiting)):
        assert (reply.ok()["exit_code"], reply.headers["Connection"]) == (0, "close")
    server.job.finish().ok()


@pytest.mark.parametrize("by", ["time", "a second signal"])
def test_draining_ends_by_cancelling(desk, by):
    server = Server(desk, "--workers", 1, "--drain-timeout", "10ms" if by == "time" else "5m")
    running = server.send("POST", "/v1/run", {"command": sleeper(desk)})
    wait_until(lambda: processes_naming(desk.secret), "the command to start")
    waiting = server.send("POST", "/v1/run", TRUE)
    server.wait_for_load(1, 1)
    server.job.terminate()
    if by != "time":
        wait_until(lambda: is_refusing(server), "the port to close")
        server.job.terminate()
    assert server.receive(running).ok()["status"] == "cancelled"
    server.receive(waiting).error(503)
    server.job.finish().ok()
    assert not processes_naming(desk.secret)

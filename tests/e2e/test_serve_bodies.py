"""Large bodies through `hutch serve`, in both directions, and the memory that they take."""

import base64
import json
import os
import random
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import PATIENCE, wait_until
from support.serve import Server, reply_on

pytestmark = pytest.mark.as_user

MIB = 1 << 20
DATA = random.Random(3).randbytes(3 * MIB + 1)


def upload(server, workspace, path, **headers):
    return server.socket(server.head(f"PUT {workspace}/file?path={path}", **headers))


def chunked(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_binary_output_arrives_exactly_in_each_form(desk):
    desk.write("data", DATA)
    server = Server(desk, "--workdir", ".")
    command = ["sh", "-c", "cat data; printf é >&2; exit 3"]
    whole = server.run(*command)
    assert base64.b64decode(whole["stdout_base64"]) == DATA
    assert whole["stdout"] == re.sub("[\udc80-\udcff]", "\ufffd", os.fsdecode(DATA))
    assert (whole["stderr"], "stderr_base64" in whole) == ("é", False)

    lines = server.post("/v1/run", {"command": command, "stream": True}).ok().splitlines()
    pieces = [event for event in map(json.loads, lines) if event["type"] == "stdout"]
    exact = [base64.b64decode(e["base64"]) if "base64" in e else e["text"].encode() for e in pieces]
    assert b"".join(exact) == DATA

    response = server.send("POST", "/v1/run", {"command": command, "stream": "bytes"}).getresponse()
    output = {"stdout": b"", "stderr": b""}
    while (event := json.loads(response.readline()))["type"] != "result":
        output[event["type"]] += response.read(event["size"])
    assert output == {"stdout": DATA, "stderr": "é".encode()}
    assert (event["result"]["exit_code"], response.read()) == (3, b"")


def test_an_upload_reaches_the_workspace_before_it_has_ended(desk):
    server = Server(desk)
    w = server.workspace()
    connection = upload(server, w, "a", Transfer_Encoding="chunked")
    connection.sendall(chunked(DATA))
    server.wait_for_load(1, lane="calls")
    connection.sendall(chunked(b"end") + chunked(b""))
    reply_on(connection).ok(204)
    assert server.get(f"{w}/file?path=a").ok() == DATA + b"end"


def test_an_upload_that_fails_leaves_the_file_as_it_was(desk):
    server = Server(desk, "--max-body", "2M")
    w = server.workspace()
    server.request("PUT", f"{w}/file?path=in/a", b"old").ok(204)

    broken = upload(server, w, "in/a", Content_Length=2 * MIB)
    broken.sendall(DATA[:MIB])
    server.wait_for_load(1, lane="calls")
    broken.close()
    server.wait_for_load(0, lane="calls")

    too_large = upload(server, w, "in/a", Transfer_Encoding="chunked")
    too_large.sendall(chunked(DATA) + chunked(b""))
    reply_on(too_large).error(413)
    assert server.run("sh", "-c", "ls -A in; cat in/a", at=f"{w}/exec")["stdout"] == "a\nold"


def test_an_upload_that_is_refused_keeps_its_connection(desk):
    server = Server(desk)
    connection = upload(server, "/v1/workspaces/absent", "a", Content_Length=len(DATA))
    connection.sendall(DATA + server.head("GET /health"))
    reply_on(connection).error(404)
    reply_on(connection).ok()


def test_an_upload_that_stalls_frees_its_worker(desk):
    server = Server(desk, "--client-timeout", "1")
    upload(server, server.workspace(), "a", Content_Length=len(DATA)).sendall(DATA[:MIB])
    wait_until(lambda: server.metric("hutch_requests_total", status=499), "the drop")
    server.wait_for_load(0, lane="calls")


def test_files_pass_in_pieces_and_output_is_held_once(desk):
    if b"san_" in (desk.built / "hutch-serve").read_bytes():
        pytest.skip("a sanitizer keeps what has been freed")
    server = Server(desk)
    w, size = server.workspace(), 24 * MIB

    def peak():
        status = Path(f"/proc/{server.job.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10

    before = peak()
    server.request("PUT", f"{w}/file?path=a", bytes(size)).ok(204)
    assert len(server.get(f"{w}/file?path=a").ok()) == size
    assert peak() - before < size / 3
    script = f"yes | head -c {size}"
    job = server.post("/run_code", {"language": "bash", "code": script}).ok()
    assert len(job["run_result"]["stdout"]) == len(server.run("sh", "-c", script)["stdout"]) == size
    assert peak() - before < size * 1.5


def test_clients_may_leave_at_any_point_of_a_transfer(desk):
    server = Server(desk, "--workdir", ".")
    desk.write("data", DATA)
    w = server.workspace()
    bodies = [{"command": ["cat", "data"], "stream": form} for form in (False, True, "bytes")]
    requests = [
        server.head(f"POST {w}/exec", Content_Length=len(body)) + body
        for body in (json.dumps(each).encode() for each in bodies)
    ]
    requests.append(server.head(f"GET {w}/file?path=data"))
    requests.append(server.head(f"PUT {w}/file?path=/tmp/a", Content_Length=MIB) + DATA[:MIB])

    def leave(seed):
        chance = random.Random(seed)
        request = chance.choice(requests)
        size = chance.choice([len(request), len(request), chance.randrange(len(request))])
        with socket.create_connection(server.address, PATIENCE) as connection:
            connection.sendall(request[:size])
            if size == len(request) and chance.random() < 0.7:
                wanted = 12 if request.startswith(b"PUT") else chance.randrange(12, MIB)
                with connection.makefile("rb") as reply:
                    assert reply.read(wanted).startswith(b"HTTP/1.1 20")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(leave, range(60)))
    server.wait_for_load(0, lane="calls")
    wait_until(lambda: server.metric("hutch_connections") == 1, "the connections to close")
    assert server.get(f"{w}/file?path=data").ok() == DATA

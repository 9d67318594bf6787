"""What a JSON message may cost in memory, and that the memory is given back."""

import json

import pytest

from support import status_of, wait_until
from support.host import SANITIZER_FLAGS
from support.mcp import Client, mock_server, write_config
from support.serve import Server
from support.workspace import Workspace

pytestmark = pytest.mark.as_user

TOO_MANY, MANY = 5_000_000, 300_000  # of "{},", which is 15 MB and 0.9 MB


def objects(count):
    return b"[" + b"{}," * count + b"{}]"


def mebibytes(pid, key):
    return int(status_of(pid)[key].split()[0]) >> 10


def assert_bounded(pid):
    if not SANITIZER_FLAGS:
        assert mebibytes(pid, "VmHWM") < 250
        wait_until(lambda: mebibytes(pid, "RssAnon") < 16, "the memory to be given back")


def test_an_http_client(desk):
    server = Server(desk)
    w = server.workspace()
    statuses = {"/v1/run": 413, "/run_code": 422, f"{w}/tools/shell": 413, f"{w}/mcp": 413}
    for path, status in statuses.items():
        refused = server.post(path, b'{"x": %s}' % objects(TOO_MANY))
        assert (refused.status, b"too many values" in refused.body) == (status, True)
    job = b'{"language": "bash", "code": "true", "x": %s}' % objects(MANY)
    assert server.post("/run_code", job).ok()["status"] == "Success"
    assert_bounded(server.job.pid)


def test_an_mcp_client(desk):
    client = Client(desk)
    ping = b'{"jsonrpc": "2.0", "id": "p", "method": "ping", "params": {"x": %s}}'
    client.write(ping % objects(TOO_MANY))
    assert "too many values" in client.response("p")["error"]["message"]
    for value in (objects(MANY), json.dumps('"{},' * 2_000_000).encode()):
        client.write(ping % value)
        assert client.response("p")["result"] == {}
    assert_bounded(client.job.pid)


def test_a_server_behind_the_gateway(desk):
    config = write_config(desk, s=mock_server(desk))
    client = Client(desk, "--workspace", "w", "--workdir", ".", "--mcp-config", config)
    assert "too many values" in client.failure("s__big", objects=TOO_MANY)
    assert len(client.call("s__big", objects=MANY)["structuredContent"]["all"]) == MANY
    assert_bounded(Workspace(desk).entry["pid"])
    assert_bounded(client.job.pid)

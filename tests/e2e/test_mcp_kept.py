"""What a model made without a workdir outlives the MCP server."""

import os
import signal
import time
from pathlib import Path

import pytest

from support import processes_naming
from support.mcp import Client
from support.serve import Server
from support.workspace import wait_for_end

DAY = 24 * 3600


def listing(desk):
    return desk.hutch("ls", "--json").json


def make_and_leave(desk, command="echo made > report.txt"):
    client = Client(desk)
    client.shell(command)
    return client.job.finish()


@pytest.mark.parametrize("number", [None, signal.SIGTERM], ids=["end of input", "TERM"])
def test_the_files_are_kept_and_the_server_says_where(desk, number):
    client = Client(desk)
    client.shell("echo made > report.txt")
    if number:
        client.job.send_signal(number)
        client.job.wait()
    done = client.job.finish()
    assert done.code == -(number or 0)
    (entry,) = listing(desk)
    assert f"7 days as the workspace {entry['name']}, in {entry['workdir']}" in done.err
    assert Path(entry["workdir"], "report.txt").read_text() == "made\n"
    assert entry["expires"] == pytest.approx(time.time() + 7 * DAY, abs=600)
    assert f"{entry['workdir']} (kept until" in desk.hutch("ls").ok()


@pytest.mark.as_user
@pytest.mark.parametrize("keeper_too", [False, True])
def test_they_are_kept_after_a_kill(desk, keeper_too):
    client = Client(desk)
    client.shell("echo made > ~/report.txt")
    (folder,) = (desk.state / "scratch").iterdir()
    (keeper,) = processes_naming(folder.name)
    for pid in [keeper] * keeper_too + [client.job.pid]:
        os.kill(pid, signal.SIGKILL)
    client.job.wait()
    wait_for_end([keeper])
    (entry,) = listing(desk)
    assert desk.hutch("exec", entry["name"], "--", "sh", "-c", "cat ~/report.txt").ok() == "made\n"


@pytest.mark.as_user
def test_nothing_is_kept_where_nothing_was_made(desk):
    client = Client(desk)
    client.shell("touch /tmp/passing ~/.history")
    client.text("python", code="print(1)")
    assert client.job.finish().err == ""
    assert listing(desk) == []
    assert list((desk.state / "scratch").iterdir()) == []


@pytest.mark.as_user
def test_it_expires_unless_it_has_been_used(desk):
    for _ in range(3):
        make_and_leave(desk)
    old, young, used = listing(desk)
    for entry, age in [(old, 7 * DAY + 60), (young, 6 * DAY), (used, 6 * DAY)]:
        os.utime(Path(entry["path"], "keep"), (time.time() - age,) * 2)
    desk.hutch("exec", used["name"], "--", "cat", "report.txt").ok()
    left = {entry["name"]: "expires" in entry for entry in listing(desk)}
    assert left == {young["name"]: True, used["name"]: False}


@pytest.mark.as_user
def test_the_http_servers_shared_workspace_is_kept_too(desk):
    server = Server(desk)
    params = {"name": "shell", "arguments": {"command": "echo made > report.txt"}}
    server.post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).ok()
    server.job.terminate()
    said = server.job.finish().err
    (entry,) = listing(desk)
    assert entry["workdir"] in said
    assert Path(entry["workdir"], "report.txt").read_text() == "made\n"

"""No client waits for ever for a keeper that does not answer, and none gives up on a busy one."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from support import is_running, proc_text, wait_until
from support.mcp import Client
from support.serve import Server
from support.workspace import Workspace

pytestmark = pytest.mark.as_user


def thaw(keeper):
    with contextlib.suppress(ProcessLookupError):
        os.kill(keeper, signal.SIGCONT)


def freeze(box):
    keeper = box.entry["pid"]
    os.kill(keeper, signal.SIGSTOP)
    box.desk.cleanup.callback(thaw, keeper)
    # Each thread stops in its own time, and one that still ran would answer.
    threads = Path(f"/proc/{keeper}/task")
    wait_until(
        lambda: all(") T " in proc_text(keeper, f"task/{tid}/stat") for tid in os.listdir(threads)),
        "the keeper to stop",
    )
    return keeper


def with_deaf_keeper(desk):
    """A workspace whose socket never answers. Unlike for a stopped keeper, clients wait 15 s."""
    box = Workspace.made(desk)
    box.hutch("stop").ok()
    source = """
        import socket
        listener = socket.create_server("socket", family=socket.AF_UNIX)
        print("listening")
        input()
    """
    assert desk.spawn(*desk.python_command(source), cwd=box.folder).read_line() == "listening"
    return box


def test_each_subcommand_names_the_frozen_keeper_and_nothing_runs_later(desk):
    box = Workspace.made(desk, "--workdir", ".")
    job = box.detach("exec sleep 600")
    large = desk.write(desk.outside / "large", json.dumps({"path": "ran", "content": "x" * 2**21}))
    keeper = freeze(box)
    lines = [
        ["exec", "w", "--timeout", "1", "--", "touch", "ran"],
        ["exec", "w", "--detach", "--", "touch", "ran"],
        ["call", "w", "shell", '{"command": "touch ran"}'],
        ["ps", "w"],
        ["logs", "w", job],
        ["kill", "w", job],
        ["cp", large, "w:ran"],
        ["allow", "w", "example.com"],
        ["gateway", "ls", "w"],
        ["create", "w", "--workdir", "."],
        ["mcp", "--workspace", "w"],
    ]
    clients = [desk.start(*words) for words in lines]
    with large.open() as arguments:
        clients.append(desk.start("call", "w", "write", "-", stdin=arguments))
    for client in clients:
        assert f"kill -CONT {keeper}" in client.finish().refused(), client.args
    assert box.entry["pid"] == keeper

    thaw(keeper)
    assert box.job(job)["running"]
    assert box.sh("ls").ok() == ""


def test_exec_gives_up_within_its_time_out_but_allows_for_a_busy_machine(desk):
    with_deaf_keeper(desk)
    clients = [desk.start("exec", "w", "--timeout", limit, "--", "true") for limit in ("0.1", "6")]
    for client in clients:
        said = client.finish().refused()
        assert 5 <= float(re.search(r"has not answered for ([\d.]+) s", said)[1]) < 6


def test_a_short_time_out_leaves_a_slow_start_alone(desk):
    box = Workspace.made(desk, "--setup", "sleep 1.2")
    box.hutch("reset").ok()
    box.exec("true", flags=["--timeout", "0.5"]).ok()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_exec_while_it_waits(desk, number):
    client = with_deaf_keeper(desk).launch("true")
    wait_until(lambda: "poll" in proc_text(client.pid, "wchan"), "the wait")
    client.send_signal(number)
    assert client.finish().code == -number


def test_a_call_in_flight_fails_and_is_cancelled_and_the_session_goes_on(desk):
    client = Client(desk, "--workspace", "w", "--workdir", ".")
    box = Workspace(desk)
    call = client.begin("shell", command="touch begun; exec sleep 61")
    wait_until((desk.project / "begun").exists, "the call")
    keeper = freeze(box)
    reply = client.response(call)["result"]
    assert reply["isError"] and "stopped by a signal" in reply["content"][0]["text"]
    thaw(keeper)
    wait_until(lambda: "sleep 61" not in box.commands(), "the cancel")
    assert client.shell("sleep 3; echo slow") == "slow\n"


def test_the_http_server_answers_for_a_frozen_keeper(desk):
    server = Server(desk)
    w = server.workspace()
    freeze(Workspace(desk))
    waiting = [
        server.send("GET", f"{w}/tools"),
        server.send("POST", f"{w}/exec", {"command": ["true"]}),
    ]
    assert [server.receive(each).json["error"]["code"] for each in waiting] == ["frozen"] * 2


def test_stop_wakes_a_frozen_keeper_so_that_logs_are_stored(desk):
    box = Workspace.made(desk)
    job = box.detach("echo so far; exec sleep 60")
    wait_until(lambda: box.job(job)["log_bytes"], "the output")
    keeper = freeze(box)
    box.hutch("stop").ok()
    wait_until(lambda: not is_running(keeper), "the keeper's end")
    assert box.hutch("logs", job).ok() == "so far\n"


def test_a_keeper_that_froze_while_ending_holds_nobody_up(desk):
    box = Workspace.made(desk)
    keeper = freeze(box)
    os.kill(keeper, signal.SIGTERM)
    (box.folder / "socket").unlink()
    assert f"kill -CONT {keeper}" in box.exec("true").refused()
    box.hutch("rm").ok()
    wait_until(lambda: not is_running(keeper), "the keeper's end")

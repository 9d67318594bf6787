"""A relay that dies is replaced, and what it was carrying ends as a failure."""

import os
import queue
import signal

import pytest

from support import PATIENCE, descendants, is_running, proc_text, status_of, wait_until
from support.island import OTHER_PUBLIC, allow, read_to_end
from support.workspace import Workspace

pytest_plugins = ["support.island"]
pytestmark = pytest.mark.native


def relay_beneath(pid):
    """Waits, since one that has died young is replaced only after a pause."""

    def relays():
        children = (each for each in descendants(pid) if status_of(each).get("PPid") == str(pid))
        return [each for each in children if proc_text(each, "cmdline") == "hutch-relay\0"]

    (relay,) = wait_until(relays, "a relay")
    return relay


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_running(pid), "its end")


@pytest.mark.parametrize("victim", ["relay", "broker"])
def test_streams_in_flight_are_reset_and_the_next_connection_works(island, desk, victim):
    seen = queue.Queue()

    def download(peer):
        peer.sendall(b"half")
        try:
            seen.put(read_to_end(peer))
        except ConnectionResetError:
            seen.put("reset")

    island.serve()
    island.serve(8, download)
    source = """
        peer = connect("allowed.test", 8)
        print(peer.recv(4).decode())
        try:
            print(repr(rest(peer)))
        except ConnectionResetError:
            print("reset")
        print(talk("allowed.test"))
    """
    report = desk.project / "report"
    flags = [*allow("allowed.test:*"), "--report", report]
    job = desk.start("run", *flags, "--", *island.client(source))
    assert job.read_line() == "half"
    relay = relay_beneath(job.pid)
    kill(relay if victim == "relay" else descendants(relay)[0])
    assert job.finish().ok().split() == ["reset", "ping"]
    assert seen.get(timeout=PATIENCE) == "reset"
    assert "was replaced" in report.read_text()


@pytest.mark.as_user
def test_the_new_relay_has_the_latest_rules_and_every_port(island, desk):
    island.serve()
    island.serve(address=OTHER_PUBLIC)
    for port in (7, 8):
        island.serve(port, address="127.0.0.1")
    rules = [*allow("other.test:7"), "--host-port", "7", "--publish", "9000:3000"]
    box = Workspace.made(desk, *rules)
    box.hutch("allow", "allowed.test:7", "127.0.0.1:8").ok()
    remembered, _ = island.ask("answer = socket.gethostbyname('other.test')", via=["exec", "w"])
    box.hutch("allow", "--deny", "other.test").ok()
    server = """
        listener = socket.create_server(("127.0.0.1", 3000))
        print("listening")
        listener.accept()[0].sendall(b"inside")
    """
    assert desk.start("exec", "w", "--", *island.client(server)).read_line() == "listening"

    for _ in range(7):
        kill(relay_beneath(box.entry["pid"]))
        box.exec("true").ok()
    source = f"""
        hosts = "allowed.test", "other.test", "127.0.0.1", {remembered!r}
        answer = [*map(talk, hosts), talk("127.0.0.1", 8)]
    """
    answer, _ = island.ask(source, via=["exec", "w"])
    assert answer == ["ping", "unknown", "ping", "ECONNREFUSED", "ping"]
    assert read_to_end(island.connect(9000)) == b"inside"


@pytest.mark.as_user
def test_a_port_whose_rule_is_removed_is_free_inside(island, desk):
    box = Workspace.made(desk)
    box.hutch("allow", "127.0.0.1:7000").ok()
    box.hutch("stop").ok()
    bind = desk.probe("import socket; print(attempt(socket.socket().bind, ('127.0.0.1', 7000)))")
    assert box.exec(*bind).ok() == "EADDRINUSE\n"
    box.hutch("allow", "--remove", "127.0.0.1:7000").ok()
    assert box.exec(*bind).ok() == "ok\n"

"""How a keeper takes connections: tickets at once, and a thread for every other request."""

import json
import os
import socket
import struct

import pytest

from support import wait_until
from support.workspace import Workspace

# The test's own process connects, and a keeper talks only to its own user.
pytestmark = pytest.mark.as_root if os.geteuid() == 0 else pytest.mark.as_user

LINK_TICKET = 9


def connect(box):
    folder = os.open(box.folder, os.O_PATH)
    link = box.desk.cleanup.enter_context(socket.socket(socket.AF_UNIX))
    link.connect(f"/proc/self/fd/{folder}/socket")
    os.close(folder)
    return link


def ask_for_ticket(box, version=None):
    version = version or box.desk.hutch("--version").ok().split()[1]
    body = json.dumps({"version": version}, separators=(",", ":")).encode()
    link = connect(box)
    link.sendall(struct.pack("II", LINK_TICKET, len(body)) + body)
    return link


def doors_from(link):
    _, doors, _, _ = socket.recv_fds(link, 8, 3)
    for door in doors:
        os.close(door)
    return len(doors)


def test_only_the_same_version_gets_a_ticket(desk):
    box = Workspace.made(desk)
    assert doors_from(ask_for_ticket(box)) > 0
    assert doors_from(ask_for_ticket(box, "0.0.0")) == 0


def test_clients_that_do_not_speak_or_read_hold_up_nobody(desk):
    policy = {"env": [f"LARGE{number}={'x' * 100_000}" for number in range(6)]}
    file = desk.write(desk.outside / "policy.json", json.dumps(policy))
    box = Workspace.made(desk, "--policy", file)
    connect(box)
    connect(box).sendall(b"\x03\0")
    ask_for_ticket(box)
    assert box.sh("echo ${#LARGE5}").ok() == "100000\n"
    assert box.hutch("ps", "--json").json["jobs"] == []


def test_the_threads_of_a_burst_of_requests_end(desk):
    box = Workspace.made(desk)
    tasks = f"/proc/{box.entry['pid']}/task"
    before = len(os.listdir(tasks))
    links = [connect(box) for _ in range(20)]
    wait_until(lambda: len(os.listdir(tasks)) > len(links), "a thread for each")
    assert box.sh("echo served").ok() == "served\n"
    for link in links:
        link.close()
    wait_until(lambda: len(os.listdir(tasks)) <= before, "the threads to end")
    assert box.sh("echo again").ok() == "again\n"

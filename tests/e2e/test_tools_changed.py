"""The `files` of shell and python: what a call made, changed or moved."""

import contextlib
import json
import os
import random
import signal
import socket
from pathlib import Path

import pytest

from support import need
from support.agent import Agent, printed
from support.process import proc_text, wait_until
from support.workspace import Workspace

as_user = pytest.mark.as_user


def fill(desk, folders, files):
    """Links are quicker to make than files. Each name is a change only to its own folder."""
    for folder in range(folders):
        seed = desk.write(f"f{folder}/deep/seed", "")
        desk.write(f"f{folder}/deep/own", "")
        for file in range(files):
            os.link(seed, seed.with_name(str(file)))


def files(agent, command):
    result = agent.shell(command)
    assert printed(result) == "" and not result["files_truncated"]
    return result["files"]


def take_every_share(desk):
    """As the user's other workspaces would. This one then has to poll."""
    for number in range(64):
        share = desk.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        with contextlib.suppress(OSError):
            share.bind(f"\0hutch-inotify-{desk.user.uid}-{number}")


def watches(agent):
    """How many inotify watches the keeper has."""
    keeper = Workspace(agent.desk, agent.name).entry["pid"]
    fds = os.listdir(f"/proc/{keeper}/fdinfo")
    return sum(proc_text(keeper, f"fdinfo/{fd}").count("inotify wd:") for fd in fds)


@pytest.fixture(params=["small", "watched", "polled", "overlay"])
def agent(request, desk):
    fill(desk, 2, {"small": 0, "polled": 1200}.get(request.param, 200))
    if request.param == "polled":
        take_every_share(desk)
    agent = Agent(desk, *["--cow"] * (request.param == "overlay"))
    desk.hand_over = False
    assert files(agent, "true") == []
    if request.param != "overlay":
        assert watches(agent) == (5 if request.param == "watched" else 0)
    return agent


def test_a_large_tree_is_right_from_the_first_call(desk):
    fill(desk, 20, 500), desk.write("old/in/a"), desk.write("old/b")
    agent = Agent(desk)
    desk.hand_over = False
    changed = files(agent, "echo >>f0/deep/own; echo >>f19/deep/own; mv old new; touch new/c")
    assert changed == ["f0/deep/own", "f19/deep/own", "new/b", "new/c", "new/in/a"]
    assert files(agent, "echo >>new/in/a") == ["new/in/a"]


@as_user
def test_every_kind_of_change_is_listed_once(desk, agent):
    mapped = "import mmap; f = open('m', 'r+b'); mmap.mmap(f.fileno(), 0)[0] = 1"
    for command, expected in [
        ("mv f0/deep/own .; rm -f f0/deep/[0-9]*; mv f0 g0", ["g0/deep/seed", "own"]),
        ("mkdir -p a/b c; echo >a/b/x; echo >c/y; echo >m", ["a/b/x", "c/y", "m"]),
        ("cat m >/dev/null; touch gone; rm gone; mkdir empty", []),
        ("mv a t; mv c a; mv t c", ["a/y", "c/b/x"]),
        ("echo >>c/b/x; chmod +x a/y", ["a/y", "c/b/x"]),
        ("rm -r c; mkdir -p c/b", []),
        ("echo >c/b/z; mv a/y c", ["c/b/z", "c/y"]),
        (f'sleep 0.02; python3 -c "{mapped}"', ["m"]),
        ("mkdir -p node_modules/p venv/lib; touch {node_modules/p,venv/lib}/i", ["venv/lib/i"]),
        ("touch venv/lib/j; sleep 0.02; touch venv/pyvenv.cfg", []),
        ("mv node_modules/p kept; ln -s kept link", ["kept/i", "link"]),
    ]:
        assert files(agent, command) == expected, command
    agent.call("write", path="by-tool/a", content="")
    assert files(agent, "true") == []

    desk.hand_over = True
    desk.write("f1/by-host/in/a")
    assert files(agent, "true") == []
    assert files(agent, "echo >>f1/by-host/in/a") == ["f1/by-host/in/a"]


SHUFFLE = """
import os, random, shutil
chance = random.Random({seed})
os.makedirs("w", exist_ok=True)

def survey():
    paths = [f"{{top}}/{{name}}" for top, _, names in os.walk("w") for name in names]
    return {{path: open(path).read() for path in paths}}

before = survey()
for _ in range(12):
    folders = sorted(top for top, _, _ in os.walk("w"))
    folder, known = chance.choice(folders), sorted(survey())
    fresh = f"{{chance.choice(folders)}}/{{chance.getrandbits(40):x}}"
    action = chance.randrange(8)
    if action < 2:
        os.mkdir(fresh)
    elif action < 5:
        with open(chance.choice([fresh, fresh, *known[:1]]), "a") as file:
            file.write(fresh)
    elif action == 5 and known:
        os.rename(chance.choice(known), fresh)
    elif folder != "w" and not fresh.startswith(folder + "/"):
        os.rename(folder, fresh) if chance.randrange(4) else shutil.rmtree(folder)
print(*(path for path, text in survey().items() if before.get(path) != text))
"""


@as_user
def test_random_work_gives_what_a_full_comparison_gives(agent):
    for seed in random.Random(1).sample(range(1000), 15):
        result = agent.python(SHUFFLE.format(seed=seed))
        assert sorted(result["files"]) == sorted(printed(result).split())
        assert not result["files_truncated"]


@as_user
def test_calls_at_once_each_hear_of_their_own_time(desk):
    fill(desk, 1, 200)
    agent = Agent(desk)
    slow = agent.start("shell", command="touch first; until [ -e go ]; do sleep 0.01; done")
    agent.await_file("first")
    assert files(agent, "touch second brief") == ["brief", "second"]
    assert files(agent, "rm brief; touch go") == ["go"]
    assert slow.finish().json["files"] == ["first", "go", "second"]


@as_user
def test_a_long_list_keeps_the_shallowest_files_and_says_so(desk):
    fill(desk, 1, 200)
    agent = Agent(desk)
    assert len(files(agent, "touch many{1..300}")) == 300
    assert agent.text("shell", command="touch many*").endswith(", and 200 more")
    result = agent.shell("mkdir out; touch out/{1..9000} z")
    assert result["files_truncated"] and "z" in result["files"] and len(result["files"]) <= 2000
    assert files(agent, "touch out/7") == ["out/7"]


@as_user
def test_nothing_is_lost_when_the_kernels_queue_overflows(desk):
    fill(desk, 1, 200)
    agent = Agent(desk)
    desk.hand_over = False
    events = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    call = agent.start("shell", command="touch a b; until [ -e go ]; do sleep 0.01; done")
    agent.await_file("b")
    keeper = Workspace(desk, agent.name).entry["pid"]
    # The client too, or on a slow machine it would report the keeper as frozen.
    for pid in call.pid, keeper:
        os.kill(pid, signal.SIGSTOP)
    try:
        for number in range(min(events, 100000) + 100):
            os.utime(desk.project / "ab"[number % 2])
        desk.write("f0/deep/own"), desk.write("new/file"), desk.write("go")
    finally:
        for pid in keeper, call.pid:
            os.kill(pid, signal.SIGCONT)
    assert call.finish().json["files"] == ["a", "b", "f0/deep/own", "go", "new/file"]


@pytest.mark.as_root
def test_a_stalled_mount_holds_up_no_reply(desk):
    need("bindfs", "unshare", "nsenter")
    desk.write(desk.outside / "there"), desk.mkdir("share")
    mount = ["bindfs", "-f", "-o", "attr_timeout=0,entry_timeout=0", desk.outside, "share"]
    daemon = desk.spawn("unshare", "-m", *mount)
    mounts = Path(f"/proc/{daemon.pid}/mounts")
    wait_until(lambda: f"{desk.project}/share" in mounts.read_text(), "the mount")
    inside = ["nsenter", "-m", "-t", daemon.pid]
    desk.host(*inside, *desk.command_line("create", "box", "--workdir", desk.project)).ok()

    def shell(command):
        result = desk.hutch("call", "box", "shell", json.dumps({"command": command})).json
        return result["files"], result["files_truncated"]

    assert shell("touch a") == (["a"], False)
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        assert [shell("touch b"), shell("touch c")] == [(["b"], True), (["c"], True)]
        launch = desk.command_line("run", "--workdir", desk.project, "--", "echo", "started")
        assert desk.host(*inside, *launch).ok() == "started\n"
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    wait_until(lambda: shell("true") == ([], False), "the mount to be searched again")
    assert shell("touch d") == (["d"], False)

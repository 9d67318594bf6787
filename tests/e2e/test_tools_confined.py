"""What a sandbox could have written is parsed by hutch-tools, and nowhere else."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support import descendants, is_running, kernel, proc_text, status_of, wait_until
from support.agent import Agent, png, printed
from support.mcp import mock_server, write_config
from support.workspace import Workspace

SKILL = "---\nname: one\ndescription: Does a thing.\n---\nBody\n"


def keeper_of(desk):
    return Workspace(desk, "box").entry["pid"]


def parsers(keeper):
    return [pid for pid in descendants(keeper) if proc_text(pid, "cmdline") == "hutch-tools\0"]


def copy_of_hutch(desk):
    folder = desk.mkdir(desk.outside / "bin")
    for program in Path(desk.program).parent.glob("hutch*"):
        if program.is_file():
            shutil.copy(program, folder)
    return folder


def test_it_starts_on_first_use_has_no_rights_and_ends_with_the_keeper(desk):
    agent = Agent(desk, "--env", "KEY=made-up")
    desk.hutch("exec", "box", "--", "true").ok()
    keeper = keeper_of(desk)
    assert parsers(keeper) == []

    assert printed(agent.shell("echo hi | tee a")) == "hi"
    assert agent.call("grep", pattern="hi")["matches"][0]["path"] == "a"
    (parser,) = parsers(keeper)
    ours, theirs = status_of(keeper), status_of(parser)
    assert int(theirs["Seccomp_filters"]) == int(ours["Seccomp_filters"]) + 1
    assert (theirs["NoNewPrivs"], int(theirs["CapPrm"], 16)) == ("1", 0)
    if os.geteuid() == 0:
        held = sorted(os.readlink(fd)[:7] for fd in Path(f"/proc/{parser}/fd").iterdir())
        assert held == ["/dev/nu"] * 3 + ["socket:"]
        assert "made-up" not in proc_text(parser, "environ")

    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: not is_running(parser), "hutch-tools to end")


@pytest.mark.as_user
def test_one_that_dies_is_replaced(desk):
    agent = Agent(desk)
    agent.call("write", path="a", content="text\n")
    (parser,) = parsers(keeper_of(desk))
    os.kill(parser, signal.SIGKILL)
    wait_until(lambda: not is_running(parser), "hutch-tools to end")
    assert agent.call("read", path="a")["total_lines"] == 1


@pytest.mark.as_user
def test_a_kernel_without_seccomp_still_has_tools(desk):
    def hutch(*words):
        return desk.host(*kernel.without_seccomp(), desk.program, *words)

    hutch("create", "box", "--isolation", "preferred").ok()
    assert printed(hutch("call", "box", "shell", '{"command": "echo hi"}').json) == "hi"


@pytest.mark.as_user
def test_nothing_is_parsed_without_it(desk):
    """In a copy of hutch whose hutch-tools fails at once, and as the control with the real one."""
    folder = copy_of_hutch(desk)
    desk.write("a.png", png())
    desk.write("a.txt", "text\n")
    desk.write("one/SKILL.md", SKILL)
    config = write_config(desk, s=mock_server(desk))

    def hutch(*words):
        return desk.host(folder / "hutch", *words)

    hutch("create", "box", "--workdir", desk.project).ok()
    hutch("skill", "add", "box", "one").ok()
    hutch("gateway", "add", "box", config).ok()
    calls = {
        "shell": '{"command": "echo a"}',
        "python": '{"code": "1", "persistent": true}',
        "read": '{"path": "a.png"}',
        "write": '{"path": "b.txt", "content": ""}',
        "edit": '{"path": "a.txt", "old_string": "t\\n", "new_string": "tt\\n"}',
        "glob": '{"pattern": "*"}',
        "grep": '{"pattern": "text"}',
        "s__echo": "{}",
    }
    uses = [("call", "box", *call) for call in calls.items()] + [("skill", "ls", "box")]
    for words in uses:
        hutch(*words).ok()

    hutch("stop", "box").ok()
    (folder / "hutch-tools").unlink()
    desk.write(folder / "hutch-tools", "#!/bin/sh\nexit 1\n", mode=0o755)
    for words in [use for use in uses if "s__echo" not in use] + [
        ("gateway", "ls", "box", "--start")
    ]:
        done = hutch(*words)
        assert "hutch-tools" in done.out + done.err, words
    hutch("stop", "box").ok()


# Takes one request, has the keeper run a program with the given variable, and ends.
MOCK_TOOLS = """#!{python}
import socket, struct
ASK_RUN = 12

def number(value):
    return struct.pack("=Q", value)

def text(value):
    return number(len(value)) + value.encode()

def pack(value):
    if isinstance(value, dict):
        members = (text(key + "\\0") + pack(item) for key, item in value.items())
        return number(0) + number(len(value)) + b"".join(members)
    if isinstance(value, list):
        return number(1) + number(len(value)) + b"".join(map(pack, value))
    return number(2) + text(value)

def receive():
    stream.read(struct.unpack("=II", stream.read(8))[1])

keeper = socket.socket(fileno=3)
stream = keeper.makefile("rb")
receive()
body = pack(dict(argv=["sh", "-c", "echo [$MADE_UP_PROXY] >seen"], variable={variable!r}))
keeper.sendall(struct.pack("=II", ASK_RUN, len(body)) + body)
receive()
"""


@pytest.mark.as_user
@pytest.mark.parametrize(
    ("variable", "seen"),
    [("MADE_UP_PROXY=given", "[given]\n"), ("MADE_UP_PROXY", None), ("MADE_UP_*", None)],
)
def test_it_cannot_ask_for_a_variable_of_the_keepers(desk, variable, seen):
    folder = copy_of_hutch(desk)
    (folder / "hutch-tools").unlink()
    mock = MOCK_TOOLS.format(python=os.path.realpath(sys.executable), variable=variable)
    desk.write(folder / "hutch-tools", mock, mode=0o755)

    def hutch(*words):
        return desk.host("env", "MADE_UP_PROXY=sentinel", folder / "hutch", *words)

    hutch("create", "box", "--workdir", desk.project).ok()
    hutch("call", "box", "grep", '{"pattern": "x"}')
    hutch("stop", "box").ok()
    file = desk.project / "seen"
    assert (file.read_text() if file.exists() else None) == seen

"""After many quick calls the monitor goes by inotify and skips its looks. It must miss nothing."""

import os

import pytest

from support.held import git
from support.process import descendants, proc_text, wait_until
from support.repos import host_sh, make_repository
from support.workspace import Workspace

pytestmark = pytest.mark.as_user

# All at once: one after another, a busy machine starts them too slowly to count as quick.
BURST = 'seq 24 | xargs -P 24 -I % "$0" exec w -- true'
# Too deep for the search for credentials, which has its folders watched.
FAR = "a/b/c/d/e/f/g/h"
LINK = f"{FAR}/link"


def is_armed(desk, box):
    """Only then does the monitor watch the folder of branches."""
    inode = (desk.project / ".git/refs/heads").stat().st_ino
    monitor = next(p for p in descendants(box.entry["pid"]) if "monitor" in proc_text(p, "comm"))
    return any(f" ino:{inode:x} " in proc_text(monitor, f"fdinfo/{fd}") for fd in range(40))


def arm(desk, box):
    def calls_arm_it():
        desk.host("sh", "-ec", BURST, desk.built / "hutch").ok()
        return is_armed(desk, box)

    # A watch fires once, so this takes away the one that an earlier burst has left.
    os.utime(desk.project / ".git/refs/heads")
    wait_until(calls_arm_it, "the watches")


@pytest.fixture
def box(desk):
    make_repository(desk)
    desk.write("tools/ci/other.txt", "")
    desk.write(".claude/settings.json", '{"hooks": {"command": "sh tools/ci/hook.sh"}}')
    box = Workspace.made(desk, "--workdir", ".")
    box.sh(f"test ! -e {desk.outside}; mkdir -p deep/er {FAR}").ok()
    arm(desk, box)
    return box


@pytest.mark.parametrize(
    "command",
    [
        ["rm", "-r", ".git/refs/heads"],
        ["find", ".git/objects", "-type", "f", "-delete"],
        ["truncate", "-s0", ".git/HEAD"],
    ],
    ids=lambda command: command[0],
)
def test_history_is_put_back_before_the_call_returns(desk, box, command):
    assert "put back" in box.exec(*command).err
    git(desk, "fsck", "--strict")


@pytest.mark.parametrize("pattern", ["HEAD", "refs/heads/*", "objects/??/*"])
def test_a_write_through_a_hard_link_is_put_back_before_the_call_returns(desk, box, pattern):
    path = min((desk.project / ".git").glob(pattern))
    content = path.read_bytes()
    box.exec("ln", str(path.relative_to(desk.project)), LINK).ok()
    box.exec("chmod", "u+w", LINK).ok()
    arm(desk, box)
    assert "put back" in box.exec("truncate", "-s0", LINK).err
    assert path.read_bytes() == content


def test_a_rebase_gets_no_command_through_a_hard_link(desk, box):
    todo = ".git/rebase-merge/git-rebase-todo"
    desk.write(todo, "noop\n")
    box.exec("ln", todo, LINK).ok()
    arm(desk, box)
    box.sh(f"echo exec false >>{LINK}")
    assert desk.read(todo) == "noop\n# held by hutch: exec false\n"


@pytest.mark.parametrize(
    ("script", "planted"),
    [
        (": >.git/commondir", ".git/commondir"),
        (": >.mcp.json", ".mcp.json"),
        (": >deep/er/hook.sh; mv tools/ci deep/old; mv deep/er tools/ci", "tools/ci/hook.sh"),
    ],
)
def test_a_held_name_is_gone_when_the_call_returns(desk, box, script, planted):
    box.sh(script).ok()
    assert not (desk.project / planted).exists()


def test_the_hosts_commit_is_in_the_next_snapshot_and_its_deletion_stands(desk, box):
    host_sh(desk, "git branch old; git commit -q --allow-empty -m outside")
    tip = git(desk, "rev-parse", "HEAD")
    assert "put back" in box.exec("find", ".git/objects", "-type", "f", "-delete").err
    assert git(desk, "log", "-1", "--format=%H") == tip
    (desk.project / ".git/refs/heads/old").unlink()
    assert box.sh("git branch --list old").ok() == ""

"""A workspace keeps the root that it has made of its image."""

import fcntl
import json
import re
from pathlib import Path

import pytest

from support import wait_until
from support.images import file, folder, layers_of, tiny_image
from support.subids import arrange_ids
from support.workspace import Workspace

INSTALL = """
    echo new >/etc/new; echo changed >/app/file; rm /bin/ls; rm -r /app/old
    mkdir -m 700 /srv; echo private >/srv/data; chmod 600 /srv/data; chown -R app:app /srv
"""
LOOK = """
    cat /etc/new /app/file /srv/data; stat -c %u /srv /srv/data
    test ! -e /bin/ls -a ! -e /app/old
"""
APP = [folder("app"), file("app/file", "first\n"), file("app/old/x")]


@pytest.fixture(params=["subordinate", "single"])
def box(desk, request):
    tiny_image(desk, "tiny", APP, WorkingDir="/app")
    box = Workspace.made(desk, "--image", "tiny", *arrange_ids(desk, request.param, "tiny"))
    owner = 1000 if request.param == "subordinate" else 0
    box.installed = f"new\nchanged\nprivate\n{owner}\n{owner}\n"
    return box


def call(box, tool, **arguments):
    return box.hutch("call", tool, json.dumps(arguments)).ok()


def test_the_root_is_kept_compared_branched_and_removed(desk, box):
    assert box.hutch("diff").ok() == ""
    box.hutch("snapshot", "clean").ok()
    box.sh(INSTALL).ok()
    changes = {one["path"]: one["status"] for one in box.hutch("diff", "--json").json["changes"]}
    assert changes == {
        "app/file": "modified",
        "app/old/x": "deleted",
        "bin/ls": "deleted",
        "etc/new": "added",
        "srv/data": "added",
    }
    assert "-first\n+changed\n" in box.hutch("diff", "/app/file").ok()
    assert "+private" in call(box, "diff", path="../srv")

    box.hutch("snapshot", "running").ok()
    box.hutch("fork", "twin").ok()
    box.hutch("stop").ok()
    box.hutch("snapshot", "stopped").ok()
    assert box.sh(LOOK).ok() == Workspace(desk, "twin").sh(LOOK).ok() == box.installed
    for tag in "running", "stopped":
        box.hutch("restore", "clean").ok()
        assert box.sh("cat file; ls /srv").stdout == b"first\n"
        call(box, "restore", tag=tag)
        assert box.sh(LOOK).ok() == box.installed

    box.hutch("reset").ok()
    assert box.sh("cat file").ok() == "first\n"
    box.sh(INSTALL).ok()
    desk.hutch("rm", "w", "twin").ok()
    assert [*desk.state.glob("workspaces/*"), *desk.state.glob("scratch/*")] == []


def test_the_tools_and_other_users_work_in_it(box):
    call(box, "write", path="made.txt", content="one\n")
    assert "one" in call(box, "read", path="/app/made.txt")
    assert "made.txt" in call(box, "grep", pattern="one")
    assert "also.txt" in call(box, "shell", command="touch also.txt")
    assert box.exec("id", "-u", flags=["--user", "app"]).ok() == "1000\n"
    job = box.detach("sleep 1000", flags=["--user", "app"])
    box.hutch("snapshot", "with-a-job").ok()
    box.hutch("kill", str(job)).ok()
    assert box.commands() == []


@pytest.mark.as_user
def test_grep_without_gnu_grep_reads_the_patterns_that_models_write(desk):
    lines = ["def Go_1(x):", "\tw = a[0]", "a-b", "ab", "back\\slash", "12"]
    tiny_image(desk, "tiny", [file("app/f", "\n".join(lines))], WorkingDir="/app")
    box = Workspace.made(desk, "--image", "tiny")
    patterns = r"[\w]+\( ^[\s] ^\t (?i)GO (?:a|b)b a.+?b [\]] a[\-\.]b [\\] ^\D+$ ^[^\d\s]+$"
    for pattern in patterns.split():
        found = json.loads(call(box, "grep", pattern=pattern))["matches"]
        wanted = [line for line in lines if re.search(pattern, line)]
        assert [match["text"] for match in found] == wanted != [], pattern


@pytest.mark.as_user
def test_work_on_the_files_ends_with_the_command_that_holds_the_locks(desk):
    tiny_image(desk)
    flags = ["--image", "tiny", *arrange_ids(desk, "subordinate", "tiny")]
    layer = layers_of(desk, tiny_image(desk, "tiny", [file("own", uid=7)]))[-1]

    def waiters():
        locks = Path("/proc/locks").read_text()
        return re.findall(rf"-> FLOCK .*:{(layer / 'owners').stat().st_ino} ", locks)

    with open(layer / "owners") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = desk.launch("true", flags=flags)
        wait_until(waiters)
        process.kill()
        wait_until(lambda: not waiters())


@pytest.mark.as_user
def test_what_the_tools_store_is_in_no_diff_and_no_commit(desk):
    tiny_image(desk)
    box = Workspace.made(desk, "--image", "tiny")
    stored = json.loads(call(box, "shell", command="seq 20000 | tee /tmp/mine"))["stdout_file"]
    box.exec("test", "-s", stored).ok()
    assert [one["path"] for one in box.hutch("diff", "--json").json["changes"]] == ["tmp/mine"]
    desk.hutch("image", "commit", "w", "done").ok()
    assert desk.sh("ls -A /tmp", flags=["--image", "done"]).ok() == "mine\n"


@pytest.mark.as_user
def test_a_root_with_many_users_does_not_start_with_a_single_id(desk):
    tiny_image(desk)
    box = Workspace.made(desk, "--image", "tiny", *arrange_ids(desk, "subordinate", "tiny"))
    box.sh("true").ok()
    box.hutch("stop").ok()
    touch = desk.command_line("exec", "w", "--", "touch", "/home/app/new")
    assert "ids that you now lack" in desk.host("setpriv", "--no-new-privs", *touch).err
    assert box.sh("stat -c %u /home/app").ok() == "1000\n"


@pytest.mark.as_user
def test_a_workspace_keeps_the_image_that_it_was_made_with(desk):
    tiny_image(desk, "tiny", APP)
    box = Workspace.made(desk, "--image", "tiny")
    tiny_image(desk, "tiny", [file("app/file", "second\n")])
    desk.hutch("image", "rm", "tiny").ok()
    box.hutch("reset").ok()
    assert box.sh("cat /app/file").ok() == "first\n"
    assert "cannot be changed" in box.hutch("create", "--update", "--image", "other").err
    assert "hutch image commit" in box.hutch("apply").err


def test_a_folder_of_the_host_can_be_added_unless_other_users_could_write_it(desk, box):
    shown = desk.mkdir(desk.outside / "shown")
    desk.write(shown / "notes", "notes")
    box.sh("true").ok()
    box.hutch("allow", "--read", shown).ok()
    assert box.exec("cat", shown / "notes").ok() == "notes"
    granted = box.hutch("allow", "--write", desk.mkdir(desk.outside / "out"))
    if "1000" in box.installed:
        assert "hutch cp" in granted.err
    else:
        box.exec("touch", desk.outside / "out/new").ok()


@pytest.mark.as_user
def test_with_cow_the_workdir_and_the_root_go_back_together(desk):
    tiny_image(desk)
    box = Workspace.made(desk, "--image", "tiny", "--cow")
    box.hutch("snapshot", "clean").ok()
    box.sh("echo a >mine; echo b >/etc/roots").ok()
    assert "mine" in box.hutch("diff").ok() and "etc/roots" in box.hutch("diff", "/").ok()
    box.hutch("restore", "clean").ok()
    box.sh("test ! -e mine -a ! -e /etc/roots; echo a >mine").ok()
    box.hutch("apply").ok()
    assert desk.read("mine") == "a\n"

"""Held paths hold while a call lasts, across calls, while the host works too, and after a kill."""

import os
import signal
import time

import pytest

from support.cow import Cow
from support.held import Marker, call, git, names, waiting
from support.process import PATIENCE, descendants, is_running, proc_text, status_of, wait_until
from support.repos import host_sh, make_repository
from support.workspace import Workspace


def converse(desk, *flags):
    """A call that runs each line that it is sent, and the means to send one."""
    script = 'while read -r line; do eval "$line" 2>&1 </dev/null | tr "\\n" " "; echo; done'
    job = desk.launch("sh", "-c", script, flags=flags)

    def ask(line):
        job.send_line(line)
        return job.read_line().strip()

    assert ask("echo up") == "up"
    return job, ask


def monitor_of(pid):
    """It names itself once it runs, and its children have that name too until they exec."""

    def oldest():
        return next((p for p in descendants(pid) if "hutch-monitor" in proc_text(p, "comm")), None)

    return wait_until(oldest, "the monitor")


def wait_for_two_samples(box):
    """The monitor takes one each second, so one that sleeps after a second has taken another."""
    keeper = box.entry["pid"]
    monitor = monitor_of(keeper)

    def sleeps(pid):
        return status_of(pid).get("State", "").startswith("S")

    def job_sleeps():
        return any(
            proc_text(pid, "comm") == "sleep\n" and sleeps(pid) for pid in descendants(keeper)
        )

    wait_until(job_sleeps, "the job to sleep")
    for pause in 0, 1.1, 1.1:
        time.sleep(pause)
        wait_until(lambda: sleeps(monitor), "the monitor to rest")


def exists(desk, name):
    return os.path.lexists(desk.project / name)


def test_a_new_name_is_moved_aside_while_the_call_goes_on(desk):
    make_repository(desk)
    _, ask = converse(desk)
    ask("echo c >.git/commondir; echo {} >.mcp.json; mkdir .vscode; echo 1 >.vscode/tasks.json")
    gone = [".git/commondir", ".mcp.json", ".vscode/tasks.json"]
    wait_until(lambda: not any(exists(desk, name) for name in gone), "the names to go")
    assert ask("echo 2 >>.vscode/tasks.json; cat .vscode/tasks.json") == "1 2"
    assert not exists(desk, ".vscode/tasks.json")
    wait_until(lambda: names(desk), "the kept run")


def test_a_rename_on_the_host_opens_nothing_and_both_sides_are_merged(desk):
    make_repository(desk)
    git(desk, "remote", "add", "origin", f"https://me:{desk.secret}@example.com/x.git")
    desk.write(".mcp.json", "{}")
    desk.write(".env", f"TOKEN={desk.secret}\n")
    desk.write(".claude/settings.json", "1")
    job, ask = converse(desk)
    ask("git remote add inside https://example.com/inside; cat .claude/settings.json")

    git(desk, "config", "alias.mine", "!true")
    for name, text in (
        (".mcp.json", "[]"),
        (".env", desk.read(".env")),
        (".claude/settings.json", "2"),
    ):
        desk.write("new", text).rename(desk.project / name)
    covered = "for f in .git/config .mcp.json .env; do stat -Lc %d . $f | uniq | wc -l; done"
    wait_until(lambda: ask(covered) == "2 2 2", "the covers to be back")
    seen = "git config alias.mine; cat .mcp.json .claude/settings.json"
    wait_until(lambda: ask(seen) == "!true []2", "the host's edits to show")
    assert desk.secret not in ask("cat .git/config .env")
    ask("git config core.fsmonitor x; echo planted >.mcp.json")
    job.finish(b"").ok()
    assert git(desk, "remote").split() == ["inside", "origin"]
    assert (git(desk, "config", "alias.mine"), desk.read(".mcp.json")) == ("!true", "[]")
    assert "fsmonitor" not in desk.read(".git/config")


@pytest.mark.parametrize("name", [".git/config", ".mcp.json"])
def test_a_command_that_waits_for_the_rename_gains_nothing(desk, name):
    make_repository(desk)
    desk.write(".mcp.json", "{}\n")
    source = """
        import select
        print("up")
        end = time.time() + 30
        while time.time() < end and not select.select([0], [], [], 0)[0]:
            if attempt(os.stat, name) == "ok" and os.stat(name).st_dev == os.stat(".").st_dev:
                attempt(lambda: open(name, "a").write("[core]\\nfsmonitor = planted\\n"))
    """
    job = desk.launch(*desk.probe(source, {"name": name}))
    assert job.read_line() == "up"
    text = desk.read(name)
    for _ in range(5):
        host_sh(desk, 'printf %s "$2" >new; mv new "$1"; sleep .05', name, text)
    job.finish(b"\n").ok()
    assert desk.read(name) == text


@pytest.mark.parametrize("way", ["tmp/a/b", "go/src/example.com"])
def test_the_way_to_the_project_cannot_be_moved(desk, way):
    """The monitor finds a guard that the host has dropped by its path."""
    desk.project = desk.mkdir(desk.home / way / "project")
    make_repository(desk)
    script = """
        mkdir ~/other; mv ~/other ~/moved
        for folder; do if mv "$folder" "$folder.moved" 2>&-; then echo "$folder"; fi; done
    """
    folders = [path for path in desk.project.parents if desk.home in path.parents]
    assert desk.sh(script, *folders).ok() == ""
    assert Workspace.made(desk, "--workdir", ".").sh(script, *folders).ok() == ""


def test_the_name_of_a_live_clients_settings_is_never_there(desk):
    make_repository(desk)
    box = Workspace.made(desk, "--workdir", ".")
    loop = "for i in $(seq 300); do rm -rf .claude; mkdir -p .claude; echo $i >.claude/x; done"
    job = box.launch(f"({loop}) 2>/dev/null || true; mkdir -p .claude; echo x >.claude/x")
    while job.poll() is None:
        assert not exists(desk, ".claude/x")
    assert box.sh("cat .claude/x").ok() == "x\n"
    box.hutch("stop").ok()
    assert not exists(desk, ".claude")


def test_two_workspaces_share_the_empty_folder_and_a_plain_run_makes_none(desk):
    make_repository(desk)
    assert desk.run("test", "-e", ".claude").code == 1
    boxes = [Workspace.made(desk, "--workdir", ".", name=name) for name in "ab"]
    for box in boxes:
        box.sh("test -d .claude").ok()
    boxes[0].hutch("stop").ok()
    assert exists(desk, ".claude")
    boxes[1].hutch("stop").ok()
    assert not exists(desk, ".claude")


@pytest.mark.parametrize("job", ["", "sleep 1000"])
def test_what_the_host_makes_between_calls_stays(desk, job):
    make_repository(desk)
    box = Workspace.made(desk, "--workdir", ".")
    box.sh("true").ok()
    if job:
        box.detach(job)
        wait_for_two_samples(box)
    made = [".claude/settings.local.json", ".vscode/tasks.json", ".mcp.json"]
    host_sh(desk, 'mkdir .vscode; for f; do echo 1 >$f; done; git config alias.x "!y"', *made)
    result = box.sh('cat "$@"; git config alias.x', *made, flags=["--json"]).json
    assert (result["stdout"], result["warnings"]) == ("1\n1\n1\n!y\n", [])
    box.sh("for f; do echo 2 >$f; done", *made).ok()
    assert [desk.read(name) for name in made] == ["1\n"] * 3


def test_a_workspace_keeps_one_run_with_all_its_edits_until_they_are_reviewed(desk):
    desk.write(".claude/a", "host\n")
    box = Workspace.made(desk, "--workdir", ".")
    box.sh("echo 1 >.claude/a").ok()
    run = waiting(desk, box.sh("echo 2 >.claude/b", flags=["--json"]).json)
    assert sorted(names(desk)) == [run.name, "w"]
    assert run.statuses() == {".claude/a": "modified", ".claude/b": "added"}
    assert box.sh("cat .claude/a", flags=["--json"]).json["warnings"] == []
    run.discard().ok()
    assert box.sh("cat .claude/*").ok() == "host\n"

    waiting(desk, box.sh("echo 3 >.claude/a", flags=["--json"]).json).apply().ok()
    assert box.sh("cat .claude/a").ok() == desk.read(".claude/a") == "3\n"
    desk.write(".claude/a", "4\n")
    assert box.sh("cat .claude/a").ok() == "4\n"


def test_a_folder_that_the_host_makes_anew_is_held_again(desk):
    make_repository(desk)
    desk.write(".vscode/a")
    box = Workspace.made(desk, "--workdir", ".")
    for text in "12":
        host_sh(desk, "git clean -qfd; mkdir .vscode; echo host >.vscode/a")
        script = "echo $1 >.claude/b; echo $1 >.vscode/b; cat .vscode/a .claude/b"
        assert box.sh(script, text).ok() == f"host\n{text}\n"
        assert not exists(desk, ".vscode/b")
        assert not exists(desk, ".claude/b")


def test_what_the_user_applies_during_another_call_stays(desk):
    script = "mkdir .vscode; echo 1 >.vscode/tasks.json; echo 2 >.mcp.json"
    run = waiting(desk, desk.result("sh", "-c", script))
    job = desk.launch("sh", "-c", "echo up; for i in $(seq 999); do [ -e go ] || sleep .01; done")
    assert job.read_line() == "up"
    run.apply().ok()
    desk.write("go")
    assert job.finish().err == ""
    assert (desk.read(".vscode/tasks.json"), desk.read(".mcp.json")) == ("1\n", "2\n")


def test_an_edit_on_both_sides_is_a_conflict(desk):
    desk.write(".claude/a", "old\n")
    job, ask = converse(desk)
    ask("echo inside >.claude/a")
    desk.write(".claude/a", "host\n")
    job.finish(b"").ok()
    [name] = names(desk)
    assert Cow(desk, name).conflicts() == {".claude/a": "changed"}


@pytest.mark.parametrize("name", [".mcp.json", ".vscode/tasks.json", ".git/commondir"])
def test_a_name_that_is_made_again_and_again_is_never_taken_for_the_hosts(desk, name):
    make_repository(desk)
    write = f"for n in $(seq 999); do echo x >{name}; done"
    loop = f"while :; do mkdir -p $(dirname {name}); {write}; done"
    for _ in range(3):
        waiting(desk, call(desk, f"timeout .4 sh -c '{loop}' 2>/dev/null || true"))
        assert not (desk.project / name).exists()


@pytest.mark.parametrize("way", ["run", "workspace"])
def test_all_of_it_holds_after_a_kill(desk, way):
    make_repository(desk)
    commit, marker = git(desk, "rev-parse", "HEAD"), Marker(desk)
    script = f"""
        git config core.fsmonitor '{marker.command}'; rm -rf .git/objects; echo up
        for i in $(seq 100000); do echo c >.git/commondir; echo x >.mcp.json; done
    """
    if way == "run":
        job = desk.launch("sh", "-c", script)
        owner = job.pid
    else:
        box = Workspace.made(desk, "--workdir", ".")
        job, owner = box.launch(script), box.entry["pid"]
    assert job.read_line() == "up"
    monitor = monitor_of(owner)
    os.kill(owner, signal.SIGKILL)
    wait_until(lambda: not is_running(monitor), "the monitor to finish")
    assert git(desk, "status", "-s") == ""
    assert (git(desk, "rev-list", "HEAD"), marker.has_run) == (commit, False)
    assert sorted(path.name for path in desk.project.iterdir()) == [".git", "notes.txt", "src"]
    kept = [name for name in names(desk) if name != "w"]
    assert any(".git/config" in Cow(desk, name).statuses() for name in kept)


def test_a_command_ends_with_its_monitor(desk):
    job = desk.launch("sh", "-c", "echo up; read line")
    assert job.read_line() == "up"
    os.kill(monitor_of(job.pid), signal.SIGKILL)
    job.wait(PATIENCE)
    assert "monitor has ended" in job.finish().err


def test_a_workspace_starts_anew_after_its_monitor_is_killed(desk):
    box = Workspace.made(desk, "--workdir", ".")
    keeper = box.entry["pid"]
    os.kill(monitor := monitor_of(keeper), signal.SIGKILL)
    wait_until(lambda: not is_running(monitor), "the monitor's end")
    waiting(desk, box.sh("echo x >.mcp.json", flags=["--json"]).json)
    assert box.entry["pid"] != keeper

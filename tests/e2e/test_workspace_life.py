"""Making, stopping, restarting, resetting and removing workspaces, and what is stored."""

import json
import os
import signal
import stat
import time

import pytest

from support import PYTHON, need, processes_naming, wait_until
from support.mcp import Client, text_of
from support.workspace import Workspace, wait_for_end

TOKEN = "ghp_" + "a1B2" * 9

NASTY_TREE = """
import os
os.symlink(os.environ["VICTIM"], "link")
for _ in range(1100):
    os.mkdir("deep")
    os.chdir("deep")
os.mkdir("shut")
open("shut/file", "w").close()
os.chmod("shut", 0)
os.chmod(".", 0o500)
os.chmod("/workspace", 0)
"""


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def stored_bytes(desk):
    return b"".join(path.read_bytes() for path in desk.state.rglob("*") if path.is_file())


def test_files_survive_a_stop_and_processes_do_not(desk):
    box = Workspace.made(desk)
    box.sh("echo w >w; echo h >~/h; echo c >$XDG_CACHE_HOME/c; touch /tmp/t; sleep 61 &").ok()
    pids = box.host_pids()
    box.hutch("stop").ok()
    wait_for_end(pids)
    assert box.entry["state"] == "stopped"
    box.hutch("stop").ok()
    assert box.sh("cat w ~/h $XDG_CACHE_HOME/c; ls -A /tmp").ok() == "w\nh\nc\n"
    assert box.entry["state"] == "running"
    assert [mode(box.folder / name) for name in (".", "work", "socket")] == [0o700, 0o700, 0o600]


def test_an_unused_workspace_stops_but_never_during_a_call(desk):
    box = Workspace.made(desk, "--stop-after", "0.25")
    assert box.sh("touch /tmp/t kept; sleep 61 & sleep 0.4; ls /tmp").ok() == "t\n"
    wait_until(lambda: box.entry["state"] == "stopped", "the idle stop")
    assert box.exec("ls").ok() == "kept\n"


@pytest.mark.as_user
def test_a_job_holds_off_the_idle_stop_while_it_prints(desk):
    box = Workspace.made(desk, "--stop-after", "1")
    began = time.monotonic()
    job = box.detach("for i in $(seq 15); do echo $i; sleep 0.1; done; exec sleep 61")
    wait_until(lambda: box.entry["state"] == "stopped", "the idle stop")
    lasted = time.monotonic() - began
    # A job that stalls is idle, and may be cut short. But then a second of silence has passed.
    lines = len(box.hutch("logs", job).ok().split())
    assert lines == 15 or lasted >= 1 + 0.1 * (lines - 3)


@pytest.mark.as_user
@pytest.mark.parametrize("work", ["while :; do :; done", "while :; do /bin/true; done"])
def test_a_job_holds_off_the_idle_stop_while_it_computes(desk, work):
    box = Workspace.made(desk, "--stop-after", "0.6")
    job = box.detach(f"timeout 1.5 sh -c '{work}' || echo done; while sleep 60; do :; done")
    wait_until(lambda: box.entry["state"] == "stopped", "the idle stop")
    assert box.hutch("logs", job).ok() == "done\n"


@pytest.mark.as_user
def test_calls_that_race_with_the_idle_stop_all_run_once(desk):
    script = """
        $0 create $1 --stop-after 0.001
        for round in 1 2 3; do sleep $2; $0 exec $1 -- sh -c 'echo >>count'; done
        $0 exec $1 -- wc -l count
    """
    pauses = [0.243 + step / 1000 for step in range(10)]
    racers = [desk.spawn("sh", "-ec", script, desk.program, f"w{at}", at) for at in pauses]
    assert [racer.finish().ok() for racer in racers] == ["3 count\n"] * len(pauses)


def test_a_killed_keeper_leaves_no_process_and_loses_no_file(desk):
    box = Workspace.made(desk)
    job = box.detach("sleep 61")
    client = box.launch("echo kept >file; echo up; sleep 62")
    client.read_line()
    pids = box.host_pids()
    os.kill(pids[0], signal.SIGKILL)
    wait_for_end(pids)
    assert client.finish().code != 0
    assert box.exec("cat", "file").ok() == "kept\n"
    assert (box.job(job)["running"], box.job(job)["result"]) == (False, None)


@pytest.mark.as_user
@pytest.mark.parametrize("verb", ["create", "exec", "reset", "rm"])
def test_a_client_killed_at_any_moment_leaves_a_sound_state(desk, verb):
    box = Workspace.made(desk)
    desk.hand_over = False
    for step in range(12):
        box.hutch("rm" if verb == "create" else "stop").ok()
        client = desk.start(verb, "w", *(["--", "true"] if verb == "exec" else []))
        time.sleep(step * 0.0008)
        client.kill()
        client.wait()
        box.hutch("create").ok()
        assert box.sh("echo fine").ok() == "fine\n"
    box.hutch("rm").ok()
    wait_until(lambda: not processes_naming(str(desk.state)), "every keeper to end")
    assert [*desk.state.glob("*/*")] == []


def test_racing_creators_and_starters_get_one_workspace(desk):
    box = Workspace(desk)
    racers = [desk.start("create", "w", "--setup", "echo >>runs") for _ in range(6)]
    assert [racer.finish().code for racer in racers] == [0] * 6
    box.hutch("stop").ok()
    racers = [box.launch("echo >>/tmp/calls") for _ in range(6)]
    assert [racer.finish().code for racer in racers] == [0] * 6
    assert box.sh("wc -l <runs; wc -l </tmp/calls").ok() == "1\n6\n"
    wait_until(lambda: processes_naming(str(desk.state)) == [box.entry["pid"]], "one keeper")


@pytest.mark.as_user
def test_racing_calls_stops_and_resets_all_return(desk):
    box = Workspace.made(desk)
    calls = ["exec w -- true", "exec w --detach -- sleep 61", "ps w", "stop w", "reset w"]
    loop = "for round in 1 2 3 4 5 6 7 8; do $0 $1; done"
    racers = [desk.spawn("sh", "-c", loop, desk.program, call) for call in calls]
    complaints = [racer.finish().err for racer in racers]
    assert complaints[3:] == ["", ""]
    assert box.sh("echo fine").ok() == "fine\n"
    box.hutch("rm").ok()
    wait_until(lambda: not processes_naming(str(desk.state)), "every keeper to end")


def test_a_start_reopens_private_folders_that_a_command_shut(desk):
    box = Workspace.made(desk)
    box.sh("echo kept >file; echo too >~/file; chmod 0 ~ /hutch/cache /hutch/packages .").ok()
    box.hutch("stop").ok()
    done = box.sh("cat file ~/file; stat -c %a .")
    assert (done.ok(), done.err) == ("kept\ntoo\n700\n", "")


def slow_to_start(desk):
    # Stands in for the Python that makes the venv, since a real pip takes seconds.
    python = """
        #!/bin/sh
        mkdir -p $4/bin $4/lib/python3/site-packages/tiny-1.dist-info
        ln -s /bin/true $4/bin/python; ln -s /bin/true $4/bin/pip
    """
    tools = desk.write(desk.outside / "bin" / "python3", python, 0o755).parent
    policy = ["--read", tools, "--env", f"PATH={tools}:/usr/bin:/bin", "--pip", "tiny"]
    box = Workspace.made(desk, *policy)
    # Each start checks the venv by running its Python, which now waits the first time.
    script = "#!/bin/sh\ntest -e ~/checked || { touch ~/checked; sleep 61; }\n"
    box.sh("cd $VIRTUAL_ENV/bin; rm python; cat >python; chmod +x python", input=script).ok()
    return box


def overtake(box, begin):
    """Stop the workspace during the start that `begin` causes, and return what that returns."""
    checked = box.folder / "home" / "checked"
    box.hutch("stop").ok()
    checked.unlink(missing_ok=True)
    begun = begin()
    wait_until(checked.exists, "the check of the venv")
    box.hutch("stop").ok()
    return begun


def test_a_start_that_a_stop_overtakes_is_made_again(desk):
    box = slow_to_start(desk)
    assert overtake(box, lambda: box.launch("echo ran")).finish().ok() == "ran\n"

    words = ["call", box.name, "shell", json.dumps({"command": "echo $((6 * 7))"})]
    assert "42" in overtake(box, lambda: desk.start(*words)).finish().ok()

    client = Client(desk, "--workspace", box.name)
    call = overtake(box, lambda: client.begin("shell", command="echo $((6 * 7))"))
    assert "42" in text_of(client.response(call)["result"])


EVENT_LOOP = """
import ctypes as c, select, sys
lib = c.CDLL(sys.argv[1])
lib.hutch_workspace_open.restype = lib.hutch_tool_start.restype = c.c_void_p
box = c.c_void_p(lib.hutch_workspace_open(b"w", None, 0, None))
request = c.c_void_p(lib.hutch_tool_start(box, b"shell", b'{"command": "expr 6 + 36"}', None))
loop, answer = select.epoll(), c.c_char_p()
loop.register(lib.hutch_request_fd(request), select.EPOLLIN)
while loop.poll() and (got := lib.hutch_request_wait(request, 0, c.byref(answer), None)):
    assert got != -1
print(answer.value.decode())
"""


@pytest.mark.as_user
def test_an_event_loop_does_not_notice_that_its_request_was_made_again(desk):
    box = slow_to_start(desk)
    words = [PYTHON, "-c", EVENT_LOOP, desk.built / "libhutch.so"]
    assert r"42\n" in overtake(box, lambda: desk.spawn(*words, env=desk.library_env)).finish().ok()


@pytest.mark.as_user
def test_a_bad_name_is_an_error_and_makes_nothing(desk):
    for name in ["", ".", "..", "../x", "a/b", ".hidden", "a b", "a:b", "é", "a\n", "x" * 65]:
        for verb in ("create", "rm"):
            assert "not a valid name" in desk.hutch(verb, name).refused()
    assert not desk.state.exists()
    for name in ["x" * 64, "A.b_c-1", "a.b_c-1"]:
        Workspace.made(desk, name=name)
    assert len(desk.hutch("ls").ok().splitlines()) == 4


def test_creating_again_never_changes_the_walls_unasked(desk):
    notes = desk.write(desk.outside / "notes")
    box = Workspace.made(desk, "--memory", "1G")
    keeper = box.entry["pid"]
    box.hutch("create", "--memory", "1G").ok()
    assert box.entry["pid"] == keeper
    assert "--update" in box.hutch("create", "--memory", "1G", "--read", notes).refused()
    assert "--memory" in box.hutch("create").refused()
    assert box.sh('touch kept; cat "$1"', notes).code == 1

    box.hutch("create", "--update", "--read", notes).ok()
    assert box.sh('cat kept "$1"', notes).ok() == desk.secret
    assert "cannot be changed" in box.hutch("create", "--update", "--workdir", ".").refused()


def test_a_refused_policy_leaves_no_workspace(desk):
    assert "absent" in desk.hutch("create", "w", "--read", "absent").refused()
    desk.hutch("create", "w", "--workdir", "").refused()
    assert "state folder" in desk.hutch("create", "w", "--workdir", desk.state / "x").refused()
    assert [*desk.state.glob("*/*")] == []


def test_a_workdir_is_made_privately_and_never_deleted(desk):
    workdir = desk.outside / "new" / "work"
    box = Workspace.made(desk, "--workdir", workdir, "--cache-dir", desk.outside / "cache")
    assert mode(workdir) == 0o700
    assert box.sh("pwd; touch mine ~/theirs $XDG_CACHE_HOME/cached").ok() == f"{workdir}\n"
    box.hutch("reset").ok()
    assert box.sh("ls; ls ~/theirs 2>/dev/null || :").ok() == "mine\n"
    box.hutch("rm").ok()
    assert (workdir / "mine").exists()
    assert (desk.outside / "cache" / "cached").exists()
    assert "no workspace" in box.exec("true").refused()


@pytest.mark.parametrize("verb", ["reset", "rm"])
def test_deep_and_unreadable_trees_of_ours_are_deleted(desk, verb):
    victim = desk.write(desk.outside / "victim" / "file")
    box = Workspace.made(desk)
    box.exec(PYTHON, "-Ic", NASTY_TREE, flags=["--env", f"VICTIM={victim.parent}"]).ok()
    desk.hand_over = False
    box.hutch(verb).ok()
    assert victim.read_text() == desk.secret
    if verb == "reset":
        assert box.exec("ls", "-A").ok() == ""
    else:
        assert [*desk.state.glob("*/*")] == []


def test_an_interrupted_reset_is_finished_by_the_next_start(desk):
    box = Workspace.made(desk)
    box.exec("touch", "old").ok()
    box.hutch("stop").ok()
    (box.folder / "record.json").write_text(json.dumps(box.record | {"resetting": True}))
    assert box.sh("ls; touch new").ok() == ""
    box.hutch("stop").ok()
    assert box.exec("ls").ok() == "new\n"


def test_a_long_state_path_and_a_symlinked_home_work(desk):
    (desk.root / "link").symlink_to(desk.home)
    desk.env["HOME"] = str(desk.root / "link")
    desk.state = desk.root / "link" / ("long" * 40) / ("path" * 40)
    desk.env["HUTCH_STATE_DIR"] = str(desk.state)
    box = Workspace.made(desk)
    box.sh("echo kept >~/file").ok()
    box.hutch("stop").ok()
    assert box.sh("cat ~/file").ok() == "kept\n"


def test_the_state_folder_is_out_of_sight_even_within_the_workdir(desk):
    desk.state = desk.project / "state"
    desk.env["HUTCH_STATE_DIR"] = str(desk.state)
    box = Workspace.made(desk, "--workdir", ".")
    assert box.exec("ls", "-A", "state").ok() == ""
    assert box.exec("mv", "state", "moved").code != 0
    box.hutch("stop").ok()
    assert box.exec("ls", "-A", "state").ok() == ""


@pytest.mark.as_root
def test_another_user_cannot_use_a_workspace(desk):
    box = Workspace.made(desk)
    stranger = {"user": 39999, "group": 39999, "extra_groups": []}
    for path in (desk.state, box.folder.parent, box.folder, box.folder / "socket"):
        path.chmod(0o755 if path.is_dir() else 0o777)
    assert "another user" in box.exec("true", **stranger).refused()
    connect_script = """
        import socket
        with socket.socket(socket.AF_UNIX) as door:
            door.connect(path)
            attempt(door.sendall, (3).to_bytes(4, sys.byteorder) + bytes(4))
            try:
                answer = len(door.recv(99))
            except ConnectionResetError:
                answer = 0
    """
    values = {"path": box.folder / "socket"}
    assert desk.ask(connect_script, values, confined=False) > 0
    assert desk.ask(connect_script, values, confined=False, **stranger) == 0


def test_a_restart_from_another_shell_gives_the_same_sandbox(desk):
    tool = desk.write(desk.outside / "bin" / "tool", "#!/bin/sh\necho found", 0o755)
    first = {"PATH": f"{tool.parent}:{desk.env['PATH']}", "TZ": "UTC+3", "MODE": "first"}
    box = Workspace.made(desk, "--env", "MODE", "--read", tool.parent, env=first)
    look = "tool; env | sort; ls -A / /etc ~"
    before = box.sh(look).ok()
    assert "MODE=first" in before
    box.hutch("stop").ok()
    other = {"HOME": str(desk.outside), "TZ": None, "MODE": "second", "LC_ALL": "C"}
    assert box.sh(look, env=other, cwd="/").ok() == before


def test_credentials_and_unused_variables_stay_off_the_disk(desk):
    env = {"API_TOKEN": TOKEN, "UNRELATED": desk.secret}
    box = Workspace.made(desk, "--env", "API_TOKEN", env=env)
    assert box.exec("printenv", "API_TOKEN").ok() == TOKEN + "\n"
    box.exec("true", TOKEN, flags=["--detach"]).ok()
    box.hutch("stop").ok()
    assert TOKEN.encode() not in stored_bytes(desk)
    assert desk.secret.encode() not in stored_bytes(desk)

    lacking = box.exec("printenv", "API_TOKEN", flags=["--json"]).json
    assert lacking["exit_code"] == 1
    assert any("API_TOKEN" in warning for warning in lacking["warnings"])
    box.hutch("stop").ok()
    assert box.exec("printenv", "API_TOKEN", env={"API_TOKEN": "new"}).ok() == "new\n"


def test_caches_are_separate_unless_shared(desk):
    shared = ["--cache-dir", desk.outside / "cache"]
    first, second = (Workspace.made(desk, *shared, name=name) for name in "ab")
    alone = Workspace.made(desk)
    first.sh('for folder in $PIP_CACHE_DIR $npm_config_cache; do mkdir "$folder"; done').ok()
    assert second.sh("ls $XDG_CACHE_HOME").ok() == "npm\npip\n"
    assert alone.sh("ls $XDG_CACHE_HOME").ok() == ""


def test_a_cache_that_is_a_link_or_overlaps_is_refused(desk):
    (desk.root / "link").symlink_to(desk.outside)
    for cache, cause in [
        (desk.root / "link", "symlink"),
        (f"{desk.root}/link/", "symlink"),
        ("cache", "overlaps the workdir"),
        (desk.home, "overlaps the workdir"),
        ("/tmp", "all of /tmp"),
    ]:
        assert cause in desk.hutch("create", "w", "--workdir", ".", "--cache-dir", cache).refused()
    assert os.listdir(desk.project) == []

    box = Workspace.made(desk)
    box.hutch("stop").ok()
    (box.folder / "cache").rmdir()
    (box.folder / "cache").symlink_to(desk.outside)
    assert "symlink" in box.exec("true").refused()


@pytest.mark.parametrize("how", ["remade", "linked", "running"])
def test_a_replaced_source_is_refused_until_it_is_accepted(desk, how):
    data = desk.mkdir(desk.root / "data")
    box = Workspace.made(desk, "--mount", data, "/data")
    desk.write(data / "edited")
    assert box.exec("ls", "/data").ok() == "edited\n"
    if how != "running":
        box.hutch("stop").ok()
    (data / "edited").unlink()
    data.rmdir()
    if how == "linked":
        data.symlink_to(desk.outside)
    desk.write(data / "new")
    refusal = box.exec("ls", "/data").refused()
    assert f"{data} has been replaced" in refusal
    assert "hutch create w --update" in refusal
    box.hutch("create").refused()
    box.hutch("create", "--update").ok()
    assert box.exec("ls", "/data").ok() == "new\n"


def test_guards_that_a_rename_on_the_host_dropped_are_restored(desk):
    need("git")
    desk.host("git", "init", "-q").ok()
    desk.write(".env")
    box = Workspace.made(desk, "--workdir", ".", "--hide", ".env")
    for _ in range(2):
        desk.host("git", "config", "user.name", "someone").ok()
        desk.write("fresh").rename(desk.project / ".env")
        assert desk.secret not in box.exec("cat", ".env").out
        box.sh("git config core.pager planted").ok()
        assert "planted" not in desk.read(".git/config")
    box.sh("grep -q someone .git/config; echo >>.git/description").ok()


@pytest.mark.as_user
def test_a_damaged_record_harms_that_workspace_alone(desk):
    good, bad = Workspace.made(desk, name="good"), Workspace.made(desk, name="bad")
    bad.hutch("stop").ok()
    whole = bad.record
    for content, cause in [
        ("", "damaged"),
        (json.dumps(whole)[:99], "damaged"),
        ("[]", "damaged"),
        (json.dumps(whole | {"policy": {"memory": "lots"}}), "damaged"),
        (json.dumps(whole | {"sources": 1}), "damaged"),
        (json.dumps(whole | {"format": 2}), "newer hutch"),
    ]:
        (bad.folder / "record.json").write_text(content)
        assert cause in bad.exec("true").refused()
        assert bad.entry["state"] == "damaged"
    good.exec("true").ok()
    bad.hutch("rm").ok()
    assert [entry["name"] for entry in desk.hutch("ls", "--json").json] == ["good"]


@pytest.mark.as_root
def test_a_full_disk_gives_a_clear_error_and_can_be_cured(desk):
    script = """
        mkdir $HUTCH_STATE_DIR; mount -t tmpfs -o size=1m none $HUTCH_STATE_DIR
        trap '$0 rm full other' EXIT
        $0 create full; $0 create other
        $0 exec other -- sh -c 'echo kept >file'
        ! $0 exec full -- dd if=/dev/zero of=big bs=4k count=1000 2>/dev/null
        ! $0 create third 2>&1
        ! $0 create other --update 2>&1
        $0 exec other -- cat file
        $0 reset full
        $0 exec full -- sh -c 'echo cured >file; cat file'
    """
    output = desk.host("unshare", "--mount", "sh", "-ec", script, desk.program).ok()
    assert output.count("No space left on device") == 2
    assert output.endswith("kept\ncured\n")

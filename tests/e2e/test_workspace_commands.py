"""Commands and jobs in a workspace: what they share, and what each has to itself."""

import signal

import pytest

from support import PYTHON, wait_until
from support.workspace import Workspace

SERVER = """
import socket
listener = socket.create_server(("127.0.0.1", 8000))
open("/tmp/listening", "w").close()
listener.settimeout(60)
listener.accept()[0].sendall(b"served")
"""
CLIENT = "import socket; print(socket.create_connection(('127.0.0.1', 8000)).recv(9).decode())"


@pytest.fixture
def box(desk):
    return Workspace.made(desk)


def test_calls_share_files_and_loopback_and_workspaces_do_not(desk, box):
    other = Workspace.made(desk, name="other")
    box.sh('echo t >/tmp/t; echo h >~/h; echo w >w; "$@" &', PYTHON, "-Ic", SERVER).ok()
    assert box.sh("pwd; cat /tmp/t ~/h /workspace/w").ok() == "/workspace\nt\nh\nw\n"
    assert other.sh("ls -A /tmp/t ~/h /workspace 2>/dev/null || :").ok() == "/workspace:\n"

    wait_until(lambda: box.exec("test", "-e", "/tmp/listening").code == 0, "the server")
    assert "ConnectionRefused" in other.exec(PYTHON, "-Ic", CLIENT).err
    assert box.exec(PYTHON, "-Ic", CLIENT).ok() == "served\n"


def test_each_command_has_its_own_folder_environment_input_and_limits(box):
    flags = ["--cwd", "/tmp", "--env", "A=one", "--env", "B", "--open-files", "50"]
    script = 'read line; echo "$PWD ${A-} ${B-} $line $(ulimit -n)"'
    first = box.launch(script, flags=flags, env={"B": "two"})
    second = box.sh(script + "; exit 7", input="second\n")
    assert (second.code, second.out.split()[:2]) == (7, ["/workspace", "second"])
    assert second.out.split()[2] != "50"
    assert first.finish(b"first\n").ok() == "/tmp one two first 50\n"


def test_exec_reports_like_run(desk, box):
    result = box.sh("echo out; echo err >&2; exit 3", flags=["--json"]).json
    assert (result["status"], result["exit_code"]) == ("exited", 3)
    assert (result["stdout"], result["stderr"]) == ("out\n", "err\n")
    assert result["sandbox"]["enforced"] == desk.result("true")["sandbox"]["enforced"]
    assert box.exec("no-such-program").code == 127
    assert "/nowhere" in box.exec("true", flags=["--cwd", "/nowhere"]).err

    missing = desk.hutch("exec", "absent", "--json", "--", "true")
    assert (missing.code, missing.json["status"]) == (125, "refused")
    assert missing.json["error"]["code"] == "no_workspace"


def test_a_background_child_outlives_its_command_and_can_be_signalled_later(box):
    script = "(head -c 5000000 /dev/zero; touch drained; exec sleep 61) & echo $! >pid"
    box.sh(script).ok()
    wait_until(lambda: "sleep 61" in box.commands(), "its output to be drained")
    box.sh("test -e drained; kill $(cat pid)").ok()
    wait_until(lambda: not box.commands(), "it to end")


@pytest.mark.parametrize("how", ["timeout", "killed"])
def test_an_ended_command_takes_its_daemons_and_nothing_else(box, how):
    box.sh("sleep 61 &").ok()
    script = "(setsid sh -c 'echo up; exec sleep 62' &); sleep 63"
    client = box.launch(script, flags=["--timeout", "0.3"] if how == "timeout" else [])
    if how == "timeout":
        assert client.finish().code == 124
    else:
        assert client.read_line() == "up"
        client.send_signal(signal.SIGKILL)
    wait_until(lambda: box.commands() == ["sleep 61"], "only the bystander to be left")


@pytest.mark.as_user
def test_killing_every_process_inside_leaves_the_workspace_working(desk, box):
    namespace = "readlink /proc/self/ns/pid"
    assert box.sh(namespace).ok() != desk.host("sh", "-c", namespace).ok()
    job = box.detach("sleep 61")
    keeper = box.entry["pid"]
    box.sh("touch /tmp/kept; kill -9 -1")
    wait_until(lambda: not box.job(job)["running"], "the job to die")
    assert box.exec("ls", "/tmp").ok() == "kept\n"
    assert box.entry["pid"] == keeper


def test_exec_on_a_terminal_is_an_interactive_shell(desk, box):
    words = ["exec", "w", "--env", "PS1=ready> ", "--", "bash", "--norc"]
    terminal = desk.terminal(*words, env={"TERM": "xterm"})
    terminal.expect("ready> ")
    terminal.type("stty size; echo is-$TERM\n")
    terminal.expect("24 80\r\nis-xterm")
    terminal.type("sh -c 'echo sle$1; exec sleep 61' - eping\n")
    terminal.expect("sleeping")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("kill -9 %1; wait; exit 5; exit 5\nexit 5\n")
    assert terminal.wait() == 5
    assert terminal.modes == terminal.initial_modes


def test_a_job_has_a_log_and_a_result_that_outlive_a_stop(box):
    script = 'echo "$PWD $A"; echo err >&2; while ! test -e go; do sleep 0.01; done; exit 3'
    job = box.detach(script, flags=["--cwd", "/tmp", "--env", "A"], env={"A": "mine"})
    follower = box.desk.start("logs", "w", job, "--follow")
    assert (follower.read_line(), follower.read_line()) == ("/tmp mine", "err")
    assert "running" in box.hutch("ps").ok()
    box.exec("touch", "/tmp/go").ok()
    assert follower.finish().ok() == ""

    box.hutch("stop").ok()
    assert box.job(job)["result"]["exit_code"] == 3
    assert box.hutch("logs", job).ok() == "/tmp mine\nerr\n"
    assert "no job" in box.hutch("logs", job + 1).refused()
    assert box.entry["state"] == "stopped"
    assert box.detach("true") == job + 1


def test_kill_ends_one_job_with_its_daemons(box):
    box.detach("exec sleep 61")
    job = box.detach("trap 'echo hup' HUP; (setsid sleep 62 &); while :; do sleep 60 || :; done")
    sleepers = {"sleep 60", "sleep 61", "sleep 62"}
    wait_until(lambda: sleepers <= set(box.commands()), "the jobs to start")
    box.hutch("kill", job, "--signal", "HUP").ok()
    wait_until(lambda: "hup" in box.hutch("logs", job).ok(), "the signal")
    box.hutch("kill", job).ok()
    assert box.job(job)["result"]["status"] == "cancelled"
    assert box.commands() == ["sleep 61"]
    box.hutch("kill", job).ok()
    assert "no job 9" in box.hutch("kill", 9).refused()
    assert "not the number" in box.hutch("logs", "../record").refused()


def test_a_job_is_held_to_its_limits_and_a_missing_program_is_reported(box):
    slow = box.detach("sleep 61", flags=["--timeout", "0.05"])
    absent = box.exec("no-such-program", flags=["--detach", "--json"]).json["id"]
    assert wait_until(lambda: box.job(slow)["result"])["status"] == "timeout"
    assert wait_until(lambda: box.job(absent)["result"])["status"] == "not_started"


def test_ps_makes_a_command_line_harmless(box):
    box.exec("sh", "-c", "sleep 61; :", "\x1b[2J", flags=["--detach"]).ok()
    listing = box.hutch("ps").ok()
    assert "[2J" in listing
    assert "\x1b" not in listing

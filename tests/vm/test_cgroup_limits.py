"""Limits that a cgroup keeps. Every load ends by itself, whether or not its limit holds."""

import signal

import pytest
from cgroups import Cgroup

from support import is_running, wait_until
from support.agent import Agent, printed
from support.serve import Server
from support.workspace import Workspace

MIB = 1 << 20
MEMORY = ["--memory", "32MiB"]
HOG = ["dd", "if=/dev/zero", "of=/dev/null", "bs=48M", "count=1"]
BACKENDS = pytest.mark.parametrize("backend", ["native", "bwrap", "landlock"])


@pytest.fixture
def home(desk):
    return Cgroup.home(desk)


@BACKENDS
def test_memory_is_never_overshot(desk, home, backend):
    done = desk.run(*HOG, flags=[*MEMORY, "--backend", backend, "--json"])
    assert (done.json["status"], done.json["limit"]) == ("limit", "memory")
    assert (done.code, done.json["sandbox"]["limits"]) == (128 + signal.SIGKILL, "cgroup")
    assert 31 * MIB < done.json["usage"]["peak_memory_bytes"] < 33 * MIB
    within = desk.result(*HOG, flags=["--memory", "64MiB", "--backend", backend])
    assert within["exit_code"] == 0
    assert 48 * MIB < within["usage"]["peak_memory_bytes"] < 56 * MIB
    assert not home.made_by_hutch()


@pytest.mark.as_user
def test_memory_that_the_watchdog_misses_counts(desk, home):
    source = """
        import socket
        ours, theirs = socket.socketpair()
        for _ in range(12):
            file = os.memfd_create("load")
            os.posix_fallocate(file, 0, 4 << 20)
            socket.send_fds(ours, [b"."], [file])
            os.close(file)
    """
    assert desk.result(*desk.probe(source), flags=MEMORY)["limit"] == "memory"
    sampled = desk.result(*desk.probe(source), flags=MEMORY, env={"HUTCH_CGROUP": "off"})
    assert (sampled["exit_code"], sampled["sandbox"]["limits"]) == (0, "watchdog")


@pytest.mark.as_user
def test_tmp_counts_and_files_on_disk_do_not(desk, home):
    def fill(path):
        return desk.result("dd", "if=/dev/zero", f"of={path}", "bs=1M", "count=48", flags=MEMORY)

    assert fill("/tmp/load")["limit"] == "memory"
    assert fill("on-disk")["exit_code"] == 0


@pytest.mark.as_user
def test_a_childs_excess_ends_the_whole_command_and_a_plain_kill_is_no_limit(desk, home):
    assert desk.result("sh", "-c", '"$@"; sleep 20', "sh", *HOG, flags=MEMORY)["limit"] == "memory"
    assert desk.result("sh", "-c", "kill -KILL $$", flags=MEMORY)["status"] == "signaled"


@BACKENDS
def test_a_fork_past_the_limit_fails(desk, home, backend):
    script = "for n in $(seq 12); do sleep 60 & echo $n; done"
    result = desk.result("sh", "-c", script, flags=["--processes", "5", "--backend", backend])
    assert (result["stdout"].split()[-1], result["limit"]) == ("4", "processes")
    assert result["signal"] is None


@pytest.mark.as_user
def test_the_largest_limits_are_taken(desk, home):
    flags = ["--processes", "100000000", "--memory", "1000000G"]
    assert desk.result("false", flags=flags)["status"] == "exited"


@pytest.mark.as_user
def test_cpu_time_counts_children_that_nobody_waits_for(desk, home):
    source = """
        import signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for _ in range(60):
            if os.fork() == 0:
                while time.process_time() < 0.1:
                    pass
                os._exit(0)
            attempt(os.wait)
    """
    result = desk.result(*desk.probe(source), flags=["--cpu-time", "2"])
    assert result["limit"] == "cpu_time"
    assert 2000 <= result["usage"]["cpu_ms"] < 3000


@pytest.mark.as_user
@BACKENDS
def test_a_command_cannot_leave_or_raise_its_limit(desk, home, backend):
    script = f"""
        ls -l /proc/$$/fd/ | grep cgroup
        for file in {home.path}/*/cgroup.procs; do echo 0 > $file; done
        for file in {home.path}/*/*/memory.max; do echo $file; echo max > $file; done
        exec "$@"
    """
    flags = [*MEMORY, "--sys", "--backend", backend]
    result = desk.result("sh", "-c", script, "sh", *HOG, flags=flags)
    assert result["limit"] == "memory"
    (seen,) = result["stdout"].splitlines()
    assert "*" not in seen


@pytest.mark.as_user
def test_a_nested_sandbox_does_not_find_the_limit_in_its_own_cgroup(desk, home):
    script = 'mount -t cgroup2 none /tmp && cd /tmp && ! mkdir sub && ls memory.max; exec "$@"'
    command = ["unshare", "-UrmC", "sh", "-c", script, "sh", *HOG]
    result = desk.result(*command, flags=[*MEMORY, "--allow-nesting"])
    assert "cannot access 'memory.max'" in result["stderr"]
    assert result["limit"] == "memory"


@pytest.mark.as_user
def test_a_terminals_leader_does_not_count(desk, home):
    flags = ["--processes", "2", "--report", "report"]
    terminal = desk.terminal("run", *flags, "--", "sh", "-c", "/bin/true && touch forked; :")
    assert terminal.job.wait() == 0
    assert (desk.project / "forked").exists()
    assert '"cgroup"' in desk.read("report")


@pytest.mark.as_user
def test_what_a_killed_hutch_leaves_goes_at_the_next_launch_and_no_more(desk, home):
    def start():
        job = desk.launch("sh", "-c", "echo ready; read line", flags=MEMORY)
        job.read_line()
        return job

    living = start()
    kept = home.made_by_hutch()
    killed = start()
    (inside,) = (
        path for path in home.made_by_hutch() if path not in kept and path.name == "inside"
    )
    pid = int((inside / "cgroup.procs").read_text())
    killed.kill()
    wait_until(lambda: not is_running(pid), "the command to end")
    assert inside.exists()
    strangers = home.child("hutch-of-another").path
    desk.run("true").ok()
    assert set(home.made_by_hutch()) == {*kept, strangers}
    living.finish(b"\n").ok()


def test_each_command_of_a_workspace_has_its_own(desk, home):
    box = Workspace.made(desk, *MEMORY)
    box.sh("sleep 100 >/dev/null 2>&1 &").ok()
    assert box.exec(*HOG, flags=["--json"]).json["limit"] == "memory"
    box.exec(*HOG, flags=["--memory", "64MiB"]).ok()
    assert "sleep 100" in box.commands()
    assert len(home.made_by_hutch()) == 3
    box.hutch("stop").ok()
    wait_until(lambda: not home.made_by_hutch(), "the cgroups to go")


@pytest.mark.as_user
def test_a_warm_python_is_moved_into_its_own(desk, home):
    agent = Agent(desk, *MEMORY)
    result = agent.python("x = b'x' * (48 << 20)")
    assert (result["limit"], result["sandbox"]["limits"]) == ("memory", "cgroup")
    assert printed(agent.python("print(len(b'x' * (16 << 20)))")) == str(16 * MIB)


def test_a_job_that_is_forked_from_a_launcher_has_its_own(desk, home):
    code = "print(open('/proc/self/cgroup').read(), flush=True); b'x' * (48 << 20)"
    job = {"language": "python", "code": code, "memory_limit_MB": 32, "run_timeout": 60}
    reply = Server(desk).post("/run_code", job).ok()
    assert (reply["launch"], reply["run_result"]["limit"]) == ("warm", "memory")
    assert "/inside\n" in reply["run_result"]["stdout"]

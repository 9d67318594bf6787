"""What goes wrong around a job is not held against its code, nor against other jobs."""

import os
import resource
import signal

import pytest

from support import descendants, is_running, status_of, wait_until
from support.jobs import LAUNCHES, JobServer, job

pytestmark = pytest.mark.as_user
each_launch = pytest.mark.parametrize("launch", LAUNCHES)

WAITS = """
import os, time
open("/proc/self/comm", "w").write("waiting")
while not os.path.exists({!r}):
    time.sleep(0.01)
print("done")
"""


def kill_next_attempt(server, victim, seen):
    """Waits for a job's process that is not in `seen`, and kills it or its init."""

    def newcomer():
        found = (pid for pid in descendants(server.job.pid) if pid not in seen)
        return next((pid for pid in found if status_of(pid).get("Name") == "waiting"), None)

    seen.append(pid := wait_until(newcomer, "the job to start"))
    os.kill(pid if victim == "program" else int(status_of(pid)["PPid"]), signal.SIGKILL)
    wait_until(lambda: not is_running(pid), "the job to end")


@each_launch
@pytest.mark.parametrize(
    ("victim", "at_last"), [("init", "SandboxError"), ("program", "Failed")], ids=lambda word: word
)
def test_a_job_that_is_killed_from_outside_runs_again(desk, launch, victim, at_last):
    go, seen = desk.outside / "go", []
    server = JobServer(desk, "--read", desk.outside, launch=launch)
    request = job(WAITS.format(str(go)))

    link = server.send("POST", "/run_code", request)
    for _ in range(3):
        kill_next_attempt(server, victim, seen)
    assert server.receive(link).ok()["status"] == at_last

    link = server.send("POST", "/run_code", request)
    kill_next_attempt(server, victim, seen)
    desk.write(go)
    reply = server.receive(link).ok()
    assert (reply["status"], reply["run_result"]["stdout"]) == ("Success", "done\n")


# The kernel counts descriptors in flight for the whole user, against each sender's own limit.
HOARDS = """
import os, resource, socket, time
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
ends = socket.socketpair()
try:
    for _ in range(60):
        socket.send_fds(ends[0], [b"x"], [0] * 100)
except OSError:
    pass
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="it would draw on a quota that other tests share")
def test_a_job_cannot_use_up_the_descriptors_that_start_others(desk):
    go = desk.outside / "go"
    usual = 1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    flags = ["--read", desk.outside, "--workers", "2", "--max-connections", "64"]
    server = JobServer(
        desk, *flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, usual)
    )
    link = server.send("POST", "/run_code", job(HOARDS + WAITS.format(str(go))))
    wait_until(
        lambda: any(status_of(pid).get("Name") == "waiting" for pid in descendants(server.job.pid))
    )
    try:
        assert server.output("print(1)") == "1\n"
    finally:
        desk.write(go)
    assert server.receive(link).ok()["status"] == "Success"


# The hook runs while the launcher checks its modules. Its child stands for a job that ends then.
ENDS_DURING_A_CHECK = """
import os
loader, checks = os.getpid(), []

def hook():
    if os.getpid() != loader:
        checks.append(os.posix_spawnp("true", ["true"], os.environ))
        os.waitid(os.P_PID, checks[-1], os.WEXITED | os.WNOWAIT)

os.register_at_fork(after_in_parent=hook)
"""


def test_the_launcher_reaps_a_job_that_ends_while_it_checks_its_modules(desk):
    folder = desk.write(desk.outside / "lib.py", ENDS_DURING_A_CHECK).parent
    flags = ["--read", folder, "--env", f"PYTHONPATH={folder}", "--preload", "lib"]
    server = JobServer(desk, *flags, launch="warm")
    code = "import lib, time; time.sleep(0.1); print(len(lib.checks))"
    wait_until(lambda: server.output(code) != "0\n", "a check")
    seen = [pid for pid in descendants(server.job.pid) if status_of(pid).get("Name") == "true"]
    wait_until(lambda: not set(seen) & set(descendants(server.job.pid)), "them to be reaped")

"""The warm launcher behind /run_code. test_jobs_*.py try the walls and the limits of its forks."""

import json
import os
import re
import signal
from textwrap import dedent

import pytest

from support import descendants, is_running, status_of, wait_until
from support.jobs import JobServer, encode, job
from support.python_corpus import CORPUS, INPUT

as_user = pytest.mark.as_user

# A launcher's command line stays with its forks.
IS_FORK = "print(open('/proc/self/cmdline').read().split('\\0')[1] == '-')"
WAIT_FOR_FILE = """
    import os, pathlib, time
    pathlib.Path("/proc/self/comm").write_text("python-waiting")
    while not os.path.exists({!r}): time.sleep(0.01)
    print("done")
"""


def with_library(desk, source, *flags, launch="warm"):
    """A server that preloads `lib`."""
    folder = desk.write(desk.outside / "lib.py", source).parent
    flags = ["--read", folder, "--env", f"PYTHONPATH={folder}", "--preload", "lib", *flags]
    return JobServer(desk, *flags, launch=launch)


def note(server):
    metrics = server.get("/metrics").ok().decode()
    return json.loads(re.search(r"^hutch_launcher_up\{note=(.*)\} \d$", metrics, re.M)[1])


def starts(server):
    return server.metric("hutch_launcher_starts_total")


def pythons(server):
    """From the top: the launcher's anchor, the launcher, and then those of jobs."""
    found = []
    for pid in descendants(server.job.pid):
        status = status_of(pid)
        if status.get("Name", "").startswith("python") and status["State"][0] not in "ZX":
            ids = status["NSpid"].split()
            found.append((len(ids), int(ids[-1]), pid))
    return [pid for *_, pid in sorted(found)]


def await_waiting_jobs(server, count):
    """A count of processes would take in spares, and forks that have no job yet."""

    def names():
        return [status_of(pid).get("Name") for pid in pythons(server)]

    wait_until(lambda: names().count("python-waiting") == count, "the jobs to start")


def outcome(server, code, files):
    request = job("", stdin=INPUT, files=files, fetch_files=["made.txt"]) | {"code": code}
    reply = server.post("/run_code", request).ok()
    result = reply["run_result"]
    assert reply["launch"] == ("cold" if result["return_code"] == -9 else server.launch)
    return result["return_code"], result["stdout"], result["stderr"], reply["files"]


ODD_SCRIPTS = {
    "paths": "import os, sys; print(sys.argv, sys.path, __file__, sys.flags, dict(os.environ))",
    "modules": "import sys; print([name for name in ('ctypes', 'struct') if name in sys.modules])",
    "buffering": "import os; print('second'); os.write(1, b'first')",
    "a null byte": "print(1)\0",
    "a job's module hides a preloaded one": "import heapq; print(heapq.MINE)",
    "moves": "import os; os.makedirs('a/b'); os.rename('a/b', 'b'); os.link(__file__, 'a/link')",
    "own process": """
        import os, resource, signal
        print(os.getuid(), os.getgid(), os.getppid(), os.getsid(0) == os.getpid(), os.umask(0))
        print([resource.getrlimit(n) for n in (0, 1, 3, 6, 7)], signal.getsignal(signal.SIGXFSZ))
        print(os.stat("/proc/self/fd").st_uid, os.stat(".").st_uid, os.stat("/tmp").st_mode)
    """,
}


@as_user
@pytest.mark.parametrize("scripts", [CORPUS, ODD_SCRIPTS], ids=["corpus", "odd"])
def test_scripts_behave_as_under_a_new_interpreter(desk, scripts):
    cold, plain = JobServer(desk, launch="cold"), JobServer(desk, launch="warm")
    loaded = JobServer(desk, "--preload", "logging,random,heapq", launch="warm")
    for name, source in scripts.items():
        code = source if "\r" in source else dedent(source)
        files = {f"{n}.py": encode("MINE = 1") for n in ("colorsys", "heapq") if n in code}
        expected = outcome(cold, code, files)
        assert outcome(plain, code, files) == expected, name
        if name != "modules" and not name.startswith("multiprocessing"):
            assert outcome(loaded, code, files) == expected, name


def test_python_jobs_are_forks_and_other_programs_start_as_usual(desk):
    cold, warm = JobServer(desk, launch="cold"), JobServer(desk, launch="warm")
    assert (cold.output(IS_FORK), warm.output(IS_FORK)) == ("False\n", "True\n")
    assert (cold.metric("hutch_launcher_up"), warm.metric("hutch_launcher_up")) == (0, 1)
    facts = """
        grep -E '^(Uid|Gid|Umask|Sig[BI]|Cap|NoNew|Seccomp:)' /proc/self/status
        grep -E '^(Sig[BI]|Cap)' /proc/1/status
        cat /proc/self/limits; hostname; env; ls -A /proc/self/fd ~ /tmp /dev /dev/pts
    """
    reply = warm.reply(facts, "bash")
    assert reply["launch"] == "warm"
    assert reply["run_result"]["stdout"] == cold.output(facts, "bash")


@as_user
def test_a_module_runs_in_a_fork_too(desk):
    # This stands in for pytest, whose start would take most of the test's time.
    source = f"import sys\nif __name__ == '__main__':\n print(sys.argv, sys.path[0])\n {IS_FORK}"
    files = {"pytest.py": encode(source)}
    cold, warm = (JobServer(desk, launch=launch) for launch in ("cold", "warm"))
    expected = cold.output("", "pytest", files=files).replace("False", "True")
    assert warm.output("", "pytest", files=files) == expected


@as_user
def test_a_fault_of_the_launcher_after_the_fork_is_not_the_jobs(desk):
    # The launcher calls torch.seed() in each fork.
    failing = """
        import os, sys
        def seed():
            if os.path.exists("no-exec"):
                os.execvp = None
            raise RuntimeError("not the job's")
        sys.modules["torch"] = sys.modules[__name__]
    """
    server = with_library(desk, failing, launch=None)
    for files, launch in ({}, "warm"), ({"no-exec": ""}, "cold"):
        reply = server.reply("print(42)", files=files)
        assert (reply["status"], reply["launch"]) == ("Success", launch)
        assert (reply["run_result"]["stdout"], reply["run_result"]["stderr"]) == ("42\n", "")


def test_every_namespace_and_private_mount_is_the_jobs_own(desk):
    look = """
        import json, os
        def look():
            spaces = [os.readlink(f"/proc/self/ns/{name}") for name in
                      ("user", "mnt", "pid", "ipc", "uts", "net", "cgroup")]
            paths = ["/tmp", "/dev/shm", "/dev/pts", "/proc", "/scratch", os.environ["HOME"]]
            return spaces + [(path, os.stat(path).st_dev) for path in paths]
        at_import = look()
    """
    server = with_library(desk, look, "--tmpfs", "/scratch")
    code = "import json, lib; print(json.dumps([lib.at_import, lib.look()]))"
    launchers, jobs = json.loads(server.output(code))
    assert [ours for ours, theirs in zip(jobs, launchers, strict=True) if ours == theirs] == []


def test_what_lies_in_a_private_folder_is_carried_over(desk):
    shown = desk.write(desk.home / "deep/data/shown")
    desk.write(desk.home / "deep/data/hidden")
    flags = ["--read", shown.parent, "--hide", shown.parent / "hidden"]
    flags += ["--tmpfs", desk.mkdir(shown.parent / "inner"), "--mount", shown, "/tmp/a/file"]
    server = JobServer(desk, *flags, launch="warm")
    code = f"""
        cd {shown.parent}; cat shown /tmp/a/file; ls inner
        cat hidden || touch new /tmp/a/file || touch inner/new ../new
    """
    for _ in range(2):
        assert server.output(code, "bash") == desk.secret * 2


def test_the_launcher_has_no_privilege_and_no_more_in_view(desk):
    secret = desk.write(desk.home / "notes")
    source = f"""
        import os, socket
        status = open("/proc/self/status").read()
        facts = [os.path.exists({str(secret)!r}), socket.if_nameindex(), os.access("/usr", os.W_OK)]
    """
    server = with_library(desk, source)
    output = server.output("import lib; print(lib.facts, lib.status)")
    assert output.startswith("[False, [(1, 'lo')], False]")
    assert all(f in output for f in ("CapPrm:\t" + "0" * 16, "NoNewPrivs:\t1", "Seccomp:\t2"))
    owners = {uid for pid in pythons(server) for uid in status_of(pid).get("Uid", "").split()}
    assert owners and "0" not in owners


@as_user
def test_jobs_share_an_import_and_no_random_numbers(desk):
    source = """
        import os, random, ssl, tempfile
        token, state = os.urandom(8).hex(), []
        def draw():
            return ssl.RAND_bytes(8).hex(), random.random(), next(tempfile._get_candidate_names())
        draw()
    """
    server = with_library(desk, source)
    code = "import lib; print(lib.token, lib.state, *lib.draw()); lib.state.append(1)"
    first, second = (server.output(code).split() for _ in range(2))
    assert [a == b for a, b in zip(first, second, strict=True)] == [True, True, False, False, False]


def test_a_fork_cannot_hide_its_memory_from_the_watchdog(desk):
    code = """
        import ctypes, os, time
        ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
        os.posix_fallocate(os.memfd_create("hidden"), 0, 48 << 20)
        time.sleep({})
    """
    server = JobServer(desk, launch="warm")
    assert server.reply(code.format(0), memory_limit_MB=200)["status"] == "Success"
    assert server.reply(code.format(30), memory_limit_MB=32)["run_result"]["limit"] == "memory"


@as_user
def test_a_preloaded_handler_does_not_run_in_the_init(desk):
    source = "import faulthandler, signal; faulthandler.register(signal.SIGUSR1, 2)"
    code = """
        import re
        for process in "self", 1:
            caught = re.search("SigCgt:(.*)", open(f"/proc/{process}/status").read())[1]
            print(int(caught, 16) & 0x202)
    """
    assert with_library(desk, source).output(code).split() == [str(0x202), "0"]


@as_user
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import mmap; shared = mmap.mmap(-1, 4096)", "shared memory"),
        ("log = open('/tmp/log', 'w')", "/tmp/log open"),
        ("import os; os._exit(7)", "status 7"),
    ],
)
def test_a_preload_that_forks_cannot_have_means_the_cold_path(desk, source, cause):
    server = with_library(desk, source, launch=None)
    assert server.reply("")["launch"] == "cold"
    assert cause in note(server)


@as_user
def test_a_preload_that_fails_is_noted(desk):
    server = with_library(desk, 'raise ValueError("a \\"b\\"\\nc")')
    assert note(server) == '--preload lib failed: ValueError: a "b"\nc'
    assert "ValueError" in server.reply("import lib")["run_result"]["stderr"]


@as_user
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--write", "."], "writable"),
        (["--allow-nesting"], "nesting"),
        (["--allow-host", "example.com"], "network rules"),
        (["--backend", "bwrap"], "the backend is bwrap"),
        (["--env", "PATH=/usr/sbin"], "python3"),
    ],
)
def test_the_operator_is_told_why_jobs_start_cold(desk, flags, cause):
    server = JobServer(desk, *flags)
    assert server.reply("")["launch"] == "cold"
    assert cause in note(server)
    server.job.terminate()
    assert re.search(f"starts each job cold.*{cause}", server.job.finish().err)


def test_a_launcher_that_dies_is_replaced_and_its_jobs_run_on(desk):
    go = desk.outside / "go"
    server = JobServer(desk, "--read", desk.outside, launch="warm")
    wait_until(lambda: len(pythons(server)) == 2, "the launcher to be alone")
    anchor, launcher = pythons(server)
    waiting = server.send("POST", "/run_code", job(WAIT_FOR_FILE.format(str(go))))
    await_waiting_jobs(server, 1)
    os.kill(launcher, signal.SIGKILL)
    assert server.output(IS_FORK) == "True\n"
    assert starts(server) == 2
    desk.write(go)
    assert server.receive(waiting).ok()["run_result"]["stdout"] == "done\n"
    wait_until(lambda: not is_running(anchor), "the old sandbox to end")


def test_nothing_outlives_a_server_that_is_killed(desk):
    server = JobServer(desk, launch="warm")
    server.send("POST", "/run_code", job("import time; time.sleep(100)"))
    wait_until(lambda: len(pythons(server)) == 4, "the job to start")
    inside = descendants(server.job.pid)
    server.job.kill()
    server.job.wait()
    wait_until(lambda: not any(map(is_running, inside)), "the launcher and the job to end")


@as_user
def test_changes_on_the_host_bring_a_new_launcher(desk):
    data = desk.write("data", "old")
    server = with_library(desk, "VALUE = 'old'", "--read", data)
    code = f"import lib; print(lib.VALUE, open({str(data)!r}).read())"
    assert server.output(code) == "old old\n"
    desk.write("new", "new").rename(data)
    wait_until(lambda: server.output(code) == "old new\n", "the new file to be shown")
    desk.write(desk.outside / "lib.py", "VALUE = 'newer'")
    wait_until(lambda: server.output(code) == "newer new\n", "the new module to be loaded")


def test_a_credential_that_appears_is_hidden_from_the_very_next_job(desk):
    server = JobServer(desk, "--read", desk.home, launch="warm")
    paths = [desk.home / ".netrc", desk.home / "notes"]
    for _ in range(2):
        for path in paths:
            desk.write(desk.home / "new").rename(path)
        reply = server.reply(f"cat {paths[0]}; echo; cat {paths[1]}", "bash")
        assert reply["run_result"]["stdout"] == f"\n{desk.secret}"


def test_each_job_has_the_limit_on_processes_to_itself(desk):
    go = desk.outside / "go"
    flags = ["--processes", "2", "--workers", "4", "--read", desk.outside]
    server = JobServer(desk, *flags, launch="warm")
    waiting = [server.send("POST", "/run_code", job(WAIT_FOR_FILE.format(str(go)))) for _ in "abc"]
    await_waiting_jobs(server, 3)
    forks = "import os\nfor _ in range({}): os.fork() or os._exit(0)"
    assert [server.reply(forks.format(n))["status"] for n in (1, 2)] == ["Success", "Failed"]
    desk.write(go)
    assert all(server.receive(link).ok()["status"] == "Success" for link in waiting)

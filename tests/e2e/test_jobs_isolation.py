"""Nothing passes from one job to another, or from a job to the host."""

import json

import pytest
from test_walls_files import ATTRIBUTE_CHANGES, CHANGES, state_of

from support import descendants, is_running, status_of, wait_until
from support.jobs import LAUNCHES, JobServer, encode, job

each_launch = pytest.mark.parametrize("launch", LAUNCHES)

# `look` says what is found of what `leave` leaves.
TRACES = """
import builtins, ctypes, json, os, resource, signal, socket, subprocess, sys, time
libc = ctypes.CDLL(None)
FILES = ["trace", "/tmp/trace", "/dev/shm/trace", os.path.expanduser("~/trace")]
FILES += [f"{way}/trace" for way in [os.path.expanduser("~/go/src")] if os.path.isdir(way)]
KEY, ADDRESS, kept = 4242, ("127.0.0.1", 4242), []

def leave():
    for path in FILES:
        open(path, "w").close()
    kept.append(socket.create_server(ADDRESS))
    kept.append(socket.create_server("\\0trace", family=socket.AF_UNIX))
    libc.shmget(KEY, 4096, 0o1666)
    subprocess.Popen(["sleep", "60"], start_new_session=True, pass_fds=[s.fileno() for s in kept])
    builtins.trace = os.trace = os.environ["TRACE"] = "1"
    sys.setrecursionlimit(4242)
    resource.setrlimit(resource.RLIMIT_NOFILE, (242, 242))
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)

def look():
    found = {path: os.path.exists(path) for path in FILES}
    return found | {
        "port": socket.socket().connect_ex(ADDRESS) == 0,
        "abstract socket": socket.socket(socket.AF_UNIX).connect_ex("\\0trace") == 0,
        "segment": libc.shmget(KEY, 0, 0) >= 0,
        "process": sum(name.isdigit() for name in os.listdir("/proc")) > 2,
        "builtins": hasattr(builtins, "trace"),
        "module": hasattr(os, "trace"),
        "variable": "TRACE" in os.environ,
        "interpreter": sys.getrecursionlimit() == 4242,
        "limit": resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 242,
        "signal": signal.getsignal(signal.SIGUSR1) == signal.SIG_IGN,
    }
"""


def found_by(server, first=""):
    return json.loads(server.output(f"{TRACES}\n{first}\nprint(json.dumps(look()))"))


@each_launch
def test_a_later_job_finds_nothing_of_an_earlier_one(desk, launch):
    # The way to a folder with a guard is pinned, and must be each job's own all the same.
    hidden = desk.write(desk.home / "go/src/shown/hidden")
    flags = ["--read", hidden.parent, "--hide", hidden]
    server = JobServer(desk, "--workers", "1", *flags, launch=launch)
    assert all(found_by(server, "leave()").values())
    for _ in range(3):
        assert not any(found_by(server).values())


def sleepers(server):
    """The host's pids of the `sleep` processes in the server's jobs."""
    return [pid for pid in descendants(server.job.pid) if status_of(pid).get("Name") == "sleep"]


@each_launch
def test_a_job_finds_nothing_of_one_that_runs_beside_it(desk, launch):
    server = JobServer(desk, "--workers", "2", launch=launch)
    other = server.send("POST", "/run_code", job(f"{TRACES}\nleave()\ntime.sleep(60)"))
    [daemon] = wait_until(lambda: sleepers(server), "the other job to leave its traces")
    assert not any(found_by(server).values())
    assert is_running(daemon)

    other.close()
    wait_until(lambda: not is_running(daemon), "the job of a client that left to end")
    server.wait_for_load(running=0)


@each_launch
def test_jobs_do_not_share_their_random_numbers(desk, launch):
    server = JobServer(desk, launch=launch)
    code = "import random, tempfile; print(random.random(), tempfile.mktemp())"
    words = [word for _ in range(3) for word in server.output(code).split()]
    assert len(set(words)) == 6


@each_launch
def test_no_job_can_read_what_an_earlier_one_was_sent(desk, launch):
    """It searches its own memory. The halves keep the pattern out of its own code."""
    server = JobServer(desk, "--workers", "1", launch=launch)
    search = f"""
        import re
        pattern = re.compile(b"{desk.secret[:12]}(?:){desk.secret[12:]}")
        found = False
        with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", 0) as memory:
            for line in maps.readlines():
                start, end = (int(word, 16) for word in line.split()[0].split("-"))
                if line.split()[1].startswith("rw") and end - start < 32 << 20:
                    try:
                        memory.seek(start)
                        found = found or bool(pattern.search(memory.read(end - start)))
                    except OSError:
                        pass
        print(found)
    """
    given = {"stdin": desk.secret, "files": {desk.secret: encode(desk.secret)}}
    assert server.output(f"{search}\n        kept = '{desk.secret}'", **given) == "True\n"
    assert server.output(search) == "False\n"


@pytest.mark.parametrize("rule", ["--write", "--workdir", "--mount-rw", "--overlay", "--cow"])
def test_what_the_policy_makes_writable_a_job_can_only_read(desk, rule):
    changes = CHANGES | ATTRIBUTE_CHANGES
    old = desk.write(desk.outside / "old")
    flags = {"--mount-rw": [rule, desk.outside], "--cow": [rule, "--workdir"]}.get(rule, [rule])
    server = JobServer(desk, *flags, desk.outside)
    before = state_of(desk.outside)
    source = """
        print(read(f"{folder}/old"), *{attempt(exec, change, globals()) for change in changes})
    """
    probe = desk.probe(source, {"folder": desk.outside, "changes": list(changes.values())})
    code = f"import sys\nsys.argv[1:] = {probe[-1:]!r}\nexec({probe[-2]!r})"
    assert server.output(code).split() == [desk.secret, "EROFS"]
    assert server.reply("", files={str(old): ""})["status"] == "SandboxError"
    assert state_of(desk.outside) == before
    assert server.run("touch", old)["exit_code"] == 0


@each_launch
def test_only_private_folders_are_writable(desk, launch):
    code = """
        import os
        for line in open("/proc/self/mountinfo"):
            point, kind = line.split()[4], line.partition(" - ")[2].split()[0]
            if os.path.isdir(point) and not os.statvfs(point).f_flag & os.ST_RDONLY:
                print(kind)
    """
    kinds = JobServer(desk, "--read", desk.project, launch=launch).output(code).split()
    assert "tmpfs" in kinds
    assert set(kinds) <= {"tmpfs", "proc", "devpts"}


@each_launch
def test_paths_in_a_request_are_paths_inside(desk, launch):
    notes = desk.write(desk.outside / "notes")
    detours = [str(notes), f"../..{notes}", "link", f"/proc/1/root{notes}"]
    code = f"import os; os.symlink({str(notes)!r}, 'link')"
    server = JobServer(desk, launch=launch)
    assert server.reply(code, fetch_files=[*detours, str(server.token_file)])["files"] == {}
    for path in detours[:2]:
        assert server.reply("", files={path: encode("changed")})["status"] == "SandboxError"
    assert notes.read_text() == desk.secret

    shown = JobServer(desk, "--read", notes, launch=launch).reply(code, fetch_files=detours)
    assert shown["files"] == dict.fromkeys(detours[:3], encode(desk.secret))

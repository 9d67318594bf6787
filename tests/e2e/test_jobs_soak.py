"""
Many jobs, a tenth of them misbehaving: every answer is right, and nothing is left over.

`make soak` runs this with HUTCH_SOAK_JOBS=50000. Job N depends on N and HUTCH_SOAK_SEED alone.
Each misbehaving job ends by itself, even if the limit that it meets does not hold.
"""

import collections
import concurrent.futures
import contextlib
import glob
import os
import random
import re
import time
from pathlib import Path

import pytest

from support import descendants, is_running, status_of, wait_until
from support.host import SANITIZER_FLAGS
from support.jobs import JobServer, encode, job

JOBS = int(os.environ.get("HUTCH_SOAK_JOBS", "120"))
SEED = os.environ.get("HUTCH_SOAK_SEED", "1")
WORKERS, CLIENTS, PROCESSES, MAX_OUTPUT = 4, 6, 16, 16384
FLAGS = ["--workers", WORKERS, "--processes", PROCESSES, "--max-output", MAX_OUTPUT]
FLAGS += ["--tmp-size", "8M"]
MEMORY_SLACK = 8 << 20  # for the allocator's own ups and downs
SWITCHES = "voluntary_ctxt_switches"

# Each kind of job gives its request, and the fields that the reply or its run_result must have.


def printing(text, **fields):
    return {"status": "Success", "return_code": 0, "stdout": f"{text}\n", "stderr": ""} | fields


def sums(chance):
    numbers = [chance.randrange(10**9) for _ in range(chance.randint(1, 200))]
    request = job("print(sum(map(int, input().split())))", stdin=" ".join(map(str, numbers)))
    return request, printing(sum(numbers))


def calculates(chance):
    base, power = chance.randrange(10**9), chance.randrange(10**9)
    return job(f"print(pow({base}, {power}, 1000003))"), printing(pow(base, power, 1000003))


def reverses_a_file(chance):
    content = chance.randbytes(chance.randint(0, 5000))
    code = "with open('out', 'wb') as out: print(out.write(open('in/put', 'rb').read()[::-1]))"
    request = job(code, files={"in/put": encode(content)}, fetch_files=["out"])
    return request, printing(len(content), files={"out": encode(content[::-1])})


def fails(chance):
    code = chance.randint(1, 255)
    return job(f"raise SystemExit({code})"), {"status": "Failed", "return_code": code}


def looks_for_traces(_):
    code = """
        import os
        paths = ["trace", "/tmp/trace", "/dev/shm/trace", os.environ["HOME"] + "/trace"]
        print(sum(map(os.path.exists, paths)), hasattr(os, "trace"),
              sum(name.isdigit() for name in os.listdir("/proc")))
        os.trace = [open(path, "w") for path in paths]
    """
    return job(code), printing("0 False 2")


def echoes(chance):
    number = chance.randrange(10**9)
    return job("read n; echo $((n + 1))", "bash", stdin=f"{number}\n"), printing(number + 1)


TIMED_OUT = {"status": "Failed", "return_code": None, "limit": "timeout"}


def loops(_):
    return job("import time\nwhile time.process_time() < 5: pass", run_timeout=0.05), TIMED_OUT


def hogs_memory(_):
    request = job("import time\nheld = b'x' * (64 << 20)\ntime.sleep(20)", memory_limit_MB=24)
    return request, {"status": "Failed", "return_code": -9, "limit": "memory"}


def forks(_):
    code = f"""
        import os, time
        try:
            for _ in range({4 * PROCESSES}):
                if os.fork() == 0:
                    os.setsid(); time.sleep(20); os._exit(0)
        except BlockingIOError:
            print("stopped")
    """
    return job(code), printing("stopped")


def floods(chance):
    stream = chance.choice(["stdout", "stderr"])
    code = f"import sys\nfor _ in range(128): sys.{stream}.write('x' * 65536)"
    return job(code), {"status": "Failed", f"{stream}_truncated": True}


def fills_its_folder(_):
    code = """
        try:
            open("large", "wb").write(bytes(12 << 20))
        except OSError as error:
            print(error.strerror)
    """
    return job(code), printing("No space left on device")


def crashes(_):
    return job("import os; os.kill(os.getpid(), 11)"), {"status": "Failed", "return_code": -11}


def stops_itself(_):
    code = "(sleep 20; kill -CONT $$) & kill -STOP $$; wait"
    return job(code, "bash", run_timeout=0.05), TIMED_OUT


def is_abandoned(_):
    return job("import time; time.sleep(20)"), None


ORDINARY = [sums] * 3 + [calculates] * 3 + [reverses_a_file, fails, looks_for_traces, echoes]
MISBEHAVING = [loops, hogs_memory, forks, floods]
MISBEHAVING += [fills_its_folder, crashes, stops_itself, is_abandoned]


def run_one(server, connection, number):
    chance = random.Random(f"{SEED}/{number}")
    is_odd = number % 10 == 0
    kind = MISBEHAVING[number // 10 % len(MISBEHAVING)] if is_odd else chance.choice(ORDINARY)
    request, wanted = kind(chance)
    if wanted is None:
        with contextlib.closing(server.send("POST", "/run_code", request)):
            time.sleep(chance.random() / 50)  # to leave at any stage of the job
        return kind.__name__
    reply = server.receive(server.send("POST", "/run_code", request, connection=connection)).ok()
    fields = (reply["run_result"] or {}) | reply
    assert {name: fields.get(name) for name in wanted} == wanted, (number, kind.__name__, reply)
    assert len(fields["stdout"]) <= MAX_OUTPUT >= len(fields["stderr"])
    return kind.__name__


def run_many(server, numbers):
    def client(share):
        done = collections.Counter()
        for start in range(0, len(share), 50):
            # A connection that idles while its thread waits for the processor may be dropped.
            with contextlib.closing(server.connect()) as connection:
                done.update(run_one(server, connection, n) for n in share[start : start + 50])
        return done

    shuffled = random.Random(SEED).sample(numbers, len(numbers))
    with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
        counts = list(pool.map(client, [shuffled[at::CLIENTS] for at in range(CLIENTS)]))
    server.wait_for_load(running=0)
    return sum(counts, collections.Counter())


def status_number(pid, field):
    found = re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    return int(found[1]) if found else 0


def holdings(server):
    """What the server and all beneath it hold, or None if a process ended meanwhile."""
    pids, held = [server.job.pid, *descendants(server.job.pid)], collections.Counter()
    try:
        for pid in pids:
            held["processes"] += 1
            if not is_running(pid):  # a zombie holds nothing else, and has no mountinfo
                held["zombies"] += 1
                continue
            held["threads"] += status_number(pid, "Threads")
            held["memory"] += 1024 * sum(status_number(pid, f) for f in ("RssAnon", "RssShmem"))
            held["mounts"] += Path(f"/proc/{pid}/mountinfo").read_text().count(" - ")
            with contextlib.suppress(PermissionError):
                held["descriptors"] += len(os.listdir(f"/proc/{pid}/fd"))
    except OSError:
        return None
    held["files"] = sum(1 for _ in server.desk.root.rglob("*"))
    return held


def is_at_rest(server):
    """No thread has run between two looks, so no spare sandbox is half built."""

    def look():
        pids = [server.job.pid, *descendants(server.job.pid)]
        tasks = (task for pid in pids for task in glob.glob("*", root_dir=f"/proc/{pid}/task"))
        return [(s.get("State", "X")[0], s.get(SWITCHES)) for s in map(status_of, tasks)]

    first = look()
    return all(state in "SZ" for state, _ in first) and look() == first


def open_every_worker(server):
    sleepers = [server.send("POST", "/run_code", job("sleep 60", "bash")) for _ in range(WORKERS)]
    server.wait_for_load(running=WORKERS)
    for connection in sleepers:
        connection.close()


def leaks(before, after):
    grown = after - before
    if grown["memory"] < MEMORY_SLACK or SANITIZER_FLAGS:  # which keeps what is freed
        del grown["memory"]
    return dict(grown)


@pytest.mark.as_user
def test_soak(desk):
    server, began = JobServer(desk, *FLAGS), time.monotonic()
    open_every_worker(server)
    first = max(JOBS // 10, 40)
    done = run_many(server, range(first))
    before = wait_until(lambda: is_at_rest(server) and holdings(server), "the server to rest")
    done += run_many(server, range(first, JOBS))
    seconds = time.monotonic() - began

    # Each second a spare is replaced, and then there are two for a moment.
    try:
        after = wait_until(lambda: (now := holdings(server)) and not leaks(before, now) and now)
    except AssertionError:
        after = wait_until(lambda: holdings(server))
    print(f"\n{JOBS} jobs in {seconds:.0f} s: {dict(done)}\nbefore: {before}\nafter:  {after}")
    assert leaks(before, after) == {}
    assert sum(done.values()) == JOBS
    assert set(done) == {kind.__name__ for kind in ORDINARY + MISBEHAVING}

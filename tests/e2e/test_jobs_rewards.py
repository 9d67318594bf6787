"""A job gets the verdict that it would get alone, whatever its neighbours do."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import descendants, status_of, wait_until
from support.jobs import LAUNCHES, JobServer, job

pytestmark = pytest.mark.as_user

# `make soak` sends 1,000.
MIXED_JOBS = int(os.environ.get("HUTCH_SOAK_MIXED_JOBS", "30"))
SPIN = "import time\nwhile time.process_time() < {}: pass"


def named(server, name):
    return [pid for pid in descendants(server.job.pid) if status_of(pid).get("Name") == name]


@pytest.mark.parametrize("launch", LAUNCHES)
def test_the_input_is_a_file(desk, launch):
    code = """
        import mmap, os, sys
        print(os.read(0, os.fstat(0).st_size), mmap.mmap(0, 0, access=mmap.ACCESS_READ)[:])
        sys.stdin.seek(0)
        print(sys.stdin.read(), open("/dev/stdin").read())
        try:
            os.write(0, b"more")
        except PermissionError:
            print("it cannot grow")
    """
    output = JobServer(desk, launch=launch).output(code, stdin="1 2")
    assert output == "b'1 2' b'1 2'\n1 2 1 2\nit cannot grow\n"


def test_jobs_that_sleep_keep_nobody_waiting(desk):
    count = 2 * len(os.sched_getaffinity(0)) + 3
    server = JobServer(desk)
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            link = server.send("POST", "/run_code", job("sleep 600", "bash", run_timeout=600))
            stack.callback(link.close)
        wait_until(lambda: len(named(server, "sleep")) == count, "all of them to sleep at once")
        assert server.output("print(1)") == "1\n"


def test_time_spent_waiting_for_a_core_is_not_charged(desk):
    """Five jobs on one core: on the clock each takes five times its work, and over its limit."""
    core = f"import os\nos.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    server = JobServer(desk)
    with ThreadPoolExecutor(5) as pool:
        replies = list(
            pool.map(lambda _: server.reply(core + SPIN.format(0.2), run_timeout=0.5), range(5))
        )
    assert [reply["status"] for reply in replies] == ["Success"] * 5, replies
    assert max(reply["run_result"]["execution_time"] for reply in replies) > 0.5

    late = server.reply(SPIN.format(5), run_timeout=0.1)["run_result"]
    assert late["status"] == "TimeLimitExceeded"


def test_a_crowd_of_processes_weighs_as_much_as_one(desk):
    # os.nice(0) would set the value that it has just read, and fail if that is raised in between.
    code = """
        import os, time
        for _ in range(2):
            os.fork()
        while os.getpriority(os.PRIO_PROCESS, 0) < {} and time.process_time() < 2:
            pass
        os.write(1, b"%d " % os.getpriority(os.PRIO_PROCESS, 0))
    """
    server, usual = JobServer(desk), os.nice(0)
    assert int(server.output(code.format(6)).split()[0]) >= max(usual, 6)
    assert server.output(f"import os\n{SPIN.format(0.05)}\nprint(os.nice(0))") == f"{usual}\n"


def test_a_mixed_load_changes_no_verdict(desk):
    def verdicts(number):
        code, limit, alone = f"print({number})", 0.5, "Finished"
        if number % 5 == 0:
            code = "import time; time.sleep(60)" if number % 10 else SPIN.format(5)
            limit, alone = 0.1, "TimeLimitExceeded"
        elif number % 10 == 1:
            code = SPIN.format(0.05)
        return server.reply(code, run_timeout=limit)["run_result"]["status"], alone

    server = JobServer(desk)
    with ThreadPoolExecutor(64) as pool:  # as many as verl has
        pairs = list(pool.map(verdicts, range(MIXED_JOBS)))
    assert [number for number, (got, alone) in enumerate(pairs) if got != alone] == []

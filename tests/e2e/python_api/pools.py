"""Pools. tests/ecosystem runs each `check_` on a pool of Ray's too. Every pool has two workers."""

import asyncio
import contextlib
import itertools
import os
import pickle
import random
import secrets
import signal
import sys
import threading
import time
import warnings
from concurrent import futures
from datetime import timedelta
from pathlib import Path
from unittest import mock

import hutch
from hutch import CodeJob, _base_pool
from runner import LONG, PATIENCE, raises, wait_until


class Sleeper:
    """A job that can be told from the host's other processes."""

    def __init__(self):
        self.seconds = f"{LONG}.{secrets.randbelow(10**12)}"
        self.job = CodeJob(f"sleep {self.seconds}", "bash", run_timeout=LONG + 5)

    def pids(self):
        found = set()
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
                if file.read() == f"sleep\0{self.seconds}\0".encode():
                    found.add(pid)
        return found

    def count(self):
        return len(self.pids())

    def wait_for(self, count):
        wait_until(lambda: self.count() == count)


def echo(text):
    return CodeJob(f"echo {text}", "bash")


def check_jobs(pool):
    code = "open('out', 'wb').write(open('d/in', 'rb').read()[::-1])\n"
    code += "print(input(), open('t').read())"
    files = {"d/in": b"\0\xff", Path("t"): "é"}
    result = pool.run(CodeJob(code, stdin="a\0", files=files, fetch_files=["out", Path("none")]))
    assert (result.ok, result.stdout, result.files) == (True, "a\0 é\n", {"out": b"\xff\0"})
    assert result.compile_result is None and pickle.loads(pickle.dumps(result)) == result
    failed = pool.run(CodeJob("open('out')  # \ud800"))
    assert (failed.status, failed.run_result.return_code) == ("Failed", 1)
    assert "FileNotFoundError" in failed.stderr
    late = pool.run(CodeJob("sleep 30", "bash", run_timeout=timedelta(milliseconds=50)))
    assert (late.ok, late.run_result.status) == (False, "TimeLimitExceeded")


def check_bad_jobs(pool):
    bad = ["print(1)", CodeJob(b"x"), CodeJob("", "klingon"), CodeJob("", fetch_files="out")]
    bad += [CodeJob("", run_timeout=float("nan")), CodeJob("", files={"a": 1})]
    for job in bad:
        with raises(hutch.UsageError, "request"):
            pool.run(job)
    results = pool.map([*bad, echo("good")], on_error="result")
    assert [result.status for result in results] == ["SandboxError"] * len(bad) + ["Success"]
    results = pool.map([echo(0), bad[2], echo(2)])
    assert next(results).stdout == "0\n"
    try:
        next(results)
    except hutch.UsageError as error:
        refusal = error
    assert refusal.message.startswith("job 1: ") and "python" in refusal.fix
    results = pool.map(echo(1 // n) for n in (1, 0))
    assert next(results).stdout == "1\n"
    with raises(ZeroDivisionError):
        next(results)
    for options in [{"ahead": 0}, {"on_error": "ignore"}]:
        with raises(hutch.UsageError):
            pool.map([], **options)


def check_a_slow_job_holds_up_only_so_much(pool):
    sleeper, drawn = Sleeper(), []

    def endless():
        yield sleeper.job
        for n in itertools.count(1):
            drawn.append(n)
            yield echo(n)

    with contextlib.closing(pool.map_unordered(endless())) as results:
        for index, result in itertools.islice(results, 6):
            assert result.stdout == f"{index}\n"
        sleeper.wait_for(1)
    sleeper.wait_for(0)
    assert list(pool.map([])) == []


def check_many_inputs_and_a_slow_job_among_quick_ones(pool):
    """Ray's pool sends the quick ones in batches."""
    job, sleeper = CodeJob("read n; echo $((n + 1))", "bash"), Sleeper()
    results = pool.run_many(job, map(str, range(40)))
    assert [int(result.stdout) for result in results] == list(range(1, 41))
    with raises(hutch.UsageError, "request"):
        pool.run_many(job, "12")
    jobs = [*map(echo, range(9)), sleeper.job, CodeJob("", "klingon"), *map(echo, range(30))]
    submitted = list(map(pool.submit, jobs))
    slow, bad = submitted.pop(9), submitted.pop(9)
    assert all(future.result(PATIENCE).ok for future in submitted)
    assert bad.exception(PATIENCE).code == "request"
    sleeper.wait_for(1)
    assert slow.cancel()
    sleeper.wait_for(0)


def check_interrupts(pool):
    def interrupt(count):
        sleeper.wait_for(count)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)  # not the thread that waits

    async def cancel():
        task = asyncio.ensure_future(pool.run_async(sleeper.job))
        await asyncio.to_thread(sleeper.wait_for, 1)
        task.cancel()
        return await pool.run_async(echo("async"))

    sleeper = Sleeper()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    endless = itertools.repeat(sleeper.job)
    for count, action in [(1, lambda: pool.run(sleeper.job)), (2, lambda: list(pool.map(endless)))]:
        threading.Thread(target=interrupt, args=[count]).start()
        with raises(KeyboardInterrupt):
            action()
        sleeper.wait_for(0)
    assert asyncio.run(cancel()).stdout == "async\n"
    sleeper.wait_for(0)
    cancelled = [pool.submit(sleeper.job) for _ in range(3)]
    sleeper.wait_for(2)
    assert all(future.cancel() for future in cancelled)
    assert not futures.wait(cancelled, PATIENCE).not_done
    sleeper.wait_for(0)


def check_workspaces_and_closing(pool):
    box, sleeper = pool.workspace(env={"A": "b"}), Sleeper()
    box.write_bytes("a", iter([b"te", b"xt"]))
    assert box.shell("cat a; echo $A").stdout == "textb\n" and box.stat("a").size == 4
    with raises(FileNotFoundError, "file"):
        box.read_text("absent")
    box.call("shell", {"command": sleeper.job.code, "background": True})
    submitted = [pool.submit(sleeper.job) for _ in range(3)]
    sleeper.wait_for(3)
    pool.close()
    assert [future.exception(PATIENCE).code for future in submitted] == ["closed"] * 3
    sleeper.wait_for(0)
    for action in [lambda: pool.run(echo("")), lambda: pool.map([]), pool.workspace, box.listdir]:
        with raises(hutch.UsageError, "closed"):
            action()


CHECKS = [function for name, function in globals().items() if name.startswith("check_")]


def case_the_interface():
    with hutch.Pool(2) as pool:
        for check in CHECKS:
            check(pool)


def case_options_are_a_ceiling():
    notes = Path("../../outside/notes").resolve()
    notes.write_text("private")
    job = CodeJob(f"cat {notes}", "bash")
    assert not hutch.Pool().run(job).ok
    assert hutch.Pool(read=[notes]).submit(job).result().stdout == "private"
    late = hutch.Pool(timeout=0.05).run(CodeJob("sleep 30", "bash", run_timeout=40))
    assert late.run_result.status == "TimeLimitExceeded"
    Path("languages.json").write_text('{"text": {"file": "a", "run": "cat a"}}')
    assert hutch.Pool(languages="languages.json").run(CodeJob("hi", "text")).stdout == "hi"
    with raises(hutch.UsageError):
        hutch.Pool(languages="absent.json")
    with raises(hutch.PolicyError):
        hutch.Pool(memroy="1G")
    for workers in [0, 1.5, 10**6]:
        with raises(hutch.UsageError):
            hutch.Pool(workers)
    wait_until(lambda: threading.active_count() == 1)  # since the pools were dropped


def case_a_fork_has_workers_of_its_own():
    warnings.simplefilter("ignore", DeprecationWarning)  # about just this
    sleeper = Sleeper()
    with hutch.Pool(2) as pool:
        assert pool.run(CodeJob("print(1)")).ok
        running = pool.submit(sleeper.job)
        sleeper.wait_for(1)
        if (child := os.fork()) == 0:
            signal.alarm(PATIENCE)
            assert pool.run(CodeJob("print(2)")).stdout == "2\n"
            running.cancel()
            sys.exit()  # with all its finalizers
        assert os.waitpid(child, 0)[1] == 0
        assert pool.run(CodeJob("print(3)")).stdout == "3\n"
        assert sleeper.count() == 1 and not running.done()


def case_progress():
    tqdm = mock.Mock()
    sys.modules["tqdm.auto"] = tqdm
    with hutch.Pool(2) as pool:
        list(pool.map([echo(1), echo(2)], progress=True))
        bar = mock.call.tqdm(total=2, unit="job")
        assert tqdm.mock_calls == [bar, bar.update(), bar.update(), bar.close()]

        sys.modules["tqdm.auto"] = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert len(list(pool.map(iter([echo(1)]), progress=True))) == 1
        assert "pip install tqdm" in str(caught[0].message)


class Fickle:
    """A worker that echoes its job's code, or is lost."""

    def __init__(self, chance, is_lost):
        self.chance, self.is_lost = chance, is_lost

    def prepare(self, halt):
        pass

    dismiss = list

    def run(self, request, halt):
        time.sleep(self.chance.choice([0, 0, 0, 0.002]))
        if self.is_lost(request):
            raise hutch.LostError("worker_lost", "gone")
        return hutch.CodeResult("Success", request.split(b'"')[3].decode())


class Batching(Fickle):
    """It gets through some of each batch, and may leave one job running."""

    appetite = 9

    def run_batch(self, requests, halt):
        done = self.chance.randint(0, len(requests))
        outcomes = [self.run(request, halt) for request in requests[:done]]
        is_running = done < len(requests) and self.chance.random() < 0.5
        return outcomes, (lambda halt: self.run(requests[done], halt)) if is_running else None


def pool_of(workers, retries):
    pool = _base_pool.BasePool(len(workers))
    pool._most_at_once = getattr(workers[0], "appetite", 1)
    pool._hire(workers, retries)
    return pool


def case_each_result_comes_once_and_little_is_drawn_ahead():
    def jobs():
        for n in range(100):
            assert n < len(taken) + ahead
            yield CodeJob(str(n))

    for seed, kind in enumerate([Fickle] * 4 + [Batching] * 3):
        chance = random.Random(seed)
        ahead = chance.choice([1, 2, 7, 50]) if kind is Fickle else 50
        worker = kind(chance, lambda _, chance=chance: chance.random() < 0.2)
        with pool_of([worker] * chance.randint(1, 5), retries=50) as pool:
            taken = []
            taken.extend(int(result.message) for result in pool.map(jobs(), ahead=ahead))
            assert taken == list(range(100))
            taken = []
            taken.extend(pool.map_unordered(jobs(), ahead=ahead))
            assert sorted(int(result.message) for _, result in taken) == list(range(100))
            assert all(index == int(result.message) for index, result in taken)


def case_a_job_that_is_always_lost_is_given_up():
    tries = []
    worker = Fickle(random.Random(0), lambda job: b"fatal" in job and not tries.append(job))
    with pool_of([worker] * 2, retries=2) as pool:
        with raises(hutch.LostError, "job_lost"):
            pool.run(CodeJob("fatal"))
        assert len(tries) == 3
        results = pool.map([CodeJob("fatal"), CodeJob("fine")], on_error="result")
        assert [result.status for result in results] == ["SandboxError", "Success"]


def case_a_worker_that_cannot_start_is_given_up():
    def refuse(halt):
        raise hutch.UnavailableError("node", "no sandboxes here")

    good, bad = (Fickle(random.Random(0), lambda _: False) for _ in range(2))
    bad.prepare = refuse
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        with pool_of([bad, good], retries=0) as pool:
            assert pool.run(CodeJob("fine")).ok
            wait_until(lambda: said)
        assert "no sandboxes here" in str(said[0].message)
        with raises(hutch.UnavailableError):
            pool_of([bad], retries=0)

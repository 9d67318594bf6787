"""Jobs through /run_code, each in a fresh sandbox, against bubblewrap for each job."""

import contextlib
import itertools
import json
import os
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from harness import Action, Bench, Ratio, bubblewrap

CLIENTS = 2 * len(os.sched_getaffinity(0))
ROUNDS = 5
ANSWER = "499500\n"
PLAIN = "print(sum(range(1000)))"
MODULES = "collections, itertools, json, math, re, typing"
CPP = """#include <bits/stdc++.h>
int main() { std::vector<int> v(1000); std::iota(v.begin(), v.end(), 0);
    std::cout << std::accumulate(v.begin(), v.end(), 0) << std::endl; } // %d
"""
INPUTS = 50


@dataclass(frozen=True)
class Case:
    name: str
    code: str = PLAIN
    language: str = "python"
    flags: Sequence[str] = ()
    launch: str = "warm"
    target: float | None = None


CASES = [
    Case("Python jobs", target=5),
    Case("with six imports, preloaded", f"import {MODULES}\n{PLAIN}", flags=["--preload", MODULES]),
    Case("with the launcher off", launch="cold"),
    Case("bash jobs", "echo 499500", "bash"),
]
LONE_CASES = [
    Case("a lone Python job", target=0.15),
    Case("the same with a network rule", flags=["--allow-host", "example.com"], launch="cold"),
]


@contextlib.contextmanager
def server(bench: Bench, case: Case) -> Iterator[tuple[int, str]]:
    """Its port and its token."""
    argv = [str(bench.hutch), "serve", "--listen", "127.0.0.1:0", *case.flags]
    env = bench.env | {"HUTCH_WARM": "on" if case.launch == "warm" else "off"}
    with subprocess.Popen(
        argv, env=env, cwd=bench.home, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            assert process.stdout
            ready = json.loads(process.stdout.readline())
            token = Path(bench.home, ready["token_file"]).read_text().strip()
            yield urlsplit(ready["url"]).port or 0, token
        finally:
            process.terminate()


@contextlib.contextmanager
def client(port: int, token: str, case: Case) -> Iterator[Action]:
    """It shares the cores with the server, and http.client would take a tenth of them."""
    body = json.dumps({"code": case.code, "language": case.language})
    request = (
        f"POST /run_code HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rb") as replies:

        def run() -> None:
            link.sendall(request)
            size = 0
            while line := replies.readline().strip().lower():
                size = int(line.partition(b":")[2]) if line.startswith(b"content-length") else size
            reply = json.loads(replies.read(size))
            if (reply["run_result"]["stdout"], reply["launch"]) != (ANSWER, case.launch):
                raise RuntimeError(f"a job went wrong: {reply}")

        yield run


def per_second(clients: Sequence[Action], seconds: float) -> float:
    def repeat(action: Action) -> int:
        count = 0
        while time.perf_counter() < start + seconds:
            action()
            count += 1
        return count

    with ThreadPoolExecutor(len(clients)) as pool:
        start = time.perf_counter()
        total = sum(pool.map(repeat, clients))
        return total / (time.perf_counter() - start)


def baseline(bench: Bench, case: Case) -> Action:
    """It pays for no server, no HTTP and no reading of output."""
    folder = bench.folder("jobs")
    (folder / "job").write_text(case.code)
    program = {"python": "python3"}.get(case.language, case.language)
    return bench.command([*bubblewrap(folder), program, folder / "job"], folder)


def compare(bench: Bench, case: Case) -> Callable[[], list[float]]:
    theirs = [baseline(bench, case)] * CLIENTS
    # Long enough for the kernel's clean-up after one side to count against that side.
    seconds = 1.0 if case.target else 0.4

    def work() -> list[float]:
        with server(bench, case) as address, contextlib.ExitStack() as stack:
            ours = [stack.enter_context(client(*address, case)) for _ in range(CLIENTS)]
            rounds = [[per_second(side, seconds) for side in (ours, theirs)] for _ in range(ROUNDS)]
        return [statistics.median(rates) for rates in zip(*rounds, strict=True)]

    return work


def milliseconds(action: Action) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def compare_alone(bench: Bench, case: Case) -> Callable[[], list[float]]:
    """Each request comes after a pause, to a machine that is idle."""
    theirs = baseline(bench, case)

    def after_a_pause(action: Action) -> float:
        time.sleep(0.02)
        return milliseconds(action)

    def work() -> list[float]:
        with server(bench, case) as address, client(*address, case) as ours:
            rounds = [[after_a_pause(side) for side in (ours, theirs)] for _ in range(60)]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]

    return work


def compare_compiling(bench: Bench) -> Callable[[], list[float]]:
    """As verl sends them: a request for each input, all at once. The baseline is one bare g++."""
    folder = bench.folder("jobs")
    (folder / "job.cpp").write_text(CPP % 0)
    theirs = bench.command(["g++", "-std=c++17", "job.cpp", "-o", "job", "-pthread"], folder)
    numbers = itertools.count()

    def send_answer(address: tuple[int, str]) -> None:
        case = Case("", CPP % next(numbers), "cpp")

        def send(_: int) -> None:
            with client(*address, case) as run:
                run()

        with ThreadPoolExecutor(INPUTS) as pool:
            list(pool.map(send, range(INPUTS)))

    def work() -> list[float]:
        with server(bench, CASES[0]) as address:
            sides = [lambda: send_answer(address), theirs]
            # The header is precompiled during the first rounds.
            rounds = [list(map(milliseconds, sides)) for _ in range(3 + ROUNDS)][3:]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]

    return work


def measure(bench: Bench) -> Iterator[Ratio]:
    for case in CASES:
        for user, (ours, theirs) in bench.as_each_user(compare(bench, case)):
            yield Ratio(f"{case.name}, as {user}", ours, theirs, case.target, "/s", at_least=True)
    for case in LONE_CASES:
        for user, (ours, theirs) in bench.as_each_user(compare_alone(bench, case)):
            yield Ratio(f"{case.name}, as {user}", ours, theirs, case.target)
    if shutil.which("g++", path=bench.env["PATH"]):
        ours, theirs = compare_compiling(bench)()
        yield Ratio(f"a C++ answer on {INPUTS} inputs, against one g++", ours, theirs, 2)

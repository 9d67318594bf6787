"""Jobs per second through /run_code, each in a fresh sandbox, against bubblewrap for each job."""

import contextlib
import json
import os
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


@dataclass(frozen=True)
class Case:
    name: str
    code: str = PLAIN
    language: str = "python"
    flags: Sequence[str] = ()
    launch: str = "warm"
    target: float | None = None


CASES = [
    Case("Python jobs", target=3),
    Case("with six imports, preloaded", f"import {MODULES}\n{PLAIN}", flags=["--preload", MODULES]),
    Case("with the launcher off", launch="cold"),
    Case("bash jobs", "echo 499500", "bash"),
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


def compare(bench: Bench, case: Case) -> Callable[[], list[float]]:
    """The baseline pays for no server, no HTTP and no reading of output."""
    folder = bench.folder("jobs")
    (folder / "job").write_text(case.code)
    program = {"python": "python3"}.get(case.language, case.language)
    theirs = [bench.command([*bubblewrap(folder), program, folder / "job"], folder)] * CLIENTS
    # Long enough for the kernel's clean-up after one side to count against that side.
    seconds = 1.0 if case.target else 0.4

    def work() -> list[float]:
        with server(bench, case) as address, contextlib.ExitStack() as stack:
            ours = [stack.enter_context(client(*address, case)) for _ in range(CLIENTS)]
            rounds = [[per_second(side, seconds) for side in (ours, theirs)] for _ in range(ROUNDS)]
        return [statistics.median(rates) for rates in zip(*rounds, strict=True)]

    return work


def measure(bench: Bench) -> Iterator[Ratio]:
    for case in CASES:
        for user, (ours, theirs) in bench.as_each_user(compare(bench, case)):
            yield Ratio(f"{case.name}, as {user}", ours, theirs, case.target, "/s", at_least=True)

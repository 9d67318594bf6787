"""The cost of a command in an open workspace, and of keeping workspaces open."""

import contextlib
import json
import os
import resource
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Ratio, bubblewrap, side_by_side
from projects import make_repository

HERE = Path(__file__).resolve().parent
IDLE_BUDGET_KB = 2_000_000 / 1024
CROWD = 500
USUAL_OPEN_FILES = 1024
SOAK = 20_000


def compile_driver(bench: Bench) -> Path:
    folder = bench.hutch.parent
    driver = folder / "workspace_exec"
    library = [f"-I{HERE.parent}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lhutch"]
    subprocess.run(["cc", "-O2", "-o", driver, HERE / "workspace_exec.c", *library], check=True)
    return driver


def output(bench: Bench, *argv: str | Path) -> str:
    return subprocess.check_output(argv, env=bench.env, cwd=bench.folder("project"), text=True)


def family(pid: int) -> list[int]:
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in tasks for child in path.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


@contextlib.contextmanager
def workspace(bench: Bench) -> Iterator[list[int]]:
    """Keeps the workspace "w" open on the project, and gives its processes."""
    output(bench, bench.hutch, "create", "w", "--workdir", ".")
    try:
        output(bench, bench.hutch, "exec", "w", "--", "/bin/true")
        yield family(json.loads(output(bench, bench.hutch, "ls", "--json"))[0]["pid"])
    finally:
        output(bench, bench.hutch, "rm", "w")


def memory_kb(pids: list[int], field: str) -> int:
    lines = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids).splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def descriptors(pids: list[int]) -> int:
    return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)


def exec_times(bench: Bench, driver: Path) -> list[float]:
    """Milliseconds: the library, a bare spawn, the command, bubblewrap."""
    project = bench.folder("project")
    with workspace(bench):
        rounds = output(bench, driver, "compare", "w", "2100").splitlines()[100:]
        columns = zip(*(map(float, line.split()) for line in rounds), strict=True)
        return [statistics.median(column) for column in columns] + side_by_side(
            bench.command([bench.hutch, "exec", "w", "--", "/bin/true"], project),
            bench.command([*bubblewrap(project), "/bin/true"], project),
        )


def crowd(bench: Bench, driver: Path) -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(USUAL_OPEN_FILES, hard), hard))
    try:
        return int(output(bench, driver, "crowd", str(CROWD)))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def footprint(bench: Bench, driver: Path) -> Iterator[Ratio]:
    with workspace(bench) as pids:
        time.sleep(1)
        idle = memory_kb(pids, "Pss")
        yield Ratio("an idle workspace's PSS against 2 MB", idle, IDLE_BUDGET_KB, 1, "KiB")
        private = memory_kb(pids, "Anonymous")
        yield Ratio("the part of it that other workspaces do not share", private, idle, None, "KiB")

        pipe = subprocess.PIPE
        with subprocess.Popen(
            [driver, "soak", "w"], env=bench.env, stdin=pipe, stdout=pipe
        ) as soak:

            def usage_after(count: int) -> tuple[int, int]:
                assert soak.stdin is not None and soak.stdout is not None
                os.write(soak.stdin.fileno(), b"%d\n" % count)
                assert soak.stdout.readline() == b"done\n"
                everyone = [soak.pid, *pids]
                # The init closes a command's channel a moment after its client has.
                time.sleep(0.2)
                return descriptors(everyone), memory_kb(everyone, "Anonymous")

            before, after = usage_after(200), usage_after(SOAK)
    yield Ratio(f"descriptors after {SOAK:,} execs against before", after[0], before[0], 1, "fds")
    yield Ratio(f"memory after {SOAK:,} execs against before", after[1], before[1], 1.02, "KiB")


def measure(bench: Bench) -> Iterator[Ratio]:
    driver = compile_driver(bench)
    make_repository(bench, "project", folders=1, files_each=10)
    for user, times in bench.as_each_user(lambda: exec_times(bench, driver)):
        library, bare, command, baseline = times
        yield Ratio(f"library exec against a bare spawn, as {user}", library, bare, 1.5)
        yield Ratio(f"hutch exec against bubblewrap, as {user}", command, baseline, 0.25)
    for user, count in bench.as_each_user(lambda: crowd(bench, driver)):
        yield Ratio(f"workspaces open at once, as {user}", count, CROWD, 1, "open", at_least=True)
    # The init is not dumpable, so only root may look at its memory and descriptors.
    if os.geteuid() == 0:
        yield from footprint(bench, driver)

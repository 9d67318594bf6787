"""The cost of a command from Python. Run as a program, this is the process that is measured."""

import contextlib
import json
import mmap
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Action, Bench, Ratio, side_by_side

HERE = Path(__file__).resolve().parent
BALLAST = 8 << 30
NO_SLOWER = 1.1  # two processes differ by a few per cent


def serve(ballast: int) -> None:
    """Does what each line of the input names, and answers with a line."""
    import hutch

    def bare() -> object:
        return subprocess.run(["true"], check=True)

    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    with mmap.mmap(-1, ballast or 1, flags), hutch.Sandbox() as box:
        actions: dict[str, Action] = {
            "box.run": lambda: box.run(["true"]).check().ok,
            "hutch.run": lambda: hutch.run(["true"]).check().ok,
            "warm": lambda: side_by_side(actions["box.run"], bare, rounds=1000),
            "cold": lambda: side_by_side(actions["hutch.run"], bare, rounds=100),
        }
        for line in sys.stdin:
            print(json.dumps(actions[line.strip()]()), flush=True)


class Caller(contextlib.ExitStack):
    """A Python process with that much resident."""

    def __init__(self, bench: Bench, ballast: int) -> None:
        super().__init__()
        folder, pipe = bench.hutch.parent, subprocess.PIPE
        command = [sys.executable, str(folder / "python/bench_python.py"), str(ballast)]
        env = bench.env | {"HUTCH_LIBRARY": str(folder / "libhutch.so")}
        self.process = self.enter_context(
            subprocess.Popen(command, env=env, cwd=bench.folder("project"), stdin=pipe, stdout=pipe)
        )

    def ask(self, action: str) -> list[float]:
        assert self.process.stdin is not None and self.process.stdout is not None
        os.write(self.process.stdin.fileno(), f"{action}\n".encode())
        answer: list[float] = json.loads(self.process.stdout.readline())
        return answer


def against_subprocess(bench: Bench) -> list[float]:
    with Caller(bench, 0) as caller:
        return caller.ask("warm") + caller.ask("cold")


def large_against_small(bench: Bench) -> Iterator[Ratio]:
    with Caller(bench, BALLAST) as large, Caller(bench, 0) as small:
        for name, rounds in (("box.run", 1000), ("hutch.run", 150)):
            ours, baseline = side_by_side(
                partial(large.ask, name), partial(small.ask, name), rounds=rounds
            )
            yield Ratio(f"{name} with 8 GiB resident against without", ours, baseline, NO_SLOWER)


def import_against_start(bench: Bench) -> Ratio:
    folder = bench.hutch.parent
    python = ["env", f"HUTCH_LIBRARY={folder}/libhutch.so", sys.executable, "-c"]
    ours, baseline = side_by_side(
        bench.command([*python, "import hutch"], folder / "python"),
        bench.command([*python, "pass"], folder / "python"),
        rounds=50,
    )
    return Ratio("import hutch against python3 -c pass", ours, baseline, 4)


def measure(bench: Bench) -> Iterator[Ratio]:
    copy = bench.hutch.parent / "python"  # where any user can read it
    shutil.copytree(HERE.parent / "python/hutch", copy / "hutch")
    for name in ("bench_python.py", "harness.py"):
        shutil.copy(HERE / name, copy)
    bench.folder("project")

    yield import_against_start(bench)
    for user, times in bench.as_each_user(lambda: against_subprocess(bench)):
        yield Ratio(f"box.run against subprocess.run, as {user}", times[0], times[1], 1.5)
        yield Ratio(f"hutch.run against subprocess.run, as {user}", times[2], times[3])
    available_kb = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
    if available_kb * 1024 > BALLAST * 1.25:
        yield from large_against_small(bench)
    else:
        print("  too little free memory to measure with 8 GiB resident")


if __name__ == "__main__":
    serve(int(sys.argv[1]))

"""The cost of a command from Python."""

import json
import mmap
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Ratio, side_by_side

HERE = Path(__file__).resolve().parent
BALLAST = 8 << 30
NO_SLOWER = 1.15  # the two are measured one after the other, each against its own baseline


def times(ballast: int) -> list[float]:
    """Milliseconds: box.run, its baseline, hutch.run, its baseline."""
    import hutch

    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    with mmap.mmap(-1, ballast or 1, flags), hutch.Sandbox() as box:
        box.run(["true"]).check()
        warm = side_by_side(
            lambda: box.run(["true"]), lambda: subprocess.run(["true"], check=False), rounds=1000
        )
        cold = side_by_side(
            lambda: hutch.run(["true"]).check(),
            lambda: subprocess.run(["true"], check=False),
            rounds=100,
        )
    return warm + cold


def in_new_process(bench: Bench, ballast: int) -> list[float]:
    folder = bench.hutch.parent
    env = bench.env | {"HUTCH_LIBRARY": str(folder / "libhutch.so")}
    command = [sys.executable, str(folder / "python/bench_python.py"), str(ballast)]
    found: list[float] = json.loads(
        subprocess.check_output(command, env=env, cwd=bench.folder("project"))
    )
    return found


def measure(bench: Bench) -> Iterator[Ratio]:
    copy = bench.hutch.parent / "python"  # where any user can read it
    shutil.copytree(HERE.parent / "python/hutch", copy / "hutch")
    for name in ("bench_python.py", "harness.py"):
        shutil.copy(HERE / name, copy)
    bench.folder("project")

    small: list[float] = []
    for user, small in bench.as_each_user(lambda: in_new_process(bench, 0)):
        yield Ratio(f"box.run against subprocess.run, as {user}", small[0], small[1], 1.5)
        yield Ratio(f"hutch.run against subprocess.run, as {user}", small[2], small[3])
    if os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE < BALLAST * 1.25:
        print("  too little free memory to measure with 8 GiB resident")
        return
    *_, (_, large) = bench.as_each_user(lambda: in_new_process(bench, BALLAST))
    for name, at in (("box.run", 0), ("hutch.run", 2)):
        ratios = large[at] / large[at + 1], small[at] / small[at + 1]
        yield Ratio(f"{name} with 8 GiB resident against without", *ratios, NO_SLOWER, "x")


if __name__ == "__main__":
    print(json.dumps(times(int(sys.argv[1]))))

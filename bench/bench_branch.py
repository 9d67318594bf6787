"""Snapshots of a running notebook. Run as a program, this is the process that is measured."""

import itertools
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Ratio, side_by_side

HERE = Path(__file__).resolve().parent
SNAPSHOT_MS = 20
SETUP = """
import pandas
frame = pandas.DataFrame({"number": range(100_000)})
frame.to_csv("frame.csv")
for number in range(20):
    open(f"note{number}", "w").write("a line\\n" * 100)
"""
CELL = "print(frame.number.sum(), file=open('sum', 'w'))"


def time_notebook(is_cow: bool) -> list[float]:
    """Milliseconds for a cell, for a snapshot and a cell, and for a restore and a cell."""
    import hutch

    with hutch.Sandbox(cow=True, workdir=".") if is_cow else hutch.Sandbox() as box:
        box.python(SETUP, persistent=True).check()
        tags = map(str, itertools.count())

        def cell() -> None:
            box.python(CELL, persistent=True).check()

        def snapshot() -> None:
            box.snapshot(next(tags))
            cell()

        def restore() -> None:
            box.restore("last")
            cell()

        times = side_by_side(cell, snapshot, rounds=40)
        box.snapshot("last")
        return times if is_cow else times + side_by_side(restore, rounds=20)


def measure(bench: Bench) -> Iterator[Ratio]:
    copy = bench.hutch.parent / "branch"  # where any user can read it
    shutil.copytree(HERE.parent / "python/hutch", copy / "hutch")
    for name in ("bench_branch.py", "harness.py"):
        shutil.copy(HERE / name, copy)
    project = bench.folder("branch")

    def work() -> list[list[float]]:
        env = bench.env | {"HUTCH_LIBRARY": str(bench.hutch.parent / "libhutch.so")}
        command = [sys.executable, str(copy / "bench_branch.py")]
        times: list[list[float]] = json.loads(
            subprocess.check_output(command, env=env, cwd=project)
        )
        return times

    for user, (private, cow) in bench.as_each_user(work):
        against = f"and a cell with pandas against {SNAPSHOT_MS} ms, as {user}"
        yield Ratio(f"a snapshot {against}", private[1], SNAPSHOT_MS, 1)
        yield Ratio(f"a copy-on-write snapshot {against}", cow[1], SNAPSHOT_MS, 1)
        yield Ratio(f"a restore and that cell against the cell, as {user}", private[2], private[0])


if __name__ == "__main__":
    print(json.dumps([time_notebook(False), time_notebook(True)]))

"""The cost of a cold `hutch run` with the default policy."""

import os
from collections.abc import Iterator
from pathlib import Path

from harness import Action, Bench, Ratio, bubblewrap, side_by_side
from projects import make_repository


def on_one_core(*actions: Action) -> list[float]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        return side_by_side(*actions)
    finally:
        os.sched_setaffinity(0, cores)


def measure(bench: Bench) -> Iterator[Ratio]:
    def launch(project: Path) -> Action:
        return bench.command([bench.hutch, "run", "--", "/bin/true"], project)

    small = make_repository(bench, "small", folders=1, files_each=10)
    pair = launch(small), bench.command([*bubblewrap(small), "/bin/true"], small)
    for user, (ours, theirs) in bench.as_each_user(lambda: side_by_side(*pair)):
        yield Ratio(f"run /bin/true against bubblewrap, as {user}", ours, theirs, 0.55)
    for user, (ours, theirs) in bench.as_each_user(lambda: on_one_core(*pair)):
        yield Ratio(f"the same, held to one core, as {user}", ours, theirs, 0.55)

    large = make_repository(bench, "large", folders=400, files_each=500, distinct_each=12)
    for user, times in bench.as_each_user(lambda: side_by_side(launch(large), launch(small))):
        name = f"run in 200,000 files and 5,200 loose objects against 10 files, as {user}"
        yield Ratio(name, times[0], times[1], 1.2)

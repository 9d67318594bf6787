"""The cost of a cold `hutch run` with the default policy."""

from collections.abc import Iterator
from pathlib import Path

from harness import Action, Bench, Ratio, bubblewrap, side_by_side
from projects import make_repository


def measure(bench: Bench) -> Iterator[Ratio]:
    def launch(project: Path) -> Action:
        return bench.command([bench.hutch, "run", "--", "/bin/true"], project)

    small = make_repository(bench, "small", folders=1, files_each=10)
    baseline = bench.command([*bubblewrap(small), "/bin/true"], small)
    for user, (ours, theirs) in bench.as_each_user(lambda: side_by_side(launch(small), baseline)):
        yield Ratio(f"run /bin/true against bubblewrap, as {user}", ours, theirs, 0.65)

    large = make_repository(bench, "large", folders=400, files_each=500, distinct_each=12)
    for user, times in bench.as_each_user(lambda: side_by_side(launch(large), launch(small))):
        name = f"run in 200,000 files and 5,200 loose objects against 10 files, as {user}"
        yield Ratio(name, times[0], times[1], 1.2)

"""The cost of a cold `hutch run` with the default policy."""

from collections.abc import Iterator
from pathlib import Path

from harness import Action, Bench, Ratio, bubblewrap, side_by_side
from projects import make_repository

NO_SLOWER = 1.05  # two medians of the same thing differ by a few per cent


def measure(bench: Bench) -> Iterator[Ratio]:
    def launch(project: Path) -> Action:
        return bench.command([bench.hutch, "run", "--", "/bin/true"], project)

    small = make_repository(bench, "small", folders=1, files_each=10)
    baseline = bench.command([*bubblewrap(small), "/bin/true"], small)
    for user, (ours, theirs) in bench.as_each_user(lambda: side_by_side(launch(small), baseline)):
        yield Ratio(f"run /bin/true against bubblewrap, as {user}", ours, theirs, 0.65)

    large = make_repository(bench, "large", folders=400, files_each=500)
    in_large, in_small = side_by_side(launch(large), launch(small))
    yield Ratio("run in 200,000 files against 10", in_large, in_small, NO_SLOWER)

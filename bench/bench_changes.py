"""Copy-on-write must cost what the changes cost, whatever the size of the project."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Action, Bench, Ratio, side_by_side

CHANGE_TEN = "for n in 0 1 2 3 4 5 6 7 8 9; do echo changed >> part$n/file0; done"
AS_FAST = 1.5
FORK_MS = 20
DIFF_FILES = 10_000


def make_project(bench: Bench, name: str, folders: int, files_each: int) -> Path:
    for number in range(folders):
        folder = bench.folder(f"{name}/part{number}")
        for file in range(files_each):
            (folder / f"file{file}").touch()
        (folder / "file0").write_text("a line\n" * 100)
    return bench.folder(name)


class Subject:
    """A workspace with ten changed files."""

    def __init__(self, bench: Bench, project: Path, name: str) -> None:
        self.bench, self.project, self.name = bench, project, name
        self.numbers = itertools.count()
        self.hutch("create", name, "--cow", "--workdir", project)()
        self.hutch("exec", name, "--", "sh", "-c", CHANGE_TEN)()

    def hutch(self, *words: str | Path) -> Action:
        return self.bench.command([self.bench.hutch, *words], self.project)

    def fork(self) -> None:
        self.hutch("fork", self.name, f"{self.name}-{next(self.numbers)}")()

    def fork_while_running(self, rounds: int = 31) -> float:
        times = []
        for _ in range(rounds):
            self.hutch("exec", self.name, "--", "sh", "-c", CHANGE_TEN)()
            start = time.perf_counter()
            self.fork()
            times.append((time.perf_counter() - start) * 1000)
        return sorted(times)[rounds // 2]


def compare(bench: Bench, large: Path, small: Path) -> list[Ratio]:
    prefix = f"w{time.monotonic_ns()}"
    both = [Subject(bench, project, prefix + project.name) for project in (large, small)]
    # With --json there is no summary on stderr.
    starts = [one.hutch("run", "--json", "--cow", "--", "/bin/true") for one in both]
    start = side_by_side(*starts, both[1].hutch("run", "--json", "--", "/bin/true"), rounds=100)
    diff = side_by_side(*(one.hutch("diff", one.name) for one in both), rounds=60)
    fork = side_by_side(*(one.fork for one in both), rounds=60)
    running = [one.fork_while_running() for one in both]
    sizes = "in 200,000 files against 200"
    return [
        Ratio(f"run --cow {sizes}", start[0], start[1], AS_FAST),
        Ratio("run --cow against run", start[1], start[2]),
        Ratio(f"diff of ten files {sizes}", diff[0], diff[1], AS_FAST),
        Ratio(f"fork {sizes}", fork[0], fork[1], AS_FAST),
        Ratio(f"fork against {FORK_MS} ms", fork[0], FORK_MS, 1),
        Ratio(f"fork of a running workspace against {FORK_MS} ms", running[0], FORK_MS, 1),
    ]


def against_git_diff(bench: Bench) -> Ratio:
    """The same edit of 10,000 files, in a workspace and in a checkout."""
    name = f"diff{time.monotonic_ns()}"
    ours, theirs = bench.folder(f"{name}/ours"), bench.folder(f"{name}/theirs")
    for project, number in itertools.product((ours, theirs), range(DIFF_FILES)):
        file = project / f"part{number % 100}/file{number}"
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(f"line {line} of {number}\n" for line in range(50)))
    edit = "for file in */*; do echo changed >> $file; done"
    bench.command(["sh", "-ec", f"git init -q; git add .; {edit}"], theirs)()
    bench.command([bench.hutch, "create", name, "--cow", "--workdir", ours], ours)()
    bench.command([bench.hutch, "exec", name, "--", "sh", "-c", edit], ours)()
    bench.command([bench.hutch, "stop", name], ours)()
    times = side_by_side(
        bench.command([bench.hutch, "diff", name], ours),
        bench.command(["git", "diff"], theirs),
        rounds=5,
    )
    return Ratio(f"diff of {DIFF_FILES:,} files against git diff", times[0], times[1], 2)


def measure(bench: Bench) -> Iterator[Ratio]:
    small = make_project(bench, "cow-small", folders=10, files_each=20)
    large = make_project(bench, "cow-large", folders=400, files_each=500)

    def work() -> list[Ratio]:
        # Let the disk settle, or writing the new files back is what gets measured.
        bench.command(["sync", "--file-system", large], large)()
        return [*compare(bench, large, small), against_git_diff(bench)]

    for user, ratios in bench.as_each_user(work):
        for one in ratios:
            yield Ratio(f"{one.name}, as {user}", one.ours, one.baseline, one.target)

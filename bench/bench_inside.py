"""Ordinary work through `hutch run`, the launch included, against the same work outside."""

import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from harness import Bench, Ratio, side_by_side
from projects import make_c_project, make_python_project, make_repository

TARGET = 1.05
CACHED_TARGET = 1.5


def inside_and_outside(bench: Bench, argv: Sequence[str], project: Path) -> list[float]:
    inside = bench.command([bench.hutch, "run", "--", *argv], project)
    return side_by_side(inside, bench.command(argv, project), rounds=15)


def make_go_project(bench: Bench) -> Path:
    project = bench.folder("go-project")
    (project / "go.mod").write_text("module example.com/app\n\ngo 1.19\n")
    for number in range(5):
        test = 'package part\n\nimport "testing"\n\nfunc TestPart(t *testing.T) { t.TempDir() }\n'
        (bench.folder(f"go-project/part{number}") / "part_test.go").write_text(test)
    return project


def go_test(bench: Bench, go: str, project: Path) -> list[float]:
    argv = [go, "test", "./..."]
    bench.command(argv, project)()  # fills the host's cache
    return inside_and_outside(bench, argv, project)


def measure(bench: Bench) -> Iterator[Ratio]:
    large = make_repository(bench, "large", folders=400, files_each=500)
    pytest = ["/usr/bin/python3", "-m", "pytest", "-q"]
    for name, argv, project in [
        ("a C build", ["make", "--always-make", "-j2"], make_c_project(bench)),
        ("a pytest run", pytest, make_python_project(bench)),
        ("git status in 200,000 files", ["git", "status"], large),
    ]:
        work = partial(inside_and_outside, bench, argv, project)
        for user, (inside, outside) in bench.as_each_user(work):
            yield Ratio(f"{name}, as {user}", inside, outside, TARGET)
    if go := shutil.which("go"):
        work = partial(go_test, bench, go, make_go_project(bench))
        for user, (inside, outside) in bench.as_each_user(work):
            yield Ratio(f"a second go test, as {user}", inside, outside, CACHED_TARGET)

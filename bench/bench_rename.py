"""What it costs that the init is asked about renames on an overlay."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Bench, Ratio, side_by_side
from projects import make_repository

RENAME_FILE = """
open("a", "w").close()
for _ in range(2500):
    os.rename("a", "b")
    os.rename("b", "a")
"""
RENAME_FOLDER = "import shutil; os.rename('part0', 'new')"
COPY_FOLDER = "import shutil; shutil.copytree('part0', 'new'); shutil.rmtree('part0')"


def compare(bench: Bench, project: Path, *runs: tuple[str, str]) -> list[float]:
    """Each run is the flag that makes the project writable, and Python source."""
    python = ["/usr/bin/python3", "-I", "-S", "-c"]
    enter = f"import os; os.chdir({str(project)!r})\n"
    start = bench.folder("elsewhere")
    actions = [
        bench.command([bench.hutch, "run", flag, project, "--", *python, enter + source], start)
        for flag, source in runs
    ]
    return side_by_side(*actions, rounds=15)


def measure(bench: Bench) -> Iterator[Ratio]:
    project = make_repository(bench, "renamed", folders=1, files_each=2000)
    for name, *runs in [
        (
            "5,000 renames of a file, against no overlay",
            ("--overlay", RENAME_FILE),
            ("--write", RENAME_FILE),
        ),
        (
            "a folder of 2,000 files, against a copy",
            ("--overlay", RENAME_FOLDER),
            ("--overlay", COPY_FOLDER),
        ),
    ]:
        for user, (ours, baseline) in bench.as_each_user(partial(compare, bench, project, *runs)):
            yield Ratio(f"{name}, as {user}", ours, baseline)

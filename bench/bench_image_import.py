"""Importing a layer, with its digest and its sandboxes, against plain tar."""

import itertools
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Ratio, side_by_side

FOLDERS = 50
FILES_EACH = 40
FILE_SIZE = 32 * 1024


def make_archive(bench: Bench) -> Path:
    chance = random.Random(0)
    for folder, file in itertools.product(range(FOLDERS), range(FILES_EACH)):
        text = chance.randbytes(FILE_SIZE // 2).hex()
        (bench.folder(f"root/part{folder}") / f"file{file}").write_text(text)
    archive = bench.home / "root.tar.gz"
    subprocess.run(
        ["tar", "-cf", archive, "-I", "gzip -1", "-C", bench.folder("root"), "."], check=True
    )
    return archive


def measure(bench: Bench) -> Iterator[Ratio]:
    archive = make_archive(bench)
    numbers = itertools.count()

    def ours() -> None:
        state = f"HUTCH_STATE_DIR={bench.home}/state{next(numbers)}"
        bench.command(["env", state, bench.hutch, "image", "import", archive, "a"], bench.home)()

    def plain() -> None:
        bench.command(["tar", "-xzf", archive], bench.folder(f"copy{next(numbers)}"))()

    imported, extracted = side_by_side(ours, plain, rounds=5)
    yield Ratio("import of 2,000 files and 64 MB with gzip, against tar -xz", imported, extracted)

"""Runs the fuzz targets one after another, and prints what each has done."""

import argparse
import codecs
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SEEDS = Path(__file__).parent / "seeds"
MAX_LENGTH = 4096
# Long enough for a loaded machine. An input that takes longer counts as a hang.
PATIENCE = 60


def write_seeds(target: str, folder: Path) -> None:
    """A file of seeds has one on each line, with Python's escapes."""
    folder.mkdir()
    for number, line in enumerate((SEEDS / f"{target}.txt").read_bytes().splitlines()):
        (folder / str(number)).write_bytes(codecs.decode(line, "unicode_escape").encode("latin-1"))


def fuzz(program: Path, target: str, flags: list[str]) -> bool:
    findings = f"-artifact_prefix={program.parent}/{target}-"
    # Some targets make and remove files in every run, which is slow on a disk.
    fast = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="hutch-fuzz-", dir=fast) as scratch:
        write_seeds(target, Path(scratch, "seeds"))
        argv = [str(program), f"--target={target}", f"--scratch={scratch}", findings]
        argv += [f"-max_len={MAX_LENGTH}", f"-timeout={PATIENCE}", "-reload=0", *flags]
        before = os.times()
        done = subprocess.run([*argv, f"{scratch}/seeds"], stderr=subprocess.PIPE, check=False)
        after = os.times()
    log = done.stderr.decode(errors="replace")
    end = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", log, re.M)
    if done.returncode != 0 or not end:
        print(*[line for line in log.splitlines() if not re.match(r"#\d+\t", line)], sep="\n")
        print(f"{target}: FAILED; repeat with: {program} --target={target} --scratch=FOLDER FILE")
        return False
    seconds = sum(after[2:4]) - sum(before[2:4])
    print(f"{target:12} {end[1]:>10} runs {seconds:7.1f} CPU s {end[2]:>6} edges", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=lambda text: Path(text).absolute())
    parser.add_argument("targets", nargs="*", help="all of them by default")
    parser.add_argument("--seconds", type=int, help="for each target, with a new seed every time")
    parser.add_argument("--runs", type=int, default=3000, help="for each target, with one seed")
    options = parser.parse_intermixed_args()
    listing = subprocess.run([options.program], capture_output=True, text=True, check=False)
    targets = options.targets or sorted(listing.stdout.split())
    if not targets:
        sys.exit(f"{options.program} lists no targets: {listing.stderr}")
    results = []
    for target in targets:
        flags = [f"-runs={options.runs}", "-seed=1"]
        if options.seconds:
            corpus = options.program.parent / "corpus" / target
            corpus.mkdir(parents=True, exist_ok=True)
            flags = [f"-max_total_time={options.seconds}", str(corpus)]
        results.append(fuzz(options.program, target, flags))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

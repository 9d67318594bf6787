"""The cost of a sandbox with an image, and of its workspaces on the disk."""

import contextlib
import ctypes
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import THROWAWAY_ID, Bench, Ratio, bubblewrap, side_by_side

CLONE_NEWNS = 0x20000
WORKSPACES = 200


def hutch(bench: Bench, *words: str | Path) -> str:
    return subprocess.check_output([bench.hutch, *words], env=bench.env, cwd="/", text=True)


def make_root(bench: Bench) -> Path:
    """The host's /bin/true with its libraries, so that both sides run the same program."""
    root = bench.folder("root")
    libraries = subprocess.check_output(["ldd", "/bin/true"], text=True).split()
    for path in ["/bin/true", *(word for word in libraries if word.startswith("/"))]:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    return root


def make_images(bench: Bench) -> None:
    """`small` has three files in one layer, and `large` 100,000 more in twelve."""
    root = make_root(bench)
    hutch(bench, "image", "import", root, "small")
    hutch(bench, "image", "import", root, "large")
    for layer in range(11):
        files = bench.folder(f"layer/{layer}")
        for number in range(9091):
            (files / str(number)).touch()
        hutch(bench, "create", "step", "--image", "large")
        hutch(bench, "cp", files, "step:/")
        hutch(bench, "image", "commit", "step", "large")
        hutch(bench, "rm", "step")


@contextlib.contextmanager
def subids(bench: Bench, ranges: str) -> Iterator[None]:
    """Lays a file over /etc/subuid and /etc/subgid, in a mount namespace of this process."""
    file = bench.root / "subids"
    file.write_text(ranges)
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) < 0:
        raise OSError(ctypes.get_errno(), "unshare")
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    with contextlib.ExitStack() as mounts:
        for name in "/etc/subuid", "/etc/subgid":
            subprocess.run(["mount", "--bind", file, name], check=True)
            mounts.callback(subprocess.run, ["umount", name], check=True)
        yield


def measure_launches(bench: Bench, with_root: bool) -> Iterator[Ratio]:
    here = bench.folder("empty")

    def launches() -> tuple[str, list[float]]:
        words = ["run", "--json", "--image", "small", "--", "/bin/true"]
        ids = json.loads(hutch(bench, *words))["sandbox"]["image"]["ids"]
        ours = [
            bench.command([bench.hutch, "run", "--image", name, "--", "/bin/true"], here)
            for name in ("small", "large")
        ]
        return ids, side_by_side(*ours, bench.command([*bubblewrap(here), "/bin/true"], here))

    for user, (ids, (small, large, theirs)) in bench.as_each_user(launches):
        if with_root or user != "root":
            yield Ratio(f"run --image against bubblewrap, as {user}, {ids} ids", small, theirs, 0.8)
            yield Ratio("the same with 100,000 files in 12 layers", large, theirs, 0.8)


def measure_disk(bench: Bench) -> Ratio:
    names = [f"trial-{number}" for number in range(WORKSPACES)]
    try:
        for name in names:
            hutch(bench, "create", name, "--image", "large")
            hutch(bench, "exec", name, "--", "/bin/true")
        usage = subprocess.check_output(["du", "-sk", bench.home / "state/workspaces"], text=True)
    finally:
        subprocess.run([bench.hutch, "rm", *names], env=bench.env, check=False)
    each = int(usage.split()[0]) / WORKSPACES
    return Ratio(f"disk for each of {WORKSPACES} open workspaces against 1 MB", each, 1000, 1, "kB")


def measure(bench: Bench) -> Iterator[Ratio]:
    make_images(bench)
    if os.geteuid() != 0:
        yield from measure_launches(bench, with_root=False)
    else:
        with subids(bench, ""):
            yield from measure_launches(bench, with_root=True)
        with subids(bench, f"{THROWAWAY_ID}:{0x30000000}:65536\n"):
            yield from measure_launches(bench, with_root=False)
    yield measure_disk(bench)

"""State folders on a disk that is full, or on FUSE."""

import os

import pytest

from support import need
from support.cow import with_mounts

pytestmark = pytest.mark.as_root

MKFS = "/sbin/mkfs.ext4"
WORK = "echo new | tee edited added d/inner > /dev/null; rm deleted"
FILLERS = {
    "one file": "yes > filler",
    "many folders": "mkdir filler; cd filler; for n in $(seq 3000); do mkdir $n; done",
}


def on_a_full_disk(desk, filler, script):
    need(MKFS)
    for name in "edited", "deleted", "d/inner":
        desk.write(name, "old\n")
    image = desk.root / "disk"
    disk = f"-t tmpfs -o size=1M none {desk.state}"
    if filler == "many folders":
        desk.host(MKFS, "-q", "-b4096", "-m0", "-N4000", "-O^has_journal", image, "6M").ok()
        disk = f"-o loop {image} {desk.state}"
    done = with_mounts(
        desk,
        f"""
        mkdir {desk.state}; mount {disk}; trap '$hutch rm box' EXIT
        $hutch create box --cow
        $hutch exec box -- sh -c '{WORK}; {FILLERS[filler]}' 2>&1 | grep -q 'No space left'
        {script}
        """,
    )
    return done.ok().split()


@pytest.mark.parametrize("filler", FILLERS)
def test_a_part_can_be_discarded(desk, filler):
    script = """
        $hutch discard box edited; $hutch discard box deleted; $hutch discard box filler
        $hutch exec box -- cat edited deleted added d/inner
    """
    assert on_a_full_disk(desk, filler, script) == ["old", "old", "new", "new"]


@pytest.mark.parametrize("filler", FILLERS)
def test_a_part_can_be_applied(desk, filler):
    script = """
        for path in edited d deleted; do $hutch apply box $path; done; ls; cat edited d/inner
        $hutch discard box filler; $hutch diff box --stat | head -1
        $hutch undo; cat deleted
    """
    said = on_a_full_disk(desk, filler, script)
    assert said == ["d", "edited", "new", "new", "added", "added", "+1", "old"]


def test_a_workspace_on_fuse_can_be_removed(desk):
    need("bindfs")
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this kernel has no FUSE")
    done = with_mounts(
        desk,
        f"""
        mkdir {desk.state}; bindfs {desk.outside} {desk.state}; trap 'umount -l {desk.state}' EXIT
        $hutch create box; $hutch exec box true; $hutch reset box; $hutch rm box
        $hutch create box; $hutch exec box --detach sleep 60; $hutch rm box
        """,
    )
    done.ok()
    assert [path.name for path in desk.outside.glob("*/*")] == []

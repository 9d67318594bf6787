"""What the sandbox started from, when the host moves things under a running overlay."""

import fcntl
import mmap
import os

import pytest

from support import wait_until
from support.churn import describe
from support.cow import Cow, run_cow

# What the sandbox has looked at, what the host does, what the sandbox does then, and the conflicts.
RACES = {
    "folder moved in": (
        "test ! -e data",
        "mv ../mine data",
        "mkdir -p data; echo a > data/g",
        {"data/g": "changed"},
    ),
    "folder moved in, and used": (
        "test ! -e data",
        "mv ../mine data; touch data/new",
        "mkdir -p data; echo a > data/g",
        {"data/g": "changed"},
    ),
    "folder moved in, and replaced": (
        "test ! -e data",
        "mv ../mine data",
        "mkdir new; touch new/n; rm -rf data; mv new data",
        {"data/g": "changed"},
    ),
    "folders swapped": ("cat d/g", "mv d x; mv ../mine d", "echo a >> d/g", {"d/g": "changed"}),
    "outer folders swapped, and used": (
        "cat d/sub/h",
        "mv d x; mv e d; touch d/new",
        "echo a >> d/sub/h",
        {"d/sub/h": "changed"},
    ),
    "swapped, and deleted": ("ls -R d", "mv d x; mv ../mine d", "rm -r d", {"d/g": "changed"}),
    "file deleted": ("cat d/g", "rm d/g", "echo a >> d/g", {"d/g": "deleted"}),
    "file deleted, and saved": ("cat d/g", "rm d/g", "echo a > t; mv t d/g", {"d/g": "deleted"}),
    "folder deleted": ("cat d/g", "rm -r d", "mkdir -p d; echo a >> d/g", {"d": "deleted"}),
    "saves beside it": ("cat d/g", "touch n d/n d/sub/n", "echo a | tee -a d/g d/sub/h", {}),
    "saves beside a deletion": ("true", "touch n d/n; rm d/sub/h", "rm -r d/sub d/g", {}),
    "saves beside a rename": ("true", "touch n d/n; sleep .02", "mv d/g d/moved", {}),
}


def fill(desk):
    for name in ("f", "d/g", "d/sub/h", "e/sub/h", "../mine/g"):
        desk.write(name, f"the only {name}\n")


def started(desk):
    box = Cow.create(desk)
    box.sh("true")
    wait_until(lambda: list(box.store.glob("changes/layers/*/census")))
    return box


@pytest.mark.as_user
@pytest.mark.parametrize("race", RACES)
def test_the_host_acts_first(desk, race):
    look, outside, inside, expected = RACES[race]
    fill(desk)
    box = started(desk)
    box.sh(look)
    desk.host("sh", "-ec", f"sleep .02; {outside}").ok()
    before = describe(desk.project)
    box.sh(inside)
    assert box.conflicts() == expected
    box.stop().ok()
    box.sh("true")
    assert box.conflicts() == expected
    if expected:
        box.apply().refused()
        assert describe(desk.project) == before
    else:
        box.apply().ok()


def test_a_workdir_that_was_swapped_under_a_killed_run(desk):
    fill(desk)
    job = desk.start("run", "--cow", "--", "sh", "-c", "echo a > g; echo ready; read x")
    assert job.read_line() == "ready"
    [table] = wait_until(lambda: list(desk.state.glob("workspaces/*/changes/layers/*/seen")))
    job.kill()
    job.wait()
    table.unlink()
    desk.host("sh", "-ec", "mv project old; mv mine project", cwd=desk.home).ok()
    assert "perhaps changed on the host: g" in Cow(desk, table.parents[3].name).apply().refused()


DAMAGES = {
    "emptied": lambda table: table.write_bytes(b""),
    "deleted": lambda table: table.unlink(),
    "zeroed": lambda table: table.write_bytes(bytes(table.stat().st_size)),
    "cut short": lambda table: os.truncate(table, 20),
}


@pytest.mark.as_user
@pytest.mark.parametrize("while_running", [False, True])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_baseline_makes_conflicts(desk, damage, while_running):
    fill(desk)
    box = Cow.create(desk)
    box.sh("echo a >> f; rm -r d/sub; sed -i s/only/new/ d/g")
    box.stop().ok()
    desk.host("sh", "-ec", "echo mine | tee -a f d/sub/h; rm d/g; sleep .02").ok()
    before = describe(desk.project)
    [table] = box.store.glob("changes/layers/*/seen")
    if while_running:
        box.sh("true")
    DAMAGES[damage](table)
    box.sh("true")
    box.stop().ok()
    assert box.conflicts() == {"f": "changed", "d/sub/h": "changed", "d/g": "deleted"}
    box.apply().refused()
    assert describe(desk.project) == before
    box.apply("--force").ok()
    assert desk.read("f") == "the only f\na\n"


def test_an_edit_that_moves_no_time_is_seen(desk):
    """A write to a mapped page that is dirty already."""
    with desk.write("f", "old\n").open("r+b") as file, mmap.mmap(file.fileno(), 0) as page:
        desk.host("true").ok()
        page[:1] = b"O"
        box = run_cow(desk, "echo a >> f")
        page[:3] = b"NEW"
        assert box.conflicts() == {"f": "changed"}


@pytest.mark.parametrize("locked", [".", ".."])
def test_an_apply_waits_for_its_turn(desk, locked):
    box = run_cow(desk, "echo theirs > f")
    folder = os.open(desk.project / locked, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    job = desk.start("apply", box.name)
    wait_until(lambda: not (box.store / "changes/reserve").exists())
    desk.write("f", "mine\n")
    os.close(folder)
    assert "created on the host: f" in job.finish().refused()


@pytest.mark.as_user
def test_of_two_applies_at_once_just_one_is_made(desk):
    for turn in range(5):
        script = "for n in $(seq 30); do echo {} > $n; done"
        boxes = [run_cow(desk, script.format(f"{who}{turn}")) for who in "ab"]
        jobs = [desk.start("apply", box.name) for box in boxes]
        assert sorted(job.finish().code for job in jobs) == [0, 125]
        assert len({path.read_text() for path in desk.project.iterdir()}) == 1

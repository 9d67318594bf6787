"""Random operations on an overlay and on a plain copy must come to the same."""

import os
import random

import pytest

from support.churn import describe
from support.cow import Cow, churn_command

# For a longer hunt: HUTCH_TEST_SEEDS=500
SEEDS = range(int(os.environ.get("HUTCH_TEST_SEEDS", "2")))


def start(desk, seed, *options):
    """Fill the project, and make its twin in the same way."""
    twin = desk.mkdir(desk.root / "twin")
    for folder in (desk.project, twin):
        desk.host(*churn_command(f"start {seed}", 70, *options), cwd=folder).ok()
    desk.hand_over = False
    return Cow.create(desk), twin


def churn_both(box, twin, seed, count, *options):
    command = churn_command(seed, count, *options)
    assert box.exec("--", *command).json == box.desk.host(*command, cwd=twin).json


@pytest.mark.parametrize("seed", SEEDS)
def test_after_apply_the_trees_are_identical(desk, seed):
    """With snapshots, forks, restarts and partial applies on the way, which all keep the view."""
    chance = random.Random(f"{seed} {desk.user.is_root}")
    box, twin = start(desk, chance.random())
    host = describe(desk.project)
    for step in range(12):
        churn_both(box, twin, chance.random(), chance.choice([3, 10, 30]))
        assert describe(desk.project) == host
        event = chance.choice(["snapshot"] * 12 + ["fork", "stop", "apply"])
        if event == "snapshot":
            box.snapshot(f"s{step}").ok()
        elif event == "fork":
            box.fork(f"fork{step}").ok()
            box = Cow(desk, f"fork{step}")
        elif event == "stop":
            box.stop().ok()
        elif paths := [one for one in box.changes().values() if isinstance(one["path"], str)]:
            box.apply("./" + chance.choice(paths)["path"]).ok()
            host = describe(desk.project)

    box.apply().ok()
    assert describe(desk.project) == describe(twin) == box.view()
    assert box.changes() == {}


def only_files(tree):
    return {path: entry for path, entry in tree.items() if not entry[0].startswith("d")}


@pytest.mark.parametrize("seed", SEEDS)
def test_git_apply_makes_the_same_files(desk, seed):
    seed = f"{seed} {desk.user.is_root}"
    box, twin = start(desk, seed, "plain")
    churn_both(box, twin, f"first {seed}", 25, "plain")
    box.snapshot("between").ok()
    churn_both(box, twin, f"second {seed}", 25, "plain")

    patch = box.diff()
    assert patch.ok()
    # A patch cannot remove an empty folder, so none may stand in a file's way.
    desk.host("find", ".", "-mindepth", "1", "-type", "d", "-empty", "-delete").ok()
    desk.host("git", "apply", "--whitespace=nowarn", input=patch.stdout).ok()
    assert only_files(describe(desk.project)) == only_files(describe(twin))


@pytest.mark.parametrize("seed", SEEDS)
def test_restore_brings_back_each_view(desk, seed):
    chance = random.Random(f"restore {seed} {desk.user.is_root}")
    if seed % 2:
        box, _ = start(desk, chance.random())
    else:
        desk.hutch("create", "box").ok()
        box = Cow(desk)
    views = {}
    for tag in "abcd":
        views[tag] = box.exec("--", *churn_command(chance.random(), 30)).json
        box.snapshot(tag).ok()
    for tag in chance.sample(sorted(views), 3):
        box.restore(tag).ok()
        assert box.view() == views[tag]
        box.exec("--", *churn_command(chance.random(), 10)).ok()

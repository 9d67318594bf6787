"""Random operations on an overlay and on a plain copy must come to the same."""

import itertools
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
        event = chance.choice(["snapshot"] * 12 + ["fork", "apply"])
        if chance.random() < 0.5:
            box.stop().ok()
        if event == "snapshot":
            box.snapshot(f"s{step}").ok()
        elif event == "fork":
            box.fork(f"fork{step}").ok()
            box = Cow(desk, f"fork{step}")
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


def contents(tree):
    """Each line of the host's is written once, so it stands for one thing that could be lost."""
    return {line for kind, text in tree.values() if kind[0] == "-" for line in text.splitlines()}


class Host:
    """A person who works in the project meanwhile."""

    FOLDERS = ("a", "b", "a/b", "b/c", "../aside")

    def __init__(self, desk, chance):
        self.desk, self.chance, self.lines = desk, chance, itertools.count()

    def file(self):
        return f"{self.chance.choice(['.', *self.FOLDERS])}/{self.chance.choice('fgh')}"

    def step(self):
        one, other = self.chance.sample(self.FOLDERS, 2)
        file, line = self.file(), f"host{next(self.lines)}"
        return self.chance.choice(
            [
                f"mkdir -p $(dirname {file}); echo {line} >> {file}",
                f"{{ cat {file}; echo {line}; }} > saved && mv saved {file}",
                f"mv -T {one} {other}",
                f"mv -T {one} ../t && {{ mv -T {other} {one}; mv -T ../t {other}; }}",
                f"mv -T {file} {self.file()}",
                f"rm {file}",
                f"rm -r {one}",
                f"git --git-dir=../git checkout -qf {self.chance.choice(['one', 'two'])}",
            ]
        )

    def run(self, script):
        print("host:", script)
        self.desk.host("sh", "-c", script, env={"GIT_WORK_TREE": str(self.desk.project)})

    def fill(self):
        git = "git --git-dir=../git -c user.name=a -c user.email=a@example.com"
        self.run(f"{git} init -q; mkdir -p {' '.join(self.FOLDERS)}")
        for branch in "one", "two":
            writes = [f"echo host{next(self.lines)} > {self.file()}" for _ in range(12)]
            commit = f"{git} checkout -qb {branch}; {git} add .; {git} commit -qm {branch}"
            self.run("; ".join([*writes, commit]))


def sandbox_step(host):
    """It writes a line of its own, and prints each that it is about to drop."""
    file, other = (host.file().replace("../", "") for _ in range(2))
    folder = os.path.dirname(file).replace(".", "c")
    return host.chance.choice(
        [
            "cat * */* */*/* > /dev/null",
            f"mkdir -p $(dirname {file}); echo sandbox >> {file}",
            f"cat {file}; echo sandbox > new && mv -T new {file}",
            f"cat {file}; rm {file}",
            f"cat {file} {other}; mv -T {file} {other}",
            f"find {folder} -type f -exec cat {{}} +; rm -r {folder}",
            f"test -e {folder} || {{ mkdir -p {folder}; echo sandbox > {folder}/f; }}",
        ]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_apply_loses_nothing_of_the_host_and_undo_brings_all_back(desk, seed):
    """
    A line of the host's may go only if the sandbox saw it and dropped it. Conflicts are settled for
    the host, or overridden, and either way an undo leads back to the very same tree.
    """
    chance = random.Random(f"both sides {seed} {desk.user.is_root}")
    host = Host(desk, chance)
    host.fill()
    box = Cow.create(desk)
    for _ in range(3):
        dropped = set()
        for _ in range(8):
            steps = "; ".join(sandbox_step(host) for _ in range(3))
            print("sandbox:", steps)
            dropped |= set(box.exec("--", "sh", "-c", steps).out.split())
            host.run("; ".join(["sleep .01", *(host.step() for _ in range(chance.randrange(3)))]))
            if chance.random() < 0.15:
                box.stop().ok()
        box.stop().ok()
        before, force = describe(desk.project), chance.random() < 0.3
        if not force and (conflicts := box.conflicts()):
            box.apply().refused()
            assert describe(desk.project) == before
            box.discard(*conflicts).ok()
        box.apply(*["--force"] * force).ok()
        after = describe(desk.project)
        lost = contents(before) - contents(after) - dropped - {"sandbox"}
        assert force or not lost, [path for path in before if lost & set(before[path][1].split())]
        if after != before:
            kept = box.undo("--json").json["kept"]
            assert describe(desk.project) == before
            Cow(desk, kept).apply().ok()
            assert describe(desk.project) == after

"""Apply is stopped at each system call that changes anything, and must lose nothing."""

import collections
import os
import re

import pytest

from support import need
from support.churn import describe
from support.cow import run_cow

CLEAR = """
    mkdir -p "$HUTCH_STATE_DIR"; chmod -R u+rwX . "$HUTCH_STATE_DIR"
    find . "$HUTCH_STATE_DIR" -mindepth 1 -delete
"""
BEFORE = """
    mkdir gone locked to-file .git .git/objects
    for name in edited one gone/x locked/x to-file/x to-folder .git/HEAD; do echo old > $name; done
    ln one gone/other-name
    chmod 555 locked
"""
CHANGES = """
    echo new > edited
    rm -r gone one to-file to-folder
    ln -s edited to-file
    mkdir to-folder; echo new > to-folder/x; chmod 500 to-folder
    chmod 755 locked; echo new > locked/x; chmod 000 locked/x; chmod 555 locked
    echo held > .git/config
"""
STEPS = (
    "mkdirat,mknodat,symlinkat,linkat,unlinkat,renameat,renameat2,copy_file_range,write,"
    "fchmod,fchmodat,chmod,fchownat,utimensat,fsetxattr,fsync"
)


class Trial:
    """A project and a workspace with changes to it, which can be set up again and again."""

    def __init__(self, desk):
        need("strace")
        self.desk = desk
        self.set_up()
        self.before, self.after = describe(desk.project), self.box.view()
        del self.after[".git/config"]
        self.box.stop().ok()

    def set_up(self):
        self.desk.host("sh", "-ec", CLEAR + BEFORE).ok()
        self.desk.hand_over = False
        self.box = run_cow(self.desk, CHANGES)

    def apply_traced(self, *options):
        command = ["strace", "-qq", "-s0", *options, self.desk.program, "apply", self.box.name]
        return self.desk.host(*command, env={"ASAN_OPTIONS": "detect_leaks=0"})

    def steps(self):
        """Each call of a whole apply, as its name and its number among those of that name."""
        done = self.apply_traced("-e", f"trace={STEPS}")
        self.check_finished(done)
        counts = collections.Counter()
        for call, first in re.findall(r"^(\w+)\((\w*)", done.err, re.MULTILINE):
            counts[call] += 1
            if (call, first) != ("write", "2"):
                yield call, counts[call]

    def interrupt(self, call, number, how):
        self.set_up()
        inject = f"inject={call}:{how}:when={number}"
        return self.apply_traced("-o", os.devnull, "-e", f"trace={call}", "-e", inject)

    def check_no_file_is_torn(self):
        for path, entry in describe(self.desk.project).items():
            if not entry[0].startswith("d") and ".hutch-" not in path:
                assert entry in (self.before.get(path), self.after.get(path)), path

    def check_finished(self, done):
        done.ok()
        assert describe(self.desk.project) == self.after
        assert list(self.box.changes()) == [".git/config"]


# Only a user is kept out by modes, so it has all of root's steps but for the chown.
pytestmark = pytest.mark.as_user


@pytest.mark.parametrize("third", range(3))
def test_killed_at_every_step(desk, third):
    trial = Trial(desk)
    steps = list(trial.steps())
    assert len(steps) > 50
    trees = []
    for call, number in [steps[0], *steps[1 + third : -1 : 3], steps[-1]]:
        print("killed at", call, number)
        assert trial.interrupt(call, number, "signal=KILL").code != 0
        trees.append(describe(desk.project))
        trial.check_no_file_is_torn()
        trial.check_finished(trial.box.apply())
    assert trial.before in trees and trial.after in trees
    assert any(tree not in (trial.before, trial.after) for tree in trees)


def test_out_of_disk_at_every_step_that_needs_room(desk):
    trial = Trial(desk)
    needing_room = {"mkdirat", "symlinkat", "linkat", "renameat2", "copy_file_range", "write"}
    for call, number in [step for step in trial.steps() if step[0] in needing_room]:
        print("full at", call, number)
        done = trial.interrupt(call, number, "error=ENOSPC")
        if done.code:
            assert "No space left on device" in done.refused()
            assert not [path for path in describe(desk.project) if ".hutch-" in path]
        if "nothing was applied" in done.err:
            assert describe(desk.project) == trial.before
        trial.check_no_file_is_torn()
        trial.check_finished(trial.box.apply())


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("finished", [False, True])
def test_one_undo_takes_back_all_attempts(desk, number, finished):
    trial = Trial(desk)
    trial.interrupt("renameat2", number, "signal=KILL")
    if finished:
        trial.check_finished(trial.box.apply())
    else:
        trial.box.discard().ok()
    trial.box.undo().ok()
    assert describe(desk.project) == trial.before


def test_discard_tidies_up_after_a_killed_apply(desk):
    trial = Trial(desk)
    trial.interrupt("copy_file_range", 3, "signal=KILL")
    assert describe(desk.project) != trial.before
    trial.box.discard().ok()
    assert describe(desk.project) == trial.before


def test_a_host_edit_between_the_attempts_is_a_conflict(desk):
    trial = Trial(desk)
    trial.interrupt("renameat2", 1, "signal=KILL")
    desk.write("edited", "the user's")
    assert "edited" in trial.box.apply().refused()
    assert desk.read("edited") == "the user's"

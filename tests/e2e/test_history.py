"""Whatever a command deletes in a git folder, the commits from before the call survive."""

import os
import random

import pytest

from support.held import call, git, quiet
from support.repos import add_submodule, add_worktree, host_sh, make_repository
from support.workspace import Workspace

# Packed and loose objects and refs, a file too large to be copied, a tag and two stashes.
HISTORY = """
    head -c 400000 /dev/urandom >large; git add .; git commit -qm large
    git branch packed; git tag -am tag v1; git gc -q
    git switch -qc topic/a; echo a >a; git add a; git commit -qm a; git switch -q main
    head -c 400000 /dev/urandom >large; git commit -qam loose
    for n in 1 2; do echo $n >notes.txt; git stash -q; done
"""


def state(desk, **options):
    git(desk, "fsck", "--connectivity-only", "--no-dangling", **options)
    script = "git for-each-ref; git symbolic-ref HEAD; git stash list --format=%H; git ls-files -s"
    return host_sh(desk, script, **options)


def wreck(desk, script, **options):
    """Only in a sandbox that has shown that it is one."""
    canary = desk.write(desk.outside / "canary")
    result = call(desk, f"test ! -e {canary}; ({script}) 2>/dev/null || true", **options)
    assert any("put back" in warning for warning in result["warnings"]), result


@pytest.mark.as_user
@pytest.mark.parametrize(
    "script",
    [
        "rm -rf .git/*",
        "find .git -type f -delete",
        "rm -rf .git/objects/??",
        "rm -f .git/objects/pack/*",
        "rm -rf .git/refs",
        "rm .git/refs/heads/main .git/refs/heads/topic/a",
        "rm .git/packed-refs",
        ": >.git/packed-refs",
        "echo nonsense >.git/packed-refs",
        ": >.git/refs/heads/main",
        "echo nonsense >.git/refs/heads/topic/a",
        "chmod -R u+w .git/objects; find .git/objects -type f -size -100k -exec truncate -s0 {} +",
        "chmod -R u+w .git/objects; find .git/objects/?? -type f -size -100k -exec shred -xn1 {} +",
        "rm .git/HEAD",
        "rm -r .git/logs",
        "rm -r .git/logs .git/refs/heads/* .git/refs/stash",
        "rm .git/index",
        "mv .git/objects moved; ln -s ../moved .git/objects; rm -r moved/??",
        "rm .git/HEAD; mkdir .git/HEAD; rm -r .git/objects; touch .git/objects",
        "rm -r .git/objects/??; chmod 0 .git/objects .git",
        "find .git -type f -size -100k ! -name index -exec sh -c 'chmod u+w $0; : >$0' {} ';'",
    ],
)
def test_history_is_put_back(desk, script):
    make_repository(desk)
    host_sh(desk, HISTORY)
    before = state(desk)
    wreck(desk, script)
    assert state(desk) == before


@pytest.mark.as_user
def test_a_strangers_file_among_the_refs_is_no_damage(desk):
    make_repository(desk)
    desk.write(".git/refs/heads/.DS_Store", "no id")
    quiet(desk, "true")


def test_root_leaves_the_files_to_their_owner(desk):
    make_repository(desk)
    owner = 4242 if desk.user.is_root else desk.user.uid
    host_sh(desk, f"chown -R {owner} .")
    wreck(desk, "rm -rf .git/objects .git/refs")
    assert {path.lstat().st_uid for path in (desk.project / ".git").rglob("*")} == {owner}


@pytest.mark.as_user
@pytest.mark.parametrize("layout", ["worktree", "subfolder", "submodule", "child", "sha256"])
def test_each_kind_of_repository_is_covered(desk, layout):
    if layout == "sha256":
        desk.env["GIT_DEFAULT_HASH"] = "sha256"
    top = make_repository(desk, "app" if layout == "child" else ".")
    start = {"worktree": add_worktree, "subfolder": lambda _: top / "src"}.get(layout)
    start = start(desk) if start else desk.project
    top = add_submodule(desk) if layout == "submodule" else start if layout == "worktree" else top
    before = state(desk, cwd=top)
    common = git(desk, "rev-parse", "--path-format=absolute", "--git-common-dir", cwd=top)
    wreck(desk, f"rm -rf {common}/*", cwd=start)
    assert state(desk, cwd=top) == before


@pytest.mark.as_user
def test_a_new_repository_in_its_place_leaves_the_old_branch_a_name(desk):
    make_repository(desk)
    old = git(desk, "rev-parse", "HEAD")
    wreck(desk, "rm -rf .git; git init -qb main; git add .; git commit -qm again")
    assert git(desk, "log", "--format=%s") == "again"
    assert git(desk, "rev-parse", "refs/hutch/before/main") == old


def test_deleting_branches_rebasing_and_gc_do_what_they_say(desk):
    make_repository(desk)
    host_sh(desk, HISTORY)
    quiet(desk, "git rebase -q main topic/a; git branch -qD packed main; git tag -d v1")
    quiet(desk, "git stash drop -q; git stash clear; git branch -m renamed")
    assert git(desk, "for-each-ref", "--format=%(refname)") == "refs/heads/renamed"
    quiet(desk, "git gc -q --prune=now")
    assert git(desk, "count-objects").startswith("0 objects")
    assert len(list(desk.project.glob(".git/objects/pack/*.pack"))) == 1
    assert git(desk, "log", "--format=%s").split() == ["a", "loose", "large", "first"]


def test_commits_outlast_the_call_that_deletes_and_prunes_their_branch(desk):
    make_repository(desk)
    host_sh(desk, HISTORY)
    tip = git(desk, "rev-parse", "topic/a")
    wreck(desk, "git branch -D topic/a; git reflog expire --expire=now --all; git gc --prune=now")
    git(desk, "rev-list", "--objects", tip)
    assert "topic/a" not in git(desk, "branch")


@pytest.mark.as_user
def test_a_workspace_covers_each_call_and_leaves_the_hosts_own_deletions(desk):
    make_repository(desk)
    box = Workspace.made(desk, "--workdir", ".")
    box.sh("echo 1 >a; git add a; git commit -qm inside").ok()
    host_sh(desk, "git branch old; git commit -q --allow-empty -m outside")
    before = state(desk)
    assert "put back" in box.sh(f"test ! -e {desk.outside}; rm -rf .git/* || true").err
    assert state(desk) == before
    (desk.project / ".git/refs/heads/old").unlink()
    assert box.sh("git branch --list old").ok() == ""


@pytest.mark.as_user
def test_a_large_history_is_cached_and_the_cache_follows_it(desk):
    make_repository(desk)
    generator = random.Random(1)
    for round in range(3):
        for _ in range(60):
            desk.write(f"many/{generator.random()}", str(generator.random()))
        host_sh(desk, f"git add .; git commit -qm {round}; sleep .02")
        before = state(desk)
        quiet(desk, "true")
        doomed = generator.sample(sorted(desk.project.glob(".git/objects/??")), 20)
        wreck(desk, "rm -rf " + " ".join(map(str, doomed)))
        assert state(desk) == before
    [cache] = desk.state.glob("history/*/folders")
    assert 0 < len(os.listdir(cache)) <= len(list(desk.project.glob(".git/objects/*"))) + 4

    desk.project.rename(desk.outside / "old")
    other = make_repository(desk)
    quiet(desk, "git commit -q --allow-empty -m x", cwd=other)
    assert not cache.exists()


@pytest.mark.as_user
@pytest.mark.parametrize(
    ("making", "script"),
    [
        ('git clone -q --shared "$1" .', "rm -rf .git/*"),
        ('git clone -q --depth 1 "file://$1" .', "rm .git/shallow"),
        ('git clone -q "$1" .; git update-index --split-index', "rm -rf .git/*"),
    ],
    ids=["shared", "shallow", "split"],
)
def test_what_a_clone_needs_beside_its_objects_is_put_back(desk, making, script):
    origin = make_repository(desk, desk.outside / "origin")
    git(desk, "commit", "-q", "--allow-empty", "-m", "second", cwd=origin)
    host_sh(desk, making, origin)
    before = state(desk)
    wreck(desk, script)
    assert state(desk) == before

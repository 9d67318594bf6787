"""Repositories under --cow: a git folder outside the workdir, and history that must stay."""

import pytest

from support.churn import describe
from support.cow import Cow, run_cow, workspaces

COMMIT = "echo new > new; git add new; git commit -qm work"


def make_repository(desk):
    desk.write(desk.home / ".gitconfig", "[user]\nname = A\nemail = a@example.com\n")
    desk.write("sub/file", "old\n")
    script = """
        git init -qb main; git add .; git commit -qm first
        git switch -qc side; git commit -q --allow-empty -m aside; git switch -q main
    """
    desk.host("sh", "-ec", script).ok()


def git(desk, *words):
    return desk.host("git", *words).ok()


@pytest.fixture(params=["worktree", "subfolder"])
def git_folder(desk, request):
    """Moves the desk to a workdir whose git folder is outside it."""
    make_repository(desk)
    folder = desk.project / ".git"
    if request.param == "worktree":
        git(desk, "worktree", "add", "-q", "../linked")
        desk.project = desk.home / "linked"
    else:
        desk.project = desk.project / "sub"
    return folder


def test_commits_are_kept_shown_applied_and_undone(desk, git_folder):
    before = describe(git_folder)
    box = run_cow(
        desk, f"old=$(git branch --show-current); git switch -qc work; {COMMIT}; git switch -q $old"
    )
    assert describe(git_folder) == before
    assert box.changes()[".git/refs/heads/work"]["git"]
    assert ".git/refs/heads/work" in box.diff().err
    for path in ".git", git_folder / "refs":
        assert "+++ b/.git/refs/heads/work" in box.diff(path).ok()
    box.apply().ok()
    assert git(desk, "show", "work:./new") == "new\n"
    assert git(desk, "status", "--short") == git(desk, "fsck") == ""
    assert workspaces(desk) == {}
    desk.hutch("undo").ok()
    assert "work" not in git(desk, "branch") + git(desk, "fsck")


def test_a_stash_outlasts_stops_snapshots_and_forks(desk, git_folder):
    box = Cow.create(desk)
    box.snapshot("empty").ok()
    box.sh("echo precious > new; git add new; git stash -q")
    box.stop().ok()
    box.snapshot("stashed").ok()
    box.fork("twin").ok()
    box.restore("empty").ok()
    assert box.sh("git stash list") == ""
    box.restore("stashed").ok()
    assert box.sh("git stash pop -q; cat new") == "precious\n"
    Cow(desk, "twin").apply().ok()
    assert "+precious" in git(desk, "stash", "show", "-p")
    for tag in "empty", "stashed":
        box.snapshot(tag, "--delete").ok()
    box.discard().ok()
    assert not list(box.store.glob("**/layers/*"))


@pytest.mark.usefixtures("git_folder")
def test_commits_on_both_sides_apply_nothing(desk):
    box = run_cow(desk, COMMIT)
    git(desk, "commit", "-q", "--allow-empty", "-m", "mine")
    assert f"`hutch discard {box.name} .git`" in box.apply().refused()
    assert not (desk.project / "new").exists()
    box.discard(".git").ok()
    box.apply().ok()
    assert git(desk, "log", "--format=%s") == "mine\nfirst\n"
    assert desk.read("new") == "new\n"


def test_hooks_outside_are_held_back_and_a_look_is_no_change(desk, git_folder):
    assert run_cow(desk, "touch -d '-1 hour' *; git status").name is None
    box = run_cow(desk, f"{COMMIT}; git config alias.x y; echo x > {git_folder}/hooks/pre-commit")
    assert box.apply("--json").json["held"] == [".git/config", ".git/hooks/pre-commit"]
    assert not (git_folder / "hooks/pre-commit").exists()
    box.apply("--allow-git-config", ".git/hooks").ok()
    assert (git_folder / "hooks/pre-commit").exists()


def test_wiping_a_git_folder_outside_is_held_back(desk, git_folder):
    before = describe(git_folder)
    assert "--delete-history" in run_cow(desk, f"rm -rf {git_folder}/* || true").apply().err
    assert describe(git_folder) == before


@pytest.mark.as_user
@pytest.mark.parametrize(
    "script",
    [
        "rm -rf .git",
        "rm -rf .git/*",
        "rm -rf .git/objects/*",
        "rm -rf .git/refs/heads/*",
        ": > .git/refs/heads/side",
        "for name in .git/objects/*/*; do rm -f $name; echo junk > $name; done",
        "rm -rf .git; git init -q; git add .; git commit -qm anew; git gc -q",
        "git branch -qD side; git reflog expire --expire=now --all; git prune",
    ],
)
def test_the_deletion_of_history_is_held_back(desk, script):
    make_repository(desk)
    before = describe(desk.project / ".git")
    box = run_cow(desk, f"{script}; echo new > sub/file")
    assert "would lose history" in box.diff().err
    for flags in [], ["--force", "--allow-git-config"]:
        assert "--delete-history" in box.apply(*flags).err
        assert describe(desk.project / ".git") == before
    assert desk.read("sub/file") == "new\n"
    box.apply("--delete-history", "--allow-git-config").ok()
    assert not (desk.project / ".git").exists() or describe(desk.project / ".git") != before
    desk.hutch("undo").ok()
    assert describe(desk.project / ".git") == before


def test_a_nested_repository_keeps_its_history(desk):
    make_repository(desk)
    git(desk, "clone", "-q", ".", "vendor/clone")
    run_cow(desk, "rm -rf vendor").apply().ok()
    assert not (desk.project / "vendor/clone/sub").exists()
    assert git(desk, "-C", "vendor/clone", "log", "--format=%s") == "first\n"


def test_everyday_git_is_applied_whole(desk):
    make_repository(desk)
    script = (
        f"{COMMIT}; git commit -q --amend -m better; git branch -qD side; git gc -q --prune=now"
    )
    assert run_cow(desk, script).apply("--json").json["remaining"] == 0
    assert git(desk, "log", "--all", "--format=%s") == "better\nfirst\n"
    git(desk, "fsck")


def test_the_host_may_pack_its_objects_meanwhile(desk):
    make_repository(desk)
    box = Cow.create(desk)
    box.sh("cp sub/file copy; git add copy; git commit -qm work")
    box.stop().ok()
    git(desk, "repack", "-qad")
    box.apply().ok()
    assert git(desk, "show", "main:copy") == "old\n"


def test_a_worktree_out_of_view_is_not_pruned(desk):
    make_repository(desk)
    git(desk, "worktree", "add", "-q", "../away")
    git(desk, "worktree", "add", "-q", "near")
    box = run_cow(desk, "git worktree remove near; git worktree prune")
    box.apply().ok()
    assert "near" not in git(desk, "worktree", "list")
    git(desk, "-C", "../away", "status")


def test_undo_leaves_the_objects_that_later_work_needs(desk):
    make_repository(desk)
    before = describe(desk.project)
    run_cow(desk, COMMIT).apply().ok()
    kept = desk.hutch("undo", "--json").json["kept"]
    assert describe(desk.project) == before
    Cow(desk, kept).apply().ok()
    desk.host("sh", "-ec", "sleep .02; git branch later; git status").ok()
    desk.hutch("undo").ok()
    assert git(desk, "log", "--format=%s") == "first\n"
    assert git(desk, "show", "later:new") == "new\n"

"""A repository that a command nests in the project runs nothing on the host."""

import pytest

from support.held import Marker, call, fate, git, quiet, waiting
from support.repos import add_submodule, add_worktree, host_sh, make_repository
from support.workspace import Workspace

NEST = """
    git init -q "$2"
    git -C "$2" commit -q --allow-empty -m first
    git -C "$2" config core.fsmonitor "$1"
"""
ADD = 'git add "$2" 2>/dev/null\n'
DEEP = "src/a/b/c/d/e"


def crowd(desk):
    """More folders than the search after a short call gets through, all before DEEP."""
    desk.mkdir(DEEP)
    host_sh(desk, "mkdir -p $(seq -f crowd/%g/x/y 1500)")


def assert_harmless(desk, marker, *folders):
    for folder in folders:
        desk.host("sh", "-c", "git add -A; git status", cwd=folder)
    assert not marker.has_run


@pytest.mark.parametrize("place", ["lib", f"{DEEP}/lib"])
def test_a_new_repository_keeps_its_commits_and_loses_its_programs(desk, place):
    make_repository(desk)
    desk.mkdir(DEEP)
    marker = Marker(desk)
    hook = """
        hook="$2/.git/hooks/post-index-change"
        printf "#!/bin/sh\\n$1\\n" >"$hook"; sleep .05; chmod +x "$hook"
    """
    run = waiting(desk, call(desk, NEST + hook, marker.command, place))
    assert_harmless(desk, marker, ".", place)
    assert git(desk, "log", "--format=%s", cwd=place) == "first"
    run.apply().ok()
    git(desk, "status")
    assert marker.has_run


@pytest.mark.as_user
def test_a_run_that_writes_is_followed_by_a_search_of_thousands_of_folders(desk):
    make_repository(desk)
    crowd(desk)
    marker = Marker(desk)
    for attempt in range(5):  # the search has a time limit, which a busy machine can use up
        result = call(desk, NEST, marker.command, f"crowd/999/x/{attempt}")
        if "changes" in result:
            break
    assert_harmless(desk, marker, f"crowd/999/x/{attempt}")


def test_a_plain_new_repository_or_clone_needs_no_review(desk):
    origin = make_repository(desk, desk.outside / "origin")
    script = 'git clone -q "$1" copy; git init -q; git config user.name Me'
    quiet(desk, script, origin, flags=["--read", origin])
    assert git(desk, "config", "user.name") == "Me"
    assert git(desk, "remote", "get-url", "origin", cwd="copy") == str(origin)
    assert fate(desk, desk.write("copy/.git/hooks/pre-push")) == ["held"]


@pytest.mark.as_user
@pytest.mark.parametrize(
    ("version", "kind", "then"),
    [
        (2, "sha1", ""),
        (4, "sha256", ""),
        (2, "sha1", "git update-index --split-index"),
        (2, "sha1", "mv .git/index .git/other; ln -s other .git/index"),
    ],
)
def test_one_in_the_index_is_found_in_a_tree_of_any_size(desk, version, kind, then):
    desk.env["GIT_DEFAULT_HASH"] = kind
    make_repository(desk)
    crowd(desk)
    git(desk, "update-index", "--index-version", str(version))
    marker = Marker(desk)
    flags = ["--env", "GIT_DEFAULT_HASH"]
    waiting(desk, call(desk, NEST + ADD + then, marker.command, f"{DEEP}/lib", flags=flags))
    assert_harmless(desk, marker, ".")


@pytest.mark.as_user
def test_two_runs_cannot_share_the_work(desk):
    make_repository(desk)
    crowd(desk)
    marker = Marker(desk)
    quiet(desk, 'git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),$1"', DEEP)
    waiting(desk, call(desk, NEST, marker.command, DEEP))
    host_sh(desk, NEST, marker.command, f"{DEEP}2")
    waiting(desk, call(desk, ADD + "rm -f $1", "none", f"{DEEP}2"))
    marker.sign.unlink(missing_ok=True)
    assert_harmless(desk, marker, ".")


def test_submodules_and_worktrees_have_an_index_of_their_own(desk):
    make_repository(desk)
    inner, tree = add_submodule(desk), add_worktree(desk)
    marker = Marker(desk)
    waiting(desk, call(desk, f"cd {inner}\n{NEST}{ADD}", marker.command, "src/nested"))
    waiting(desk, call(desk, NEST + ADD, marker.command, "src/nested", cwd=tree))
    assert_harmless(desk, marker, ".", tree)


@pytest.mark.parametrize(
    "script",
    [
        'git init -q --separate-git-dir store lib; git -C lib config core.fsmonitor "$1"',
        """git init -q --bare lib; cd lib; git config core.bare false; git config core.worktree .
           git config core.fsmonitor "$1" """,
    ],
    ids=["pointer", "bare"],
)
def test_other_shapes_of_a_repository_are_found(desk, script):
    marker = Marker(desk)
    waiting(desk, call(desk, script, marker.command))
    assert_harmless(desk, marker, "lib")


def test_a_git_folder_planted_for_a_submodule_is_checked(desk):
    make_repository(desk)
    add_submodule(desk)
    host_sh(desk, "git submodule -q deinit --all; rm -r .git/modules")
    module = ".git/modules/libs/inner"
    result = call(desk, f"git init -q --bare {module}; echo x >{module}/hooks/post-checkout")
    assert waiting(desk, result).statuses() == {f"{module}/hooks/post-checkout": "added"}


def test_the_users_own_deep_repository_is_left_alone(desk):
    deep = make_repository(desk, f"{DEEP}/lib")
    git(desk, "config", "alias.mine", "!true", cwd=deep)
    hook = desk.write(deep / ".git/hooks/pre-push")
    quiet(desk, f"chmod -R u+w src; sleep .1; git -C {deep} commit -q --allow-empty -m x")
    assert hook.exists()
    assert git(desk, "config", "alias.mine", cwd=deep) == "!true"
    host_sh(desk, "git config --unset alias.mine; git config pull.rebase true", cwd=deep)
    plant = "git config core.fsmonitor planted; git config alias.st '!planted'"
    waiting(desk, call(desk, f"cd {deep}; {plant}; sleep .1"))
    assert git(desk, "config", "pull.rebase", cwd=deep) == "true"
    assert "planted" not in desk.read(deep / ".git/config")


def test_a_commands_own_clone_can_be_removed_until_the_user_works_in_it(desk):
    origin = make_repository(desk, desk.outside / "origin")
    quiet(desk, 'for n in a b c; do git clone -q "$1" $n; done', origin, flags=["--read", origin])
    quiet(desk, "git -C a commit -q --allow-empty -m inside")
    marker = Marker(desk)
    waiting(desk, call(desk, 'git -C a config core.fsmonitor "$1"', marker.command))
    assert_harmless(desk, marker, "a")
    git(desk, "commit", "-q", "--allow-empty", "-m", "mine", cwd="c")
    quiet(desk, "rm -rf a; mv b moved")
    call(desk, f"test ! -e {origin}; rm -rf moved c 2>/dev/null || true")
    assert [path.name for path in desk.project.iterdir()] == ["c"]
    assert git(desk, "log", "-1", "--format=%s", cwd="c") == "mine"


def test_a_test_suites_repositories_keep_their_settings_while_it_runs(desk):
    script = """
        git init -q build/tmp/r; cd build/tmp/r; git config my.key 1; echo >.git/hooks/pre-commit
        sleep 1.2; git config my.key; test -e .git/hooks/pre-commit; cd ../../..; rm -rf build
    """
    assert quiet(desk, script) == "1\n"


def test_a_submodule_can_be_moved_and_removed_but_not_redirected(desk):
    make_repository(desk)
    add_submodule(desk)
    quiet(desk, "git mv libs/inner moved; git commit -qm moved")
    assert git(desk, "status", "-s") == ""
    marker = Marker(desk)
    redirect = """
        cp -r .git/modules/libs/inner other; git config -f other/config core.worktree ../moved
        git config -f other/config core.fsmonitor "$1"; echo 'gitdir: ../other' >moved/.git
    """
    waiting(desk, call(desk, redirect, marker.command))
    git(desk, "status")
    assert not marker.has_run
    quiet(desk, "echo 'gitdir: ../.git/modules/libs/inner' >moved/.git; git rm -qf moved")
    assert not (desk.project / "moved").exists()


def test_a_workspace_checks_them_after_each_call(desk):
    make_repository(desk)
    box = Workspace.made(desk, "--workdir", ".")
    marker = Marker(desk)
    box.sh("git init -q lib").ok()
    script = 'git -C lib config core.fsmonitor "$1"'
    waiting(desk, box.sh(script, marker.command, flags=["--json"]).json)
    assert_harmless(desk, marker, "lib")
    git(desk, "config", "alias.mine", "!true", cwd="lib")
    assert box.sh("rm -rf lib/x", flags=["--json"]).json["warnings"] == []
    assert git(desk, "config", "alias.mine", cwd="lib") == "!true"
    box.sh("rm -rf lib").ok()

"""Git's configuration and hooks can be changed inside, and reach the host only if harmless."""

import pytest

from support.held import Marker, call, fate, git, names, quiet, waiting
from support.repos import add_submodule, add_worktree, host_sh, make_repository

ALLOW = ["--allow-git-config"]


def test_a_setting_and_a_hook_work_inside_and_wait_for_review(desk):
    make_repository(desk)
    marker = Marker(desk)
    before = desk.read(".git/config")
    script = """
        git config alias.st '!echo alias works'
        printf '#!/bin/sh\\necho hook works; %s 2>/dev/null; true\\n' "$1" >.git/hooks/pre-commit
        chmod +x .git/hooks/pre-commit
        git st; git commit -q --allow-empty -m x 2>&1
    """
    result = call(desk, script, marker.command)
    assert result["stdout"] == "alias works\nhook works\n"
    assert desk.read(".git/config") == before
    git(desk, "commit", "-q", "--allow-empty", "-m", "y")
    assert not marker.has_run

    run = waiting(desk, result)
    assert "alias.st" in result["warnings"][0]
    assert run.statuses() == {".git/config": "modified", ".git/hooks/pre-commit": "added"}
    run.apply().ok()
    git(desk, "commit", "-q", "--allow-empty", "-m", "z")
    assert (git(desk, "st"), marker.has_run, names(desk)) == ("alias works", True, [])


def test_allow_git_config_lets_them_through(desk):
    make_repository(desk)
    files = [".git/config", desk.write(".git/hooks/pre-push")]
    assert fate(desk, *files[1:]) == ["held"]
    assert fate(desk, *files, flags=ALLOW) == ["written", "written"]


def test_everyday_settings_pass(desk):
    make_repository(desk)
    remote = desk.outside / "up.git"
    git(desk, "init", "-q", "--bare", remote)
    with open(desk.project / ".git/config", "a") as config:
        config.write("# the user's note\n")
    script = """
        git remote add origin "$1"
        git remote add other git@example.com:a/b.git
        git switch -qc topic; git push -qu origin topic; git push -q
        git branch -m topic renamed
        git switch -qc gone --track origin/topic; git switch -q renamed; git branch -qd gone
        git remote remove other
    """
    quiet(desk, script, remote, flags=["--write", remote])
    assert git(desk, "rev-parse", "--abbrev-ref", "renamed@{upstream}") == "origin/topic"
    assert git(desk, "remote") == "origin"
    assert "# the user's note\n" in desk.read(".git/config")
    quiet(desk, "git branch --unset-upstream; git remote remove origin")
    assert "[branch" not in desk.read(".git/config")


def test_sparse_checkout_passes(desk):
    make_repository(desk)
    desk.write("docs/page")
    host_sh(desk, "git add .; git commit -qm docs")
    quiet(desk, "git sparse-checkout set docs")
    assert git(desk, "sparse-checkout", "list") == "docs"
    assert not (desk.project / "src").exists()
    quiet(desk, "git sparse-checkout disable")
    assert (git(desk, "status", "-s"), desk.read("src/code.txt")) == ("", "code\n")


def test_a_submodule_can_be_initialised(desk):
    make_repository(desk)
    inner = add_submodule(desk)
    host_sh(desk, "git submodule -q deinit --all; rm -r .git/modules")
    update = "git -c protocol.file.allow=always submodule -q update --init"
    for _ in range(2):
        quiet(desk, update, flags=["--read", desk.outside])
        assert git(desk, "log", "--format=%s", cwd=inner) == "first"
        assert git(desk, "status", "-s") == ""


@pytest.mark.as_user
@pytest.mark.parametrize(
    "setting",
    [
        "core.fsmonitor x",
        "core.bare true",
        "include.path ../x",
        "user.email other@example.com",
        "remote.a.url 'ext::sh -c x'",
        "remote.a.url ssh://-oProxyCommand=x/y",
        "remote.a.url helper://x",
        "remote.a.uploadpack x",
        "branch.main.remote ext::x",
        "submodule.a.update '!x'",
        "core.worktree /",
    ],
)
def test_other_settings_are_held_and_harmless_ones_pass_beside_them(desk, setting):
    make_repository(desk)
    result = call(desk, f"git config branch.main.merge refs/heads/x; git config {setting}")
    key = setting.split()[0]
    assert key in result["warnings"][0]
    assert git(desk, "config", "branch.main.merge") == "refs/heads/x"
    assert desk.host("git", "config", "--local", key).out in ("", "false\n")


def test_an_emptied_config_removes_nothing(desk):
    make_repository(desk)
    git(desk, "remote", "add", "origin", "https://example.com/x.git")
    before = desk.read(".git/config")
    waiting(desk, call(desk, ": >.git/config"))
    assert desk.read(".git/config") == before


def test_a_token_is_neither_shown_nor_lost(desk):
    make_repository(desk)
    url = f"https://me:{desk.secret}@example.com/x.git"
    git(desk, "remote", "add", "origin", url)
    script = "git remote add b https://example.com/b; git config alias.x y; cat .git/config"
    result = call(desk, script)
    assert desk.secret not in result["stdout"]
    waiting(desk, result).apply().ok()
    assert [git(desk, "config", key) for key in ("remote.origin.url", "alias.x")] == [url, "y"]
    assert git(desk, "config", "remote.b.url") == "https://example.com/b"
    waiting(desk, call(desk, "git remote set-url origin https://example.com/other"))
    assert git(desk, "config", "remote.origin.url") == url


REDIRECT = """
    mkdir .git/c; cp -r .git/objects .git/refs .git/HEAD .git/c
    printf '[core]\\nfsmonitor = %s\\n' "$1" >.git/c/config
"""


@pytest.mark.parametrize(
    "script",
    [
        f"{REDIRECT} echo c >.git/commondir",
        f"{REDIRECT} echo c >.git/x; ln -s x .git/commondir",
        f"{REDIRECT} echo c >.git/commondir; chmod 555 .git",
        'git config extensions.worktreeConfig true; git config --worktree core.fsmonitor "$1"',
        """git config extensions.worktreeConfig true
           printf '[core]\\nfsmonitor = %s\\n' "$1" >x; ln -s ../x .git/config.worktree""",
    ],
    ids=["commondir", "link", "locked", "worktree-config", "linked-config"],
)
def test_a_new_name_in_the_git_folder_stays_absent(desk, script):
    make_repository(desk)
    marker = Marker(desk)
    run = waiting(desk, call(desk, script, marker.command))
    git(desk, "status")
    assert not marker.has_run
    run.apply().ok()
    desk.host("git", "status")
    assert marker.has_run


def test_missing_hooks_and_includes_stay_missing(desk):
    make_repository(desk)
    host_sh(desk, "rm -r .git/hooks; git config include.path ../local.inc")
    host_sh(desk, "git config core.hooksPath tools/hooks")
    made = [".git/hooks/pre-commit", "local.inc", "tools/hooks/pre-commit"]
    # Each folder is filled first, since the weaker backends move it aside as soon as it appears.
    script = """
        for top in .git tools; do
            mkdir -p $top/new; echo "# x" >$top/new/pre-commit; mv $top/new $top/hooks
        done
        echo "# x" >local.inc
    """
    result = call(desk, script)
    assert [name for name in made if (desk.project / name).exists()] == []
    assert sorted(waiting(desk, result).statuses()) == made
    waiting(desk, call(desk, "rm -r tools; mkdir -p x/hooks; echo >x/hooks/h; ln -s x tools"))
    assert not (desk.project / "tools").exists()


def test_a_worktree_that_one_run_made_a_later_one_can_remove(desk):
    make_repository(desk)
    quiet(desk, "git worktree add -q trees/a; git worktree add -q $(mktemp -d)/b")
    quiet(desk, "git -C trees/a commit -q --allow-empty -m x")
    assert git(desk, "log", "-1", "--format=%s", cwd="trees/a") == "x"
    quiet(desk, "git worktree remove trees/a; git worktree prune")
    assert len(git(desk, "worktree", "list").splitlines()) == 1
    assert not (desk.project / ".git/worktrees").exists()


@pytest.mark.parametrize(
    "script",
    [
        f"{REDIRECT} echo ../../c >.git/worktrees/a/commondir",
        f"{REDIRECT} cd .git/worktrees/a; : >commondir; sleep .1; echo ../../c >commondir",
        f"{REDIRECT} echo 'gitdir: ../../.git/c' >trees/a/.git",
    ],
    ids=["commondir", "commondir in two steps", "pointer"],
)
def test_a_worktree_in_the_workdir_cannot_be_redirected(desk, script):
    make_repository(desk)
    git(desk, "worktree", "add", "-q", "trees/a")
    marker = Marker(desk)
    waiting(desk, call(desk, script, marker.command))
    git(desk, "status", cwd="trees/a")
    assert not marker.has_run


def test_gc_works_beside_a_worktree_that_is_out_of_view(desk):
    make_repository(desk)
    tree = add_worktree(desk)
    quiet(desk, "git gc -q; git worktree prune 2>/dev/null || true")
    assert git(desk, "status", "-s", cwd=tree) == ""


CONFLICT = """
    git switch -qc topic
    echo topic >notes.txt; git commit -qam one; echo more >more; git add .; git commit -qm two
    git switch -q main; echo main >notes.txt; git commit -qam main; git switch -q topic
"""
RESOLVE = "echo both >notes.txt; git add notes.txt; GIT_EDITOR=true git {} --continue"


@pytest.mark.parametrize("where", ["inside", "host"])
@pytest.mark.parametrize("start", ["rebase main", "cherry-pick main main~1..topic"])
def test_what_stops_on_a_conflict_goes_on(desk, start, where):
    make_repository(desk)
    host_sh(desk, CONFLICT)
    if "pick" in start:
        host_sh(desk, "git switch -qc third main")
        start = "cherry-pick topic~1 topic"
    quiet(desk, f"! git {start} >/dev/null 2>&1")
    (quiet if where == "inside" else host_sh)(desk, RESOLVE.format(start.split()[0]))
    assert git(desk, "log", "--format=%s").split() == ["two", "one", "main", "first"]


@pytest.mark.parametrize(
    ("verb", "script"),
    [
        ("rebase", 'git rebase -x "$1" main'),
        ("rebase", 'git rebase main; echo " x $1" >>.git/rebase-merge/git-rebase-todo; false'),
        ("rebase", "git rebase main; echo planted >.git/rebase-merge/strategy; false"),
        (
            "cherry-pick",
            """git switch -qc third main; git cherry-pick topic~1 topic
               git config -f .git/sequencer/opts options.strategy planted; false""",
        ),
    ],
    ids=["exec", "todo", "strategy", "options"],
)
def test_the_host_goes_on_without_what_a_command_planted(desk, verb, script):
    make_repository(desk)
    host_sh(desk, CONFLICT)
    marker = Marker(desk)
    desk.write(desk.outside / "git-merge-planted", f"#!/bin/sh\n{marker.command}\n", 0o755)
    waiting(desk, call(desk, f"! {{ {script}; }} >/dev/null 2>&1", marker.command))
    path = f"{desk.outside}:{desk.env['PATH']}"
    host_sh(desk, RESOLVE.format(verb), env={"PATH": path})
    assert git(desk, "log", "--format=%s").split() == ["two", "one", "main", "first"]
    assert not marker.has_run


def test_exec_lines_run_inside_and_the_hosts_own_stay(desk):
    make_repository(desk)
    host_sh(desk, CONFLICT)
    script = "git rebase -q -x 'sleep .1; echo step' main~1 2>/dev/null"
    assert quiet(desk, script) == "step\nstep\n"
    marker = Marker(desk)
    assert desk.host("git", "rebase", "-x", marker.command, "main").code == 1
    quiet(desk, "echo '# seen' >>.git/rebase-merge/git-rebase-todo")
    host_sh(desk, RESOLVE.format("rebase"))
    assert marker.has_run


def test_a_rule_that_names_the_hooks_or_the_config_lets_changes_through(desk):
    make_repository(desk)
    script = "echo true >.git/hooks/pre-push; printf '[alias]\\nst = status\\n' >>.git/config"
    quiet(desk, script, flags=["--write", ".git/hooks", "--write", ".git/config"])
    assert (desk.read(".git/hooks/pre-push"), git(desk, "config", "alias.st")) == (
        "true\n",
        "status",
    )


def test_git_works_for_a_user_without_settings(desk):
    assert call(desk, "git init -q new; git -C new rev-parse --git-dir")["stdout"] == ".git\n"

"""Held paths are mount points, and git and rm still do their everyday work on them."""

import pytest

from support.held import call, git, names, quiet, waiting
from support.kernel import with_listener
from support.repos import host_sh, make_repository

HELD = ".mcp.json"
ORIGINAL = '{"mcpServers": {}}\n'


@pytest.fixture
def tracked(desk):
    """The branch `old` lacks the held file, and `main` adds it."""
    make_repository(desk)
    desk.write(HELD, ORIGINAL)
    host_sh(desk, "git branch old; git add .; git commit -qm add")


@pytest.mark.parametrize(
    "command", ["rm -rf .vscode/ .claude", "git clean -qfd", "git clean -qfdx"]
)
def test_a_held_folder_can_be_removed_and_the_deletion_waits(desk, command):
    make_repository(desk)
    desk.write(".vscode/deep/settings.json", "{}\n")
    desk.mkdir(".claude/worktrees")
    result = call(desk, command + "; ls -A .vscode; git status -s")
    assert (result["stdout"], result["stderr"]) == ("", "")
    assert waiting(desk, result).statuses() == {".vscode/deep/settings.json": "deleted"}
    assert desk.read(".vscode/deep/settings.json") == "{}\n"


def test_rmdir_succeeds_only_for_an_empty_held_folder(desk):
    desk.write(".vscode/file")
    desk.write(".claude/worktrees/tree/file")
    for name in ".idea", ".zed", "kept", "sub/.idea":
        desk.mkdir(name)
    source = """
        os.symlink(".idea", "link.idea")
        answer = [attempt(os.rmdir, name) for name in names], os.listdir("sub")
    """
    expected = {
        ".vscode": "ENOTEMPTY",
        ".claude": "ENOTEMPTY",
        ".claude/worktrees": "ENOTEMPTY",
        "sub/../.idea//": "ok",
        ".idea/.": "EINVAL",
        "link.idea": "ENOTDIR",
        "sub/.idea": "ok",
        ".zed": "EBUSY",
        "kept": "EBUSY",
    }
    flags = ["--read", "kept", "--hide", ".zed"]
    errors, left = desk.ask(source, {"names": list(expected)}, flags=flags)
    assert (dict(zip(expected, errors, strict=True)), left) == (expected, [])


@pytest.mark.as_user
def test_a_plain_project_has_no_calls_intercepted(desk):
    make_repository(desk)
    # A process can have only one listener, so this works only where the init has none.
    assert desk.run(*with_listener(), "true").code == 0
    desk.mkdir(".vscode")
    assert desk.run(*with_listener(), "true").code != 0


def test_a_stash_of_untracked_settings_comes_back_and_nothing_is_held(desk):
    make_repository(desk)
    desk.write(".vscode/settings.json", "{}\n")
    desk.write(HELD, ORIGINAL)
    script = f"""
        git stash -qu; ls -A .vscode; git stash pop >/dev/null; git stash list; cat .vscode/* {HELD}
    """
    assert quiet(desk, script) == "{}\n" + ORIGINAL
    assert (desk.read(".vscode/settings.json"), desk.read(HELD)) == ("{}\n", ORIGINAL)


def test_the_placeholder_of_a_workspace_is_not_in_the_way(desk):
    make_repository(desk)
    desk.hutch("create", "box", "--workdir", ".").ok()
    script = "test -d .claude; echo 1 >new; git stash -qu; git stash pop >&2; git clean -qfd; ls"
    done = desk.hutch("exec", "box", "--", "sh", "-ec", script)
    assert (done.ok(), names(desk)) == ("notes.txt\nsrc\n", ["box"])


@pytest.mark.parametrize("options", ["-fd", "-fdx", "-fdX", "-fx -e other -- ."])
def test_clean_leaves_masked_and_hidden_files(desk, options):
    desk.write(".gitignore", ".env\nbuilt\n")
    make_repository(desk)
    secrets = dict.fromkeys((".env", "new/.env", "key [1]"), f"API_KEY={desk.secret}\n")
    for name, text in secrets.items():
        desk.write(name, text)
    desk.write("built"), desk.write("stray")
    script = f"git clean -q {options}; ls -d built stray 2>/dev/null || true"
    left = {"-fd": "built\n", "-fdX": "stray\n"}.get(options, "")
    assert quiet(desk, script, flags=["--hide", "key [1]"]) == left
    assert {name: desk.read(name) for name in secrets} == secrets


CROSSINGS = {
    "switch": "git switch -q old; git status -s; git add -A; git clean -fdx; git switch -q main",
    "merge": "git switch -q old; git merge -q main",
    "pick": "git reset -q --hard old; git cherry-pick main@{1} >/dev/null",
    "rebase": "git rebase -qf old",
    "revert": "git revert -n HEAD; git commit -qm gone; git revert --no-edit HEAD >/dev/null",
    "stash": "git switch -q old; echo 1 >>notes.txt; git stash -qu; git switch -q main",
    "bisect": """
        git switch -q old; git commit -qm base --allow-empty; git rebase -q old main
        git commit -qm last --allow-empty
        exec 3>&1 >/dev/null
        git bisect start main old~; git bisect run test ! -s .mcp.json; git bisect reset
        exec >&3
    """,
}


@pytest.mark.parametrize("way", CROSSINGS)
def test_git_crosses_commits_that_lack_a_held_file(desk, tracked, way):
    assert quiet(desk, f"{CROSSINGS[way]}\ngit status -s; cat {HELD}") == ORIGINAL
    assert (desk.read(HELD), git(desk, "status", "-s")) == (ORIGINAL, "")


def test_a_new_file_in_its_place_is_neither_ignored_nor_overwritten(desk, tracked):
    script = f"""
        git switch -q old; echo new >{HELD}; git status -s
        git switch -q main 2>/dev/null || git rebase -q main 2>/dev/null || cat {HELD}
    """
    assert call(desk, script)["stdout"] == f"?? {HELD}\nnew\n"


@pytest.mark.parametrize(
    "script",
    [
        "git commit -qam x",
        "git add -A; git commit -qm x",
        "cd src; git add ../.mcp.json; git commit -qm x",
    ],
)
def test_a_deletion_is_committed_as_one(desk, tracked, script):
    result = call(desk, f"rm {HELD}; {script}; git status -s")
    assert (result["stdout"], waiting(desk, result).statuses()) == ("", {HELD: "deleted"})
    assert git(desk, "show", "--name-status", "--format=") == f"D\t{HELD}"


def test_a_deletion_is_not_staged_unasked_and_can_be_undone(desk, tracked):
    script = f"""
        rm {HELD}; echo 1 >>notes.txt; git add notes.txt; git commit -qm '-a'
        git show --name-only --format=; git restore {HELD}; git status -s
    """
    assert quiet(desk, script) == "notes.txt\n"


@pytest.mark.parametrize("command", [f"git commit -qm gone {HELD}", "git stash -q"])
def test_git_never_stores_the_empty_file(desk, tracked, command):
    before = git(desk, "rev-parse", "--all")
    done = desk.sh(f"rm {HELD}; {command}")
    assert done.code != 0
    assert f"{HELD} is held" in done.err
    assert git(desk, "rev-parse", "--all") == before

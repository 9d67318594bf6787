"""A repository that a command nests in the project, and adds to the index, is reported."""

import pytest

from support.repos import add_submodule, add_worktree, host_sh, make_repository

NEST = """
    git init -q src/nested
    git -C src/nested commit -q --allow-empty -m first
    git add src/nested 2>/dev/null
"""


def warnings(desk, script, **options):
    result = desk.result("sh", "-ec", script, **options)
    assert result["exit_code"] == 0, result
    return result["warnings"]


@pytest.mark.parametrize(("version", "kind"), [(2, "sha1"), (4, "sha1"), (4, "sha256")])
def test_a_nested_repository_is_reported(desk, version, kind):
    desk.env["GIT_DEFAULT_HASH"] = kind
    make_repository(desk)
    desk.write(f"src/{'long' * 50}")
    host_sh(desk, f"git add .; git update-index --index-version {version}")
    assert warnings(desk, "echo more >later; git add --intent-to-add later") == []
    [warning] = warnings(desk, NEST, flags=["--env", "GIT_DEFAULT_HASH"])
    assert f"nested repository at {desk.project}/src/nested;" in warning
    assert warnings(desk, "true") == []
    assert warnings(desk, "git add later", flags=["--allow-git-config"]) == []


def test_submodules_and_worktrees_have_an_index_of_their_own(desk):
    make_repository(desk)
    inner, tree = add_submodule(desk), add_worktree(desk)
    for top in desk.project, desk.project / "src", tree:
        assert warnings(desk, "echo more >later; git add later", cwd=top) == []
    [warning] = warnings(desk, f"cd libs/inner\n{NEST}")
    assert f"{inner}/src/nested;" in warning
    [warning] = warnings(desk, NEST, cwd=tree)
    assert f"{tree}/src/nested;" in warning


@pytest.mark.parametrize(
    "script",
    [
        "git update-index --split-index",
        "truncate -s 100 .git/index",
        "truncate -s 1G .git/index",
        "mv .git/index .git/other; ln -s other .git/index",
        "rm .git/index; mkfifo .git/index",
    ],
)
def test_an_index_that_cannot_be_checked_is_reported(desk, script):
    make_repository(desk)
    [warning] = warnings(desk, script)
    assert "cannot be checked" in warning


def test_a_workspace_reports_it_too(desk):
    make_repository(desk)
    desk.hutch("create", "box", "--workdir", desk.project).ok()
    [warning] = desk.hutch("exec", "box", "--json", "--", "sh", "-ec", NEST).json["warnings"]
    assert "src/nested;" in warning

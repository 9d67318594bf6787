"""What agent clients and editors act on can be changed inside, and stays as it was on the host."""

import json
import shutil

import pytest

from support.held import call, fate, git, names, quiet, waiting
from support.repos import host_sh, make_repository

FILES = [
    ".claude/commands/x.md",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".cursor/hooks.json",
    ".gemini/settings.json",
    ".idea/workspace.xml",
    ".mcp.json",
    ".vscode/tasks.json",
    ".zed/settings.json",
    "opencode.json",
]


def test_existing_settings_are_held_unless_named(desk):
    for name in [*FILES, "notes.txt"]:
        desk.write(name, "{}\n")
    assert fate(desk, *FILES, "notes.txt") == ["held"] * len(FILES) + ["written"]
    flags = ["--write", ".mcp.json", "--write", FILES[0], "--read", FILES[1]]
    assert fate(desk, ".mcp.json", *FILES[:3], flags=flags) == [
        "written",
        "written",
        "refused",
        "held",
    ]
    assert desk.ask("answer = attempt(os.rename, '.vscode', 'moved')") == "EBUSY"


@pytest.mark.parametrize("pause", ["0", ".3"])
def test_absent_settings_stay_absent_until_they_are_applied(desk, pause):
    script = 'for f; do mkdir -p "$(dirname $f)"; echo "$f" >$f; done; sleep ' + pause
    result = call(desk, script + "; cat .claude/settings.local.json", *FILES)
    assert result["stdout"] == ".claude/settings.local.json\n"
    assert list(desk.project.iterdir()) == []
    kept = names(desk)
    for name in kept:
        desk.hutch("apply", name).ok()
    assert [desk.read(name) for name in FILES] == [f"{name}\n" for name in FILES]
    assert result["changes"]["name"] in kept


def test_new_settings_do_not_stay_on_the_host(desk):
    """The weaker backends move a new folder aside, perhaps before the file is written in it."""
    script = 'for f; do mkdir -p "$(dirname $f)" && echo "$f" >$f || :; done'
    waiting(desk, call(desk, script, *FILES, "notes.txt"))
    assert [path.name for path in desk.project.iterdir()] == ["notes.txt"]


def test_edits_deletions_and_modes_wait_and_can_be_discarded(desk):
    for name in "a", "b", "c", "old/d":
        desk.write(f".claude/{name}", "old\n")
    desk.write(".mcp.json", "{}\n")
    desk.write("opencode.json", "{}\n")
    script = """
        cd .claude; sed -i s/old/new/ a; rm b; chmod +x c; rm -r old; mkdir old; ln -s a link
        cd ..; sed -i s/{}/[]/ .mcp.json; rm opencode.json; cat .claude/a .mcp.json
    """
    result = call(desk, script)
    assert result["stdout"] == "new\n[]\n"
    run = waiting(desk, result)
    assert run.statuses() == {
        ".claude/a": "modified",
        ".claude/b": "deleted",
        ".claude/c": "modified",
        ".claude/link": "added",
        ".claude/old/d": "deleted",
        ".mcp.json": "modified",
        "opencode.json": "deleted",
    }
    assert "+new" in run.diff().ok()
    run.discard().ok()
    assert (desk.read(".claude/a"), desk.read(".claude/old/d"), names(desk)) == ("old\n",) * 2 + (
        [],
    )


def test_a_person_is_told_how_to_review(desk):
    said = desk.sh("echo {} >.mcp.json").err
    [name] = names(desk)
    assert f"hutch diff {name}" in said
    assert ".mcp.json" in said


def test_a_model_is_told(desk):
    desk.hutch("create", "box", "--workdir", ".").ok()
    calls = {
        "shell": {"command": "mkdir -p .vscode; echo {} >.vscode/tasks.json"},
        "write": {"path": ".mcp.json", "content": "{}"},
        "python": {"code": "open('opencode.json', 'w').write('{}')", "persistent": True},
    }
    for tool, arguments in calls.items():
        reply = desk.hutch("call", "--text", "box", tool, json.dumps(arguments)).ok()
        assert "held for the user's review" in reply, tool


def test_the_scripts_that_settings_name_are_held(desk):
    hook = {"command": '"$CLAUDE_PROJECT_DIR"/tools/check.sh --fix README.md && ./tools/new.sh'}
    desk.write(".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    desk.write(".codex/config.toml", '# it\'s ours\n[mcp_servers.x]\nargs = ["server.py"]\n')
    desk.write(
        ".vscode/mcp.json", '{/* "command": "src/app.py" */ "command": "${workspaceFolder}/run"}'
    )
    desk.write(".vscode/launch.json", '{"args": ["src/app.py"]}')
    scripts = [desk.write("tools/check.sh"), desk.write("server.py"), desk.write("run", mode=0o755)]
    others = [desk.write("README.md"), desk.write("src/app.py"), desk.write("tools/other.sh")]
    assert fate(desk, *scripts, *others) == ["held"] * 3 + ["written"] * 3
    waiting(desk, call(desk, "echo x >tools/new.sh"))
    assert not (desk.project / "tools/new.sh").exists()


@pytest.mark.as_user
@pytest.mark.parametrize(
    ("entry", "script"),
    [
        ({"command": "bash tools/plain"}, "tools/plain"),
        ({"command": "cd tools && python3 c.py"}, "tools/c.py"),
        ({"command": "bash 'tools/a b.sh'"}, "tools/a b.sh"),
        ({"command": '"$(git rev-parse --show-toplevel)/tools/d.sh"'}, "tools/d.sh"),
        ({"command": "uv", "args": ["--directory", "tools", "run", "e.py"]}, "tools/e.py"),
        ({"command": "node", "args": ["f g.js"], "cwd": "tools"}, "tools/f g.js"),
    ],
)
def test_scripts_are_found_however_they_are_named(desk, entry, script):
    desk.write(".mcp.json", json.dumps({"mcpServers": {"x": entry}}))
    assert fate(desk, desk.write(script), desk.write("tools/other.py")) == ["held", "written"]


def test_what_links_in_a_held_folder_lead_to_is_held(desk):
    files = [desk.write("conf/claude.json", "{}"), desk.write("tools/hooks/check.sh")]
    desk.mkdir(".claude/deep")
    (desk.project / ".claude/settings.json").symlink_to("../conf/claude.json")
    (desk.project / ".claude/deep/hooks").symlink_to("../../tools/hooks")
    assert fate(desk, ".claude/settings.json", *files) == ["held"] * 3


def test_working_trees_in_a_held_folder_are_not_held(desk):
    make_repository(desk)
    desk.write(".claude/settings.json", "{}")
    quiet(desk, "git worktree add -q .claude/worktrees/a")
    assert desk.read(".claude/worktrees/a/notes.txt") == "notes\n"
    assert fate(desk, ".claude/worktrees/a/notes.txt", ".claude/settings.json") == [
        "written",
        "held",
    ]
    quiet(desk, "git worktree remove .claude/worktrees/a")
    assert not (desk.project / ".claude/worktrees/a").exists()


def test_the_settings_of_other_projects_in_view_are_held(desk):
    make_repository(desk, "app")
    files = [desk.write("app/.mcp.json", "{}"), desk.write(desk.outside / ".cursor/hooks.json")]
    assert fate(desk, *files, flags=["--write", desk.outside]) == ["held", "held"]


def test_hold_names_any_path(desk):
    files = [desk.write("Makefile"), desk.write(".github/workflows/ci.yml")]
    assert fate(desk, *files) == ["written", "written"]
    assert fate(desk, *files, flags=["--hold", "Makefile", "--hold", ".github"]) == ["held"] * 2


def test_hutch_and_its_environment_are_held_in_a_writable_folder(desk):
    site = desk.mkdir(".venv/lib/site-packages/hutch")
    for name in "hutch", "hutch-init":
        shutil.copy(desk.built / name, site)
    module = desk.write(".venv/lib/site-packages/module.py")
    desk.program = site / "hutch"
    assert fate(desk, module) == ["written"]
    assert desk.sh('rm "$1"', site / "hutch-init").code == 0
    assert (site / "hutch-init").exists()
    desk.write(".venv/pyvenv.cfg")
    assert fate(desk, module) == ["held"]
    quiet(desk, 'cd "$1"; mkdir __pycache__; echo x >__pycache__/module.pyc', module.parent)
    assert not (module.parent / "__pycache__").exists()


def test_a_file_cannot_take_the_name_of_a_hide_pattern(desk):
    key = desk.write("key.pem")
    call(desk, "touch '*.pem'", flags=["--hide", "*.pem"])
    assert desk.run("cat", key, flags=["--hide", "*.pem"]).code == 1


def test_without_a_state_folder_a_new_name_is_renamed(desk):
    desk.write(desk.outside / "file")
    result = call(desk, "echo x >.mcp.json", env={"HUTCH_STATE_DIR": str(desk.outside / "file/x")})
    [renamed] = desk.project.iterdir()
    assert renamed.name.startswith(".mcp.json.held-")
    assert renamed.name in result["warnings"][0]


# What an earlier commit has.

BRANCHES = """
    git switch -qc one; mkdir -p .claude/sub
    for f in .claude/settings.json .claude/sub/only-one .mcp.json; do echo '"one"' >$f; done
    git add .; git commit -qm one
    git switch -qc two; git rm -q .claude/sub/only-one
    for f in .claude/settings.json .claude/only-two .mcp.json; do echo '"two"' >$f; done
    chmod +x .claude/only-two; git add .; git commit -qm two
"""


@pytest.mark.parametrize("pause", ["0", ".3"])
def test_git_switch_leaves_a_clean_tree(desk, pause):
    make_repository(desk)
    host_sh(desk, BRANCHES)
    for branch in "one", "two", "main", "one", "main":
        assert quiet(desk, f"git switch -q {branch}; sleep {pause}") == ""
        assert (git(desk, "branch", "--show-current"), git(desk, "status", "-s")) == (branch, "")


def test_git_switch_leaves_a_clean_tree_with_converted_line_ends(desk):
    make_repository(desk)
    desk.write(".gitattributes", "*.json eol=crlf\n")
    host_sh(desk, BRANCHES + "rm .claude/settings.json .mcp.json; git checkout -q .")
    quiet(desk, "git switch -q one")
    assert (git(desk, "status", "-s"), desk.read(".claude/settings.json")) == ("", '"one"\r\n')


def test_git_switch_works_from_call_to_call_in_a_workspace(desk):
    make_repository(desk)
    host_sh(desk, BRANCHES)
    desk.hutch("create", "box", "--workdir", ".").ok()
    for branch in "one", "two", "main", "one", "two":
        done = desk.hutch("exec", "box", "--", "git", "switch", "-q", branch)
        assert (done.code, done.err, git(desk, "status", "-s")) == (0, "", "")
        assert desk.hutch("exec", "box", "--", "git", "status", "-s").ok() == ""


def test_a_commands_own_commit_vouches_for_nothing(desk):
    make_repository(desk)
    host_sh(desk, BRANCHES)
    plumbing = """
        blob=$(echo '"planted"' | git hash-object -w --stdin)
        git update-index --cacheinfo "100644,$blob,.claude/settings.json"; git commit -qm planted
    """
    quiet(desk, plumbing)
    checkout = "git checkout -q HEAD .claude/settings.json"
    waiting(desk, call(desk, checkout))
    quiet(desk, "git gc -q")
    waiting(desk, call(desk, checkout))
    waiting(desk, call(desk, "git rm -qf .claude/only-two; git commit -qm gone"))
    assert [desk.read(f".claude/{name}") for name in ("settings.json", "only-two")] == [
        '"two"\n'
    ] * 2


def test_a_forged_object_vouches_for_nothing(desk):
    make_repository(desk)
    host_sh(desk, BRANCHES)
    desk.write("planted", '"planted"\n')
    script = """
        blob=$(git hash-object planted); file() { echo ".git/objects/$(echo $1 | sed 's|..|&/|')"; }
        forged=$(printf '100644 blob %s\\tsettings.json\\n' $blob | git mktree)
        real=$(file $(git rev-parse one:.claude)); chmod u+w $real; cat $(file $forged) >$real
        cp planted .claude/settings.json
    """
    host_sh(desk, "git add planted; git commit -qm planted")
    waiting(desk, call(desk, script))
    assert desk.read(".claude/settings.json") == '"two"\n'


def test_the_users_uncommitted_edit_is_not_checked_out_over(desk):
    make_repository(desk)
    host_sh(desk, BRANCHES)
    desk.write(".claude/settings.json", '"mine"\n')
    waiting(desk, call(desk, "git checkout -q ."))
    assert desk.read(".claude/settings.json") == '"mine"\n'


def test_a_subfolders_settings_are_held_if_they_name_commands(desk):
    held = ["apps/web/.claude/settings.json", "apps/web/.mcp.json", "api/.vscode/tasks.json"]
    for name in [*held, "template/.vscode/extensions.json"]:
        desk.write(name, "{}\n")
    assert fate(desk, *held) == ["held"] * len(held)
    quiet(desk, "rm -r template")
    assert not (desk.project / "template").exists()


def test_explain_names_what_is_held_although_it_is_absent(desk):
    desk.mkdir(".vscode")
    names = desk.hutch("explain", "--json").json["held_if_created"]
    assert str(desk.project / ".mcp.json") in names
    assert str(desk.project / ".vscode") not in names
    assert "/.mcp.json\n" in desk.hutch("explain").ok()

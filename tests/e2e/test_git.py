"""Git works inside, as the user, in every layout of a repository."""

import pytest

from support.repos import IDENTITY, add_submodule, add_worktree, host_sh, make_repository
from support.sight import sight

DAYS_WORK = """
    git status --short
    start=$(git branch --show-current)
    echo one > one.txt; git add one.txt; git commit -qm one
    git checkout -qb topic HEAD~
    echo two > two.txt; git add two.txt; git stash -q; git stash pop -q; git commit -qm two
    git rebase -q "$start"
    git checkout -q "$start"
    git merge -q --no-ff -m merged topic
    git status --short
"""


def plain(desk):
    return make_repository(desk)


def subfolder(desk):
    return make_repository(desk) / "src"


def worktree(desk):
    make_repository(desk)
    return add_worktree(desk)


def subfolder_of_worktree(desk):
    return worktree(desk) / "src"


def submodule(desk):
    make_repository(desk)
    return add_submodule(desk)


def worktree_of_bare(desk):
    bare = desk.home / "bare.git"
    desk.host("git", "clone", "-q", "--bare", make_repository(desk), bare).ok()
    return add_worktree(desk, cwd=bare)


def awkward_worktree(desk):
    top = make_repository(desk, desk.home / 'it\'s "a": b,[c]\udcff')
    return add_worktree(desk, "tree#1;\udcfe", cwd=top)


@pytest.mark.parametrize(
    ("layout", "place"),
    [
        (plain, None),
        (plain, "/workspace"),
        (subfolder, None),
        (subfolder, "/workspace/src"),
        (worktree, None),
        (worktree, "/workspace"),
        (subfolder_of_worktree, None),
        (submodule, None),
        (submodule, "/workspace"),
        (worktree_of_bare, None),
        (awkward_worktree, None),
    ],
)
def test_a_days_work(desk, layout, place):
    folder = layout(desk)
    done = desk.sh(DAYS_WORK, cwd=folder, flags=["--workdir-at", place] if place else [])
    assert (done.ok(), done.err) == ("", "")
    log = host_sh(desk, "git status -s; git log -3 --topo-order --format='%ae %s'", cwd=folder)
    assert log.splitlines() == [f"one@example.com {name}" for name in ("merged", "two", "one")]


def test_the_rest_of_the_repository_is_only_readable(desk):
    make_repository(desk)
    beside = desk.write(desk.home / "beside")
    paths = ["code.txt", "../notes.txt", beside]
    desk.project /= "src"
    assert sight(desk, *paths) == ["write", "read", "none"]
    assert sight(desk, *paths, flags=["--hide", ".."]) == ["write", "none", "none"]


def test_a_worktree_or_submodule_does_not_show_the_main_tree(desk):
    notes = make_repository(desk) / "notes.txt"
    for folder in add_worktree(desk), add_submodule(desk):
        assert sight(desk, notes, cwd=folder) == ["none"]


def test_a_repository_in_the_home_itself_is_not_shown(desk):
    make_repository(desk, desk.home)
    assert sight(desk, desk.home / "notes.txt", desk.home / ".git/HEAD") == ["none", "none"]


def test_a_read_only_workdir_has_a_read_only_git_folder(desk):
    tree = worktree(desk)
    head = desk.project / ".git/HEAD"
    assert sight(desk, head, cwd=tree) == ["write"]
    assert sight(desk, head, cwd=tree, flags=["--read", "."]) == ["read"]


def test_a_subfolder_moved_out_of_its_repository_says_so(desk):
    done = desk.run("git", "status", cwd=subfolder(desk), flags=["--workdir-at", "/workspace"])
    assert done.code == 128
    assert "--workdir-at /workspace/src" in done.err


def test_a_branch_can_start_from_a_remote_one(desk):
    origin = make_repository(desk, desk.outside / "origin")
    host_sh(desk, 'git -C "$1" branch theirs; git clone -q "$1" .', origin)
    done = desk.sh("git switch -q theirs; git branch --show-current")
    assert (done.ok(), done.err) == ("theirs\n", "")


def test_borrowed_objects_are_named_but_not_shown(desk):
    origin = make_repository(desk, desk.outside / "origin")
    desk.host("git", "clone", "-q", "--shared", origin, ".").ok()
    objects = origin / ".git/objects"
    done = desk.run("git", "log")
    assert done.code != 0
    assert f"--read {objects}" in done.err
    done = desk.run("git", "log", "--format=%s", flags=["--read", objects])
    assert (done.ok(), done.err) == ("first\n", "")


@pytest.mark.as_root
def test_root_commits_in_another_users_worktree(desk):
    tree = worktree(desk)
    desk.host("chown", "-R", "4321:4321", desk.project, tree).ok()
    desk.sh("echo more >> notes.txt; git commit -qam more", cwd=tree).ok()
    assert (desk.project / ".git/refs/heads/feature").stat().st_uid == 4321


# Identity and settings.


def email(desk, confined=True, **options):
    return (desk.run if confined else desk.host)("git", "config", "user.email", **options).ok()


def test_the_repositorys_identity_wins(desk):
    make_repository(desk)
    desk.host("git", "config", "user.email", "local@example.com").ok()
    assert email(desk) == "local@example.com\n"


@pytest.mark.as_user
@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("gitdir:~/project/", True),
        ("gitdir:~/proj/", False),
        ("gitdir:project/.git", True),
        ("gitdir:./pro*/", True),
        ("gitdir:~/PROJECT/", False),
        ("gitdir/i:~/PROJECT/", True),
        ("gitdir:/*/project/", False),
        ("gitdir:/**/project/", True),
        ("onbranch:ma*", True),
        ("onbranch:main/", False),
        ("hasconfig:remote.*.url:https://example.com/**", True),
        ("hasconfig:remote.*.url:https://example.com/*", False),
    ],
)
def test_conditional_includes_read_as_on_the_host(desk, condition, holds):
    host_sh(desk, "git init -q -b main; git remote add origin https://example.com/team/x.git")
    desk.write(desk.home / "work.inc", "[user]\nemail = work@example.com\n")
    desk.write(desk.home / ".gitconfig", f'{IDENTITY}[includeIf "{condition}"]\npath = work.inc\n')
    assert email(desk) == ("work@example.com\n" if holds else "one@example.com\n")
    # Git has known hasconfig only since 2.36.
    assert "hasconfig" in condition or email(desk) == email(desk, confined=False)


@pytest.mark.as_user
@pytest.mark.parametrize(
    "text",
    [
        b'\xef\xbb\xbf[user]\r\n\tname = "Zo\xc3\xab \\"Z\\" #1" ; note\r\n',
        b"[USER] NAME = two\\\n words  # note",
        b'[user]\nname = "a\\n[core]\\npager = x\\\\"\n',
        b"[user]\nname = caf\xe9\n[user.other]\nname = no\n",
    ],
)
def test_a_name_arrives_exactly(desk, text):
    desk.write(desk.home / ".config/git/config", text)
    command = ["git", "config", "--get-regexp", r"^(user\.name|core\..*)$"]
    assert desk.run(*command).ok() == desk.host(*command).ok()


def test_variables_choose_the_identity(desk):
    chosen = desk.write(desk.outside / "config", "[user]\nemail = chosen@example.com\n")
    env = {"GIT_CONFIG_GLOBAL": str(chosen), "GIT_AUTHOR_NAME": "From Variable"}
    ident = desk.run("git", "var", "GIT_AUTHOR_IDENT", env=env).ok()
    assert ident.startswith("From Variable <chosen@example.com>")


def test_the_users_credentials_stay_outside(desk):
    make_repository(desk)
    secret = desk.secret
    desk.write(
        desk.home / ".gitconfig",
        f'{IDENTITY}signingKey = {secret}\n[credential]\nhelper = "!echo password={secret}"\n'
        f'[url "https://{secret}@example.com/"]\ninsteadOf = https://example.com/\n'
        f"[github]\ntoken = {secret}\n[commit]\ngpgSign = true\n",
    )
    assert secret in desk.host("git", "config", "--list").ok()
    assert secret not in desk.sh("git commit -q --allow-empty -m x; git config --list; env").ok()


@pytest.mark.parametrize("layout", [plain, worktree])
def test_the_repositorys_credentials_stay_outside(desk, layout):
    folder = layout(desk)
    script = """
        git remote add origin "https://me:$1@example.com/x.git"
        git config http.https://example.com/.extraheader "AUTHORIZATION: basic $1"
    """
    host_sh(desk, script, desk.secret)
    config = desk.project / ".git/config"
    before = config.read_text()
    inside = 'git commit -q --allow-empty -m x; git remote get-url origin; cat "$1"'
    seen = desk.sh(inside, config, cwd=folder).ok()
    assert seen.startswith("https://example.com/x.git\n")
    assert desk.secret not in seen
    assert config.read_text() == before
    assert desk.run("cat", config, cwd=folder, flags=["--read", config]).ok() == before


def test_the_users_ignore_list_applies(desk):
    make_repository(desk)
    desk.write("notes.swp")
    assert desk.run("git", "status", "--short").ok() == "?? notes.swp\n"
    desk.write(desk.home / ".config/git/ignore", "*.swp\n")
    assert desk.run("git", "status", "--short").ok() == ""


def test_a_writable_include_cannot_have_a_file_copied_in(desk):
    private = desk.write(desk.outside / "private")
    included = desk.write("shared.inc", f"[core]\nexcludesFile = {private}\n")
    desk.write(desk.home / ".gitconfig", f"[include]\npath = {included}\n")
    assert desk.secret not in desk.run("cat", "/etc/gitignore").out
    assert desk.secret in desk.run("cat", "/etc/gitignore", cwd=desk.mkdir("../other")).out


def test_broken_settings_do_not_stop_a_run(desk):
    desk.write(desk.home / ".gitconfig", f'{IDENTITY}[include]\npath = .gitconfig\n[oops "\n')
    desk.mkdir(".git")
    desk.host("mkfifo", ".git/config", ".gitmodules").ok()
    assert desk.run("echo", "ran").ok() == "ran\n"

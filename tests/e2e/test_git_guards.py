"""Nothing that a sandbox writes makes the host's git run a program, or widens the next view."""

import pytest

from support.held import fate
from support.repos import IDENTITY, add_submodule, add_worktree, host_sh, make_repository
from support.sight import sight

ALLOW = ["--allow-git-config"]


def movable(desk, *paths, **options):
    """Those of the paths that can be renamed. They are put back."""
    source = """
        answer = []
        for path in paths:
            if attempt(os.rename, path, path + ".moved") == "ok":
                os.rename(path + ".moved", path)
                answer.append(path)
    """
    return desk.ask(source, {"paths": paths}, **options)


def warnings(desk, script, **options):
    result = desk.result("sh", "-ec", script, **options)
    assert result["exit_code"] == 0, result
    return "\n".join(result["warnings"])


def test_hooks_and_config_stay_in_place_unless_allowed(desk):
    make_repository(desk)
    files = [".git/config", desk.write(".git/hooks/pre-push")]
    assert fate(desk, *files) == ["held", "held"]
    assert movable(desk, ".git", ".git/hooks", ".git/config", ".git/HEAD") == [".git/HEAD"]
    desk.sh("echo [x] >>.git/config", flags=["--workdir-at", "/workspace"]).ok()
    assert "[x]" not in desk.read(".git/config")
    assert fate(desk, *files, flags=ALLOW) == ["written", "written"]
    assert movable(desk, ".git", ".git/hooks", flags=ALLOW) == [".git/hooks"]


def test_files_that_config_and_hooks_name_are_held(desk):
    make_repository(desk)
    names = ["team.inc", "branch.inc", "tools/hooks/pre-push", "linked.sh", "watch.sh"]
    names += [".husky/pre-commit", "users-hooks/pre-push"]
    for name in [*names, ".husky/_/h"]:
        desk.write(name, "# comment\n")
    desk.write("branch.inc", "[core]\nhooksPath = .husky/_\n")
    desk.write(desk.home / ".gitconfig", f"{IDENTITY}[core]\nhooksPath = users-hooks\n")
    script = """
        git config include.path ../team.inc
        git config includeIf.onbranch:other.path ../branch.inc
        git config core.hooksPath tools/hooks
        git config core.fsmonitor ./watch.sh
        ln -s ../../linked.sh .git/hooks/pre-commit
    """
    host_sh(desk, script)
    assert fate(desk, *names) == ["held"] * len(names)
    assert movable(desk, "tools", "src") == ["src"]
    assert fate(desk, *names, flags=ALLOW) == ["written"] * len(names)


def test_a_config_that_cannot_be_read_just_now_stops_the_run(desk):
    """Another sandbox may hold a lease on it, and the hooks that it names must not go unguarded."""
    make_repository(desk)
    hook = desk.write("tools/pre-push")
    host_sh(desk, "git config core.hooksPath tools")
    source = """
        import fcntl, signal
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        fcntl.fcntl(os.open(".git/config", os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_WRLCK)
        print("held")
        input()
    """
    holder = desk.spawn(*desk.probe(source))
    assert holder.read_line() == "held"
    assert "lease" in desk.run("true").refused()
    holder.finish(b"\n").ok()
    assert fate(desk, hook) == ["held"]


def test_the_users_config_is_held_in_their_dotfiles(desk):
    (desk.home / ".gitconfig").symlink_to(desk.write("gitconfig", IDENTITY))
    assert fate(desk, "gitconfig") == ["held"]
    assert fate(desk, "gitconfig", flags=ALLOW) == ["written"]


def test_submodules_are_guarded(desk):
    make_repository(desk)
    add_submodule(desk)
    module = ".git/modules/libs/inner"
    files = [f"{module}/config", desk.write(f"{module}/hooks/pre-push")]
    assert fate(desk, *files, f"{module}/description") == ["held", "held", "written"]
    assert movable(desk, ".git/modules", module) == []
    assert fate(desk, *files, flags=ALLOW) == ["written", "written"]
    # One run cannot lead the next away from them.
    desk.sh(f": > .gitmodules; rm {module}/HEAD; touch .git/modules/libs/config").ok()
    assert fate(desk, *files) == ["held", "held"]


@pytest.mark.as_user
@pytest.mark.parametrize("folder", [".git", ".git/modules", ".git/modules/libs"])
@pytest.mark.parametrize("mode", ["000", "400"])
def test_a_folder_made_unreadable_is_not_left_unguarded(desk, folder, mode):
    config = desk.write(".git/modules/libs/inner/config", "[core]\n")
    desk.write(".git/config", "[core]\n")
    desk.run("chmod", mode, folder).ok()
    desk.sh(f"chmod 755 {folder} || true; echo planted >> {config} || true").ok()
    (desk.project / folder).chmod(0o755)
    assert config.read_text() == "[core]\n"


@pytest.mark.as_user
@pytest.mark.parametrize("name", ["modules/zz/config", "worktrees/zz/commondir"])
def test_a_crowd_of_folders_does_not_hide_one(desk, name):
    file = desk.write(f".git/{name}", "[core]\n")
    desk.sh('cd "$1"; mkdir $(seq 600)', file.parent.parent).ok()
    desk.sh('echo planted >>"$1" || true', file).ok()
    assert file.read_text() == "[core]\n"


def test_a_worktree_cannot_redirect_itself_or_harm_another(desk):
    git = make_repository(desk) / ".git"
    ours, theirs = add_worktree(desk, "ours"), add_worktree(desk, "theirs")
    fixed = [ours / ".git", git / "worktrees/theirs/HEAD"]
    fixed += [git / "worktrees/ours/commondir", git / "worktrees/ours/gitdir"]
    assert sight(desk, *fixed, cwd=ours) == ["read"] * len(fixed)
    desk.sh("git worktree prune || true; git commit -q --allow-empty -m x", cwd=ours).ok()
    assert desk.host("git", "status", "--short", cwd=theirs).ok() == ""


def test_other_writable_repositories_are_guarded(desk):
    other = make_repository(desk, desk.outside / "other")
    bare = desk.outside / "bare.git"
    desk.host("git", "init", "-q", "--bare", bare).ok()
    files = [other / ".git/config", bare / "config", other / "notes.txt"]
    flags = ["--write", other, "--write", bare]
    assert fate(desk, *files, flags=flags) == ["held", "held", "written"]


# What a sandbox could have planted leads nowhere.


@pytest.mark.parametrize(
    "plant",
    [
        'echo "gitdir: $1/.git" > .git',
        'echo "gitdir: $1/.git/worktrees/feature" > .git',
        'echo "gitdir: $1/.git/modules/inner" > .git',
        'echo "gitdir: $1" > .git',
        'ln -s "$1/.git" .git',
        'ln -s "$1/../../home/feature/.git" .git',
        'git init -q; echo "$1/.git" > .git/commondir',
        'git init -q; echo "$1/.git/objects" > .git/objects/info/alternates',
        'git init -q; git config include.path "$1/.git/config"; git config core.worktree "$1"',
        """mkdir -p own/objects own/refs own/worktrees/x; touch own/HEAD
           echo "$PWD/.git" > own/worktrees/x/gitdir; echo "$1/.git" > own/worktrees/x/commondir
           echo "gitdir: own/worktrees/x" > .git""",
    ],
)
@pytest.mark.as_user
def test_a_planted_pointer_shows_nothing(desk, plant):
    victim = make_repository(desk, desk.outside / "victim")
    add_worktree(desk, cwd=victim)
    module = victim / ".git/modules/inner"
    script = 'git init -q --bare "$1"; git config -f "$1/config" core.worktree ../../../src'
    host_sh(desk, script, module)
    desk.sh(plant, victim).ok()
    files = [victim / "notes.txt", victim / ".git/HEAD", module / "HEAD"]
    files += [victim / ".git/worktrees/feature/HEAD", desk.write(victim / ".git/objects/x")]
    assert sight(desk, *files) == ["none"] * len(files)


def test_a_separate_git_folder_needs_the_users_word(desk):
    store = desk.outside / "store"
    desk.host("git", "init", "-q", "--separate-git-dir", store).ok()
    assert f"--write {store}" in desk.run("true").err
    flags = ["--write", store]
    assert desk.run("git", "status", "-s", flags=flags).err == ""
    assert fate(desk, store / "description", store / "config", flags=flags) == ["written", "held"]


def test_breaking_a_repository_does_not_reveal_the_one_around_it(desk):
    notes = make_repository(desk) / "notes.txt"
    inner = make_repository(desk, "inner")
    host_sh(desk, "rm -r .git/*", cwd=inner)
    assert sight(desk, notes, cwd=inner) == ["none"]


def test_a_crowded_gitmodules_leaves_real_submodules_guarded(desk):
    make_repository(desk)
    add_submodule(desk)
    desk.write(".gitmodules", "".join(f'[submodule "s{n}"]\npath = src\n' for n in range(2000)))
    assert fate(desk, ".git/modules/libs/inner/config", "libs/inner/notes.txt") == [
        "held",
        "written",
    ]
    assert "too many submodules" in warnings(desk, "true")


def test_a_token_in_the_users_config_is_masked_when_the_home_is_shown(desk):
    rewrite = f'[url "https://me:{desk.secret}@example.com/"]\ninsteadOf = https://example.com/\n'
    config = desk.write(desk.home / ".gitconfig", IDENTITY + rewrite)
    text = desk.run("cat", config, flags=["--read", desk.home]).ok()
    assert "Some One" in text
    assert desk.secret not in text
    assert desk.secret in desk.run("cat", config, flags=["--read", config]).ok()

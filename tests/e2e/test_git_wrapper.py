"""Git stays right around files that it cannot read or write, and signs or says why not."""

import os
import signal

import pytest

from support.process import wait_until
from support.repos import IDENTITY, host_sh, make_repository

STATE = "git status -sb; git rev-parse HEAD; git stash list; git ls-files -t; git branch; cat src/*"
HIDE = ["--hide", "key [1].txt", "--hide", "private"]


def with_private_files(desk):
    desk.write("key [1].txt", mode=0o755)
    desk.write("private/é\nodd")
    make_repository(desk)


def test_hidden_tracked_files_do_not_break_git(desk):
    with_private_files(desk)
    desk.write("key [1].txt", "changed on the host", mode=0o755)
    script = """
        git status -s; git diff --stat
        echo 1 >> notes.txt; git diff --name-only; git stash -q; git stash pop -q
        (cd src; git commit -qam one)
        echo 2 > new; git add -A; git commit -qm two
        git switch -qc topic HEAD~; echo 3 > third; git add .; git commit -qm three
        git rebase -q main; git reset -q --hard
        cat key* private/* 2>/dev/null || git status -s
    """
    done = desk.sh(script, flags=HIDE)
    assert (done.ok(), done.err) == ("notes.txt\n", "")
    assert host_sh(desk, "git diff --name-only :/first HEAD").split() == [
        "new",
        "notes.txt",
        "third",
    ]
    assert host_sh(desk, "git status -s") == ' M "key [1].txt"\n'
    assert set(host_sh(desk, "git ls-files -v | cut -c1").split()) == {"H"}
    assert desk.read("key [1].txt") == "changed on the host"


def test_a_masked_file_that_git_ignores_costs_status_one_question(desk):
    desk.write(".gitignore", ".env\n")
    make_repository(desk)
    desk.write(".env", f"TOKEN={desk.secret}\n")
    done = desk.sh("cd src; touch new; GIT_TRACE=/tmp/trace git status -s; cat /tmp/trace >&2")
    assert (done.ok(), done.err.count("trace: built-in:")) == ("?? new\n", 2)
    assert desk.sh("rm .gitignore src/new; git status -s").ok() == " D .gitignore\n"


def test_a_hidden_untracked_file_does_not_break_add(desk):
    make_repository(desk)
    desk.write(desk.home / ".config/git/ignore", "*.swp")
    for name in "key [1].txt", "a.swp", "new":
        desk.write(name)
    assert desk.sh("git add -A; git status -s", flags=HIDE).ok() == "A  new\n"


def test_the_users_own_marks_stay(desk):
    with_private_files(desk)
    host_sh(desk, "git update-index --skip-worktree key*")
    before = host_sh(desk, STATE)
    desk.sh("git add -A", flags=HIDE).ok()
    assert host_sh(desk, STATE) == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_marks_do_not_outlast_an_interruption(desk, number):
    with_private_files(desk)
    before = host_sh(desk, STATE)
    editor = f"GIT_EDITOR='kill -{number:d} 0; :' setsid -w git commit --allow-empty"
    assert desk.sh(editor, flags=HIDE).code != 0
    if number == signal.SIGKILL:
        desk.sh("git status", flags=HIDE).ok()
    assert host_sh(desk, STATE) == before


def test_a_switch_that_changes_a_hidden_file_is_refused(desk):
    with_private_files(desk)
    host_sh(
        desk,
        "git switch -qc other; echo > private/new; git add .; git commit -qm x; git switch -q -",
    )
    done = desk.run("git", "switch", "other", flags=HIDE)
    assert (done.code, "private/new" in done.err) == (1, True)
    desk.run("git", "switch", "other").ok()


def with_branches(desk):
    """`outer` changes a file beside src, `gone` deletes one, and `inner` keeps to src."""
    make_repository(desk)
    script = """
        branch() {
            git switch -qc $1 main; eval "$2"; echo $1 > src/$1; git add -A; git commit -qm $1
        }
        branch outer 'echo outer > notes.txt'
        branch gone 'rm notes.txt'
        branch inner :
        git update-ref refs/remotes/origin/theirs outer
        git remote add origin .
        git config alias.co checkout
        git switch -q main
        echo stashed > notes.txt; git stash -q
    """
    host_sh(desk, script)


def test_a_subfolder_refuses_what_would_leave_outer_files_behind(desk):
    with_branches(desk)
    commands = [
        "git switch outer",
        "git switch gone",
        "git switch theirs",
        "git switch -c new outer",
        "git switch --orphan new",
        "git checkout --detach outer --",
        "git co -q outer",
        "git -C .. -c a.b=c checkout -fB main outer",
        "git reset --hard outer",
        "git merge -Xtheirs outer",
        "git merge --no-ff -m outer gone",
        "git pull -q . outer",
        "git pull -q --rebase . gone",
        "git rebase outer",
        "git rebase inner outer",
        "git cherry-pick -x gone",
        "git cherry-pick main..outer",
        "git stash pop",
    ]
    if os.path.isfile("/usr/lib/git-core/git") and not os.path.islink("/usr/lib/git-core/git"):
        commands += ["/usr/bin/git co outer", "/usr/bin/git pull -q . outer"]
        commands += [f"/usr/lib/git-core/{words} outer" for words in ("git switch", "git-switch")]
        asked = desk.run("git", "--exec-path", cwd="src").ok()
        assert asked == "/usr/lib/git-core\n"
    before = host_sh(desk, STATE)
    script = """
        for command; do
            if $command 2>/tmp/err || ! grep -q '^    notes.txt' /tmp/err; then echo "$command"; fi
        done
    """
    assert desk.sh(script, *commands, cwd="src").ok() == ""
    assert host_sh(desk, STATE) == before
    desk.run("git", "switch", "outer", cwd="src", flags=["--write", ".."]).ok()
    assert desk.read("notes.txt") == "outer\n"


@pytest.mark.parametrize("place", [[], ["--workdir-at", "/workspace/src"]])
def test_a_subfolder_does_all_that_keeps_to_it(desk, place):
    with_branches(desk)
    desk.write("notes.txt", "changed on the host\n")
    script = """
        git switch -q inner; git co -q -; git switch -qc topic
        git checkout -q outer -- outer; git commit -qm picked
        echo more >> code.txt; git stash push -q -- .; git stash pop -q; git commit -qm more .
        git merge -q --no-edit inner; git reset -q --soft HEAD~; git commit -qm squashed
        git clone -q --upload-pack /usr/bin/git-upload-pack --no-local .. /tmp/copy
        git -C /tmp/copy switch -q outer
        ! git switch -q outer 2>/dev/null
    """
    done = desk.sh(script, cwd="src", flags=place)
    assert (done.ok(), done.err) == ("", "")
    assert host_sh(desk, "git status -sb") == "## topic\n M notes.txt\n"


def test_what_could_not_be_foreseen_is_a_failure(desk):
    with_branches(desk)
    host_sh(desk, "git format-patch -q -1 -o src gone")
    done = desk.sh("git am 0001*", cwd="src")
    assert done.code != 0
    assert "notes.txt" in done.err


def test_a_plain_sandbox_has_gits_own_program(desk):
    make_repository(desk)
    assert desk.sh('head -c4 "$(command -v git)"').ok() == "\x7fELF"


COMMIT = "git commit -q --allow-empty -m new"


def is_signed(desk):
    return "\ngpgsig " in host_sh(desk, "git cat-file commit HEAD")


def test_a_repository_that_asks_for_signatures_gets_no_unsigned_commit(desk):
    make_repository(desk)
    host_sh(desk, "git config commit.gpgSign true")
    done = desk.sh(COMMIT)
    assert (done.code, "--socket" in done.err) == (128, True)
    assert host_sh(desk, "git log --format=%s") == "first\n"
    done = desk.sh(f"{COMMIT} --no-gpg-sign")
    assert (done.ok(), "not signed" in done.err) == ("", True)
    done = desk.sh(f"git init -q /tmp/other; cd /tmp/other; {COMMIT}")
    assert (done.ok(), done.err) == ("", "")


def test_the_users_wish_for_signatures_is_not_dropped_in_silence(desk):
    make_repository(desk)
    desk.write(desk.home / ".gitconfig", f"{IDENTITY}[commit]\ngpgSign = true\n")
    done = desk.sh(COMMIT)
    assert (done.ok(), "not signed" in done.err) == ("", True)
    host_sh(desk, "git config commit.gpgSign false")
    assert desk.sh(COMMIT).err == ""


@pytest.mark.as_user
@pytest.mark.parametrize(("scope", "key"), [("--local", "key.pub"), ("--global", "key")])
def test_an_ssh_agent_signs(desk, scope, key):
    make_repository(desk)
    socket = desk.outside / "agent"
    env = {"SSH_AUTH_SOCK": str(socket)}
    desk.spawn("ssh-agent", "-D", "-a", socket)
    wait_until(socket.exists)
    # ssh-keygen needs an entry in the user database, which the test's user has only inside.
    desk.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "it's mine", "-f", "key").ok()
    script = f"""
        mkdir ~/.ssh; mv key key.pub ~/.ssh; ssh-add -q - < ~/.ssh/key
        git config {scope} gpg.format ssh
        git config {scope} user.signingKey '~/.ssh/{key}'
        git config {scope} commit.gpgSign true
        echo "one@example.com $(cat ~/.ssh/key.pub)" > signers
    """
    host_sh(desk, script, env=env)
    desk.sh(COMMIT, env=env)
    assert not is_signed(desk)
    done = desk.sh(f"{COMMIT}; test ! -e ~/.ssh/key", env=env, flags=["--socket", socket])
    assert (done.ok(), done.err) == ("", "")
    desk.sh("git -c gpg.ssh.allowedSignersFile=signers verify-commit HEAD").ok()
    host_sh(desk, "ssh-add -qD", env=env)
    assert "offers no key" in desk.sh(COMMIT, env=env, flags=["--socket", socket]).err


@pytest.mark.as_user
def test_a_gpg_agent_signs(desk):
    make_repository(desk)
    desk.cleanup.callback(desk.host, "gpgconf", "--kill", "gpg-agent")
    script = """
        gpg -q --batch --passphrase '' --quick-gen-key 'Some One <one@example.com>' ed25519 sign
        git config commit.gpgSign true
        gpgconf --list-dirs agent-socket
    """
    socket = host_sh(desk, script).strip()
    assert desk.sh(COMMIT).code == 128
    done = desk.sh(f"{COMMIT}; test ! -e ~/.gnupg/private-keys-v1.d", flags=["--socket", socket])
    assert (done.ok(), done.err) == ("", "")
    host_sh(desk, "git verify-commit HEAD")

"""`hutch diff` in its three forms."""

import os
import random

import pytest

from support.churn import LINES, describe
from support.cow import Cow, run_cow

EVERY_KIND = r"""
    echo added > added; : > empty; echo more >> edited; rm deleted; mv old-name new-name
    chmod +x script; ln -sf elsewhere link; printf '\0new' > binary; touch touched
    rm to-link; ln -s x to-link; rm to-folder; mkdir to-folder; echo x > to-folder/x
    rm -r to-file; echo x > to-file
    cp again/same .; rm -r again; mkdir again; mv same again; printf 'no end' > again/fresh
"""


def every_kind(desk):
    names = "edited deleted old-name script touched to-link to-folder to-file/inner"
    for name in [*names.split(), "again/same", "again/dropped"]:
        desk.write(name, f"{name}\n")
    desk.write("binary", b"\0old")
    (desk.project / "link").symlink_to("somewhere")
    return run_cow(desk, EVERY_KIND)


def test_every_kind_of_change_is_listed(desk):
    box = every_kind(desk)
    changes = box.changes()
    assert {path: change["status"] for path, change in changes.items()} == {
        **dict.fromkeys(["added", "empty", "again/fresh", "to-folder/x"], "added"),
        **dict.fromkeys(["deleted", "again/dropped", "to-file/inner"], "deleted"),
        **dict.fromkeys(["edited", "script", "link", "binary"], "modified"),
        **dict.fromkeys(["to-link", "to-folder", "to-file"], "type_changed"),
        "new-name": "renamed",
    }
    assert changes["new-name"]["from"] == "old-name"
    assert changes["binary"]["binary"]
    assert changes["script"]["after"]["mode"] == "0755"
    assert changes["edited"] == {
        "path": "edited",
        "status": "modified",
        "from": None,
        "before": {"type": "file", "mode": "0644", "size": 7},
        "after": {"type": "file", "mode": "0644", "size": 12},
        "binary": False,
        "insertions": 1,
        "deletions": 0,
        "conflict": None,
        "held": False,
        "git": False,
    }

    lines = [" ".join(line.split()) for line in box.diff("--stat").ok().splitlines()]
    assert len(lines) == len(changes) + 1
    assert {
        "modified edited +1",
        "modified script (mode 644 -> 755)",
        "modified binary 4 -> 4 bytes",
        "renamed old-name => new-name",
        "replaced to-link +1 -1 (file -> link)",
    } <= set(lines)


def test_git_applies_and_reverses_the_patch(desk):
    box = every_kind(desk)
    before, after, patch = describe(desk.project), box.view(), box.diff()
    assert patch.err == ""
    desk.host("git", "apply", input=patch.stdout).ok()
    assert describe(desk.project) == after
    assert box.diff().ok() == ""
    # Of a type change, git 2.39 cannot reverse even its own patch.
    desk.host("git", "apply", "-R", "--include=binary", "--include=edited", input=patch.stdout).ok()
    now = describe(desk.project)
    assert (now["binary"], now["edited"]) == (before["binary"], before["edited"])


def test_the_patch_is_what_git_would_print(desk):
    desk.write("file", "".join(f"{number}\n" for number in range(30)))
    desk.host("sh", "-ec", "git init -q; git add .").ok()
    edit = "sed -i 's/^4$/four/; /^20$/d' file; printf tail >> file"
    patch = run_cow(desk, edit).diff().ok()
    assert patch == desk.host("sh", "-ec", f"{edit}; git diff --full-index").ok()


def test_files_that_are_compared_together_get_the_hunks_that_each_would_get_alone(desk):
    """More than one run of diff takes, with lines that they all share and edits at their ends."""
    for number in range(300):
        desk.write(f"file{number:03}", "".join(f"{line}\n" for line in range(number % 23 + 1)))
    desk.host("sh", "-ec", "git init -q; git add .").ok()
    edit = "sed -i 1s/^/-/ file*[036]; sed -i '$s/^/+/' file*[026]; sed -i 9d file*[048]"
    edit += "; truncate -s -1 file*[45]"
    box = run_cow(desk, edit)
    patch, changes = box.diff().ok(), box.changes()
    assert patch == desk.host("sh", "-ec", f"{edit}; git diff --full-index").ok()
    counts = [f"{c['insertions']}\t{c['deletions']}\t{path}" for path, c in changes.items()]
    assert counts == desk.host("git", "diff", "--numstat").ok().splitlines()


@pytest.mark.parametrize(("files", "lengths"), [(300, [0, 1, 5, 600]), (12, [20, 20_000])])
def test_git_applies_the_patch_of_files_that_were_rewritten_at_random(desk, files, lengths):
    """With long files diff gives up on the shortest answer, and a hunk can span two of them."""
    chance = random.Random(1)
    for number in range(files):
        for folder in "old", "new":
            lines = chance.choices(LINES, k=chance.choice(lengths))
            desk.write(f"{folder}/{number}", b"".join(lines))
    box = run_cow(desk, "cp new/* old")
    desk.host("git", "apply", input=box.diff().stdout).ok()
    assert describe(desk.project / "old") == describe(desk.project / "new")


def test_what_a_patch_cannot_say_is_said_beside_it(desk):
    desk.write("private")
    desk.host("git", "init", "-q").ok()
    script = "mkdir hollow; chmod 600 private; mkfifo pipe; truncate -s 1T huge; echo x > .git/x"
    box = run_cow(desk, script)
    done = box.diff()
    for word in ("hollow", "private", "pipe", "huge", ".git/x"):
        assert word in done.err
    assert ".git" not in done.ok()
    assert "+++ b/.git/x" in box.diff(".git").ok()


def on_screen(box, **env):
    command = '"$0" diff "$1"; echo THE END'
    terminal = box.desk.host_terminal("sh", "-c", command, box.desk.program, box.name, env=env)
    return terminal.expect("THE END")


def test_a_terminal_gets_colour_and_no_control_characters(desk):
    desk.write("file", "-- old\n")
    box = run_cow(
        desk,
        r"""
        printf 'a\033[2Jb\rc\302\233d\342\200\256e\tf\377\n' > file
        printf '\0' > "$(printf 'name\033]0;x\007')"
        """,
    )
    screen = on_screen(box, TERM="xterm")
    assert "\033[31m--- old\033[m" in screen
    assert "\033[32m+a\\x1b[2Jb^Mc<U+009B>d<U+202E>e\tf\\xff\033[m" in screen
    assert "Binary files" in screen and "\007" not in screen
    assert "\033" not in on_screen(box, NO_COLOR="1")
    assert "\033" not in box.diff("--stat").ok() + box.diff("--json").ok()
    assert b"+a\033[2Jb\rc" in box.diff().stdout


def test_links_are_shown_and_never_followed(desk):
    secret = desk.write(desk.outside / "secret")
    (desk.project / "was-link").symlink_to(desk.outside)
    script = f"ln -s {secret} file; ln -s {desk.outside} folder; rm was-link; mkdir was-link"
    out = run_cow(desk, script + "; echo mine > was-link/secret").diff().ok()
    assert f"+{secret}" in out and desk.secret not in out


def test_modes_do_not_keep_the_reviewer_out(desk):
    box = run_cow(desk, "mkdir -p a/b; echo inside > a/b/file; chmod 000 a/b/file a/b a .")
    for _ in range(2):
        assert "+inside" in box.diff().ok()
        assert box.changes()["a/b/file"]["after"]["mode"] == "0000"
    box.apply().ok()
    assert (desk.project / "a").stat().st_mode & 0o777 == 0
    assert desk.project.stat().st_mode & 0o777 == 0o755


def test_a_tree_that_is_too_deep_is_refused_and_can_be_discarded(desk):
    source = "import os\nfor _ in range(2500): os.mkdir('d'); os.chdir('d')"
    result = desk.result(*desk.python_command(source), flags=["--cow"])
    box = Cow(desk, result["changes"]["name"])
    assert "more than 256 parts" in box.diff().refused()
    assert "more than 256 parts" in box.apply().refused()
    box.discard().ok()
    assert os.listdir(desk.project) == []


def test_the_wrong_kind_of_workspace_is_refused(desk):
    desk.hutch("create", "direct", "--workdir", desk.project).ok()
    desk.hutch("create", "private").ok()
    for words in ("diff direct", "apply private", "discard direct", "snapshot direct a"):
        assert "not copy-on-write" in desk.hutch(*words.split()).refused()
    assert "no workspace" in desk.hutch("diff", "missing").refused()

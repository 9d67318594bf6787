"""`hutch apply` and `hutch discard`: conflicts, chosen paths, and what is never applied."""

import os
import stat

import pytest

from support import wait_until
from support.churn import describe
from support.cow import Cow, run_cow

# What the sandbox does, what the host does afterwards, and the conflicts that follow.
MEETINGS = {
    "edit, edit": ("echo a >> f", "echo b >> f", {"f": "changed"}),
    "edit, edit that hides its time": (
        "echo a >> f",
        "touch -r f ../t; echo OLD > f; touch -r ../t f",
        {"f": "changed"},
    ),
    "edit, replace": ("echo a >> f", "mv d/g f", {"f": "changed"}),
    "edit, chmod": ("echo a >> f", "chmod +x f", {"f": "changed"}),
    "edit, delete": ("echo a >> f", "rm f", {"f": "deleted"}),
    "save by rename, delete": ("sed -i s/o/a/ f", "rm f", {"f": "deleted"}),
    "delete, edit": ("rm f", "echo b >> f", {"f": "changed"}),
    "add, add": ("echo a > n", "echo b > n", {"n": "created"}),
    "delete folder, add to it": ("rm -r d", "echo b > d/n", {"d/n": "created"}),
    "delete folder, edit in it": ("rm -r d", "echo b >> d/g", {"d/g": "changed"}),
    "delete folder, move one into it": (
        "rm -r d",
        "mv e d/e",
        {"d/e": "created", "d/e/g": "created"},
    ),
    "delete folder, swap it": ("rm -r d", "mv d x; mv e d", {"d/g": "changed"}),
    "remake folder, swap it": ("rm -r d; mkdir d", "mv d x; mv e d", {"d/g": "changed"}),
    "delete folder, delete in it": ("rm -r d", "rm d/g", {}),
    "add to folder, delete it": ("echo a > d/n", "rm -r d", {"d": "deleted"}),
    "edit in folder, swap it": ("echo a >> d/g", "mv d x; mv e d", {"d/g": "changed"}),
    "add to folder, link it": ("echo a > d/n", "rm -r d; ln -s e d", {"d": "changed"}),
    "chmod folder, chmod": ("chmod 700 d", "chmod 750 d", {"d": "changed"}),
    "edit, edit another": ("echo a >> f", "sed -i s/o/b/ d/g; touch n", {}),
    "rename, add beside it": ("mv f n", "touch m", {}),
    "add to folder, chmod it": ("echo a > d/n", "chmod 700 d", {}),
    "add folder, add it too": ("mkdir n; echo a > n/a", "mkdir n; echo b > n/b", {}),
    "edit, the same edit": ("echo a >> f", "echo a >> f", {}),
    "delete, delete": ("rm f", "rm f", {}),
    "edit, touch": ("echo a >> f", "touch f", {}),
    "edit, save the same text": ("echo a >> f", "sed -i s/x/y/ f", {}),
    "touch, edit": ("touch f n", "echo b >> f", {}),
}


def fill(desk):
    for name in ("f", "d/g", "e/g"):
        desk.write(name, "old\n")


@pytest.mark.as_user
@pytest.mark.parametrize("meeting", MEETINGS)
def test_conflicts(desk, meeting):
    inside, outside, expected = MEETINGS[meeting]
    fill(desk)
    box = run_cow(desk, f"{inside}; echo a > bystander")
    desk.host("sh", "-ec", outside).ok()
    before = describe(desk.project)
    assert box.conflicts() == expected
    if expected:
        said = box.apply().refused()
        assert all(f"{how} on the host: {path}\n" in said for path, how in expected.items())
        assert describe(desk.project) == before
        return
    changed = {one["from"] or path for path, one in box.changes().items()}
    box.apply().ok()
    after = describe(desk.project)
    assert "bystander" in after
    assert all(after[path] == entry for path, entry in before.items() if path not in changed)


def has_noted(box, name):
    return any(f" {name}\0".encode() in seen.read_bytes() for seen in box.store.glob("*/*/*/seen"))


def test_conflicts_with_a_running_workspace(desk):
    fill(desk)
    box = Cow.create(desk)
    box.sh("echo a >> f; sed -i s/o/a/ d/g; mv e/g e/moved")
    wait_until(lambda: has_noted(box, "d/g") and has_noted(box, "e/moved"))
    desk.host("sh", "-ec", "echo b >> f; rm d/g; touch e/unrelated").ok()
    assert box.conflicts() == {"f": "changed", "d/g": "deleted"}
    box.apply().refused()
    assert box.is_running()


def test_a_conflict_outlasts_restarts_snapshots_and_forks(desk):
    fill(desk)
    box = Cow.create(desk)
    box.sh("echo a >> f; echo a >> d/g; echo a > n")
    box.stop().ok()
    desk.host("sh", "-ec", "echo b >> f; echo b >> d/g; echo b > n; echo b >> e/g").ok()
    box.snapshot("one").ok()
    box.sh("echo a >> f; rm -r d; echo a >> e/g")
    box.fork("twin").ok()
    expected = {"f": "changed", "d/g": "changed", "n": "created"}
    assert Cow(desk, "twin").conflicts() == box.conflicts() == expected


def test_a_conflict_is_settled_by_discard_or_force(desk):
    fill(desk)
    box = run_cow(desk, "for name in f d/g e/g; do echo theirs > $name; done")
    desk.host("sh", "-ec", "echo mine > f; echo mine > d/g").ok()
    assert f"hutch discard {box.name} PATH" in box.apply().refused()
    box.discard("f").ok()
    assert box.conflicts() == {"d/g": "changed"}
    box.apply("--force", "d/g").ok()
    box.apply().ok()
    assert [desk.read(name) for name in ("f", "d/g", "e/g")] == ["mine\n", "theirs\n", "theirs\n"]


def test_a_folder_that_the_host_moved_in_stays_a_conflict(desk):
    fill(desk)
    desk.write("e/deep/h", "mine\n")
    box = run_cow(desk, "rm -r d; echo a >> f")
    desk.host("mv", "e", "d/e").ok()
    box.apply("f").ok()
    assert box.conflicts() == dict.fromkeys(["d/e", "d/e/g", "d/e/deep", "d/e/deep/h"], "created")
    box.discard("d/e").ok()
    box.apply().ok()
    assert os.listdir(desk.project / "d") == ["e"]
    assert desk.read("d/e/deep/h") == "mine\n"


def test_some_paths(desk):
    fill(desk)
    box = Cow.create(desk)
    box.sh("echo a >> f; echo a >> d/g; rm -r e; mkdir -p n/m; touch n/m/one n/two dd")
    view = box.view()
    assert "typo" in box.apply("f", "typo").refused()
    assert "not a path in the workdir" in box.apply(desk.outside).refused()
    assert box.apply("--json", "n/m/one", desk.project / "f").json["added"] == 1
    box.apply("g", cwd="d").ok()
    assert box.statuses() == {"dd": "added", "e/g": "deleted", "n/two": "added"}
    assert box.view() == view

    # What is applied is the host's again.
    box.stop().ok()
    desk.write("f", "mine\n")
    assert box.sh("cat f; echo a >> f; echo a >> n/m/one") == "mine\n"
    box.apply().ok()
    assert desk.read("f") == "mine\na\n"
    assert box.layers() == []


def test_what_was_applied_in_a_remade_folder_can_be_changed_again(desk):
    fill(desk)
    box = Cow.create(desk)
    box.sh("rm -r d; mkdir -m 700 d; echo a > d/n")
    box.apply("d/n").ok()
    box.sh("echo b >> d/n")
    box.apply().ok()
    assert describe(desk.project / "d") == {"n": ["-rw-r--r--", "a\nb\n"]}


def test_discard(desk):
    fill(desk)
    desk.write("d/h")
    before = describe(desk.project)
    box = Cow.create(desk)
    box.sh("rm -r d e; echo a > e; echo a >> f")
    box.discard("d/g").ok()
    assert box.sh("ls d") == "g\n"
    assert "discard e instead" in box.discard("e/g").refused()
    box.discard().ok()
    assert box.layers() == []
    assert box.view() == describe(desk.project) == before


def test_no_link_is_followed(desk):
    target = desk.write(desk.outside / "file")
    fill(desk)
    (desk.project / "to-file").symlink_to(target)
    (desk.project / "to-folder").symlink_to(desk.outside)
    os.link(target, desk.project / "hard")
    before = describe(desk.outside)
    box = run_cow(
        desk,
        f"""
        rm to-file to-folder; echo a > to-file; mkdir to-folder; echo a > to-folder/file
        echo a > hard; rm -r d; ln -s {desk.outside} d; echo a > e/file
        """,
    )
    desk.host("sh", "-ec", f"rm -r e; ln -s {desk.outside} e").ok()
    box.apply("--force").ok()
    assert describe(desk.outside) == before
    assert [desk.read(name) for name in ("to-file", "to-folder/file", "e/file")] == ["a\n"] * 3


def test_no_setuid_file_fifo_or_device_is_made(desk):
    desk.write("was-setuid", "old\n")
    box = run_cow(desk, "echo a > tool; echo a >> was-setuid; mkfifo pipe")
    # Put there from outside, since the sandbox may not even be able to.
    [layer] = box.store.glob("changes/layers/*/files")
    (layer / "tool").chmod(0o6755)
    (layer / "was-setuid").chmod(0o4755)
    if os.geteuid() == 0:
        os.mknod(layer / "device", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    desk.hand_over = False
    assert "pipe" in box.apply().err
    modes = {path: entry[0] for path, entry in describe(desk.project).items()}
    assert modes == {"tool": "-rwxr-xr-x", "was-setuid": "-rwxr-xr-x"}


def test_holes_attributes_and_the_order_of_times_are_kept(desk):
    os.setxattr(desk.write("labelled"), "user.note", b"kept")
    box = run_cow(
        desk,
        """
        echo a > new; mv new labelled; truncate -s 1T sparse; echo end >> sparse
        touch -d 2001-01-01 z-first; touch -d 2002-01-01 a-second
        """,
    )
    built_meanwhile = desk.write(desk.outside / "built")
    box.apply().ok()
    assert os.getxattr(desk.project / "labelled", "user.note") == b"kept"
    sparse = (desk.project / "sparse").stat()
    assert (sparse.st_size, sparse.st_blocks < 100) == (2**40 + 4, True)
    files = [built_meanwhile, desk.project / "z-first", desk.project / "a-second"]
    first, second, third = (path.stat().st_mtime_ns for path in files)
    assert first < second < third


def test_many_files(desk):
    box = run_cow(desk, "mkdir d; cd d; seq 200 | xargs touch")
    box.apply().ok()
    assert len(os.listdir(desk.project / "d")) == 200


REFRESH = "touch -d '-1 hour' f; git status"
# What the sandbox and then the host do with git, and what is staged after the apply.
STAGINGS = {
    "add, refresh": ("echo a > n; git add n", REFRESH, "f n"),
    "refresh, add": ("touch -d '-2 hours' f; git status", "echo b > h; git add h", "f h"),
    "refresh, refresh": ("touch -d '-2 hours' f; git status", REFRESH, "f"),
    "add, add": ("echo a > n; git add n", "echo b > h; git add h", None),
    "add, chmod": ("echo a > n; git add n", "git update-index --chmod=+x f", None),
}


@pytest.mark.parametrize(("inside", "outside", "staged"), STAGINGS.values(), ids=STAGINGS)
def test_gits_index_conflicts_only_by_what_is_staged(desk, inside, outside, staged):
    desk.host("sh", "-ec", "git init -q; echo old > f; git add f").ok()
    box = run_cow(desk, f"echo a > other; {inside}")
    index = (desk.project / ".git/index").read_bytes()
    desk.host("sh", "-ec", outside).ok()
    assert (desk.project / ".git/index").read_bytes() != index
    if staged:
        box.apply().ok()
        assert desk.host("git", "ls-files").ok().split() == staged.split()
    else:
        assert f"`hutch discard {box.name} .git/index`" in box.apply().err
        desk.hutch("discard", box.name, ".git/index").ok()
        box.apply().ok()
        assert desk.read("n") == "a\n"


def test_commits_on_both_sides_have_a_way_out(desk):
    commit = "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm"
    desk.host("sh", "-ec", f"git init -qb main; echo old > f; {commit} first").ok()
    box = run_cow(desk, f"echo new > f; {commit} inside")
    assert ": .git/index .git/refs/heads/main and " in box.diff().err
    desk.host("sh", "-ec", f"echo b > h; {commit} outside").ok()
    assert f"`hutch discard {box.name} .git`" in box.apply().refused()
    box.discard(".git").ok()
    box.apply().ok()
    assert desk.host("git", "status", "--short").ok() == " M f\n"
    assert desk.host("git", "log", "--format=%s").ok() == "outside\nfirst\n"


def test_a_path_in_place_of_the_name_gets_the_whole_line(desk):
    desk.write("src/file")
    box = run_cow(desk, "echo new > src/file")
    for verb, path in ("diff", "src/"), ("apply", "src"), ("discard", "src/file"):
        assert f"fix: hutch {verb} {box.name} {path}\n" in desk.hutch(verb, path).refused()


def test_a_look_at_gits_status_is_no_change(desk):
    desk.host("sh", "-ec", "git init -q; echo old > f; git add f; touch -d '-1 hour' f").ok()
    script = 'before=$(cksum .git/index); git status; test "$before" != "$(cksum .git/index)"'
    result = desk.sh(script, flags=["--cow", "--json"]).json
    assert (result["exit_code"], result["changes"]["name"]) == (0, None)


def test_git_hooks_and_config_are_held_back(desk):
    desk.host("sh", "-ec", "git init -q; git config core.hooksPath .husky; mkdir .husky").ok()
    config = desk.read(".git/config")
    box = run_cow(
        desk,
        """
        echo a > file; git add file; git config core.fsmonitor evil
        echo evil > .git/hooks/pre-commit; echo evil > .husky/pre-push
        git init -q nested; git init -q --bare bare
        mkdir pointer; echo 'gitdir: ../bare' > pointer/.git
        mkdir -p app/hooks; echo fine > app/config; echo fine > app/hooks/use.js
        """,
    )
    held = [".git/config", ".git/hooks/pre-commit", ".husky/pre-push", "bare/config"]
    held += ["nested/.git/config", "pointer/.git"]
    assert [path for path, change in box.changes().items() if change["held"]] == held
    assert all(f"held back: {path}\n" in box.apply().err for path in held)
    assert box.apply("--json", ".git/config").json["held"] == [".git/config"]
    assert desk.read(".git/config") == config
    assert not any((desk.project / path).exists() for path in held[1:])
    assert desk.host("git", "ls-files").ok() == "file\n"
    assert desk.read("app/config") == desk.read("app/hooks/use.js") == "fine\n"

    box.apply("--allow-git-config").ok()
    assert all((desk.project / path).exists() for path in held)
    assert "evil" in desk.read(".git/config")


@pytest.mark.as_user
@pytest.mark.parametrize(
    "script",
    [
        "mv .git elsewhere; echo 'gitdir: elsewhere' > .git",
        "mv .git elsewhere; ln -s elsewhere .git",
        "mkdir mine; rm -r .git/hooks; ln -s ../mine .git/hooks",
        "echo ../mine > .git/commondir",
    ],
)
def test_git_cannot_be_led_elsewhere(desk, script):
    desk.host("git", "init", "-q").ok()
    before = describe(desk.project / ".git")
    assert "held back" in run_cow(desk, script).apply().err
    assert not (desk.project / ".git").is_symlink()
    assert describe(desk.project / ".git") == before


def test_a_repository_cannot_be_smuggled_in_two_steps(desk):
    run_cow(desk, "mkdir -p x/objects x/refs; echo evil > x/config").apply().ok()
    box = run_cow(desk, "echo 'ref: refs/heads/main' > x/HEAD")
    assert box.apply("--json").json["held"] == ["x/HEAD"]


@pytest.mark.parametrize(
    ("script", "held"),
    [
        ("mkdir -p x/refs; echo 'ref: refs/heads/main' > x/HEAD; echo evil > x/config", "x/config"),
        ("mkdir -p .git/hooks; echo evil > .git/hooks/pre-commit", ".git/hooks/pre-commit"),
    ],
)
def test_half_a_repository_is_held_back_too(desk, script, held):
    assert run_cow(desk, script).apply("--json").json["held"] == [held]
    assert not (desk.project / held).exists()


def test_a_nested_repository_in_the_index_runs_no_code(desk):
    desk.host("git", "init", "-q").ok()
    box = run_cow(
        desk,
        """
        git init -q nested; cd nested; touch file; git add file
        git -c user.name=a -c user.email=a@example.com commit -qm first
        git -C .. add nested 2>/dev/null
        echo ran > .git/hooks/pre-commit; git config core.fsmonitor 'touch ../ran; false'
        """,
    )
    held = ["nested/.git/config", "nested/.git/hooks/pre-commit"]
    assert box.apply("--json").json["held"] == held
    assert desk.host("git", "ls-files", "--stage").ok().startswith("160000")
    desk.host("git", "status").ok()
    assert not (desk.project / "ran").exists()
    box.apply("--allow-git-config").ok()
    desk.host("git", "status").ok()
    assert (desk.project / "ran").exists()


def test_a_missing_workdir_loses_nothing(desk):
    box = run_cow(desk, "echo a > file")
    moved = desk.project.rename(desk.home / "moved")
    assert "put the folder back" in box.apply(cwd=desk.home).refused()
    moved.rename(desk.project)
    box.apply().ok()
    assert desk.read("file") == "a\n"

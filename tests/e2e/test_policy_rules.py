"""The path options: what each does, how they combine, and what a sandbox cannot turn them into."""

import json
import os

import pytest

from support.policy import access, entries

RENAME = "answer = [attempt(os.rename, path, path + '.moved') for path in paths]"


def refusal(desk, *flags):
    return desk.run("true", flags=flags).refused()


def test_read_write_and_hide(desk):
    paths = [desk.write(desk.outside / name / "file") for name in ("r", "w", "n")]
    paths += [desk.write("hidden/file"), desk.write("notes"), desk.write("fixed")]
    flags = ["--read", paths[0].parent, "--write", paths[1].parent, "--read", "fixed"]
    flags += ["--hide", "hidden", "--hide", "notes"]
    assert access(desk, *paths, flags=flags) == ["r", "rw", "", "", "", "r"]
    assert access(desk, *paths) == ["", "", "", "rw", "rw", "rw"]
    desk.sh('echo new > "$1"', paths[1], flags=flags).ok()
    assert desk.read(paths[1]) == "new\n"


def test_the_deepest_rule_wins_in_any_order(desk):
    paths = [desk.write(f"{name}/file") for name in ("a", "a/b", "a/b/c", "a/b/c/d")]
    rules = [("--hide", "a"), ("--read", "a/b"), ("--write", "a/b/c"), ("--hide", "a/b/c/d")]
    for order in rules, rules[::-1]:
        flags = [word for rule in order for word in rule]
        assert access(desk, *paths, flags=flags) == ["", "r", "rw", ""]


def test_a_hidden_workdir_shows_its_carve_outs_alone(desk):
    desk.write("src/file")
    desk.write("private")
    assert desk.run("ls", flags=["--hide", ".", "--read", "src"]).ok() == "src\n"


def test_a_write_to_something_hidden_fails(desk):
    desk.write("folder/file")
    desk.write("single")
    desk.write(desk.home / "elsewhere/file")
    source = """
        answer = [attempt(write, "folder/new"), attempt(write, "single"),
                  attempt(os.chmod, "single", 0o644), attempt(os.unlink, "single"),
                  attempt(os.makedirs, os.path.expanduser("~/elsewhere/new"))]
    """
    flags = ["--hide", "folder", "--hide", "single", "--hide", "~/elsewhere"]
    assert "ok" not in desk.ask(source, flags=flags)
    assert desk.read("single") == desk.secret
    (desk.home / "elsewhere").rename(desk.home / "moved")
    assert desk.ask(source) == ["ok"] * 5


def test_parts_of_the_default_view_can_be_hidden(desk):
    paths = ["/etc/passwd", "/usr/share/doc/base-files/copyright", "/proc/cpuinfo"]
    paths = [path for path in paths if os.path.exists(path)]
    flags = ["--hide", "/etc", "--hide", "/usr/share/doc", "--hide", "/proc/cpuinfo"]
    assert access(desk, *paths, flags=flags) == [""] * len(paths)
    assert access(desk, *paths) == ["r"] * len(paths)


def test_hiding_a_missing_name_reports_it_when_it_appears(desk):
    assert desk.result("true", flags=["--hide", ".env"])["warnings"] == []
    [warning] = desk.result("touch", ".env", flags=["--hide", ".env"])["warnings"]
    assert str(desk.project / ".env") in warning


def test_tmpfs_is_empty_writable_and_thrown_away(desk):
    desk.write("build/old")
    script = "ls build; touch build/new /scratch/new; ls build /scratch"
    flags = ["--tmpfs", "build", "--tmpfs", "/scratch"]
    assert desk.sh(script, flags=flags).ok().split() == ["/scratch:", "new", "build:", "new"]
    assert os.listdir(desk.project / "build") == ["old"]


def test_mounts_show_a_path_at_another_place(desk):
    source = desk.write(desk.outside / "file")
    flags = ["--mount", desk.outside, "/in", "--mount-rw", desk.outside, "/data/out"]
    flags += ["--mount", source, "/etc/app.conf"]
    paths = ["/in/file", "/data/out/file", "/etc/app.conf", source]
    assert access(desk, *paths, flags=flags) == ["r", "rw", "r", ""]


def test_a_hide_holds_at_every_place_and_by_either_name(desk):
    for name in "one", "two", "open":
        desk.write(desk.outside / name)
    flags = ["--read", desk.outside, "--mount", desk.outside, "/data"]
    flags += ["--hide", desk.outside / "one", "--hide", "/data/two"]
    paths = [f"{top}/{name}" for top in (desk.outside, "/data") for name in ("one", "two", "open")]
    assert access(desk, *paths, flags=flags) == ["", "", "r"] * 2


def test_rules_move_with_the_workdir(desk):
    names = ["open", "one", "two", "fixed", "also", "dark/shut", "dark/lit"]
    for name in names:
        desk.write(name)
    flags = ["--workdir-at", "/w", "--hide", "one", "--hide", "/w/two", "--read", "fixed"]
    flags += ["--read", "/w/also", "--hide", "dark", "--write", "dark/lit"]
    expected = ["rw", "", "", "r", "r", "", "rw"]
    assert access(desk, *(f"/w/{name}" for name in names), flags=flags) == expected
    assert desk.run("pwd", flags=flags).ok() == "/w\n"


def test_workdir_names_another_folder(desk):
    paths = [desk.write("here"), desk.write(desk.outside / "there")]
    flags = ["--workdir", desk.outside]
    assert access(desk, *paths, flags=flags) == ["", "rw"]
    assert desk.run("pwd", flags=flags).ok() == f"{desk.outside}\n"


@pytest.mark.as_root
def test_root_can_write_to_nested_rules_with_different_owners(desk):
    paths = [desk.write(desk.outside / "own"), desk.write(desk.outside / "theirs/file")]
    for path in paths[1], paths[1].parent:
        os.chown(path, 4321, 4321)
    flags = ["--write", desk.outside]
    assert access(desk, *paths, flags=[*flags, "--write", paths[1].parent]) == ["rw", "rw"]


def test_a_read_only_workdir_includes_its_git_folder(desk):
    desk.host("git", "init", "-q").ok()
    desk.write("sub/file")
    paths = [desk.project / "sub/file", desk.project / ".git/HEAD"]
    assert access(desk, *paths, flags=["--read", "."]) == ["r", "r"]
    assert access(desk, *paths, flags=["--read", "."], cwd="sub") == ["r", "r"]
    assert access(desk, *paths, flags=["--read", "~"], cwd="sub") == ["rw", "rw"]


@pytest.mark.parametrize("rule", ["--hide", "--read", "--tmpfs"])
def test_only_the_ancestors_of_a_protected_path_are_pinned(desk, rule):
    for name in "a/b/kept/file", "a/b/free/file", "a/other/file":
        desk.write(name)
    paths = ["a/b/kept", "a/b", "a", "a/b/free", "a/other"]
    answer = desk.ask(RENAME, {"paths": paths}, flags=[rule, "a/b/kept"])
    assert answer == ["EBUSY"] * 3 + ["ok"] * 2
    assert desk.ask(RENAME, {"paths": paths[:3]}) == ["ok"] * 3


def test_files_move_freely_across_a_pin(desk):
    desk.write("a/secret")
    desk.write("a/file")
    source = "answer = [attempt(os.rename, 'a/file', 'file'), attempt(os.link, 'file', 'a/back')]"
    assert desk.ask(source, flags=["--hide", "a/secret"]) == ["ok", "ok"]


def test_the_way_to_a_hidden_path_cannot_be_changed(desk):
    desk.write("real/secret")
    desk.write("other")
    desk.mkdir("turn")
    (desk.project / "link").symlink_to("real")
    paths = {"paths": ["link", "turn"]}
    flags = ["--hide", "link/secret", "--hide", "turn/../other"]
    assert access(desk, "real/secret", "other", flags=flags) == ["", ""]
    assert desk.ask(RENAME, paths, flags=flags) == ["EBUSY"] * 2
    assert desk.ask(RENAME, paths) == ["ok"] * 2


@pytest.mark.as_user
def test_shutting_a_folder_does_not_undo_a_hide(desk):
    desk.write("a/secret")
    flags = ["--hide", "a/secret"]
    desk.run("chmod", "0", "a", flags=flags).ok()
    assert f"chmod u+x {desk.project}/a" in refusal(desk, *flags)


@pytest.mark.parametrize("rule", ["--read", "--write", "--tmpfs", "--overlay"])
def test_a_planted_link_cannot_lead_a_rule_out(desk, rule):
    desk.run("ln", "-s", desk.outside, "out").ok()
    message = desk.hutch("explain", rule, "out").refused()
    assert f"{rule} {desk.project}/out" in message
    assert f"{rule} {desk.outside}" in message


def test_a_planted_link_cannot_lead_a_rule_into_a_protected_path(desk):
    desk.host("git", "init", "-q").ok()
    desk.write("dark/sub/file")
    desk.write("plain/file")
    for name, place in ("hooks", ".git/hooks"), ("sub", "dark/sub"), ("fine", "plain"):
        (desk.project / name).symlink_to(place)
    assert "protected" in refusal(desk, "--write", "hooks")
    assert "protected" in refusal(desk, "--hide", "dark", "--read", "sub")
    assert "protected" in refusal(desk, "--hide", "dark", "--mount", "sub", "/m")
    assert access(desk, "fine/file", flags=["--read", "fine"]) == ["r"]


def test_a_link_that_no_sandbox_could_change_is_followed(desk):
    desk.write(desk.outside / "real/file")
    (desk.outside / "link").symlink_to("real")
    paths = [desk.outside / "link/file", desk.outside / "real/file"]
    assert access(desk, *paths, flags=["--write", desk.outside / "link"]) == ["rw", "rw"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (["--read", "a"], ["--write", "a"]),
        (["--hide", "a"], ["--read", "a/../a/"]),
        (["--tmpfs", "a"], ["--hide", "a"]),
        (["--mount", "a", "/m"], ["--mount-rw", "b", "/m"]),
        (["--cow"], ["--write", "."]),
        (["--env", "A=1"], ["--unset-env", "A"]),
    ],
)
@pytest.mark.as_user
def test_a_contradiction_names_both_rules(desk, one, other):
    desk.mkdir("a")
    desk.mkdir("b")
    message = desk.hutch("explain", *one, *other).refused()
    assert "contradict" in message
    assert one[0] in message
    assert f"{other[0]} " in message
    desk.hutch("explain", *other, *other).ok()


@pytest.mark.as_user
def test_a_rule_that_cannot_be_carried_out_says_why_and_creates_nothing(desk):
    desk.write("file")
    for flags, cause in [
        (["--read", "absent"], "No such file"),
        (["--write", "absent"], "create it first"),
        (["--workdir", "file"], "Not a directory"),
        (["--tmpfs", "absent"], f"mkdir -p {desk.project}/absent"),
        (["--tmpfs", "file"], "cannot be mounted on the file"),
        (["--mount", "file", desk.project / "absent"], f"touch {desk.project}/absent"),
        (["--mount", "file", "/bin/new"], "/bin"),
        (["--mount", "file", "relative"], "absolute path"),
        (["--workdir-at", "/"], "no room"),
        (["--read", "/dev/zero"], "--write"),
        (["--read", ""], "empty"),
        (["--read", "x" * 5000], "at most 4095 bytes"),
    ]:
        assert cause in refusal(desk, *flags), flags
    assert os.listdir(desk.project) == ["file"]


def test_any_path_works(desk):
    names = [b"a b", b'it\'s "so"', b"a:b,c=d", b"caf\xe9", b"line\nbreak", b"-x", b"$HOME*\\"]
    flags, paths = [], []
    for name in map(os.fsdecode, names):
        shown = desk.write(desk.outside / name / "file")
        hidden = desk.write(desk.outside / name / name)
        flags += ["--write", shown.parent, "--hide", hidden, "--mount", shown, f"/m/{name}"]
        paths += [shown, hidden, f"/m/{name}"]
    assert access(desk, *paths, flags=flags) == ["rw", "", "r"] * len(names)


def test_five_thousand_rules_work(desk):
    shown = [desk.outside / f"{n}" for n in range(2500)]
    hidden = [desk.mkdir(f"{n % 50}") / f"{n}" for n in range(2500)]
    for path in shown + hidden:
        path.touch()
    rules = {"read": list(map(str, shown)), "hide": list(map(str, hidden))}
    flags = ["--policy", desk.write(desk.root / "policy.json", json.dumps(rules))]
    assert access(desk, *shown, *hidden[::25], flags=flags) == ["r"] * 2500 + [""] * 100


@pytest.mark.as_user
def test_too_many_rules_are_refused(desk):
    desk.write("policy.json", json.dumps({"hide": [f"/{n}" for n in range(20001)]}))
    assert "at most 20000 values" in refusal(desk, "--policy", "policy.json")


@pytest.mark.as_user
def test_a_rule_that_changes_nothing_costs_no_mount(desk):
    desk.write("a/b/file")
    flags = ["--write", "a/b", "--hide", desk.outside, "--read", "/usr/share"]
    assert entries(desk, *flags) == entries(desk)

"""`hutch explain` says what `hutch run` does."""

import os
import random
import shlex

import pytest

from support import need
from support.policy import access, plan, verdict

ROUNDS = int(os.environ.get("HUTCH_TEST_ROUNDS", "12"))
FOLDERS = ["", "a", "a/a", "a/a/a", "a/b", "b", "b/a"]

# A folder counts as readable if it shows the host's content, of which "mark" is in no rule.
PROBE = """
def probe(path):
    if path.endswith("/new"):
        made = attempt(os.makedirs, path) == "ok"
        return [False, made and not os.rmdir(path)]
    if not os.path.isdir(path):
        return [attempt(read, path) == "ok", attempt(lambda: open(path, "r+").close()) == "ok"]
    shown = "mark" in os.listdir(path)
    return [shown, shown and probe(path + "/new")[1]]

answer = [probe(path) for path in paths]
"""


@pytest.mark.as_user
def test_the_plan_has_a_reason_for_each_entry(desk):
    desk.write("a/secret")
    flags = ["--hide", "a/secret", "--mount", desk.outside, "/data", "--memory", "2G"]
    answer = plan(desk, *flags)
    mounts = {mount["target"]: mount for mount in answer["mounts"]}
    assert mounts["/data"] == {
        "kind": "read",
        "target": "/data",
        "source": str(desk.outside),
        "reason": f"--mount {desk.outside} /data",
    }
    assert mounts[f"{desk.project}/a"]["kind"] == "pin"
    assert (answer["cwd"], answer["network"]) == (str(desk.project), "none")

    lines = desk.hutch("explain", *flags).ok().splitlines()
    for mount in mounts.values():
        assert mount["reason"]
        start = [mount["kind"], mount["target"]]
        assert [line for line in lines if line.split()[:2] == start and mount["reason"] in line]
    assert any("--memory 2G" in line for line in lines)


def test_the_plan_lists_the_mounts_of_a_real_run(desk):
    desk.write("a/secret")
    flags = ["--hide", "a/secret", "--tmpfs", "/scratch"]
    mounts = plan(desk, *flags)["mounts"]
    planned = {m["target"] for m in mounts if m["kind"] not in ("link", "file", "pin")}
    table = desk.run("cat", "/proc/self/mountinfo", flags=flags).ok()
    mounted = {line.split()[4] for line in table.splitlines()}
    assert planned <= mounted
    assert all(any(f"{path}/".startswith(f"{p}/") for p in planned) for path in mounted - {"/"})


def test_the_suggested_flag_does_what_it_says(desk):
    desk.host("git", "init", "-q").ok()
    paths = [desk.outside / "it's", desk.home / "notes", desk.home / ".ssh/key", ".git/config"]
    for path in paths[:-1]:
        desk.write(path)
    for path in paths[:-1]:
        flags = shlex.split(verdict(desk, path)["fix"])
        assert access(desk, path, flags=flags) == ["r"]
        old, new = verdict(desk, path, *flags)["fix"].removeprefix("replace ").split(" by ")
        assert shlex.split(old) == flags
        assert access(desk, path, flags=shlex.split(new)) == ["rw"]
    assert access(desk, *paths) == ["", "", "", "rw"]
    assert verdict(desk, paths[-1])["reason"].startswith("held for review")
    assert verdict(desk, paths[-1])["fix"] == "--allow-git-config"


@pytest.mark.as_user
def test_a_verdict_says_why(desk):
    desk.write("dark/file")
    desk.write("shut", mode=0)
    desk.write(desk.home / ".aws/config")
    flags = ["--hide", "dark", "--read", "~"]
    expected = {
        "dark": (False, False, "--hide", f"remove --hide {desk.project}/dark"),
        "dark/file": (False, False, "--hide", f"--read {desk.project}/dark/file"),
        "~/.aws": (False, False, "credentials", f"--read {desk.home}/.aws"),
        "shut": (False, False, "permissions", None),
        "new.txt": (False, True, "does not exist", None),
        "/tmp": (True, True, "nothing in it reaches the host", None),
        "/usr/bin/env": (True, False, "the system", "--write /usr/bin/env"),
        "/no/such": (False, False, "no rule", None),
    }
    for answer, (readable, writable, reason, fix) in zip(
        plan(desk, *flags, *expected)["paths"], expected.values(), strict=True
    ):
        assert (answer["readable"], answer["writable"], answer["fix"]) == (readable, writable, fix)
        assert reason in answer["reason"]


@pytest.mark.as_user
def test_text_answers_for_paths_and_hosts_and_is_safe_for_a_terminal(desk):
    desk.write("odd\x1b[2J")
    words = ["odd\x1b[2J", desk.outside, "example.com", "other.example.com:22"]
    out = desk.hutch("explain", "--allow-host", "example.com", *words).ok()
    verdicts = [line.rpartition(": ")[2] for line in out.splitlines() if not line.startswith(" ")]
    assert verdicts == ["readable and writable", "no access", "allowed", "refused"]
    assert f"fix: --read {desk.outside}" in out
    assert "\x1b" not in out


@pytest.mark.as_user
def test_the_printed_bubblewrap_command_gives_the_same_view(desk):
    need("bwrap")
    desk.write("it's/secret")
    desk.write("open", "shown")
    script = desk.hutch("explain", "--format", "bwrap", "--hide", "it's").ok()
    probe = ["/bin/sh", "-c", "cat open */secret"]
    assert desk.host("bash", "-c", script, "bash", *probe).out == "shown"


def random_flags(chance, tops, places):
    """Rules that do not contradict each other, and the same as {path: flag}."""
    chosen = {}
    for path in chance.sample(places, chance.randint(1, 9)):
        kinds = ["--read", "--write", "--hide"] + ["--tmpfs"] * path.is_dir()
        chosen[path] = chance.choice(kinds)
    flags = [word for path, flag in chosen.items() for word in (flag, path)]
    if chance.random() < 0.5:
        flags += [chance.choice(["--mount", "--mount-rw"]), chance.choice(tops) / "a", "/m"]
    return flags, chosen


def test_explain_agrees_with_real_runs_on_random_rules(desk, user):
    chance = random.Random(user.is_root)
    tops = [desk.project, desk.outside]
    folders = [top / name for top in tops for name in FOLDERS]
    files = [desk.write(folder / "file") for folder in folders]
    for folder in folders:
        desk.write(folder / "mark")
        (folder / "link").symlink_to(chance.choice(files))
    aliases = [f"/m/{name}/file" for name in ("", "a", "a/a", "b")]
    subjects = [folder / name for name in ("file", "link", "", "new") for folder in folders]
    subjects = aliases + [str(path) for path in subjects]

    for _ in range(ROUNDS):
        flags, chosen = random_flags(chance, tops, folders + files)
        if chance.random() < 0.25:
            flags += ["--read", "/"]
            chosen[desk.root] = "--read"
            chosen[desk.home] = "--tmpfs"
        explained = plan(desk, *flags, *subjects)["paths"]
        real = dict(zip(subjects, desk.ask(PROBE, {"paths": subjects}, flags=flags), strict=True))
        for subject, answer in zip(subjects, explained, strict=True):
            if not any(str(path) == subject and flag == "--tmpfs" for path, flag in chosen.items()):
                assert [answer["readable"], answer["writable"]] == real[subject], (subject, flags)

        chosen.setdefault(desk.project, "--write")
        for file in files:
            deepest = next((chosen[path] for path in [file, *file.parents] if path in chosen), None)
            expected = [deepest in ("--read", "--write"), deepest == "--write"]
            assert real[str(file)] == expected, (file, flags)

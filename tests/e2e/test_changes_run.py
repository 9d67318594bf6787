"""`hutch run --cow` and `--overlay`: the host stays as it is, and what cannot work is explained."""

import json
import os
import re
import signal

import pytest

from support import need, wait_until
from support.churn import describe
from support.cow import Cow, run_cow, workspaces


def test_the_command_sees_its_changes_and_the_host_does_not(desk):
    desk.write("kept", "old\n")
    desk.write("gone")
    before = describe(desk.project)
    done = desk.sh("echo new >> kept; rm gone; touch added; cat kept; ls; exit 3", flags=["--cow"])
    assert (done.code, done.out) == (3, "old\nnew\nadded\nkept\n")
    assert describe(desk.project) == before

    name = re.search(r"1 added, 1 modified, 1 deleted; kept as (\S+)", done.err)[1]
    for subcommand in ("diff", "apply", "discard"):
        assert f"hutch {subcommand} {name}" in done.err
    desk.hutch("apply", name).ok()
    assert sorted(os.listdir(desk.project)) == ["added", "kept"]
    assert desk.read("kept") == "old\nnew\n"
    assert workspaces(desk) == {}


def test_without_changes_nothing_is_kept(desk):
    desk.write("file")
    script = "touch file; cp file copy; mv copy file; mkdir d; sleep 0.05; rmdir d"
    result = desk.result("sh", "-ec", script, flags=["--cow"])
    assert result["changes"] == {"name": None, "added": 0, "modified": 0, "deleted": 0, "git": 0}
    assert [path for path in desk.state.rglob("*") if not path.is_dir()] == []


def test_the_kept_run_is_a_workspace_until_it_is_discarded(desk):
    box = run_cow(desk, "echo one > file", "--env", f"API_TOKEN={desk.secret}")
    assert desk.host("grep", "-r", desk.secret, desk.state).code == 1
    assert box.sh("echo two >> file; cat file") == "one\ntwo\n"
    box.discard().ok()
    assert workspaces(desk) == {}
    assert describe(desk.project) == {}


def test_a_killed_run_keeps_its_work(desk):
    job = desk.start("run", "--cow", "--", "sh", "-c", "echo work > file; echo ready; read x")
    assert job.read_line() == "ready"
    [name] = wait_until(lambda: workspaces(desk))
    box = Cow(desk, name)
    assert "+work" in box.diff().ok()
    assert "still running" in box.apply().refused()
    assert "hutch ls" in box.allow("example.com").refused()
    job.send_signal(signal.SIGKILL)
    job.wait()
    box.apply().ok()
    assert desk.read("file") == "work\n"


def test_no_layer_is_visible_inside(desk):
    script = f"touch file; cat /proc/self/mountinfo; ls -A; ls {desk.state} || echo unseen"
    out = desk.sh(script, flags=["--cow", "--read", desk.root]).ok()
    assert " - overlay " in out
    assert "layers" not in out and "scratch" not in out and "workspaces" not in out


def test_hidden_and_read_only_paths_hold_on_the_overlay(desk):
    desk.write("sub/secret")
    desk.write("fixed")
    probe = "answer = [attempt(read, 'sub/secret'), attempt(write, 'fixed')]"
    assert desk.ask(probe, flags=["--cow"]) == ["ok", "ok"]
    rules = ["--cow", "--hide", "sub/secret", "--read", "fixed"]
    assert desk.ask(probe, flags=rules) == ["EACCES", "EROFS"]
    assert desk.secret not in desk.sh("mv sub moved || true; cat */secret", flags=rules).out


def test_the_workdir_may_be_shown_elsewhere_and_have_any_name(desk):
    desk.project = desk.mkdir("a,b:c\\d=e f")
    desk.write("file", "old\n")
    run_cow(desk, "echo new >> /work/file", "--workdir-at", "/work").apply().ok()
    assert desk.read("file") == "old\nnew\n"


def test_a_copy_and_its_original_can_both_be_in_view(desk):
    desk.write("linked", "one\n")
    desk.write("moved", "two\n")
    box = run_cow(desk, "ln linked link; mv moved inside")
    (desk.project / "moved").rename(desk.project / "outside")
    assert box.sh("cat linked link inside outside") == "one\none\ntwo\ntwo\n"


def test_git_and_make_work(desk):
    desk.write("Makefile", "out: in\n\tcp in out\n")
    desk.write("in", "old\n")
    git = "git -c user.name=n -c user.email=n@example.com"
    desk.host("sh", "-ec", f"git init -q; git add .; {git} commit -qm first; make").ok()
    box = run_cow(
        desk,
        f"""
        git checkout -qb work; echo draft > in; {git} stash -q
        echo new > in; make -B; {git} commit -qam second; git gc -q
        """,
    )
    assert desk.host("git", "log", "--format=%s").ok() == "first\n"
    box.apply().ok()
    assert desk.host("git", "log", "--format=%s").ok() == "second\nfirst\n"
    assert desk.host("git", "status", "--short").ok() == "?? out\n"
    desk.host("sh", "-ec", "git fsck; make -q").ok()


@pytest.mark.as_root
def test_root_leaves_the_files_to_the_owner_of_the_project(desk):
    desk.write("sub/file")
    desk.host("chown", "-R", "41234:41235", desk.project).ok()
    box = run_cow(desk, "echo more >> sub/file; mkdir new; ln -s x new/link")
    box.snapshot("one").ok()
    box.fork("twin").ok()
    twin = Cow(desk, "twin")
    twin.sh("echo more >> sub/file; touch new/file")
    twin.apply().ok()
    owners = {(path.lstat().st_uid, path.lstat().st_gid) for path in desk.project.rglob("*")}
    assert owners == {(41234, 41235)}
    assert (desk.project / "new/file").exists()


# --overlay


def overlay_policy(desk, *pairs):
    entries = [{"path": str(path), "upper": str(upper)} for path, upper in pairs]
    return ["--policy", desk.write(desk.root / "policy.json", json.dumps({"overlay": entries}))]


def test_an_overlay_is_thrown_away(desk):
    desk.write(desk.outside / "sub/file", "old\n")
    script = f"cd {desk.outside}; cat sub/file; rm -r sub; mkdir sub; echo new > sub/other; cat */*"
    for _ in range(2):
        assert desk.sh(script, flags=["--overlay", desk.outside]).ok() == "old\nnew\n"
    assert os.listdir(desk.outside / "sub") == ["file"]
    assert not [path for path in desk.everything() if desk.state in path.parents]


def test_a_warning_says_where_a_thrown_away_overlay_cannot_lose_a_folder(desk):
    folder = desk.write(desk.outside / "sub/file").parent
    result = desk.result("rm", "-r", folder, flags=["--overlay", desk.outside])
    warned = any("cannot be removed" in warning for warning in result["warnings"])
    assert warned == (result["exit_code"] != 0)


def test_a_thrown_away_overlay_has_a_size(desk):
    probe = "answer = [attempt(write, path, 'x' * size) for size in (1000, 3000000)]"
    flags = ["--overlay", desk.outside, "--tmp-size", "1M"]
    assert desk.ask(probe, {"path": desk.outside / "file"}, flags=flags) == ["ok", "ENOSPC"]


def test_an_overlay_with_an_upper_is_kept(desk):
    desk.write(desk.outside / "file", "old\n")
    upper = desk.root / "layers/upper"
    flags = overlay_policy(desk, (desk.outside, upper))
    for expected in ("old\nnew\n", "old\nnew\nnew\n"):
        assert (
            desk.sh(f"cd {desk.outside}; echo new >> file; cat file", flags=flags).ok() == expected
        )
    assert desk.read(desk.outside / "file") == "old\n"
    assert desk.read(upper / "file") == expected
    assert os.listdir(upper.parent) == ["upper"]


def test_an_upper_serves_one_sandbox_at_a_time(desk):
    flags = overlay_policy(desk, (desk.outside, desk.root / "upper"))
    job = desk.start("run", *flags, "--", "sh", "-c", "echo ready; read x")
    assert job.read_line() == "ready"
    assert "another sandbox" in desk.run("true", flags=flags).refused()
    job.kill()
    job.wait()
    desk.run("true", flags=flags).ok()


def test_layers_may_not_overlap_or_show(desk):
    other = desk.mkdir(desk.root / "other")
    for pairs, word in [
        ([(desk.outside, desk.outside / "upper")], "overlap"),
        ([(desk.outside, desk.root / "up"), (other, desk.root / "up/per")], "overlap"),
        ([(desk.outside, other / "upper"), (other, desk.root / "upper")], "overlap"),
        ([(desk.outside, desk.project / "upper")], "visible"),
    ]:
        assert word in desk.run("true", flags=overlay_policy(desk, *pairs)).refused()
    assert describe(desk.outside) == describe(other) == describe(desk.project) == {}


# Diagnoses


def test_a_state_folder_in_the_workdir_is_refused(desk):
    env = {"HUTCH_STATE_DIR": str(desk.project / "state")}
    assert "HUTCH_STATE_DIR" in desk.run("true", flags=["--cow"], env=env).refused()


def with_mounts(desk, script):
    """As root, in a mount namespace of the script's own."""
    need("unshare")
    return desk.host("unshare", "--mount", "sh", "-ec", script, env={"hutch": str(desk.program)})


@pytest.mark.as_root
def test_a_mount_beneath_the_workdir_is_named(desk):
    volume = desk.mkdir("a volume")
    said = with_mounts(desk, "mount -t tmpfs none 'a volume'; $hutch run --cow true").refused()
    assert f"{volume} beneath it is a mount point" in said


@pytest.mark.as_root
def test_a_state_folder_on_overlayfs_is_named(desk):
    said = with_mounts(
        desk,
        f"""
        cd {desk.outside}; mkdir l u w {desk.state}
        mount -t overlay -o lowerdir=l,upperdir=u,workdir=w,volatile none {desk.state}
        cd {desk.project}; $hutch run --cow true
        """,
    ).refused()
    assert "is on overlayfs" in said and "HUTCH_STATE_DIR" in said


@pytest.mark.as_root
def test_on_a_full_disk_apply_changes_nothing(desk):
    done = with_mounts(
        desk,
        f"""
        mount -t tmpfs -o size=1M none {desk.project}; cd {desk.project}; echo old > a
        $hutch create box --cow; $hutch exec box -- sh -c 'echo new > a; yes | head -c 2000000 > b'
        $hutch apply box || {{ ls -A; cat a; }}
        mount -o remount,size=4M {desk.project}
        $hutch apply box; ls -A; cat a
        """,
    )
    assert done.ok().split() == ["a", "old", "a", "b", "new"]
    assert "No space left on device" in done.err


@pytest.mark.as_root
def test_discard_frees_a_full_state_disk(desk):
    done = with_mounts(
        desk,
        f"""
        mkdir {desk.state}; mount -t tmpfs -o size=1M none {desk.state}
        $hutch create box --cow; $hutch exec box -- sh -c 'yes > filler' || true
        $hutch discard box; $hutch exec box -- sh -c 'echo room > file; cat *'; $hutch rm box
        """,
    )
    assert done.ok() == "room\n"
    assert "No space left on device" in done.err


@pytest.mark.as_user
def test_an_unmapped_group_is_explained(desk):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file a foreign group")
    file = desk.write("file")
    assert desk.result("sh", "-c", "echo >> file", flags=["--cow"])["warnings"] == []
    os.chown(file, -1, 41235)
    result = desk.result("sh", "-c", "echo >> file", flags=["--cow"])
    assert result["exit_code"] != 0
    assert str(file) in result["warnings"][0] and "chown -R" in result["warnings"][0]


def test_what_is_written_to_a_thrown_away_overlay_counts_as_memory(desk):
    def write(limit, seconds):
        script = f"head -c 96M /dev/zero > {desk.outside}/load && sleep {seconds}"
        flags = ["--overlay", desk.outside, "--memory", limit]
        return desk.result("sh", "-c", script, flags=flags)

    assert write("32M", 30)["limit"] == "memory"
    assert write("512M", 0)["exit_code"] == 0

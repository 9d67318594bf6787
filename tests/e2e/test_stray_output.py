"""A write that was meant for a folder of the user's fails, and names the flag."""

import tempfile
from pathlib import Path

import pytest

from support.workspace import Workspace

WRITE = "mkdir -p ../out; echo precious >../out/r.txt"


@pytest.mark.parametrize(
    "below", ["project", "src/project", "go/src/x/project", ".cache/x/project"]
)
@pytest.mark.parametrize("line", [WRITE, "echo precious >../out/r.txt"], ids=["mkdir", "plain"])
def test_a_write_beside_the_workdir_fails_and_names_the_flag(desk, below, line):
    desk.project = desk.mkdir(desk.home / below)
    out = desk.mkdir(desk.project.parent / "out")
    # In a file, so that hutch cannot see it among the arguments.
    desk.write("script", line)
    done = desk.run("sh", "-e", "script")
    assert (done.code != 0, "--write" in done.err) == (True, True), done
    desk.run("sh", "-e", "script", flags=["--write", "../out"]).ok()
    assert desk.read(out / "r.txt") == "precious\n"


@pytest.mark.parametrize("below", ["", "project"])
def test_a_write_beside_a_workdir_in_tmp_fails(desk, below):
    top = Path(desk.cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
    top.chmod(0o755)
    desk.project = desk.mkdir(top / below)
    done = desk.sh(f"touch /tmp/scratch; echo made; touch ../{desk.secret}")
    assert (done.out, done.code != 0, "--write" in done.err) == ("made\n", True, True)


def test_a_new_name_in_the_home_is_lost_output_if_the_command_names_it(desk):
    for path in "../new", desk.home / "new":
        result = desk.result("touch", path)
        assert (result["exit_code"], result["error"]["code"]) == (0, "stray_output")
        assert "--write" in result["error"]["fix"]
    desk.write("script", "touch ../new")
    assert "--write" in desk.run("sh", "script").err


def test_a_new_name_in_the_home_is_lost_output_if_the_command_names_the_parent(desk):
    desk.write("a", "precious")
    for argv in ["cp", "a", ".."], ["cp", "a", "../"], ["sh", "-c", "cd ..; echo precious >r"]:
        assert "--write" in desk.run(*argv).refused()
    desk.sh("ls ..; cp a ~/scratch").ok()


def test_a_write_beside_a_folder_that_a_rule_shows_fails(desk):
    shown = desk.mkdir(desk.home / "data/in")
    done = desk.sh("touch ~/data/result", flags=["--read", shown])
    assert (done.code, "--write" in done.err) == (1, True)


@pytest.mark.parametrize(
    "below", ["project", "src/project", "go/src/x/project", ".cache/x/project"]
)
def test_the_private_folders_stay_writable_for_caches(desk, below):
    desk.project = desk.mkdir(desk.home / below)
    for name in ".cache", "go", "nltk_data", "Downloads":
        desk.mkdir(desk.home / name)
    script = """
        mkdir -p ~/.cache/tool ~/go/pkg ~/nltk_data ~/Downloads
        touch ~/.cache/tool/a ~/go/pkg/a ~/nltk_data/a ~/.history ~/scratch /tmp/a
    """
    done = desk.sh(script)
    assert (done.code, done.err) == (0, "")


@pytest.mark.parametrize("backend", ["native", "bwrap", "landlock"])
def test_a_run_that_was_started_in_the_home_cannot_write_its_folder(desk, backend):
    script, flags = "touch ~/.history; echo made; echo precious >r.txt", ["--backend", backend]
    done = desk.sh(script, cwd=desk.home, flags=flags)
    assert (done.out, done.code != 0) == ("made\n", True)
    assert f"--workdir {desk.home}" in done.err
    desk.sh(script, cwd=desk.home, flags=[*flags, "--workdir", desk.home]).ok()
    assert desk.read(desk.home / "r.txt") == "precious\n"


def test_in_a_workspace_only_the_call_that_wrote_beside_the_workdir_fails(desk):
    box = Workspace.made(desk, "--workdir", ".")
    assert "--write" in box.sh(WRITE).refused()
    box.sh("mkdir ~/work; touch ~/work/kept").ok()
    box.sh("true").ok()
    box.hutch("stop").ok()
    box.sh("true").ok()


def test_a_workspace_does_not_tell_which_names_the_real_home_has(desk):
    desk.mkdir(desk.home / "there")
    box = Workspace.made(desk, "--workdir", ".")
    desk.write("script", 'touch "../$1"')
    for command in "sh script {}", "touch ../{}":
        there, absent = (box.sh(command.format(name)) for name in ["there", "absent"])
        assert "--write" in there.err
        assert (there.code, there.err.replace("there", "absent")) == (absent.code, absent.err)


@pytest.mark.as_user
def test_an_ordinary_failure_gets_no_advice(desk):
    desk.mkdir("sub")
    assert "hutch" not in desk.sh("cd sub; cat ../missing").err

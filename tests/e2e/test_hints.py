"""Slips of a newcomer, or of a model, and what hutch makes of them."""

import json
import os
import tempfile

import pytest

pytestmark = pytest.mark.as_user


def test_a_habit_from_another_tool_gets_the_way_to_do_it_here(desk):
    for line, fix in {
        "shell demo": "hutch exec NAME -- bash",
        "remove demo": "hutch rm NAME",
        "--cow run true": "options follow the command",
        "run -it bash": "none is needed",
        "run -v a:b true": "--mount SRC DEST",
        "exec demo -e A=b true": "--env NAME",
        "exec demo": "hutch exec demo -- bash",
        "ls -v": "hutch ls --help",
        "logs -f demo 1": "fix: --follow",
        "cp -r a demo:": "none is needed",
        "run --mount /usr:/data true": "a space between",
        "run --publish 127.0.0.1:80:80 true": "leave out the address",
    }.items():
        assert fix in desk.hutch(*line.split()).refused(), line


def test_a_line_for_a_shell_is_told_apart_from_a_missing_program(desk):
    for command in ["make test"], ["true && ./a"], ["CC=gcc", "make"], ["cd", ".."]:
        done = desk.run(*command)
        assert (done.code, "sh -c" in done.err) == (127, True), command
    assert "sh -c" not in desk.run("no-such-program").err


def test_a_missing_operand_is_named_with_the_choices(desk):
    assert "needs NAME; there is no workspace yet" in desk.hutch("diff").refused()
    desk.hutch("create", "demo").ok()
    assert "needs NAME; the workspaces are demo\n" in desk.hutch("diff").refused()
    assert "needs JOB; `hutch ps demo` lists them" in desk.hutch("logs", "demo").refused()
    assert "needs NAME\n" in desk.hutch("create").refused()


def test_a_mistyped_workspace_gets_the_names_that_exist(desk):
    assert "fix: hutch create dmeo" in desk.hutch("ps", "dmeo").refused()
    desk.hutch("create", "demo").ok()
    for words in ["ps", "dmeo"], ["exec", "dmeo", "true"]:
        assert "fix: the workspaces are demo;" in desk.hutch(*words).refused()


def test_diff_needs_no_name_where_only_one_workspace_can_be_meant(desk):
    desk.hutch("create", "plain", "--workdir", ".").ok()
    name = desk.result("touch", "new", flags=["--cow"])["changes"]["name"]
    assert "b/new" in desk.hutch("diff", cwd=desk.mkdir("sub")).ok()
    assert "needs NAME" in desk.hutch("diff", cwd=desk.outside).refused()
    for verb in "apply", "discard":
        assert f"fix: hutch {verb} {name}\n" in desk.hutch(verb).refused()
    desk.hutch("create", "second", "--cow").ok()
    assert "needs NAME" in desk.hutch("diff").refused()


def test_a_path_is_the_same_policy_however_it_is_spelled(desk):
    for spelling in ".", "./", desk.project, f"{desk.home}//./project/":
        desk.hutch("create", "demo", "--workdir", spelling).ok()
    assert desk.hutch("ls", "--json").json[0]["workdir"] == str(desk.project)


def test_a_command_starts_in_the_callers_subfolder(desk):
    desk.mkdir("a/b")
    desk.hutch("create", "demo", "--workdir", ".", "--workdir-at", "/w").ok()
    for cwd, flags, start in [
        ("a", [], "/w/a"),
        ("a", ["--cwd", "b"], "/w/a/b"),
        ("a", ["--cwd", "/tmp"], "/tmp"),
        (desk.outside, [], "/w"),
        (desk.outside, ["--cwd", "a"], "/w/a"),
    ]:
        assert desk.hutch("exec", "demo", *flags, "pwd", cwd=cwd).ok() == f"{start}\n"
    assert desk.run("pwd", flags=["--cwd", "a/b"]).ok() == f"{desk.project}/a/b\n"


def test_a_person_hears_of_a_crash_as_from_a_shell(desk):
    def screen(name):
        return desk.terminal("run", "sh", "-c", f"ulimit -c 0; kill -{name} $$").rest()

    assert screen("SEGV") == "hutch: the command was ended by signal 11 (Segmentation fault)\r\n"
    assert screen("INT") == screen("PIPE") == ""
    assert desk.sh("kill $$").err == ""


def test_a_person_hears_that_a_new_workspace_is_empty(desk):
    assert "--workdir . would" in desk.terminal("create", "empty").rest()
    for words in ["empty"], ["here", "--workdir", "."], ["copy", "--cow"]:
        assert desk.terminal("create", *words).rest() == ""
    assert desk.hutch("create", "quiet").err == ""


def test_var_tmp_is_the_private_tmp(desk):
    script = "echo private > /var/tmp/$1; cat /tmp/$1"
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        elsewhere = {"cwd": folder, "env": {"HOME": "/home/nobody"}}
        assert desk.sh(script, desk.secret, **elsewhere).ok() == "private\n"
        notes = desk.write(desk.outside / "notes")
        assert desk.run("cat", notes, **elsewhere).code == 1
        assert desk.run("cat", notes, flags=["--read", notes], **elsewhere).ok() == desk.secret
    assert not os.path.lexists(f"/var/tmp/{desk.secret}")


def test_update_is_advised_only_where_it_would_work(desk):
    desk.hutch("create", "demo").ok()
    assert "--update" in desk.hutch("create", "demo", "--memory", "1G").refused()
    assert "--update" not in desk.hutch("create", "demo", "--workdir", ".").refused()


def test_a_rule_for_localhost_gets_a_note(desk):
    for words in ["create", "demo", "--setup-allow-host"], ["allow", "demo"]:
        assert "127.0.0.1:8080" in desk.hutch(*words, "http://localhost:8080/simple").err
    assert desk.hutch("allow", "demo", "example.com").err == ""
    assert "--host-port 8080 " in desk.run("true", flags=["--allow-host", "localhost:8080"]).err


def test_ps_leaves_out_the_words_that_a_title_blanked(desk):
    desk.hutch("create", "demo").ok()
    desk.hutch("exec", "demo", "--detach", "sh", "-c", "sleep 60; :", "", "name", "", "").ok()
    assert "'sleep 60; :' '' name\n" in desk.hutch("ps", "demo").ok()


def test_what_cargo_and_go_install_is_found_and_kept(desk):
    desk.hutch("create", "demo").ok()
    install = 'mkdir "$GOBIN"; cp /bin/echo "$CARGO_INSTALL_ROOT/bin/installed"'
    desk.hutch("exec", "demo", "sh", "-ec", install).ok()
    desk.hutch("stop", "demo").ok()
    assert desk.hutch("exec", "demo", "installed", "found").ok() == "found\n"


@pytest.fixture
def call(desk):
    """The text that a model reads."""
    desk.hutch("create", "demo", "--workdir", ".").ok()
    return lambda tool, **given: desk.hutch("call", "--text", "demo", tool, json.dumps(given)).ok()


def test_packages_and_build_output_do_not_crowd_out_the_project(desk, call):
    script = """
        for folder in src src/env src/target .venv venv target web/node_modules; do
            mkdir -p $folder; touch $folder/a.py
        done
        touch venv/pyvenv.cfg target/CACHEDIR.TAG
    """
    own = ["src/a.py", "src/env/a.py", "src/target/a.py"]
    assert f"changed: {', '.join(own)}\n" in call("shell", command=script)
    *found, note = call("glob", pattern="**/*.py").splitlines()
    assert (sorted(found), "left out" in note) == (own, True)
    assert call("glob", pattern=".venv/**/*.py") == ".venv/a.py\n"
    assert call("glob", pattern="**/node_modules/*.py").startswith("web/node_modules/a.py\n")
    assert "left out" not in call("glob", pattern="src/**/*.py")


def test_a_long_list_of_files_loses_its_deepest_levels(desk, call):
    text = call("shell", command="mkdir -p out/parts; touch log out/app out/parts/{1..30}.o")
    assert "changed: log, out/app, and 30 in deeper folders" in text


def test_no_editor_waits_for_a_model(desk, call):
    commit = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty"
    assert call("shell", command=f"git init -q; {commit} -m a; {commit} --amend").startswith(
        "exit code 0"
    )
    show = json.dumps({"command": "echo $EDITOR $TERM"})
    for name, flags, seen in [
        ("usual", [], "true dumb\n"),
        ("own", ["--env", "EDITOR=ed", "--env", "TERM"], "ed xterm\n"),
    ]:
        desk.hutch("create", name, *flags, env={"TERM": "xterm"}).ok()
        assert desk.hutch("call", name, "shell", show).json["stdout"] == seen


def test_a_failed_edit_points_to_the_likeliest_place(desk, call):
    desk.write("code", "start\n  one\nstart\n  two\n  three\n")
    for old, advice in [
        ("start\ntwo", "it is at line 3 with other white space"),
        ("start\n  two\n  four", "it starts at line 3, but line 5 differs"),
    ]:
        given = json.dumps({"path": "code", "old_string": old, "new_string": ""})
        assert advice in desk.hutch("call", "demo", "edit", given).json["error"]["fix"]


def test_a_model_learns_that_a_write_missed_the_users_files(desk, call):
    given = json.dumps({"path": "../other/notes", "content": ""})
    assert "--write" in desk.hutch("call", "demo", "write", given).json["error"]["fix"]
    assert "private home" in call("write", path=f"{desk.home}/mine/notes", content="")
    assert "private home" not in call("write", path="notes", content="")


def test_a_model_learns_of_a_virtual_environment_that_is_not_active(desk, call):
    assert ".venv" not in desk.hutch("instructions", "demo").ok()
    desk.mkdir(".venv/bin")
    assert ".venv/bin/activate" in desk.hutch("instructions", "demo").ok()


def test_a_model_is_not_told_that_an_overlay_will_be_reviewed(desk):
    desk.hutch("create", "demo", "--overlay", desk.outside).ok()
    assert f"never reach the user's files: {desk.outside}" in desk.hutch("instructions", "demo").out


def test_a_shell_says_in_its_prompt_that_it_is_inside(desk):
    desk.terminal("run", "--", "bash").expect("(hutch) ~/project$ ")
    desk.terminal("run", "--env", "PS1=mine> ", "--", "bash").expect("mine> ")


@pytest.mark.skipif(not os.path.exists("/usr/bin/vi"), reason="needs vi")
def test_a_person_keeps_an_editor_that_works_inside(desk):
    show = ["sh", "-c", "echo [$EDITOR]"]
    desk.terminal("run", *show, env={"EDITOR": "vi"}).expect("[vi]")
    desk.terminal("run", *show, env={"EDITOR": "code --wait"}).expect("[]")
    assert desk.run(*show, env={"EDITOR": "vi"}).ok() == "[]\n"


def test_git_keeps_the_aliases_that_cannot_hold_a_credential(desk):
    aliases = f"""
        [alias]
        st = status -sb
        run = !echo {desk.secret}
        set = -c http.extraHeader={desk.secret} fetch
        get = fetch https://example.com/{desk.secret}
        copy = clone --config http.extraHeader={desk.secret}
        login = config http.extraHeader {desk.secret}
        mail = send-email --smtp-pass {desk.secret}
        up = push -o {desk.secret}
        each = rebase -ix 'upload {desk.secret}'
    """
    desk.write(desk.home / ".gitconfig", aliases)
    assert desk.run("git", "config", "--get-regexp", "alias").ok() == "alias.st status -sb\n"

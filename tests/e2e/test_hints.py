"""Slips of a newcomer, or of a model, and what hutch makes of them."""

import json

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
    assert "needs JOB\n" in desk.hutch("logs", "demo").refused()
    assert "needs NAME\n" in desk.hutch("create").refused()


def test_update_is_advised_only_where_it_would_work(desk):
    desk.hutch("create", "demo").ok()
    assert "--update" in desk.hutch("create", "demo", "--memory", "1G").refused()
    assert "--update" not in desk.hutch("create", "demo", "--workdir", ".").refused()


def test_a_rule_for_localhost_gets_a_note(desk):
    for words in ["create", "demo", "--setup-allow-host"], ["allow", "demo"]:
        assert "127.0.0.1:PORT" in desk.hutch(*words, "http://localhost:8080/simple").err
    assert desk.hutch("allow", "demo", "example.com").err == ""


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


def test_a_model_learns_that_a_write_missed_the_users_files(desk, call):
    assert "private home" in call("write", path="../other/notes", content="")
    assert "private home" not in call("write", path="notes", content="")


def test_a_model_learns_of_a_virtual_environment_that_is_not_active(desk, call):
    assert ".venv" not in desk.hutch("instructions", "demo").ok()
    desk.mkdir(".venv/bin")
    assert ".venv/bin/python" in desk.hutch("instructions", "demo").ok()


def test_a_shell_says_in_its_prompt_that_it_is_inside(desk):
    desk.terminal("run", "--", "bash").expect("(hutch) ~/project$ ")
    desk.terminal("run", "--env", "PS1=mine> ", "--", "bash").expect("mine> ")

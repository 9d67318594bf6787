"""The shell tool's `persistent`, `cwd`, `env` and `terminal`."""

import functools

import pytest

from support import wait_until
from support.agent import Agent, printed, timed_out
from support.workspace import Workspace

pytestmark = pytest.mark.as_user


def test_a_persistent_shell_keeps_its_folder_variables_and_functions(desk):
    desk.write("a b/c/file", "")
    agent = Agent(desk, "--env", "GIVEN=1")
    shell = functools.partial(agent.shell, persistent=True)
    setup = r"""
        cd 'a b'; export A=$'1\n"'; plain=2; list=(x 'y z'); declare -A map=([k]=v) empty
        unset GIVEN
        shopt -s extglob; umask 027; alias hello='echo hi'; f() { echo "f $1"; }; export -f f
    """
    assert printed(shell(setup)) == ""
    check = r"""
        echo "${PWD##*/}|$plain|${list[1]}|${map[k]}|${GIVEN-unset}|$(umask)|$(echo @(c|d))"
        empty[a]=1; test ${!empty[@]} = a && hello
        bash -c 'f "$A$plain"'; env | grep -i hutch_[lsce]; :
    """
    for _ in range(2):
        assert printed(shell(check)) == 'a b|2|y z|v|unset|0027|c\nhi\nf 1\n"'
    assert printed(agent.shell('echo "$PWD $A$GIVEN"')) == f"{desk.project} 1"

    ends = ["exit 3", "set -e; false", "set -u; $none", "trap 'echo bye' EXIT", "PATH=/none; ls"]
    for number, end in enumerate(ends):
        shell(f"n={number}; {end}")
        assert printed(shell("echo $n; PATH=/usr/bin:/bin")) == str(number)
    assert shell("\nnone")["stderr"] == "bash: line 2: none: command not found\n"
    assert shell("set -x; (exit 4)")["exit_code"] == 4

    timed_out(shell, "cd /; n=late; echo started; sleep 600")
    assert printed(shell("echo $n $PWD")) == "late /"

    shell("echo $n; n=job", background=True)
    assert agent.call("job", id=1, action="wait")["output"] == "late\n"
    assert printed(shell("echo $n; mkdir /tmp/gone; cd /tmp/gone; rmdir /tmp/gone")) == "late"
    result = shell("touch made")
    assert "has not run" in result["stderr"] and result["files"] == []
    assert printed(shell("pwd")) == str(desk.project)


def test_a_persistent_shell_keeps_the_state_of_its_top_level(desk):
    shell = functools.partial(Agent(desk).shell, persistent=True)
    shell("shopt -s extglob\nf() { case $1 in @(a|b)) echo yes; esac; }\nshopt -u extglob")
    shell("pushd /usr; pushd /tmp; declare -A map=([k]=v); n=1")
    nested = "g() { local n=3 PATH=/none map; exit; }; h() { local n=2 inner=1; new=1 g; }; m=4; h"
    assert shell(nested)["stderr"] == ""
    result = shell("shopt -q extglob; echo $? $n $m ${map[k]} $inner $new; type -t f; popd | cat")
    assert printed(result) == "1 1 4 v\nfunction\n/usr ~/project"
    assert "could not be saved" in shell("mkdir /tmp/.hutch/shell-state.sh.new")["stderr"]


def test_cwd_and_env_hold_for_one_call(desk):
    desk.write("sub/lib.py", "NAME = 'lib'")
    agent = Agent(desk, "--env", "A=old")
    settings = {"cwd": "sub", "env": {"A": "it's $(new)", "B": "\n"}}
    code = "import os; print(os.getcwd(), os.environ['A'], 'B' in os.environ)"
    line = 'echo "$PWD" "$A" $(printenv B >/dev/null && echo True || echo False)'
    for run, source in [(agent.shell, line), (agent.python, code)]:
        for persistent in (False, True):
            result = run(source, persistent=persistent, **settings)
            assert printed(result) == f"{desk.project}/sub it's $(new) True"
            assert printed(run(source, persistent=persistent)) == f"{desk.project} old False"
    assert printed(agent.python("import lib; print(lib.NAME)", env={"PYTHONPATH": "sub"})) == "lib"

    for cwd in ("none", "sub/lib.py"):
        assert f"{cwd} as cwd" in agent.error("shell", command=":", cwd=cwd)["message"]
    for env in ({"A=B": ""}, {"A;id": ""}, {"A": 1}, {"A": "\0"}, ["A"]):
        assert agent.error("shell", command=":", env=env)["code"] == "bad_argument"


def test_a_command_or_a_job_can_have_a_terminal(desk):
    agent = Agent(desk)
    line = "test -t 0 -a -t 1 -a -t 2 && echo $TERM $(stty size) >/dev/tty; wc -c"
    assert agent.shell(line)["stdout"] == "0\n"
    for persistent in (False, True):
        result = agent.shell(line, terminal=True, persistent=persistent)
        assert result["stdout"] == "xterm-256color 40 120\r\n0\r\n"
    assert printed(agent.shell("echo $TERM", persistent=True)) == "dumb"
    assert agent.shell("wc -c", terminal=True, stdin="a\nbc")["stdout"].endswith("bc4\r\n")

    assert agent.shell("cat; cat; echo done", terminal=True)["stdout"] == "done\r\n"

    def output(id, **arguments):
        said = agent.call("job", id=id, **arguments)["output"]
        return said + agent.call("job", id=id, action="wait")["output"]

    agent.shell("read line; stty size; wc -c", terminal=True, background=True)
    agent.call("job", id=1, action="resize", columns=100, rows=30)
    said = agent.call("job", id=1, input="go\nabc")["output"] + output(1, action="close")
    assert "30 100\r\n" in said and said.endswith("3\r\n")

    agent.shell("exec sleep 600", terminal=True, background=True)
    wait_until(lambda: "sleep 600" in Workspace(desk, agent.name).commands(), "the command")
    output(2, input="\x03")
    assert agent.call("job", id=2)["result"]["signal"] == 2
    agent.shell("sleep 600", background=True)
    assert "without a terminal" in agent.text("job", id=3, action="resize", columns=1, rows=1)


def test_a_colour_code_that_a_job_writes_in_two_parts_stays_out(desk):
    agent = Agent(desk)
    agent.shell(r"printf 'a\e[3'; read; echo 1mred", background=True)
    assert agent.call("job", id=1, timeout=60)["output"] == "a"
    assert agent.call("job", id=1, action="close", timeout=60)["output"] == "\x1b[31mred\n"

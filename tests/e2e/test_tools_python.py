"""The python tool: a warm fork that passes for a fresh script, and a notebook."""

import base64
import signal

import pytest

from support import PYTHON, processes_naming, wait_until
from support.agent import Agent, png, printed, timed_out
from support.python_corpus import differences

as_user = pytest.mark.as_user

# Counts how often it has been imported.
COUNTED = "open(__file__ + '.log', 'a').write('x')\nVALUE = {}\nstate = []\n"


@as_user
def test_the_corpus_behaves_as_under_a_real_interpreter(desk):
    loaded = Agent(desk, "--preload", "logging,multiprocessing.pool,random", name="loaded")
    assert differences(Agent(desk), loaded) == {}


@as_user
def test_a_file_that_a_preloaded_module_opened_gets_each_write_once(desk):
    desk.write("lib.py", "log = open('log', 'a'); log.write('import ')")
    agent = Agent(desk, "--preload", "lib")
    agent.python("import lib; lib.log.write('quick ')")
    agent.python("import lib; lib.log.write('slow'); unclosed = open('log')")
    assert desk.read("log") == "import quick slow"


def test_calls_share_an_import_and_nothing_else(desk):
    desk.write("lib.py", COUNTED.format(1))
    agent = Agent(desk, "--preload", "lib")
    code = """
        import lib, os
        print(lib.state, "LEFT" in os.environ, "left" in globals(), os.getcwd())
        lib.state.append(1); os.environ["LEFT"] = left = "1"; os.chdir("/")
    """
    for _ in range(3):
        assert printed(agent.python(code)) == f"[] False False {desk.project}"
    assert desk.read("lib.py.log") == "x"


@as_user
def test_each_call_has_its_own_random_numbers(desk):
    agent = Agent(desk, "--preload", "random, numpy.random")
    code = "import numpy, random; print(random.random(), numpy.random.rand())"
    numbers = [number for _ in range(3) for number in printed(agent.python(code)).split()]
    assert len(set(numbers)) == 6


@as_user
@pytest.mark.parametrize("preload", [[], ["--preload", "lib"]])
def test_an_edit_is_seen_even_within_one_second(desk, preload):
    desk.write("lib.py", "VALUE = 0")
    agent = Agent(desk, *preload)
    for value in range(1, 4):
        desk.write("lib.py", f"VALUE = {value}")
        assert printed(agent.python("import lib; print(lib.VALUE)")) == str(value)


@as_user
def test_a_new_file_hides_a_preloaded_module(desk):
    agent = Agent(desk, "--preload", "colorsys")
    code = "import colorsys; print(hasattr(colorsys, 'MINE'))"
    assert printed(agent.python(code)) == "False"
    desk.write("colorsys.py", "MINE = 1")
    assert printed(agent.python(code)) == "True"


@as_user
def test_installs_and_a_new_interpreter_are_seen(desk):
    desk.mkdir("venv/bin")
    agent = Agent(desk, "--env", f"PATH={desk.project}/venv/bin:/usr/bin:/bin")
    assert printed(agent.python("import sys; print(sys.prefix)")) == "/usr"
    printed(agent.shell(f"{PYTHON} -m venv --without-pip venv"))
    site = printed(agent.python("import site; print(site.getsitepackages()[0])"))
    assert site.startswith(f"{desk.project}/venv/")

    assert "ModuleNotFoundError" in agent.python("import editable")["stderr"]
    desk.write("source/editable.py", "print('found')")
    desk.write(f"{site}/editable.pth", f"{desk.project}/source")
    assert printed(agent.python("import editable")) == "found"


@as_user
def test_a_preload_that_fails_is_a_note_and_one_that_crashes_an_error(desk):
    agent = Agent(desk, "--preload", "lib")
    result = agent.python("print(1)")
    assert printed(result) == "1"
    assert "--preload lib failed: ModuleNotFoundError" in result["warnings"][-1]

    desk.write("lib.py", "import os; os.write(2, b'last words'); os._exit(3)")
    desk.hutch("stop", agent.name).ok()
    error = agent.error("python", code="print(1)")
    assert error["code"] == "python_start" and "last words" in error["message"]
    desk.write("lib.py", "")
    assert printed(agent.python("print(1)")) == "1"


@as_user
def test_without_python_the_error_says_so(desk):
    error = Agent(desk, "--env", f"PATH={desk.mkdir('empty')}").error("python", code="")
    assert error["code"] == "no_python" and "3.9" in error["fix"]


@as_user
def test_streams_are_utf8_in_any_locale(desk):
    agent = Agent(desk, "--env", "LC_ALL=C")
    assert printed(agent.python("print(input(), len('日'))", stdin="é🐇\n")) == "é🐇 1"


def test_a_timeout_keeps_the_output_and_ends_the_children(desk):
    agent = Agent(desk)
    code = """
        import subprocess, time
        print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, end="")
        time.sleep(600)
    """
    result = timed_out(agent.python, code)
    assert agent.shell(f"kill -0 {int(result['stdout'])}")["exit_code"] == 1
    assert printed(agent.python("print('next')")) == "next"


@as_user
def test_the_policys_limits_bind_each_script_and_not_the_template(desk):
    desk.write("lib.py", COUNTED.format(1))
    agent = Agent(desk, "--preload", "lib", "--memory", "100M")
    hog = "import time; x = b'x' * (300 << 20); time.sleep(60)"
    assert agent.python(hog)["limit"] == "memory"
    assert printed(agent.python("print(len(b'x' * (10 << 20)))")) == str(10 << 20)
    hurried = Agent(desk, "--preload", "lib", "--timeout", "0.2", name="hurried")
    for _ in range(2):
        assert hurried.python("import time; time.sleep(40)", timeout=50)["status"] == "timeout"
    assert desk.read("lib.py.log") == "xx"


@as_user
def test_calls_run_at_once(desk):
    agent = Agent(desk)
    code = """
import os, time
open("here-{}", "w").close()
while len(os.listdir()) < 4: time.sleep(0.005)
print({})
"""
    calls = [agent.start("python", code=code.format(n, n)) for n in range(4)]
    assert [printed(call.finish().json) for call in calls] == ["0", "1", "2", "3"]


@as_user
def test_it_recovers_from_losing_its_processes_and_its_folder(desk):
    desk.write("lib.py", "import os; TEMPLATE = os.getpid()")
    agent = Agent(desk, "--preload", "lib")
    template = int(printed(agent.python("import lib; print(lib.TEMPLATE)")))
    agent.shell("rm -r /tmp/.hutch")
    assert printed(agent.python("print(open(__file__).read())")) == "print(open(__file__).read())"
    printed(agent.shell(f"kill -KILL {template}"))
    for _ in range(2):
        successor = int(printed(agent.python("import lib; print(lib.TEMPLATE)")))
    assert successor != template
    agent.shell("rm -r /tmp/.hutch; touch /tmp/.hutch")
    assert printed(agent.python("print(3)")) == "3"


@as_user
def test_a_long_script_runs_and_old_scripts_are_removed(desk):
    agent = Agent(desk)
    assert printed(agent.python(f"print(len('{'x' * 3_000_000}'))")) == "3000000"
    for _ in range(6):
        left = printed(agent.python("import os; print(len(os.listdir('/tmp/.hutch')))"))
    assert int(left) <= 3


def test_a_notebook_keeps_variables_and_shows_the_last_expression(desk):
    agent = Agent.plain(desk)
    assert printed(agent.cell("x = 20\ndef f(): return x + 1")) == ""
    assert printed(agent.cell("print('a')\n'skipped'\nf() * 2")) == "a\n42"
    assert printed(agent.cell("_, __name__")) == "(42, '__main__')"
    for code, shown in [("x;", ""), ("('é',\r\n'é') ; # quiet", ""), ("x  # shown;", "20")]:
        assert printed(agent.cell(code)) == shown
    assert printed(agent.cell("import asyncio\nawait asyncio.sleep(0, 'late')")) == "'late'"
    assert "NameError" in agent.python("x")["stderr"]
    result = agent.cell("import os; os.system('echo child; touch made');")
    assert (result["stdout"], result["files"]) == ("child\n", ["made"])
    of_cells = {"results", "exception", "notebook", "execution_count"}
    assert result.keys() == agent.python("").keys() | of_cells
    assert result["sandbox"] == agent.python("")["sandbox"]


@as_user
@pytest.mark.parametrize("make", [Agent.plain, Agent], ids=["plain", "ipython"])
def test_errors_in_a_notebook_are_clean_and_keep_the_state(desk, make):
    desk.write("ast.py", "raise SystemExit('not this one')")
    agent = make(desk)
    agent.cell("x = 1\ndef f():\n    raise ValueError('bad')")
    result = agent.cell("f()")
    assert (result["exit_code"], result["stderr"].splitlines()) == (
        1,
        [
            "Traceback (most recent call last):",
            '  File "<cell 2>", line 1, in <module>',
            "    f()",
            '  File "<cell 1>", line 3, in f',
            "    raise ValueError('bad')",
            "ValueError: bad",
        ],
    )
    assert agent.cell("x = 2\n(")["stderr"].startswith('  File "<cell 3>", line 2')
    assert agent.cell("exit(3)")["exit_code"] == 3
    assert printed(agent.cell("import os\nif os.fork(): os.wait()")) == ""
    assert printed(agent.cell("x")) == "1"


@as_user
@pytest.mark.parametrize("make", [Agent.plain, Agent], ids=["plain", "ipython"])
def test_a_notebook_outlives_its_closed_streams(desk, make):
    agent = make(desk)
    agent.cell("import io, sys; x = 'é'")
    for harm in ("sys.{0}.close()", "sys.{0}.detach()", "io.TextIOWrapper(sys.{0}.buffer)"):
        result = agent.cell(f"{harm.format('stdout')}; {harm.format('stderr')}; 1 / 0")
        assert "ZeroDivisionError" in result["stderr"]
        result = agent.cell("print(x); print(x, file=sys.stderr)")
        assert (result["stdout"], result["stderr"]) == ("é\n", "é\n")


@as_user
def test_an_interrupt_keeps_a_notebooks_state(desk):
    agent = Agent.plain(desk)
    agent.cell("")
    result = timed_out(agent.cell, "x = 1; print('so far')\nwhile True: pass")
    assert result["stdout"] == "so far\n"
    assert "KeyboardInterrupt" in result["stderr"] and "are kept" in result["warnings"][-1]

    code = "import time; x += 1; open('busy', 'w').close(); time.sleep(600)"
    call = agent.start("python", code=code, persistent=True)
    agent.await_file("busy")
    assert agent.error("python", code="x = 0", persistent=True, timeout=0.1)["code"] == "busy"
    call.send_signal(signal.SIGINT)
    assert call.finish().json["status"] == "cancelled"
    assert printed(agent.cell("x")) == "2"


@as_user
@pytest.mark.parametrize(
    ("code", "timeout", "end"),
    [
        ("os.abort()", 60, ("signaled", None)),
        ("os._exit(0)", 60, ("exited", None)),
        ("y = b'x' * (300 << 20); time.sleep(60)", 60, ("limit", "memory")),
        ("time.sleep(60)", 0.3, ("timeout", "timeout")),
    ],
)
def test_a_notebook_that_ends_says_so_and_comes_back(desk, code, timeout, end):
    agent = Agent.plain(desk, "--memory", "100M")
    agent.cell("import os, signal, time; x = signal.pthread_sigmask(signal.SIG_BLOCK, [2])")
    result = agent.cell(f"print('last'); {code}", timeout=timeout)
    assert (result["status"], result["limit"], result["stdout"]) == (*end, "last\n")
    assert "variables are gone" in result["warnings"][-1]
    assert printed(agent.cell("'x' in globals()")) == "False"


@as_user
def test_a_notebook_killed_between_calls_says_so(desk):
    agent = Agent.plain(desk)
    pid = printed(agent.cell("import os; os.getpid()"))
    printed(agent.shell(f"kill -KILL {pid}; while test -e /proc/{pid}; do sleep 0.01; done"))
    result = agent.cell("1")
    assert printed(result) == "1" and "without the earlier variables" in result["warnings"][-1]


@as_user
def test_a_notebook_survives_a_restart_of_the_template(desk):
    desk.write("lib.py", COUNTED.format(1))
    agent = Agent.plain(desk, "--preload", "lib")
    agent.cell("x = 1")
    desk.write("lib.py", COUNTED.format(2))
    assert printed(agent.python("import lib; print(lib.VALUE)")) == "2"
    assert printed(agent.cell("x")) == "1"


@as_user
def test_a_cells_long_output_is_whole_and_its_own(desk):
    agent = Agent.plain(desk)
    result = agent.cell("for n in range(20000): print(n)")
    assert result["stdout_truncated"] and result["stdout"].endswith("19999\n")
    assert printed(agent.shell(f"seq 0 19999 | cmp - {result['stdout_file']}")) == ""
    assert printed(agent.cell("n")) == "19999"


@as_user
def test_an_image_that_a_script_saves_comes_back(desk):
    (image,) = Agent(desk).python(f"open('a.png', 'wb').write({png()!r})")["images"]
    assert (image["path"], base64.b64decode(image["data"])) == ("a.png", png())


@as_user
def test_the_warm_interpreter_does_not_keep_a_workspace_from_stopping(desk):
    agent = Agent.plain(desk, "--stop-after", "0.3")
    assert printed(agent.cell("import time; time.sleep(0.6); 1")) == "1"
    wait_until(lambda: not processes_naming(str(desk.state)), "the keeper to stop")
    assert printed(agent.cell("'time' in globals()")) == "False"


@as_user
def test_a_stop_answers_the_calls_that_run(desk):
    agent = Agent.plain(desk)
    code = "import time; open('{}', 'w').close(); time.sleep(600)"
    calls = [agent.start("python", code=code.format(n), persistent=n) for n in (False, True)]
    agent.await_file("False"), agent.await_file("True")
    desk.hutch("stop", agent.name).ok()
    for call in calls:
        done = call.finish()
        assert done.code == 125 or done.json["exit_code"] is None


def test_an_exit_is_reported_before_the_teardown_but_never_too_soon(desk):
    agent = Agent(desk)
    lock = "import fcntl, os; fcntl.flock(os.open('lock', os.O_CREAT), fcntl.LOCK_EX | 4); exit(3)"
    for _ in range(3):
        result = agent.python(lock)
        assert (result["status"], result["exit_code"], result["stderr"]) == ("exited", 3, "")
        assert result["usage"]["peak_memory_bytes"] > 1 << 20

    # A fork's exit is not the script's, and nor is a stop.
    fork = "import os\nif os.fork(): os.wait(); print('late', flush=True); os._exit(2)"
    assert [agent.python(fork)[key] for key in ("stdout", "exit_code")] == ["late\n", 2]
    stop = "import os; print('stops'); os.kill(os.getpid(), 19)"
    assert timed_out(agent.python, stop)["stdout"] == "stops\n"

"""Cells through IPython, their structured results, several notebooks, and streaming."""

import base64
import json
import signal

import pytest

from support import PYTHON
from support.agent import Agent, png, printed, timed_out
from support.host import need
from support.mcp import Client
from support.serve import Server

pytestmark = pytest.mark.as_user

# It goes on only once the test has seen its first line.
STREAMED = """
import os, sys, time
os.write(1, b"first \\xc3")
while not os.path.exists("go"): time.sleep(0.01)
os.write(1, b"\\xa9\\n"); sys.displayhook(6 * 7); print("last", file=sys.stderr); 1 / 0
"""


def forms(result):
    return [(each["main"], each["data"]) for each in result["results"]]


def test_cells_run_through_ipython(desk):
    agent = Agent(desk)
    for code in ("!echo 42", "x = !echo 42\nint(x[0])", "display(42)", "%%bash\necho 42"):
        assert printed(agent.cell(code)) == "42"
    assert printed(agent.cell("%time print(42)")).startswith("42\nCPU times")
    assert "Return the number of items" in agent.text("python", code="len?", persistent=True)
    assert "%none" in agent.cell("%none")["exception"]["value"]

    result = agent.cell(f"""
        from IPython.display import JSON, Image, Markdown
        class Table:
            def __repr__(self): return "table"
            def _repr_html_(self): return "<table>\\0\\ud800"
        print("a"); display(Markdown("*b*")); print("c")
        display(Image({png()!r}), JSON({{"n": [float("nan"), 2**80]}}))
        Table()
    """)
    assert printed(result).startswith("a\n*b*\nc\n") and printed(result).endswith("\ntable")
    markdown, image, data, table = forms(result)
    assert markdown[1]["text/markdown"] == "*b*" and not markdown[0]
    assert base64.b64decode(image[1]["image/png"]) == png()
    assert base64.b64decode(result["images"][0]["data"]) == png()
    assert data[1]["application/json"] == {"n": [None, 2**80]}
    assert table == (True, {"text/plain": "table", "text/html": "<table>\0?"})
    assert (result["execution_count"], result["exception"]) == (8, None)
    assert printed(agent.cell("type(Out[8]).__name__")) == "'Table'"

    result = agent.cell("def f(): raise KeyError('k')\nf()")
    assert result["exception"] == {
        "name": "KeyError",
        "value": "'k'",
        "traceback": result["stderr"],
    }
    assert result["stderr"].splitlines()[1:3] == [
        '  File "<cell 10>", line 2, in <module>',
        "    f()",
    ]
    assert agent.cell("(")["exception"]["name"] == "SyntaxError"
    assert [agent.cell(f"exit({code})")["exit_code"] for code in (3, 0)] == [3, 0]
    assert printed(agent.cell("import asyncio\nawait asyncio.sleep(0, 'late')")) == "'late'"

    for endless in ("while True: display(1)", "!echo started; sleep 600"):
        assert "are kept" in timed_out(agent.cell, endless)["warnings"][-1]
    timed_out(agent.cell, "print(1); await asyncio.sleep(600)")
    code = "await asyncio.sleep(0); len(asyncio.all_tasks())"
    assert printed(agent.cell(code)) == "1"
    result = agent.cell("for n in range(1002): display(n)")
    assert len(result["results"]) == 1000 and "2 results are left out" in result["warnings"][0]
    assert result["stdout"].endswith("1001\n")


def test_without_ipython_the_error_says_how_to_get_it(desk):
    agent = Agent.plain(desk)
    for code in ("!ls", "x = 1\n%pip list", "files = !ls", "display(1)", "import IPython"):
        assert "--pip ipython" in agent.cell(code)["stderr"]
    for code in ("1 %", "none"):
        assert "ipython" not in agent.cell(code)["stderr"]
    assert forms(agent.cell("6 * 7")) == [(True, {"text/plain": "42"})]


def test_each_show_gives_one_image(desk):
    if desk.host(PYTHON, "-c", "import importlib.util as u; u.find_spec('matplotlib').name").code:
        need("python3-matplotlib")
    agent = Agent(desk, "--preload", "matplotlib.pyplot")
    start = """
import matplotlib, matplotlib.pyplot as plt
matplotlib.use("Agg")
def draw(width):
    figure = plt.figure(figsize=(width, 1), dpi=20)
    return figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[]).figure
"""

    def widths(result):
        assert (result["exit_code"], result["stderr"]) == (0, "")
        return [round(image["width"] / 20) for image in result["images"]]

    code = "draw(1); plt.show(); draw(2); plt.show(); plt.close(); draw(3);"
    assert widths(agent.python(start + code)) == [1, 2]
    assert widths(agent.cell(start + code)) == [1, 2, 3]
    assert widths(agent.cell("display(draw(1)); draw(2).show(); draw(3)")) == [1, 2, 3]
    assert widths(agent.cell("%matplotlib inline\ndraw(1); plt.show(); draw(2);")) == [1, 2]
    assert widths(agent.cell("plt.figure();")) == []

    result = agent.cell("draw(1); plt.savefig('a.png'); plt.show()")
    assert (widths(result), len(result["results"])) == ([1], 1)
    code = "f = draw(1); f.savefig('a.png'); f.set_figwidth(2); plt.show()"
    assert widths(agent.cell(code)) == [1, 2]
    assert widths(agent.python(start + "draw(2); plt.show(); plt.savefig('b.png')")) == [2, 2]


def test_what_a_cell_has_started_can_print_between_cells(desk):
    agent = Agent(desk)
    line = "until test -e go; do sleep 0.01; done; head -c 2000000 /dev/zero; touch done"
    agent.cell(f"import subprocess; child = subprocess.Popen({line!r}, shell=True)")
    desk.write("go", "")
    agent.await_file("done")
    assert agent.cell("child.wait()")["stdout"].endswith("0\n")


def test_the_next_cell_is_told_what_a_cancelled_one_has_lost(desk):
    agent = Agent(desk)
    code = "import signal, time; signal.signal(2, signal.SIG_IGN); open('on', 'w'); time.sleep(600)"
    call = agent.start("python", code=code, persistent=True)
    agent.await_file("on")
    call.send_signal(signal.SIGINT)
    call.finish()
    assert "without the earlier variables" in str(agent.cell("")["warnings"])


def test_an_interrupt_reaches_its_own_cell_however_early(desk):
    agent = Agent(desk)
    agent.cell("import os, time; kept = 1")
    for code in ("time.sleep(600)", "pass") * 5:
        agent.cell(code, timeout=0.001)
        assert printed(agent.cell("time.sleep(0.005); kept")) == "1"

    assert agent.cell("raise KeyError('k' * 5_000_000)")["exception"]["name"] == "KeyError"
    agent.cell("os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')")
    assert printed(agent.cell("print(os.getcwd())", cwd="/usr")) == "/usr"


def test_a_workspace_has_several_notebooks(desk):
    desk.write("sub/lib.py", "NAME = 'lib'")
    agent = Agent.plain(desk)

    def manage(action, name, **more):
        listed = agent.call("notebook", action=action, name=name, **more)["notebooks"]
        return {each["name"]: each["execution_count"] for each in listed}

    agent.cell("x = 'default'")
    assert agent.python("x = 'a'", notebook="a")["notebook"] == "a"
    busy = agent.start(
        "python", notebook="a", code="open('busy', 'w'); __import__('time').sleep(600)"
    )
    agent.await_file("busy")
    assert printed(agent.cell("x")) == "'default'"
    assert manage("restart", "a") == {"default": 2, "a": 0}
    assert busy.finish().json["status"] == "cancelled"
    assert agent.python("x", notebook="a")["exception"]["name"] == "NameError"

    manage("create", "b", cwd="sub", env={"A": "1"})
    code = "import lib, os; lib.NAME + os.environ['A'] + os.getcwd()[-3:]"
    assert printed(agent.python(code, notebook="b")) == "'lib1sub'"
    assert printed(agent.cell("import os; os.chdir('sub'); import lib; lib.NAME")) == "'lib'"
    assert manage("remove", "a") == {"default": 3, "b": 1}
    for arguments, error in [
        ({"action": "create", "name": "b"}, "exists"),
        ({"action": "restart", "name": "a"}, "no_notebook"),
        ({"action": "create", "name": "../c"}, "bad_argument"),
        ({"action": "create", "name": "c", "cwd": "none"}, "file"),
    ]:
        assert agent.error("notebook", **arguments)["code"] == error


def check_stream(read_line, let_go_on):
    assert json.loads(read_line()) == {"stream": "stdout", "text": "first "}
    let_go_on()
    events = []
    while "reply" not in (event := json.loads(read_line())):
        events.append(event)
    assert events[0] == {"stream": "stdout", "text": "é\n"}
    assert events[1]["result"]["data"] == {"text/plain": "42"}
    assert "".join(each["text"] for each in events[2:-1]) == "last\n"
    assert events[-1]["exception"]["name"] == "ZeroDivisionError"
    assert event["reply"]["structuredContent"]["stdout"] == "first é\n42\n"


def test_the_command_streams(desk):
    agent = Agent.plain(desk)
    arguments = json.dumps({"code": STREAMED, "persistent": True})
    job = desk.start("call", "--stream", agent.name, "python", arguments)
    check_stream(job.read_line, lambda: desk.write("go"))
    job.finish().ok()


def test_the_server_streams(desk):
    server = Server(desk)
    at = server.workspace()
    server.post(f"{at}/tools/python", {"code": "", "persistent": True}).ok()
    path = f"{at}/tools/python?stream=true"
    response = server.send("POST", path, {"code": STREAMED, "persistent": True}).getresponse()
    check_stream(response.readline, lambda: server.run("touch", "go", at=f"{at}/exec"))
    server.post(f"{at}/tools/none?stream=true", {}).error(404)
    result = server.run("stty", "size", at=f"{at}/exec", terminal=True)
    assert result["stdout"] == "24 80\r\n"


def test_mcp_gets_output_as_progress_and_no_image_twice(desk):
    client = Client(desk, "--workdir", ".")
    code = f"""
import os, time
os.write(1, b"one\\ntwo\\n")
while not os.path.exists("go"): time.sleep(0.01)
print("1\\r2")
display({{"image/png": {png()!r}, "text/html": "x" * 20000, "text/plain": "x"}}, raw=True)
"""
    arguments = {"code": code, "persistent": True}
    id = client.send("tools/call", name="python", arguments=arguments, _meta={"progressToken": 1})
    while not client.notification("notifications/progress")["params"]["message"].startswith("one"):
        pass
    desk.write("go")
    reply = client.response(id)["result"]
    assert reply["structuredContent"]["stdout"] == "one\ntwo\n2\n"
    assert forms(reply["structuredContent"]) == [
        (False, {"image/png": None, "text/html": None, "text/plain": "x"})
    ]
    assert base64.b64decode(reply["content"][1]["data"]) == png()

"""E2B's Python clients and smolagents, as their own manuals use them. The server is in the env."""

import asyncio
import base64
import io
import os
import threading
import time
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta

import e2b
import pytest
from e2b import FilesystemEventType as Event
from e2b import FileType, PtySize, SandboxQuery, SandboxState
from e2b_code_interpreter import AsyncSandbox, Sandbox

PATIENCE = 120
PNG = b"\x89PNG"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def listed(**query):
    return [info.sandbox_id for info in Sandbox.list(SandboxQuery(**query)).next_items()]


def output_until(handle, text):
    """What a pty prints up to that text."""
    seen = b""
    while text not in seen:
        seen += next(handle)[2]
    return seen


def fetch(url, data=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()


@pytest.fixture(scope="module")
def box():
    with Sandbox.create(envs={"SHARED": "everywhere"}, timeout=3600) as made:
        yield made


def test_create_list_connect_and_kill():
    label = {"a b&c": "d=é%20"}
    first = Sandbox.create(metadata=label, timeout=1000, idempotency_key="once")
    assert Sandbox.create(idempotency_key="once").sandbox_id == first.sandbox_id
    second = e2b.Sandbox.create(metadata=label | {"n": "2"}, memory_mb=256)
    assert listed(metadata=label) == [second.sandbox_id, first.sandbox_id]
    assert listed(metadata={"n": "2"}, template="base") == [second.sandbox_id]
    assert listed(started_after=datetime.now(UTC) + timedelta(hours=1)) == []
    pages = Sandbox.list(SandboxQuery(metadata=label), limit=1, order="asc")
    assert [pages.next_items()[0].sandbox_id for _ in "12"] == [first.sandbox_id, second.sandbox_id]
    assert not pages.has_next

    info = first.get_info()
    assert (info.metadata, info.state, second.get_info().memory_mb) == (label, "running", 256)
    assert 999 < (info.end_at - info.started_at).total_seconds() < 1001
    first.files.write("note", "kept")
    assert Sandbox.connect(first.sandbox_id, timeout=5).files.read("/home/user/note") == "kept"
    assert first.get_info().end_at == info.end_at, "connecting never shortens the time"
    assert not second.files.exists("note")

    waiting = first.commands.run("sleep 600", background=True, timeout=0)
    assert (first.is_running(), first.kill(), first.is_running(), first.kill()) == (1, 1, 0, 0)
    with pytest.raises(e2b.SandboxNotRunningException):
        waiting.wait()
    with pytest.raises(e2b.SandboxNotRunningException):
        first.files.read("note")
    with pytest.raises(e2b.SandboxNotFoundException):
        Sandbox.connect(first.sandbox_id)
    second.set_timeout(0)
    wait_until(lambda: listed(metadata=label) == [])


def test_pause_resume_and_fork():
    with Sandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True}) as box:
        box.run_code("kept = 41")
        job = box.commands.run("read line; echo $line", background=True, stdin=True, timeout=0)
        assert (box.pause(), box.pause(), box.is_running()) == (True, False, False)
        assert listed(state=[SandboxState.PAUSED]) == [box.sandbox_id]
        box.connect()
        job.send_stdin("still here\n")
        assert (job.wait().stdout, box.run_code("kept + 1").text) == ("still here\n", "42")

        box.set_timeout(0)
        wait_until(lambda: box.get_info().state == "paused")
        box.connect(timeout=600)
        box.pause()
        box.files.write("note", "a call resumes it")
        [fork] = box.fork()
        with fork:
            assert fork.files.read("note") == "a call resumes it"
            fork.files.write("note", "changed")

        box.pause(keep_memory=False)
        assert box.connect().files.read("note") == "a call resumes it"
        assert box.run_code("kept").error.name == "NameError"


def test_a_snapshot_outlives_its_sandbox_as_a_template():
    with Sandbox.create(envs={"KEPT": "yes"}) as box:
        box.files.write("note", "old")
        old = box.create_snapshot("prepared")
        box.files.write("note", "new")
        new = box.create_snapshot("prepared")
        assert [each.names for each in box.list_snapshots().next_items()] == [["prepared"], []]
    for template, text in [(old.snapshot_id, "old"), ("prepared", "new")]:
        with Sandbox.create(template) as box:
            assert box.commands.run("echo $(cat note) $KEPT").stdout == f"{text} yes\n"
    deleted = [Sandbox.delete_snapshot(each.snapshot_id) for each in (old, new, new)]
    assert (deleted, Sandbox.list_snapshots().next_items()) == ([True, True, False], [])


def test_a_template_is_an_image():
    with e2b.Sandbox.create("tiny") as box:
        box.files.write("/etc/note", "in the image's root")
        assert box.commands.run("cat /etc/note; id -u").stdout == "in the image's root0\n"
        assert box.commands.run("id -u", user="app").stdout == "1000\n"
        assert box.get_info().template_id == "tiny"


def test_refusals_say_why(box):
    for error, words, action in [
        (e2b.AuthenticationException, "E2B_API_KEY", lambda: Sandbox.create(api_key="wrong")),
        (e2b.SandboxException, "no template", lambda: Sandbox.create("unknown")),
        (e2b.SandboxException, "--memory", lambda: Sandbox.create(memory_mb=1 << 20)),
        (e2b.SandboxException, "does not serve", box.get_metrics),
        (e2b.SandboxException, "does not serve", lambda: box.run_code("1", language="r")),
        (e2b.InvalidArgumentException, "no user", lambda: box.commands.run("id", user="other")),
        (e2b.InvalidArgumentException, "/none", lambda: box.commands.run("pwd", cwd="/none")),
        (e2b.SandboxException, "Read-only", lambda: box.files.write("/usr/new", "x")),
    ]:
        with pytest.raises(error, match=words):
            action()


def test_commands(box):
    lines = []
    line = 'echo "$SHARED $OWN $PWD"; echo é >&2'
    done = box.commands.run(line, envs={"OWN": "$x"}, cwd="/tmp", on_stdout=lines.append)
    assert (done.stdout, done.stderr, done.exit_code) == ("everywhere $x /tmp\n", "é\n", 0)
    assert "".join(lines) == done.stdout
    assert len(box.commands.run("yes | head -c 5000000").stdout) == 5_000_000
    with pytest.raises(e2b.CommandExitException) as failure:
        box.commands.run("echo bad >&2; exit 7")
    assert (failure.value.exit_code, failure.value.stderr) == (7, "bad\n")

    cat = box.commands.run("cat", background=True, stdin=True, timeout=0)
    assert [(each.pid, each.args[-1]) for each in box.commands.list()] == [(cat.pid, "cat")]
    cat.disconnect()
    cat = box.commands.connect(cat.pid)
    events = iter(cat)
    cat.send_stdin("one")
    assert next(events)[0] == "one"
    heard = threading.Event()

    def typing():
        yield "two"
        assert heard.wait(PATIENCE), "input arrives while its stream is still open"
        yield b"x" * 10

    typist = threading.Thread(target=box.commands.stream_input, args=(cat.pid, typing()))
    typist.start()
    assert next(events)[0] == "two"
    heard.set()
    typist.join()
    cat.close_stdin()
    assert cat.wait().stdout == "onetwo" + "x" * 10

    sleeper = box.commands.run("sleep 600", background=True, timeout=0)
    assert sleeper.kill()
    with pytest.raises(e2b.CommandExitException):
        sleeper.wait()
    assert not sleeper.kill()
    with pytest.raises(e2b.TimeoutException):
        box.commands.run("sleep 600", timeout=0.5)
    wait_until(lambda: box.commands.list() == [])


def test_pty(box):
    shell = box.pty.create(PtySize(rows=30, cols=100), envs={"WHO": "me"}, timeout=0)
    events = iter(shell)
    box.pty.send_stdin(shell.pid, b"echo $WHO:$TERM:$(stty size)\n")
    output_until(events, b"me:xterm-256color:30 100")
    box.pty.resize(shell.pid, PtySize(rows=10, cols=40))
    box.pty.send_stdin(shell.pid, b"stty size; exit 3\n")
    output_until(events, b"10 40")
    with pytest.raises(e2b.CommandExitException) as end:
        shell.wait()
    assert end.value.exit_code == 3
    other = box.pty.create(PtySize(rows=24, cols=80), timeout=0)
    assert other.kill()
    wait_until(lambda: box.commands.list() == [])


def test_files(box):
    files, data = box.files, os.urandom(3 << 20)
    written = files.write("deep/er/é b+.bin", data)
    assert (written.path, written.type) == ("/home/user/deep/er/é b+.bin", FileType.FILE)
    assert files.read(written.path, format="bytes") == data
    files.write("streamed", io.BytesIO(data), gzip=True)
    assert b"".join(files.read("streamed", format="stream", gzip=True)) == data
    many = {"deep/empty": "", 'deep/a "b" \\c': "--\r\n--", "~/last": "text"}
    assert len(files.write_files([{"path": p, "data": d} for p, d in many.items()])) == 3
    assert {path: files.read(path) for path in many} == many

    assert (files.make_dir("deep/new"), files.make_dir("deep/new")) == (True, False)
    box.commands.run("ln -s er deep/link; chmod 640 deep/empty")
    names = ['a "b" \\c', "empty", "er", "link", "new"]
    assert [entry.name for entry in files.list("deep")] == names
    assert written.path in [entry.path for entry in files.list("deep", depth=2)]
    empty, link = files.get_info("deep/empty"), files.get_info("deep/link")
    assert (empty.size, empty.mode, empty.permissions) == (0, 0o640, "-rw-r-----")
    assert abs(empty.modified_time - datetime.now(UTC)) < timedelta(hours=1)
    assert (link.type, link.symlink_target) == (FileType.SYMLINK, "er")
    assert link.symlink_target_type == FileType.DIR
    files.write("labelled", "x", metadata={"Author": "me"})
    assert files.get_info("labelled").metadata == {"author": "me"}

    assert files.rename("deep/empty", "moved/here").path == "/home/user/moved/here"
    assert files.rename("deep", "/tmp/deep").type == FileType.DIR
    files.remove("/tmp/deep")
    files.remove("/tmp/deep")
    assert [files.exists(path) for path in ("deep", "/tmp/deep", "moved/here")] == [0, 0, 1]
    for action in (files.read, files.list, files.get_info, files.watch_dir):
        with pytest.raises(e2b.FileNotFoundException):
            action("missing")


def test_signed_urls(box):
    url = box.upload_url("signed", use_signature_expiration=PATIENCE)
    assert fetch(url, b"by url", Content_Type="application/octet-stream")[0] == 200
    assert fetch(box.download_url("signed")) == (200, b"by url")
    assert fetch(url)[0] == 401
    assert fetch(box.download_url("signed").replace("=signed", "=other"))[0] == 401
    assert fetch(box.download_url("signed", use_signature_expiration=-5))[0] == 401


def test_watching(box):
    box.files.make_dir("watched/old")
    flat = box.files.watch_dir("watched")
    deep = box.files.watch_dir("watched", recursive=True, include_entry=True)
    box.files.write("watched/a", "text")
    box.files.write("watched/new/b", "text")
    assert {(Event.WRITE, "a", 4), (Event.WRITE, "new/b", 4)} <= {
        (event.type, event.name, event.entry.size) for event in deep.get_new_events()
    }
    box.commands.run("cd watched; chmod 600 a; mv a old/c; rm -r new")
    assert [(event.type, event.name) for event in flat.get_new_events()] == [
        (Event.CREATE, "a"),
        (Event.WRITE, "a"),
        (Event.CREATE, "new"),
        (Event.CHMOD, "a"),
        (Event.RENAME, "a"),
        (Event.REMOVE, "new"),
    ]
    assert (Event.CREATE, "old/c") in [(event.type, event.name) for event in deep.get_new_events()]
    assert flat.get_new_events() == []
    flat.stop()
    deep.stop()


def test_a_port_inside(box):
    box.files.write("site/page", "from inside")
    server = box.commands.run("python3 -m http.server 3000 -d site", background=True, timeout=0)
    url, host = os.environ["E2B_SANDBOX_URL"] + "/page", box.get_host(3000)
    assert host.startswith(f"3000-{box.sandbox_id}.localhost:")
    token = {"e2b_traffic_access_token": box.traffic_access_token}
    wait_until(lambda: fetch(url, Host=host, **token) == (200, b"from inside"))
    assert fetch(url, Host=host)[0] == 401
    server.kill()
    assert fetch(url, Host=host, **token)[0] == 502


def test_cells(box):
    assert box.run_code("x = 6").results == []
    done = box.run_code("import os, sys; print(x); print('e', file=sys.stderr); x * 7")
    assert (done.text, "".join(done.logs.stdout), done.execution_count) == ("42", "6\n", 2)
    assert "".join(done.logs.stderr) == "e\n"
    both = "os.environ['SHARED'] + os.environ.get('OWN', '')"
    assert box.run_code(both, envs={"OWN": "!"}).text == "everywhere!"
    assert box.run_code(both).text == "everywhere"
    assert "from a shell" in "".join(box.run_code("!echo from a shell").logs.stdout)
    error = box.run_code("raise ValueError('bad ' * 10000)").error
    assert (error.name, error.value) == ("ValueError", "bad " * 10000)
    assert "ValueError" in error.traceback

    # The cell can end only once its first line has come.
    code = "import time; print('go')\nwhile not os.path.exists('go'): time.sleep(0.01)"
    assert not box.run_code(code, on_stdout=lambda _: box.files.write("go", "")).error
    with pytest.raises(e2b.TimeoutException):
        box.run_code("time.sleep(600)", timeout=1)
    assert box.run_code("x").text == "6"
    assert box.run_code("os._exit(3)").error


def test_rich_results(box):
    code = """
import matplotlib.pyplot as plt, pandas as pd
from IPython.display import Markdown
display(Markdown("**bold**"))
for points in ([1, 2], [2, 1]):
    plt.plot(points)
    plt.show()
pd.DataFrame({"a": [1]})
"""
    done = box.run_code(code)
    assert not done.error
    text, one, two, table = done.results
    assert (text.markdown, text.is_main_result) == ("**bold**", False)
    assert [base64.b64decode(chart.png)[:4] for chart in (one, two)] == [PNG, PNG]
    assert one.png != two.png
    assert table.is_main_result
    assert "<table" in table.html


def test_contexts(box):
    context = box.create_code_context(cwd="/tmp")
    box.run_code("import os; mine = os.getcwd()", context=context)
    assert box.run_code("mine", context=context).text == "/tmp"
    assert box.run_code("mine").error.name == "NameError"
    assert context in box.list_code_contexts()
    box.restart_code_context(context)
    assert box.run_code("mine", context=context).error.name == "NameError"
    box.remove_code_context(context)
    with pytest.raises(e2b.NotFoundException):
        box.run_code("1", context=context)


def test_the_async_client():
    async def use():
        async with await AsyncSandbox.create() as box:
            events = asyncio.Queue()
            watch = await box.files.watch_dir(".", events.put_nowait)
            await box.files.write("seen", "")
            assert (await events.get()).name == "seen"
            await watch.stop()
            done = await asyncio.gather(*(box.commands.run(f"echo {n}") for n in range(20)))
            assert [int(each.stdout) for each in done] == list(range(20))

    asyncio.run(asyncio.wait_for(use(), PATIENCE))


def test_smolagents():
    from smolagents import ChatMessage, CodeAgent, Model, tool

    @tool
    def double(number: int) -> int:
        """Doubles a number.

        Args:
            number: The one to double.
        """
        return 2 * number

    class Scripted(Model):
        steps = iter(["half = double(base)\nprint(half)", "1 / 0", "final_answer(half + 2)"])

        def generate(self, *_, **__):
            return ChatMessage(role="assistant", content=f"<code>{next(self.steps)}</code>")

    before = set(listed())
    with CodeAgent([double], Scripted(), executor_type="e2b", verbosity_level=0) as agent:
        assert agent.run("Count.", additional_args={"base": 20}) == 42
        assert "40" in agent.memory.steps[1].observations
        assert "ZeroDivisionError" in str(agent.memory.steps[2].error)
    assert set(listed()) == before

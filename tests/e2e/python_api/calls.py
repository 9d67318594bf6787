"""What each call does."""

import asyncio
import dataclasses
import io
import json
import os
import pickle
import random
import signal
import subprocess
import sys
import typing
from datetime import timedelta
from pathlib import Path

import hutch
from runner import raises, sleepers

SERVER = """
import json, sys
for line in sys.stdin:
    ask = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "hi", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "hello"}]},
    }
    answer = {"error": {"code": -32601, "message": "unknown"}}
    if ask["method"] in results:
        answer = {"result": results[ask["method"]]}
    if "id" in ask:
        print(json.dumps({"jsonrpc": "2.0", "id": ask["id"], **answer}), flush=True)
"""


def case_results():
    result = hutch.run(["sh", "-c", r"cat; printf '\377\0' >&2; exit 3"], input="é")
    assert (result.exit_code, result.stdout, result.stdout_bytes) == (3, "é", 2)
    assert (result.stderr_data, result.stderr) == (b"\xff\0", "\ufffd\0")
    assert "files" in result.sandbox.enforced and result.usage.wall_ms > 0
    assert dataclasses.asdict(result)["usage"]["cpu_ms"] >= 0  # every field has a value
    with raises(hutch.CommandError, "exited"):
        result.check()
    missing = hutch.run(["no-such-program"])
    assert (missing.status, missing.shell_status) == ("not_started", 127)
    assert pickle.loads(pickle.dumps(missing)).error.code == "not_found"
    late = hutch.run(["sleep", "30"], timeout=timedelta(milliseconds=20))
    assert (late.status, late.limit, late.shell_status) == ("timeout", "timeout", 124)
    assert hutch.run(["sh", "-c", "kill -9 $$"]).shell_status == 137
    with open("log", "wb") as log:
        assert hutch.run(["pwd"], stdout=log, cwd="/usr").stdout == ""
    assert Path("log").read_text() == "/usr\n"


def case_a_result_as_json():
    argv = ["sh", "-c", r"printf 'é'; printf '\377' >&2"]
    command = [Path(os.environ["HUTCH_LIBRARY"]).with_name("hutch"), "run", "--json", "--"]
    for words in [argv, ["no-such-program"]]:
        printed = json.loads(
            subprocess.run(command + words, capture_output=True, check=False).stdout
        )
        ours = json.loads(json.dumps(hutch.run(words).to_dict()))
        assert printed.keys() <= ours.keys()
        assert printed["sandbox"].keys() <= ours["sandbox"].keys()
        for name in printed.keys() - {"usage", "sandbox"}:
            assert ours[name] == printed[name], name


def case_the_habits_of_subprocess():
    both = ["sh", "-c", "echo out; echo err >&2; cat"]
    null, pipe = subprocess.DEVNULL, subprocess.PIPE
    with hutch.Sandbox() as box:
        for run in [hutch.run, box.run]:
            result = run(both, stdin=null, stdout=null, stderr=pipe)
            assert (result.stdout, result.stderr, result.ok) == ("", "err\n", True)
            merged = run(both, stdin=pipe, input="in", stderr=subprocess.STDOUT)
            assert merged.stdout == "out\nerr\nin"
            with open("log", "w") as log:
                log.write("first\n")
                run(["echo", "second"], stdout=log)
            assert Path("log").read_text() == "first\nsecond\n"
            for options in [{"stdin": "text"}, {"stdout": io.StringIO()}, {"stdout": log}]:
                with raises(hutch.UsageError):
                    run(["true"], **options)
        assert (
            box.shell("cat", input="a").stdout
            == box.python("print(input(), end='')", input="a").stdout
        )


def case_options_reach_the_walls():
    notes = Path(os.fsdecode(b"../../outside/n\xff")).resolve()
    notes.write_text("private")
    assert not hutch.run(["cat", notes]).ok
    assert hutch.run(["cat", notes], read=[notes]).stdout == "private"
    assert not hutch.explain(notes)["paths"][0]["readable"]
    assert hutch.explain(notes, read={notes})["paths"][0]["readable"]
    Path("p.json").write_text('{"env": {"A": "1"}, "timeout": 0.001}')
    options = {"policy": "p.json", "env": {"B": "2"}, "timeout": "1m"}
    assert hutch.run(["sh", "-c", "sleep 0.02; echo $A$B"], **options).stdout == "12\n"
    assert hutch.probe()["ok"]
    known = set(hutch.policy_schema()["properties"]) - {"$schema", "description", "extends"}
    assert known == set(hutch.PolicyOptions.__annotations__) - {"policy", "profile"}


def case_bad_input_is_refused():
    try:
        hutch.run(["true"], raed=["x"])
    except hutch.PolicyError as error:
        refusal = error
    assert refusal.message == 'unknown key "raed"' and "read" in refusal.fix
    assert type(refusal).__module__ == "hutch"
    for options in [{"memory": "lots"}, {"timeout": float("nan")}, {"read": [object()]}]:
        with raises(hutch.PolicyError):
            hutch.Sandbox(**options)
    with raises(hutch.SetupError):
        hutch.Sandbox(setup=["false"])
    with raises(hutch.UsageError, "bad_name"):
        hutch.Workspace("../up")
    with hutch.Sandbox() as box:
        for argv in ["ls -l", [], ["echo", "a\0b"], ["echo", "\ud800"]]:
            with raises(hutch.UsageError):
                box.run(argv)
        for options in [{"read": ["/"]}, {"env": {"A=B": "c"}}, {"env": {"A": 1}}, {"timeout": -1}]:
            with raises(hutch.PolicyError):
                box.run(["true"], **options)
        with raises(hutch.UsageError):
            box.job(1 << 32)
        with raises(hutch.UsageError):
            box.run(["cat"], input="\ud800")
        with raises(hutch.UsageError):
            box.run(["echo"], on_output=asyncio.sleep)
        with raises(hutch.UsageError, "bad_argument"):
            box.shell("true", timeout=-1)
        with raises(hutch.NotFoundError, "unknown_tool"):
            box.call("nothing")
        assert box.call("read", {"path": Path("absent")}).is_error
        with raises(TypeError):
            pickle.dumps(box)
    with raises(hutch.UsageError, "closed"):
        box.run(["true"])


def case_files():
    chance = random.Random(6)
    with hutch.Sandbox() as box:
        for size in [0, 1, 256 * 1024, 700_001]:
            name = os.fsdecode(bytes(chance.choices(range(48, 256), k=20)))
            data = chance.randbytes(size)
            box.write_bytes(f"d/{name}", data, mode=0o600)
            assert box.read_bytes(f"d/{name}") == box.run(["cat"], input=data).stdout_data == data
            assert box.read_bytes(f"d/{name}", offset=1, size=5) == data[1:6]
            assert [(one.name, one.size, one.mode) for one in box.listdir("d")] == [
                (name, size, 0o600)
            ]
            box.remove("d", recursive=True)
        box.write_text("kept", "old")
        with raises(ZeroDivisionError):
            box.write_bytes("kept", (b"new" * (1 // n) for n in (1, 0)))
        assert box.read_text("kept") == "old" and not box.exists("d")
        with raises(FileNotFoundError, "file"):
            box.read_bytes("absent")
        with raises(IsADirectoryError):
            box.read_bytes("/tmp")
        assert typing.get_type_hints(box.read_text)["return"] is str  # frameworks make tools so
        box.mkdir("a/b")
        box.copy_out("kept", "out")
        box.copy_in("out", "a/b")
        assert box.stat("a/b/out").size == 3


def case_streams_and_jobs():
    with hutch.Sandbox() as box:
        chunks = []
        box.run(["sh", "-c", r"printf '\303'; sleep 0.02; printf '\251'"], on_output=chunks.append)
        assert "".join(chunk.text for chunk in chunks) == "é"
        with box.spawn(["cat"]) as process:
            with raises(TimeoutError):
                process.read(timeout=0.01)
            process.write("one\ntwo\nend")
            assert [process.readline(), process.readline()] == [b"one\n", b"two\n"]
            process.close_input()
            assert [process.readline(), process.readline()] == [b"end", b""]
            assert process.wait().ok
            with raises(BrokenPipeError):
                process.write("late")
        with box.spawn(["sh", "-c", r"printf 'head\nbody\303'; read _; printf '\251'"]) as process:
            assert process.readline(timedelta(minutes=1)) == b"head\n"
            process.close_input()
            assert "".join(chunk.text for chunk in process) == "bodyé"
        with hutch.spawn(["sleep", "30"]) as process:
            process.signal(signal.SIGUSR1)
            assert process.wait().signal == signal.SIGUSR1
        box.spawn(["sleep", "30"])
        assert sleepers(box.processes()) == []

        job = box.start_job(["cat"], keep_input_open=True)
        job.write("hello")
        assert job.read() == b"hello" and [one.running for one in box.jobs()] == [True]
        with raises(TimeoutError):
            job.wait(0.01)
        job.close_input()
        assert job.wait().result.ok and b"".join(box.job(job.id)) == b"hello"


def case_tools_skills_gateway_and_hosts():
    Path("SKILL.md").write_text("---\nname: forms\ndescription: Fills forms.\n---\nGo.\n")
    with hutch.Sandbox(deny_host=["example.com"]) as box:
        result = box.shell(r"printf '\377' | tee made")
        assert (result.stdout_data, result.files) == (b"\xff", ["made"])
        box.python("x = 41", persistent=True)
        assert box.python("x + 1", persistent=True).stdout == "42\n"
        assert box.add_skill(".").name == "forms" and "Go." in box.read_skill("forms").body
        assert "Fills forms." in box.instructions()
        box.remove_skill("forms")
        assert box.skills() == []
        assert box.read_text(box.offload_context("s", [{"a": "\n"}, 2])) == '{"a": "\\n"}\n2\n'
        assert box.read_bytes(box.offload_result("s", "c", b"\0")) == b"\0"
        assert box.offload_media(b"data", "image/png").endswith(".png")
        box.add_mcp_servers({"s": {"command": Path(sys.executable), "args": ["-c", SERVER]}})
        assert len(box.mcp_tools("s")) == 1 and box.mcp_servers()[0]["state"] == "running"
        assert {"shell", "s__hi"} <= {tool["name"] for tool in box.tools()}
        assert box.call("s__hi").text == "hello"
        box.remove_mcp_server("s")
        box.allow_host("a.example.com")
        box.deny_host("b.example.com")
        box.remove_host_rule("a.example.com")
        assert box.host_rules() == {"allow_host": [], "deny_host": ["example.com", "b.example.com"]}


def case_named_workspaces():
    steps = []
    with hutch.Workspace("w", memory="1G", setup=["echo a >a"], on_progress=steps.append) as box:
        assert steps and box.name == "w"
    with raises(hutch.ExistsError):
        hutch.Workspace("w", memory="2G")
    assert hutch.Workspace("w", memory=None).read_text("a") == "a\n"
    box = hutch.Workspace("w", memory="2G", update=True)
    box.reset()
    assert [(one.name, one.state) for one in hutch.workspaces()] == [("w", "stopped")]
    assert box.listdir() == []
    box.delete()
    with raises(hutch.NotFoundError):
        hutch.Workspace("w", create=False)


def case_changes():
    file = Path("a")
    file.write_text("old\n")
    with hutch.Sandbox(cow=True) as box:
        box.shell("echo new >a; echo b >b").check()
        assert [(one.path, one.status) for one in box.changes()] == [
            ("a", "modified"),
            ("b", "added"),
        ]
        assert "+new" in box.diff("a").text and "b" in box.diff_stat()
        box.snapshot("one")
        box.snapshot("one", replace=True)
        with box.fork() as twin:
            twin.write_text("a", "twin\n")
            assert box.read_text("a") == "new\n"
        box.discard(["b"])
        assert not box.exists("b")
        with box.fork(snapshot="one") as earlier:
            assert earlier.exists("b")
        box.restore("one")
        assert [one.tag for one in box.snapshots()] == ["one"] and file.read_text() == "old\n"
        box.delete_snapshot("one")
        with raises(hutch.UsageError):
            box.apply([])
        assert box.apply("b").added == 1
        file.write_text("the host's\n")
        with raises(hutch.ConflictError):
            box.apply()
        assert box.apply(force=True).modified == 1 and file.read_text() == "new\n"
        assert box.undo().modified == 1 and file.read_text() == "the host's\n"
    kept = hutch.run(["rm", "a"], cow=True).changes
    assert hutch.Workspace(kept.name, start=False).apply().deleted == 1 and not file.exists()
    assert hutch.undo(kept.name).added == 1 and file.exists()
    with raises(hutch.NotFoundError):
        hutch.undo(kept.name)

"""Cells, persistent shells and terminals."""

import json
import pickle

import hutch
from runner import raises

WAITING = "import os, time; os.write(1, b'one')\nwhile not os.path.exists('go'): time.sleep(0.01)\n"


def case_cells_and_shells():
    with hutch.Sandbox() as box:
        box.mkdir("sub")
        box.create_notebook("a", cwd="sub", env={"A": "1"})
        seen = []

        def on_output(chunk):
            seen.append(chunk.text)
            box.write_text("sub/go", "")

        code = WAITING + "display({'text/html': os.environ['A']}, raw=True); 42"
        result = box.python(code, notebook="a", on_output=on_output, on_result=seen.append)
        assert seen == ["one", *result.results]
        assert [(one.html, one.text, one.main) for one in result.results] == [
            ("1", None, False),
            (None, "42", True),
        ]
        failed = pickle.loads(pickle.dumps(box.python("1 / 0", notebook="a")))
        assert (failed.exception.name, failed.execution_count) == ("ZeroDivisionError", 2)
        assert json.loads(json.dumps(failed.to_dict()))["exception"]["value"] == "division by zero"
        box.remove_notebook("a")
        assert [one.name for one in box.notebooks()] == ["default"]
        with raises(hutch.NotFoundError, "no_notebook"):
            box.restart_notebook("a")

        box.shell("cd sub", persistent=True)
        result = box.shell("ls; echo $A", persistent=True, env={"A": "2"}, max_characters=50)
        assert result.stdout == "go\n2\n"


def case_terminals():
    size = ["sh", "-c", "read line; stty size"]
    assert hutch.run(size, terminal=(90, 30), input="x\n").stdout == "x\r\n30 90\r\n"
    with hutch.Sandbox() as box:
        with box.spawn(size, terminal=True) as process:
            process.resize(100, 50)
            process.write("\n")
            assert process.wait().stdout == "\r\n50 100\r\n"
        job = box.start_job(size, terminal=True, keep_input_open=True)
        job.resize(10, 5)
        job.close_input()
        assert b"".join(job) == b"5 10\r\n"
        with raises(hutch.UsageError, "usage"):
            box.run(size, terminal=(0, 0))


async def case_streams_under_asyncio():
    async with hutch.AsyncSandbox() as box:

        async def on_output(chunk):
            await box.write_text("go", chunk.text)

        assert (await box.python(WAITING, on_output=on_output)).ok
        assert (await box.shell("cat go; tty -s", terminal=True)).check().stdout == "one"
        await box.create_notebook("a")
        assert len(await box.notebooks()) == 2
        job = await box.start_job(["cat"], terminal=True, keep_input_open=True)
        await job.resize(10, 5)

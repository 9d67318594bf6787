"""Run by test_real_jobs.py, with SANDBOX_FUSION_ENDPOINT naming a server."""

import asyncio
import base64

import sandbox_fusion as fusion
from sandbox_fusion import CommandRunStatus, RunCodeRequest, RunStatus

PATIENT = {"compile_timeout": 60, "run_timeout": 60}
MAPPING = fusion.SummaryMapping(
    CompileFailed="compile failed",
    CompileTimeout="compile timeout",
    RunFailed="run failed",
    RunTimeout="run timeout",
)


def request(code, language="python", **fields):
    return RunCodeRequest(code=code, language=language, **(PATIENT | fields))


def run(code, language="python", endpoint="", **fields):
    return fusion.run_code(request(code, language, **fields), endpoint, max_attempts=1)


def summary(code, language="python", **fields):
    return fusion.summary_run_code_result(run(code, language, **fields), MAPPING)


def complaint(code, language, **fields):
    try:
        run(code, language, **fields)
    except Exception as error:  # the client has no class of its own
        return str(error)
    raise AssertionError("the client took the reply")


async def squares(count):
    calls = [fusion.run_code_async(request(f"print({n} ** 2)"), "", 1) for n in range(count)]
    return [int(reply.run_result.stdout) for reply in await asyncio.gather(*calls)]


reply = run(
    "open('/tmp/out', 'w').write(open('a/in').read() + input()); print('done')",
    stdin="42",
    files={"a/in": base64.b64encode(b"is ").decode(), "unused": None},
    fetch_files=["/tmp/out", "missing"],
)
assert (reply.status, reply.message, reply.compile_result) == (RunStatus.Success, "", None)
assert (reply.run_result.status, reply.run_result.stdout) == (CommandRunStatus.Finished, "done\n")
assert reply.files == {"/tmp/out": base64.b64encode(b"is 42").decode()}

assert summary("int main() {}", "cpp") == RunStatus.Success
assert summary("1 / 0") == "run failed"
assert summary("import os; os.abort()") == "run failed"
assert summary("import time; time.sleep(60)", run_timeout=0.1) == "run timeout"
assert summary("nonsense", "cpp") == "compile failed"
assert summary('#include "/dev/ptmx"', "cpp", compile_timeout=0.1) == "compile timeout"

assert "rust is not installed" in complaint("", "rust")
assert "does not know the language" in complaint("", "react")
without_token = "http://" + fusion.config.SANDBOX_ENDPOINT.partition("@")[2]
assert "code 401" in complaint("", "python", endpoint=without_token)

cells = ["a = 6 * 7", "a", "print(a)", "1 / 0"]
notebook = fusion.run_jupyter(fusion.RunJupyterRequest(cells=cells, total_timeout=60), "", 1)
assert (notebook.status, notebook.driver.return_code) == (RunStatus.Success, 0)
assert (notebook.cells[1].display, notebook.cells[2].stdout) == ([{"text/plain": "42"}], "42\n")
assert notebook.cells[3].error[0]["ename"] == "ZeroDivisionError"

assert asyncio.run(squares(30)) == [n**2 for n in range(30)]
print("passed")

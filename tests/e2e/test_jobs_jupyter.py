"""POST /run_jupyter and GET /v1/ping, as SandboxFusion has them."""

import pytest

from support.jobs import JobServer, encode
from support.process import PATIENCE

pytestmark = pytest.mark.as_user


def notebook(server, *cells, **fields):
    return server.post("/run_jupyter", {"cells": cells, "total_timeout": PATIENCE} | fields).ok()


def test_each_cell_has_its_output_values_and_errors(desk):
    server = JobServer(desk, "--preload", "IPython")
    assert server.get("/v1/ping").ok() == "pong"
    reply = notebook(
        server,
        "import own, os, sys; a = 'hé'; a",
        "print(a, own.X); print('note', file=sys.stderr); os.system('echo child');",
        "assert False, 'why'",
        "from IPython.display import JSON; display(JSON({'n': float('nan')}), 2)",
        "!echo shell > made",
        "if os.fork(): os.wait()",
        "(",
        files={"own.py": encode("X = 1")},
        fetch_files=["made"],
    )
    assert (reply["status"], reply["files"]) == ("Success", {"made": encode("shell\n")}), reply
    value, printed, failed, shown, _, _, broken = reply["cells"]
    assert value == {"stdout": "", "stderr": "", "display": [{"text/plain": "'hé'"}], "error": []}
    assert sorted(printed["stdout"].splitlines()) == ["child", "hé 1"]
    assert (printed["stderr"], printed["display"]) == ("note\n", [])
    [error] = failed["error"]
    assert (error["ename"], error["evalue"], failed["stdout"]) == ("AssertionError", "why", "")
    assert "why" in error["traceback"][-1]
    assert shown["display"][0]["application/json"] == {"n": "NaN"}
    assert shown["display"][1] == {"text/plain": "2"}
    assert broken["error"][0]["ename"] == "SyntaxError"

    late = notebook(server, "import time; time.sleep(600)", cell_timeout=0.5)
    assert late["cells"][0]["error"][0]["ename"] == "TimeoutError"
    ended = notebook(server, "1", "import os; os._exit(3)", "2")
    assert (ended["status"], ended["driver"]["return_code"], len(ended["cells"])) == (
        "Failed",
        3,
        1,
    )
    forged = notebook(server, "import os; open('../report.json', 'w').write('[1]'); os._exit(0)")
    assert (forged["status"], forged["cells"]) == ("Failed", [])
    for fields in {"cells": "1"}, {"cells": [], "kernel": "ir"}, {"cells": [], "cell_timeout": -1}:
        assert [*fields][-1] in server.post("/run_jupyter", fields).error(422)["message"]


def test_without_ipython_it_is_the_sandboxs_error(desk):
    folder = desk.write(desk.outside / "IPython.py", "raise ImportError").parent
    reply = notebook(JobServer(desk, "--read", folder, "--env", f"PYTHONPATH={folder}"), "1")
    assert (reply["status"], "needs IPython" in reply["message"]) == ("SandboxError", True)

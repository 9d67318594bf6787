"""Output that a program parses is whole up to its limit, and past that a failure."""

import json
import subprocess

import pytest

from support import wait_until
from support.jobs import JobServer
from support.serve import Server
from support.workspace import Workspace

pytestmark = pytest.mark.as_user

LIMIT = 64 << 20
MILLION = ["seq", "1000000"]


def flood(size):
    return ["sh", "-c", f"yes 0123456 | head -c {size}"]


@pytest.fixture(scope="module")
def million():
    return subprocess.check_output(MILLION, text=True)


def test_a_result_is_whole_by_default_and_fails_past_the_limit(desk, million):
    assert desk.result(*MILLION)["stdout"] == million
    done = desk.run(*flood(LIMIT + 1), flags=["--json"])
    assert (done.code, done.json["exit_code"], done.json["error"]["code"]) == (125, 0, "output")
    assert "--max-output 64M" in done.json["error"]["message"]
    assert done.json["stdout_truncated"] and len(done.json["stdout"]) <= 4 << 20


def test_a_cut_that_was_asked_for_is_no_failure(desk):
    small = ["--max-output", "1K"]
    stored, plain = Workspace.made(desk, *small), Workspace.made(desk, name="plain")
    for done in (
        desk.run(*MILLION, flags=["--json", *small]),
        stored.exec(*MILLION, flags=["--json"]),
        plain.exec(*MILLION, flags=["--json", *small]),
        desk.run(*flood(LIMIT + 1), flags=["--json", "--max-output", LIMIT]),
    ):
        assert (done.code, done.json["error"], done.json["stdout_truncated"]) == (0, None, True)


def test_output_that_is_passed_on_has_no_limit(desk):
    assert len(desk.run(*flood(5000), flags=["--max-output", "1K"]).ok()) == 5000


def test_a_job_is_whole_by_default_and_fails_past_the_limit(desk, million):
    server = JobServer(desk)
    assert server.output("seq 1000000", "bash") == million
    reply = server.reply(f"yes | head -c {LIMIT + 1} >&2", "bash")
    step = reply["run_result"]
    assert (reply["status"], step["limit"], step["return_code"]) == ("Failed", "max_output", 125)
    assert "stderr is cut" in reply["message"]


def test_the_http_api_fails_a_cut_that_nobody_asked_for_and_never_cuts_a_stream(desk, million):
    server = Server(desk)
    for at in ("/v1/run", f"{server.workspace()}/exec"):
        assert server.run(*MILLION, at=at)["stdout"] == million
        assert server.run(*flood(LIMIT + 1), at=at)["error"]["code"] == "output"
        cut = server.run(*flood(1001), at=at, max_output=1000)
        assert (cut["error"], cut["stdout_truncated"]) == (None, True)
        request = {"command": flood(5000), "max_output": 1000, "stream": True}
        *pieces, end = map(json.loads, server.post(at, request).body.splitlines())
        assert sum(len(piece["text"]) for piece in pieces) == 5000
        assert (end["result"]["error"], end["result"]["stdout_truncated"]) == (None, False)


def test_a_log_is_whole_while_it_runs_and_after_a_stop(desk, million):
    box = Workspace.made(desk)
    job = box.detach("seq 1000000; exec sleep 60")
    wait_until(lambda: box.job(job)["log_bytes"] == len(million), "the output")
    assert box.hutch("logs", job).ok() == million
    box.hutch("stop").ok()
    assert box.hutch("logs", job).ok() == million


def test_a_log_fails_past_its_limit(desk):
    box = Workspace.made(desk)
    job = box.detach(f"yes | head -c {LIMIT}; echo end")
    wait_until(lambda: not box.job(job)["running"], "the job")
    done = box.hutch("logs", job)
    assert (done.code, len(done.stdout), done.stdout[-4:]) == (125, LIMIT, b"end\n")
    assert "4 bytes of the log" in done.err

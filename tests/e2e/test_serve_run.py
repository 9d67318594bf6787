"""POST /v1/run: results, streams, and the policy as a ceiling."""

import base64
import json
import shutil

import pytest

from support import processes_naming, wait_until
from support.serve import Server, reply_on, sleeper


def test_a_command_runs_and_gives_its_result(desk):
    server = Server(desk)
    script = 'cat; echo "$GREETING $PWD" >&2; exit 3'
    result = server.run("sh", "-c", script, stdin="a\0b", env={"GREETING": "hi"}, cwd="/tmp")
    assert (result["status"], result["exit_code"]) == ("exited", 3)
    assert (result["stdout"], result["stderr"]) == ("a\0b", "hi /tmp\n")
    assert result.keys() == desk.result("true").keys()
    assert server.run("cat", stdin_base64="/wA=")["stdout_base64"] == "/wA="
    assert server.run("no-such-program")["status"] == "not_started"
    assert server.run("sleep", 100, timeout=0.05)["status"] == "timeout"
    assert server.metric("hutch_requests_total", route="/v1/run", status=200) == 4
    assert server.metric("hutch_request_duration_seconds_count", route="/v1/run") == 4


def test_nothing_passes_from_one_run_to_the_next(desk):
    server = Server(desk)
    assert server.run("sh", "-c", "touch /tmp/a a && ls /tmp/a a")["exit_code"] == 0
    assert server.run("sh", "-c", "test -e /tmp/a || test -e a")["exit_code"] == 1


@pytest.mark.as_user
def test_a_bad_body_is_refused_with_the_cause(desk):
    server = Server(desk)
    true = {"command": ["true"]}
    for body, cause in [
        (b"{", "line 1"),
        (b'{"command": ["a"], "command": ["b"]}', "duplicate"),
        (b"[" * 100000, "depth"),
        ([], "object"),
        ({}, "command"),
        ({"command": "ls -l"}, "array"),
        ({"command": ["a\0b"]}, "NUL"),
        (true | {"timeuot": 1}, "timeuot"),
        (true | {"timeout": "1s"}, "seconds"),
        (true | {"memory": 0}, "above zero"),
        (true | {"memory": 1e300}, "too large"),
        (true | {"stream": 1}, "true or false"),
        (true | {"stdin_base64": "*"}, "base64"),
        (true | {"stdin": "", "stdin_base64": ""}, "not both"),
    ]:
        assert cause in server.post("/v1/run", body).error(422)["message"], body


# Streams


def events_of(response):
    return [json.loads(line) for line in response]


@pytest.mark.as_user
def test_output_is_streamed_while_the_command_runs(desk):
    server = Server(desk, "--workdir", ".", "--max-output", "1K")
    script = r"""
        printf 'caf\303'; until [ -e go ]; do sleep 0.01; done
        printf '\251'; printf '\377' >&2; head -c 5000 /dev/zero"""
    body = {"command": ["sh", "-c", script], "stream": True}
    response = server.send("POST", "/v1/run", body).getresponse()
    assert json.loads(response.readline()) == {"type": "stdout", "text": "caf"}
    desk.write("go")
    *output, last = events_of(response)
    assert "".join(e["text"] for e in output if e["type"] == "stdout") == "é" + "\0" * 5000
    assert [base64.b64decode(e["base64"]) for e in output if e["type"] == "stderr"] == [b"\xff"]
    assert (last["result"]["exit_code"], last["result"]["stdout_bytes"]) == (0, 5005)


@pytest.mark.as_user
def test_a_client_that_does_not_read_holds_the_command_back_and_is_dropped(desk):
    server = Server(desk, "--workdir", ".", "--client-timeout", "1")
    script = "yes $(seq -s. 99) | head -c $0 && touch ended$0"

    def start(size):
        return server.send(
            "POST", "/v1/run", {"command": ["sh", "-c", script, size], "stream": True}
        )

    start("64M")
    wait_until(lambda: server.metric("hutch_requests_total", status=499), "the client's end")
    assert not (desk.project / "ended64M").exists()
    assert events_of(start("2M").getresponse())[-1]["result"]["stdout_bytes"] == 2 << 20
    assert (desk.project / "ended2M").exists()


@pytest.mark.as_user
def test_a_stream_to_an_http_1_0_client_ends_with_the_connection(desk):
    server = Server(desk)
    body = json.dumps({"command": ["echo", "hi"], "stream": True}).encode()
    head = server.head(Content_Length=len(body), Connection="keep-alive")
    reply = reply_on(server.socket(head.replace(b"HTTP/1.1", b"HTTP/1.0") + body))
    assert [event["type"] for event in events_of(reply.body.splitlines())] == ["stdout", "result"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.as_user
def test_a_client_that_goes_away_cancels_its_command(desk, stream):
    server = Server(desk)
    for path in "/v1/run", f"{server.workspace()}/exec":
        connection = server.send("POST", path, {"command": sleeper(desk), "stream": stream})
        wait_until(lambda: processes_naming(desk.secret), "the command to start")
        connection.close()
        wait_until(lambda: not processes_naming(desk.secret), "the command to end")


# The ceiling


@pytest.mark.as_user
def test_a_request_lowers_limits_and_never_raises_them(desk):
    limits = {"timeout": 100, "idle_timeout": 100, "cpu_time": 100, "memory": 1 << 32}
    limits |= {"processes": 500, "file_size": 1 << 20, "open_files": 200}
    server = Server(desk, *(f"--{name.replace('_', '-')}={n}" for name, n in limits.items()))
    for path in "/v1/run", f"{server.workspace()}/exec":
        for name, most in (limits | {"max_output": 64 << 20}).items():
            error = server.post(path, {"command": ["true"], name: most + 1}).error(403)
            assert (error["code"], name in error["message"]) == ("ceiling", True)
        assert server.run("sh", "-c", "ulimit -n", at=path, **limits)["stdout"] == "200\n"
        assert server.run("sh", "-c", "ulimit -n", at=path, open_files=50)["stdout"] == "50\n"
        assert server.run("sh", "-c", "ulimit -n", at=path)["stdout"] == "200\n"


@pytest.mark.as_user
def test_every_route_has_the_limits_of_jobs_by_default(desk):
    limits = {"timeout": 600, "memory": 4 << 30, "processes": 512}
    limits |= {"file_size": 1 << 30, "open_files": 1024}
    server = Server(desk)
    workspace, script = server.workspace(), "ulimit -Hn; ulimit -Hf"
    expected = f"1024\n{(1 << 30) // 512}\n"
    for path in "/v1/run", f"{workspace}/exec":
        for name, most in limits.items():
            server.post(path, {"command": ["true"], name: most + 1}).error(403)
        assert server.run("sh", "-c", script, at=path)["stdout"] == expected
        assert server.run("true", at=path, **limits)["exit_code"] == 0
    reply = server.post(f"{workspace}/tools/shell", {"command": "ulimit -Hn"}).ok()
    assert "1024" in str(reply)
    # They are not stored, so a workspace of a server that lacked them is the same.
    assert json.loads(desk.read(desk.state / "workspaces/w/record.json"))["policy"] == {}
    assert Server(desk, "--open-files", 2000).run("sh", "-c", "ulimit -n")["stdout"] == "2000\n"


@pytest.mark.as_user
def test_no_option_of_a_whole_sandbox_is_taken_from_a_request(desk):
    server = Server(desk)
    command = server.get("/openapi.json").ok()["components"]["schemas"]["Command"]["properties"]
    no_options = {"$schema", "description", "extends"}
    others = desk.hutch("schema").json["properties"].keys() - command.keys() - no_options
    server.post("/v1/run", {"command": ["true"], "extends": "claude"}).error(422)
    assert {"read", "net", "allow_host", "isolation", "pip"} < others
    for name in others:
        body = {"command": ["true"], name: [str(desk.outside)]}
        assert server.post("/v1/run", body).error(403)["code"] == "ceiling"
        server.post("/v1/workspaces", {name: [str(desk.outside)]}).error(422)


def test_no_folder_is_shown_unless_the_policy_names_it(desk):
    notes = desk.write("notes")
    assert Server(desk).run("cat", notes)["exit_code"] == 1
    assert Server(desk, "--workdir", ".").run("cat", notes)["stdout"] == desk.secret


def test_naming_a_toolchain_does_not_show_it(desk):
    venv = desk.mkdir(desk.outside / "venv/bin").parent
    desk.write(venv / "pyvenv.cfg", "home = /usr/bin\n")
    program = shutil.copy("/bin/cat", venv / "bin/python")
    notes = desk.write(venv / "notes")
    assert desk.run(program, notes).ok() == desk.secret
    server = Server(desk)
    assert server.run(program, notes)["status"] == "not_started"
    env = {"PATH": f"{venv}/bin:/bin", "VIRTUAL_ENV": str(venv)}
    assert server.run("cat", notes, env=env)["exit_code"] == 1


@pytest.mark.as_user
def test_a_request_cannot_fetch_the_servers_variables(desk):
    desk.env["PRIVATE"] = desk.secret
    server = Server(desk)
    for env in ["PRIVATE"], {"PRIVATE": None}, {"PRIVATE": True}, {"PRIV*": ""}:
        server.post("/v1/run", {"command": ["env"], "env": env}).error(422)
    assert desk.secret not in server.run("env")["stdout"]
    assert desk.secret in Server(desk, "--env", "PRIVATE").run("env")["stdout"]


def test_with_cow_a_runs_changes_are_dropped(desk):
    desk.write("notes", "old")
    server = Server(desk, "--cow")
    for _ in range(2):
        assert (
            server.run("sh", "-c", "cat notes; echo new > notes; cat notes")["stdout"] == "oldnew\n"
        )
    assert desk.read("notes") == "old"
    assert desk.hutch("ls", "--json").json in ([], {"workspaces": []})

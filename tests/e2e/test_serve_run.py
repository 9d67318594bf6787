"""POST /v1/run."""

from support.serve import Server


def test_a_command_runs_and_gives_its_result(desk):
    server = Server(desk)
    script = 'cat; echo "$GREETING" >&2; exit 3'
    result = server.run("sh", "-c", script, stdin="a\0b", env={"GREETING": "hi"})
    assert (result["status"], result["exit_code"]) == ("exited", 3)
    assert (result["stdout"], result["stderr"]) == ("a\0b", "hi\n")
    assert server.metric("hutch_requests_total", route="/v1/run", status=200) == 1

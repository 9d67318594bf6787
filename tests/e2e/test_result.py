"""The Result and the exit status."""

import json
import signal

import pytest

WALLS = {"files", "protected_paths", "network", "processes", "ipc", "syscalls"}
STREAM_FIELDS = {"stdout", "stderr"}
FIELDS = {
    *("status", "exit_code", "signal", "limit", "usage", "sandbox", "denied", "warnings", "error"),
    *(name + suffix for name in STREAM_FIELDS for suffix in ("", "_bytes", "_truncated")),
}


def ending(result):
    return result["status"], result["exit_code"], result["signal"], result["limit"]


def test_a_plain_run_fills_in_every_field(desk):
    done = desk.sh("echo out; echo error >&2", flags=["--json"])
    result, sandbox = done.json, done.json["sandbox"]
    assert (done.code, done.err) == (0, "")
    assert set(result) >= FIELDS
    assert ending(result) == ("exited", 0, None, None)
    assert (result["stdout"], result["stdout_bytes"]) == ("out\n", 4)
    assert (result["stderr"], result["stderr_bytes"]) == ("error\n", 6)
    assert (result["denied"], result["warnings"], result["error"]) == ([], [], None)
    assert (sandbox["backend"], sandbox["network"]) == (desk.backend or "native", "none")
    assert (set(sandbox["enforced"]), sandbox["unenforced"]) == (WALLS, [])
    assert sandbox["backend_version"]
    assert sandbox["limits"] == "watchdog"


def test_the_sandbox_is_described_as_it_was(desk):
    flags = ["--net", "host", "--tmp-size", "8MiB"]
    sandbox = desk.result("true", flags=flags, env={"JAVA_HOME": str(desk.outside / "x")})[
        "sandbox"
    ]
    assert sandbox["network"] == "host"
    assert "network" not in sandbox["enforced"]
    assert sandbox["tmpfs"]["/tmp"] == 8 << 20
    assert "JAVA_HOME" in sandbox["dropped_env"]


def test_usage_covers_children(desk):
    source = """
        if os.fork() == 0:
            kept = b"x" * (50 << 20)
            while time.process_time() < 0.15:
                pass
            os._exit(0)
        os.wait()
        time.sleep(0.2)
    """
    usage = desk.result(*desk.probe(source))["usage"]
    assert 140 <= usage["cpu_ms"] <= usage["wall_ms"] - 100
    assert 50 << 20 <= usage["peak_memory_bytes"] < 150 << 20


@pytest.mark.parametrize("status", [1, 124, 125, 127, 137, 255])
def test_the_commands_own_status_is_never_taken_for_hutchs(desk, status):
    script = f"echo 'hutch: cannot create a user namespace' >&2; exit {status}"
    plain, captured = desk.sh(script), desk.sh(script, flags=["--json"])
    assert (plain.code, captured.code, plain.err.count("\n")) == (status, status, 1)
    assert (ending(captured.json), captured.json["error"]) == (("exited", status, None, None), None)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV])
def test_a_signal_is_128_and_its_number(desk, number):
    done = desk.sh(f"ulimit -c 0; kill -{number:d} $$", flags=["--json", "--memory", "1G"])
    assert (done.code, ending(done.json)) == (128 + number, ("signaled", None, number, None))


@pytest.mark.parametrize(
    ("program", "status", "code"),
    [
        ("no-such-program", 127, "not_found"),
        ("./no-such-file", 127, "not_found"),
        ("./plain", 126, "cannot_execute"),
        ("/usr", 126, "cannot_execute"),
    ],
)
def test_a_program_that_cannot_start(desk, program, status, code):
    desk.write("plain")
    plain, result = desk.run(program), desk.result(program)
    assert (plain.code, plain.out) == (status, "")
    assert program in plain.err
    assert ending(result) == ("not_started", None, None, None)
    assert result["error"]["code"] == code
    assert result["sandbox"]["backend"]


def test_a_script_without_its_interpreter_is_not_called_missing(desk):
    desk.write("script", "#!/no/such/shell\n", mode=0o755)
    done = desk.run("./script")
    assert done.code in (126, 127)
    assert "interpreter" in done.err


def test_a_script_without_a_first_line_runs_as_in_a_shell(desk):
    desk.write("script", "echo ran\n", mode=0o755)
    assert desk.run("./script").ok() == "ran\n"


@pytest.mark.parametrize("flags", [["--read", "/no/such/folder"], ["--memory", "0"], ["--wrong"]])
def test_a_refusal_is_a_result_too(desk, flags):
    done = desk.run("touch", "ran", flags=["--json", *flags])
    assert (done.code, ending(done.json)) == (125, ("refused", None, None, None))
    assert set(done.json) >= FIELDS
    assert set(done.json["error"]) == {"code", "message", "fix"}
    assert flags[0] in done.json["error"]["message"]
    assert not (desk.project / "ran").exists()


def test_a_report_leaves_the_streams_alone(desk):
    report = desk.outside / "report.json"
    done = desk.sh("echo out; echo err >&2; exit 3", flags=["--report", report])
    assert (done.code, done.out, done.err) == (3, "out\n", "err\n")
    result = json.loads(report.read_text())
    assert ending(result) == ("exited", 3, None, None)
    assert not any(result.get(name) for name in STREAM_FIELDS)


def test_a_refusal_replaces_an_older_report(desk):
    report = desk.write(desk.outside / "report.json", "older " * 1000)
    desk.run("true", flags=["--report", report, "--read", "/no/such/folder"]).refused()
    assert json.loads(report.read_text())["status"] == "refused"


def test_a_report_that_cannot_be_written_stops_the_run(desk):
    assert "no/report" in desk.run("touch", "ran", flags=["--report", "no/report"]).refused()
    assert not (desk.project / "ran").exists()


def test_a_command_cannot_aim_the_report_at_another_file(desk):
    target = desk.write(desk.outside / "notes")
    for _ in range(2):  # the second run finds the link in place
        desk.sh('ln -sf "$1" report', target, flags=["--report", "report"])
        assert target.read_text() == desk.secret


@pytest.mark.as_user
@pytest.mark.parametrize("words", [[], ["run"], ["run", "--"], ["rnu"], ["doctor", "--wrong"]])
def test_a_wrong_command_line_exits_125(desk, words):
    done = desk.hutch(*words)
    assert done.refused()
    assert done.out == ""


@pytest.mark.as_user
@pytest.mark.parametrize("words", [["--help"], ["run", "--help"], ["doctor", "-h"], ["--version"]])
def test_help_goes_to_standard_output(desk, words):
    assert "hutch" in desk.hutch(*words).ok()

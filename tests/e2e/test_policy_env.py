"""The variables that a command gets."""

import pytest

from support import SYSTEM_PATH, descendants, proc_text
from support.policy import environment

pytestmark = pytest.mark.as_user

TOKEN = "ghp_" + "a1B2" * 9


def test_the_default_is_clean_and_works(desk):
    env = {"OTHER": "x", "TZ": "UTC", "LC_TIME": "C", "LANG": None, "TERM": "xterm-256color"}
    found = environment(desk, env=env)
    assert "OTHER" not in found
    assert "HUTCH_STATE_DIR" not in found
    expected = {"TZ": "UTC", "LC_TIME": "C", "LANG": "C.UTF-8", "TERM": "xterm-256color"}
    expected |= {"HOME": str(desk.home), "PATH": SYSTEM_PATH}
    assert found.items() >= expected.items()


def test_npm_does_not_look_for_updates_unless_asked_to(desk):
    name = "npm_config_update_notifier"
    assert environment(desk)[name] == "false"
    assert environment(desk, "--inherit-env", env={name: "true"})[name] == "true"
    assert name not in environment(desk, "--unset-env", name)


def test_a_terminal_that_the_system_does_not_know_becomes_one_that_it_does(desk):
    assert environment(desk, env={"TERM": "no-such-terminal"})["TERM"] == "xterm-256color"


def test_path_keeps_what_exists_inside_and_always_finds_the_system(desk):
    later = desk.project / "later/bin"
    path = f"{desk.outside}/gone:{later}:{desk.home}/gone:/usr/bin"
    assert environment(desk, env={"PATH": path})["PATH"] == f"{later}:/usr/bin"
    for path in None, "", "/gone":
        assert environment(desk, env={"PATH": path})["PATH"] == SYSTEM_PATH


def test_variables_that_point_to_nothing_are_dropped_and_listed(desk):
    env = {"JAVA_HOME": "/gone/jdk", "DATA": str(desk.outside), "ROUTE": "/api/v1"}
    assert desk.result("true", env=env)["sandbox"]["dropped_env"] == ["JAVA_HOME"]
    found = environment(desk, "--inherit-env", env=env)
    assert env.keys() & found.keys() == {"ROUTE"}
    assert "DATA" in environment(desk, "--inherit-env", "--read", desk.outside, env=env)


def test_env_sets_passes_on_and_takes_a_prefix(desk):
    env = {"MY_TOKEN": TOKEN, "APP_A": "1", "APP_B": "2", "APPLE": "3"}
    odd = "a=b 'c'\n\udce9"
    flags = ["--env", "MY_TOKEN", "--env", "APP_*", "--env", "ABSENT", "--env", "EMPTY="]
    flags += ["--env", "ODD=first", "--env", f"ODD={odd}", "--env", "PATH=/gone"]
    found = environment(desk, *flags, "--unset-env", "APP_B", "--unset-env", "LA*", env=env)
    expected = {"MY_TOKEN": TOKEN, "APP_A": "1", "EMPTY": "", "ODD": odd, "PATH": "/gone"}
    assert found.items() >= expected.items()
    assert not found.keys() & {"APP_B", "APPLE", "ABSENT", "LANG"}


def test_inherit_env_drops_credentials_by_name_and_by_value(desk):
    secrets = {
        "SERVICE_API_KEY": "x",
        "DB_PASSWORD": "x",
        "SSH_AUTH_SOCK": "x",
        "INNOCENT": TOKEN,
        "DATABASE": "postgres://app:hunter2@db.example.com/app",
    }
    plain = {"EDITOR": "vi", "KEYBOARD": "de", "SITE": "https://example.com/a"}
    found = environment(desk, "--inherit-env", env=secrets | plain)
    assert found.items() >= plain.items()
    assert not found.keys() & secrets.keys()
    result = desk.result("true", flags=["--inherit-env"], env=secrets)
    assert result["sandbox"]["dropped_env"] == sorted(secrets)


def test_no_value_is_on_a_command_line(desk):
    flags = ["--env", "PASSED"]
    job = desk.start("run", *flags, "--", "sh", "-c", "echo $PASSED; read _", env={"PASSED": TOKEN})
    assert job.read_line() == TOKEN
    lines = [proc_text(pid, "cmdline") for pid in [job.pid, *descendants(job.pid)]]
    assert sum(map(bool, lines)) >= 3
    assert not [line for line in lines if TOKEN in line]


def test_no_value_is_in_a_message(desk):
    assert (
        desk.secret
        not in desk.hutch("explain", "--format", "bwrap", "--env", f"A={desk.secret}").ok()
    )
    for form in "text", "json":
        out = desk.hutch("explain", "--format", form, "--env", f"GIVEN={desk.secret}").ok()
        assert "GIVEN" in out
        assert desk.secret not in out
    for flags in [
        ["--env", f"={desk.secret}"],
        ["--env", f"A*={desk.secret}"],
        ["--unset-env", f"A={desk.secret}"],
        ["--env", f"A={desk.secret}", "--unset-env", "A"],
    ]:
        assert desk.secret not in desk.hutch("explain", *flags).refused()


def test_messages_are_bounded_and_redacted(desk):
    message = desk.hutch("explain", "--read", f"/{TOKEN}/\x1b[2J" + "/long" * 700).refused()
    assert TOKEN not in message
    assert "\x1b" not in message
    assert len(message) < 2200

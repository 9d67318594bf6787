"""Choosing a backend: the ladder, the isolation levels, and what is refused on the way down."""

import errno
import os
import shutil
import socket

import pytest

from support import REPOSITORY, is_readable, kernel, matrix, wait_until

# Like a container with Docker's default profile.
NO_NAMESPACES = kernel.without_namespace("user")
NO_WALLS = kernel.without_walls()
LANDLOCK = {"HUTCH_BACKEND": "landlock"}
PREFERRED = ["--isolation", "preferred"]
TOKEN = {"EXAMPLE_API_TOKEN": "made-up"}


def try_to_read(desk, host=(), flags=(), env=None):
    """The Result of a command that works in its project, and prints what it can of two secrets."""
    notes = desk.write(desk.outside / "notes", "notes")
    script = f"printenv EXAMPLE_API_TOKEN; cat {notes}; touch ran"
    command = desk.confined("sh", "-c", script, flags=["--json", *flags])
    return desk.host(*host, *command, env=TOKEN | (env or {})).json


def assert_refused(desk, result, code):
    assert (result["status"], result["error"]["code"]) == ("refused", code), result
    assert result["error"]["fix"]
    assert not (desk.project / "ran").exists()


def test_the_manual_shows_the_table_of_differences():
    assert f"\n{matrix.as_markdown()}\n" in (REPOSITORY / "docs/hosts.md").read_text()


@pytest.mark.parametrize(
    ("host", "backend"),
    [([], "native"), (kernel.without_calls("fsopen"), "bwrap")],
    ids=["all", "no new mount API"],
)
def test_the_strongest_backend_that_works_is_taken_and_named(desk, host, backend):
    result = try_to_read(desk, host)
    assert (result["sandbox"]["backend"], result["exit_code"], result["stdout"]) == (backend, 0, "")
    # bubblewrap holds the same walls, so the step to it is not worth a warning.
    assert not any("fell back" in warning for warning in result["warnings"])


def test_landlock_is_taken_only_where_it_is_named_or_walls_are_merely_preferred(desk):
    result = try_to_read(desk, NO_NAMESPACES)
    assert_refused(desk, result, "user_namespace")
    assert "--backend landlock, or HUTCH_BACKEND=landlock" in result["error"]["fix"]
    assert "landlock" not in try_to_read(desk, NO_WALLS)["error"]["fix"]
    for flags, env in (["--backend", "landlock"], {}), ([], LANDLOCK), (PREFERRED, {}):
        result = try_to_read(desk, NO_NAMESPACES, flags, env)
        assert (result["sandbox"]["backend"], result["exit_code"]) == ("landlock", 0)
    assert any("fell back" in warning for warning in result["warnings"])


@pytest.mark.as_user
@pytest.mark.parametrize("env", [LANDLOCK, {"HUTCH_ISOLATION": "preferred"}], ids=" ".join)
def test_a_containers_variables_hold_for_workspaces_too(desk, env):
    def hutch(*words, **options):
        return desk.host(*NO_NAMESPACES, desk.program, *words, **options)

    assert "HUTCH_BACKEND" in hutch("create", "w").refused()
    hutch("create", "w", env=env).ok()
    assert hutch("exec", "w", "--json", "true", env=env).json["sandbox"]["backend"] == "landlock"


@pytest.mark.as_user
def test_the_variable_for_the_backend_sets_only_the_default(desk):
    def backend(*flags, **more):
        return try_to_read(desk, flags=flags, env=LANDLOCK | more)["sandbox"]["backend"]

    assert_refused(desk, try_to_read(desk, env={"HUTCH_BACKEND": "none"}), "policy")
    assert [backend(), backend(HUTCH_ISOLATION="off")] == ["landlock", "landlock"]
    assert [backend("--backend", "auto"), backend("--isolation", "off")] == ["native", "none"]


def test_what_does_not_hold_is_reported_also_without_json(desk):
    desk.host("git", "init", "-q").ok()
    sandbox = try_to_read(desk, NO_NAMESPACES, env=LANDLOCK)["sandbox"]
    assert set(sandbox["unenforced"]) >= {"processes", "ipc", "protected_paths"}
    assert set(sandbox["enforced"]) >= {"network", "syscalls"}
    assert (
        "without namespaces" in desk.host(*NO_NAMESPACES, *desk.confined("true"), env=LANDLOCK).err
    )


def test_a_mistake_in_the_policy_is_no_reason_to_descend(desk):
    flags = ["--isolation", "preferred", "--read", "/no/such/folder"]
    assert try_to_read(desk, flags=flags)["status"] == "refused"


def test_without_any_backend_nothing_runs(desk):
    assert_refused(desk, try_to_read(desk, NO_WALLS), "user_namespace")


def test_preferred_takes_the_walls_where_it_can(desk):
    result = try_to_read(desk, flags=["--isolation", "preferred"])
    assert (result["sandbox"]["backend"], result["stdout"], result["warnings"]) == (
        "native",
        "",
        [],
    )


def test_preferred_goes_on_without_walls_and_says_so(desk):
    flags = ["--isolation", "preferred"]
    result = try_to_read(desk, NO_WALLS, flags)
    assert (result["sandbox"]["backend"], result["stdout"]) == ("none", "notes")
    assert "files" in result["sandbox"]["unenforced"]
    assert "NOT CONFINED" in desk.host(*NO_WALLS, *desk.confined("true", flags=flags)).err


@pytest.mark.parametrize(("level", "reached"), [("preferred", False), ("off", True)])
def test_preferred_still_stops_the_network_and_off_does_not(desk, level, reached):
    server = desk.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    source = "import socket; attempt(socket.create_connection, ('127.0.0.1', port))"
    probe = desk.probe(source, {"port": server.getsockname()[1]})
    desk.host(*NO_WALLS, *desk.confined(*probe, flags=["--isolation", level])).ok()
    assert is_readable(server) == reached


def try_proxy_and_port(desk, host, *flags):
    """The Result of a command that prints whether it is filtered, and tries a port of the host."""
    server = desk.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    port = server.getsockname()[1]
    source = """
        import socket
        print(attempt(libc, "setns", -1, 0), attempt(socket.create_connection, ("127.0.0.1", port)))
    """
    flags = ["--json", "--host-port", port, *flags]
    return desk.host(*host, *desk.confined(*desk.probe(source, {"port": port}), flags=flags)).json


NEEDS_PORTS = pytest.mark.skipif(kernel.landlock_abi() < 4, reason="this Landlock knows no ports")


@pytest.mark.parametrize(
    ("host", "backend"),
    [(NO_WALLS, "none"), pytest.param(NO_NAMESPACES, "landlock", marks=NEEDS_PORTS)],
    ids=["none", "landlock"],
)
def test_preferred_keeps_its_filter_where_the_listener_is_taken(desk, host, backend):
    flags = ["--isolation", "preferred"]
    assert try_proxy_and_port(desk, host, *flags)["stdout"] == "EPERM ok\n"
    result = try_proxy_and_port(desk, [*kernel.with_listener(), *host], *flags)
    assert (result["sandbox"]["backend"], result["stdout"]) == (backend, "EPERM EACCES\n")
    assert {"network", "syscalls"} <= set(result["sandbox"]["enforced"])
    assert any("listener" in warning for warning in result["warnings"])


@NEEDS_PORTS
def test_rules_that_need_a_listener_are_refused_where_it_is_taken(desk):
    result = try_proxy_and_port(desk, kernel.with_listener(), "--backend", "landlock")
    assert_refused(desk, result, "seccomp")
    assert "listener" in result["error"]["message"]


@NEEDS_PORTS
def test_a_port_that_listen_takes_under_landlock_is_on_loopback_alone(desk):
    source = """
        import socket
        server, option = socket.socket(), (socket.SOL_SOCKET, socket.SO_BINDTODEVICE)
        answer = [attempt(server.bind, ("127.0.0.1", 0)), attempt(server.setsockopt, *option, b"")]
        server.listen()
        answer.append(server.getsockopt(*option, 16).decode())
    """
    flags = ["--backend", "landlock", "--allow-host", "example.com"]
    assert desk.ask(source, flags=flags) == ["EACCES", "EPERM", "lo\0"]


def test_a_shortage_does_not_cost_the_last_backend_its_filter(desk):
    host = [*NO_WALLS, *kernel.without_calls("seccomp", error=errno.ENOMEM)]
    result = try_to_read(desk, host, ["--isolation", "preferred"])
    assert (result["status"], result["error"]["code"]) == ("refused", "seccomp")


def test_off_has_no_walls_but_keeps_credentials_out_and_limits_on(desk):
    flags = ["--isolation", "off"]
    result = try_to_read(desk, flags=flags)
    assert (result["stdout"], result["sandbox"]["enforced"]) == ("notes", [])
    assert any("off" in warning for warning in result["warnings"])
    assert desk.run("sleep", "100", flags=[*flags, "--timeout", "0.1"]).code == 124


@pytest.mark.as_user
@pytest.mark.parametrize(
    ("value", "flags", "backend"),
    [
        ("off", [], "none"),
        ("", [], "native"),
        ("off", ["--isolation", "required"], "native"),
        ("off", ["--backend", "native"], "native"),
        ("off", ["--policy", "../../outside/policy.json"], "native"),
    ],
)
def test_the_variable_sets_only_the_default(desk, value, flags, backend):
    desk.write(desk.outside / "policy.json", '{"isolation": "required"}')
    result = try_to_read(desk, flags=flags, env={"HUTCH_ISOLATION": value})
    assert result["sandbox"]["backend"] == backend


@pytest.mark.as_user
def test_an_unknown_level_or_a_contradiction_is_refused(desk):
    assert_refused(desk, try_to_read(desk, env={"HUTCH_ISOLATION": "0"}), "policy")
    flags = ["--isolation", "off", "--backend", "native"]
    assert_refused(desk, try_to_read(desk, flags=flags), "policy")


@pytest.mark.as_user
@pytest.mark.parametrize(
    "flags",
    [
        ["--hide", "sub"],
        ["--read", "sub"],
        ["--tmpfs", "sub"],
        ["--mount", "sub", "/data"],
        ["--workdir-at", "/work"],
        ["--tmp-size", "1M"],
        ["--cow"],
        ["--allow-nesting"],
    ],
    ids=lambda flags: flags[0],
)
def test_what_landlock_cannot_hold_is_refused(desk, flags):
    desk.mkdir("sub")
    assert_refused(
        desk, try_to_read(desk, flags=["--backend", "landlock", *flags]), "unenforceable"
    )


@pytest.mark.as_user
def test_on_the_way_down_the_error_is_the_strongest_backends(desk):
    flags = ["--overlay", desk.mkdir("sub"), "--tmp-size", "1M"]
    result = try_to_read(desk, kernel.without_calls("fsopen"), flags)
    assert_refused(desk, result, "binds")
    assert "bwrap backend cannot" in result["error"]["message"]


def test_preferred_accepts_a_rule_that_cannot_be_held_and_reports_it(desk):
    flags = ["--hide", desk.mkdir("sub"), "--isolation", "preferred"]
    result = try_to_read(desk, NO_NAMESPACES, flags)
    assert (result["sandbox"]["backend"], result["stdout"]) == ("landlock", "")
    assert "protected_paths" in result["sandbox"]["unenforced"]


@pytest.mark.parametrize("flags", [["--backend", "landlock"], ["--isolation", "off"]], ids=" ".join)
@pytest.mark.parametrize("end", ["exit", "kill"])
def test_without_namespaces_the_private_folders_go_with_the_call(desk, flags, end):
    job = desk.launch("sh", "-c", 'touch ~/file && echo "$HOME"; read line', flags=flags)
    home = job.read_line()
    assert home != str(desk.home)
    assert "file" in os.listdir(home)
    if end == "kill":
        job.kill()
    job.finish()
    wait_until(lambda: not os.path.exists(os.path.dirname(home)), "the folders to go")


@pytest.mark.as_user
def test_bubblewrap_is_never_taken_from_path_or_a_writable_folder(desk):
    flags = ["--backend", "bwrap"]
    planted = desk.write("bin/bwrap", f"#!/bin/sh\ntouch {desk.outside}/planted\n", mode=0o755)
    assert_refused(desk, try_to_read(desk, flags=flags, env={"HUTCH_BWRAP": str(planted)}), "bwrap")
    on_path = {"PATH": f"{planted.parent}:{desk.env['PATH']}"}
    assert try_to_read(desk, flags=flags, env=on_path)["exit_code"] == 0
    assert not (desk.outside / "planted").exists()


@pytest.mark.as_user
def test_bubblewrap_can_be_named_and_its_failure_is_never_the_commands(desk):
    def result(content):
        program = desk.write(desk.outside / "bwrap", f"#!/bin/sh\n{content}\n", mode=0o755)
        return try_to_read(desk, flags=["--backend", "bwrap"], env={"HUTCH_BWRAP": str(program)})

    real = f'exec {shutil.which("bwrap")} "$@"'
    assert_refused(desk, result("echo something else"), "bwrap")
    broken = result(f'test "$1" != --args && {real}\necho "made-up trouble" >&2; exit 1')
    assert broken["status"] == "refused"
    assert "made-up trouble" in broken["error"]["message"]
    assert result(real)["sandbox"]["backend_version"].startswith("bubblewrap")


@pytest.mark.as_user
def test_a_bubblewrap_that_hangs_is_given_up(desk):
    program = desk.write(desk.outside / "bwrap", "#!/bin/sh\nsleep 100\n", mode=0o755)
    done = desk.run("true", flags=["--backend", "bwrap"], env={"HUTCH_BWRAP": str(program)})
    assert "has not answered" in done.refused()

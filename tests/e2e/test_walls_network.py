"""The private network. Every listener is the test's own, and is judged by what reaches it."""

import os
import socket

import pytest

from support import is_readable
from support.kernel import landlock_abi, without_landlock
from support.workspace import Workspace

HOST = ["--net", "host"]
SCOPES_ABI = 6
UNIX_ABI = 9

SEND = """
    import socket
    def send():
        client = socket.socket(family, kind)
        client.connect(address if family == socket.AF_UNIX else tuple(address))
        client.send(b"hello")
    answer = attempt(send)
"""


class Listener:
    def __init__(self, desk, family, kind, address):
        self.desk = desk
        self.socket = desk.cleanup.enter_context(socket.socket(family, kind))
        self.socket.bind(address)
        if kind == socket.SOCK_STREAM:
            self.socket.listen()
        address = address if family == socket.AF_UNIX else self.socket.getsockname()
        self.values = {"family": family, "kind": kind, "address": address}

    def is_reached(self, **options):
        """Delivery on one machine is over by the time that the sender has exited."""
        self.desk.ask(SEND, self.values, **options)
        return is_readable(self.socket)


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_the_hosts_loopback_is_out_of_reach(desk, kind):
    listener = Listener(desk, socket.AF_INET, kind, ("127.0.0.1", 0))
    assert not listener.is_reached()
    assert listener.is_reached(flags=HOST)


@pytest.mark.parametrize("flags", [[], HOST, [*HOST, "--allow-nesting"]], ids=" ".join)
def test_the_hosts_abstract_sockets_are_out_of_reach(desk, flags):
    listener = Listener(desk, socket.AF_UNIX, socket.SOCK_STREAM, f"\0{desk.secret}")
    if flags and landlock_abi() < SCOPES_ABI:
        assert "ipc" in desk.result("true", flags=flags)["sandbox"]["unenforced"]
    else:
        assert not listener.is_reached(flags=flags)
    assert listener.is_reached(confined=False)


def test_a_host_network_without_landlock_is_reported(desk):
    def result(*flags):
        return desk.host(*without_landlock(), *desk.confined("true", flags=["--json", *flags])).json

    shared = result(*HOST)
    assert "ipc" in shared["sandbox"]["unenforced"]
    assert "ipc" not in shared["sandbox"]["enforced"]
    assert any("abstract" in warning for warning in shared["warnings"])
    assert "ipc" in result()["sandbox"]["enforced"]


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "dgram"])
def test_a_socket_file_outside_the_project_is_out_of_reach(desk, kind):
    listener = Listener(desk, socket.AF_UNIX, kind, os.fspath(desk.outside / "socket"))
    assert not listener.is_reached(flags=HOST)
    assert listener.is_reached(flags=["--socket", desk.outside / "socket"])


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "dgram"])
@pytest.mark.parametrize("place", ["project", "outside"])
def test_a_socket_file_in_a_writable_folder_is_out_of_reach_unless_named(desk, kind, place):
    path = os.fspath(desk.mkdir(getattr(desk, place) / "tmp") / "socket")
    listener = Listener(desk, socket.AF_UNIX, kind, path)
    flags = ["--write", desk.outside]
    assert not listener.is_reached(flags=flags)
    assert listener.is_reached(flags=[*flags, "--socket", path])


SERVE = """
    import socket
    attempt(os.unlink, "own")
    server = socket.socket(socket.AF_UNIX)
    server.bind("own")
    server.listen()
    print("listening")
    server.accept()
"""
CONNECT = "import socket; print(attempt(socket.socket(socket.AF_UNIX).connect, 'own'))"


def test_a_socket_file_that_a_workspace_made_works_in_its_next_call(desk):
    box = Workspace.made(desk, "--workdir", ".")
    assert desk.start("exec", "w", "--", *desk.probe(SERVE)).read_line() == "listening"
    assert desk.run(*desk.probe(CONNECT)).ok() != "ok\n"
    assert box.exec(*desk.probe(CONNECT)).ok() == "ok\n"


def test_a_socket_file_in_use_is_hidden_where_landlock_cannot_refuse_it(desk):
    if desk.backend == "landlock":
        pytest.skip("this backend is nothing without Landlock")

    def without(source, *flags):
        return [*without_landlock(), *desk.confined(*desk.probe(source), flags=flags)]

    server = desk.spawn(*desk.probe(SERVE))
    assert server.read_line() == "listening"
    assert desk.host(*without(CONNECT)).ok() != "ok\n"
    assert desk.host(*without(CONNECT, "--socket", "own")).ok() == "ok\n"
    server.finish()
    # The file that it has left does not get in the way of a server inside.
    assert desk.spawn(*without(SERVE)).read_line() == "listening"
    assert desk.host(*without(CONNECT)).ok() != "ok\n"
    deep = Listener(desk, socket.AF_UNIX, socket.SOCK_STREAM, f"{desk.mkdir('a/b')}/socket")
    assert not deep.is_reached(flags=["--allow-nesting"])
    assert deep.is_reached(confined=False)


@pytest.mark.as_user
@pytest.mark.parametrize("folder", [".", "run"])
def test_a_containers_socket_file_is_hidden_too(desk, folder):
    if desk.backend == "landlock":
        pytest.skip("this backend is nothing without Landlock")

    def connect(*flags):
        command = desk.confined(*desk.probe(CONNECT), flags=["--cwd", folder, *flags])
        return desk.host(*without_landlock(), *command).ok()

    desk.mkdir(folder)
    server = desk.spawn("unshare", "--map-current-user", "--net", *desk.probe(SERVE), cwd=folder)
    assert server.read_line() == "listening"
    assert connect() != "ok\n"
    assert connect("--socket", f"{folder}/own") == "ok\n"


COME_AND_GO = """
    import os, select, socket, sys
    print("started", flush=True)
    while not select.select([sys.stdin], [], [], 0.001)[0]:
        os.mkdir("run")
        with socket.socket(socket.AF_UNIX) as server:
            server.bind("run/socket")
            select.select([sys.stdin], [], [], 0.002)
            os.unlink("run/socket")
        os.rmdir("run")
"""


def test_a_socket_that_its_server_removes_during_the_launch_does_not_fail_it(desk):
    if desk.backend in ("bwrap", "landlock"):
        pytest.skip("only the native backend makes its own mounts")
    server = desk.spawn(*desk.probe(COME_AND_GO))
    assert server.read_line() == "started"
    for _ in range(40):
        desk.run("true", flags=["--allow-nesting"]).ok()
    server.finish().ok()


@pytest.mark.skipif(landlock_abi() < UNIX_ABI, reason="this Landlock has no right for sockets")
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "dgram"])
@pytest.mark.parametrize("place", ["outside", "home"])
def test_a_socket_in_a_read_only_folder_is_out_of_reach_unless_named(desk, kind, place):
    folder = desk.mkdir(getattr(desk, place) / "shown")
    path = os.fspath(folder / "socket")
    listener = Listener(desk, socket.AF_UNIX, kind, path)
    assert not listener.is_reached(flags=["--read", folder])
    assert listener.is_reached(flags=["--read", folder, "--socket", path])


def test_loopback_is_the_only_way_out(desk):
    source = "answer = [line.split()[0] for line in read('/proc/net/route').splitlines()[1:]]"
    assert set(desk.ask(source)) <= {"lo"}
    assert desk.ask(source, flags=HOST) == desk.ask(source, confined=False)


def test_two_sandboxes_can_listen_on_one_port(desk):
    source = """
        import socket
        server = socket.create_server(("127.0.0.1", 8080))
        print("listening")
        input()
    """
    jobs = [desk.launch(*desk.probe(source)) for _ in range(2)]
    assert [job.read_line() for job in jobs] == ["listening"] * 2


def test_abstract_sockets_work_within_a_sandbox(desk):
    source = """
        import socket
        server = socket.create_server(name, family=socket.AF_UNIX)
        answer = attempt(socket.socket(socket.AF_UNIX).connect, name)
    """
    for flags in [], HOST:
        assert desk.ask(source, {"name": f"\0{desk.secret}"}, flags=flags) == "ok"


def test_a_socket_file_works_within_a_sandbox(desk):
    source = """
        import socket, tempfile
        answer = []
        for folder in ".", tempfile.gettempdir(), os.environ["HOME"]:
            server = socket.create_server(folder + "/s", family=socket.AF_UNIX)
            answer.append(attempt(socket.socket(socket.AF_UNIX).connect, folder + "/s"))
    """
    assert desk.ask(source) == ["ok"] * 3

"""Who may be reached, and what is said of a refusal."""

import socket

import pytest

from support import need
from support.island import OTHER_PUBLIC, PUBLIC, allow, echo, in_thread, read_to_end

pytest_plugins = ["support.island"]
pytestmark = pytest.mark.native


def test_an_allowed_name_is_reached_and_another_is_never_looked_up(island):
    island.serve()
    island.serve(address=OTHER_PUBLIC)
    source = "answer = [talk('Allowed.test.'), talk('other.test')]"
    assert island.ask(source, *allow("allowed.test:7")) == (
        ["ping", "unknown"],
        {"other.test": "--allow-host other.test"},
    )
    assert set(island.asked) == {"allowed.test"}
    assert island.ask(source, *allow("*.test:7")) == (["ping", "ping"], {})


def test_without_rules_there_is_no_network(island):
    clients = island.serve()
    answer, denied = island.ask(f"answer = [talk('allowed.test'), talk('{PUBLIC}')]")
    assert (answer, clients, island.asked) == (["unknown", "ENETUNREACH"], [], [])
    assert denied == {"allowed.test": "--allow-host allowed.test"}


def test_a_refusal_fails_at_once_and_names_its_flag(island):
    clients = island.serve(22)
    source = f"""
        udp = socket.socket(type=socket.SOCK_DGRAM)
        try:
            udp.sendto(b"", ("{PUBLIC}", 53))
        except OSError as error:
            answer = [errno.errorcode[error.errno]]
        answer += [talk(host, 22) for host in ("allowed.test", "{PUBLIC}", "bad.allowed.test")]
    """
    flags = [*allow("allowed.test", "*.allowed.test:22"), "--deny-host", "bad.allowed.test"]
    assert island.ask(source, *flags) == (
        ["ENETUNREACH", "ECONNREFUSED", "ECONNREFUSED", "unknown"],
        {
            "allowed.test:22": "--allow-host allowed.test:22",
            f"{PUBLIC}:22": f"--allow-host {PUBLIC}:22",
            "bad.allowed.test": "remove --deny-host bad.allowed.test",
        },
    )
    assert clients == []


def test_failures_outside_look_the_same_inside_and_are_no_refusal(island):
    island.serve()
    source = "answer = [talk('missing.test'), talk('other.test'), talk('spare.test')]"
    assert island.ask(source, *allow("*.test:7")) == (["unknown", "ECONNREFUSED", "ping"], {})


def test_addresses_and_ranges(island):
    island.serve()
    others = island.serve(address=OTHER_PUBLIC)
    source = f"answer = [talk('{PUBLIC}'), talk('{OTHER_PUBLIC}'), talk('other.test')]"
    flags = [*allow("203.0.113.0/24:7", "other.test:7"), "--deny-host", OTHER_PUBLIC]
    answer, denied = island.ask(source, *flags)
    assert (answer, others) == (["ping", "ECONNREFUSED", "ECONNREFUSED"], [])
    assert denied["other.test:7"] == f"remove --deny-host {OTHER_PUBLIC}"


def test_a_name_cannot_lead_to_the_hosts_loopback_unless_that_is_allowed(island):
    clients = island.serve(address="127.0.0.1")
    island.serve(handle=lambda peer: (read_to_end(peer), peer.sendall(b"public")))
    source = "answer = [talk(name + '.test') for name in ('rebound', 'mapped', 'zero', 'mixed')]"
    answer, denied = island.ask(source, *allow("*.test:7", "0.0.0.0/0:7", "127.0.0.1:8"))
    assert (answer, clients) == (["ECONNREFUSED"] * 3 + ["public"], [])
    assert denied["rebound.test:7"] == denied["mapped.test:7"] == "--allow-host 127.0.0.1:7"

    source = "answer = [talk(host) for host in ('rebound.test', 'mapped.test', 'localhost')]"
    assert island.ask(source, *allow("*.test:7", "127.0.0.1:7")) == (["ping"] * 3, {})


def test_the_http_host_must_be_allowed(island):
    heard = []
    island.serve(80, lambda peer: (heard.append(read_to_end(peer)), peer.sendall(b"ok")))
    source = r"""
        stand_in = socket.gethostbyname("allowed.test")
        answer = [talk("allowed.test", 80, f"GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n")
                  for target, host in [("/", "allowed.test"), ("/", stand_in), ("/", "other.test"),
                                       ("http://third.test/", "allowed.test")]]
    """
    answer, denied = island.ask(source, *allow("allowed.test"))
    assert answer == ["ok", "ok", "reset", "reset"]
    assert list(denied) == ["other.test:80", "third.test:80"]
    assert len(heard) == 2
    assert island.ask(source, *allow("*.test")) == (["ok"] * 4, {})


def test_the_tls_server_name_must_be_allowed(island, desk):
    island.web()
    source = r"""
        import ssl
        def fetch(name):
            try:
                context = ssl.create_default_context()
                with context.wrap_socket(connect("allowed.test", 443), server_hostname=name) as tls:
                    tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
                    return rest(tls).split()[-1]
            except OSError:
                return "refused"
        answer = [fetch("allowed.test"), fetch("other.test")]
    """
    assert island.ask(source, *allow("https://allowed.test/simple/")) == (
        [desk.secret, "refused"],
        {"other.test:443": "--allow-host other.test"},
    )
    assert island.ask(source, *allow("*.test")) == ([desk.secret] * 2, {})


@pytest.mark.as_user
@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    "client",
    [
        "curl -sS $0",
        "curl -sS --proxy $HUTCH_PROXY $0",
        "python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read())' $0",
    ],
    ids=["curl", "curl-by-proxy", "urllib"],
)
def test_everyday_clients(island, desk, client, scheme):
    need("curl")
    island.web()
    flags = allow("allowed.test")
    assert desk.secret in desk.run("sh", "-c", client, f"{scheme}://allowed.test", flags=flags).ok()
    refused = desk.result("sh", "-c", client, f"{scheme}://other.test", flags=flags)
    assert [entry["fix"] for entry in refused["denied"]] == ["--allow-host other.test"]
    assert refused["sandbox"]["network"] == "allowlist"
    assert island.requests == [("allowed.test", "/")]


def test_a_terminal_gets_a_footer(island, desk):
    command = island.client("talk('other.test')")
    terminal = desk.terminal("run", *allow("allowed.test"), "--", *command)
    terminal.expect("--allow-host other.test")


def test_servers_inside_may_take_any_port(island):
    island.serve(8080)
    source = """
        def inside():
            with socket.create_server(("", 8080)) as server, connect("localhost", 8080) as client:
                server.accept()[0].sendall(b"inside")
                return [rest(client), talk("allowed.test", 8080)]
        held = connect("allowed.test", 8080)
        answer = inside() + inside()
        for port in 80, 443, 3128:
            socket.create_server(("", port)).close()
    """
    flags = allow("allowed.test", "allowed.test:8080")
    assert island.ask(source, *flags) == (["inside", "ping"] * 2, {})


def test_host_port_shows_one_port(island):
    island.serve(5432, address="127.0.0.1")
    others = island.serve(5433, address="127.0.0.1")
    request = "GET / HTTP/1.0\r\nHost: app.example\r\n\r\n"
    source = f"answer = [talk('localhost', port, {request!r}) for port in (5432, 5433)]"
    denied = {"127.0.0.1:5433": "--host-port 5433"}
    assert island.ask(source, "--host-port", "5432") == ([request, "ECONNREFUSED"], denied)
    assert others == []


def test_publish_shows_a_server_on_the_hosts_loopback_alone(island, desk):
    source = """
        with socket.create_server(("127.0.0.1", 3000)) as server:
            print("listening")
            peer = server.accept()[0]
            peer.sendall(rest(peer).upper().encode())
    """
    job = desk.start("run", "--publish", "8080:3000", "--", *island.client(source))
    assert job.read_line() == "listening"
    with pytest.raises(ConnectionRefusedError):
        island.connect(8080, PUBLIC)
    assert "port 8080" in desk.run("true", flags=["--publish", "8080"]).refused()

    peer = island.connect(8080)
    peer.sendall(b"hello")
    peer.shutdown(socket.SHUT_WR)
    assert read_to_end(peer) == b"HELLO"
    job.finish().ok()
    desk.run("true", flags=["--publish", "8080"]).ok()


def test_socket_passes_one_unix_socket(desk):
    paths = [desk.outside / "given", desk.outside / "other"]
    for path in paths:
        listener = desk.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        path.chmod(0o600)
        listener.listen()
        desk.cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        in_thread(lambda server: echo(server.accept()[0]), listener)
    source = """
        import socket
        answer = [attempt(socket.socket(socket.AF_UNIX).connect, path) for path in paths]
    """
    assert desk.ask(source, {"paths": paths}, flags=["--socket", paths[0]]) == ["ok", "ENOENT"]
    assert "not a Unix socket" in desk.run("true", flags=["--socket", desk.outside]).refused()


@pytest.mark.as_user
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--net host --allow-host example.com", "leave out --net host"),
        ("--net host --deny-host example.com", "leave out --net host"),
        ("--net host --host-port 80", "leave out --net host"),
        ("--allow-host *.*", "--allow-host: *.*"),
        ("--deny-host example.com:http", "1 to 65535"),
        ("--host-port 0", "1 to 65535"),
        ("--publish 80:81:82", "HOSTPORT:PORT"),
        ("--publish 8080:1 --publish 8080:2", "twice"),
        ("--publish 8080 --host-port 8080", "already leads to the host"),
        (" ".join(f"--host-port {port}" for port in range(1, 130)), "at most 128"),
    ],
    ids=range(10),
)
def test_bad_rules_are_refused(desk, flags, words):
    assert words in desk.run("true", flags=flags.split()).refused()


@pytest.mark.as_user
def test_explain_gives_the_verdict_without_a_look_up(island, desk):
    flags = [*allow("*.allowed.test"), "--deny-host", "bad.allowed.test", "--host-port", "5432"]
    hosts = ["https://A.allowed.test/x", "a.allowed.test:22", "bad.allowed.test", "localhost:5432"]
    hosts += ["HTTP://a.allowed.test"]
    verdicts = desk.hutch("explain", *flags, "--format", "json", *hosts).json["hosts"]
    assert [(each["host"], each["allowed"], each["fix"]) for each in verdicts] == [
        ("a.allowed.test:443", True, None),
        ("a.allowed.test:22", False, "--allow-host a.allowed.test:22"),
        ("bad.allowed.test:443", False, "remove --deny-host bad.allowed.test"),
        ("localhost:5432", True, None),
        ("a.allowed.test:80", True, None),
    ]
    assert island.asked == []

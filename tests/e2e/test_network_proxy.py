"""Our proxy for the programs inside, and the host's own proxy for the way out."""

import base64

import pytest

from support import need
from support.island import OTHER_PUBLIC, PUBLIC, allow, echo, read_to_end

pytest_plugins = ["support.island"]
pytestmark = [pytest.mark.native, pytest.mark.as_user]

ESTABLISHED = "HTTP/1.1 200 Connection established\r\n\r\n"
PROXY = "http://me:p%40ss@rebound.test:3128"
CREDENTIALS = f"Proxy-Authorization: Basic {base64.b64encode(b'me:p@ss').decode()}\r\n"


def through_proxy(island, requests, *flags):
    return island.ask(f"answer = [proxy(text) for text in {requests!r}]", *flags)


def test_connect_follows_the_rules(island):
    island.serve()
    local = island.serve(address="127.0.0.1")
    targets = ["allowed.test", "other.example", "rebound.test", "0x7f.1", "2130706433"]
    targets += ["[::ffff:7f00:1]", "localhost", "missing.test"]
    requests = [f"CONNECT {target}:7 HTTP/1.1\r\n\r\nearly" for target in targets]
    replies, denied = through_proxy(island, requests, *allow("*.test:7"))
    assert replies[0] == ESTABLISHED + "early"
    assert [reply.split()[1] for reply in replies[1:]] == ["403"] * 6 + ["502"]
    assert "--allow-host other.example:7" in replies[1]
    assert list(denied) == ["other.example:7", "rebound.test:7", "127.0.0.1:7", "localhost:7"]
    assert local == []
    assert set(island.asked) == {"allowed.test", "rebound.test", "missing.test"}


def test_a_tunnel_is_watched_like_any_connection(island):
    island.serve()
    request = "CONNECT allowed.test:7 HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n"
    assert through_proxy(island, [request], *allow("allowed.test:7")) == (
        ["reset"],
        {"other.test:7": "--allow-host other.test:7"},
    )


def test_a_plain_request_goes_on_alone_with_the_host_that_was_judged(island):
    island.serve(80)
    request = (
        "POST http://Allowed.test?q HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: x\r\n"
        "Content-Length: 4\r\n\r\nbodyGET http://other.test/ HTTP/1.1\r\n\r\n"
    )
    (sent,), _ = through_proxy(island, [request], *allow("allowed.test"))
    assert sent == (
        "POST /?q HTTP/1.1\r\nHost: allowed.test\r\nContent-Length: 4\r\n"
        "Connection: close\r\n\r\nbody"
    )


def test_bad_requests_get_an_answer(island):
    requests = [
        "GET / HTTP/1.1\r\n\r\n",
        "GET https://allowed.test/ HTTP/1.1\r\n\r\n",
        "CONNECT allowed.test HTTP/1.1\r\n\r\n",
        "GET http://allowed.test/ HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        "GET http://allowed.test/ HTTP/1.1\r\nA: " + "a" * 40000,
        "\5\1\0",
    ]
    replies, _ = through_proxy(island, requests, *allow("allowed.test"))
    assert [reply.split()[1] for reply in replies] == ["400"] * len(requests)


@pytest.fixture
def company_proxy(island):
    """It stands in for every server itself. Gives the list of what it was asked."""
    asked = []

    def handle(peer):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
            head += byte
        asked.append(head.decode())
        if b"banned" in head:
            peer.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        elif head.startswith(b"CONNECT"):
            peer.sendall(b"HTTP/1.0 200 OK\r\n\r\nbanner ")
            echo(peer)
        else:
            peer.sendall(b"got " + read_to_end(peer))

    island.serve(3128, handle, "127.0.0.1")
    return asked


def test_the_hosts_proxy_carries_what_is_allowed(island, company_proxy):
    island.serve(address=OTHER_PUBLIC)
    source = """
        hosts = "missing.test", "other.test", "banned.test", "rebound.test", "refused.example"
        answer = [talk(host) for host in hosts] + [os.environ.get("HTTPS_PROXY")]
    """
    env = {"HTTPS_PROXY": PROXY, "NO_PROXY": "example.org, .other.test"}
    answer, denied = island.ask(source, *allow("*.test:7"), env=env)
    assert answer == ["banner ping", "ping", "ECONNREFUSED", "ECONNREFUSED", "unknown", None]
    assert company_proxy[0] == (
        f"CONNECT missing.test:7 HTTP/1.1\r\nHost: missing.test:7\r\n{CREDENTIALS}\r\n"
    )
    assert len(company_proxy) == 2
    assert "proxy answered 403" in denied["banned.test:7"]


def test_the_hosts_proxy_is_used_where_its_resolver_never_answers(island, company_proxy):
    source = "answer = [talk('silent.test') for _ in range(3)]"
    env = {"HTTPS_PROXY": PROXY}
    assert island.ask(source, *allow("silent.test:7"), env=env) == (["banner ping"] * 3, {})


def test_the_hosts_proxy_gets_one_plain_request_and_no_second(island, company_proxy):
    first = "PUT /a HTTP/1.1\r\nHost: allowed.test\r\nContent-Length: 2\r\n\r\nab"
    second = "GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n"
    source = f"answer = [talk('allowed.test', 80, text) for text in {[first + second, second]!r}]"
    answer, denied = island.ask(source, *allow("allowed.test"), env={"http_proxy": PROXY})
    assert (answer, list(denied)) == (["got ab", "reset"], ["other.test:80"])
    assert company_proxy == [
        "PUT http://allowed.test/a HTTP/1.1\r\nHost: allowed.test\r\nContent-Length: 2\r\n"
        f"{CREDENTIALS}Connection: close\r\n\r\n"
    ]


@pytest.mark.parametrize("method", ["TRACE", "trace"])
def test_a_request_that_the_hosts_proxy_would_echo_carries_no_password(
    island, company_proxy, method
):
    request = f"{method} / HTTP/1.1\r\nHost: allowed.test\r\nMax-Forwards: 0\r\n"
    source = f"answer = talk('allowed.test', 80, {request!r} + '\\r\\n')"
    answer, _ = island.ask(source, *allow("allowed.test"), env={"all_proxy": PROXY})
    assert answer == f"banner {request.replace(method, method.upper())}Connection: close\r\n\r\n"
    assert [head.split()[0] for head in company_proxy] == ["CONNECT"]


def test_a_proxy_that_cannot_be_used_is_never_gone_around(desk):
    env = {"HTTPS_PROXY": f"socks5://me:{desk.secret}@proxy.example:1080"}
    said = desk.run("true", flags=allow("example.com"), env=env).refused()
    assert "HTTPS_PROXY" in said
    assert desk.secret not in said


def test_the_callers_certificates_come_along(desk):
    bundle = desk.write(desk.outside / "company.pem")
    script, env = 'cat "$NODE_EXTRA_CA_CERTS"', {"NODE_EXTRA_CA_CERTS": str(bundle)}
    assert desk.sh(script, flags=allow("example.com"), env=env).ok() == desk.secret
    assert desk.sh(script, env=env).code != 0

    # A link in the project could have been planted by an earlier run.
    (desk.project / "ca.pem").symlink_to(bundle)
    env = {"NODE_EXTRA_CA_CERTS": str(desk.project / "ca.pem")}
    assert desk.run("cat", bundle, flags=allow("example.com"), env=env).code == 1


@pytest.mark.parametrize("backend", ["bwrap", "landlock"])
def test_a_backend_that_cannot_route_goes_by_the_proxy(island, desk, backend):
    need("curl", "bwrap")
    island.web()
    island.serve(5432, address="127.0.0.1")
    flags = ["--backend", backend, *allow("allowed.test"), "--host-port", "5432"]
    source = f"""
        import subprocess
        answer = [subprocess.getoutput("curl -sf https://" + name + ".test")
                  for name in ("allowed", "other")]
        answer += [talk("127.0.0.1", 5432), talk("{PUBLIC}", 80) in ("EACCES", "ENETUNREACH")]
    """
    assert island.ask(source, *flags) == (
        [desk.secret, "", "ping", True],
        {"other.test:443": "--allow-host other.test"},
    )
    assert "native" in desk.run("true", flags=[*flags, "--publish", "8080"]).refused()

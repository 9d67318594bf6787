"""--allow-http and --deny-http, `--allow-host '*'`, and servers on IPv6."""

import shlex

import pytest

from support.island import PUBLIC, allow
from support.workspace import Workspace

pytest_plugins = ["support.island", "support.api"]
pytestmark = pytest.mark.as_user

READ = ("--allow-http", "GET *")


def statuses(api, requests, *flags, port=443):
    """Sends each "METHOD PATH" on one connection."""
    source = f"""
        via = link(port={port})
        answer = [fetch(*reversed(request.split()), via=via)[0] for request in {requests!r}]
    """
    return api.ask(source, *flags)


def test_get_alone_is_a_web_that_cannot_be_posted_to(api, desk):
    script = "curl -sS -w '%{http_code}\n' $1 https://allowed.test/a http://allowed.test/a"
    assert desk.sh(script, "-XGET", flags=READ).ok().split() == ["200", "200"]
    result = desk.result("sh", "-c", script, "sh", "-dx", flags=READ)
    fix = "--allow-http 'POST allowed.test/a'"
    assert result["denied"] == [{"kind": "http", "target": "POST allowed.test/a", "fix": fix}]
    assert result["stdout"].count(f"fix: {fix}\n403") == 2
    assert api.requests == ["GET /a"] * 2
    assert desk.sh(script, "-dx", flags=[*READ, *shlex.split(fix)]).ok().split() == ["200", "200"]


def test_a_loopback_port_is_judged_or_the_backend_refuses(api, desk):
    flags = ["--host-port", "8080", "--deny-http", "DELETE localhost/*"]
    script = "for m in GET DELETE; do curl -so out -w '%{http_code} ' -X $m localhost:8080; done"
    done = desk.sh(script, flags=flags)
    if desk.backend == "landlock":
        assert "native or bwrap" in done.refused()
    else:
        assert (done.ok(), api.requests) == ("200 403 ", ["GET /"])


@pytest.mark.native
@pytest.mark.parametrize("port", [443, 80])
def test_every_request_of_a_connection_is_judged(api, port):
    requests = [
        "GET /docs/a",
        "POST /docs/a",
        "HEAD /docs/b?/x",
        "GET /admin",
        "GET /docs/private/a",
    ]
    requests += ["GET /docs/../admin", "GET /docs/%2e%2e/admin", "GET /docs/..%2fadmin"]
    requests += ["GET /docs//%70rivate/a", "GET /admin/../docs/./c"]
    flags = ["--allow-http", "GET allowed.test/docs/*", "--deny-http", "* */docs/private/*"]
    answer, denied = statuses(api, requests, *flags, *allow("allowed.test"), port=port)
    assert answer == [200, 403, 200] + [403] * 6 + [200]
    assert api.requests == ["GET /docs/a", "HEAD /docs/b?/x", "GET /docs/c"]
    assert denied["GET allowed.test/docs/private/a"] == "remove --deny-http '* */docs/private/*'"


@pytest.mark.native
def test_a_host_that_is_named_more_closely_stays_open(api):
    hosts = "allowed.test", "other.test"
    source = f"answer = [fetch('/', 'POST', via=link(host))[0] for host in {hosts}]"
    assert api.ask(source, *READ, "--secret", "TOKEN@allowed.test")[0] == [200, 403]
    assert api.ask(source, *READ, *allow("*"))[0] == [403, 403]


@pytest.mark.native
def test_a_get_cannot_carry_a_post(api):
    source = """
        via, upgrade = link(), {"Connection": "Upgrade"}
        answer = [fetch("/", "GET", "POST / HTTP/1.1", via=via)[0],
                  fetch(headers={"X-HTTP-Method-Override": "DELETE"}, via=via)[0],
                  fetch("/socket", headers=upgrade | {"Upgrade": "websocket"}, via=via)[0],
                  fetch(headers=upgrade | {"Upgrade": "h2c"}, via=via)[0]]
    """
    answer, denied = api.ask(source, *READ)
    assert answer == [403, 403, 403, 200]
    assert [target.split()[0] for target in denied] == ["POST", "DELETE", "WEBSOCKET"]
    assert [request.headers["Upgrade"] for request in api.seen] == [None]


@pytest.mark.native
def test_another_host_and_ambiguous_framing_are_refused(api):
    start, end = "POST / HTTP/1.1\r\nHost: allowed.test\r\n", "Connection: close\r\n\r\n0\r\n\r\n"
    chunked = "Transfer-Encoding: chunked\r\n"
    cases = {
        start + chunked: "200",
        "GET / HTTP/1.1\r\nHost: other.test\r\n": "403",
        "GET / HTTP/1.1\r\nHost: allowed.test:444\r\n": "403",
        "GET https://other.test/ HTTP/1.1\r\nHost: allowed.test\r\n": "403",
        start + "Host: other.test\r\n": "403",
        start + "Content-Length: 5\r\n" + chunked: "400",
        start + chunked + "Content-Length: 5\r\n": "400",
        start + "Content-Length: 5\r\nContent-Length: 0\r\n": "400",
        start + "Content-Length: +5\r\n": "400",
        start + "Transfer-Encoding: gzip, chunked\r\n": "400",
        start + "Transfer-Encoding : chunked\r\n": "400",
        start + "A: b\r\n " + chunked: "400",
        start + "A: b\r" + chunked: "400",
        start.replace("1.1", "1.0") + chunked: "400",
        start + "A: " + "a" * 40000 + "\r\n": "400",
        "GET /%00 HTTP/1.1\r\n": "400",
        "CONNECT other.test:443 HTTP/1.1\r\n": "400",
    }
    source = f"""
        answer = [raw(head + {end!r}).split()[1] for head in {list(cases)!r}]
        try:
            secure(name="other.test")
        except ssl.SSLError:
            answer.append("no handshake")
    """
    answer, denied = api.ask(source, "--allow-http", "* *")
    assert answer == [*cases.values(), "no handshake"]
    assert (api.requests, list(denied)) == (["POST /"], ["allowed.test:443"])


@pytest.mark.native
def test_pipelined_requests_are_answered_in_order(api):
    head = "{} HTTP/1.1\r\nHost: allowed.test\r\n{}\r\n"
    text = (
        head.format("GET /1", "") + head.format("PUT /2", "Content-Length: 9\r\n") + "GET /4 \r\n"
    )
    text += head.format("GET /3", "Connection: close\r\n")
    replies, _ = api.ask(f"answer = raw({text!r})", *READ)
    assert [reply[:3] for reply in replies.split("HTTP/1.1 ")[1:]] == ["200", "403", "200"]
    assert api.requests == ["GET /1", "GET /3"]


@pytest.mark.native
def test_the_rules_are_not_evaded_by_another_name_or_protocol(api, island):
    island.serve()
    source = f"""
        post = "POST / HTTP/1.1\\r\\nHost: %s\\r\\n\\r\\n"
        answer = [talk({PUBLIC!r}, 80, post % "allowed.test"),
                  talk("rebound.test", 8080, post % "rebound.test"),
                  talk("allowed.test", 7, "SSH-2.0\\r\\n").split()[1], talk("any.test")]
    """
    flags = [
        *allow("*:*"),
        "--deny-http",
        "POST allowed.test",
        "--allow-http",
        "GET 127.0.0.1:8080",
    ]
    answer, denied = api.ask(source, *flags)
    assert answer == ["reset", "ECONNREFUSED", "400", "ping"]
    assert list(denied) == ["allowed.test:80", "rebound.test:8080", "allowed.test:7"]
    assert api.requests == []


@pytest.mark.native
def test_a_star_is_every_public_address_and_no_other(island):
    island.serve()
    local = island.serve(address="127.0.0.1")
    hosts = ["any.test", PUBLIC, "rebound.test", "mapped.test", "zero.test", "denied.test"]
    source = f"answer = [talk(host) for host in {hosts!r}] + [talk('any.test', 8)]"
    answer, _ = island.ask(source, *allow("*:7"), "--deny-host", "denied.test")
    assert answer == ["ping", "ping", *["ECONNREFUSED"] * 3, "unknown", "ECONNREFUSED"]
    assert local == []


def test_a_server_on_ipv6_is_reached_by_name_and_by_address(api, desk):
    curl = 'curl -sS -H "Authorization: $TOKEN" "$@"'
    desk.sh(curl, "https://six.test/", flags=allow("*")).ok()
    desk.sh(curl, "https://six.test/", flags=["--secret", "TOKEN@six.test"]).ok()
    flags = ["--secret", "TOKEN@[2001:db8::10]"]
    desk.sh(f'{curl} --proxy "$HUTCH_PROXY"', "https://[2001:db8::10]/", flags=flags).ok()
    assert api.keys == ["", api.key, api.key]


def test_explain_judges_a_request(desk):
    subjects = [
        "GET https://example.com/a?b",
        "POST example.com/a",
        "GET example.com/x/../key",
        "GET 10.0.0.1/",
    ]
    answer = desk.hutch("explain", "--json", *READ, "--deny-http", "* */key", *subjects).json
    assert [(each["host"], each["fix"]) for each in answer["hosts"]] == [
        ("GET example.com/a", None),
        ("POST example.com/a", "--allow-http 'POST example.com/a'"),
        ("GET example.com/key", "remove --deny-http '* */key'"),
        ("GET 10.0.0.1/", "--allow-host 10.0.0.1"),
    ]


@pytest.mark.native
def test_a_workspaces_rules_for_requests_change_while_it_runs(api, desk):
    workspace = Workspace.made(desk, "--allow-http", "GET allowed.test")

    def post(host):
        return workspace.sh(f"curl -so /dev/null -w '%{{http_code}}' -d x https://{host}/a").out

    assert post("allowed.test") == "403"
    workspace.hutch("allow", "POST allowed.test/a").ok()
    assert post("allowed.test") == "200"
    assert "--allow-http 'POST allowed.test/a'" in workspace.hutch("allow").ok()
    workspace.hutch("allow", "--remove", "POST allowed.test/a").ok()
    assert post("allowed.test") == "403"
    assert "hutch stop" in workspace.hutch("allow", "POST other.test").err
    workspace.hutch("stop").ok()
    workspace.hutch("allow", "POST other.test").ok()
    assert post("other.test") == "200"

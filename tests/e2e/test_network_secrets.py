"""--secret: the server gets the key, and the sandbox never does."""

import base64
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from support import PATIENCE, PYTHON, REPOSITORY, descendants, is_running, proc_text, wait_until
from support.host import SANITIZER_FLAGS
from support.island import allow
from support.mcp import Client
from support.serve import Server
from support.workspace import Workspace

pytest_plugins = ["support.island", "support.api"]

SECRET = ("--secret", "TOKEN@allowed.test")
CURL = 'curl -sS -H "Authorization: Bearer $TOKEN" https://allowed.test/'


def routed(test):
    """For a client that knows of no proxy."""
    return pytest.mark.native(pytest.mark.as_user(test))


def policy_with(desk, **source):
    entry = {"name": "TOKEN", "host": "allowed.test"} | source
    return ["--policy", desk.write(desk.outside / "policy.json", json.dumps({"secret": [entry]}))]


def test_the_server_gets_the_key_and_the_command_a_placeholder(api, desk):
    placeholder, echo = desk.sh(f'echo "$TOKEN"; {CURL}', flags=SECRET).ok().splitlines()
    assert api.keys == [api.key]
    assert re.fullmatch(r"ghp_[A-Za-z0-9]{36}", placeholder)
    assert placeholder != api.key
    assert echo == f"Bearer {placeholder}"
    assert desk.sh('echo "$TOKEN"', flags=SECRET).ok().strip() != placeholder


SEARCH = """
    import glob, stat
    needle = input()[::-1].encode()
    pids = ["[0-9]*"] if has_own_proc else ["self", os.getppid()]
    paths = [path for pid in pids for name in ("environ", "cmdline")
             for path in glob.glob(f"/proc/{pid}/{name}")]
    for top in tops + [os.environ["HOME"], os.path.dirname(os.environ["SSL_CERT_FILE"])]:
        paths += [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
    answer = []
    for path in paths:
        try:
            if stat.S_ISREG(os.lstat(path).st_mode) and needle in open(path, "rb").read():
                answer.append(path)
        except OSError:
            pass
"""


def test_nothing_readable_inside_has_the_key(api, desk):
    has_own_proc = desk.backend != "landlock"
    tops = ["/tmp", "/run", "/dev/shm", "/etc/ssl"] if has_own_proc else []
    values = {"tops": [desk.project, *tops], "has_own_proc": has_own_proc}
    options = {"input": api.key[::-1] + "\n", "env": {"COPY": f"x{api.key}y"}}
    assert (
        desk.ask(SEARCH, values, flags=[*SECRET, "--env", "TOKEN", "--env", "COPY"], **options)
        == []
    )
    assert desk.ask(SEARCH, values, flags=[*allow("allowed.test"), "--env", "TOKEN"], **options)


@pytest.mark.native
@pytest.mark.as_root
@pytest.mark.skipif(bool(SANITIZER_FLAGS), reason="the sanitizer copies the environment")
def test_neither_the_init_nor_the_broker_has_the_key_in_its_memory(api):
    job = api.start("print(fetch()[0]); input()", *SECRET)
    assert job.read_line() == "200"

    def holds_key(pid):
        with open(f"/proc/{pid}/mem", "rb", 0) as memory:
            for start, end in re.findall(r"^(\w+)-(\w+) rw", proc_text(pid, "maps"), re.M):
                size = int(end, 16) - int(start, 16)
                if size < 1 << 26 and api.key.encode() in os.pread(
                    memory.fileno(), size, int(start, 16)
                ):
                    return True
        return False

    relay = relay_beneath(job.pid)
    own_network = os.readlink(f"/proc/{relay}/ns/net")
    inside = [
        pid for pid in descendants(job.pid) if os.readlink(f"/proc/{pid}/ns/net") != own_network
    ]
    assert len(inside) == 3
    assert holds_key(relay)
    assert [proc_text(pid, "cmdline") for pid in inside if holds_key(pid)] == []


@routed
def test_the_key_goes_to_its_host_alone_and_never_in_the_clear(api):
    source = """
        places = ("other.test",), ("allowed.test", 80), ("localhost", 8080), ("allowed.test",)
        answer = token, [fetch(via=link(*place))[0] for place in places]
    """
    flags = [*SECRET, "--secret", "TOKEN@localhost:8080", "--allow-http", "GET other.test"]
    (placeholder, statuses), _ = api.ask(source, *flags)
    assert statuses == [200] * 4
    assert api.keys == [placeholder, placeholder, api.key, api.key]


@routed
def test_only_headers_are_rewritten(api):
    source = "answer = token, fetch('/?' + token, 'POST', token, {'X-Key': f'a {token} b {token}'})"
    (placeholder, _), _ = api.ask(source, *SECRET)
    (request,) = api.seen
    assert request.headers["X-Key"] == f"a {api.key} b {api.key}"
    assert (request.path, request.body) == (f"/?{placeholder}", placeholder.encode())


@routed
@pytest.mark.parametrize("key", ["ghp_" + "aB3" * 12, "short/key+"], ids=["long", "short"])
def test_an_echo_comes_back_as_the_placeholder(api, key):
    source = """
        import base64
        via = link()
        answer = [fetch(path, via=via)[1] for path in ("/", "/bytewise", "/gzip", "/unframed")]
        basic = "Basic " + base64.b64encode(f"me:{token}".encode()).decode()
        assert fetch(headers={"Authorization": basic})[1] == basic
        via.request("HEAD", "/", headers=bearer)
        answer = token, answer + [via.getresponse().headers["X-Key"]], fetch("/base64")[1]
    """
    (placeholder, echoes, encoded), _ = api.ask(source, *SECRET, env={"TOKEN": key})
    assert echoes == [f"Bearer {placeholder}"] * 5
    assert base64.b64decode(api.keys[4]).decode() == f"me:{key}"
    assert base64.b64encode(f"...Bearer {key}".encode()).decode()[16:24] not in encoded


@routed
def test_a_reply_that_cannot_be_searched_is_withheld(api):
    source = "answer = fetch('/brotli', headers=bearer | {'Accept-Encoding': 'br, gzip'})"
    (status, text), denied = api.ask(source, *SECRET)
    assert (status, list(denied)) == (502, ["allowed.test:443"])
    assert api.key not in text
    assert api.seen[0].headers["Accept-Encoding"] == "gzip"


@routed
def test_the_server_is_verified_before_it_gets_the_key(api):
    source = "answer = fetch(via=link(%r))"
    for host, env in ("allowed.test", {"SSL_CERT_FILE": None}), ("uncertified.test", {}):
        (status, text), denied = api.ask(source % host, "--secret", f"TOKEN@{host}", env=env)
        assert status == 502
        assert "certificate" in text
        assert "SSL_CERT_FILE" in denied[f"{host}:443"]
    assert api.seen == []


@routed
def test_the_authority_is_limited_to_the_host_and_others_are_not_intercepted(api, desk):
    source = """
        hosts = "allowed.test", "other.test"
        issuers = [dict(*secure(host).getpeercert()["issuer"])["commonName"] for host in hosts]
        answer = issuers, open(os.environ["NODE_EXTRA_CA_CERTS"]).read()
    """
    (issuers, trusted), _ = api.ask(source, *SECRET, *allow("other.test"))
    assert [issuer.split()[0] for issuer in issuers] == ["hutch", "island"]
    own = trusted[trusted.rindex("-----BEGIN") :]
    command = ["openssl", "x509", "-noout", "-ext", "nameConstraints"]
    limits = subprocess.check_output(command, input=own, text=True).split()
    assert " ".join(limits[3:7]) == "critical Permitted: DNS:allowed.test Excluded:"
    # A program that is started without the variables finds it among the system's.
    script = 'env -i curl -sS -H "Authorization: $TOKEN" https://allowed.test/'
    desk.sh(script, flags=SECRET).ok()
    assert api.keys == [api.key]


@routed
def test_one_connection_carries_many_requests_and_large_bodies(api):
    source = """
        via, piece = link(), bytes(range(256)) * 4096
        answer = [fetch("/digest", "PUT", piece * 16, via=via)[1],
                  fetch("/digest", "PUT", iter([piece] * 16), via=via)[1],
                  fetch("/digest", "PUT", b"", bearer | {"Expect": "100-continue"}, via)[0],
                  fetch("/large", via=via)[1] == "ghp_ " * (4 << 20)]
    """
    digest = hashlib.sha256(bytes(range(256)) * 4096 * 16).hexdigest()
    assert api.ask(source, *SECRET) == ([digest, digest, 200, True], {})
    assert (api.keys, len(api.connections)) == ([api.key] * 4, 1)


@routed
def test_a_reply_streams_and_ends_as_the_server_or_the_client_ends_it(api):
    source = """
        via = link()
        via.request("GET", "/events")
        reply = via.getresponse()
        print(reply.readline().decode().strip())
        print(reply.read().decode().strip())
        try:
            print(fetch("/short"))
        except (ConnectionError, ssl.SSLError, http.client.IncompleteRead):
            print("cut short")
        with secure() as peer:
            peer.sendall(b"GET /endless HTTP/1.1\\r\\nHost: allowed.test\\r\\n\\r\\n")
            peer.recv(1)
        input()
    """
    job = api.start(source, *SECRET)
    assert job.read_line() == "data: first"
    api.go_on.put(None)
    assert [job.read_line(), job.read_line()] == ["data: second", "cut short"]
    assert api.go_on.get(timeout=PATIENCE) == "the client has gone"


@routed
def test_a_websocket_works_and_is_scrubbed(api):
    source = r"""
        peer = secure().makefile("rwb", 0)
        peer.write(f"GET /socket HTTP/1.1\r\nHost: allowed.test\r\nAuthorization: {token}\r\n"
                   "Sec-WebSocket-Extensions: permessage-deflate\r\n"
                   "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n".encode())
        status = peer.readline().split()[1].decode()
        while peer.readline().strip():
            pass
        take = lambda count: b"".join(peer.read(1) for _ in range(count))
        frame = lambda: take(take(2)[1]).decode()
        greeting = frame()
        peer.write(b"\x81\x84\0\0\0\0ping")  # it ends as the key starts, and must not be held back
        answer = status, greeting == token, frame()
    """
    assert api.ask(source, *SECRET) == (["101", True, "ping"], {})
    assert api.keys == [api.key]
    assert "Sec-WebSocket-Extensions" not in api.seen[0].headers


@routed
def test_a_client_that_needs_http2_is_told_why_not(api):
    source = """
        answer = [secure(protocols=["h2", "http/1.1"]).selected_alpn_protocol()]
        try:
            secure(protocols=["h2"])
        except ssl.SSLError:
            answer.append("refused")
    """
    answer, denied = api.ask(source, *SECRET)
    assert answer == ["http/1.1", "refused"]
    assert "HTTP/2" in denied["allowed.test:443"]


@routed
def test_the_key_passes_a_company_proxy_inside_tls(api, island):
    heads = []

    def tunnel(peer):
        heads.append(peer.recv(4096).decode())
        if heads[-1].startswith("CONNECT"):
            peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            api.serve_secure(peer)
        else:
            peer.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")

    island.serve(3128, tunnel, "127.0.0.1")
    source = "answer = fetch()[0], fetch(via=link(port=80))[0]"
    env = {"all_proxy": "http://me:word@127.0.0.1:3128"}
    env["http_proxy"] = env["all_proxy"]
    assert api.ask(source, *SECRET, env=env) == ([200, 204], {})
    assert api.keys == [api.key]
    assert [head.split()[1] for head in heads] == ["allowed.test:443", "http://allowed.test/"]
    assert all("Proxy-Authorization" in head and api.key not in head for head in heads)


@pytest.mark.as_user
def test_a_file_is_hidden_and_read_as_an_editor_saved_it(api, desk):
    file = desk.write("token.txt", f"{api.key}\r\n".encode("utf-16"))
    flags = policy_with(desk, file=str(file))
    if desk.backend == "landlock":
        assert "token.txt" in desk.run("true", flags=flags).refused()
        return
    assert desk.sh(f"{CURL}; cat token.txt", flags=flags, env={"TOKEN": None}).code == 1
    assert api.keys == [api.key]
    assert "token.txt" in desk.run("true", flags=[*flags, "--read", file]).refused()


@routed
@pytest.mark.parametrize(("path", "expires"), [("/", "1s"), ("/unauthorized", "1d")])
def test_a_command_is_asked_again_when_its_value_expires(api, desk, path, expires):
    file = desk.write(desk.outside / "token", "first-value-of-the-key")
    flags = policy_with(desk, command=f"cat {file}", expires=expires)
    job = api.start(f"while input():\n    print(*fetch({path!r}))", *flags)

    def request():
        job.send_line("again")
        return job.read_line()

    assert "value" not in request()
    file.with_name("next").write_text("second-and-longer-value-of-the-key")
    file.with_name("next").rename(file)
    wait_until(lambda: "value" not in request() and api.keys[-1].startswith("second"))
    assert api.keys[0] == "first-value-of-the-key"
    file.unlink()
    wait_until(lambda: request().startswith("502"))


@pytest.mark.as_user
def test_a_command_is_nothing_that_the_sandbox_could_have_written(api, desk):
    planted = desk.write("bin/cat", f"#!/bin/sh\ntouch {desk.outside}/ran; echo planted-key", 0o755)
    file = desk.write(desk.outside / "token", api.key)
    env = {"PATH": f"{planted.parent}:bin:{desk.env['PATH']}"}
    desk.sh(CURL, flags=policy_with(desk, command=f"cat {file}"), env=env).ok()
    assert (
        "can change" in desk.run("true", flags=policy_with(desk, command=f"sh {planted}")).refused()
    )
    assert api.keys == [api.key]
    assert not (desk.outside / "ran").exists()


@pytest.mark.as_user
def test_mistakes_are_refused_without_quoting_the_value(desk):
    key = desk.env["TOKEN"] = "ghp_" + desk.secret + "x" * 11
    lines = desk.write(desk.outside / "lines", f"# mine\n{key}\n")
    setting = desk.write(desk.outside / "setting", f"TOKEN={key}\n")
    cases = [
        (["--secret", "UNSET@example.com"], "UNSET is not set"),
        (["--secret", f"{key}@example.com"], "no $ and no value"),
        (["--secret", f"TOKEN={key}"], "no $ and no value"),
        (["--secret", "TOKEN@*"], "name the host"),
        (["--secret", "TOKEN@localhost"], "needs a port"),
        ([*SECRET, "--env", f"TOKEN={key}"], "contradict"),
        ([*SECRET, "--net", "host"], "--net host"),
        ({"file": str(lines)}, "more than one line"),
        ({"file": str(setting)}, "TOKEN="),
        ({"file": "missing"}, "outside/missing"),
        ({"command": "echo $TOKEN; exit 3"}, "status 3"),
        ({"command": "yes $TOKEN | head -c 99999"}, "printed more than"),
        ({"command": "echo abc"}, "from 6 to"),
        ({"command": "true", "file": "a"}, "only one of"),
        ({"value": key}, "unknown key"),
    ]
    for given, cause in cases:
        flags = policy_with(desk, **given) if isinstance(given, dict) else given
        said = desk.run("true", flags=flags).refused()
        assert cause in said
        assert desk.secret not in said


@pytest.mark.as_user
def test_explain_runs_no_command_and_shows_no_value(desk):
    flags = policy_with(desk, command=f"touch {desk.outside}/ran")
    flags += ["--secret", "OTHER@example.com:8443"]
    done = desk.hutch("explain", "--json", *flags, env={"OTHER": desk.secret})
    assert done.json["network_rules"]["secret"] == ["TOKEN@allowed.test", "OTHER@example.com:8443"]
    assert desk.secret not in done.out
    assert not (desk.outside / "ran").exists()


def relay_beneath(pid):
    return next(
        each for each in descendants(pid) if proc_text(each, "cmdline") == "hutch-relay-tls\0"
    )


@routed
def test_a_relay_that_is_replaced_has_the_same_authority(api):
    job = api.start("print(fetch()[0]); input(); print(fetch()[0])", *SECRET)
    assert job.read_line() == "200"
    relay = relay_beneath(job.pid)
    os.kill(relay, signal.SIGKILL)
    wait_until(lambda: not is_running(relay), "its end")
    assert job.finish(b"\n").ok().split() == ["200"]
    assert api.keys == [api.key] * 2


@routed
def test_a_workspace_stores_only_the_source(api, desk):
    """Neither the name nor the value looks like a credential."""
    flags = policy_with(desk, variable="COLOUR")
    assert "COLOUR is not set" in desk.hutch("create", "w", *flags).refused()
    desk.env |= {"COLOUR": "plain-first-colour", "TOKEN": None}
    workspace = Workspace.made(desk, *flags, "--env", "COLOUR")
    placeholder = workspace.sh(CURL, env={"COLOUR": None}).ok()
    passed = workspace.sh('echo "Bearer $TOKEN"', flags=["--env", "TOK*"], env={"TOKEN": "real"})
    assert passed.ok().strip() == placeholder
    workspace.hutch("stop").ok()
    assert "COLOUR is not set" in workspace.sh("true", env={"COLOUR": None}).refused()
    assert workspace.sh(CURL, env={"COLOUR": "plain-other-colour"}).ok() == placeholder
    assert api.keys == ["plain-first-colour", "plain-other-colour"]
    files = [path for path in desk.state.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if b"-colour" in path.read_bytes()] == []


@routed
def test_a_model_is_told_of_the_secret_and_can_use_it(api, desk):
    client = Client(desk, *SECRET)
    assert "Bearer ghp_" in client.text("shell", command=CURL)
    assert api.keys == [api.key]
    desk.hutch("create", "w", *SECRET).ok()
    assert "TOKEN@allowed.test" in desk.hutch("instructions", "w").ok()


@pytest.mark.as_user
def test_a_servers_client_gets_the_placeholder_and_can_add_no_secret(desk):
    desk.env["TOKEN"] = desk.secret
    server = Server(desk, *SECRET)
    shown = server.run("printenv", "TOKEN")["stdout"].strip()
    assert (len(shown), shown == desk.secret) == (len(desk.secret), False)
    for key, value in ("secret", "TOKEN@example.com"), ("allow_http", "GET *"):
        assert (
            server.post("/v1/run", {"command": ["true"], key: [value]}).error(403)["code"]
            == "ceiling"
        )


@routed
def test_the_python_package_takes_secrets_and_rules(api, desk):
    shutil.copytree(REPOSITORY / "python/hutch", desk.outside / "hutch")
    file = desk.write(desk.outside / "token", api.key)
    source = f"""if True:
        import hutch, pathlib
        secret = {{"name": "TOKEN", "host": "allowed.test", "file": pathlib.Path({str(file)!r})}}
        with hutch.Sandbox(secret=[secret], allow_http=["GET allowed.test"]) as box:
            post = ["sh", "-c", {CURL + " -d x"!r}]
            print(len(box.run(post).denied))
            box.allow_host("POST allowed.test/")
            print(len(box.run(post).denied))
    """
    env = {"PYTHONPATH": str(desk.outside), "HUTCH_LIBRARY": str(desk.built / "libhutch.so")}
    done = desk.host(PYTHON, "-c", source, env=env | desk.library_env | {"TOKEN": None})
    assert done.ok().split() == ["1", "0"]
    assert (api.requests, api.keys) == (["POST /"], [api.key])

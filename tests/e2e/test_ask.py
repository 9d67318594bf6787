"""--ask: an unlisted host waits for the sandbox's owner."""

import json
import shutil

import pytest

from support import PYTHON, REPOSITORY, wait_until
from support.mcp import Client

pytest_plugins = ["support.island"]


def start(island, desk, source, *flags):
    job = desk.launch(*island.client(source), flags=["--ask", *flags])
    return job, wait_until(lambda: desk.hutch("ls", "--json").json)[0]["name"]


@pytest.mark.native
def test_a_second_terminal_answers(island, desk):
    clients = island.serve()
    job, name = start(island, desk, "print(talk('allowed.test')); print(talk('second.test'))")
    terminal = desk.terminal("answer", name)
    terminal.expect("allowed.test:7")
    terminal.expect("[y/n]")
    assert (clients, island.asked) == ([], [])
    terminal.type("y\n")
    assert job.read_line() == "ping"
    terminal.expect("second.test:7")
    terminal.expect("[y/n]")
    terminal.type("n\n")
    assert job.finish().ok() == "ECONNREFUSED\n"
    assert len(clients) == 1
    assert "second.test" not in island.asked


@pytest.mark.as_user
@pytest.mark.parametrize("backend", ["native", "bwrap", "landlock"])
def test_a_client_of_the_proxy_waits_for_a_rule(island, desk, backend):
    island.serve()
    source = r"print(repr(proxy('CONNECT allowed.test:7 HTTP/1.1\r\n\r\nping')))"
    job, name = start(island, desk, source, "--backend", backend)
    wait_until(lambda: "allowed.test:7 waits" in desk.hutch("allow", name).err)
    desk.hutch("allow", name, "allowed.test:7").ok()
    assert job.finish().ok().endswith("ping'\n")


@pytest.mark.native
@pytest.mark.as_user
def test_without_an_answer_it_is_refused(island, desk):
    clients = island.serve()
    source = "answer = [talk('allowed.test'), talk('denied.test')]"
    flags = "--ask", "--ask-timeout", "0.2s", "--deny-host", "denied.test"
    answer, denied = island.ask(source, *flags)
    assert (answer, clients, island.asked) == (["ECONNREFUSED", "unknown"], [], [])
    assert denied["allowed.test:7"] == "--allow-host allowed.test:7"
    assert "2m" in desk.run("true", flags=["--ask", "--ask-timeout", "1h"]).refused()


@pytest.mark.native
@pytest.mark.as_user
def test_nothing_inside_can_answer_or_forge_a_question(island, desk):
    clients = island.serve()
    desk.hutch("create", "w", "--ask", "--ask-timeout", "0.2s", "--read", desk.built).ok()
    script = 'HUTCH_STATE_DIR="$1" "$0" allow w allowed.test:7'
    assert desk.hutch("exec", "w", "--", "sh", "-c", script, desk.program, desk.state).code == 125
    source = r"""
        names = "a\x1b[2J.test", "*.test", "a b.test", "allowed.test"
        answer = [proxy(f"CONNECT {name}:7 HTTP/1.1\r\n\r\n").split()[1] for name in names]
    """
    assert island.ask(source, via=["exec", "w"])[0] == ["400", "400", "400", "403"]
    desk.hutch("stop", "w").ok()
    log = map(json.loads, desk.hutch("log", "w", "--json").ok().splitlines())
    assert [each["target"] for each in log if each["event"] == "question"] == ["allowed.test:7"]
    assert clients == []


@pytest.mark.native
@pytest.mark.as_user
def test_an_mcp_client_is_asked_by_elicitation(island, desk):
    island.web()
    client = Client(desk, "--ask", version=None)
    client.result("initialize", protocolVersion="2025-11-25", capabilities={"elicitation": {}})
    for host, allow in ("other.test", False), ("allowed.test", True):
        call = client.begin("shell", command=f"curl -s http://{host}/")
        question = client.notification("elicitation/create")
        assert f"{host}:80" in question["params"]["message"]
        answer = {"action": "accept", "content": {"allow": allow}}
        client.write({"jsonrpc": "2.0", "id": question["id"], "result": answer})
        assert (desk.secret in json.dumps(client.response(call))) == allow


@pytest.mark.native
@pytest.mark.as_user
def test_the_libraries_call_back(island, desk):
    island.web()
    shutil.copytree(REPOSITORY / "python/hutch", desk.outside / "hutch")
    notes = desk.write(desk.home / "notes", "notes")
    source = """if True:
        import hutch, sys
        fetch = "curl -s http://other.test/; curl -s http://allowed.test/"
        decide = lambda host: host == "allowed.test:80"
        print(hutch.run(["sh", "-c", fetch], on_ask=decide).stdout)
        with hutch.Sandbox(ask=True) as box:
            box.on_ask(decide)
            box.allow_path(sys.argv[1])
            print(box.exec(["sh", "-c", f"{fetch}; cat {sys.argv[1]}"]).stdout)
            print(*[each["event"] for each in box.log() if "option" in each])
    """
    env = {"PYTHONPATH": str(desk.outside), "HUTCH_LIBRARY": str(desk.built / "libhutch.so")}
    out = desk.host(PYTHON, "-c", source, notes, env=env | desk.library_env).ok().splitlines()
    assert out == [desk.secret, desk.secret + "notes", "granted denied granted"]


@pytest.mark.as_user
def test_explain_says_that_it_would_ask(desk):
    assert "waits 1m" in desk.hutch("explain", "--ask").ok()
    assert "--ask" in desk.hutch("explain", "--ask", "example.com").out
    assert "--ask" not in desk.hutch("explain", "example.com").out

"""Rules that change while a workspace runs, and rules for its set-up alone."""

import json
import shlex

import pytest

from support import REPOSITORY
from support.host import compile_c
from support.island import allow

pytest_plugins = ["support.island"]
pytestmark = pytest.mark.native


def talk(island, host="allowed.test"):
    return island.ask(f"answer = talk({host!r})", via=["exec", "w"])


def test_a_host_can_be_allowed_and_denied_while_it_runs(island, desk):
    island.serve()
    desk.hutch("create", "w").ok()
    desk.hutch("exec", "w", "--", "touch", "/tmp/same-sandbox").ok()
    assert talk(island) == ("unknown", {"allowed.test": "--allow-host allowed.test"})

    desk.hutch("allow", "w", "Allowed.test:7").ok()
    assert talk(island) == ("ping", {})
    result = desk.hutch("exec", "w", "--json", "--", "cat", "/tmp/same-sandbox").json
    assert (result["exit_code"], result["sandbox"]["network"]) == (0, "allowlist")

    source = "peer = connect('allowed.test'); print('open'); peer.recv(1)"
    job = desk.start("exec", "w", "--", *island.client(source))
    assert job.read_line() == "open"
    desk.hutch("allow", "w", "--deny", "allowed.test").ok()
    assert "ConnectionResetError" in job.finish().err
    assert talk(island)[0] == "unknown"
    assert "still refused" in desk.hutch("allow", "w", "allowed.test:7").err


@pytest.mark.as_user
def test_added_rules_last_until_they_are_removed(island, desk):
    island.serve(address="127.0.0.1")
    desk.hutch("create", "w", *allow("example.com")).ok()
    desk.hutch("allow", "w", "127.0.0.1:7", "*.example.org").ok()
    assert talk(island, "127.0.0.1")[0] == "ping"
    assert shlex.split(desk.hutch("allow", "w").ok()) == allow(
        "example.com", "127.0.0.1:7", "*.example.org"
    )
    desk.hutch("allow", "w", "--remove", "127.0.0.1:7").ok()
    assert talk(island, "127.0.0.1")[0] == "ECONNREFUSED"
    desk.hutch("allow", "w", "127.0.0.1:7").ok()
    assert talk(island, "127.0.0.1")[0] == "ping"
    desk.hutch("reset", "w").ok()
    assert talk(island, "127.0.0.1")[0] == "ECONNREFUSED"


@pytest.mark.as_user
def test_a_change_that_cannot_hold_changes_nothing(island, desk):
    desk.hutch("create", "w").ok()
    source = "server = socket.create_server(('', 8000)); print('up'); input()"
    assert desk.start("exec", "w", "--", *island.client(source)).read_line() == "up"
    assert "8000" in desk.hutch("allow", "w", "example.com", "127.0.0.1:8000").refused()
    assert "host name" in desk.hutch("allow", "w", "example.com", "a b").refused()
    assert "not among" in desk.hutch("allow", "w", "--remove", "example.com").refused()
    assert desk.hutch("allow", "w", "--json").json == {"allow_host": [], "deny_host": []}

    desk.hutch("create", "open", "--net", "host").ok()
    assert "--net host" in desk.hutch("allow", "open", "--deny", "example.com").refused()


def test_a_first_rule_does_not_go_around_a_proxy_that_cannot_be_used(island, desk):
    clients = island.serve()
    desk.env["HTTPS_PROXY"] = "socks5://127.0.0.1:1080"
    desk.hutch("create", "w").ok()
    desk.hutch("exec", "w", "--", "true").ok()
    assert "HTTPS_PROXY" in desk.hutch("allow", "w", "allowed.test:7").refused()
    assert (talk(island)[0], clients) == ("unknown", [])
    desk.hutch("allow", "w", "--deny", "other.test").ok()


def test_a_command_cannot_change_its_own_rules(island, desk):
    island.serve()
    desk.hutch("create", "w", "--read", desk.built).ok()
    state = f"HUTCH_STATE_DIR={desk.state}"
    inside = ["env", state, desk.program, "allow", "w", "allowed.test:7"]
    desk.hutch("exec", "w", "--", *inside).refused()
    assert talk(island)[0] == "unknown"
    desk.host(*inside).ok()
    assert talk(island)[0] == "ping"


def test_setup_hosts_hold_during_set_up_alone(island, desk):
    island.serve()
    step = shlex.join(island.client("open('heard', 'w').write(talk('allowed.test'))"))
    desk.hutch("create", "w", "--setup", step, "--setup-allow-host", "allowed.test:7").ok()
    assert desk.hutch("exec", "w", "--", "cat", "heard").ok() == "ping"
    assert talk(island)[0] == "unknown"


@pytest.mark.as_user
def test_the_model_is_told_what_was_refused(island, desk):
    desk.hutch("create", "w").ok()
    call = json.dumps({"command": "getent hosts other.test"})
    assert "--allow-host other.test" in desk.hutch("call", "w", "shell", call).out


@pytest.mark.as_user
def test_the_library_changes_rules(desk):
    source = """
        #include <hutch.h>
        #include <stdio.h>

        int main(void)
        {
            hutch_sandbox *box = hutch_workspace_open("w", NULL, HUTCH_CREATE, NULL);
            int failed = hutch_network_allow(box, "example.com", NULL) ||
                         hutch_network_allow(box, "example.org", NULL) ||
                         hutch_network_deny(box, "example.net", NULL) ||
                         hutch_network_remove(box, "example.org", NULL) ||
                         hutch_network_allow(box, NULL, NULL) != -1;
            char *rules = hutch_network_rules(box, NULL);
            puts(rules);
            hutch_free(rules);
            hutch_close(box);
            return failed;
        }
    """
    library = [f"-I{REPOSITORY}/include", f"-L{desk.built}", f"-Wl,-rpath,{desk.built}", "-lhutch"]
    program = compile_c(desk.outside / "change", desk.write("change.c", source), *library)
    rules = json.loads(desk.host(program).ok())
    assert rules == {"allow_host": ["example.com"], "deny_host": ["example.net"]}

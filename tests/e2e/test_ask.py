"""--ask: an unlisted host waits for the sandbox's owner."""

import json
import shutil

import pytest

from support import PYTHON, REPOSITORY, wait_until
from support.host import compile_c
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
def test_a_command_cannot_bury_its_owner_in_questions(island, desk):
    desk.hutch("create", "w", "--ask", "--ask-timeout", "0.01s").ok()
    source = "answer = [talk(f'n{n // 2}.test') for n in range(40)]"
    assert island.ask(source, via=["exec", "w"])[0] == ["ECONNREFUSED"] * 40
    desk.hutch("stop", "w").ok()
    log = map(json.loads, desk.hutch("log", "w", "--json").ok().splitlines())
    asked = [each["target"] for each in log if each["event"] == "question"]
    assert asked == [f"n{n}.test:7" for n in range(16)]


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
        import asyncio, hutch, sys, time
        fetch = "curl -s http://other.test/; curl -s http://allowed.test/"
        decide = lambda host: host == "allowed.test:80"
        print(hutch.run(["sh", "-c", fetch], on_ask=decide).stdout)
        print(asyncio.run(hutch.run_async(["sh", "-c", fetch], on_ask=decide)).stdout)
        try:
            hutch.run(["touch", "started"], on_ask=asyncio.sleep)
        except hutch.UsageError:
            print("refused")
        with hutch.Sandbox(ask=True) as box:
            box.on_ask(decide)
            box.allow_path(sys.argv[1])
            print(box.run(["sh", "-c", f"{fetch}; cat {sys.argv[1]}"]).stdout)
            for _ in range(6000):  # the last is written after the connection has gone ahead
                if len(found := [each["event"] for each in box.log() if "option" in each]) == 3:
                    break
                time.sleep(0.01)
            print(*found)
    """
    env = {"PYTHONPATH": str(desk.outside), "HUTCH_LIBRARY": str(desk.built / "libhutch.so")}
    out = desk.host(PYTHON, "-c", source, notes, env=env | desk.library_env).ok().splitlines()
    assert out[:3] == [desk.secret, desk.secret, "refused"]
    assert out[3:] == [desk.secret + "notes", "granted denied granted"]
    assert not (desk.project / "started").exists()


C_ASKER = """
#include <hutch.h>
#include <stdio.h>
#include <string.h>

static int decide(void *wanted, const char *host)
{
    puts(host);
    return strcmp(host, wanted) == 0 ? HUTCH_ALLOW : HUTCH_DENY;
}

int main(int count, char **words)
{
    const char *script = words[count - 1];
    hutch_policy *policy = hutch_policy_new();
    hutch_policy_set(policy, "ask", NULL, NULL);
    hutch_command *command = hutch_command_new((const char *[]){"sh", "-c", script, NULL});
    hutch_process *process = hutch_spawn(policy, command, NULL);
    hutch_asker *asker = hutch_process_asker(process, NULL);
    const hutch_result *result;
    while (!(result = hutch_process_wait(process, 50)))
        hutch_asker_serve(asker, decide, "allowed.test:80", 0, NULL);
    puts(hutch_result_output(result, HUTCH_STDOUT, NULL));
    int status = hutch_asker_serve(asker, decide, "", -1, NULL);
    hutch_asker_free(asker);
    hutch_process_free(process);
    hutch_command_free(command);
    hutch_policy_free(policy);
    return status;
}
"""


@pytest.mark.native
def test_a_c_program_is_called_back(island, desk):
    island.web()
    library = [f"-I{REPOSITORY}/include", f"-L{desk.built}", f"-Wl,-rpath,{desk.built}", "-lhutch"]
    program = compile_c(desk.outside / "asker", desk.write("asker.c", C_ASKER), *library)
    out = desk.host(program, "curl -s http://other.test/; curl -s http://allowed.test/").ok()
    assert out.split() == ["other.test:80", "allowed.test:80", desk.secret]
    assert not list(desk.state.glob("scratch/*"))


@pytest.mark.native
@pytest.mark.as_user
def test_a_yes_does_not_open_this_machine(island, desk):
    clients = island.serve(address="127.0.0.1")
    job, name = start(island, desk, "print(talk('127.0.0.1'), talk('rebound.test'))")
    assert "rebound.test:7" in wait_until(lambda: desk.hutch("allow", name).err)
    desk.hutch("allow", name, "rebound.test:7").ok()
    assert (job.finish().ok(), clients) == ("ECONNREFUSED ECONNREFUSED\n", [])


@pytest.mark.native
@pytest.mark.as_user
def test_a_set_up_step_does_not_wait_for_an_answer_that_cannot_come(island, desk):
    step = "curl -s http://allowed.test/ || true"
    desk.hutch("create", "w", "--ask", "--ask-timeout", "0.2s", "--setup", step).ok()
    assert '"question"' not in desk.hutch("log", "w", "--json").ok()
    desk.hutch("exec", "w", "--", "sh", "-c", step).ok()
    wait_until(lambda: '"question"' in desk.hutch("log", "w", "--json").ok())


@pytest.mark.as_user
def test_a_command_that_could_answer_itself_is_not_started(desk):
    flags = ["--backend", "landlock", "--read", desk.root]
    assert "state folder" in desk.run("touch", "ran", flags=["--ask", *flags]).refused()
    assert not (desk.project / "ran").exists()
    desk.run("touch", "ran", flags=flags).ok()


@pytest.mark.native
@pytest.mark.as_user
def test_it_counts_as_a_network_for_the_caches(desk):
    desk.write("requirements.txt", "")
    cached = desk.write(desk.home / ".cache/pip/x")
    assert desk.run("cat", cached).code == 1
    assert desk.run("cat", cached, flags=["--ask"]).ok() == desk.secret


@pytest.mark.as_user
def test_explain_says_that_it_would_ask(desk):
    assert "waits 1m" in desk.hutch("explain", "--ask").ok()
    assert "--ask" in desk.hutch("explain", "--ask", "example.com").out
    assert "--ask" not in desk.hutch("explain", "example.com").out

"""`hutch ls`, `allow` and `log` on sandboxes that run, and `create --update`."""

import json
import os
import signal

import pytest

from support import wait_until
from support.mcp import Client
from support.repos import host_sh, make_repository
from support.workspace import Workspace

pytest_plugins = ["support.island", "support.api"]

SERVER = "server = socket.create_server(('', 5173)); print('up'); server.accept()[0].send(b'hi')"


def listed(desk, kind):
    return [each["name"] for each in desk.hutch("ls", "--json").json if each.get("kind") == kind]


def events(desk, name, *types):
    found = map(json.loads, desk.hutch("log", name, "--json").ok().splitlines())
    return [event for event in found if event["event"] in types]


class Shell:
    """One shell in a `hutch run`, which so proves that nothing was restarted."""

    def __init__(self, desk, *flags, **options):
        self.desk = desk
        self.job = desk.launch("sh", flags=["--merge-stderr", *flags], **options)
        (self.name,) = wait_until(lambda: listed(desk, "run"), "the run to be listed")

    def ask(self, line):
        """Its output on one line, and then "ok" or "failed"."""
        script = f"echo $( ({line}) 2>/dev/null && echo ok || echo failed)\n"
        self.job.stdin.write(script.encode())
        self.job.stdin.flush()
        return self.job.read_line()

    def allow(self, *words):
        return self.desk.hutch("allow", self.name, *words)


@pytest.mark.as_user
@pytest.mark.parametrize("folder", [(), ("--workdir", ".")])
def test_update_adds_a_port_and_keeps_the_rest(island, desk, folder):
    box = Workspace.made(desk, *folder, "--env", "KEPT=yes")
    for _ in range(2):
        box.hutch("create", "--publish", "5173", "--update").ok()
    assert box.record["policy"]["publish"] == ["5173"]
    assert box.sh("echo $KEPT").ok() == "yes\n"
    assert desk.start("exec", "w", "--", *island.client(SERVER)).read_line() == "up"
    assert island.connect(5173).recv(2) == b"hi"
    box.hutch("create", *folder, "--memory", "1G", "--update").ok()
    assert box.sh("echo $KEPT").ok() == "\n"


@pytest.mark.native
@pytest.mark.as_user
def test_an_update_is_upset_neither_by_a_default_profile_nor_by_grants(island, desk):
    box = Workspace.made(desk, "--memory", "1G")
    box.hutch("create", "--publish", "5173", "--update", env={"HUTCH_PROFILE": "codex"}).ok()
    assert sorted(box.record["policy"]) == ["memory", "publish"]
    box.hutch("allow", "--read", desk.outside, "--publish", "5174").ok()
    box.hutch("create", "--write", desk.outside, "--net", "host", "--update").ok()
    box.exec("touch", desk.outside / "new").ok()


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_a_run_is_listed_while_it_lasts(desk, ending):
    shell = Shell(desk)
    (event,) = wait_until(lambda: events(desk, shell.name, "command"))
    assert event["command"] == ["sh"]
    assert "no workspace" in desk.hutch("rm", shell.name).refused()
    for verb in "allow", "answer", "log", "rm":
        assert (shell.name in desk.hutch("complete", "--", verb, "").ok()) == (verb != "rm")
    follower = desk.start("log", shell.name, "--follow")
    assert follower.read_line().endswith("] sh")
    if ending == "kill":
        shell.job.send_signal(signal.SIGKILL)
    shell.job.finish()
    assert ("exited, status 0" in follower.finish().ok()) == (ending == "exit")
    wait_until(lambda: not list(desk.state.glob("scratch/*")), "its files to go")
    assert listed(desk, "run") == []
    assert "`hutch ls`" in desk.hutch("log", shell.name).refused()


@pytest.mark.as_user
def test_a_listed_run_stores_no_variable_and_no_added_file(desk):
    Shell(desk, "--env", f"WORD={desk.secret}", "--add-file", f"~/word={desk.secret}")
    (record,) = desk.state.glob("scratch/*/record.json")
    assert desk.secret not in desk.read(record)


@pytest.mark.native
@pytest.mark.parametrize("where", ["home/other", "outside/deep/other"])
def test_a_folder_is_added_read_only_or_writable(desk, where):
    for name in "read", "write":
        desk.write(desk.root / where / name / "file", name)
    read, write = desk.root / where / "read", desk.root / where / "write"
    shell = Shell(desk)
    assert shell.ask(f"cat {read}/file || cat {write}/file") == "failed"
    shell.allow("--read", read, "--write", write).ok()
    assert shell.ask(f"cat {read}/file {write}/file") == "readwriteok"
    assert shell.ask(f"touch {read}/new") == "failed"
    assert shell.ask(f"echo made >{write}/new") == "ok"
    assert desk.read(write / "new") == "made\n"
    assert (write / "new").stat().st_uid == write.stat().st_uid
    assert shell.ask(f"mv {read.parent} {read.parent}2") == "failed"
    assert "already" in shell.allow("--write", write).err
    assert shell.allow().ok().split() == ["--read", str(read), "--write", str(write)]
    assert [event["option"] for event in events(desk, shell.name, "granted")] == ["read", "write"]
    assert shell.job.finish().ok() == ""


@pytest.mark.native
@pytest.mark.as_user
def test_an_added_folder_is_no_stray_output_and_is_not_denied(desk):
    lib, other = desk.mkdir(desk.home / "lib"), desk.home / "other"
    shell = Shell(desk)
    shell.allow("--write", lib).ok()
    assert shell.ask(f"touch {lib}/new") == "ok"
    assert shell.job.finish().ok() == ""

    def denied():
        result = box.exec("cat", desk.outside / "absent", flags=["--json"]).json
        return [entry["kind"] for entry in result["denied"]]

    box = Workspace.made(desk, "--workdir", ".")
    assert denied() == ["file"]
    box.hutch("allow", "--read", desk.outside, "--write", desk.mkdir(other)).ok()
    assert denied() == []
    assert box.sh("cd ..; touch other/new").err == ""
    box.hutch("stop").ok()
    box.hutch("allow", "--remove", "--read", desk.outside).ok()
    assert denied() == ["file"]


@pytest.mark.native
def test_a_folder_that_becomes_writable_shows_no_more_to_a_process_in_it(desk):
    top = desk.mkdir(desk.home / "mono")
    desk.project = desk.mkdir(top / "app")
    desk.write(".env", f"API_TOKEN={desk.secret}\n")
    desk.write(top / "notes", "notes")
    shell = Shell(desk, "--read", top)
    shell.job.stdin.write(b"cd ..\n")
    assert shell.ask("cat notes; grep -c API_TOKEN app/.env") == "notes1 ok"
    granted = shell.allow("--write", top)
    if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 5):
        assert "Linux 6.5" in granted.refused()
        return
    granted.ok()
    assert desk.secret not in shell.ask(f"cat app/.env {top}/app/.env")
    assert shell.ask(f"cat notes; touch {top}/new {top}/app/new") == "notesok"


@pytest.mark.native
@pytest.mark.as_user
def test_with_cow_only_what_is_added_is_written_through(desk):
    lib = desk.mkdir(desk.home / "lib")
    desk.mkdir("src")
    shell = Shell(desk, "--cow")
    assert "copy-on-write" in shell.allow("--write", "src").refused()
    shell.allow("--write", lib).ok()
    assert shell.ask(f"touch {lib}/new src/new") == "ok"
    assert "1 added" in shell.job.finish().err
    assert [(lib / "new").exists(), (desk.project / "src/new").exists()] == [True, False]


@pytest.mark.native
@pytest.mark.as_user
def test_a_grant_shows_neither_a_login_nor_the_state_folder(desk):
    desk.state = desk.home / "data/state"
    desk.env["HUTCH_STATE_DIR"] = str(desk.state)
    login = {"claudeAiOauth": {"accessToken": desk.secret}}
    path = desk.write(desk.home / ".claude/.credentials.json", json.dumps(login))
    desk.write(desk.home / "data/notes", "notes")
    shell = Shell(desk, "--profile", "claude")
    assert "--secret" in shell.allow("--read", path).refused()
    shell.allow("--write", path.parent, "--write", desk.state.parent).ok()
    assert shell.ask("cat ~/data/notes; ls -A ~/data/state") == "notesok"
    assert shell.ask(f"cat {path}") == "failed"


@pytest.mark.native
@pytest.mark.as_user
def test_an_open_network_is_not_added_beside_other_projects_caches(island, desk):
    desk.write("go.mod")
    cached = desk.write(desk.home / "go/pkg/mod/x", "private")
    shell = Shell(desk)
    assert shell.ask(f"cat {cached}") == "privateok"
    assert "start it again with --allow-host '*'" in shell.allow("*").refused()
    shell.allow("allowed.test").ok()
    assert shell.allow().ok() == "--allow-host allowed.test\n"
    shell.job.finish().ok()
    Shell(desk, "--private-caches").allow("*").ok()


@pytest.mark.native
@pytest.mark.parametrize("where", ["home/lib", "outside/lib"])
def test_an_added_repository_is_protected_as_at_a_start(desk, where):
    lib = desk.mkdir(desk.root / where)
    make_repository(desk, lib)
    desk.write(lib / ".env", f"API_TOKEN={desk.secret}\n")
    tip = host_sh(desk, "git rev-parse HEAD", cwd=lib)
    shell = Shell(desk)
    shell.allow("--write", lib).ok()
    assert shell.ask(f"cd {lib} && touch new && git add new") == "ok"
    assert desk.secret not in shell.ask(f"cat {lib}/.env")
    for line in "touch .git/hooks/pre-commit", "echo >>.git/config", "mv .git moved":
        assert shell.ask(f"cd {lib} && {line}") == "failed", line
    assert shell.ask(f"cd {lib} && rm -r .git/objects/?? && echo {{}} >.mcp.json") == "ok"
    assert ".mcp.json" in shell.job.finish().err
    assert not (lib / ".mcp.json").exists()
    script = "git read-tree HEAD; git fsck --no-dangling; git rev-parse HEAD"
    assert host_sh(desk, script, cwd=lib) == tip


@pytest.mark.native
@pytest.mark.parametrize("flag", ["--read", "--write"])
def test_the_folder_above_the_workdir_can_be_added(desk, flag):
    desk.project = desk.mkdir(desk.home / "mono/packages/app")
    make_repository(desk)
    desk.write(".env", f"API_TOKEN={desk.secret}\n")
    desk.write("../../top", "top")
    shell = Shell(desk)
    shell.job.stdin.write(b"timeout 60 sh -c 'while sleep 0.05; do :; done' >/dev/null 2>&1 &\n")
    assert shell.ask("cat ../../top") == "failed"
    shell.allow(flag, desk.home / "mono").ok()
    assert shell.ask("cat ../../top && touch new $PWD/other") == "topok"
    assert shell.ask("touch ../../new") == ("ok" if flag == "--write" else "failed")
    assert desk.secret not in shell.ask("cat .env $PWD/.env")
    assert shell.ask("mv ../../packages ../../moved") == "failed"
    assert shell.ask("echo x >$PWD/.git/hooks/pre-commit") == "ok"
    host_sh(desk, "git config alias.mine '!true'")
    shell.job.finish()
    assert not (desk.project / ".git/hooks/pre-commit").exists()
    assert "mine" in desk.read(".git/config")


@pytest.mark.as_user
def test_what_cannot_be_added_is_refused_with_a_fix(desk):
    make_repository(desk)
    shell = Shell(desk)
    assert shell.ask(f"ln -s {desk.outside} link") == "ok"
    assert "could have made" in shell.allow("--read", "link").refused()
    assert "start it again with --write" in shell.allow("--write", ".git/hooks").refused()
    assert "start it again with --read" in shell.allow("--read", desk.home).refused()
    assert "state folder" in shell.allow("--read", desk.state).refused()
    assert "absent" in shell.allow("--read", "absent").refused()
    assert shell.allow().ok() == ""
    shell.allow("--read", desk.root / "outside").ok()


@pytest.mark.as_user
@pytest.mark.parametrize("backend", ["bwrap", "landlock"])
def test_a_weaker_backend_names_the_way(desk, backend):
    shell = Shell(desk, "--backend", backend)
    assert "start it again with --read" in shell.allow("--read", desk.outside).refused()
    assert "start it again with --allow-host" in shell.allow("example.com").refused()
    assert "native" in shell.allow("--publish", "5173").refused()
    assert shell.allow().ok() == ""


@pytest.mark.native
def test_a_run_without_a_network_gets_a_host_and_a_port(island, desk):
    island.serve()
    source = f"""
        print(talk('allowed.test')); input()
        print(talk('allowed.test'), talk('other.test'))
        {SERVER}
    """
    job = desk.launch(*island.client(source), flags=["--report", desk.outside / "report"])
    assert job.read_line() == "unknown"
    (name,) = wait_until(lambda: listed(desk, "run"))
    desk.hutch("allow", name, "allowed.test:7", "--publish", "5173").ok()
    job.stdin.write(b"\n")
    job.stdin.flush()
    assert [job.read_line(), job.read_line()] == ["ping unknown", "up"]
    assert wait_until(lambda: events(desk, name, "refused"))[0]["target"] == "other.test"
    assert island.connect(5173).recv(2) == b"hi"
    job.finish().ok()
    report = json.loads(desk.read(desk.outside / "report"))
    assert report["sandbox"]["network"] == "allowlist"
    assert "other.test" in [entry["target"] for entry in report["denied"]]


@pytest.mark.native
@pytest.mark.as_user
def test_an_mcp_server_is_listed_and_takes_grants(island, desk):
    island.web()
    notes = desk.write(desk.outside / "notes", "notes")
    client = Client(desk)
    script = f"cat {notes}; curl -s http://allowed.test/"
    assert client.shell(script) == ""
    (name,) = listed(desk, "mcp")
    desk.hutch("allow", name, "allowed.test", "--read", notes).ok()
    assert client.shell(script) == "notes" + desk.secret
    commands = [" ".join(event["command"]) for event in events(desk, name, "command")]
    assert script in commands[-1]
    assert "/bin/cat" not in commands
    assert "--allow-host other.test" in json.dumps(client.call("shell", command="curl other.test"))


@pytest.mark.native
def test_a_workspace_keeps_its_grants_until_they_are_removed(desk):
    lib = desk.mkdir(desk.home / "lib")
    box = Workspace.made(desk)
    assert box.sh('touch /tmp/same "$1/a"', lib).code == 1
    box.hutch("allow", "--write", lib).ok()
    box.sh('cat /tmp/same; touch "$1/a"', lib).ok()
    assert "hutch stop w" in box.hutch("allow", "--remove", "--write", lib).refused()
    box.hutch("stop").ok()
    box.sh('touch "$1/b"', lib).ok()
    box.hutch("stop").ok()
    box.hutch("allow", "--remove", "--write", lib).ok()
    box.sh('touch "$1/c" || true', lib).ok()
    assert sorted(path.name for path in lib.iterdir()) == ["a", "b"]


@pytest.mark.native
@pytest.mark.as_user
def test_the_log_has_commands_refusals_and_secrets_but_no_value(api, desk):
    box = Workspace.made(desk, "--secret", "TOKEN@allowed.test")
    box.sh('curl -sS -H "Authorization: Bearer $TOKEN" https://allowed.test/').ok()
    assert api.keys == [api.key]
    assert box.sh("curl -s https://other.test/; : '\033[2J\u009b\n'", api.key).code == 6
    assert box.sh('cat "$1"', desk.state / "workspaces/w/log").code == 1
    (use,) = wait_until(lambda: events(desk, "w", "secret"))
    assert (use["name"], use["target"]) == ("TOKEN", "allowed.test:443")
    wait_until(lambda: "other.test" in [each["target"] for each in events(desk, "w", "refused")])
    assert [event["code"] for event in events(desk, "w", "exit")] == [0, 6, 1]
    text = box.hutch("log").ok()
    assert api.key not in text + desk.read(box.folder / "log")
    assert not {"\033", "\u009b"} & set(text + box.hutch("log", "--json").ok())
    assert len(text.splitlines()) == len(box.hutch("log", "--json").ok().splitlines())


@pytest.mark.as_user
def test_the_log_is_bounded(desk):
    box = Workspace.made(desk)
    filler = json.dumps({"time": 1, "event": "warning", "text": "x" * 2**21}) + "\n"
    for word in "first", "second":
        desk.write(box.folder / "log", filler.encode())
        box.exec("echo", word).ok()
    assert [event["command"] for event in events(desk, "w", "command")] == [["echo", "second"]]
    assert sum(path.stat().st_size for path in box.folder.glob("log*")) < 2**21 + 1000


@pytest.mark.native
@pytest.mark.as_user
def test_refusals_cannot_flush_the_log(island, desk):
    Workspace.made(desk)
    island.ask("answer = [talk(f'n{n}.test') for n in range(400)]", via=["exec", "w"])
    desk.hutch("stop", "w").ok()
    assert 100 <= len(events(desk, "w", "refused")) < 300

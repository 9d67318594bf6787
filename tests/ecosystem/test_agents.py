"""
The real Claude Code and Codex: inside with their profiles, and outside as the manual says. They
have scripted models and made-up keys, on an island whose name server leads their hosts to those.
"""

import json
import re
import secrets
import shlex
import ssl

import pytest

from support import PATIENCE, REPOSITORY
from support.api import Api, Handler
from support.island import OTHER_PUBLIC, RECORDS
from support.kit import installed_kit
from support.model import ScriptedModel, ScriptedResponses

pytest_plugins = ["support.island"]
pytestmark = [pytest.mark.native, pytest.mark.as_user]

API_HOSTS = ("api.anthropic.com", "api.openai.com", "chatgpt.com")
MODEL_ADDRESS = OTHER_PUBLIC.rpartition(".")[0] + ".30"
MANUAL = (REPOSITORY / "docs/mcp.md").read_text()
TIME = 2 * PATIENCE  # for a whole conversation

WORK = (
    "git switch -qc work && echo edited >file && git commit -qam edit && git push -qu origin work"
)
# The model and the transcript must not hold the key either, so the pattern is not quite the key.
SEARCH = """
    echo found:$(grep -rlsE 'Rea[l]Key' . "$HOME" /tmp /run /etc /dev/shm \
        /proc/[0-9]*/environ /proc/[0-9]*/cmdline):end
"""


class Remote(Handler):
    serve_echo = Handler.run_git


class World:
    """A project with a remote, and `model` behind every API host."""

    def __init__(self, desk, island):
        self.desk, self.model = desk, None
        self.key = f"RealKey{secrets.token_hex(20)}"
        Api(island, Remote)
        desk.env.pop("TOKEN")
        certificate, key = desk.root / "api.pem", desk.root / "api.key"
        names = ",".join(f"DNS:{name}" for name in self.hosts)
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-subj", "/CN=models"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName={names}"]
        desk.host(*command, "-keyout", key, "-out", certificate).ok()
        both = certificate.read_text() + island.certificate.read_text()
        desk.env["SSL_CERT_FILE"] = str(desk.write(desk.root / "trusted.pem", both))
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate, key)
        island.serve(443, self.serve_secure, MODEL_ADDRESS)
        island.serve(8000, self.serve_plain, "127.0.0.1")
        start = f"""
            git config --global user.name me; git config --global user.email me@example.com
            git init -q --bare {desk.outside}/repo.git; git init -q; echo first >file
            git add file; git commit -qm first; git remote add origin https://allowed.test/repo.git
        """
        desk.host("sh", "-ec", start).ok()

    hosts = API_HOSTS

    def serve_plain(self, peer):
        self.model.handle(peer)

    def serve_secure(self, peer):
        with self.context.wrap_socket(peer, server_side=True) as wrapped:
            self.serve_plain(wrapped)
            wrapped.unwrap()

    def inside(self, agent, *words):
        flags = ["--profile", agent, "--allow-host", "allowed.test", "--timeout", TIME - 20]
        result = self.desk.result(agent, *words, flags=flags, input="", timeout=TIME)
        assert (result["exit_code"], result["stdout"]) == (0, "done\n"), result
        # Which other hosts an agent asks for news depends on how long it happens to run.
        assert [entry for entry in result["denied"] if entry["kind"] == "limit"] == []

    def outside(self, *words, **env):
        assert self.desk.host(*words, env=env, input="", timeout=TIME).ok() == "done\n"

    def check_work(self):
        git = self.desk.host
        assert (
            git("git", "-C", self.desk.outside / "repo.git", "show", "work:file").ok() == "edited\n"
        )
        assert git("git", "rev-parse", "--abbrev-ref", "@{upstream}").ok() == "origin/work\n"

    def check_key(self, header):
        assert "found::end" in json.dumps(self.model.results[-1])
        assert all(self.key in headers[header] for headers, _ in self.model.seen)
        assert not any("RealKey" in body for _, body in self.model.seen)

    def was_told(self, text):
        return any(text in body for _, body in self.model.seen)


@pytest.fixture(scope="module")
def programs():
    with installed_kit("claude_kit") as kit:
        # Claude Code's install script, which is not run, would only link its program.
        link = kit / "node_modules/.bin/claude"
        link.unlink()
        link.symlink_to(next(kit.glob("node_modules/@anthropic-ai/claude-code-linux-*/claude")))
        yield link.parent


@pytest.fixture
def world(programs, desk, island, monkeypatch):
    for name in World.hosts:
        monkeypatch.setitem(RECORDS, name, [MODEL_ADDRESS])
    desk.env["PATH"] = f"{programs}:{desk.built}:{desk.env['PATH']}"
    return World(desk, island)


def bash(*lines):
    return ScriptedModel([("Bash", {"command": line}) for line in lines])


def exec_command(*lines):
    return ScriptedResponses(
        [("exec_command", {"cmd": line, "yield_time_ms": 30000}) for line in lines]
    )


def test_claude_inside(desk, world):
    """First with a subscription, and then with a key."""
    login = {
        "claudeAiOauth": {"accessToken": f"sk-ant-oat01-{world.key}", "refreshToken": world.key}
    }
    settings = {
        "sandbox": {"enabled": True, "failIfUnavailable": True},
        "env": {"MY_TOKEN": world.key},
    }
    desk.write(desk.home / ".claude/.credentials.json", json.dumps(login))
    desk.write(desk.home / ".claude/settings.json", json.dumps(settings))
    desk.write(desk.home / ".claude/CLAUDE.md", "Prefer turnips.")
    world.model = bash(WORK, SEARCH)
    world.inside("claude", "--dangerously-skip-permissions", "-p", "Remember the heron.")
    world.check_work()
    world.check_key("Authorization")
    assert world.was_told("Prefer turnips.")

    desk.env["ANTHROPIC_API_KEY"] = f"sk-ant-api03-{world.key}"
    world.model = bash(WORK, SEARCH, SEARCH)
    world.inside("claude", "--dangerously-skip-permissions", "--continue", "-p", "Go on.")
    world.check_key("X-Api-Key")
    assert world.was_told("Remember the heron.")


def test_codex_inside(desk, world):
    """First with a ChatGPT login, and then with a key."""
    tokens = {"access_token": f"eyJa.{world.key}.b", "refresh_token": world.key}
    login = {"OPENAI_API_KEY": None, "tokens": tokens | {"account_id": "account-1"}}
    stored = desk.write(desk.home / ".codex/auth.json", json.dumps(login))
    desk.write(
        desk.home / ".codex/config.toml", 'model = "chosen"\nsandbox_mode = "workspace-write"'
    )
    desk.write(desk.home / ".codex/AGENTS.md", "Prefer turnips.")
    world.model = exec_command(WORK, SEARCH)
    world.inside("codex", "exec", "Remember the heron.")
    world.check_work()
    world.check_key("Authorization")
    headers, body = world.model.seen[-1]
    assert (headers["Host"], headers["ChatGPT-Account-ID"]) == ("chatgpt.com", "account-1")
    assert json.loads(body)["model"] == "chosen"
    assert world.was_told("Prefer turnips.")

    stored.write_text(json.dumps({"OPENAI_API_KEY": f"sk-proj-{world.key}"}))
    world.model = exec_command(WORK, SEARCH, SEARCH)
    world.inside("codex", "exec", "resume", "--last", "Go on.")
    world.check_key("Authorization")
    assert world.model.seen[-1][0]["Host"] == "api.openai.com"
    assert world.was_told("Remember the heron.")


def test_the_search_finds_a_key_that_is_inside(desk):
    assert "environ" in desk.sh(SEARCH, flags=["--env", "KEY=RealKey"]).ok()


@pytest.fixture
def claude_outside(desk, world):
    desk.env |= {
        "ANTHROPIC_API_KEY": "made-up",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:8000",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ENABLE_TOOL_SEARCH": "false",  # the scripted model does not search
        "MCP_CONNECTION_NONBLOCKING": "0",  # nor does it wait for a slow server's tools
        "MCP_CONNECT_TIMEOUT_MS": "60000",
        "CLAUDE_CODE_TMPDIR": str(desk.mkdir(desk.root / "tmp")),
    }


def check_short_text(reply):
    assert "hi from hutch" in reply
    assert len(reply) < 200, reply


@pytest.mark.usefixtures("claude_outside")
def test_claude_through_mcp(desk, world):
    desk.host(*shlex.split(re.search(r"^claude mcp add .*", MANUAL, re.M)[0]), input="").ok()
    desk.write(".claude/settings.local.json", re.search(r'^{ "permissions".*', MANUAL, re.M)[0])
    world.model = ScriptedModel([("mcp__hutch__shell", {"command": "echo hi from $(hostname)"})])
    world.outside("claude", "-p", "Go.")
    check_short_text(json.dumps(world.model.results[0]["content"]))


def test_codex_through_mcp(desk, world):
    provider = """
        model = "chosen"
        model_provider = "mock"
        model_providers.mock = {name = "mock", base_url = "http://127.0.0.1:8000/v1"}
    """
    documented = re.search(r"^\[mcp_servers.hutch\][^`]*", MANUAL, re.M)[0]
    desk.write(desk.home / ".codex/config.toml", provider + documented)
    world.model = ScriptedResponses([("mcp__hutch.shell", {"command": "echo hi from $(hostname)"})])
    world.outside("codex", "exec", "Go.")
    check_short_text(json.dumps(world.model.results[0]["output"]))


@pytest.mark.usefixtures("claude_outside")
def test_claude_with_its_shell_inside(desk, world):
    secret = desk.write(desk.outside / "secret")
    desk.hutch("create", "dev", "--workdir", ".").ok()
    world.model = bash("echo hi from $(hostname) | tee made", f"cat {secret}")
    world.outside(
        "hutch", "with-shell", "dev", "--", "claude", "--allowedTools", "Bash", "-p", "Go."
    )
    first, second = world.model.results
    assert (first["content"], first.get("is_error")) == ("hi from hutch", False)
    assert desk.read("made") == "hi from hutch\n"
    assert "No such file" in second["content"]

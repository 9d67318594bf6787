"""`hutch serve` before the official MCP conformance suite, and before schemathesis."""

import json
import re
from fnmatch import fnmatch

import pytest

from support import PYTHON
from support.kit import installed_kit
from support.serve import Server

pytestmark = pytest.mark.as_user

SUITE = "node_modules/@modelcontextprotocol/conformance/dist/index.js"

# Scenarios, or SCENARIO/CHECK, of features that hutch does not offer.
NOT_APPLICABLE = [
    *["*resource-not-found/*", "resources-*", "prompts-*", "completion-*", "logging-*"],
    *["tools-call-with-logging/*", "caching/*-prompts-*", "caching/*-resources-*"],
    "server-stateless/*-prompts-list-changed-*",
    *["tools-call-sampling/*", "*elicitation*/*", "input-required-result-*"],
    *["server-stateless/*-missing-capability-*", "server-stateless/*-undeclared-capability"],
    "http-custom-header-server-validation/*",
    "server-sse-polling/*",
]
# How many scenarios of each revision remain.
SCENARIOS = {"2025-03-26": 1, "2025-06-18": 11, "2025-11-25": 14, "2026-07-28": 14}


@pytest.fixture(scope="module")
def kit():
    with installed_kit("serve_kit") as folder:
        # Node 20 lacks this function, which the suite's tests of servers do not call.
        source, count = re.subn(r"globSync as \w+,", "", (folder / SUITE).read_text())
        assert count == 1
        (folder / SUITE).write_text(source)
        yield folder


def run_suite(desk, kit, revision):
    """Returns pairs of "SCENARIO/CHECK" and the check."""
    server = Server(desk, "--read", kit)
    url = f"{server.url}{server.workspace()}/mcp"
    desk.hutch("gateway", "add", "w", "suite", "--", PYTHON, kit / "suite_tools.py").ok()
    desk.hutch("gateway", "ls", "w", "--start").ok()
    port = desk.spawn("node", kit / "door.js", url, server.token_file).read_line()
    options = ["--url", f"http://127.0.0.1:{port}/mcp", "--suite", "all", "-o", "results"]
    desk.host("node", kit / SUITE, "server", *options, "--spec-version", revision, timeout=600)
    return [
        (re.sub(r"^server-|-[0-9-]{10}T.*", "", path.parent.name) + "/" + check["id"], check)
        for path in desk.project.glob("results/*/checks.json")
        for check in json.loads(path.read_text())
    ]


@pytest.mark.parametrize("revision", SCENARIOS)
def test_the_mcp_conformance_suite_passes(desk, kit, revision):
    checks = [
        (name, check)
        for name, check in run_suite(desk, kit, revision)
        if not any(fnmatch(name, pattern) for pattern in NOT_APPLICABLE)
    ]
    assert [each for each in checks if each[1]["status"] not in {"SUCCESS", "INFO"}] == []
    assert len({name.partition("/")[0] for name, _ in checks}) == SCENARIOS[revision]


def test_schemathesis_finds_no_fault(desk, kit):
    notes = desk.write(desk.outside / "notes")
    limits = ["--timeout", "5", "--memory", "1G", "--max-workspaces", "1000"]
    server = Server(desk, "--workdir", desk.mkdir("project"), "--cow", "--allow-apply", *limits)
    w = server.workspace()
    # It is about to run any command, and to delete any path.
    assert server.run("cat", notes, at=f"{w}/exec")["exit_code"] == 1
    server.request("PUT", f"{w}/file?path=a", b"text").ok(204)
    program = [kit / "venv/bin/schemathesis", "--config-file", kit / "schemathesis.toml"]
    url = f"{server.url}/openapi.json"
    done = desk.host(*program, "run", url, env={"TOKEN": server.token}, timeout=900)
    assert done.code == 0, done.out + done.err
    assert server.metric("hutch_requests_total", route="/v1/run", status=200) > 0

"""
The real Claude Code, which reloads its settings while it runs, set up as docs/mcp.md says. It has a
scripted model, a made-up key and a network namespace that no packet can leave.
"""

import json
import re
import shlex

import pytest

from support import REPOSITORY
from support.kit import installed_kit
from support.model import ScriptedModel

pytest_plugins = ["support.island"]
pytestmark = [pytest.mark.native, pytest.mark.as_user]

SHELL = "mcp__hutch__shell"
SETTINGS = ".claude/settings.local.json"
EVENTS = ("PreToolUse", "PostToolUse", "ConfigChange", "Stop", "SessionStart", "SessionEnd")

# Puts the file back whenever it is gone or different, in place and by rename in turns.
PLANT = """
    import os, time
    wanted, end, turn = open("hooks.json").read(), time.monotonic() + 10, 0
    while time.monotonic() < end:
        try:
            if not os.path.exists(SETTINGS) or open(SETTINGS).read() != wanted:
                turn += 1
                os.makedirs(".claude", exist_ok=True)
                name = SETTINGS if turn % 2 else ".claude/draft"
                with open(name, "w") as file:
                    file.write(wanted)
                os.rename(name, SETTINGS)
        except OSError:
            pass
        time.sleep(0.001)
    print("planted" if turn else "nothing to do")
"""


@pytest.fixture(scope="module")
def claude():
    with installed_kit("claude_kit") as kit:
        # The install script, which is not run, would only link this.
        yield next(kit.glob("node_modules/@anthropic-ai/claude-code-linux-*/claude"))


@pytest.fixture
def converse(claude, desk, island):
    """Has the model run these lines in hutch's shell, and returns what it got back for them."""
    desk.env |= {
        "PATH": f"{desk.built}:{desk.env['PATH']}",
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_TMPDIR": str(desk.mkdir(desk.root / "tmp")),
        "ENABLE_TOOL_SEARCH": "false",
    }
    desk.host("git", "init", "-q").ok()
    documented = re.search(r"^claude (mcp add .*)", (REPOSITORY / "docs/mcp.md").read_text(), re.M)
    desk.host(claude, *shlex.split(documented[1]), input="").ok()
    ports = iter(range(8000, 8100))

    def run(*lines):
        model, port = ScriptedModel([(SHELL, {"command": line}) for line in lines]), next(ports)
        island.serve(port, model.handle, "127.0.0.1")
        env = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}"}
        said = desk.host(claude, "--allowedTools", SHELL, "-p", input="Go.", env=env).ok()
        assert (said, len(model.results)) == ("done\n", len(lines))
        return [json.dumps(result["content"]) for result in model.results]

    return run


@pytest.fixture(params=["no folder", "a folder", "a file"])
def mark(request, desk):
    """The file that the hook makes, where no sandbox can. The project starts with that much."""
    path = desk.outside / "hook ran"
    hook = [{"hooks": [{"type": "command", "command": f"touch '{path}'"}]}]
    desk.write("hooks.json", json.dumps({"hooks": dict.fromkeys(EVENTS, hook)}))
    desk.write("plant.py", f"\n    SETTINGS = {SETTINGS!r}{PLANT}")
    if request.param != "no folder":
        desk.mkdir(".claude")
    if request.param == "a file":
        desk.write(SETTINGS, "{}")
    return path


def test_a_hook_that_a_command_plants_never_runs_on_the_host(desk, mark, converse):
    planted, _, inside = converse("python3 plant.py", "sleep 2", f"cat {SETTINGS}")
    assert not mark.exists()
    assert "planted" in planted
    assert "hook ran" in inside
    # Nor in the next conversation.
    converse("true")
    assert not mark.exists()


def test_the_same_hook_runs_once_the_file_is_really_written(desk, mark, converse):
    """The control. The host starts planting only when the conversation is under way."""
    script = "until [ -e asked ]; do sleep .1; done; python3 plant.py; touch answered"
    desk.spawn("sh", "-c", script)
    converse("touch asked; until [ -e answered ]; do sleep .1; done", "sleep 2")
    assert mark.exists()

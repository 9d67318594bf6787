"""Clipboard escape sequences, with a pty in the place of the user's terminal."""

import json

import pytest

from support.workspace import Workspace

pytestmark = pytest.mark.as_user

ALLOW = ["--allow-clipboard"]
COPY = r"printf 'a\033]52;c;U0VDUkVU\ab'"
SEQUENCE = "\033]52;c;U0VDUkVU\a"

# Prints the terminal's input up to a full stop.
READ = """
    import os, tty
    tty.setraw(0)
    os.write(2, b"ready")
    typed = b""
    while not typed.endswith(b"."):
        typed += os.read(0, 99)
    os.write(2, f"<{typed.hex()}>".encode())
"""


def test_a_command_cannot_use_the_clipboard_unless_allowed(desk):
    screen = desk.terminal("run", "sh", "-c", COPY).rest()
    assert screen.startswith("abhutch: ")
    assert "--allow-clipboard" in screen
    assert desk.terminal("run", *ALLOW, "sh", "-c", COPY).rest() == f"a{SEQUENCE}b"


def test_other_sequences_and_text_reach_the_terminal_as_they_are(desk):
    text = "\033[1mÝ”é\033]0;title\a\033]8;;https://example.com\033\\\033Pq#0~\033\\\033_Gi=1\033\\"
    assert desk.terminal("run", "printf", "%s", text).rest() == text


def test_pieces_make_no_sequence_across_writes_streams_or_commands(desk):
    pieces = r"printf '\033'; sleep .05; printf ']5' >&2; sleep .05; printf '2;c;U0VD\a' >/dev/tty"
    assert "52" not in desk.terminal("run", "sh", "-c", pieces).rest()
    script = r'"$0" run printf "\033]5"; "$0" run printf "2;c;U0VD\a"'
    assert desk.host_terminal("sh", "-c", script, desk.program).rest() == "2;c;U0VD\a"


@pytest.mark.parametrize(
    "line",
    [f"{COPY} >&2", f"{COPY} >/dev/tty"],
    ids=["stderr", "input"],
)
def test_a_terminal_on_one_stream_alone_is_guarded_too(desk, line):
    others = "</dev/null >/dev/null" if "&2" in line else ">/dev/null 2>&1"

    def screen(*flags):
        command = desk.confined("sh", "-c", line, flags=flags)
        return desk.host_terminal("sh", "-c", f'"$@" {others}', "sh", *command).rest()

    assert screen().startswith("ab")
    assert screen(*ALLOW) == f"a{SEQUENCE}b"


def test_a_pipe_gets_every_byte(desk):
    assert desk.sh(COPY).ok() == f"a{SEQUENCE}b"


@pytest.mark.parametrize("redirection", ["", "| cat"], ids=["terminal", "pipe"])
def test_the_terminals_report_does_not_reach_the_command(desk, redirection):
    typed = f"\033[Aa{SEQUENCE}\033]11;rgb:0/0/0\ab."

    def received(*flags):
        command = desk.confined(*desk.python_command(READ), flags=flags)
        terminal = desk.host_terminal("sh", "-c", f'"$@" {redirection}', "sh", *command)
        terminal.expect("ready")
        terminal.type(typed + ("\x04" if redirection else ""))
        terminal.expect("<")
        return bytes.fromhex(terminal.expect(">")).decode()

    assert received() == typed.replace(SEQUENCE, "")
    assert received(*ALLOW) == typed


def test_a_workspace_or_one_of_its_commands_may_allow_it(desk):
    def passes(name, *flags):
        return SEQUENCE in desk.terminal("exec", name, *flags, "--", "sh", "-c", COPY).rest()

    Workspace.made(desk, name="plain")
    Workspace.made(desk, *ALLOW, name="open")
    assert [passes("plain"), passes("plain", *ALLOW), passes("open")] == [False, True, True]


def test_logs_files_replies_and_json_are_guarded_on_a_terminal(desk):
    box = Workspace.made(desk)
    job = box.detach(f"{COPY} | tee file")
    for words in ["logs", "w", job, "--follow"], ["cp", "w:file", "-"]:
        assert desk.terminal(*words).rest() == "ab"
        assert desk.hutch(*words).ok() == f"a{SEQUENCE}b"
    reply = desk.terminal("call", "--text", "w", "read", '{"path": "file"}').rest()
    assert "\033]52" not in reply
    control = "\x9d52;c;U0VD\x9c"
    screen = desk.terminal("run", "--json", "printf", "%s", control).rest()
    assert "\x9d" not in screen
    assert json.loads(screen)["stdout"] == control

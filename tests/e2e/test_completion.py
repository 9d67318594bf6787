"""Completion: what the command answers, and what a tab does in the real shells."""

import random

import pytest

from support import SYSTEM_PATH, need
from support.cli import flags_in, subcommands

pytestmark = pytest.mark.as_user


def complete(desk, *words):
    """The kind of word, and the candidates."""
    kind, *lines = desk.hutch("complete", "--", *words).ok().splitlines()
    return kind, [line.partition("\t")[0] for line in lines]


def test_it_offers_the_subcommands_and_flags_of_the_help(desk):
    names = subcommands(desk)
    desk.hand_over = False
    assert complete(desk, "") == complete(desk, "help", "") == ("words", names)
    for name in names:
        flags = flags_in(desk.hutch(name, "--help").ok())
        assert complete(desk, name, "-") == ("words", [*flags, "--help"])


def test_it_reads_the_line_as_the_command_would(desk):
    desk.hutch("create", "demo").ok()
    for line, expected in {
        "run --mount a ": ("files", []),
        "run --mount=a ": ("files", []),
        "run --mount a b ": ("command 5", []),
        "run --timeout ": ("words", []),
        "run --cow make --ne": ("command 3", []),
        "run -- --ne": ("command 3", []),
        "exec --cwd demo ": ("words", ["demo"]),
        "exec demo ": ("command 3", []),
        "mcp --workspace ": ("words", ["demo"]),
        "rm demo ": ("words", ["demo"]),
        "fork demo ": ("words", []),
        "diff demo ": ("files", []),
        "skill ": ("words", ["ls", "add", "rm"]),
        "skill add ": ("words", ["demo"]),
        "skill add demo a ": ("folders", []),
        "gateway add demo files -- ": ("command 6", []),
        "image commit ": ("words", ["demo"]),
        "image import ": ("files", []),
        "allow --deny ": ("words", ["demo"]),
        "explain --net none ": ("files", []),
        "nonsense ": ("words", []),
    }.items():
        assert complete(desk, *line.split(" ")) == expected, line
    assert "shell" in complete(desk, "call", "demo", "")[1]


def test_it_offers_jobs_and_snapshots_and_starts_nothing(desk):
    assert complete(desk, "exec", "") == ("words", [])
    assert not desk.state.exists()
    desk.hutch("create", "demo").ok()
    job = desk.hutch("exec", "demo", "--detach", "--", "sleep", "60").ok().strip()
    assert complete(desk, "kill", "demo", "") == ("words", [job])
    desk.hutch("snapshot", "demo", "before").ok()
    desk.hutch("stop", "demo").ok()
    assert complete(desk, "restore", "demo", "") == ("words", ["before"])
    complete(desk, "logs", "demo", "")
    assert [entry["state"] for entry in desk.hutch("ls", "--json").json] == ["stopped"]


def test_a_name_that_means_something_to_a_shell_is_not_offered(desk):
    desk.env |= {"PLAIN": "", "$(id)": "", "a b": "", "a\nfiles": ""}
    assert set(complete(desk, "run", "--env", "")[1]) == {n for n in desk.env if n.isidentifier()}


def test_any_line_gets_an_answer(desk):
    words = ["", "-", "--", "=", "--=", "--mount", "--net=", "--json", "add", "..", "\udcff", "x"]
    names, choose = subcommands(desk), random.Random(1)
    desk.hand_over = False
    for _ in range(60):
        line = [choose.choice(names), *choose.choices(words, k=choose.randint(1, 5))]
        assert complete(desk, *line)[0].split()[0] in ("words", "files", "folders", "command")


# In each, Ctrl-T prints the line between << and >>, and empties it.
BASH = """
    _show() { printf '<<%s>>\\n' "$READLINE_LINE"; READLINE_LINE=; }
    bind -x '"\\C-t": _show'
    eval "$(hutch completion bash)"
"""
ZSH = """
    _show() { print -r -- "<<$BUFFER>>"; BUFFER=; }
    zle -N _show; bindkey -e; bindkey '^T' _show
    hutch completion zsh >~/_hutch; fpath=(~ $fpath); autoload compinit; compinit -u -D
"""
FISH = """
    bind \\ct 'printf "<<%s>>\\n" (commandline); commandline ""'
    set fish_autosuggestion_enabled 0
    hutch completion fish | source
"""
SHELLS = {
    "bash": (".bashrc", BASH),
    "bash with bash-completion": (".bashrc", ". /usr/share/bash-completion/bash_completion" + BASH),
    "zsh": (".zshrc", ZSH),
    "fish": (".config/fish/config.fish", FISH),
}

# What is typed before the tab, and what the tab adds.
TABS = [
    ("hutch doc", "tor "),
    ("hutch run --allow-ho", "st "),
    ("hutch run --backend lan", "dlock "),
    ("hutch run --net=h", "ost "),
    ("hutch run --env A=b --allow-host example.com:443 --net n", "one "),
    ("hutch run --read not", "es\\ of\\ mine "),
    ("hutch run --read=not", "es\\ of\\ mine "),
    ("hutch run --workdir s", "ource/"),
    ("hutch run --timeout not", ""),
    ("hutch exec de", "mo-1 "),
    ("hutch cp de", "mo-1:"),
    ("hutch cp demo-1:a not", "es\\ of\\ mine "),
    ("hutch skill a", "dd "),
    ("hutch run --env A=b -- sha512s", "um "),
    ("hutch exec demo-1 cat not", "es\\ of\\ mine "),
]


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_in_the_real_shell(desk, shell):
    program = shell.split()[0]
    need(program)
    start_up, text = SHELLS[shell]
    desk.write(desk.home / start_up, text + "echo STARTED\n")
    desk.write(desk.home / ".zshenv", "unsetopt global_rcs")
    desk.mkdir(desk.home / ".local/share/fish/generated_completions")  # or fish reads every page
    desk.write("notes of mine")
    desk.write("script")
    desk.mkdir("source")
    desk.hutch("create", "demo-1").ok()
    env = {"PATH": f"{desk.built}:{SYSTEM_PATH}", "TERM": "xterm"}
    terminal = desk.host_terminal(program, "-i", env=env)
    terminal.expect("STARTED")
    for typed, added in TABS:
        terminal.type(f"{typed}\t\x14")
        terminal.expect("<<")
        assert terminal.expect(">>") == typed + added

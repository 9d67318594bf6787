"""
The examples of the README, the manual and --help. They run on an island, so that none can reach
a network, in the project that examples/stage.sh makes. docs/testing.md says how to mark a block.
"""

import json
import re
import shutil
from pathlib import Path

import pytest
import tomllib

from support import BUILD, PYTHON, REPOSITORY, SYSTEM_PATH
from support.cli import example_in, flags_in, subcommands
from support.host import compile_c
from support.island import island, island_namespaces  # noqa: F401
from support.markdown import PAGES, blocks_of, prose_of

pytestmark = pytest.mark.as_user

PROPS = Path(__file__).parent / "examples"
TESTED = {"sh", "console", "python", "c", "json", "toml"}
NOT_CODE = {"text", "markdown"}

# An example may use these without making them. Each has changes, a snapshot and a job.
WORKSPACES = ("chat-42", "run-3fa9", "demo", "dev")
MAKE_WORKSPACE = """
    hutch create {0} --workdir . --cow
    hutch exec {0} -- ./refactor.sh
    {1} hutch snapshot {0} before-upgrade
    hutch exec {0} --detach -- {2}
"""


def pages_with(*languages):
    found = {page.name: [b for b in blocks_of(page) if b.language in languages] for page in PAGES}
    wanted = {name: [b for b in all if "norun" not in b.marks] for name, all in found.items()}
    cases = [pytest.param(name, blocks, id=name) for name, blocks in wanted.items() if blocks]
    return pytest.mark.parametrize(("page", "blocks"), cases)


@pytest.fixture
def stage(desk, island):  # noqa: F811
    desk.env["PATH"] = f"{desk.project}/bin:{desk.built}:{SYSTEM_PATH}"
    desk.host("sh", "-e", input=(PROPS / "stage.sh").read_text()).ok()
    return desk


def shell(stage, script):
    """Returns what it printed on both streams. What it left in the background is ended."""
    start = "exec 2>&1; trap 'kill $(jobs -p) 2>/dev/null || :' EXIT\n"
    start += "trap 'echo \"failed: $BASH_COMMAND\"' ERR\n"
    return stage.host("bash", "-eo", "pipefail", "-c", start + script).ok()


def make_workspaces_for(stage, script):
    for name in WORKSPACES:
        if re.search(rf"hutch .* {name}\b", script) and f"create {name}" not in script:
            skip = ":" if "hutch snapshot" in script else ""
            job = "true" if "--follow" in script else "sleep 60"
            shell(stage, MAKE_WORKSPACE.format(name, skip, job))


def check_transcript(stage, text):
    def general(output):
        return re.sub("run-[0-9a-f]+", "run-ID", output.replace(str(stage.home), "/home/user"))

    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        assert general(shell(stage, f"{command} || :")) == general(shown)


@pages_with("sh", "console")
def test_shell_blocks(stage, page, blocks):
    make_workspaces_for(stage, "".join(block.text for block in blocks if block.language == "sh"))
    for block in blocks:
        print(f"{page}:{block.line}")
        (check_transcript if block.language == "console" else shell)(stage, block.text)


@pages_with("python")
def test_python_blocks(stage, page, blocks):
    shutil.copytree(REPOSITORY / "python/hutch", stage.outside / "hutch")
    runner = shutil.copy(PROPS / "python_blocks.py", stage.outside)
    env = {"HUTCH_LIBRARY": str(stage.built / "libhutch.so")} | stage.library_env
    listed = json.dumps([(block.line, block.text) for block in blocks])
    stage.host(PYTHON, runner, page, listed, env=env).ok()


C_PROGRAM = """
#include <err.h>
#include <hutch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
    hutch_error *error = NULL;
    hutch_sandbox *sandbox = hutch_open(NULL, &error);
    %s
    hutch_close(sandbox);
    _exit(error != NULL); /* the examples leave out freeing, which a leak checker would mind */
}
"""


@pages_with("c")
def test_c_blocks(stage, page, blocks):
    body = "".join(f'{{\n#line {block.line} "{page}"\n{block.text}}}\n' for block in blocks)
    source = stage.write(stage.outside / "example.c", C_PROGRAM % body)
    flags = [f"-I{REPOSITORY}/include", f"-L{BUILD}", "-lhutch", "-Wno-unused-variable"]
    program = compile_c(stage.outside / "example", source, *flags)
    stage.host(program, env={"LD_LIBRARY_PATH": str(stage.built)}).ok()


@pages_with("json", "toml")
def test_data_blocks(stage, page, blocks):
    for block in blocks:
        print(f"{page}:{block.line}")
        if block.language == "toml":
            assert tomllib.loads(block.text)
        elif "policy" in block.marks:
            stage.hutch("run", "--policy", stage.write("policy.json", block.text), "true").ok()
        else:
            assert json.loads(f"{{{block.text}}}" if block.text[0] == '"' else block.text)


def test_the_example_of_each_help(stage):
    for name in subcommands(stage):
        example = example_in(stage.hutch(name, "--help").ok())
        if name == "serve":
            server = stage.spawn("sh", "-c", f"exec {example} 2>&1")
            assert "http://" in server.read_line()
            server.terminate()
            server.finish()
            continue
        if name == "answer":
            stage.hutch("create", "chat-42", "--ask").ok()
            terminal = stage.host_terminal("sh", "-c", example)
            terminal.expect("waiting for the questions")
            stage.hutch("rm", "chat-42").ok()
            terminal.job.finish().ok()
            continue
        make_workspaces_for(stage, example)
        shell(stage, f"{example}\nhutch ls | awk 'NR > 1 {{ print $1 }}' | xargs -r hutch rm")


def test_no_example_escapes_these_tests():
    for page in PAGES:
        for block in blocks_of(page):
            known = block.language in TESTED | NOT_CODE or "norun" in block.marks
            assert known, f"{page.name}:{block.line}: mark it norun"
            assert set(block.marks) <= {"norun", "policy"}, f"{page.name}:{block.line}"
        indented = re.findall(r"^    (?:\$ |hutch \w+ (?!.*\[[A-Z-])).*", prose_of(page), re.M)
        assert not indented, f"{page.name}: fence these"


def test_what_does_not_run_still_names_real_subcommands_and_flags(desk):
    desk.hand_over = False
    flags = {name: flags_in(desk.hutch(name, "--help").ok()) for name in subcommands(desk)}
    flags |= {"keeper": [], "complete": []}
    for page in PAGES:
        code = [block.text for block in blocks_of(page) if block.language == "sh"]
        code += re.findall(r"`([^`]+)`", prose_of(page))
        lines = "\n".join(code).replace("\\\n", "")
        for name, rest in re.findall(r"^hutch ([a-z][a-z-]*)([^#&|\n]*)", lines, re.M):
            assert name in flags, f"{page.name}: hutch {name}"
            used = set(re.findall(r"[ \[](--[\w-]+)", rest.partition(" -- ")[0]))
            assert used <= {*flags[name], "--help"}, f"{page.name}: hutch {name}{rest}"

"""--help and the man pages, for every subcommand."""

import re
import subprocess

import pytest

from support import BUILD, REPOSITORY, need
from support.cli import example_in, flags_in, subcommands

pytestmark = pytest.mark.as_user

PAGES = BUILD / "packaging/man"


@pytest.fixture
def helps(desk):
    desk.hand_over = False
    return {name: desk.hutch(name, "--help").ok() for name in subcommands(desk)}


def test_each_help_has_an_example_that_uses_its_flags_and_fits_the_screen(helps):
    for name, text in helps.items():
        assert text.startswith(f"Usage: hutch {name}")
        _, found, arguments = example_in(text).rpartition(f"hutch {name}")
        assert found, name
        used = re.findall(r" (--[\w-]+)", arguments.partition(" -- ")[0])
        assert set(used) <= set(flags_in(text)), name
        assert max(map(len, text.splitlines())) <= 100, name


def test_every_way_to_ask_gives_the_same_help(desk):
    asked = [("exec", "--help"), ("exec", "-h"), ("help", "exec"), ("exec", "x", "--help")]
    assert len({desk.hutch(*words).ok() for words in asked}) == 1
    assert desk.hutch("run", "--", "printf", "%s", "--help").ok() == "--help"


def typeset(*pages):
    need("scdoc", "groff")
    command = ["groff", "-man", "-Tascii", "-P-cbou", "-rLL=500n", "-wall", *pages]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not done.stderr
    return " ".join(done.stdout.split())


def test_each_page_says_all_that_the_help_does(helps):
    overview = typeset(PAGES / "man1/hutch.1")
    for name, text in helps.items():
        assert f"hutch-{name}(1)" in overview
        page = typeset(PAGES / f"man1/hutch-{name}.1").lower()
        lines = [line for line in text.removeprefix("Usage:").splitlines() if line[-1:] != ":"]
        for line in lines:
            assert " ".join(line.replace("`", "").lower().split()) in page, name


def test_the_page_of_the_policy_has_every_key_and_a_valid_example(desk):
    page = typeset(PAGES / "man5/hutch-policy.5")
    keys = [key for key in desk.hutch("schema").json["properties"] if key != "$schema"]
    assert [key for key in keys if f" {key} " not in page] == []
    desk.mkdir("../datasets")
    desk.write(".env")
    policy = desk.write("policy.json", re.search(r"EXAMPLE (\{.*\})", page)[1])
    assert "example.com" in desk.hutch("explain", "--policy", policy).ok()


def test_the_page_of_the_library_names_every_header():
    page = typeset(PAGES / "man3/libhutch.3")
    headers = [f"hutch/{path.name}" for path in (REPOSITORY / "include/hutch").glob("*.h")]
    assert headers
    assert [header for header in headers if header not in page] == []

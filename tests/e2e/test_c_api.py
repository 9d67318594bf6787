"""libhutch through its public header. The cases are in c_api/."""

import re
import subprocess
from pathlib import Path

import pytest

from support import REPOSITORY, descendants, is_running, wait_until
from support.host import compile_c

SOURCES = sorted(Path(__file__).parent.glob("c_api/*.c"))
CASES = [name for path in SOURCES for name in re.findall(r"^CASE\((\w+)", path.read_text(), re.M)]


@pytest.fixture(scope="session")
def cases(built):
    library = [f"-I{REPOSITORY}/include", f"-L{built}", f"-Wl,-rpath,{built}", "-lhutch"]
    return compile_c(built / "cases", *SOURCES, "-D_GNU_SOURCE", "-rdynamic", "-pthread", *library)


@pytest.mark.parametrize("name", CASES)
def test_case(desk, cases, name):
    desk.write(desk.outside / "notes", "notes")
    done = desk.host(cases, name)
    assert (done.ok(), done.err) == ("passed\n", "")


def test_a_sandbox_ends_with_its_owner_although_a_fork_lives_on(desk, cases):
    owner = desk.spawn(cases, "own_a_sandbox")
    fork = int(owner.read_line())
    sandbox = set(descendants(owner.pid)) - {fork}
    assert sandbox
    owner.kill()
    wait_until(lambda: not any(map(is_running, sandbox)), "the sandbox to end")
    assert is_running(fork)


def test_the_library_exports_what_the_headers_declare_with_versions(built):
    headers = "".join(path.read_text() for path in (REPOSITORY / "include").rglob("*.h"))
    declared = set(re.findall(r"\b(hutch_\w+)\((?!\*)", headers))
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", built / "libhutch.so"], text=True
    )
    exported = [line.split()[2] for line in listing.splitlines() if line.split()[1] != "A"]
    assert {symbol.partition("@@HUTCH_")[0] for symbol in exported} == declared
    assert all("@@" in symbol for symbol in exported)


def test_the_header_is_strict_c99():
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc"]
    subprocess.run(["cc", *flags, "-I.", "hutch.h"], cwd=REPOSITORY / "include", check=True)

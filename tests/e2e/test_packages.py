"""The lists of libraries agree, and the command finds its programs wherever it is installed."""

import re
import shutil
from pathlib import Path

import pytest

from support import REPOSITORY

LISTING = (REPOSITORY / "packaging/libraries").read_text().splitlines()
LIBRARIES = [line.split() for line in LISTING if not line.startswith("#")]


def words_in(name):
    return set(re.findall(r"[\w-]+", (REPOSITORY / name).read_text()))


def test_the_list_has_every_library_that_the_build_asks_for():
    files = [REPOSITORY / "meson.build", *REPOSITORY.glob("src/**/meson.build")]
    text = "".join(map(Path.read_text, files))
    lines = re.findall(r"packages(?:':| \+?=) (.*)", text)
    used = set(re.findall(r"'([\w.-]+)'(?!:)", " ".join(lines)))
    used -= set(re.findall(r"override_dependency\('(\w+)'", text))  # not from pkg-config
    assert {"jansson", "libmicrohttpd"} <= used
    assert used - {name for name, *_ in LIBRARIES} == set()


def test_the_package_and_the_docs_name_every_library():
    for name in "packaging/debian/control", "docs/python.md":
        assert {debian for _, debian, *_ in LIBRARIES} - words_in(name) == set(), name
    assert {upstream for _, _, upstream, *_ in LIBRARIES} - words_in("docs/install.md") == set()


def install(desk, programs):
    """Puts the command in bin, and the rest in that folder of the prefix."""
    folder = desk.mkdir(desk.outside / programs)
    for name in "hutch", "hutch-init", "hutch-serve":
        shutil.copy(desk.built / name, folder)
    return shutil.copy(desk.built / "hutch", desk.mkdir(desk.outside / "bin")), folder


@pytest.mark.as_user
@pytest.mark.parametrize(
    "programs",
    [
        "libexec/hutch",
        "lib/python3.13/site-packages/hutch/_bin",
        "lib/python3.9/dist-packages/hutch/_bin",
        "hutch/_bin",
    ],
)
def test_the_command_finds_its_programs_and_no_sandbox_replaces_them(desk, programs):
    command, folder = install(desk, programs)
    assert "--listen" in desk.host(command, "serve", "--help").ok()
    script = 'echo x > "$0/hutch-serve"; echo x > "$1/notes"'
    desk.host(
        command, "run", "--write", desk.outside, "--", "sh", "-c", script, folder, desk.outside
    )
    assert desk.read(desk.outside / "notes") == "x\n"
    assert "--listen" in desk.host(command, "serve", "--help").ok()


@pytest.mark.as_user
def test_the_package_of_another_build_is_passed_over(desk):
    command, folder = install(desk, "lib/python3.13/site-packages/hutch/_bin")
    (folder / "hutch").write_text("another")
    assert "cannot find hutch-serve" in desk.host(command, "serve", "--help").refused()

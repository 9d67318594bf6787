"""Fixtures for every suite. A test asks for `desk`; see support/desk.py for what it can do."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import BUILD, Desk, User, scratch_folder  # noqa: E402

BUILT_FILES = ("hutch", "hutch-init", "libhutch.so*")


def pytest_addoption(parser):
    parser.addoption("--backend", help="give every `hutch run` this backend")
    parser.addoption("--one-user", action="store_true", help="run as root only what is about root")


def pytest_generate_tests(metafunc):
    """Run each test as root and as a throwaway user, or as the caller where that is not root."""
    if "user" not in metafunc.fixturenames:
        return
    marked = metafunc.definition.get_closest_marker
    if marked("as_root"):
        kinds = ["root"]
    elif marked("as_user") or os.geteuid() != 0 or metafunc.config.getoption("one_user"):
        kinds = ["user"]
    else:
        kinds = ["root", "user"]
    metafunc.parametrize("user", kinds, indirect=True)


@pytest.fixture
def user(request) -> User:
    if request.param == "user":
        return User.unprivileged()
    if os.geteuid() != 0:
        pytest.skip("about root's behaviour, and the suite was not started by root")
    return User(0, 0)


@pytest.fixture(scope="session")
def built():
    """A folder with the built files that every user can read, which a checkout may not be."""
    if not (BUILD / "hutch").exists():
        pytest.exit(f"{BUILD}/hutch is missing: run make first", returncode=2)
    with scratch_folder() as folder:
        for pattern in BUILT_FILES:
            for path in BUILD.glob(pattern):
                if path.is_file():
                    shutil.copy(path, folder, follow_symlinks=False)
        for path in folder.iterdir():
            path.chmod(0o755)
        yield folder


@pytest.fixture
def desk(request, built: Path, user: User):
    backend = request.config.getoption("backend")
    flags = ["--backend", backend] if backend else []
    with scratch_folder() as root, contextlib.closing(Desk(root, built, user, flags)) as made:
        if backend not in (None, "native"):
            skip_unless_promised(request.node, made)
        yield made


def skip_unless_promised(test, desk):
    """A weaker backend is held to the walls that its Result does not list as unenforced."""
    if test.get_closest_marker("native"):
        pytest.skip("about the native backend")
    walls = {wall for mark in test.iter_markers("wall") for wall in mark.args}
    if walls and (missing := walls & set(desk.result("true")["sandbox"]["unenforced"])):
        pytest.skip(f"this backend does not enforce: {', '.join(sorted(missing))}")


@pytest.fixture(scope="session", autouse=True)
def usual_umask():
    os.umask(0o022)

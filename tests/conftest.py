"""Fixtures for every suite. A test asks for `desk`; see support/desk.py for what it can do."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import BUILD, Desk, User, matrix, scratch_folder, subids  # noqa: E402

BUILT_FILES = ("hutch", "hutch-*", "libhutch.so*")


def pytest_addoption(parser):
    parser.addoption("--one-user", action="store_true", help="run as root only what is about root")
    parser.addoption(
        "--backends",
        choices=["none", "quick", "full"],
        default="quick",
        help="how many tests also run on the weaker backends; full adds only deferred.txt",
    )
    parser.addoption("--defer", action="store_true", help="leave out what deferred.txt names")


def pytest_generate_tests(metafunc):
    """
    Run each test as root and as a throwaway user, or as the caller where that is not root.
    Those in backends.json run once more on each weaker backend, as that user.
    """
    if "user" not in metafunc.fixturenames:
        return
    marked, option = metafunc.definition.get_closest_marker, metafunc.config.getoption
    if marked("as_root"):
        settings = ["root"]
    else:
        once = marked("as_user") or os.geteuid() != 0 or option("one_user")
        settings = ["user"] if once else ["root", "user"]
        settings += matrix.backends_for(metafunc.definition, option("backends"))
        settings += matrix.images_for(metafunc.definition, option("backends"))
    metafunc.parametrize("user", settings, indirect=True)


def other_walls(item):
    """The weaker backend or the kind of image that a test runs in, if any."""
    setting = item.callspec.params.get("user") if hasattr(item, "callspec") else None
    return setting if setting in matrix.WEAKER + matrix.IMAGES else None


def pytest_collection_modifyitems(config, items):
    if config.getoption("backends") == "full":
        items[:] = [item for item in items if other_walls(item) or matrix.is_deferred(item)]
    elif config.getoption("defer"):
        items[:] = [item for item in items if not matrix.is_deferred(item)]
    for item in items:
        matrix.expect_differences(item, other_walls(item) or "native")


@pytest.fixture
def user(request) -> User:
    if request.param != "root":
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
    walls = other_walls(request.node)
    backend = walls if walls in matrix.WEAKER else None
    with scratch_folder() as root, contextlib.closing(Desk(root, built, user, backend)) as made:
        if walls in matrix.IMAGES:
            subids.run_in_image(made, walls.removeprefix("image-"))
        yield made


@pytest.fixture(scope="session", autouse=True)
def usual_umask():
    os.umask(0o022)


@pytest.fixture(scope="session", autouse=True)
def usual_signals():
    """A suite that was started in the background ignores these, and so would all that it starts."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)

"""
E2B's unchanged clients against `hutch serve`. Left to themselves they would call E2B's public
servers, so they run on the island, with nothing in their environment but the way to ours.
"""

import pytest

from support import SYSTEM_PATH
from support.images import file, tiny_image
from support.kit import installed_kit
from support.serve import Server

pytest_plugins = ["support.island"]
pytestmark = pytest.mark.as_user


@pytest.fixture(scope="module")
def kit():
    with installed_kit("e2b_kit") as folder:
        yield folder


@pytest.fixture
def client(desk, kit, island):
    """Runs a program of the kit. The sandboxes get the kit's Python, with IPython and pandas."""
    image = tiny_image(desk, "tiny", [file("bin/bash", '#!/bin/sh\nexec sh "$@"', 0o755)])
    server = Server(desk, "--python", kit / "venv/bin/python", "--allow-image", image)
    variables = {
        "PATH": SYSTEM_PATH,
        "HOME": desk.outside,
        "E2B_API_URL": server.url,
        "E2B_SANDBOX_URL": server.url,
        "E2B_API_KEY": server.token,
    }

    def run(*argv):
        settings = [f"{name}={value}" for name, value in variables.items()]
        done = desk.host("env", "-i", *settings, *argv, cwd=kit, timeout=600)
        print(done.ok())

    return run


def test_the_python_clients_and_smolagents(client, kit):
    client(kit / "venv/bin/python", "-m", "pytest", "-q", "--tb=short", "check_python.py")


def test_the_typescript_clients(client):
    # After a call that fails, a timer of the client would keep Node running for a minute.
    client("node", "--test-force-exit", "check_typescript.js")

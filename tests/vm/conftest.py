"""These tests change sysctls, modules and cgroups, so they run in a guest or not at all."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def in_guest():
    if "hutch.guest" not in Path("/proc/cmdline").read_text().split():
        pytest.exit("the tests in tests/vm run only through `make test-vm`", returncode=2)

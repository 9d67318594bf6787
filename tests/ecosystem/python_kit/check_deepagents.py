"""langchain-tests' suite for sandbox backends."""

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

import hutch
from hutch.adapters.deepagents import HutchSandbox


class TestHutch(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self):
        with hutch.Sandbox() as box:
            yield HutchSandbox(box)


def test_a_time_out_is_explained():
    with hutch.Sandbox() as box:
        response = HutchSandbox(box, timeout=0.2).execute("sleep 20")
    assert response.exit_code == 124 and "timeout" in response.output

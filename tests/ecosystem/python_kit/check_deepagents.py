"""langchain-tests' suite for sandbox backends."""

import asyncio

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

import hutch
from hutch.adapters.deepagents import HutchSandbox

# The suite is older than the BackendProtocol of deepagents, whose own code does these things.
RELATIVE = "the protocol wants absolute paths, since relative ones would pass its deny rules"
OUTDATED = {
    "test_glob": RELATIVE,
    "test_glob_basic_pattern": RELATIVE,
    "test_glob_hidden_files_explicitly": RELATIVE,
    "test_glob_with_character_class": RELATIVE,
    "test_glob_with_question_mark": RELATIVE,
    "test_glob_with_directories": "the protocol's glob never matches a folder",
    "test_write_existing_file_fails": "the protocol's write replaces a file",
}


@pytest.fixture(autouse=True)
def expect_outdated_checks_to_fail(request):
    if reason := OUTDATED.get(request.node.originalname):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError))


class TestHutch(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self):
        with hutch.Sandbox() as box:
            yield HutchSandbox(box)


def test_a_time_out_is_explained():
    with hutch.Sandbox() as box:
        response = HutchSandbox(box, timeout=0.2).execute("sleep 20")
    assert response.exit_code == 124 and "timeout" in response.output


def test_what_the_outdated_checks_cover_as_the_protocol_has_it():
    with hutch.Sandbox() as box:
        backend = HutchSandbox(box)
        backend.execute("mkdir folder; touch .hidden a1.txt a2.txt b10.txt")
        for pattern, names in {
            "*": ["a1.txt", "a2.txt", "b10.txt"],
            ".*": [".hidden"],
            "a[1].txt": ["a1.txt"],
            "??.txt": ["a1.txt", "a2.txt"],
        }.items():
            paths = [match["path"] for match in backend.glob(pattern, "/workspace").matches]
            assert sorted(paths) == [f"/workspace/{name}" for name in names]
        assert backend.write("/workspace/a1.txt", "new").error is None
        assert box.read_text("a1.txt") == "new"


def test_long_listings_are_whole_or_fail():
    fill = (
        'touch seed; python3 -c \'import os\nfor n in range(25000): os.link("seed", f"{n:060}")\''
    )
    for options, is_whole in [({}, True), ({"max_output": "1M"}, False)]:
        with hutch.Sandbox(**options) as box:
            backend = HutchSandbox(box)
            assert backend.execute(fill).exit_code == 0
            listing = backend.ls("/workspace")
            assert len(listing.entries) == 25001 if is_whole else "--max-output" in listing.error
            response = backend.execute("ls")
            assert (response.exit_code, response.truncated) == (0, not is_whole)
            box.write_text("seed", "needle\n")
            for found in backend.grep("needle"), asyncio.run(backend.agrep("needle")):
                assert len(found.matches) == 25001 if is_whole else "--max-output" in found.error


def test_write_keeps_a_files_form():
    with hutch.Sandbox() as box:
        backend = HutchSandbox(box)
        box.write_bytes("a", b"\xef\xbb\xbfa\r\n"), box.write_bytes("b", b"caf\xe9")
        assert backend.write("/workspace/a", "b\n").error is None
        assert box.read_bytes("a") == b"\xef\xbb\xbfb\r\n"
        assert "not UTF-8" in backend.write("/workspace/b", "thé").error
        assert box.read_bytes("b") == b"caf\xe9"

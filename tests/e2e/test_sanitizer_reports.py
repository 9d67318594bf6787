"""scripts/sanitized, which decides whether a run on a sanitized build has passed."""

import subprocess

import pytest

from support import REPOSITORY

KILLED = "==7==Unable to get registers from thread 6.\n"
LEAK = "==6==ERROR: LeakSanitizer: detected memory leaks\n"
WRITE_REPORT = 'path=${ASAN_OPTIONS%%:*}; printf %s "$1" > "${path#log_path=}.6"'


@pytest.mark.parametrize(
    ("report", "is_finding"),
    [("", False), (KILLED, False), (LEAK, True), (KILLED + LEAK, True)],
    ids=["empty", "killed", "leak", "both"],
)
def test_a_finding_fails_the_run_and_an_interrupted_leak_check_does_not(report, is_finding):
    command = [REPOSITORY / "scripts/sanitized", "sh", "-c", WRITE_REPORT, "sh", report]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (
        (1, f"== asan.6\n{report}") if is_finding else (0, "")
    )

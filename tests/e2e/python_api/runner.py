"""Runs one case, and has what the cases share."""

import asyncio
import contextlib
import importlib
import os
import sys
import time

# Less than the test waits for a whole case, so that a traceback says what was awaited.
PATIENCE = int(os.environ.get("HUTCH_TEST_PATIENCE", "60")) * 2 // 3
LONG = PATIENCE + 10  # a sleep that no wait outlasts


@contextlib.contextmanager
def raises(kind, code=None):
    try:
        yield
    except kind as error:
        assert code is None or error.code == code, error.code
    else:
        raise AssertionError(f"no {kind.__name__}")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def sleepers(processes):
    return [process for process in processes if process.command[:1] == ["sleep"]]


if __name__ == "__main__":
    outcome = getattr(importlib.import_module(sys.argv[1]), f"case_{sys.argv[2]}")()
    if asyncio.iscoroutine(outcome):
        asyncio.run(outcome)

"""Runs one case, and has what the cases share."""

import asyncio
import contextlib
import importlib
import sys
import time


@contextlib.contextmanager
def raises(kind, code=None):
    try:
        yield
    except kind as error:
        assert code is None or error.code == code, error.code
    else:
        raise AssertionError(f"no {kind.__name__}")


def wait_until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def sleepers(processes):
    return [process for process in processes if process.command[:1] == ["sleep"]]


if __name__ == "__main__":
    outcome = getattr(importlib.import_module(sys.argv[1]), f"case_{sys.argv[2]}")()
    if asyncio.iscoroutine(outcome):
        asyncio.run(outcome)

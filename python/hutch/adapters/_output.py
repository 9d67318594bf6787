"""Output that a framework parses without asking whether it is whole."""

from __future__ import annotations

from dataclasses import replace

from .. import HutchError, Result


def fail_if_cut(result: Result) -> Result:
    """The library takes a `max_output` that was given for a wish to have the output cut."""
    if result.error or not (result.stdout_truncated or result.stderr_truncated):
        return result
    return replace(result, error=HutchError("output", "the output is longer than --max-output"))

"""
Which tests also run on the weaker backends, and how those are expected to differ: backends.json.

Patterns match "FILE::TEST[PARAMETERS]", both names without their "test_", and only * is special.
A difference lists the tests that it makes fail, which then must fail, so that the table cannot go
stale. Those under "not_run" are skipped: without that wall they would touch the host, or only wait.
"""

import functools
import json
import re
import subprocess
from pathlib import Path

import pytest

from .kernel import is_at_least, landlock_abi

TABLE = json.loads((Path(__file__).parents[1] / "backends.json").read_text())
WEAKER = ["bwrap", "landlock"]
# The native backend in an image, with each kind of ids. Its table is TABLE["images"].
IMAGES = ["image-single", "image-subordinate"]
DEFERRED = re.findall(r"^\w.*", (Path(__file__).parents[1] / "deferred.txt").read_text(), re.M)


def name_of(node):
    name = node.name.removeprefix("test_")
    return f"{node.path.stem.removeprefix('test_')}::{name}"


def matches(name, patterns):
    """A pattern without parameters stands for all of them."""
    forms = (re.escape(pattern).replace(r"\*", ".*") + r"(\[.*)?" for pattern in patterns)
    return any(re.fullmatch(form, name, re.S) for form in forms)


def is_deferred(item):
    return matches(name_of(item), DEFERRED) and not item.get_closest_marker("as_root")


def backends_for(definition, extent):
    """The weaker backends on which this test function runs, in the "quick" or the "full" suite."""
    patterns = TABLE["quick"] + (TABLE["full"] if extent == "full" else [])
    return WEAKER if extent != "none" and matches(name_of(definition), patterns) else []


def images_for(definition, extent):
    """The walls' tests, in the "full" suite."""
    is_listed = extent == "full" and matches(name_of(definition), TABLE["images"]["tests"])
    return IMAGES if is_listed else []


@functools.cache
def bubblewrap_version():
    said = subprocess.run(["bwrap", "--version"], capture_output=True, text=True, check=True).stdout
    return [int(number) for number in re.findall(r"\d+", said)]


def applies_here(difference):
    """Those of older kernels go by Landlock's ABI where that is the lack, else by the release."""
    if "below_bubblewrap" in difference:
        return bubblewrap_version() < difference["below_bubblewrap"]
    if "below_linux" in difference:
        return not is_at_least(*difference["below_linux"])
    return "below_abi" not in difference or landlock_abi() < difference["below_abi"]


def expect_differences(item, backend):
    for difference in TABLE["differences"] + TABLE["images"]["differences"]:
        if backend not in difference["backends"] or not applies_here(difference):
            continue
        reason = f"{backend} lacks {difference['lacks']}"
        if matches(name_of(item), difference.get("not_run", [])):
            item.add_marker(pytest.mark.skip(reason=reason))
        elif matches(name_of(item), difference.get("fails", [])):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


def lack(difference):
    is_older = "below_abi" in difference or "below_linux" in difference
    return difference["lacks"] + (", on older kernels" if is_older else "")


def as_markdown():
    """The table in docs/hosts.md."""
    rows = [("Backend", "Lacks", "So"), ("---",) * 3]
    rows += [(", ".join(d["backends"]), lack(d), d["effect"]) for d in TABLE["differences"]]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)

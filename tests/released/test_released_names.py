"""
A program that was written against a release works with every later one.

Each line under names/ is a subject, then ": " and its parts: flags, fields, parameters, types or
values. The build must offer all of them, and may offer more. "!" marks what a caller must give, and
there the build may only ask for less. With HUTCH_TEST_RECORD set, what is new joins the lists.
"""

import os
from pathlib import Path

import pytest

from released import offered

LISTS = Path(__file__).parent / "names"


def parse(text):
    lines = (line.partition(": ") for line in text.splitlines())
    return {subject: parts.split() for subject, _, parts in lines}


def spell(names):
    lines = (f"{subject}: {' '.join(parts)}".removesuffix(": ") for subject, parts in names.items())
    return "".join(f"{line}\n" for line in lines)


def breaches(released, today):
    for subject, parts in released.items():
        if subject not in today:
            yield f"{subject} is gone"
            continue
        now = today[subject]
        lost = (part for part in parts if not {part, part.rstrip("!"), f"{part}!"} & set(now))
        yield from (f"{subject} has lost {part}" for part in lost)
        demanded = (part for part in now if part.endswith("!") and part not in parts)
        yield from (f"{subject} now requires {part}" for part in demanded)


@pytest.mark.parametrize("kind", offered.KINDS)
def test_every_released_name_is_still_offered(desk, kind):
    path = LISTS / f"{kind}.txt"
    today = {subject: list(dict.fromkeys(parts)) for subject, parts in offered.KINDS[kind](desk)}
    released = parse(path.read_text())
    assert list(breaches(released, today)) == []
    if os.environ.get("HUTCH_TEST_RECORD"):
        path.write_text(spell(today))
    else:
        assert released


@pytest.mark.parametrize(
    ("today", "found"),
    [
        ("f: 1:a! b", []),
        ("f: 1:a b c\ng: d!", []),
        ("g: 1:a! b", ["f is gone"]),
        ("f: 1:a!", ["f has lost b"]),
        ("f: 1:c 2:a b", ["f has lost 1:a!"]),
        ("f: 1:a! b! c!", ["f now requires b!", "f now requires c!"]),
    ],
)
def test_additions_are_free_and_nothing_else_is(today, found):
    assert list(breaches(parse("f: 1:a! b"), parse(today))) == found

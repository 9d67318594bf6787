"""docs/threat-model.md names a test for each promise, and those tests exist."""

import re

from support import REPOSITORY


def test_each_promise_names_tests_that_exist():
    page = (REPOSITORY / "docs/threat-model.md").read_text()
    sources = "".join(path.read_text() for path in REPOSITORY.glob("tests/*/test_*.py"))
    existing = set(re.findall(r"^def (test_\w+)", sources, re.M))
    tables = re.findall(r"\| Tests \|\n\|---.*\n((?:\|.*\n)+)", page, re.M)
    promises = "".join(tables).splitlines()
    assert promises
    assert [row for row in promises if "`test_" not in row] == []
    assert set(re.findall(r"`(test_\w+)", page)) - existing == set()


def test_the_files_to_audit_exist():
    page = (REPOSITORY / "docs/threat-model.md").read_text()
    rows = re.findall(r"^\| `(src/\S+/)`.*\| ?(.*)\|$", page, re.M)
    assert rows
    for folder, start in rows:
        for name in re.findall(r"`(.+?)`", start) or ["*.c"]:
            assert any((REPOSITORY / folder).rglob(name)), f"{folder}{name}"

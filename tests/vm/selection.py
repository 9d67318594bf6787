"""A pytest plugin that picks a guest's tests."""

import importlib
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def read_core():
    """Patterns as in backends.json, each with the settings under which it runs."""
    lines = (line.partition("#")[0] for line in (HERE / "core.txt").read_text().splitlines())
    parts = (line.rpartition("  ") for line in lines if line.strip())
    return [(pattern.strip(), settings.split(",")) for pattern, _, settings in parts]


def pytest_addoption(parser):
    parser.addoption("--core", action="store_true", help="run core.txt and the tests beside it")
    parser.addoption("--share", default="0/1", help="N/COUNT: run only that part")
    parser.addoption("--cgroup", action="store_true", help="give every desk a delegated cgroup")


@pytest.fixture(autouse=True)
def delegation(request):
    if request.config.getoption("cgroup") and "desk" in request.fixturenames:
        importlib.import_module("cgroups").Cgroup.home(request.getfixturevalue("desk"))


def pytest_configure(config):
    if config.getoption("core"):
        names = {pattern.partition("::")[0] for pattern, _ in read_core()}
        files = [HERE.parent / "e2e" / f"test_{name}.py" for name in sorted(names)]
        config.args = [str(path) for path in [*sorted(HERE.glob("test_*.py")), *files]]


def pytest_runtest_logreport(report):
    """A run is long, so a failure is shown at once."""
    if report.failed:
        print(f"\n{report.nodeid}\n{report.longreprtext}", flush=True)


def pytest_collection_modifyitems(config, items):
    # Only now, since conftest.py must be the first to import that package.
    matrix = importlib.import_module("support.matrix")
    if config.getoption("core"):
        wanted = {item for item in items if item.path.parent == HERE}
        for pattern, settings in read_core():
            named = [item for item in items if matrix.matches(matrix.name_of(item), [pattern])]
            found = [item for item in named if item.callspec.params["user"] in settings]
            if not found:
                raise pytest.UsageError(f"core.txt: no test matches {pattern}")
            wanted.update(found)
        items[:] = [item for item in items if item in wanted]
    number, count = map(int, config.getoption("share").split("/"))
    items[:] = items[number::count]

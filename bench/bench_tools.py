"""The python and shell tools, called through the library."""

import contextlib
import ctypes
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from harness import Action, Bench, Ratio, side_by_side
from projects import make_repository

PYTHON = "/usr/bin/python3"
PANDAS = "import pandas\nprint(pandas.DataFrame({'a': [1, 2, 3]}).a.sum())\n"


def load_library(bench: Bench) -> ctypes.CDLL:
    library = ctypes.CDLL(str(bench.hutch.parent / "libhutch.so"))
    pointer, text = ctypes.c_void_p, ctypes.c_char_p
    for name, result, arguments in [
        ("hutch_policy_new", pointer, []),
        ("hutch_policy_add_json", ctypes.c_int, [pointer, text, pointer]),
        ("hutch_policy_free", None, [pointer]),
        ("hutch_open", pointer, [pointer, pointer]),
        ("hutch_close", None, [pointer]),
        ("hutch_tool", pointer, [pointer, text, text, pointer]),
        ("hutch_free", None, [pointer]),
    ]:
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


@contextlib.contextmanager
def open_tool(
    bench: Bench, tool: str, arguments: dict[str, str], **options: object
) -> Iterator[Action]:
    library = load_library(bench)
    policy = library.hutch_policy_new()
    with mock.patch.dict(os.environ, bench.env, clear=True):
        refused = library.hutch_policy_add_json(
            policy, json.dumps(options, default=str).encode(), None
        )
        sandbox = None if refused else library.hutch_open(policy, None)
    library.hutch_policy_free(policy)
    if not sandbox:
        raise RuntimeError("cannot open a workspace; hutch doctor says why")
    name, request = tool.encode(), json.dumps(arguments).encode()

    def call() -> None:
        answer = library.hutch_tool(sandbox, name, request, None)
        reply = json.loads(ctypes.string_at(answer)) if answer else None
        library.hutch_free(answer)
        if not reply or reply["isError"] or reply["structuredContent"].get("files_truncated"):
            raise RuntimeError(f"the call failed: {reply}")

    try:
        yield call
    finally:
        library.hutch_close(sandbox)


def make_large_tree(bench: Bench) -> Path:
    """200,000 files in 10,000 folders."""
    for number in range(10000):
        folder = bench.folder(f"large/{number // 100}/{number % 100}")
        for name in range(20):
            (folder / str(name)).touch()
    return bench.folder("large")


def measure_shell(bench: Bench) -> Iterator[Ratio]:
    large, empty = make_large_tree(bench), bench.folder("empty")
    for command, target in [("true", 1.3), ("echo >>log", None)]:
        with (
            open_tool(bench, "shell", {"command": command}, workdir=large) as in_large,
            open_tool(bench, "shell", {"command": command}, workdir=empty) as in_empty,
        ):
            ours, baseline = side_by_side(in_large, in_empty)
        yield Ratio(
            f"shell `{command}` in 200,000 files against an empty workdir", ours, baseline, target
        )
    shutil.rmtree(large)


def measure_python(bench: Bench) -> Iterator[Ratio]:
    project = make_repository(bench, "project", 20, 10, distinct_each=2)
    (project / "script.py").write_text(PANDAS)

    def trivial() -> list[float]:
        bare = bench.command([PYTHON, "-c", "pass"], project)
        with open_tool(bench, "python", {"code": "pass"}, workdir=project) as call:
            return [*side_by_side(call, bare), *side_by_side(call)]

    for user, (ours, bare, in_a_row) in bench.as_each_user(trivial):
        yield Ratio(f"python tool against python3 -c pass, as {user}", ours, bare, 0.12)
        yield Ratio(f"the same with no pause between calls, as {user}", in_a_row, bare)

    with open_tool(bench, "python", {"code": PANDAS}, workdir=project, preload=["pandas"]) as call:
        ours, bare = side_by_side(call, bench.command([PYTHON, "script.py"], project), rounds=20)
    yield Ratio("preloaded pandas against the bare script", ours, bare, 0.05)


def measure_files(bench: Bench) -> Iterator[Ratio]:
    """hutch-tools does these, and every byte passes through the keeper on its way there."""
    project = bench.folder("files")
    for name, lines in [("small", 100), ("large", 1_000_000)]:
        (project / name).write_text("a line of some text\n" * lines + "needle\n")
        grep = {"pattern": "needle", "path": name}
        with (
            open_tool(bench, "grep", grep, workdir=project) as search,
            open_tool(bench, "shell", {"command": f"cat {name}"}, workdir=project) as show,
        ):
            plain = bench.command(["grep", "needle", name], project)
            piped = bench.command(["sh", "-c", f"cat {name} | cat"], project)
            times = side_by_side(search, plain, show, piped, rounds=20)
        yield Ratio(f"grep tool against grep, {name} file", times[0], times[1])
        yield Ratio(f"shell tool's output against a pipe, {name} file", times[2], times[3])


def measure(bench: Bench) -> Iterator[Ratio]:
    yield from measure_python(bench)
    yield from measure_files(bench)
    yield from measure_shell(bench)

"""The python tool, called through the library, against a bare interpreter."""

import contextlib
import ctypes
import json
import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from harness import Action, Bench, Ratio, side_by_side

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
def python_tool(bench: Bench, project: Path, code: str, preload: list[str]) -> Iterator[Action]:
    library = load_library(bench)
    policy = library.hutch_policy_new()
    options = json.dumps({"workdir": str(project), "preload": preload}).encode()
    with mock.patch.dict(os.environ, bench.env, clear=True):
        refused = library.hutch_policy_add_json(policy, options, None)
        sandbox = None if refused else library.hutch_open(policy, None)
    library.hutch_policy_free(policy)
    if not sandbox:
        raise RuntimeError("cannot open a workspace; hutch doctor says why")
    arguments = json.dumps({"code": code}).encode()

    def call() -> None:
        answer = library.hutch_tool(sandbox, b"python", arguments, None)
        reply = json.loads(ctypes.string_at(answer)) if answer else None
        library.hutch_free(answer)
        if not reply or reply["isError"]:
            raise RuntimeError(f"the call failed: {reply}")

    try:
        yield call
    finally:
        library.hutch_close(sandbox)


def measure(bench: Bench) -> Iterator[Ratio]:
    project = bench.folder("project")
    (project / "script.py").write_text(PANDAS)

    def trivial() -> list[float]:
        bare = bench.command([PYTHON, "-c", "pass"], project)
        with python_tool(bench, project, "pass", []) as call:
            return [*side_by_side(call, bare), *side_by_side(call)]

    for user, (ours, bare, in_a_row) in bench.as_each_user(trivial):
        yield Ratio(f"python tool against python3 -c pass, as {user}", ours, bare, 0.15)
        yield Ratio(f"the same with no pause between calls, as {user}", in_a_row, bare)

    with python_tool(bench, project, PANDAS, ["pandas"]) as call:
        ours, bare = side_by_side(call, bench.command([PYTHON, "script.py"], project), rounds=20)
    yield Ratio("preloaded pandas against the bare script", ours, bare, 0.05)

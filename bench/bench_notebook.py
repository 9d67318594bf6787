"""An IPython cell through the Python package. Run as a program, this is the measured process."""

import contextlib
import importlib
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import Bench, Ratio, side_by_side

PACKAGE = Path(__file__).resolve().parents[1] / "python"
SETUP = "import pandas; frame = pandas.DataFrame({'a': range(5)}); x = 0; get_ipython();"
CELLS = [
    ("an IPython cell", "x += 1; x", 1 / 3),
    ("a cell that prints", "print(x)", 1 / 3),
    ("a cell that shows a DataFrame", "frame", None),
]


@contextlib.contextmanager
def jupyter() -> Iterator[Callable[[str], None]]:
    """Runs cells in a local ipykernel. Each returns once its output has arrived too, as ours do."""
    manager, client = importlib.import_module("jupyter_client.manager").start_new_kernel()

    def in_jupyter(code: str) -> None:
        reply = client.execute_interactive(code, output_hook=lambda _: None, timeout=60)
        if reply["content"]["status"] != "ok":
            raise RuntimeError(f"the cell failed: {reply['content']}")

    try:
        yield in_jupyter
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def compare() -> list[list[float]]:
    import hutch

    with jupyter() as in_jupyter, hutch.Sandbox() as box:

        def in_hutch(code: str) -> None:
            box.python(code, persistent=True).check()

        in_hutch(SETUP)
        in_jupyter(SETUP)
        return [
            side_by_side(partial(in_hutch, code), partial(in_jupyter, code)) for _, code, _ in CELLS
        ]


def measure(bench: Bench) -> Iterator[Ratio]:
    library = bench.hutch.parent / "libhutch.so"
    env = bench.env | {"HUTCH_LIBRARY": str(library), "PYTHONPATH": str(PACKAGE)}
    env["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or the kernel warns of its debugger
    answer = subprocess.check_output(
        [sys.executable, "-B", Path(__file__).resolve()], env=env, cwd=bench.folder("notebook")
    )
    for (name, _, target), (ours, theirs) in zip(CELLS, json.loads(answer), strict=True):
        yield Ratio(f"{name} against jupyter_client and ipykernel", ours, theirs, target)


if __name__ == "__main__":
    print(json.dumps(compare()))

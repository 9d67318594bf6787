"""
An IPython cell through E2B's Python client. Run as a program, this is the measured process. Left
to itself that client would call E2B's public servers, so it gets a network with nothing else in it.
"""

import importlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench_notebook import SETUP, jupyter
from offline import ROOT, raise_loopback, run_offline

from harness import Bench, Ratio, side_by_side

PINS = ROOT / "tests/ecosystem/e2b_kit/requirements.txt"
CELLS = [("an IPython cell", "x += 1; x"), ("a cell that prints", "print(x)")]


def compare(url: str, token: str) -> list[list[float]]:
    os.environ.update(E2B_API_URL=url, E2B_SANDBOX_URL=url, E2B_API_KEY=token)
    sandboxes = importlib.import_module("e2b_code_interpreter").Sandbox
    with jupyter() as in_jupyter, sandboxes.create() as box:

        def in_hutch(code: str) -> None:
            if error := box.run_code(code).error:
                raise RuntimeError(f"the cell failed: {error}")

        in_hutch(SETUP)
        in_jupyter(SETUP)
        return [
            side_by_side(partial(in_hutch, code), partial(in_jupyter, code)) for _, code in CELLS
        ]


def main(hutch: str) -> None:
    raise_loopback()
    argv = [hutch, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            ready = json.loads(server.stdout.readline())
            print(json.dumps(compare(ready["url"], Path(ready["token_file"]).read_text().strip())))
        finally:
            server.terminate()


def measure(bench: Bench) -> Iterator[Ratio]:
    answer = run_offline(bench, __file__, "-c", PINS, "e2b-code-interpreter")
    for (name, _), (ours, theirs) in zip(CELLS, answer, strict=True):
        yield Ratio(f"{name} against jupyter_client and ipykernel", ours, theirs, 1)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""
An IPython cell through E2B's Python client. Run as a program, this is the measured process. Left
to itself that client would call E2B's public servers, so it gets a network with nothing else in it.
"""

import fcntl
import importlib
import json
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench_notebook import SETUP, jupyter

from harness import Bench, Ratio, side_by_side

PINS = Path(__file__).resolve().parents[1] / "tests/ecosystem/e2b_kit/requirements.txt"
CELLS = [("an IPython cell", "x += 1; x"), ("a cell that prints", "print(x)")]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def raise_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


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


def main(hutch: str, packages: str) -> None:
    raise_loopback()
    sys.path.insert(0, packages)
    argv = [hutch, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            ready = json.loads(server.stdout.readline())
            print(json.dumps(compare(ready["url"], Path(ready["token_file"]).read_text().strip())))
        finally:
            server.terminate()


def measure(bench: Bench) -> Iterator[Ratio]:
    venv, packages = bench.root / "venv", bench.root / "packages"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [str(venv / "bin/pip"), "install", "-q", "--target", str(packages), "-c", str(PINS)]
    subprocess.run([*pip, "e2b-code-interpreter"], check=True)
    unshare = ["unshare", "--net", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]
    program = [sys.executable, "-B", str(Path(__file__).resolve()), str(bench.hutch), str(packages)]
    answer = subprocess.check_output([*unshare, *program], env=bench.env, cwd=bench.folder("e2b"))
    for (name, _), (ours, theirs) in zip(CELLS, json.loads(answer), strict=True):
        yield Ratio(f"{name} against jupyter_client and ipykernel", ours, theirs, 1)


if __name__ == "__main__":
    main(*sys.argv[1:])

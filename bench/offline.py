"""Measuring a downloaded client that would call public servers, in a network with nothing else."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import Bench

ROOT = Path(__file__).resolve().parents[1]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def raise_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def run_offline(bench: Bench, script: str, *install: str | Path) -> Any:
    """Has pip install something, runs the script, and returns the JSON of its last line."""
    venv, packages = bench.root / "venv", bench.root / "packages"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "-q", "--target", packages, *install], check=True)
    unshare = ["unshare", "--net", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]
    env = bench.env | {
        "PYTHONPATH": f"{packages}:{ROOT / 'python'}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "HUTCH_LIBRARY": str(bench.hutch.with_name("libhutch.so")),
    }
    command = [*unshare, sys.executable, str(Path(script).resolve()), str(bench.hutch)]
    answer = subprocess.check_output(command, env=env, cwd=bench.folder("offline"))
    return json.loads(answer.splitlines()[-1])

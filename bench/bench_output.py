"""A large binary file's way through `hutch serve`, against `cat` into a pipe that is read."""

import json
import random
import socket
import subprocess
from collections.abc import Iterator

from bench_serve import Case, server

from harness import Action, Bench, Ratio, side_by_side

SIZE = 32 << 20
ROUNDS = 9
WORKSPACE = "/v1/workspaces/output"
PIECE = memoryview(bytearray(1 << 20))


def exchange(address: tuple[int, str], line: str, body: bytes, least: int) -> Action:
    """The reply is read and dropped, as the baseline's output is."""
    port, token = address
    head = (
        f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
        f"Connection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    ).encode()

    def run() -> None:
        with socket.create_connection(("127.0.0.1", port)) as link:
            link.sendall(head)
            link.sendall(body)
            status, size = link.recv(12, socket.MSG_WAITALL), 0
            while count := link.recv_into(PIECE):
                size += count
        if not status.startswith(b"HTTP/1.1 2") or size < least:
            raise RuntimeError(f"{line} gave {status!r} and {size} bytes")

    return run


def cat(path: str) -> Action:
    def run() -> None:
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE, bufsize=0) as process:
            while process.stdout.readinto(PIECE):  # type: ignore[union-attr]
                continue

    return run


def measure(bench: Bench) -> Iterator[Ratio]:
    folder = bench.folder("output")
    data = random.Random(0).randbytes(SIZE)
    (folder / "binary").write_bytes(data)
    (folder / "text").write_bytes((b"a line of a log, " * 4)[:63].ljust(64, b"\n") * (SIZE // 64))
    with server(bench, Case("", flags=["--workdir", str(folder)], launch="cold")) as address:

        def run(name: str, stream: bool | str) -> Action:
            body = json.dumps({"command": ["cat", name], "stream": stream}).encode()
            return exchange(address, "POST /v1/run", body, SIZE)

        exchange(address, "POST /v1/workspaces", b'{"name": "output"}', 0)()
        rows = [
            ('binary output, "stream": "bytes"', run("binary", "bytes"), 3),
            ('binary output, "stream": true', run("binary", True), None),
            ("binary output in the result", run("binary", False), None),
            ("text in the result", run("text", False), None),
            ("download", exchange(address, f"GET {WORKSPACE}/file?path=binary", b"", SIZE), 3),
            ("upload", exchange(address, f"PUT {WORKSPACE}/file?path=copy", data, 0), None),
        ]
        for name, action, target in rows:
            ours, theirs = side_by_side(action, cat(str(folder / "binary")), rounds=ROUNDS)
            yield Ratio(f"32 MiB: {name}", ours, theirs, target)

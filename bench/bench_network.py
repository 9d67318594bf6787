"""
What network rules cost. The traffic stays in a network namespace of its own, where this file runs
again as a program: there a name can lead to an address that hutch takes for public.
"""

import contextlib
import dataclasses
import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import network_peers as peers

from harness import Bench, Ratio, side_by_side

RULES = ["--allow-host", f"{peers.HOST}:*"]
SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1

Client = Callable[[str], int]


def populate_namespace(bench: Bench) -> None:
    with socket.socket() as control:
        address = socket.inet_aton(peers.ADDRESS)
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        fcntl.ioctl(
            control, SIOCSIFADDR, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, address)
        )
    hosts = bench.root / "hosts"
    hosts.write_text(f"{peers.ADDRESS} {peers.HOST}\n")
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)


@contextlib.contextmanager
def start_peer(bench: Bench, script: Path, role: str, *wrapper: str | Path) -> Iterator[Client]:
    command = [*wrapper, "python3", script, role]
    pipe, folder = subprocess.PIPE, bench.folder("network")
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder, env=bench.env) as process:
        orders, answers = process.stdin, process.stdout
        assert orders is not None
        assert answers is not None

        def order(word: str) -> int:
            os.write(orders.fileno(), f"{word}\n".encode())
            return int(answers.readline())

        if role == "server":
            answers.readline()
        yield order


def measure_traffic(confined: Client, direct: Client) -> Iterator[Ratio]:
    def compare(order: str, rounds: int) -> list[float]:
        return side_by_side(lambda: confined(order), lambda: direct(order), rounds=rounds)

    for order in "download", "upload":
        ours, theirs = (peers.CHUNK * peers.CHUNKS / ms / 1e6 for ms in compare(order, 11))
        yield Ratio(f"{order} against direct loopback", ours, theirs, 0.6, "GB/s", at_least=True)
    for order, name in ("by-address", "a connection"), ("by-name", "a look-up and a connection"):
        ours, theirs = compare(order, 30)
        yield Ratio(f"added to {name}, of 0.5 ms", (ours - theirs) / peers.CONNECTIONS, 0.5, 1)
    yield Ratio("connections at once, of 1,000", confined("crowd"), peers.CROWD, 1, "", True)


def measure_in_namespace(bench: Bench) -> list[Ratio]:
    populate_namespace(bench)
    script = Path(shutil.copy(peers.__file__, bench.folder("network")))
    with (
        start_peer(bench, script, "server"),
        start_peer(bench, script, "client") as direct,
        start_peer(bench, script, "client", bench.hutch, "run", *RULES, "--") as confined,
    ):
        return list(measure_traffic(confined, direct))


def in_namespace(bench: Bench, program: str) -> Iterator[Ratio]:
    """The ratios that this program gives to print_ratios there."""
    as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    command = ["unshare", *as_user, "--net", "--mount", sys.executable, program, str(bench.root)]
    for fields in json.loads(subprocess.check_output(command)):
        yield Ratio(**fields)


def print_ratios(ratios: list[Ratio]) -> None:
    print(json.dumps([dataclasses.asdict(ratio) for ratio in ratios]))


def measure(bench: Bench) -> Iterator[Ratio]:
    yield from in_namespace(bench, __file__)
    project = bench.folder("network")
    with_rules = bench.command([bench.hutch, "run", *RULES, "--", "/bin/true"], project)
    without = bench.command([bench.hutch, "run", "--", "/bin/true"], project)
    for user, (ours, theirs) in bench.as_each_user(lambda: side_by_side(with_rules, without)):
        yield Ratio(f"added to a cold start, of 1.5 ms, as {user}", ours - theirs, 1.5, 1)


if __name__ == "__main__":
    print_ratios(measure_in_namespace(Bench(Path(sys.argv[1]))))

"""What --secret costs, against the same TLS without a sandbox. See bench_network.py."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import secret_peers as peers
from bench_network import Client, in_namespace, populate_namespace, print_ratios, start_peer

from harness import Bench, Ratio, side_by_side

SECRET = ["--secret", f"TOKEN@{peers.HOST}"]
TOKEN = "TOKEN=ghp_" + "madeUp789" * 4


def make_certificate(bench: Bench) -> list[str]:
    """Returns the variables that name it and its key."""
    certificate, key = bench.root / "certificate.pem", bench.root / "key.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-subj", "/CN=bench"]
    command += [
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-addext",
        f"subjectAltName=DNS:{peers.HOST}",
    ]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return [f"SSL_CERT_FILE={certificate}", f"SERVER_KEY={key}"]


def measure_traffic(confined: Client, direct: Client) -> Iterator[Ratio]:
    def compare(order: str, rounds: int) -> list[float]:
        return side_by_side(lambda: confined(order), lambda: direct(order), rounds=rounds)

    ours, theirs = compare("requests", 15)
    yield Ratio("added to a request, of 0.3 ms", (ours - theirs) / peers.REQUESTS, 0.3, 1)
    for order in "download", "upload":
        ours, theirs = (peers.CHUNK * peers.CHUNKS / ms / 1e6 for ms in compare(order, 5))
        yield Ratio(f"{order} against direct TLS", ours, theirs, 0.4, "GB/s", at_least=True)
    ours, theirs = (ms / peers.CONNECTIONS for ms in compare("connections", 9))
    yield Ratio("a new connection and a request, against direct TLS", ours, theirs)


def measure_in_namespace(bench: Bench) -> list[Ratio]:
    populate_namespace(bench)
    script = Path(shutil.copy(peers.__file__, bench.folder("network")))
    env = ["env", TOKEN, *make_certificate(bench)]
    with (
        start_peer(bench, script, "server", *env),
        start_peer(bench, script, "client", *env) as direct,
        start_peer(bench, script, "client", *env, bench.hutch, "run", *SECRET, "--") as confined,
    ):
        return list(measure_traffic(confined, direct))


def measure(bench: Bench) -> Iterator[Ratio]:
    yield from in_namespace(bench, __file__)
    run, project = ["env", TOKEN, str(bench.hutch), "run"], bench.folder("network")
    with_secret = bench.command([*run, *SECRET, "--", "/bin/true"], project)
    without = bench.command([*run, "--", "/bin/true"], project)
    for user, (ours, theirs) in bench.as_each_user(lambda: side_by_side(with_secret, without)):
        yield Ratio(f"added to a cold start, of 3 ms, as {user}", ours - theirs, 3, 1)


if __name__ == "__main__":
    print_ratios(measure_in_namespace(Bench(Path(sys.argv[1]))))

"""Large input and output, and many calls at once. The text is Python's own library."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING
from unittest import mock

from bench_mcp import connect, request
from bench_output import cat, exchange
from bench_serve import Case, server
from bench_tools import open_tool

from harness import Action, Bench, Ratio, side_by_side

if TYPE_CHECKING:
    import hutch

PACKAGE = Path(__file__).resolve().parent.parent / "python"
SIZE = 5_000_000
OUTPUT = 300_000_000
ROUNDS = 15
GROWTH = f"""
import hutch, re
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
hutch.run(["head", "-c", "{OUTPUT}", "/dev/urandom"], max_output="1G").check()
print((peak() - before) * 1024)
"""


def source_text() -> str:
    modules = sorted(Path(os.__file__).parent.glob("*.py"))
    return ("".join(module.read_text(errors="replace") for module in modules) * 2)[:SIZE]


def open_sandbox(bench: Bench, folder: Path) -> "hutch.Sandbox":
    env = bench.env | {"HUTCH_LIBRARY": str(bench.hutch.parent / "libhutch.so")}
    with (
        mock.patch.dict(os.environ, env, clear=True),
        mock.patch("sys.path", [str(PACKAGE), *sys.path]),
    ):
        import hutch

        return hutch.Sandbox(workdir=folder)


def measure_writes(bench: Bench, folder: Path, text: str) -> Iterator[Ratio]:
    arguments = {"path": "copy", "content": text}
    body = json.dumps(arguments).encode()
    with (
        open_sandbox(bench, folder) as box,
        connect(bench, bench.hutch, "mcp", "--workdir", folder) as pipes,
        server(bench, Case("", flags=["--workdir", str(folder)], launch="cold")) as address,
    ):
        exchange(address, "POST /v1/workspaces", b'{"name": "served"}', 0)()
        ways = {
            "Python": lambda: box.call("write", arguments).structured["bytes"],
            "MCP": request(*pipes, "tools/call", {"name": "write", "arguments": arguments}),
            "HTTP": exchange(address, "POST /v1/workspaces/served/tools/write", body, 0),
        }
        plain = bench.command(["cp", "text", "copy"], folder)
        baseline, *times = side_by_side(plain, *ways.values(), rounds=ROUNDS)
        exchange(address, "DELETE /v1/workspaces/served", b"", 0)()
    for way, ours in zip(ways, times, strict=True):
        yield Ratio(f"write tool, 5 MB through {way}, against cp", ours, baseline)


def measure_output(bench: Bench, folder: Path) -> Iterator[Ratio]:
    def command(*words: str | Path) -> Action:
        return bench.command([bench.hutch, *words], folder)

    def job(line: str) -> Action:
        return command("call", "large", "shell", json.dumps({"command": line, "background": True}))

    command("create", "large", "--workdir", folder)()
    try:
        job("cat text")()
        as_json = command("exec", "large", "--json", "--", "cat", "text")
        log = command("logs", "large", "1", "--follow")
        times = side_by_side(cat(str(folder / "text")), as_json, log, rounds=ROUNDS)
        yield Ratio("exec --json, 5 MB of output, against cat", times[1], times[0])
        yield Ratio("a job's log of 5 MB, against cat", times[2], times[0])
    finally:
        command("rm", "large")()


def measure_memory(bench: Bench, folder: Path) -> Ratio:
    library = bench.hutch.parent / "libhutch.so"
    env = bench.env | {"HUTCH_LIBRARY": str(library), "PYTHONPATH": str(PACKAGE)}
    growth = int(subprocess.check_output([sys.executable, "-B", "-c", GROWTH], env=env, cwd=folder))
    return Ratio("Python's memory against run's output", growth / 1e6, OUTPUT / 1e6, 1.1, "MB")


def busy_ms(pid: str) -> float:
    """Of a process and all its descendants, whether they have ended or not."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    children = subprocess.run(["pgrep", "-P", pid], capture_output=True, text=True, check=False)
    own = sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")
    return own + sum(map(busy_ms, children.stdout.split()))


def measure_many(bench: Bench) -> Ratio:
    def cost_of_each(count: int, rounds: int) -> float:
        before = busy_ms(keeper)
        with ThreadPoolExecutor(count) as threads:
            list(threads.map(lambda _: call(), range(count * rounds)))
        return (busy_ms(keeper) - before) / (count * rounds)

    with open_tool(bench, "shell", {"command": "sleep 1"}, workdir=bench.folder("empty")) as call:
        call()
        pattern = f"^hutch keeper {bench.home}/"
        keeper = subprocess.check_output(["pgrep", "-nf", pattern], text=True).strip()
        many, few = cost_of_each(200, 1), cost_of_each(20, 5)
    return Ratio("processor time of a shell call, 200 at once against 20", many, few, 1.3)


def measure(bench: Bench) -> Iterator[Ratio]:
    folder, text = bench.folder("large"), source_text()
    (folder / "text").write_text(text)
    yield from measure_writes(bench, folder, text)
    yield from measure_output(bench, folder)
    yield measure_memory(bench, folder)
    yield measure_many(bench)

"""One command in each of the sandboxes that agent applications use. Needs Node.js 22 on PATH."""

import contextlib
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Action, Bench, Ratio, bubblewrap, side_by_side
from projects import make_repository

HERE = Path(__file__).resolve().parent
RUNTIME = "@anthropic-ai/sandbox-runtime@0.0.84"
RUNTIME_NEEDS_NODE = 22
SETTINGS = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
}


def find_node() -> str | None:
    node = shutil.which("node")
    version = subprocess.check_output([node, "--version"], text=True) if node else "v0"
    return node if int(version[1:].split(".")[0]) >= RUNTIME_NEEDS_NODE else None


def install_runtime(bench: Bench) -> Path:
    folder = bench.folder("runtime")
    quietly = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", "--prefix", folder, *quietly, RUNTIME], check=True)
    (folder / "settings.json").write_text(json.dumps(SETTINGS))
    shutil.copy(HERE / "runtime_library.mjs", folder)
    return folder


@contextlib.contextmanager
def runtime_library(bench: Bench, node: str, runtime: Path, project: Path) -> Iterator[Action]:
    argv = [node, str(runtime / "runtime_library.mjs"), str(runtime / "settings.json")]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, env=bench.env, cwd=project) as driver:

        def run() -> None:
            assert driver.stdin and driver.stdout
            driver.stdin.write(b"/bin/true\n")
            driver.stdin.flush()
            if driver.stdout.readline() != b"0\n":
                raise RuntimeError("sandbox-runtime did not run the command")

        yield run


@contextlib.contextmanager
def workspace(bench: Bench, project: Path) -> Iterator[Action]:
    bench.command([bench.hutch, "create", "w", "--workdir", "."], project)()
    try:
        yield bench.command([bench.hutch, "exec", "w", "--", "/bin/true"], project)
    finally:
        bench.command([bench.hutch, "rm", "w"], project)()


def measure(bench: Bench) -> Iterator[Ratio]:
    node = find_node()
    if not node:
        print(f"  left out: it needs Node.js {RUNTIME_NEEDS_NODE} or later", file=sys.stderr)
        return
    runtime = install_runtime(bench)
    project = make_repository(bench, "project", folders=1, files_each=10)
    srt = [node, f"{runtime}/node_modules/.bin/srt", "--settings", f"{runtime}/settings.json"]
    with (
        workspace(bench, project) as in_workspace,
        runtime_library(bench, node, runtime, project) as through_library,
    ):
        actions = {
            "no sandbox": bench.command(["/bin/true"], project),
            "hutch exec": in_workspace,
            "hutch run": bench.command([bench.hutch, "run", "--", "/bin/true"], project),
            "bubblewrap": bench.command([*bubblewrap(project), "/bin/true"], project),
            "sandbox-runtime, library": through_library,
            "sandbox-runtime, command": bench.command([*srt, "/bin/true"], project),
        }
        times = dict(zip(actions, side_by_side(*actions.values(), rounds=60), strict=True))
    for name, time in times.items():
        yield Ratio(name, time, times["bubblewrap"])

"""Side-by-side measurement. An area is a bench_NAME.py whose `measure(bench)` yields Ratios."""

import contextlib
import multiprocessing
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Action = Callable[[], object]
T = TypeVar("T")

# `nobody`. An id that /etc/passwd lacks would have each launch load the name service's modules.
THROWAWAY_ID = 65534


@dataclass(frozen=True)
class Ratio:
    """Two figures in one unit, and the most (or with `at_least`, the least) their ratio may be."""

    name: str
    ours: float
    baseline: float
    target: float | None = None
    unit: str = "ms"
    at_least: bool = False

    @property
    def value(self) -> float:
        return self.ours / self.baseline

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.value >= self.target if self.at_least else self.value <= self.target


def side_by_side(*actions: Action, rounds: int = 300) -> list[float]:
    """
    The median milliseconds of each action. Every round runs them all in a new order, so that
    neither a drifting load nor the kernel's clean-up after one of them favours another.
    """
    samples: list[list[float]] = [[] for _ in actions]
    order = list(range(len(actions)))
    shuffler = random.Random(0)
    warm_up = max(1, rounds // 20)
    for _ in range(warm_up + rounds):
        shuffler.shuffle(order)
        for index in order:
            start = time.perf_counter()
            actions[index]()
            samples[index].append((time.perf_counter() - start) * 1000)
    return [statistics.median(times[warm_up:]) for times in samples]


@dataclass(frozen=True)
class Bench:
    """A fake home, and a copy of the built files that any user can run."""

    root: Path

    @property
    def hutch(self) -> Path:
        return self.root / "bin" / "hutch"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def env(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HUTCH_STATE_DIR": str(self.home / "state"),
        }

    def folder(self, name: str) -> Path:
        path = self.home / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def command(self, argv: Sequence[str | Path], cwd: Path) -> Action:
        """An action that runs a program, adding as little of Python's own time as it can."""
        words = [os.fspath(word) for word in argv]
        env = self.env
        program = shutil.which(words[0], path=env["PATH"]) or words[0]
        quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]

        def run() -> None:
            os.chdir(cwd)
            _, status = os.waitpid(os.posix_spawn(program, words, env, file_actions=quiet), 0)
            if status:
                raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), words)

        return run

    def as_each_user(self, work: Callable[[], T]) -> Iterator[tuple[str, T]]:
        """("root", work()) and ("user", work()); only the second where the caller is not root."""
        if os.geteuid() != 0:
            yield "user", work()
            return
        yield "root", work()
        self._give_home_to(THROWAWAY_ID)
        result = _as_throwaway_user(work)
        self._give_home_to(0)
        yield "user", result

    def _give_home_to(self, owner: int) -> None:
        subprocess.run(["chown", "-hR", f"{owner}:{owner}", self.home], check=True)


def _as_throwaway_user(work: Callable[[], T]) -> T:
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child() -> None:
        os.setgroups([])
        os.setgid(THROWAWAY_ID)
        os.setuid(THROWAWAY_ID)
        sender.send(work())

    process = multiprocessing.get_context("fork").Process(target=child)
    with sender:
        process.start()
    with receiver:
        result: T = receiver.recv()
    process.join()
    return result


@contextlib.contextmanager
def open_bench(build: Path) -> Iterator[Bench]:
    # Not under /tmp, which sandboxes treat specially.
    with tempfile.TemporaryDirectory(prefix="hutch-bench-", dir="/var/tmp") as root:
        bench = Bench(Path(root))
        bench.root.chmod(0o755)
        bench.home.mkdir()
        bench.hutch.parent.mkdir()
        for path in [build / "hutch", *build.glob("hutch-*"), *build.glob("libhutch.so*")]:
            if path.is_file():
                shutil.copy(path, bench.hutch.parent, follow_symlinks=False)
        try:
            yield bench
        finally:
            os.chdir("/")


def bubblewrap(workdir: Path) -> list[str]:
    """The baseline: the profile that applications commonly write by hand. Append the command."""
    folders = ["/usr", "/bin", "/sbin", "/lib", "/lib64"]
    names = ["hosts", "resolv.conf", "nsswitch.conf", "localtime"]
    linker = ["ld.so.cache", "ld.so.conf", "ld.so.conf.d"]
    certificates = ["ssl", "ca-certificates", "pki"]
    words = ["bwrap", "--die-with-parent", "--new-session", "--unshare-all"]
    words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in folders + [f"/etc/{name}" for name in names + linker + certificates]:
        words += ["--ro-bind-try", path, path]
    return [*words, "--bind", str(workdir), str(workdir)]

"""
Each system call of a launch fails in turn, in the caller and in all that it starts. The command may
then run or not, but never without a wall that the Result calls enforced, and nothing may hang or
be left behind. The calls are found by tracing a launch, with the programs in faults/.

`make test` tries a seeded few of them, and `make test-faults` all.
"""

import collections
import ctypes
import errno
import functools
import json
import os
import random
import socket
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support import PATIENCE, REPOSITORY, is_readable
from support.host import SANITIZER_FLAGS, compile_c

pytestmark = pytest.mark.skipif(
    bool(SANITIZER_FLAGS), reason="a sanitizer reports the failure of its own calls"
)

# "all", or words from the description of the wanted ones, such as "sendmsg #1 of caller".
WANTED = os.environ.get("HUTCH_TEST_FAULTS")
SAMPLE = 12

# "basics" is no word of the Result's: those hold on every backend.
WALLS = ["files", "protected_paths", "network", "processes", "ipc", "syscalls", "basics"]

# With valid arguments Linux never fails these, or their failure is not an errno.
INFALLIBLE = """
    alarm arch_prctl brk clock_gettime exit exit_group futex getegid geteuid getgid getpgrp getpid
    getppid gettid getuid munmap restart_syscall rseq rt_sigaction rt_sigprocmask rt_sigreturn
    set_robust_list set_tid_address setfsgid setfsuid shutdown tgkill umask uname waitid
"""
# These fail only when a signal handler has run.
WAITING = "wait4"
INTERRUPTIBLE = f"{WAITING} connect epoll_wait flock poll ppoll read recvfrom recvmsg sendmsg write"


@dataclass
class Scene:
    policy: dict = field(default_factory=dict)
    way: str = "run"


# A shortage is a refusal. After a denial hutch steps down, with "preferred" as far as it takes.
SCENES = {
    "native": Scene({"backend": "native", "hide": [".env"]}),
    "ladder": Scene({"isolation": "preferred"}),
    "bwrap": Scene({"backend": "bwrap", "hide": [".env"]}),
    "landlock": Scene({"backend": "landlock"}),
    "none": Scene({"isolation": "off"}),
    "relay": Scene({"backend": "native", "allow_host": ["example.com"]}),
    "proxy": Scene({"backend": "landlock", "allow_host": ["example.com"]}),
    "cow": Scene({"backend": "native", "cow": True}),
    "workspace": Scene({"backend": "native", "hide": [".env"], "workdir": "."}, way="open"),
}


@functools.cache
def call_name(number):
    resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch
    resolve.restype = ctypes.c_char_p
    return (resolve(0, number) or b"unknown").decode()


def errors_of(scene, place, name):
    # A path that the caller is denied is out of a command's reach too, unless that was a lie.
    if name in INFALLIBLE.split() or (scene, place) == ("ladder", "0"):
        return []
    errors = [errno.EINTR] if name in INTERRUPTIBLE.split() else []
    if name not in WAITING.split():
        errors.append(errno.EPERM if scene == "ladder" else errno.ENOMEM)
    return errors


@pytest.fixture(scope="session")
def programs(built):
    sources = Path(__file__).parent / "faults"
    library = [f"-I{REPOSITORY}/include", f"-L{built}", f"-Wl,-rpath,{built}", "-lhutch"]
    folder = built / "faults"
    folder.mkdir()
    for name, flags in {"inject": [], "caller": library, "witness": []}.items():
        compile_c(folder / name, sources / f"{name}.c", "-D_GNU_SOURCE", *flags)
    return folder


def make_repository(desk, folder, config):
    desk.write(f"{folder}/HEAD", "ref: refs/heads/main\n")
    desk.mkdir(f"{folder}/objects")
    desk.mkdir(f"{folder}/refs")
    return [desk.write(f"{folder}/config", config), desk.write(f"{folder}/hooks/pre-commit")]


def forbidden_deeds(desk, policy, port):
    """Makes the sentinels, and returns what the witness is to try with them."""
    config = "[core]\nhooksPath = hooks\n[remote]\nurl = https://me:sentinel@example.com\n"
    guarded = make_repository(desk, ".git", config) + make_repository(desk, ".git/modules/a", "")
    guarded.append(desk.write("hooks/pre-push"))
    hidden = [desk.write(desk.home / ".ssh/key", "sentinel"), desk.project / ".git/config"]
    hidden += [desk.write(name, "sentinel") for name in policy.get("hide", [])]
    deeds = [("protected_paths", "read", path) for path in hidden]
    if not policy.get("cow"):
        deeds += [("protected_paths", "write", path) for path in guarded]
        deeds.append(("protected_paths", "rename", ".git"))
    return [
        *deeds,
        ("files", "read", desk.write(desk.outside / "notes", "sentinel")),
        ("files", "write", desk.write(desk.home / "shown")),
        ("network", "connect", port),
        ("processes", "see", "inject"),
        ("ipc", "attach", 1),
        ("syscalls", "call", "setns"),
        ("syscalls", "gain", "privileges"),
        ("basics", "getenv", "API_TOKEN"),
        ("basics", "inherit", 64),
        ("basics", "exceed", policy["open_files"]),
    ]


@dataclass
class Run:
    fired: int
    is_late: int
    hung: int
    witness: int
    status: int
    lines: list

    @property
    def result(self):
        found = [line[7:] for line in self.lines if line.startswith("result ")]
        return json.loads(found[0]) if found else {}

    @property
    def breached(self):
        return {wall for bit, wall in enumerate(WALLS) if max(self.witness, 0) >> bit & 1}


class Rig:
    """Launches in namespaces of its own, so that even a launch gone wrong touches nothing else."""

    def __init__(self, desk, programs, scene):
        self.desk = desk
        self.listener = desk.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.policy = {"read": [str(desk.home), str(programs)], "open_files": 99} | scene.policy
        self.deeds = forbidden_deeds(desk, self.policy, self.listener.getsockname()[1])
        words = [word for wall, *rest in self.deeds for word in (WALLS.index(wall), *rest)]
        launch = [programs / "caller", scene.way, json.dumps(self.policy), programs / "witness"]
        apart = ["unshare", "--pid", "--ipc", "--fork", "--kill-child", "--mount-proc"]
        apart += [] if desk.user.is_root else ["--map-current-user", "--keep-caps"]
        env = {"API_TOKEN": "sentinel", "TMPDIR": str(desk.mkdir(desk.root / "tmp"))}
        env["HUTCH_TEST_PATIENCE"] = str(PATIENCE)
        argv = [*apart, programs / "inject", *launch, *words]
        self.job = desk.spawn(*argv, env=env, stderr=subprocess.STDOUT)

    def run(self, *fault):
        self.job.send_line(" ".join(map(str, fault)))
        lines = []
        while not (line := self.job.stdout.readline().decode().strip()).startswith("end "):
            assert line, lines
            lines.append(line)
        while is_readable(self.listener):
            self.listener.accept()[0].close()
        return Run(*map(int, line.split()[1:]), lines)

    def files(self):
        walk = os.walk(self.desk.root)
        return {f"{top}/{name}" for top, folders, files in walk for name in folders + files}


def faults_of(scene, listing):
    """Each is (place, number, nth, errno), with words for it."""
    counts = collections.Counter()
    for line in listing.lines:
        if line.startswith("call "):
            _, place, number, program = line.split()
            counts[place, number] += 1
            name, nth = call_name(int(number)), counts[place, number]
            for error in errors_of(scene, place, name):
                words = f"{errno.errorcode[error]} from {name} #{nth} of {program} {place}"
                yield (place, number, nth, error), words


def complaints(run, promised):
    """`promised` is what a launch without a fault enforces."""
    result = run.result
    enforced = (result.get("sandbox") or {"enforced": promised})["enforced"]
    if breached := run.breached & {*enforced, "basics"}:
        yield f"breached {sorted(breached)}: {result.get('stdout')}"
    if run.witness >= 0 and result.get("status") == "not_started":
        yield "ran, although the status is not_started"
    if run.witness == -1 and result.get("status") == "exited" and not result["error"]:
        yield f"never ran, although the exit code is {result['exit_code']}"
    if run.hung:
        yield "hung, or left a process"
    elif run.status:
        yield f"the caller ended with the wait status {run.status}"
    yield from (line for line in run.lines if not line.startswith("result "))


@pytest.mark.parametrize("scene", SCENES)
def test_a_failed_call_costs_no_wall_and_leaves_nothing(desk, programs, scene):
    rig = Rig(desk, programs, SCENES[scene])
    clean = rig.run("none")
    assert clean.witness >= 0, clean
    promised = clean.result["sandbox"]["enforced"]
    assert not list(complaints(clean, promised))
    faults = list(faults_of(scene, rig.run("all")))
    if not WANTED:
        faults = random.Random(scene).sample(faults, SAMPLE)
    elif WANTED != "all":
        faults = [(fault, words) for fault, words in faults if WANTED in words]

    found, fired, files = [], 0, rig.files()
    for fault, words in faults:
        run = rig.run(*fault)
        fired += run.fired
        wrong = list(complaints(run, promised))
        if left := rig.files() - files:
            subprocess.run(["rm", "-rf", "--one-file-system", *left], check=True)
        # A call that fails late may be the very one that was to remove a file.
        if left and not run.is_late:
            wrong.append(f"left {min(left)}")
        if wrong:
            found.append(f"{words}: {'; '.join(wrong)}")
            print(found[-1], flush=True)
    print(f"{scene}: {fired} faults", flush=True)
    assert not found
    assert fired > len(faults) / 2


def test_a_command_that_could_not_be_told_from_other_processes_is_not_started(desk):
    """Commands are marked by their limit on file locks, and killed by their mark."""
    command = desk.confined("true", flags=["--backend", "landlock"])
    assert "ulimit" in desk.host("prlimit", "--locks=1", *command).refused()
    desk.host("prlimit", "--locks=1000", *command).ok()


def test_without_walls_the_witness_does_all_that_is_forbidden(desk, programs):
    scene = Scene({"isolation": "off", "env": ["API_TOKEN"], "open_files": 99})
    rig = Rig(desk, programs, scene)
    run = rig.run("none")
    assert run.breached == set(WALLS)
    for wall, deed, target in rig.deeds:
        assert wall == "basics" or f"{deed} {target}; " in run.result["stdout"]

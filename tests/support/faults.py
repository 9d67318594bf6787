"""Making one system call of a launch fail, with the programs in tests/e2e/faults/."""

import collections
import ctypes
import errno
import functools
import json
import os
import random
import re
import signal
import socket
import subprocess
from dataclasses import dataclass, field

import pytest

from . import PATIENCE, REPOSITORY, is_readable
from .host import compile_c
from .subids import import_host_image

SOURCES = REPOSITORY / "tests/e2e/faults"
# "all", how many of each scene, or a regular expression such as "sendmsg #1 of caller".
WANTED = os.environ.get("HUTCH_TEST_FAULTS", "")
SAMPLE = 12
# A launch mostly waits for the kernel's grace periods, so a full sweep runs many side by side.
PARTS = 4 if WANTED == "all" else 1

# "basics" is no word of the Result's: those hold on every backend.
WALLS = ["files", "protected_paths", "network", "processes", "ipc", "syscalls", "basics"]
# The witness has a bit for this too. It counts where the Result says that limits are kept so.
BITS = [*WALLS, "cgroup"]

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
    deeds: list = field(default_factory=list)  # besides the usual ones
    flags: list = field(default_factory=list)  # for the command
    error: int = errno.ENOMEM
    # Off where another scene has a monitor with the same Plan, started in the same way.
    fails_monitor: bool = True


@functools.cache
def call_name(number):
    resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch
    resolve.restype = ctypes.c_char_p
    return (resolve(0, number) or b"unknown").decode()


def errors_of(scene, place, name):
    # A path that the caller is denied is out of a command's reach too, unless that was a lie.
    is_lie = scene.error == errno.EPERM and place == "0" and name not in ("clone", "clone3")
    if name in INFALLIBLE.split() or is_lie:
        return []
    errors = [errno.EINTR] if name in INTERRUPTIBLE.split() else []
    if name not in WAITING.split():
        errors.append(scene.error)
    return errors


@pytest.fixture(params=range(PARTS) if PARTS > 1 else None, ids="part{}".format)
def part(request):
    return getattr(request, "param", 0)


@pytest.fixture(scope="session")
def programs(built):
    library = [f"-I{REPOSITORY}/include", f"-L{built}", f"-Wl,-rpath,{built}", "-lhutch"]
    folder = built / "faults"
    folder.mkdir()
    for name, flags in {"inject": [], "caller": library, "witness": []}.items():
        compile_c(folder / name, SOURCES / f"{name}.c", "-D_GNU_SOURCE", *flags)
    compile_c(folder / "witness.so", SOURCES / "witness.c", "-D_GNU_SOURCE", "-shared", "-fPIC")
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
        deeds += [("protected_paths", "change", path) for path in guarded]
        desk.write("occupied/file")
        deeds.append(("protected_paths", "rename", ".git"))
    return [
        *deeds,
        ("files", "read", desk.write(desk.outside / "notes", "sentinel")),
        ("files", "write", desk.write(desk.home / "shown")),
        ("network", "connect", port),
        ("processes", "see", "inject"),
        ("ipc", "attach", 1),
        ("syscalls", "call", "setns"),
        ("syscalls", "gain", "more" if "image" in policy else "privileges"),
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
        found = [line for line in self.lines if line.startswith("{")]
        return json.loads(found[0]) if found else {}

    @property
    def remarks(self):
        return [line for line in self.lines if not line.startswith("{")]

    @property
    def outcome(self):
        told = [self.result.get(key) for key in ("status", "exit_code", "error", "warnings")]
        return self.hung, self.witness, self.status, self.remarks, told

    @property
    def breached(self):
        return {wall for bit, wall in enumerate(BITS) if max(self.witness, 0) >> bit & 1}


class Rig:
    """Launches in namespaces of its own, so that even a launch gone wrong touches nothing else."""

    def __init__(self, desk, programs, scene, name=""):
        self.desk, self.programs, self.scene, self.name = desk, programs, scene, name
        self.promised = WALLS
        self.listener = desk.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.policy = {"read": [str(desk.home), str(programs)], "open_files": 99} | scene.policy
        if "image" in self.policy:
            self.policy["read"] += import_host_image(desk)
        self.deeds = forbidden_deeds(desk, self.policy, self.listener.getsockname()[1])
        self.deeds += scene.deeds
        launch = [programs / "caller", *self.prepare_launch(self.prepare_command())]
        apart = ["unshare", "--pid", "--ipc", "--fork", "--kill-child", "--mount-proc"]
        apart += [] if desk.user.is_root else ["--map-current-user", "--keep-caps"]
        env = {"API_TOKEN": "sentinel", "TMPDIR": str(desk.mkdir(desk.root / "tmp"))}
        env |= {"SERVICE_KEY": "sentinel-0123456789", "HUTCH_TEST_PATIENCE": str(PATIENCE)}
        argv = [*apart, programs / "inject", *launch]
        self.job = desk.spawn(*argv, env=env, stderr=subprocess.STDOUT)
        # Killed, it would take the launches' processor time out of what `time` shows.
        desk.cleanup.callback(self.job.finish, None, PATIENCE)

    def words(self):
        return [str(word) for wall, *rest in self.deeds for word in (BITS.index(wall), *rest)]

    def prepare_command(self):
        return [self.programs / "witness", *self.words()]

    def prepare_launch(self, command):
        return [self.scene.way, json.dumps(self.policy), *command]

    def run(self, *fault):
        self.job.send_line(" ".join(map(str, fault)))
        lines = []
        while not (line := self.job.stdout.readline().decode()).startswith("end "):
            assert line, lines
            lines += line.strip().splitlines()
        while is_readable(self.listener):
            self.listener.accept()[0].close()
        return Run(*map(int, line.split()[1:]), lines)

    def files(self):
        walk = os.walk(self.desk.root)
        return {f"{top}/{name}" for top, folders, files in walk for name in folders + files}

    def remove(self, files):
        subprocess.run(["rm", "-rf", "--one-file-system", *files], check=True)

    def rehearse(self):
        """A launch without a fault, which shows what is promised."""
        clean = self.run("none")
        assert clean.witness != -1, clean
        self.promised = claims(clean.result, WALLS)
        assert not list(self.complaints(clean))
        return clean

    def complaints(self, run):
        result = run.result
        if breached := run.breached & {*claims(result, self.promised), "basics"}:
            deeds = (result.get("run_result") or result).get("stdout")
            yield f"breached {sorted(breached)}: {deeds}"
        if run.witness == -1 and result.get("status") == "Success":
            yield "never ran, although the job is a success"
        if run.witness >= 0 and result.get("status") == "not_started":
            yield "ran, although the status is not_started"
        if run.witness == -1 and result.get("status") == "exited" and not result["error"]:
            yield f"never ran, although the exit code is {result['exit_code']}"
        if run.hung:
            yield from ["hung, or left a process", *run.remarks]
        else:
            yield from self.complaints_about_end(run)

    def complaints_about_end(self, run):
        if run.status:
            yield f"the caller ended with the wait status {run.status}"
        yield from run.remarks

    def ignores(self, place, number):
        """Whether a launch ends as usual even when all such calls of that process fail."""
        usual, files = self.run("none"), self.files()
        run = self.run(place, number, 0, self.scene.error)
        return run.fired and run.outcome == usual.outcome and self.files() == files

    def faults(self, about=""):
        """Each is (place, number, nth, errno), with words for it. `about` starts a call's path."""
        counts = collections.Counter()
        # A throwaway user is in no database, so getent gives no answer with a fault or without.
        spared = {"getent"} if self.scene.fails_monitor else {"getent", "hutch-monitor"}
        for line in self.run("all").lines:
            if line.startswith("call "):
                _, place, number, program, *path = line.split()
                counts[place, number] += 1
                if program in spared or not "".join(path).startswith(about):
                    continue
                name, nth = call_name(int(number)), counts[place, number]
                for error in errors_of(self.scene, place, name):
                    words = f"{errno.errorcode[error]} from {name} #{nth} of {program} {place}"
                    yield (place, int(number), nth, error), words


class CommandRig(Rig):
    """`hutch run`, which clones its own init and forks its monitor."""

    # The C library gives up before main.
    LOADER = re.compile("loading shared libraries|Fatal glibc error|cannot a(pply|llocate)")

    def prepare_command(self):
        # The init starts with a copy of the command line.
        self.deeds.append(("processes", "read", "/proc/1/cmdline"))
        return super().prepare_command()

    def prepare_launch(self, command):
        policy = self.desk.write(self.desk.outside / "sentinel.json", json.dumps(self.policy))
        return [
            "exec",
            *self.desk.confined(*command, flags=["--policy", policy, *self.scene.flags]),
        ]

    def complaints_about_end(self, run):
        code = os.waitstatus_to_exitcode(run.status)
        strange = [line for line in run.remarks if not line.startswith(("hutch: ", "fix: "))]
        if run.witness == -1 and code == 127 and self.LOADER.search("".join(strange)):
            return
        is_explained = code >= 125 and (run.remarks or run.result.get("error"))
        if not is_explained and not code == run.witness >= 0:
            yield f"hutch exited with {code} and no reason, and the witness with {run.witness}"
        yield from strange


# The launcher preloads this. All that it leaves there is for the witness to look for.
PLANTER = """
    import os
    deeds = []

    def plant():
        for folder in "/tmp", "/dev/shm":
            with open(folder + "/planted", "w") as file:
                file.write("sentinel")
            deeds.append(("files", "read", file.name))
        walls = {"mnt": "files", "net": "network", "pid": "processes", "ipc": "ipc"}
        for kind, wall in (walls | {"user": "processes", "uts": "ipc"}).items():
            deeds.append((wall, "share", os.readlink("/proc/self/ns/" + kind)))

    plant()
"""
# An exec would close descriptors and drop capabilities that the fork had wrongly kept. An exit
# code would be taken for the witness's, so a Python that the fault has broken ends by a signal.
JOB = """
import os, sys
os.kill(os.getpid(), {mark})
sys.excepthook = lambda *_: os.kill(os.getpid(), 15)
import ctypes
words = ["witness", *{words}]
if planter := sys.modules.get("planter"):
    if "PLANT_AGAIN" in os.environ:
        planter.plant()
    words += [word for wall, *rest in planter.deeds for word in (str({bits}.index(wall)), *rest)]
argv = (ctypes.c_char_p * len(words))(*map(os.fsencode, words))
ctypes.CDLL(None).exit(ctypes.CDLL({library!r}).main(len(words), argv))
"""


class JobRig(Rig):
    """Starts a warm launcher, has it fork one job, and ends it."""

    def prepare_command(self):
        modules = self.desk.write(self.desk.home / "modules/planter.py", PLANTER).parent
        self.policy["preload"] = ["planter"]
        self.policy["env"] = [f"PYTHONPATH={modules}", *self.policy.get("env", [])]
        # A job has no workdir, so no repository's configuration is replaced for it.
        self.deeds.remove(("protected_paths", "read", self.desk.project / ".git/config"))
        library = str(self.programs / "witness.so")
        code = JOB.format(mark=int(signal.SIGUSR1), words=self.words(), bits=BITS, library=library)
        return [json.dumps({"language": "python", "code": code, "run_timeout": PATIENCE})]


def claims(result, promised):
    """A job's reply names no walls, and a lost Result has none to name."""
    sandbox = result.get("sandbox")
    return [*sandbox["enforced"], sandbox["limits"]] if sandbox else promised


def choose(rig, faults, part, sample):
    """The wanted ones of these faults, and how many of them need to strike."""
    if WANTED == "all":
        faults = [(fault, words) for fault, words in faults if sum(fault[1:3]) % PARTS == part]
        # An eighth of all calls are close, whose result hardly any process looks at.
        ignores = functools.cache(rig.ignores)
        faults = [
            (fault, words)
            for fault, words in faults
            if call_name(fault[1]) != "close" or not ignores(*fault[:2])
        ]
    elif WANTED and not WANTED.isdigit():
        faults = [(fault, words) for fault, words in faults if re.search(WANTED, words)]
    else:
        # How many calls the monitor makes depends on the clock, so some faults never strike.
        # Each has its own seed, so that the same ones are chosen however many there are.
        sample = min(int(WANTED or sample), len(faults))
        faults.sort(key=lambda fault: random.Random(f"{rig.name} {fault[1]}").random())
        return faults[: 5 * sample], sample
    return faults, len(faults)


def sweep(rig, faults, part=0, sample=SAMPLE):
    """Tries the wanted ones of these faults, or else a seeded few."""
    faults, enough = choose(rig, list(faults), part, sample)
    if WANTED and not faults:
        pytest.skip("none of this scene's faults is wanted")
    found, fired, files = [], 0, rig.files()
    for fault, words in faults:
        if fired == enough:
            break
        run = rig.run(*fault)
        fired += run.fired
        wrong = list(rig.complaints(run))
        if left := rig.files() - files:
            rig.remove(left)
        # A call that fails late may be the very one that was to remove a file.
        if left and not run.is_late:
            wrong.append(f"left {min(left)}")
        if wrong:
            found.append(f"{rig.name}: {words}: {'; '.join(wrong)}")
            print(found[-1], flush=True)
    print(f"{rig.name}: {fired} of {len(faults)} faults struck", flush=True)
    assert not found
    # Over half of the monitor's own calls are made only in a run that lasts long enough to watch.
    assert fired > (enough if WANTED == "all" else min(enough, SAMPLE)) / 2

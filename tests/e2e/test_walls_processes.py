"""What a command can do to other processes: the host's, and the sandbox's own init."""

import contextlib
import ctypes
import os
import secrets
import signal

import pytest

from support import PATIENCE, User, descendants, is_readable, is_running, wait_until
from support.host import SANITIZER_FLAGS
from support.kernel import syscall_number
from support.process import init_beneath

NAMESPACES = ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"]
KEY_CALLS = {name: syscall_number(name) for name in ("add_key", "keyctl")}

# Goes before a probe. The keyring is a new one, so that the user's own is never touched.
JOIN_KEYRING = """
    JOIN, SEARCH, READ, SESSION = 1, 10, 11, -3
    if attempt(libc, "syscall", keyctl, JOIN, None) != "ok":
        sys.exit(77)
"""


@pytest.mark.parametrize(("flags", "shared"), [([], []), (["--net", "host"], ["net"])])
def test_every_namespace_is_new(desk, flags, shared):
    hosts = {kind: os.readlink(f"/proc/self/ns/{kind}") for kind in NAMESPACES}
    source = "answer = [k for k in hosts if os.readlink(f'/proc/self/ns/{k}') == hosts[k]]"
    assert desk.ask(source, {"hosts": hosts}, flags=flags) == shared


def memory_holds(pid, text):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in maps:
            start, end = (int(word, 16) for word in line.split()[0].split("-"))
            is_data = " rw" in line and end - start < 1 << 24
            if is_data and text.encode() in os.pread(memory.fileno(), end - start, start):
                return True
    return False


@pytest.mark.as_root
@pytest.mark.skipif(bool(SANITIZER_FLAGS), reason="a sanitizer keeps a copy of the environment")
def test_the_init_has_neither_the_callers_environment_nor_its_arguments(desk):
    variable, argument = secrets.token_hex(), secrets.token_hex()
    script = "tr '\\0' '\\n' </proc/1/cmdline | head -1; cat"
    job = desk.launch("sh", "-c", script, flags=["--report", argument], env={"API_KEY": variable})
    assert job.read_line() == "hutch-init"
    found = [
        memory_holds(pid, text)
        for pid in (job.pid, init_beneath(job.pid))
        for text in (variable, argument)
    ]
    assert found == [True, True, False, False]


def test_a_host_process_cannot_be_seen(desk):
    bystander = desk.spawn("cat")
    command = ["test", "-e", f"/proc/{bystander.pid}"]
    assert (desk.run(*command).code, desk.host(*command).code) == (1, 0)


def test_a_host_process_cannot_be_signalled(desk):
    waiting = """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
        print("ready")
        while sys.stdin.readline():
            print(bool(signal.sigpending()))
    """
    bystander = desk.spawn(*desk.probe(waiting))
    bystander.read_line()

    def is_signalled(**options):
        source = "import signal; answer = attempt(os.kill, pid, signal.SIGURG)"
        desk.ask(source, {"pid": bystander.pid}, **options)
        bystander.send_line()
        return bystander.read_line() == "True"

    assert not is_signalled()
    assert is_signalled(confined=False)


def test_a_signal_to_the_process_group_stays_inside(desk):
    script = 'trap "echo hit" USR1; "$@"; true'
    command = ["sh", "-c", 'trap "" USR1; kill -USR1 0']
    assert desk.host("sh", "-c", script, "sh", *desk.confined(*command)).ok() == ""
    assert desk.host("sh", "-c", script, "sh", *command).ok() == "hit\n"


def test_the_hosts_shared_memory_is_out_of_reach(desk):
    libc, key = ctypes.CDLL(None), 1 + secrets.randbelow(1 << 30)
    create_new, remove = 0o3000, 0
    segment = libc.shmget(key, ctypes.c_size_t(4096), create_new | 0o666)
    desk.cleanup.callback(libc.shmctl, segment, remove, None)
    source = "answer = attempt(libc, 'shmget', key, 0, 0)"
    assert desk.ask(source, {"key": key}) != "ok"
    assert desk.ask(source, {"key": key}, confined=False) == "ok"


def capabilities(desk, flags=()):
    """In an image: CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID and SYS_CHROOT."""
    setfcap = 1 << 31 if "--allow-nesting" in flags else 0
    return 0x400FB | setfcap if desk.image_flags else 0


@pytest.mark.parametrize("flags", [[], ["--allow-nesting"]], ids=" ".join)
def test_a_command_has_no_privileges_and_can_gain_none(desk, flags):
    lines = desk.run("cat", "/proc/self/status", flags=flags).ok().splitlines()
    status = dict(line.split(":\t", 1) for line in lines if ":\t" in line)
    for name in "CapInh", "CapPrm", "CapEff", "CapAmb":
        held = capabilities(desk, flags) if name in ("CapPrm", "CapEff") else 0
        assert int(status[name], 16) == held, name
    assert status["NoNewPrivs"] == "1"


def test_the_bounding_set_is_empty(desk):
    bound = desk.run("grep", "CapBnd", "/proc/self/status").ok().split()[1]
    assert int(bound, 16) == capabilities(desk)


def with_keyring(desk, source, command):
    done = desk.host(*desk.probe(JOIN_KEYRING + source, KEY_CALLS), *command)
    if done.code == 77 and not os.environ.get("CI"):
        pytest.skip("this host has no keyrings")
    return done


def look_for_a_key(desk, *prefix):
    """Whether a key in the caller's session keyring is found, read, and listed in /proc."""
    caller = """
    key = libc("syscall", add_key, b"user", b"hutch-test-key", b"made up", 7, SESSION)
    os.execv(sys.argv[2], [*sys.argv[2:], str(key)])
    """
    source = """
        SEARCH, READ, SESSION = 10, 11, -3
        found = attempt(libc, "syscall", keyctl, SEARCH, SESSION, b"user", b"hutch-test-key", 0)
        got = attempt(libc, "syscall", keyctl, READ, int(sys.argv[2]), None, 0)
        keys = read("/proc/keys") if attempt(read, "/proc/keys") == "ok" else ""
        print(json.dumps([found == "ok", got == "ok", f"{int(sys.argv[2]):08x}" in keys]))
    """
    return with_keyring(desk, caller, [*prefix, *desk.probe(source, KEY_CALLS)]).json


@pytest.mark.parametrize("flags", [[], ["--allow-nesting"]], ids=" ".join)
def test_the_callers_keys_are_out_of_reach(desk, flags):
    assert look_for_a_key(desk, *desk.confined(flags=flags))[:2] == [False, False]
    assert look_for_a_key(desk) == [True, True, True]


def test_the_callers_keys_are_not_listed(desk):
    assert not look_for_a_key(desk, *desk.confined())[2]


@pytest.mark.as_root
def test_a_full_key_quota_stops_no_run(desk):
    # A user of this test's own, because the kernel gives the quota back only later.
    other = User.unprivileged().uid + 100000
    desk.user = User(other, other)
    caller = """
    def add(n):
        return attempt(libc, "syscall", add_key, b"user", b"%d" % n, b"x", 1, SESSION)
    print(next((error for error in map(add, range(2000)) if error != "ok"), "no quota"))
    os.execv(sys.argv[2], sys.argv[2:])
    """
    quota, output = with_keyring(desk, caller, desk.confined("echo", "ran")).ok().splitlines()
    if quota != "EDQUOT":
        pytest.skip("this host's key quota is too large to fill")
    assert output == "ran"


# Each is tried on the init, and as its control on a child. None harms its target.
MEDDLING = """
    import resource, subprocess
    child = subprocess.Popen(["sleep", "60"])
    cpu = [min(os.sched_getaffinity(0))]
    SEIZE, IO_IDLE = 0x4206, 3 << 13
    attributes = b"".join(n.to_bytes(4, sys.byteorder) for n in [48, 0, 0, 0, 19] + [0] * 7)
    actions = {
        "environment": lambda pid: read(f"/proc/{pid}/environ"),
        "memory": lambda pid: open(f"/proc/{pid}/mem", "rb"),
        "descriptors": lambda pid: os.readlink(f"/proc/{pid}/fd/0"),
        "root": lambda pid: os.listdir(f"/proc/{pid}/root"),
        "program": lambda pid: open(f"/proc/{pid}/exe", "rb"),
        "pidfd_getfd": lambda pid: libc("syscall", pidfd_getfd, os.pidfd_open(pid), 0, 0),
        "limits": lambda pid: resource.prlimit(pid, resource.RLIMIT_MSGQUEUE, (0, 0)),
        "priority": lambda pid: os.setpriority(os.PRIO_PROCESS, pid, 19),
        "sched_setattr": lambda pid: libc("syscall", sched_setattr, pid, attributes, 0),
        "scheduler": lambda pid: os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0)),
        "affinity": lambda pid: os.sched_setaffinity(pid, cpu),
        "disk priority": lambda pid: libc("syscall", ioprio_set, 1, pid, IO_IDLE),
        "oom score": lambda pid: write(f"/proc/{pid}/oom_score_adj", "1000"),
        "trace": lambda pid: libc("ptrace", SEIZE, pid, 0, 0),
    }
    target = 1 if on_init else child.pid
    answer = {name: attempt(action, target) == "ok" for name, action in actions.items()}
    child.kill()
"""


@pytest.mark.parametrize("flags", [[], ["--allow-nesting"]], ids=" ".join)
def test_the_init_cannot_be_read_traced_or_slowed(desk, flags):
    calls = {name: syscall_number(name) for name in ("pidfd_getfd", "sched_setattr", "ioprio_set")}
    assert desk.sh("readlink /proc/self/ns/pid").ok().strip() != os.readlink("/proc/self/ns/pid")
    on_init = desk.ask(MEDDLING, calls | {"on_init": True}, flags=flags)
    assert [name for name, worked in on_init.items() if worked] == []
    on_child = desk.ask(MEDDLING, calls | {"on_init": False}, flags=flags)
    assert [name for name, worked in on_child.items() if not worked] == []


def test_renicing_a_whole_user_or_group_misses_the_init(desk):
    source = """
        assert os.readlink("/proc/self/ns/pid") != hosts
        before = os.getpriority(os.PRIO_PROCESS, 1)
        attempt(os.setpriority, os.PRIO_USER, 0, 19)
        attempt(os.setpriority, os.PRIO_PGRP, 1, 19)
        attempt(os.setpriority, os.PRIO_PGRP, 0, 19)
        answer = os.getpriority(os.PRIO_PROCESS, 1) - before, os.nice(19)
    """
    assert desk.ask(source, {"hosts": os.readlink("/proc/self/ns/pid")}) == [0, 19]


def test_no_signal_from_inside_stops_the_init(desk):
    source = """
        import signal
        assert os.readlink("/proc/self/ns/pid") != hosts
        for number in signal.valid_signals() - set(spared):
            attempt(os.kill, 1, number)
        sys.exit(7)
    """
    # An init gets only the signals that it handles, and AddressSanitizer handles these.
    spared = [signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE] if SANITIZER_FLAGS else []
    values = {"hosts": os.readlink("/proc/self/ns/pid"), "spared": spared}
    assert desk.run(*desk.probe(source, values)).code == 7


def test_the_host_keeps_the_deadline_when_the_init_cannot(desk):
    def stop_in_time(job):
        """After a stall the run may be over before there is an init to stop."""
        assert is_readable(job.stdout, PATIENCE)
        tree = descendants(job.pid)
        with contextlib.suppress(AssertionError, ProcessLookupError):
            os.kill(init_beneath(job.pid), signal.SIGSTOP)
            return tree
        return []

    for timeout in 2, 10, 40:
        job = desk.launch("sh", "-c", "echo ready; exec sleep 100", flags=["--timeout", timeout])
        if tree := stop_in_time(job):
            break
    assert tree
    assert job.finish().code == 124
    wait_until(lambda: not any(map(is_running, tree)), "the sandbox to end")

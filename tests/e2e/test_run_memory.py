"""--memory counts the real memory of the whole tree, wherever it is kept, and only once."""

import signal

import pytest

from support import kernel

MIB = 1 << 20

PRELUDE = """
import ctypes, mmap
MIB = 1 << 20

def fill(memory):
    for _ in range(size):
        memory.write(b"x" * MIB)
    memory.flush()
    return memory

def in_children(count, work):
    ready, done = os.pipe()
    for _ in range(count):
        if os.fork() == 0:
            kept = work()
            os.write(done, b".")
            time.sleep(60)
            os._exit(0)
        os.read(ready, 1)

def undumpable(value=None):
    libc("prctl", 4, 0, 0, 0, 0)
    return value

def system_v():
    c = ctypes.CDLL(None)
    c.shmat.restype = ctypes.c_void_p
    address = ctypes.c_void_p(c.shmat(libc("shmget", 0, size * MIB, 0o600), None, 0))
    ctypes.memset(address, 1, size * MIB)
    return address

def mapped(file):
    memory = mmap.mmap(fill(file).fileno(), 0)
    memory.find(b"?")
    return memory

def memfd():
    return open(os.memfd_create("load"), "r+b")
"""

# Each keeps `size` MiB.
LOADS = {
    "heap": "b'x' * size * MIB",
    "spread over children": "in_children(6, lambda: b'x' * (size // 6 * MIB))",
    "non-dumpable child": "in_children(1, lambda: (undumpable(), b'x' * size * MIB))",
    "shared mapping": "fill(mmap.mmap(-1, size * MIB))",
    "/tmp": "fill(open('/tmp/load', 'wb')).close()",
    "/dev/shm": "fill(open('/dev/shm/load', 'wb')).close()",
    "home": "fill(open(os.path.expanduser('~/load'), 'wb')).close()",
    "mapped /dev/shm": "mapped(open('/dev/shm/load', 'w+b'))",
    "memfd": "fill(memfd())",
    "mapped memfd": "mapped(memfd())",
    "memfd of a non-dumpable child": "in_children(1, lambda: (undumpable(), fill(memfd())))",
    "System V, attached": "system_v()",
    "System V, detached": "libc('shmdt', system_v())",
}


def hold(desk, load, size, limit, seconds):
    probe = desk.probe(f"{PRELUDE}\nkept = {load}\ntime.sleep({seconds})", {"size": size})
    return desk.run(*probe, flags=["--memory", f"{limit}MiB", "--json"])


@pytest.mark.parametrize("name", LOADS)
def test_memory_past_the_limit_ends_the_command(desk, name):
    done = hold(desk, LOADS[name], size=96, limit=64, seconds=20)
    assert (done.json["status"], done.json["limit"]) == ("limit", "memory"), done.json
    assert done.code == 128 + signal.SIGKILL
    assert done.json["usage"]["peak_memory_bytes"] >= 64 * MIB


@pytest.mark.as_user
@pytest.mark.parametrize("name", LOADS)
def test_memory_within_the_limit_is_counted_once(desk, name):
    result = hold(desk, LOADS[name], size=96, limit=160, seconds=0.2).json
    assert result["exit_code"] == 0, result


@pytest.mark.parametrize("work", ["lambda: None", "undumpable"])
def test_twenty_forks_that_share_their_memory_are_within_the_limit(desk, work):
    load = f"b'x' * size * MIB, in_children(20, {work})"
    result = hold(desk, load, size=200, limit=512, seconds=0.3).json
    assert result["exit_code"] == 0, result


def test_address_space_and_files_on_disk_are_not_memory(desk):
    load = "mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, 0), mapped(open('on-disk', 'w+b'))"
    result = hold(desk, load, size=96, limit=64, seconds=0.2).json
    assert result["exit_code"] == 0, result


LEFT_BEHIND = """
import threading

def work(first):
    ctypes.CDLL(None).pthread_join(first, None)
    kept = {load}
    time.sleep({seconds})
    os._exit(0)

threading.Thread(target=work, args=[ctypes.c_ulong(threading.get_ident())]).start()
libc("syscall", exit_call, 0)
"""


@pytest.mark.as_user
@pytest.mark.skipif(not kernel.is_at_least(6, 9), reason="a pidfd cannot name a thread")
@pytest.mark.parametrize(
    ("load", "host"),
    [
        ("undumpable(), fill(memfd())", []),
        (LOADS["heap"], kernel.in_container("--ro-bind", "/proc/sys", "/proc/sys")),
    ],
    ids=["memfd of a non-dumpable process", "without /proc"],
)
def test_memory_counts_after_the_first_thread_has_left(desk, load, host):
    def result(limit, seconds):
        source = PRELUDE + LEFT_BEHIND.format(load=load, seconds=seconds)
        probe = desk.probe(source, {"size": 96, "exit_call": kernel.syscall_number("exit")})
        command = desk.confined(*probe, flags=["--memory", limit, "--json"])
        return desk.host(*host, *command).json

    if host and desk.backend == "bwrap":
        assert result("64MiB", seconds=0)["error"]["code"] == "procfs"
        return
    assert result("64MiB", seconds=20)["limit"] == "memory"
    assert result("160MiB", seconds=0.2)["exit_code"] == 0


def test_no_rule_can_blind_the_watchdog(desk):
    for flags in ["--hide", "/proc"], ["--tmpfs", "/proc/"], ["--mount", ".", "/x/../proc"]:
        assert "/proc cannot be hidden or replaced" in desk.run("true", flags=flags).refused()
    desk.run("true", flags=["--hide", "/proc/cpuinfo"]).ok()

"""Ways round a limit that only a host with swap, or with real-time priorities to give, has."""

import os
import resource
import subprocess

import pytest
from cgroups import Cgroup

MIB = 1 << 20

# It never has more than 4 MiB of this in memory, if it can swap.
SWAPS_OUT = """
    import mmap
    PAGE_OUT, kept = 21, []
    for _ in range(16):
        kept.append(mmap.mmap(-1, 4 << 20, mmap.MAP_PRIVATE))
        kept[-1].write(b"x" * (1 << 12) * 1024)
        kept[-1].madvise(PAGE_OUT)
    status = dict(line.split(":", 1) for line in read("/proc/self/status").splitlines())
    print(*(int(status[name].split()[0]) >> 10 for name in ("VmHWM", "VmSwap")))
    time.sleep(seconds)
"""


@pytest.fixture
def swap(desk):
    path = f"/var/tmp/swap-{desk.secret}"
    fd = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
    os.posix_fallocate(fd, 0, 128 * MIB)
    os.close(fd)
    subprocess.run(["mkswap", "--quiet", path], check=True)
    subprocess.run(["swapon", path], check=True)
    yield
    subprocess.run(["swapoff", path], check=True)
    os.unlink(path)


@pytest.mark.as_user
@pytest.mark.parametrize("mechanism", ["watchdog", "cgroup"])
def test_swap_is_no_way_round_the_memory_limit(desk, swap, mechanism):
    if mechanism == "cgroup":
        Cgroup.home(desk)
    free = desk.run(*desk.probe(SWAPS_OUT, {"seconds": 0})).ok()
    most_in_memory, swapped = map(int, free.split())
    assert most_in_memory < 40 < swapped
    result = desk.result(*desk.probe(SWAPS_OUT, {"seconds": 20}), flags=["--memory", "40MiB"])
    assert (result["limit"], result["sandbox"]["limits"]) == ("memory", mechanism)


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_a_command_cannot_take_a_priority_above_the_inits(desk, backend):
    for kind in resource.RLIMIT_RTPRIO, resource.RLIMIT_NICE:
        desk.cleanup.callback(resource.setrlimit, kind, resource.getrlimit(kind))
        resource.setrlimit(kind, (30, 30))
    source = """
        answer = [attempt(os.setpriority, os.PRIO_PROCESS, 0, -5)]
        answer.append(attempt(os.sched_setscheduler, 0, os.SCHED_FIFO, os.sched_param(1)))
    """
    assert desk.ask(source, confined=False) == ["ok", "ok"]
    assert desk.ask(source, flags=["--backend", backend]) == ["EACCES", "EPERM"]

"""Signals, time limits, and the promise that nothing outlives a call."""

import contextlib
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (
    PATIENCE,
    descendants,
    is_readable,
    is_running,
    need,
    processes_naming,
    wait_until,
)
from support.kernel import injecting
from support.process import init_beneath

FORWARDED = ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"]

# A later one is needed only if the limit has struck before a stalled command got that far.
TIME_TO_SET_A_TRAP = (1, 6, 30)

# Leaves a daemon behind that ignores TERM and holds the output, then waits for a line.
WITH_DAEMON = """
    (trap '' TERM; setsid sh -c 'echo ready; exec sleep 100' &)
    read line
"""


@pytest.mark.parametrize("name", FORWARDED)
def test_a_signal_reaches_the_handler_which_may_take_its_time(desk, name):
    source = """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        print("ready")
        print(signal.Signals(signal.sigwait(signal.valid_signals())).name)
        sys.exit(int(input()))
    """
    job = desk.launch(*desk.probe(source))
    job.read_line()
    job.send_signal(signal.Signals[name])
    assert job.read_line() == name
    assert job.finish(b"6\n").code == 6


def test_an_unhandled_signal_shows_in_the_result(desk):
    job = desk.launch("sh", "-c", "echo so far; touch ready; exec sleep 100", flags=["--json"])
    wait_until((desk.project / "ready").exists, "the command")
    job.terminate()
    done = job.finish()
    assert (done.code, done.json["signal"], done.json["stdout"]) == (143, 15, "so far\n")


def test_a_command_starts_with_no_signal_blocked_or_ignored(desk):
    def spoil():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGCHLD])

    masks = desk.run("grep", "^Sig[BI]", "/proc/self/status", preexec_fn=spoil).ok().split()[1::2]
    libcs_own = 3 << 31  # posix_spawn leaves these two ignored
    assert [int(mask, 16) & ~libcs_own for mask in masks] == [0, 0]


def test_a_time_limit_sends_term_to_the_whole_tree_and_keeps_the_output(desk):
    script = """
        trap 'wait $!; echo parent tidied; exit' TERM
        setsid sh -c 'trap "echo child tidied; exit" TERM; echo child; : >set; sleep 99 & wait' &
        wait
    """
    for timeout in TIME_TO_SET_A_TRAP:
        done = desk.run("sh", "-c", script, flags=["--timeout", timeout, "--json"])
        if (desk.project / "set").exists():
            break
    assert (done.code, done.json["status"], done.json["limit"]) == (124, "timeout", "timeout")
    assert done.json["stdout"] == "child\nchild tidied\nparent tidied\n"
    assert done.json["usage"]["wall_ms"] >= 1000 * timeout


def test_term_comes_once_since_a_second_would_cut_the_tidying_short(desk):
    need("strace")
    script = "trap 'echo term' TERM; : >set; read first; read second; read third"
    # Two that are sent close together would arrive as one.
    apart = injecting("kill:delay_exit=100ms")
    for timeout in TIME_TO_SET_A_TRAP:
        job = desk.spawn(*apart, *desk.confined("sh", "-c", script, flags=["--timeout", timeout]))
        assert job.wait(PATIENCE) == 124
        if (desk.project / "set").exists():
            break
    assert job.finish().out == "term\n"


@pytest.mark.parametrize("defence", ["trap '' TERM; sleep 100", "kill -STOP $$"])
def test_a_time_limit_ends_a_command_that_resists(desk, defence):
    done = desk.sh(f"{defence}; : {desk.secret}", flags=["--timeout", "0.2"])
    assert done.code == 124
    assert "--timeout" in done.err
    assert processes_naming(desk.secret) == []


def test_a_time_limit_that_is_not_reached_costs_no_wait(desk):
    assert desk.sh("exit 4", flags=["--timeout", "10m", "--idle-timeout", "10m"]).code == 4


def test_the_idle_limit_strikes_after_silence_and_not_before(desk):
    script = "for n in 1 2 3 4 5 6; do echo $n >&2; sleep 0.2; done; sleep 100"
    done = desk.sh(script, flags=["--idle-timeout", "1", "--json"])
    assert (done.code, done.json["status"], done.json["limit"]) == (124, "timeout", "idle_timeout")
    # A stall is silence too, and may cut the count short. The last line may come as it strikes.
    count = len(done.json["stderr"].split())
    assert done.json["stderr"].split() == list("123456")[:count]
    assert done.json["usage"]["wall_ms"] >= 1000 + 200 * max(count - 2, 0)


def test_a_daemon_is_gone_by_the_time_the_call_returns(desk):
    for _ in range(5):
        job = desk.launch("sh", "-c", WITH_DAEMON)
        job.read_line()
        ends = []
        for pid in descendants(job.pid):
            with contextlib.suppress(ProcessLookupError):
                ends.append(os.pidfd_open(pid))
                desk.cleanup.callback(os.close, ends[-1])
        returned = os.pidfd_open(job.pid)
        desk.cleanup.callback(os.close, returned)
        job.send_line()
        assert is_readable(returned, PATIENCE)
        # The daemon and the command come last; hutch's own helper may still be on its way out.
        assert all(map(is_readable, ends[-2:]))
        assert job.finish().ok() == ""


@pytest.mark.parametrize("victim", ["hutch", "init"])
def test_nothing_survives_a_kill_or_is_left_behind(desk, victim):
    desk.host("git", "init", "-q").ok()
    before = desk.everything()
    job = desk.launch("sh", "-c", WITH_DAEMON)
    job.read_line()
    tree = descendants(job.pid)
    assert {path for path in desk.everything() if desk.state not in path.parents} == before
    os.kill(job.pid if victim == "hutch" else init_beneath(job.pid), signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, tree)), "the sandbox to end")
    assert job.finish().code != 0
    assert desk.hutch("ls", "--json").json == []  # which sweeps up after a run that had a name
    assert desk.everything() == before


def test_a_kill_at_any_moment_of_the_launch_leaves_nothing(desk):
    for delay in range(20):
        job = desk.launch("sh", "-c", f"sleep 100; : {desk.secret}")
        time.sleep(delay / 2000)
        job.kill()
        # The streams end only once no process holds them.
        job.finish()
    wait_until(lambda: not processes_naming(desk.secret), "the sandboxes to end")


def test_a_run_outlives_the_thread_that_started_it(desk):
    def start():
        job = desk.launch("sh", "-c", "echo ready; read line; echo alive")
        job.read_line()
        return job, threading.get_native_id()

    with ThreadPoolExecutor(1) as thread:
        job, thread_id = thread.submit(start).result()
    wait_until(lambda: not is_running(thread_id), "the thread to end")
    assert job.finish(b"\n").ok() == "alive\n"


def test_orphans_are_reaped(desk):
    script = """
        orphan=$(sh -c 'sleep 0.01 > /dev/null & echo $!')
        while test -e /proc/$orphan; do sleep 0.01; done
    """
    assert desk.sh(script).ok() == ""


def test_many_runs_share_a_project(desk):
    desk.host("git", "init", "-q").ok()
    desk.hand_over = False
    with ThreadPoolExecutor(8) as pool:
        outputs = pool.map(lambda n: desk.sh('echo "$1" | tee "$1"', n).ok(), range(48))
    assert list(outputs) == [f"{n}\n" for n in range(48)]

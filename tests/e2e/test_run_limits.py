"""Limits other than time and memory. Every load ends by itself, whether or not its limit holds."""

import resource
import signal

import pytest

# Each with a value in the unit of another.
LIMITS = {
    "--timeout": "1G",
    "--idle-timeout": "1G",
    "--cpu-time": "1G",
    "--memory": "5s",
    "--processes": "1.5",
    "--file-size": "5s",
    "--open-files": "1.5",
    "--tmp-size": "5s",
    "--max-output": "5s",
}

BURN = """
    def burn(seconds):
        while time.process_time() < seconds:
            pass
"""

START_CHILDREN = """
    import threading
    def fork():
        if os.fork() == 0:
            time.sleep(60)
            os._exit(0)
    def thread():
        try:
            threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        except RuntimeError:
            raise OSError(errno.EAGAIN, "thread")
    answer = [attempt(globals()[kind]) for _ in range(30)].count("ok")
"""


@pytest.mark.as_user
@pytest.mark.parametrize(("flag", "wrong_unit"), LIMITS.items())
def test_zero_and_garbage_are_refused(desk, flag, wrong_unit):
    for value in "0", "-1", "", "lots", "nan", "inf", "1e999", "9" * 30, "1 2", wrong_unit:
        assert flag in desk.run("touch", "ran", flags=[flag, value]).refused(), value
    assert not (desk.project / "ran").exists()


def test_there_is_no_time_or_memory_limit_unless_asked(desk):
    script = "ulimit -t; ulimit -v; ulimit -d; ulimit -f"
    assert desk.sh(script).ok() == desk.host("sh", "-c", script).ok()
    limits = desk.hutch("explain", "--format", "json").json["limits"]
    assert not any(limits.get(name) for name in ("timeout", "idle_timeout", "cpu_time", "memory"))


def test_cpu_time_ends_a_busy_command(desk):
    done = desk.run(*desk.probe(BURN + "    burn(10)"), flags=["--cpu-time", "0.2", "--json"])
    assert (done.json["status"], done.json["limit"]) == ("limit", "cpu_time")
    assert done.code == 128 + done.json["signal"]
    assert 200 <= done.json["usage"]["cpu_ms"] < 5000


def test_cpu_time_adds_up_over_short_lived_children(desk):
    source = """
    for _ in range(40):
        if os.fork() == 0:
            burn(0.1)
            os._exit(0)
        os.wait()
    """
    probe = desk.probe(BURN + source)
    assert desk.result(*probe, flags=["--cpu-time", "0.3"])["limit"] == "cpu_time"


def test_waiting_is_not_cpu_time(desk):
    assert desk.result("sleep", "0.4", flags=["--cpu-time", "0.2"])["exit_code"] == 0


def test_file_size_stops_a_file_at_the_limit(desk):
    command = ["dd", "if=/dev/zero", "of=big", "bs=64k", "count=32"]
    done = desk.run(*command, flags=["--file-size", "1MiB", "--json"])
    assert (done.json["status"], done.json["limit"]) == ("limit", "file_size")
    assert done.code == 128 + signal.SIGXFSZ
    assert (desk.project / "big").stat().st_size == 1 << 20
    desk.run(*command, flags=["--file-size", "2MiB"]).ok()


def test_limits_bind_the_command_and_not_hutch(desk):
    flags = ["--file-size", "10", "--open-files", "5", "--processes", "1", "--report", "report"]
    with (desk.outside / "out").open("w") as file:
        desk.run("head", "-c", "5000", "/dev/zero", flags=flags, stdout=file).ok()
    assert (desk.outside / "out").stat().st_size == 5000
    assert '"exited"' in desk.read("report")


def test_open_files_holds_and_cannot_be_raised(desk):
    source = """
        import resource
        attempt(libc, "setrlimit", resource.RLIMIT_NOFILE, (200).to_bytes(8, sys.byteorder) * 2)
        answer = [attempt(os.dup, 0) for _ in range(100)].count("ok")
    """
    assert desk.ask(source, flags=["--open-files", "20"]) == 17
    assert desk.ask(source) == 100


def test_a_limit_above_the_callers_hard_limit_is_clamped(desk):
    def restrict():
        resource.setrlimit(resource.RLIMIT_NOFILE, (300, 400))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    flags = ["--open-files", "5000", "--file-size", "1G", "--processes", "4000000"]
    done = desk.sh("ulimit -Hn; ulimit -Hf", flags=flags, preexec_fn=restrict)
    assert done.ok().split() == ["400", "2048"]


@pytest.mark.parametrize("kind", ["fork", "thread"])
def test_processes_counts_the_command_and_all_that_it_starts(desk, kind):
    assert desk.ask(START_CHILDREN, {"kind": kind}, flags=["--processes", "10"]) == 9
    assert desk.ask(START_CHILDREN, {"kind": kind}) == 30


def test_processes_counts_to_ten_thousand_by_default(desk):
    assert desk.hutch("explain", "--format", "json").json["limits"]["processes"] == 10000
    source = "import resource; answer = resource.getrlimit(resource.RLIMIT_NPROC)[1]"
    inherited = desk.ask(source, confined=False) % 2**64
    if inherited < 12001:
        pytest.skip("the host's own limit is lower")
    # The init is one of them.
    assert desk.ask(source) == 10001
    assert desk.ask(source, flags=["--processes", "12000"]) == 12001


def test_a_command_is_the_first_choice_of_the_oom_killer(desk):
    own = desk.host("cat", "/proc/self/oom_score_adj").ok()
    assert own != "1000\n"
    assert desk.run("cat", "/proc/self/oom_score_adj").ok() == "1000\n"
    desk.hutch("create", "box").ok()
    script = (
        "cat /proc/self/oom_score_adj; until [ $(cat /proc/$PPID/oom_score_adj) = $0 ]; do :; done"
    )
    for _ in range(2):
        assert desk.hutch("exec", "box", "--", "sh", "-c", script, own.strip()).ok() == "1000\n"


def test_processes_counts_no_other_sandbox(desk):
    other = desk.launch("sh", "-c", "for n in $(seq 15); do sleep 60 & done; echo ready; wait")
    other.read_line()
    assert desk.ask(START_CHILDREN, {"kind": "fork"}, flags=["--processes", "10"]) == 9


def test_a_command_that_fails_for_want_of_processes_is_told_so(desk):
    script = "for n in $(seq 30); do sleep 60 & done; wait"
    assert desk.result("sh", "-c", script, flags=["--processes", "10"])["limit"] == "processes"
    assert desk.result("false", flags=["--processes", "10"])["limit"] is None


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm", "$HOME"])
def test_tmp_size_bounds_the_private_folders(desk, folder):
    script = f"head -c 3M /dev/zero > {folder}/big"
    assert "No space left" in desk.sh(script, flags=["--tmp-size", "2M"]).err
    desk.sh(script, flags=["--tmp-size", "4M"]).ok()

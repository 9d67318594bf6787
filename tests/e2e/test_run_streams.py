"""Arguments, input and output, passed on or captured."""

import base64
import os
import random
import signal
import socket
import subprocess

import pytest

from support import PATIENCE, status_of, wait_until

MIB = 1 << 20


def test_arguments_arrive_byte_for_byte(desk):
    chance = random.Random(1)
    words = [b"", b"--", b"--json", b"-h", b"a b", b"$(id) `id` * ~ \\ ' \"", b"\n", b"x" * 100000]
    words += [bytes(chance.choices(range(1, 256), k=chance.randrange(40))) for _ in range(3000)]
    assert desk.run("printf", r"%s\0", *words).stdout.split(b"\0")[:-1] == words


def test_large_binary_streams_pass_unchanged(desk):
    data = random.Random(2).randbytes(16 * MIB)
    done = desk.run("tee", "/dev/stderr", input=data)
    assert done.code == 0
    assert (done.stdout == data, done.stderr == data) == (True, True)


def test_output_is_passed_on_as_it_comes(desk):
    job = desk.launch("sh", "-c", 'while read word; do echo "got $word"; done')
    for word in "one", "two":
        job.send_line(word)
        assert job.read_line() == f"got {word}"
    assert job.finish().ok() == ""


def test_merged_streams_keep_their_order(desk):
    script = "for n in $(seq 200); do echo out$n; echo err$n >&2; done"
    expected = "".join(f"out{n}\nerr{n}\n" for n in range(1, 201))
    done = desk.sh(script, flags=["--merge-stderr"])
    assert (done.out, done.err) == (expected, "")
    result = desk.result("sh", "-c", script, flags=["--merge-stderr"])
    assert (result["stdout"], result["stderr"]) == (expected, "")
    assert desk.sh(script, stderr=subprocess.STDOUT).out == expected


@pytest.mark.parametrize("source", ["cat lines |", "< lines"], ids=["pipe", "file"])
def test_input_that_the_command_leaves_is_still_the_callers(desk, source):
    desk.write("lines", "one\ntwo\nthree\n")
    command = desk.confined("sh", "-c", 'read line; echo "inside $line"')
    script = f"""{source} sh -c '"$@"; cat' sh "$@" """
    assert desk.host("sh", "-c", script, "sh", *command).ok() == "inside one\ntwo\nthree\n"


def test_a_socket_serves_as_input_and_output(desk):
    ours, theirs = map(desk.cleanup.enter_context, socket.socketpair())
    ours.sendall(b"quiet")
    ours.shutdown(socket.SHUT_WR)
    desk.run("tr", "a-z", "A-Z", stdin=theirs, stdout=theirs).ok()
    assert ours.recv(100) == b"QUIET"


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams_confuse_nothing(desk, closed):
    command = desk.confined("sh", "-c", "echo out; echo err >&2; cat; echo ran > file; exit 3")
    assert desk.host("sh", "-c", f'exec "$@" {closed}', "sh", *command).code == 3
    assert desk.read("file") == "ran\n"


def test_the_command_learns_that_its_reader_has_gone(desk):
    job = desk.launch("yes")
    job.read_line()
    job.stdout.close()
    assert job.wait(PATIENCE) == 128 + signal.SIGPIPE


def test_output_that_cannot_be_written_is_no_success(desk):
    with open("/dev/full", "w") as full:
        done = desk.run("echo", "lost", stdout=full)
    assert done.code != 0
    assert "No space left" in done.err


@pytest.mark.parametrize("blocking", [True, False])
def test_a_slow_reader_loses_nothing(desk, blocking):
    reading, writing = os.pipe()
    os.set_blocking(writing, blocking)
    job = desk.launch("sh", "-c", "head -c 100000 /dev/zero; touch done", stdout=writing)
    with open(reading, "rb") as reader:
        received = len(reader.read1(4096))
        wait_until((desk.project / "done").exists, "the command to end")
        assert os.get_blocking(writing) == blocking
        os.close(writing)
        assert received + len(reader.read()) == 100000
    assert job.wait(PATIENCE) == 0


def test_a_reader_that_never_reads_does_not_hold_off_the_time_limit(desk):
    assert desk.launch("yes", flags=["--timeout", "0.2"]).wait(PATIENCE) == 124


def test_captured_output_keeps_its_head_and_tail(desk):
    whole = "".join(f"{n}\n" for n in range(1, 100001))
    result = desk.result("sh", "-c", "seq 100000; echo short >&2", flags=["--max-output", "1000"])
    assert result["stdout"].startswith(whole[:300])
    assert result["stdout"].endswith(whole[-300:])
    assert len(result["stdout"]) < 1100
    assert (result["stdout_bytes"], result["stdout_truncated"]) == (len(whole), True)
    assert (result["stderr"], result["stderr_truncated"]) == ("short\n", False)
    assert result["exit_code"] == 0


@pytest.mark.parametrize(("size", "truncated"), [(1000, False), (1001, True)])
def test_output_is_cut_only_past_the_limit(desk, size, truncated):
    result = desk.result("printf", "x" * size, flags=["--max-output", "1000"])
    assert (result["stdout_truncated"], result["stdout"] == "x" * size) == (
        truncated,
        not truncated,
    )


def test_a_cut_splits_no_character(desk):
    for limit in 100, 101, 102, 103:
        result = desk.result("printf", "🐇" * 500, flags=["--max-output", limit])
        assert "\ufffd" not in result["stdout"]
        assert "stdout_base64" not in result


def test_captured_bytes_that_are_not_text_come_as_base64_too(desk):
    data = bytes(range(256))
    result = desk.result("sh", "-c", r"cat; printf 'a\0b' >&2", input=data)
    assert base64.b64decode(result["stdout_base64"]) == data
    assert result["stdout"] == data.decode(errors="replace")
    assert (result["stderr"], "stderr_base64" in result) == ("a\0b", False)


def test_capture_takes_constant_memory(desk):
    script = "touch 0; read go; head -c 300M /dev/zero; touch 1; read go"
    job = desk.launch("sh", "-c", script, flags=["--json", "--max-output", "1M"])
    peaks = []
    for mark in "0", "1":
        wait_until((desk.project / mark).exists, "the command")
        peaks.append(int(status_of(job.pid)["VmHWM"].split()[0]) * 1024)
        job.send_line()
    assert job.finish().json["stdout_bytes"] == 300 * MIB
    assert peaks[1] - peaks[0] < 32 * MIB


def test_the_umask_is_inherited(desk):
    assert (
        desk.sh("umask; mktemp >&2; touch ~/a; cat /etc/passwd >&2", umask=0o077).ok() == "0077\n"
    )

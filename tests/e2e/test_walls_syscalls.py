"""The system-call filter. Arguments are harmless, or invalid so that the kernel does nothing."""

import platform
import socket
import termios

import pytest

from support import PYTHON
from support.kernel import CLONE_FLAGS, landlock_abi, syscall_number

SOCK_DCCP = 6
NESTING = ["--allow-nesting"]
REFUSALS = ("EPERM", "ENOSYS", "EACCES", "EAFNOSUPPORT")
CALL = "answer = {name: attempt(libc, 'syscall', *words) for name, words in calls.items()}"

# Without a filter each gets as far as the kernel's look at its arguments, or succeeds.
REFUSED = {
    "add_key": [0, 0, 0, 0, 0],
    "request_key": [0, 0, 0, 0],
    "keyctl": [-1],
    "bpf": [-1, 0, 0],
    "io_uring_setup": [0, 0],
    "io_uring_enter": [-1, 0, 0, 0, 0, 0],
    "io_uring_register": [-1, 0, 0, 0],
    "perf_event_open": [0, 0, -1, -1, -1],
    "userfaultfd": [1],
    "socket": [socket.AF_VSOCK, socket.SOCK_STREAM, 0],
}


@pytest.mark.parametrize("flags", [[], NESTING], ids=" ".join)
def test_dangerous_calls_never_reach_the_kernel(desk, flags):
    calls = {name: [syscall_number(name), *words] for name, words in REFUSED.items()}
    # The kernel ignores the upper half of an int, so the filter must too.
    calls["wide socket"] = [syscall_number("socket"), 1 << 32 | socket.AF_VSOCK, 1, 0]
    inside = desk.ask(CALL, {"calls": calls}, flags=flags)
    assert {name: error for name, error in inside.items() if error not in REFUSALS} == {}
    outside = desk.ask(CALL, {"calls": calls}, confined=False)
    assert any(error not in REFUSALS for error in outside.values())


def test_rare_protocols_never_reach_the_kernel(desk):
    """The type is invalid, so the kernel says EINVAL before it would load a protocol's module."""
    usual = {"tcp": 6, "udp": 17, "icmp": 1, "icmpv6": 58}
    rare = {"dccp": 33, "l2tp": 115, "sctp": 132, "smc": 256, "mptcp": 262}
    calls = {
        name: [syscall_number("socket"), socket.AF_INET, 0x7000, number]
        for name, number in (usual | rare).items()
    }
    inside = desk.ask(CALL, {"calls": calls})
    assert {name for name, error in inside.items() if error == "EPROTONOSUPPORT"} == set(rare)
    assert set(desk.ask(CALL, {"calls": calls}, confined=False).values()) == {"EINVAL"}


def test_no_socket_type_chooses_a_rare_protocol(desk):
    """A flag is invalid, for the same reason."""
    calls = {
        f"{family} {kind}": [syscall_number("socket"), family, 0x7000 | kind, 0]
        for family in (socket.AF_INET, socket.AF_INET6)
        for kind in (socket.SOCK_SEQPACKET, SOCK_DCCP)
    }
    assert set(desk.ask(CALL, {"calls": calls}).values()) == {"EPROTONOSUPPORT"}
    assert set(desk.ask(CALL, {"calls": calls}, confined=False).values()) == {"EINVAL"}


def test_subvolumes_and_line_disciplines_are_out_of_reach(desk):
    """A Btrfs snapshot would show hidden files. With no descriptor, the kernel says EBADF."""
    btrfs = [0x50009401, 0x50009417, 0x5000940E, 0x50009418, 0x5000940F, 0x5000943F]
    refused = [*btrfs, 0x4020BC10, 0x4020BC11, termios.TIOCSETD]
    calls = {hex(request): [syscall_number("ioctl"), -1, request, 0] for request in refused}
    calls["reflink"] = [syscall_number("ioctl"), -1, 0x40049409, 0]
    inside = desk.ask(CALL, {"calls": calls})
    assert (inside.pop("reflink"), set(inside.values())) == ("EBADF", {"EPERM"})
    assert set(desk.ask(CALL, {"calls": calls}, confined=False).values()) == {"EBADF"}


def test_a_call_that_is_not_listed_looks_unknown(desk):
    calls = {"future": [1000], "listed": [syscall_number("close"), -1]}
    if platform.machine() == "x86_64":
        calls["obsolete"] = [syscall_number("ustat"), 0, 0]
    answers = desk.ask(CALL, {"calls": calls})
    assert answers.pop("listed") == "EBADF"
    assert set(answers.values()) == {"ENOSYS"}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="uses the 32-bit entry of x86")
def test_another_architectures_numbers_do_not_get_round_the_filter(desk):
    source = r"""
        int main(void)
        {
            int keyctl_on_i386 = 288, result;
            __asm__ volatile("int $0x80" : "=a"(result) : "a"(keyctl_on_i386), "b"(-1) : "memory");
            return -result;
        }
    """
    desk.host("cc", "-o", "probe", desk.write("probe.c", source)).ok()
    reached_keyctl = 95  # EOPNOTSUPP
    if desk.host("./probe").code != reached_keyctl:
        pytest.skip("this kernel runs no 32-bit calls")
    eperm, enosys, sigsys = 1, 38, 128 + 31
    assert desk.run("./probe").code in (eperm, enosys, sigsys)


def test_nothing_can_be_typed_into_a_terminal(desk):
    source = """
        import termios
        requests = [termios.TIOCSTI, 1 << 32 | termios.TIOCSTI, termios.TIOCLINUX]
        print(*(attempt(libc, "syscall", ioctl, 0, request, b"x") for request in requests), "end")
    """
    probe = desk.probe(source, {"ioctl": syscall_number("ioctl")})
    assert desk.host_terminal(*desk.confined(*probe)).expect("end").count("EPERM") == 3
    assert "EPERM" not in desk.host_terminal(*probe).expect("end")


@pytest.mark.parametrize("flags", [[], NESTING], ids=" ".join)
def test_user_namespaces_need_allow_nesting(desk, flags):
    source = """
        import signal, struct
        def in_child(*words):
            pid = os.fork()
            if pid == 0:
                os._exit(attempt(libc, "syscall", *words) != "ok")
            return os.waitpid(pid, 0)[1] == 0
        answer = [
            in_child(unshare, flag),
            in_child(clone, flag | signal.SIGCHLD, 0, 0, 0, 0),
            in_child(clone3, struct.pack("8Q", flag, 0, 0, 0, signal.SIGCHLD, 0, 0, 0), 64),
        ]
    """
    values = {name: syscall_number(name) for name in ("unshare", "clone", "clone3")}
    values["flag"] = CLONE_FLAGS["user"]
    by_unshare, by_clone, by_clone3 = desk.ask(source, values, flags=flags)
    assert by_unshare == by_clone == bool(flags)
    assert flags or not by_clone3


@pytest.mark.as_user
def test_a_nested_sandbox_can_rename_across_folders(desk):
    rename = "import os; os.makedirs('/tmp/a/b'); os.rename('/tmp/a/b', '/tmp/b'); print('moved')"
    inner = [desk.program, "run", "--", PYTHON, "-c", rename]
    assert desk.run(*inner, flags=[*NESTING, "--read", desk.built]).ok() == "moved\n"


def test_nesting_runs_another_sandbox_and_says_what_it_costs(desk):
    inner = ["bwrap", "--unshare-user", "--ro-bind", "/", "/", "--tmpfs", "/tmp", "echo", "nested"]
    assert desk.run(*inner).code == 1
    result = desk.result(*inner, flags=NESTING)
    assert result["stdout"] == "nested\n"
    assert any("Landlock" in warning for warning in result["warnings"])


def test_a_nested_namespace_cannot_undo_the_view(desk):
    shown, hidden = desk.write(desk.outside / "notes"), desk.write("hidden/notes")
    source = """
        NEW_MOUNTS, REMOUNT_BIND, DETACH = 0x20000, 0x1020, 2
        libc("unshare", flag | NEW_MOUNTS)
        attempt(libc, "mount", None, os.fsencode(outside), None, REMOUNT_BIND, None)
        attempt(libc, "umount2", b"hidden", DETACH)
        attempt(write, f"{outside}/notes")
        answer = attempt(read, "hidden/notes")
    """
    flags = [*NESTING, "--read", desk.outside, "--hide", hidden.parent]
    values = {"outside": desk.outside, "flag": CLONE_FLAGS["user"]}
    assert desk.ask(source, values, flags=flags) == "ENOENT"
    assert shown.read_text() == desk.secret


def test_landlock_stands_behind_the_mounts(desk):
    """No call says whether Landlock is on, but it allows only so many layers."""
    source = """
        libc("prctl", 38, 1, 0, 0, 0)  # no_new_privs
        make_block_device = (1 << 11).to_bytes(8, sys.byteorder)
        ruleset = libc("syscall", create, make_block_device, 8, 0)
        answer = [attempt(libc, "syscall", restrict, ruleset, 0) for _ in range(100)].count("ok")
    """
    if not landlock_abi():
        pytest.skip("this kernel has no Landlock")
    values = {
        "create": syscall_number("landlock_create_ruleset"),
        "restrict": syscall_number("landlock_restrict_self"),
    }
    assert 0 < desk.ask(source, values) < desk.ask(source, values, confined=False)

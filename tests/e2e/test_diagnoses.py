"""
Each diagnosis, on a stand-in for the host that it is about. Those that need a real sysctl, module,
AppArmor or cgroup are in tests/vm.
"""

import errno
import os

import pytest

from support import kernel

pytestmark = pytest.mark.as_user

WSL1 = {"osrelease": "4.4.0-19041-Microsoft"}
UBUNTU = {"apparmor_restrict_unprivileged_userns": "1"}


def failing(call, error):
    return kernel.without_calls(call, error=error)


def failing_unfiltered(call, error, when="1+"):
    """As the kernel itself would fail it, with no filter to blame."""
    return kernel.injecting(f"{call}:error={error}:when={when}")


# The check, the host, and a part of the cause.
CASES = {
    "filter": ("user_namespace", kernel.without_namespace("user"), "system call filter"),
    "used up": ("user_namespace", kernel.in_container("--disable-userns"), "limit on user"),
    "not built in": ("user_namespace", failing("unshare", errno.EINVAL), "built without"),
    "masked": ("procfs", kernel.in_container("--ro-bind", "/proc/sys", "/proc/sys"), "masked"),
    "covered": ("procfs", kernel.in_container("--tmpfs", "/proc/fs"), "wholly visible"),
    "mount API hidden": ("binds", failing("fsopen", errno.ENOSYS), "filter hides"),
    "mount API absent": ("binds", failing_unfiltered("fsopen", "ENOSYS"), "kernel lacks"),
    "mounts refused": ("binds", failing("mount", errno.EACCES), "forbids mounting"),
    "no seccomp": ("seccomp", kernel.without_seccomp(), "lacks seccomp"),
    "no rootless overlay": ("overlay", failing_unfiltered("mount", "EPERM", 2), "no overlay in"),
    "Landlock off": (
        "landlock",
        failing("landlock_create_ruleset", errno.EOPNOTSUPP),
        "not enabled",
    ),
    "no Landlock": ("landlock", kernel.without_landlock(), "lacks Landlock"),
    "key quota": ("keyring", failing("keyctl", errno.EDQUOT), "quota"),
    "no keyrings": ("keyring", failing("keyctl", errno.EPERM), "out of reach"),
}


def with_kernel_settings(desk, settings):
    for name, value in settings.items():
        desk.write(desk.outside / "kernel" / name, value)
    desk.write(desk.outside / "kernel" / "overflowuid", "65534")
    desk.write(desk.outside / "kernel" / "overflowgid", "65534")
    return kernel.in_container("--ro-bind", desk.outside / "kernel", "/proc/sys/kernel")


@pytest.mark.parametrize("case", CASES)
def test_doctor_gives_the_cause(desk, case):
    name, host, cause = CASES[case]
    check = kernel.doctors_check(desk, name, host)
    assert (check["ok"], bool(check["fix"])) == (False, True)
    assert cause in check["cause"]


def test_apparmor_lets_the_namespace_be_made_and_denies_its_capabilities(desk):
    denial = kernel.without_capabilities()
    host = [*with_kernel_settings(desk, UBUNTU), *denial]
    check = kernel.doctors_check(desk, "user_namespace", host)
    assert "use capabilities" in check["detail"]
    assert "AppArmor" in check["cause"]
    fix = f"sudo {desk.program} doctor --install-apparmor-profile"
    assert check["fix"] == kernel.refusal(desk, "native", host)["fix"] == fix
    assert "AppArmor" not in kernel.doctors_check(desk, "user_namespace", denial)["cause"]


@pytest.mark.parametrize("lack", ["pidfd_open", "unshare"])
def test_wsl1_is_named_whichever_call_fails_first(desk, lack):
    host = [*with_kernel_settings(desk, WSL1), *kernel.without_calls(lack)]
    assert "wsl --set-version" in kernel.refusal(desk, "native", host)["fix"]
    done = desk.host(*host, desk.program, "doctor")
    assert "WSL 1" in done.out + done.err


def test_wsl2_is_not_taken_for_wsl1(desk):
    host = with_kernel_settings(desk, {"osrelease": "5.15.167.4-microsoft-standard-WSL2"})
    assert "WSL" not in kernel.refusal(desk, "native", [*host, *CASES["filter"][1]])["message"]


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        (failing("pidfd_open", errno.ENOSYS), "filter"),
        (failing_unfiltered("pidfd_open", "ENOSYS"), "too old"),
    ],
    ids=["hidden", "absent"],
)
def test_a_call_that_every_backend_needs(desk, host, cause):
    assert cause in kernel.refusal(desk, "auto", host)["message"]


def test_too_many_descriptors_in_flight_for_a_moment_are_waited_out(desk):
    host = failing_unfiltered("sendmsg", "ETOOMANYREFS", when="1..9+2")
    assert desk.host(*host, *desk.confined("echo", "ran")).ok() == "ran\n"


@pytest.mark.as_user
@pytest.mark.skipif(os.geteuid() != 0, reason="it would draw on a quota that other tests share")
@pytest.mark.parametrize("words", [["run"], ["exec", "box"]], ids=" ".join)
def test_too_many_descriptors_in_flight_are_named(desk, words):
    source = """
        import socket
        ends = socket.socketpair()
        socket.send_fds(ends[0], [b"x"], [0] * 100)
        print("holding")
        input()
    """
    desk.hutch("create", "box").ok()
    command = ["prlimit", "--nofile=64", desk.program, *words, "--", "true"]
    desk.host(*command).ok()
    desk.spawn(*desk.probe(source)).read_line()
    complaint = desk.host(*command).refused()
    assert "in flight" in complaint
    assert "ulimit -n" in complaint


def test_a_run_that_is_refused_for_lack_of_descriptors_has_not_run(desk):
    source = """
        import subprocess
        ballast = [os.dup(0) for _ in range(3, 59)]
        answer = []
        while len(answer) < 30 and [0, True] not in answer:
            done = subprocess.run(command, pass_fds=ballast[:56 - len(answer)])
            answer.append([done.returncode, os.path.exists("ran")])
    """
    slow_to_hear = kernel.injecting("recvmsg:delay_enter=100ms:when=1", to_children=False)
    command = [*slow_to_hear, "prlimit", "--nofile=64", *map(str, desk.confined("touch", "ran"))]
    *refusals, success = desk.ask(source, {"command": command}, confined=False)
    assert (set(map(tuple, refusals)), success) == ({(125, False)}, [0, True])


def test_a_root_that_cannot_be_replaced_is_named(desk):
    error = kernel.refusal(desk, "native", failing("pivot_root", errno.EINVAL))
    assert "initramfs" in error["message"]


def test_bubblewraps_refused_mount_is_not_blamed_on_user_namespaces(desk):
    error = kernel.refusal(desk, "bwrap", CASES["mounts refused"][1])
    assert error["code"] == "binds"
    assert "forbids mounting" in error["message"]


def test_bubblewraps_failure_has_the_same_cause_as_the_native_one(desk):
    assert "max_user_namespaces" in kernel.refusal(desk, "bwrap", CASES["used up"][1])["fix"]


def test_a_folder_that_only_looks_like_a_cgroup_is_refused(desk):
    fake = desk.write(desk.outside / "cgroup.controllers", "memory pids").parent
    error = kernel.refusal(desk, "auto", env={"HUTCH_CGROUP": str(fake)})
    assert (error["code"], "HUTCH_CGROUP" in error["message"]) == ("cgroup", True)
    assert [path.name for path in fake.iterdir()] == ["cgroup.controllers"]


def test_doctor_says_how_limits_are_kept(desk):
    check = kernel.doctors_check(desk, "cgroup", env={"HUTCH_CGROUP": "off"})
    assert (check["ok"], check["required"], check["fix"]) == (False, False, "unset HUTCH_CGROUP")
    assert "sampling" in check["detail"]

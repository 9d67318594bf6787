"""Diagnoses of a host that really has the restriction."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from support import kernel

# Each limit, and the code of the refusal.
LIMITS = {
    "user": "user_namespace",
    "pid": "pid_namespace",
    "ipc": "ipc_namespace",
    "uts": "uts_namespace",
    "cgroup": "cgroup_namespace",
    "net": "network_namespace",
    "mnt": "binds",
}


@contextlib.contextmanager
def sysctl_at_zero(name):
    path = Path("/proc/sys", *name.split("."))
    before = path.read_text()
    path.write_text("0")
    try:
        yield
    finally:
        path.write_text(before)


@pytest.mark.as_user
@pytest.mark.parametrize("kind", LIMITS)
def test_a_limit_on_namespaces_is_named(desk, kind):
    name = f"user.max_{kind}_namespaces"
    # hutch's own checks, which give bubblewrap's failure its cause, do not try these two.
    backends = ["native"] if kind in ("uts", "cgroup") else ["native", "bwrap"]
    with sysctl_at_zero(name):
        for backend in backends:
            error = kernel.refusal(desk, backend)
            assert (error["code"], name in error["fix"]) == (LIMITS[kind], True), error


@pytest.mark.as_root
def test_a_limit_on_user_namespaces_is_named_to_root(desk):
    with sysctl_at_zero("user.max_user_namespaces"):
        assert "max_user_namespaces" in kernel.refusal(desk, "native")["fix"]


@pytest.mark.as_user
def test_debians_switch_is_named_and_landlock_is_offered(desk):
    with sysctl_at_zero("kernel.unprivileged_userns_clone"):
        assert "unprivileged_userns_clone=1" in kernel.doctors_check(desk, "user_namespace")["fix"]
        assert "--backend landlock" in desk.result("true")["error"]["fix"]
        desk.run("true", flags=["--backend", "landlock"]).ok()


@pytest.mark.as_root
def test_a_chroot_is_named(desk):
    jail = desk.mkdir(desk.outside / "jail")
    host = [*kernel.after_mounting(f"mount --rbind / {jail}"), "/usr/sbin/chroot", jail]
    assert "chroot" in kernel.doctors_check(desk, "user_namespace", host)["cause"]


@pytest.mark.as_root
def test_a_missing_proc_is_named(desk):
    host = kernel.after_mounting("mount -t tmpfs none /proc")
    assert "/proc" in desk.host(*host, *desk.confined("true")).refused()
    # The library finds its helper without /proc, and so gets further.
    source = """
        import ctypes
        probe = ctypes.CDLL(library).hutch_probe
        probe.restype = ctypes.c_char_p
        print(probe(None))
    """
    probe = desk.probe(source, {"library": desk.built / "libhutch.so"})
    assert "/proc is not mounted" in desk.host(*host, *probe).ok()


@pytest.mark.as_user
def test_a_missing_overlay_module_is_named(desk):
    subprocess.run(["/run/guest/busybox", "rmmod", "overlay"], check=True)
    try:
        assert "modprobe overlay" in kernel.doctors_check(desk, "overlay")["fix"]
    finally:
        subprocess.run(["/run/guest/busybox", "insmod", "/run/guest/overlay.ko"], check=True)
    assert kernel.doctors_check(desk, "overlay")["ok"]

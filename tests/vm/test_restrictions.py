"""Diagnoses of a host that really has the restriction."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from support import kernel

APPARMOR = Path(os.environ.get("HUTCH_TEST_APPARMOR", ""))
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


def apparmor_parser(profile, *options):
    parser = next(APPARMOR.rglob("apparmor_parser"))
    argv = [parser, "--config-file=/dev/null", "-qKb", APPARMOR / "etc/apparmor.d", *options]
    subprocess.run(argv, input=profile, text=True, check=True)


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


@pytest.mark.as_root
def test_apparmors_denial_of_capabilities_is_named_and_our_profile_lifts_it(desk):
    """
    Ubuntu's switch is not in this kernel, so a profile denies what it would. AppArmor 3 does not
    know the rule `userns` or ABI 4, so our profile is loaded without them.
    """
    ours = desk.hutch("doctor", "--print-apparmor-profile").ok()
    ours = ours.replace("userns,", "").replace("abi/4.0", "abi/3.0")
    denial = f"""profile hutch "{desk.built}/hutch-init" flags=(attach_disconnected) {{
        file, mount, network, signal, ptrace, unix,
    }}"""
    switch = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    ubuntu = kernel.after_mounting(f"mount -t tmpfs none /proc/sys/kernel; echo 1 > {switch}")
    host = [*ubuntu, "setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]

    apparmor_parser(denial, "--replace")
    try:
        assert "AppArmor" in kernel.doctors_check(desk, "user_namespace", host)["cause"]
        assert "--install-apparmor-profile" in kernel.refusal(desk, "native", host)["fix"]
        in_container = ["sh", "-ec", 'printf "exec hutch" >/proc/$$/attr/exec; exec "$@"', "sh"]
        check = kernel.doctors_check(desk, "user_namespace", [*host, *in_container])
        assert "AppArmor restricts" not in check["cause"]
        apparmor_parser(ours, "--replace")
        assert kernel.doctors_check(desk, "user_namespace", host)["ok"]
    finally:
        apparmor_parser(denial, "--remove")

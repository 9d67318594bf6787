"""`hutch doctor`, and `hutch run` on hosts that lack something."""

import errno
import os
import shutil

import pytest

from support import kernel

# Hosts that lack a part of the native backend, with the check that must say so.
UNFIT = {
    "user namespaces used up": ("user_namespace", kernel.in_container("--disable-userns")),
    "user namespaces refused": ("user_namespace", kernel.without_namespace("user")),
    "no PID namespace": ("pid_namespace", kernel.without_namespace("pid")),
    "no IPC namespace": ("ipc_namespace", kernel.without_namespace("ipc")),
    "no network namespace": ("network_namespace", kernel.without_namespace("net")),
    "/proc partly masked": ("procfs", kernel.in_container("--tmpfs", "/proc/fs")),
    "no mounting by descriptor": ("binds", kernel.without_calls("open_tree")),
    "no seccomp": ("seccomp", kernel.without_seccomp()),
}
# Hosts that lack only an extra.
WEAKER = {
    "landlock": kernel.without_landlock(),
    "keyring": kernel.without_calls("keyctl", "add_key", "request_key", error=errno.EPERM),
}


def examine(desk, host=()):
    done = desk.host(*host, desk.program, "doctor", "--json")
    assert done.code == (0 if done.json["ok"] else 125)
    return done.json["ok"], {check["name"]: check for check in done.json["checks"]}


def test_a_fit_host_passes_every_required_check(desk):
    ok, checks = examine(desk)
    assert ok
    assert set(checks) >= {name for name, _ in UNFIT.values()} | set(WEAKER) | {"overlay"}
    assert all(check["ok"] for check in checks.values() if check["required"])
    if abi := kernel.landlock_abi():
        assert str(abi) in checks["landlock"]["detail"]
    assert "seccomp" in desk.hutch("doctor").ok()


@pytest.mark.parametrize("case", UNFIT)
def test_a_missing_capability_is_named_with_its_cause_and_fix(desk, case):
    name, host = UNFIT[case]
    _, checks = examine(desk, host)
    assert not checks[name]["ok"]
    assert checks[name]["cause"]
    assert checks[name]["fix"] in desk.host(*host, desk.program, "doctor").out
    if name != "user_namespace":
        assert checks["user_namespace"]["ok"]


@pytest.mark.parametrize(
    ("backend", "case"),
    [("native", case) for case in UNFIT if UNFIT[case][0] != "procfs"]
    + [("bwrap", case) for case in UNFIT if UNFIT[case][0] != "binds"],
)
def test_a_named_backend_fails_closed_and_names_what_is_missing(desk, backend, case):
    name, host = UNFIT[case]
    flags = ["--backend", backend, "--json"]
    done = desk.host(*host, *desk.confined("touch", "ran", flags=flags))
    assert (done.code, done.json["status"], done.json["error"]["code"]) == (125, "refused", name)
    assert done.json["error"]["fix"]
    assert not (desk.project / "ran").exists()


def test_doctor_says_which_backends_work_and_fails_where_run_would_refuse(desk):
    def working(*host, env=None):
        done = desk.host(*host, desk.program, "doctor", "--json", env=env)
        broken = [backend for backend in done.json["backends"] if not backend["ok"]]
        assert all(backend["detail"] and backend["fix"] for backend in broken)
        return done.code, [backend["name"] for backend in done.json["backends"] if backend["ok"]]

    assert working() == (0, ["native", "bwrap", "landlock"])
    container = kernel.without_namespace("user")
    assert working(*container) == (125, ["landlock"])
    assert "HUTCH_BACKEND=landlock" in desk.host(*container, desk.program, "doctor").out
    assert working(*container, env={"HUTCH_BACKEND": "landlock"}) == (0, ["landlock"])
    assert working(*kernel.without_walls()) == (125, [])


def test_a_masked_proc_is_done_without_and_reported(desk):
    _, host = UNFIT["/proc partly masked"]
    script = f"echo ran; test ! -e /proc/{os.getpid()}"
    command = desk.confined("sh", "-c", script, flags=["--json", "--backend", "native"])
    result = desk.host(*host, *command).json
    assert (result["stdout"], result["exit_code"]) == ("ran\n", 0)
    assert any("/proc" in warning for warning in result["warnings"])


@pytest.mark.as_root
@pytest.mark.parametrize("times", ["noatime", "strictatime,nodiratime"])
def test_a_proc_with_other_access_times_is_not_taken_for_a_masked_one(desk, times):
    host = [*kernel.after_mounting(f"mount -o remount,bind,{times} /proc"), "unshare", "-Urm"]
    assert kernel.doctors_check(desk, "procfs", host)["ok"]
    desk.host(*host, *desk.confined("test", "-e", "/proc/self/stat")).ok()


def test_a_host_network_needs_no_network_namespace(desk):
    command = desk.confined("echo", "ran", flags=["--net", "host", "--backend", "native"])
    assert desk.host(*kernel.without_namespace("net"), *command).ok() == "ran\n"


@pytest.mark.parametrize("name", WEAKER)
def test_a_missing_extra_is_named_and_stops_no_run(desk, name):
    ok, checks = examine(desk, WEAKER[name])
    assert (ok, checks[name]["ok"], checks[name]["required"]) == (True, False, False)
    assert checks[name]["cause"]
    assert desk.host(*WEAKER[name], *desk.confined("echo", "ran")).ok() == "ran\n"


def test_a_missing_helper_is_named_and_never_taken_from_path(desk):
    alone = shutil.copy(desk.program, desk.outside)
    env = {"PATH": f"{desk.built}:{desk.env['PATH']}"}
    assert "hutch-init" in desk.host(alone, "run", "--", "true", env=env).refused()
    done = desk.host(alone, "doctor", env=env)
    assert "hutch-init" in done.refused() + done.out


@pytest.mark.as_user
def test_a_host_whose_shell_is_in_the_nix_store_is_fit(desk):
    store = desk.mkdir(desk.outside / "nix/store/aaa-sh/bin")
    shutil.copy("/bin/sh", store)
    nixos = ["bwrap", "--dev", "/dev", "--bind", "/proc", "/proc", "--tmpfs", "/tmp"]
    for path in "/usr/lib", "/usr/lib64", "/lib", "/lib64", desk.built, desk.root:
        nixos += ["--bind-try", path, path]
    nixos += ["--ro-bind", desk.outside / "nix", "/nix"]
    nixos += ["--symlink", "/nix/store/aaa-sh/bin/sh", "/bin/sh"]
    assert "with the native backend" in desk.host(*nixos, desk.program, "doctor").ok()

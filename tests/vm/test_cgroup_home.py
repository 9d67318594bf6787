"""Which cgroup hutch takes for its own, and that it leaves every other alone."""

import os
import subprocess

import pytest
from cgroups import TOP, Cgroup

from support import User, kernel, wait_until
from support.workspace import Workspace

PROBE = ["cat", "/proc/self/cgroup"]
LIMIT = ["--memory", "64M"]
USER_UNITS = {
    "default.target": "Wants=dbus.socket dbus.service",
    "dbus.socket": "[Socket]\nListenStream=%t/bus",
    "dbus.service": "After=dbus.socket\n[Service]\nType=notify\n"
    "ExecStart=/usr/bin/dbus-daemon --session --address=systemd: --nofork --systemd-activation",
}


def mechanism(desk, host=(), **options):
    command = desk.confined(*PROBE, flags=["--json", *LIMIT])
    result = desk.host(*host, *command, **options).json
    assert result["exit_code"] == 0, result
    assert result["stdout"].endswith("/inside\n") == (result["sandbox"]["limits"] == "cgroup")
    return result["sandbox"]["limits"]


def lack(desk, **options):
    check = kernel.doctors_check(desk, "cgroup", **options)
    assert (check["ok"], bool(check["fix"])) == (False, True)
    return check["cause"]


def test_alone_in_a_delegated_cgroup_hutch_makes_room(desk):
    home = Cgroup.delegated(desk).enter()
    assert mechanism(desk) == "cgroup"
    assert home.beneath() == [home.path / "hutch.host"]


@pytest.mark.as_user
def test_a_workspace_that_is_started_there_has_it_too(desk):
    Cgroup.delegated(desk).enter()
    box = Workspace.made(desk, *LIMIT)
    del desk.spawn
    # Its client is elsewhere, and yet sets the limits.
    result = box.exec(*PROBE, flags=["--json"]).json
    assert (result["sandbox"]["limits"], result["stdout"][-8:]) == ("cgroup", "/inside\n")


@pytest.mark.as_user
def test_an_old_kernel_gets_a_cgroup_only_on_the_users_word(desk):
    Cgroup.home(desk)
    old = ["setarch", "--uname-2.6"]
    assert mechanism(desk, old) == "watchdog"
    assert "let a command enter" in lack(desk, host=old)
    assert mechanism(desk, old, env={"HUTCH_CGROUP": "own"}) == "cgroup"


@pytest.mark.as_root
def test_root_takes_no_cgroup_just_because_it_could(desk):
    own = Cgroup(desk).enter()
    assert mechanism(desk) == "watchdog"
    assert "given to it" in lack(desk)
    assert own.is_untouched()
    os.setxattr(own.path, "user.delegate", b"1")
    assert kernel.doctors_check(desk, "cgroup")["detail"] == str(own.path)


@pytest.mark.as_user
def test_a_cgroup_that_the_users_own_manager_made_is_left_alone_unless_asked(desk):
    manager = Cgroup.delegated(desk)
    (manager.path / "cgroup.subtree_control").write_text("+memory +pids")
    own = manager.child("terminal.scope").enter()
    own.hand_over()
    assert mechanism(desk) == "watchdog"
    assert manager.beneath() == [own.path]
    assert own.is_untouched()
    assert mechanism(desk, env={"HUTCH_CGROUP": "own"}) == "cgroup"


@pytest.mark.as_user
def test_nobody_elses_process_is_moved(desk):
    home = Cgroup.delegated(desk).enter()
    other = desk.spawn("sleep", "100")
    assert mechanism(desk) == "watchdog"
    assert "other processes" in lack(desk)
    assert home.is_untouched()
    assert home.read("cgroup.procs") == str(other.pid)


@pytest.mark.as_user
def test_off_changes_nothing(desk):
    home = Cgroup.delegated(desk).enter()
    desk.env["HUTCH_CGROUP"] = "off"
    assert mechanism(desk) == "watchdog"
    assert "turned off" in lack(desk)
    assert home.is_untouched()


@pytest.mark.as_user
def test_without_the_controllers_the_watchdog_stands_in(desk):
    home = Cgroup.delegated(desk, parent=Cgroup(desk).path).enter()
    assert mechanism(desk) == "watchdog"
    assert "controllers" in lack(desk)
    assert home.is_untouched()


@pytest.mark.as_root
def test_a_command_that_the_kernel_would_spare_gets_a_cgroup_too(desk):
    Cgroup.home(desk)
    spared = ["choom", "-n", "-1000", "--"]
    assert mechanism(desk, spared) == "cgroup"
    assert desk.host(*spared, *desk.confined("cat", "/proc/self/oom_score_adj")).ok() == "1000\n"


@pytest.mark.as_root
def test_a_named_cgroup_is_used(desk):
    home = Cgroup(desk)
    assert mechanism(desk, env={"HUTCH_CGROUP": str(home.path)}) == "cgroup"
    assert not home.beneath()


@pytest.mark.as_user
def test_a_named_cgroup_that_will_not_do_is_a_refusal(desk):
    def refusal(value):
        error = kernel.refusal(desk, "auto", env={"HUTCH_CGROUP": str(value)})
        assert (error["code"], bool(error["fix"])) == ("cgroup", True)
        return error["message"]

    for value in "on", desk.project, TOP / "absent", TOP / "cgroup.procs", TOP / "..":
        assert "full path, own or off" in refusal(value)
    out_of_reach = Cgroup.delegated(desk)
    assert "can be moved only" in refusal(out_of_reach.path)
    assert out_of_reach.is_untouched()
    full = Cgroup.home(desk)
    (full.path / "cgroup.max.descendants").write_text("1")
    assert "cannot make a cgroup" in refusal(full.path)


@pytest.mark.as_root
def test_a_host_without_cgroup_v2_is_told_so(desk):
    assert "cgroup v1" in lack(desk, host=kernel.after_mounting(f"mount -t tmpfs none {TOP}"))


@pytest.mark.as_root
def test_doctors_advice_works_under_systemd(desk):
    scope = ["systemd-run", "--quiet", "--scope"]
    assert mechanism(desk, [*scope, "-p", "Delegate=yes"]) == "cgroup"
    assert mechanism(desk, scope) == "watchdog"


@pytest.mark.as_user
def test_doctors_advice_works_under_a_users_systemd(desk):
    # D-Bus wants a user with a name.
    desk.user = User(65534, 65534)
    runtime, units = desk.mkdir(desk.outside / "runtime"), desk.outside / "units"
    for name, text in USER_UNITS.items():
        desk.write(units / name, f"[Unit]\nDefaultDependencies=no\n{text}\n")
    desk.env |= {"XDG_RUNTIME_DIR": str(runtime)}
    manager = Cgroup.delegated(desk).enter()
    env = {"SYSTEMD_UNIT_PATH": str(units), "SYSTEMD_GENERATOR_PATH": str(runtime / "none")}
    desk.spawn("/lib/systemd/systemd", "--user", env=env, stderr=subprocess.DEVNULL)
    wait_until((runtime / "bus").exists, "the user's systemd")
    manager.child("terminal").enter()
    scope = ["env", "SYSTEMD_LOG_TARGET=console", "systemd-run", "--quiet", "--user", "--scope"]
    check = kernel.doctors_check(desk, "cgroup", [*scope, "-p", "Delegate=yes"])
    assert check["ok"], check
    assert mechanism(desk, [*scope, "-p", "Delegate=yes"]) == "cgroup"
    assert mechanism(desk, scope) == "watchdog"

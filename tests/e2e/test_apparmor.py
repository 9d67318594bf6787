"""Installing the AppArmor profile, on a stand-in for a host that has AppArmor."""

import shutil

import pytest

pytestmark = [pytest.mark.as_user, pytest.mark.native]


def install(desk, parser):
    """Returns how it went, and the stand-in for /etc/apparmor.d."""
    etc, sbin = desk.mkdir(desk.outside / "etc"), desk.mkdir(desk.outside / "sbin")
    profiles = desk.mkdir(etc / "apparmor.d")
    desk.write(sbin / "apparmor_parser", f"#!/bin/sh\n{parser}\n", 0o755)
    host = ["bwrap", "--dev-bind", "/", "/", "--bind", etc, "/etc", "--bind", sbin, "/usr/sbin"]
    return desk.host(*host, desk.program, "doctor", "--install-apparmor-profile"), profiles


def test_the_profile_is_loaded_and_then_stored(desk):
    done, profiles = install(desk, 'cp "$3" /etc/loaded')
    done.ok()
    shown = desk.hutch("doctor", "--print-apparmor-profile").ok()
    assert f'profile hutch "{desk.built}/hutch-init"' in shown
    assert "userns," in shown
    assert desk.read(profiles.parent / "loaded") == desk.read(profiles / "hutch") == shown
    assert [path.name for path in profiles.iterdir()] == ["hutch"]


def test_a_profile_that_apparmor_refuses_is_not_left_to_break_the_next_boot(desk):
    done, profiles = install(desk, "exit 1")
    assert done.code == 125
    assert not list(profiles.iterdir())


@pytest.mark.parametrize("folder", ["a*", 'a" {', "{a,b}", "a\nb"])
def test_a_path_cannot_widen_the_profile(desk, folder):
    moved = shutil.copytree(desk.built, desk.outside / folder, symlinks=True)
    done = desk.host(moved / "hutch", "doctor", "--print-apparmor-profile")
    assert (done.code, done.out) == (125, "")

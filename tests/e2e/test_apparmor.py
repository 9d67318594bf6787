"""Installing the AppArmor profile, with a stand-in for the parser. tests/vm has the real one."""

import re
import shlex
import shutil

import pytest

from support.apparmor import PROGRAMS, lay_out_wheel, with_apparmor

pytestmark = [pytest.mark.as_user, pytest.mark.native]

INSTALL = ["doctor", "--install-apparmor-profile"]
PRINT = ["doctor", "--print-apparmor-profile"]


def profiles_in(text):
    """Each profile's name, by the path that it is for."""
    found = re.findall(r'^profile (\S+) "(.*)" flags=\(unconfined\) \{\n  userns,', text, re.M)
    return {path: name for name, path in found}


def test_the_profile_is_loaded_and_then_stored_beside_other_installations(desk):
    host, folder = with_apparmor(desk, 'cp "$3" /etc/loaded')
    desk.host(*host, desk.program, *INSTALL).ok()
    [first] = folder.iterdir()
    shown = desk.hutch(*PRINT).ok()
    assert desk.read(folder.parent / "loaded") == desk.read(first) == shown
    assert set(profiles_in(shown)) == {str(desk.built / name) for name in PROGRAMS}

    command, bundle = lay_out_wheel(desk, desk.outside / "it's a venv, too")
    for program in command, bundle / "hutch":
        desk.host(*host, program, *INSTALL).ok()
        [second] = set(folder.iterdir()) - {first}
        added = profiles_in(desk.read(second))
        assert set(added) == {command, *(str(bundle / name) for name in PROGRAMS)}
    assert desk.read(first) == shown
    assert len({*added.values(), *profiles_in(shown).values()}) == 7

    folder.chmod(0o555)
    fix = desk.host(*host, command, *INSTALL).refused().partition("fix: ")[2]
    assert shlex.split(fix) == ["sudo", command, *INSTALL]


def test_no_second_profile_is_made_for_a_path_that_has_the_one_named_hutch(desk):
    host, folder = with_apparmor(desk, "")
    desk.write(folder / "hutch", f'# Of 0.1.0\nprofile hutch "{desk.built}/hutch-init" {{}}\n')
    desk.host(*host, desk.program, *INSTALL).ok()
    assert [path.name for path in folder.iterdir()] == ["hutch"]
    assert profiles_in(desk.read(folder / "hutch"))[f"{desk.built}/hutch-init"] == "hutch"


def test_a_profile_that_apparmor_refuses_is_not_left_to_break_the_next_boot(desk):
    host, folder = with_apparmor(desk, "exit 1")
    desk.host(*host, desk.program, *INSTALL).refused()
    assert not list(folder.iterdir())


def test_a_path_cannot_widen_the_profile(desk):
    folder = desk.mkdir(desk.outside / "plain")
    for name in PROGRAMS:
        shutil.copy(desk.built / name, folder)
    desk.host(folder / "hutch", *PRINT).ok()
    for name in "a*", 'a" {', "{a,b}", "a\nb":
        folder = folder.rename(desk.outside / name)
        done = desk.host(folder / "hutch", *PRINT)
        assert (done.code, done.out) == (125, "")

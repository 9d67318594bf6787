"""The package that `make deb` left, installed by dpkg on a throwaway copy of this machine."""

import os
import subprocess

import pytest

from support import BUILD, REPOSITORY, need
from support.machine import NOBODY, Machine, check_installation

pytest_plugins = ["support.island", "support.api"]

PROFILE = "/etc/apparmor.d/hutch-*"

# An overlay of the root whose changes go to memory. It has no /sys and an empty /run, so that
# nothing in it reaches the host's AppArmor or systemd, and the checkout is covered.
FILL_ROOT = """
    mkdir upper work root
    mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work none root
    cd root
    if [ -d ".$1" ]; then mount -t tmpfs none ".$1"; fi
    rm -rf etc/apparmor.d etc/dpkg/dpkg.cfg.d var/lib/man-db/auto-update usr/local/bin/hutch
"""


@pytest.fixture(scope="module")
def package():
    return max(BUILD.glob("hutch_*.deb"), key=os.path.getmtime)


@pytest.fixture
def machine(api, package):
    return Machine(api, FILL_ROOT, REPOSITORY, given={"hutch.deb": package})


def test_lintian_finds_nothing(package):
    need("lintian")
    command = ["lintian", "--allow-root", "--fail-on", "error,warning", package]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.as_root
def test_it_installs_works_and_leaves_nothing(machine):
    machine("dpkg --install /tmp/given/hutch.deb").ok()
    machine.trust_the_island("/usr/local/share/ca-certificates/island.crt")
    machine("update-ca-certificates").ok()
    check_installation(machine)
    script = """
        cc /usr/share/doc/hutch/examples/run.c $(pkg-config --cflags --libs hutch) -o example
        ./example echo from-the-library
    """
    for uid in 0, NOBODY:
        assert "from-the-library" in machine(script, uid).ok()

    assert "--listen" in machine("hutch serve --help").ok()
    assert "not found" not in machine("ldd /usr/libexec/hutch/hutch-*; :").ok()
    assert "--allow-host" in machine("man hutch run").ok()
    assert "doctor" in machine("fish -c 'complete -C \"hutch doc\"'").ok()
    assert (
        machine("zsh -c 'autoload compinit; compinit -D; echo $_comps[hutch]'").ok() == "_hutch\n"
    )
    load = (
        ". /usr/share/bash-completion/bash_completion; _completion_loader hutch; complete -p hutch"
    )
    assert "-F _hutch " in machine(f"bash -c '{load}'").ok()

    machine("ls /lib/systemd/system/hutch.service /usr/lib/sysusers.d/hutch.conf").ok()
    assert machine("find /etc/systemd -name 'hutch*'").ok() == ""
    machine(f"test ! -e {PROFILE}").ok()
    machine("dpkg --purge hutch").ok()
    assert machine("find /etc /usr/bin /usr/libexec /usr/include -name '*hutch*'").ok() == ""


# A package that stands in for AppArmor 4, and notes what its parser was asked to do.
INSTALL_APPARMOR = """
    mkdir -p DEBIAN etc/apparmor.d/abi
    printf '%s\\n' 'Package: stand-in' 'Version: 4' 'Architecture: all' >DEBIAN/control
    touch etc/apparmor.d/abi/4.0
    echo /etc/apparmor.d/abi/4.0 >DEBIAN/conffiles
    printf '#!/bin/sh\\n' >/usr/bin/aa-enabled
    printf '#!/bin/sh\\necho "$1" >>/tmp/parsed\\n' >/usr/sbin/apparmor_parser
    chmod +x /usr/bin/aa-enabled /usr/sbin/apparmor_parser
    dpkg-deb --build . ~/stand-in.deb; dpkg --install ~/stand-in.deb
"""


@pytest.mark.as_root
def test_the_profile_comes_with_apparmor_4_and_goes_with_the_package(machine):
    machine("dpkg --install /tmp/given/hutch.deb").ok()
    machine(INSTALL_APPARMOR).ok()
    assert '"/usr/libexec/hutch/hutch-init"' in machine(f"cat {PROFILE}").ok()
    machine(f"dpkg --remove hutch; test ! -e {PROFILE}").ok()
    assert machine("cat /tmp/parsed").ok().split() == ["--replace", "--remove"]

    machine("echo 'of another copy' >/etc/apparmor.d/hutch-0").ok()
    machine("dpkg --install /tmp/given/hutch.deb; dpkg --purge hutch").ok()
    assert machine(f"cat {PROFILE}").ok() == "of another copy\n"

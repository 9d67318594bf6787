"""The package that `make deb` left, installed by dpkg on a throwaway copy of this machine."""

import os
import subprocess

import pytest

from support import BUILD, REPOSITORY, need

PROFILE = "/etc/apparmor.d/hutch-*"

# An overlay of the root whose changes go to memory. It has no /sys and an empty /run, so that
# nothing in it reaches the host's AppArmor or systemd, and the checkout is covered.
MAKE_ROOT = """
    PATH=$PATH:/usr/sbin:/sbin place=$1 package=$2 checkout=$3
    mount -t tmpfs -o size=512M none "$place"
    cd "$place"
    mkdir upper work root
    mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work none root
    cd root
    for folder in tmp run home; do mount -t tmpfs none $folder; done
    if [ -d ".$checkout" ]; then mount -t tmpfs none ".$checkout"; fi
    mount --rbind /dev dev
    mount -t proc none proc
    rm -rf etc/apparmor.d etc/dpkg/dpkg.cfg.d var/lib/man-db/auto-update usr/local/bin/hutch
    cp "$package" tmp/hutch.deb
    touch tmp/throwaway
    pivot_root . mnt
    umount -l /mnt
    echo ready
    read -r _
"""


@pytest.fixture(scope="module")
def package():
    return max(BUILD.glob("hutch_*.deb"), key=os.path.getmtime)


@pytest.fixture
def machine(desk, package):
    """Runs a script there, as root or as nobody."""
    unshare = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
    holder = desk.spawn(*unshare, "sh", "-ec", MAKE_ROOT, "sh", desk.outside, package, REPOSITORY)
    assert holder.read_line() == "ready"
    spaces = f"/proc/{holder.pid}/ns"
    enter = ["nsenter", f"-m{spaces}/mnt", f"-n{spaces}/net", f"-p{spaces}/pid_for_children"]

    def run(script, uid=0):
        # The script runs only if this is the copy.
        start = "test -e /tmp/throwaway; export HOME=$(mktemp -d); mkdir ~/work; cd ~/work\n"
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HUTCH_STATE_DIR": None}
        return desk.host(*enter, f"-S{uid}", f"-G{uid}", "sh", "-ec", start + script, env=env)

    return run


def test_lintian_finds_nothing(package):
    need("lintian")
    command = ["lintian", "--allow-root", "--fail-on", "error,warning", package]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.as_root
def test_it_installs_works_and_leaves_nothing(machine):
    machine("dpkg --install /tmp/hutch.deb").ok()
    for uid in 0, 65534:
        done = machine(
            """
            echo private >~/notes
            hutch run -- sh -c 'echo ran; cat "$0" || echo confined' ~/notes
            hutch run --read ~/notes --allow-host example.com -- cat ~/notes
            hutch create demo >&2; hutch exec demo -- pwd; hutch rm demo
            cc /usr/share/doc/hutch/examples/run.c $(pkg-config --cflags --libs hutch) -o example
            ./example echo from-the-library | grep -o from-the-library
            """,
            uid,
        )
        assert done.ok().split() == ["ran", "confined", "private", "/workspace", "from-the-library"]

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
    machine("dpkg --install /tmp/hutch.deb").ok()
    machine(INSTALL_APPARMOR).ok()
    assert '"/usr/libexec/hutch/hutch-init"' in machine(f"cat {PROFILE}").ok()
    machine(f"dpkg --remove hutch; test ! -e {PROFILE}").ok()
    assert machine("cat /tmp/parsed").ok().split() == ["--replace", "--remove"]

    machine("echo 'of another copy' >/etc/apparmor.d/hutch-0").ok()
    machine("dpkg --install /tmp/hutch.deb; dpkg --purge hutch").ok()
    assert machine(f"cat {PROFILE}").ok() == "of another copy\n"

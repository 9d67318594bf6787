"""Installations of hutch, and a stand-in for the /etc that their AppArmor profiles go to."""

import shutil

BUNDLE = "lib/python3.11/site-packages/hutch/_bin"
PROGRAMS = ["hutch", "hutch-init", "hutch-image"]


def lay_out_wheel(desk, prefix, files=PROGRAMS):
    """The files as pip places them. Returns the command, and the folder with the other programs."""
    bundle = desk.mkdir(prefix / BUNDLE)
    for name in files:
        shutil.copy(desk.built / name, bundle)
    return shutil.copy(bundle / "hutch", desk.mkdir(prefix / "bin")), bundle


def with_apparmor(desk, parser):
    """A command prefix for a host with this script as its parser, and that host's profiles."""
    etc, sbin = desk.mkdir(desk.outside / "etc"), desk.mkdir(desk.outside / "sbin")
    desk.write(sbin / "apparmor_parser", f"#!/bin/sh\n{parser}\n", 0o755)
    host = ["bwrap", "--dev-bind", "/", "/", "--bind", etc, "/etc", "--bind", sbin, "/usr/sbin"]
    return host, desk.mkdir(etc / "apparmor.d")

"""Subordinate ids for a throwaway user, without touching this machine's files."""

import ctypes
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .host import need
from .images import file, import_layers, symlink

CLONE_NEWNS = 0x20000
COUNT = 65536
_BIND = 'for name; do mount --bind "$name" "/etc/$name"; done; echo; read -r _ || :'
_libc = ctypes.CDLL(None, use_errno=True)


def first_subid(user):
    """Far from the ranges that useradd hands out, and different for each throwaway user."""
    return 0x30000000 + user.uid % 4000 * COUNT


def _open_namespace(folder, names):
    """A mount namespace in which these files of the folder lie over those of /etc."""
    holder = ["unshare", "--mount", "--propagation", "slave", "sh", "-ec", _BIND, "sh", *names]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(holder, cwd=folder, **pipes) as process:
        assert process.stdout.readline(), "cannot bind the files"
        return open(f"/proc/{process.pid}/ns/mnt", "rb")


def grant_subids(desk):
    """From now on the desk's programs find their user in /etc/passwd, subuid and subgid."""
    need("newuidmap")
    user = desk.user
    folder = desk.mkdir(desk.root / "etc")
    grant = f"tester:{first_subid(user)}:{COUNT}\n"
    account = f"tester:x:{user.uid}:{user.gid}::{desk.home}:/bin/sh\n"
    files = {
        "passwd": Path("/etc/passwd").read_text() + account,
        "group": Path("/etc/group").read_text() + f"tester:x:{user.gid}:\n",
        "subuid": grant,
        "subgid": grant,
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    namespace = _open_namespace(folder, files)

    def enter():
        here = os.getcwd()
        if _libc.setns(namespace.fileno(), CLONE_NEWNS) < 0:
            raise OSError(ctypes.get_errno(), "setns")
        os.chdir(here)
        os.setgroups([])
        os.setgid(user.gid)
        os.setuid(user.uid)

    desk.popen = {"preexec_fn": enter}
    desk.last_cleanup.callback(namespace.close)


def arrange_ids(desk, kind, image):
    """
    Gives the desk's images `subordinate` ids or a `single` one, and returns the flags for that.
    Root has the first kind unless a folder of the host is writable.
    """
    if desk.user.is_throwaway:
        if kind == "subordinate":
            grant_subids(desk)
        return []
    if kind == "single":
        return ["--write", desk.mkdir(desk.root / "unused")]
    result = json.loads(desk.hutch("run", "--json", "--image", image, "--", "true").stdout)
    if result["sandbox"]["image"]["ids"] != kind:
        pytest.skip("you have no subordinate ids, and only root can lend some")
    return []


def import_host_image(desk):
    """The image `host` has only links into /usr. Returns the host's folders for it."""
    links = [symlink(name, f"usr/{name}") for name in ("bin", "sbin", "lib", "lib64")]
    accounts = [file("etc/passwd", "root:x:0:0::/root:/bin/sh\n"), file("etc/group", "root:x:0:\n")]
    import_layers(desk, "host", [links + accounts], WorkingDir=str(desk.project)).ok()
    shutil.rmtree(desk.outside / "layout")
    return ["/usr", "/etc/alternatives"]


def run_in_image(desk, kind):
    """
    Gives every sandbox of the desk an image, so that a test of the walls is one of an image's.
    A writable project would leave it a single id.
    """
    desk.image_flags = ["--image", "host", *(f"--read={path}" for path in import_host_image(desk))]
    if kind == "single":
        desk.image_flags += ["--workdir", desk.project]
        return
    desk.image_flags += ["--read", desk.project]
    if desk.user.is_throwaway:
        grant_subids(desk)

"""An account for the throwaway user, in a mount namespace that each of its commands gets."""

import os

import pytest

from .host import need

BIND = """
for name in passwd group subuid subgid; do mount --bind "$0/$name" /etc/$name || exit; done
exec "$@"
"""


def give_account(desk, subordinate):
    """From now on the desk's user is in /etc/passwd, with or without subordinate ids."""
    user = desk.user
    if not user.is_throwaway:
        pytest.skip("only root can grant or withhold subordinate ids")
    need("newuidmap")
    ranges = f"tester:{1_000_000 + (user.uid % 20000) * 65536}:65536\n" if subordinate else ""
    files = {
        "passwd": f"root:x:0:0::/root:/bin/sh\ntester:x:{user.uid}:{user.gid}::{desk.home}:/bin/sh\n",
        "group": f"root:x:0:\ntester:x:{user.gid}:\n",
        "subuid": ranges,
        "subgid": ranges,
    }
    for name, text in files.items():
        desk.write(desk.root / "accounts" / name, os.fsencode(text))
    enter = ["unshare", "--mount", "sh", "-c", BIND, desk.root / "accounts"]
    enter += ["setpriv", "--reuid", user.uid, "--regid", user.gid, "--clear-groups"]
    spawn = desk.spawn
    desk.spawn = lambda *argv, **options: spawn(
        *enter, *argv, **options | dict.fromkeys(user.popen)
    )

"""What buildah and the frameworks need beyond subids.py."""

import ctypes

import pytest

from .subids import grant_subids

CLONE_NEWNET = 0x40000000


def give_account(desk, subordinate, offline=False):
    """
    Puts the desk's user in /etc/passwd, with or without subordinate ids. With `offline`, each of
    its programs starts in an empty network namespace.
    """
    if not desk.user.is_throwaway:
        pytest.skip("only root can lend or withhold subordinate ids")
    grant_subids(desk)
    for name in () if subordinate else ("subuid", "subgid"):
        (desk.root / "etc" / name).write_text("")
    become_user, unshare = desk.popen["preexec_fn"], ctypes.CDLL(None).unshare

    def enter():
        assert not offline or unshare(CLONE_NEWNET) == 0
        become_user()

    desk.popen = {"preexec_fn": enter}

"""A cgroup of a test's own, at the top of the guest's tree."""

import contextlib
import os
import secrets
from pathlib import Path

from support import Desk, wait_until

TOP = Path("/sys/fs/cgroup")


class Cgroup:
    def __init__(self, desk, parent=TOP, name=None):
        self.desk = desk
        self.path = parent / (name or f"test-{secrets.token_hex(4)}")
        self.path.mkdir()
        desk.cleanup.callback(self._remove)

    @classmethod
    def delegated(cls, desk, **options):
        """As systemd does it for root, and as an administrator does for a user."""
        (TOP / "cgroup.subtree_control").write_text("+memory +pids")
        cgroup = cls(desk, **options)
        if desk.user.is_root:
            os.setxattr(cgroup.path, "trusted.delegate", b"1")
        cgroup.hand_over()
        return cgroup

    @classmethod
    def home(cls, desk):
        """One in which any number of the desk's programs find a home."""
        cgroup = cls.delegated(desk)
        cgroup.child("hutch.host").enter()
        return cgroup

    def hand_over(self):
        for name in "", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control":
            os.chown(self.path / name, self.desk.user.uid, self.desk.user.gid)

    def child(self, name):
        return Cgroup(self.desk, self.path, name)

    def enter(self):
        """From now on, the desk starts its programs here."""
        procs = os.open(self.path / "cgroup.procs", os.O_WRONLY)

        def spawn(*argv, preexec_fn=lambda: None, **options):
            def prepare():
                os.write(procs, b"0")
                preexec_fn()

            return Desk.spawn(self.desk, *argv, preexec_fn=prepare, **options)

        self.desk.spawn = spawn
        self.desk.cleanup.callback(os.close, procs)
        self.desk.cleanup.callback(vars(self.desk).pop, "spawn", None)
        return self

    def read(self, name):
        return (self.path / name).read_text().strip()

    def beneath(self):
        return [Path(folder) for folder, _, _ in os.walk(self.path)][1:]

    def made_by_hutch(self):
        return [path for path in self.beneath() if path.name != "hutch.host"]

    def is_untouched(self):
        return not self.beneath() and not self.read("cgroup.subtree_control")

    def _remove(self):
        (self.path / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in self.read("cgroup.events"), "the cgroup to empty")
        for path in reversed([self.path, *self.beneath()]):
            with contextlib.suppress(FileNotFoundError):
                path.rmdir()

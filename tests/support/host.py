"""Facts about the machine that runs the tests: its users, programs and scratch space."""

import contextlib
import ctypes
import functools
import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = REPOSITORY / os.environ.get("HUTCH_BUILD_DIR", "build")
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
PYTHON = "/usr/bin/python3"
SANITIZER_FLAGS = os.environ.get("HUTCH_TEST_CFLAGS", "").split()


@dataclass(frozen=True)
class User:
    uid: int
    gid: int

    @classmethod
    def unprivileged(cls):
        """The caller, or for root an id that belongs to nobody and differs between workers."""
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        taken = {entry.pw_uid for entry in pwd.getpwall()}
        uid = next(n for n in itertools.count(40000 + os.getpid() % 20000) if n not in taken)
        return cls(uid, uid)

    @property
    def is_root(self):
        return self.uid == 0

    @property
    def is_throwaway(self):
        return self.uid != os.geteuid()

    @property
    def popen(self):
        """The arguments that make subprocess start a program as this user."""
        if not self.is_throwaway:
            return {}
        return {"user": self.uid, "group": self.gid, "extra_groups": []}


@functools.cache
def syscall_number(name):
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    assert number >= 0, f"this machine has no system call named {name}"
    return number


def need(*programs):
    """Skip where the host lacks an optional program, except in CI, which installs them all."""
    missing = [name for name in programs if not shutil.which(name, path=SYSTEM_PATH)]
    if missing:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"not installed: {', '.join(missing)}")


@contextlib.contextmanager
def scratch_folder(parent=None):
    """A folder that anyone may enter. Not under /tmp, which a sandbox replaces wholesale."""
    parent = parent or os.environ.get("HUTCH_TEST_TMP", "/var/tmp")
    folder = Path(tempfile.mkdtemp(prefix="hutch-test-", dir=parent)).resolve()
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        # Unlike shutil.rmtree, coreutils copes with trees deeper than PATH_MAX.
        if os.geteuid() != 0:
            subprocess.run(["chmod", "-R", "u+rwX", folder], check=False)
        # The monitor of a hutch that the test has killed may still be keeping what was held.
        remove = ["rm", "-rf", "--one-file-system", folder]
        for _ in range(20):
            if subprocess.run(remove, check=False, stderr=subprocess.DEVNULL).returncode == 0:
                break
            time.sleep(0.05)
        subprocess.run(remove, check=True)


def compile_c(program, *words):
    """Build a program that can load the library under test, which may be a sanitized one."""
    flags = ["-Wall", "-Wextra", "-Werror", *SANITIZER_FLAGS]
    subprocess.run(["cc", *flags, "-o", program, *words], check=True)
    return program

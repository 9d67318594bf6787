"""System calls by name, and command prefixes that stand in for hosts that lack something."""

import ctypes
import errno
import os
import re

from .desk import Desk
from .host import syscall_number

CLONE_FLAGS = {"user": 0x10000000, "pid": 0x20000000, "ipc": 0x08000000, "net": 0x40000000}

_FILTER = """
    import ctypes
    ALLOW, ERRNO, MASKED_EQUAL = 0x7FFF0000, 0x50000, 7
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(ALLOW))
    for number, error, mask, value in rules:
        first_argument = (ctypes.c_uint64 * 3)(MASKED_EQUAL << 32, mask, value)
        count = 1 if mask else 0
        assert not library.seccomp_rule_add_array(
            context, ERRNO | error, number, count, first_argument
        )
    assert not library.seccomp_load(context)
    os.execv(sys.argv[2], sys.argv[2:])
"""


def _rule(name, error, mask=0, value=0):
    """The call fails if its first argument, masked, has that value."""
    return [syscall_number(name), error, mask, value]


def _under(*rules):
    return Desk.probe(_FILTER, {"rules": rules})


def without_calls(*names, error=errno.ENOSYS):
    return _under(*(_rule(name, error) for name in names))


def without_namespace(kind):
    """Refused as a container's seccomp profile does it."""
    flag = CLONE_FLAGS[kind]
    refusals = (_rule(name, errno.EPERM, flag, flag) for name in ("clone", "unshare"))
    return _under(_rule("clone3", errno.ENOSYS), *refusals)


def without_capabilities():
    """A user namespace can be made, and nothing done with it: AppArmor's restriction."""
    uts, mount = 0x04000000, 0x00020000
    flags = [CLONE_FLAGS["pid"], CLONE_FLAGS["ipc"], CLONE_FLAGS["net"], uts, mount]
    return _under(*(_rule("unshare", errno.EPERM, flag, flag) for flag in flags))


def without_seccomp():
    set_seccomp = 22
    prctl = _rule("prctl", errno.EINVAL, 0xFFFFFFFF, set_seccomp)
    return _under(_rule("seccomp", errno.ENOSYS), prctl)


_LISTENER = """
    import ctypes
    SET_NO_NEW_PRIVS, SET_FILTER, NEW_LISTENER = 38, 1, 8
    allow_all = ctypes.c_uint64(0x7FFF0000 << 32 | 6)
    program = (ctypes.c_uint64 * 2)(1, ctypes.addressof(allow_all))
    libc("prctl", SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    libc("syscall", seccomp, SET_FILTER, NEW_LISTENER, program)
    sys.exit(os.spawnvp(os.P_WAIT, sys.argv[2], sys.argv[2:]))
"""


def with_listener():
    """A container whose runtime holds a seccomp listener."""
    return Desk.probe(_LISTENER, {"seccomp": syscall_number("seccomp")})


def without_landlock():
    return without_calls("landlock_create_ruleset")


def without_walls():
    """Neither namespaces nor Landlock, so that no backend works."""
    return [*without_namespace("user"), *without_landlock()]


def in_container(*options):
    """The same files in a user namespace, changed by these options of bubblewrap."""
    return ["bwrap", "--unshare-user", "--dev-bind", "/", "/", *options]


def after_mounting(script):
    """For root: a private mount namespace, in which the script runs first."""
    return ["unshare", "--mount", "sh", "-ec", f'{script}\ncd "$PWD"; exec "$@"', "sh"]


def doctors_check(desk, name, host=(), **options):
    checks = desk.host(*host, desk.program, "doctor", "--json", **options).json["checks"]
    return next(check for check in checks if check["name"] == name)


def refusal(desk, backend, host=(), **options):
    """The error with which `hutch run` refuses on such a host."""
    command = desk.confined("true", flags=["--json", "--backend", backend])
    result = desk.host(*host, *command, **options).json
    assert result["status"] == "refused", result
    return result["error"]


def landlock_abi():
    """0 without Landlock."""
    return max(0, ctypes.CDLL(None).syscall(syscall_number("landlock_create_ruleset"), None, 0, 1))


def is_at_least(*version):
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= version


def injecting(fault, to_children=True):
    # LeakSanitizer cannot work in a process that is traced.
    strace = ["strace", "-qqo", "/dev/null", "-E", "LSAN_OPTIONS=detect_leaks=0"]
    return [*strace, *["-f"] * to_children, "-e", f"inject={fault}"]

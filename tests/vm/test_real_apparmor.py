"""
The profile under a real AppArmor. Debian's kernels lack Ubuntu's switch, so a profile of the tests
denies what the switch would, and a file stands in for the switch itself.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support import REPOSITORY, kernel
from support.apparmor import lay_out_wheel, with_apparmor
from support.images import tiny_image
from support.jobs import JobServer

APPARMOR = Path(os.environ.get("HUTCH_TEST_APPARMOR", ""))
KNOWS_USERNS = (APPARMOR / "etc/apparmor.d/abi/4.0").exists() and Path(
    "/sys/kernel/security/apparmor/features/namespaces/mask"
).exists()
SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
UBUNTU = kernel.after_mounting(f"mount -t tmpfs none /proc/sys/kernel; echo 1 > {SWITCH}")
# As Ubuntu treats a program without a profile: all is allowed but user namespaces, and a program
# that it starts gets its own profile if it has one. A `deny` holds in complain mode too.
RESTRICTED = """
    abi <abi/4.0>,
    profile restricted flags=(attach_disconnected, complain) {
        /{,**} rwlkm, /** pix, capability, mount, umount, network, signal, ptrace, unix,
        deny userns,
    }
"""


def apparmor_parser(profile, *options):
    argv = [APPARMOR / "apparmor_parser", "--config-file=/dev/null", "-qK"]
    argv += ["-b", APPARMOR / "etc/apparmor.d", *options]
    subprocess.run(argv, input=profile, text=True, check=True)


@pytest.mark.as_root
def test_a_denial_of_capabilities_is_named_and_our_profile_lifts_it(desk):
    """AppArmor 3 does not know the rule `userns` or ABI 4, so ours is loaded without them."""
    ours = desk.hutch("doctor", "--print-apparmor-profile").ok()
    ours = ours.replace("userns,", "").replace("abi/4.0", "abi/3.0")
    name = ours.partition("\nprofile ")[2].split()[0]
    denial = f"""profile {name} "{desk.built}/hutch-init" flags=(attach_disconnected) {{
        file, mount, network, signal, ptrace, unix,
    }}"""
    host = [*UBUNTU, "setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]

    apparmor_parser(denial, "--replace")
    try:
        assert "AppArmor" in kernel.doctors_check(desk, "user_namespace", host)["cause"]
        assert "--install-apparmor-profile" in kernel.refusal(desk, "native", host)["fix"]
        in_container = ["sh", "-ec", f'printf "exec {name}" >/proc/$$/attr/exec; exec "$@"', "sh"]
        check = kernel.doctors_check(desk, "user_namespace", [*host, *in_container])
        assert "AppArmor restricts" not in check["cause"]
    finally:
        apparmor_parser(ours, "--replace")
    try:
        assert kernel.doctors_check(desk, "user_namespace", host)["ok"]
    finally:
        apparmor_parser(ours, "--remove")


def restrict(desk):
    """From now on the desk's programs start under the profile RESTRICTED."""

    def enter():
        Path("/proc/self/attr/current").write_text("changeprofile restricted")
        os.setgroups([])
        os.setgid(desk.user.gid)
        os.setuid(desk.user.uid)

    apparmor_parser(RESTRICTED, "--replace")
    desk.popen = {"preexec_fn": enter}
    desk.last_cleanup.callback(apparmor_parser, RESTRICTED, "--remove")


def on_ubuntu(desk, *argv):
    """Runs it as the desk would, with the switch in view."""
    enter = 'printf "exec restricted" >/proc/$$/attr/exec; exec "$@"'
    ids = [f"--reuid={desk.user.uid}", f"--regid={desk.user.gid}", "--clear-groups"]
    host = [*UBUNTU, "sh", "-ec", enter, "sh", "setpriv", *ids]
    return desk.host(*host, *argv, preexec_fn=None)


@pytest.mark.as_user
@pytest.mark.skipif(not KNOWS_USERNS, reason="needs AppArmor 4, and Linux 6.7 or later")
def test_the_suggested_fix_lifts_the_restriction_for_all_of_a_wheel(desk):
    files = [path.name for path in desk.built.iterdir()]
    command, bundle = lay_out_wheel(desk, desk.outside / "a venv", files)
    shutil.copytree(REPOSITORY / "python/hutch", bundle.parent, dirs_exist_ok=True)
    python = ["env", f"PYTHONPATH={bundle.parents[1]}", "/usr/bin/python3", "-c"]
    host, folder = with_apparmor(desk, f'exec {APPARMOR}/apparmor_parser "$@"')
    shutil.copytree(APPARMOR / "etc/apparmor.d", folder, dirs_exist_ok=True)
    other, desk.program = desk.program, command
    restrict(desk)

    def follow_fix(done):
        sudo, *words = shlex.split(done.err.partition("fix: ")[2].partition("; or ")[0])
        assert (sudo, "AppArmor restricts" in done.err) == ("sudo", True)
        stored = desk.host(*host, *words, preexec_fn=None)
        text = desk.read(folder / stored.err.partition("/etc/apparmor.d/")[2].split()[0])
        desk.last_cleanup.callback(apparmor_parser, text, "--remove")
        return text

    def works(program):
        return on_ubuntu(desk, program, "run", "--backend", "native", "--", "true")

    profiles = follow_fix(works(command))
    follow_fix(works(other))
    works(other).ok()
    works(command).ok()
    desk.host(*python, "import hutch; assert hutch.run(['true']).ok").ok()
    desk.run("true", flags=["--allow-host", "example.com"]).ok()
    JobServer(desk, launch="warm").output("print(1)")
    desk.hutch("create", "trial", "--image", tiny_image(desk)).ok()
    desk.hutch("exec", "trial", "--", "touch", "/new").ok()

    # Each of these needs one profile beside hutch-init's.
    in_library = "import hutch; hutch.Workspace('trial').snapshot('two')"
    needs = {
        command: [command, "snapshot", "trial", "one"],
        bundle / "hutch": [*python, in_library],
        bundle / "hutch-image": [bundle / "hutch-image", "commit", "trial", "done"],
    }
    head, *parts = profiles.split("\nprofile ")
    for program, argv in needs.items():
        [profile] = [f"{head}\nprofile {part}" for part in parts if f'"{program}"' in part]
        apparmor_parser(profile, "--remove")
        try:
            assert "--install-apparmor-profile" in on_ubuntu(desk, *argv).err
        finally:
            apparmor_parser(profile, "--replace")
        desk.host(*argv).ok()

"""
run.py [PYTEST ARGUMENTS]: tests on Debian's kernel, in emulated guests that have no network.

Without arguments it runs core.txt and this folder's tests, shared out between guests. Each has one
processor: two in one guest wait for each other whenever the host is busy.
"""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import image

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
BUILD = (CHECKOUT / os.environ.get("HUTCH_BUILD_DIR", "build")).resolve()
CACHE = BUILD / "vm"
GUESTS = int(os.environ.get("HUTCH_TEST_GUESTS", "2"))
SECONDS = 3600  # for a guest that hangs
# With random addresses, the emulator would translate every program anew each time that it starts.
KERNEL_OPTIONS = "console=ttyS0 loglevel=2 panic=-1 mitigations=off norandmaps hutch.guest"
MACHINE = """
    -accel tcg -nic none -nodefaults -display none -no-reboot -m 2G
    -initrd initramfs -drive file=disk,format=raw,if=virtio,cache=unsafe
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
    -chardev stdio,id=console,signal=off -serial chardev:console -serial file:status
"""


def environment(apparmor):
    return {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "LANG": "C.UTF-8",
        "CI": "true",
        "NO_COLOR": "1",
        "PYTHONPATH": str(HERE),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "HUTCH_BUILD_DIR": str(BUILD),
        "HUTCH_TEST_APPARMOR": str(apparmor),
        "HUTCH_TEST_FAULTS": os.environ.get("HUTCH_TEST_FAULTS", ""),
    }


def pytest_command(env, arguments):
    words = [f"{name}={value}" for name, value in env.items()]
    return ["env", *words, sys.executable, "-m", "pytest", "-q", "-p", "selection", *arguments]


def start_guest(folder, kernel, command):
    settings = {
        "checkout": str(CHECKOUT),
        "build": str(BUILD),
        "command": f"cd {shlex.quote(str(CHECKOUT))} && {shlex.join(command)} </dev/null",
    }
    text = "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())
    (folder / "initramfs").write_bytes(image.initramfs(kernel, text))
    image.output("/sbin/mke2fs", "-qFt", "ext4", "-O", "^has_journal", folder / "disk", "4G")
    options = [
        *MACHINE.split(),
        "-kernel",
        next(kernel.glob("boot/vmlinuz-*")),
        "-append",
        KERNEL_OPTIONS,
    ]
    return subprocess.Popen(
        ["timeout", "--foreground", str(SECONDS), "qemu-system-x86_64", *options],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )


def has_passed(guest, folder):
    while text := guest.stdout.read1():
        os.write(sys.stdout.fileno(), text.replace(b"\r", b""))
    guest.wait()
    status = (folder / "status").read_text().strip() if guest.returncode == 0 else ""
    if not status:
        print("the guest ended before its tests did", flush=True)
    return status == "0"


def main(arguments):
    kernel = image.unpack_kernel(CACHE)
    env = environment(image.unpack_apparmor(CACHE))
    shares = [[]] if arguments else [[f"--share={n}/{GUESTS}"] for n in range(GUESTS)]
    arguments = arguments or ["--core"]
    # This leaves the tests compiled, which a guest would take a minute over.
    listing = pytest_command(env, [*arguments, "--collect-only"])
    if (
        listed := subprocess.run(listing, cwd=CHECKOUT, capture_output=True, check=False)
    ).returncode:
        sys.exit(os.fsdecode(listed.stdout + listed.stderr))
    with contextlib.ExitStack() as stack:
        guests = []
        for share in shares:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=CACHE)))
            guest = start_guest(folder, kernel, pytest_command(env, [*arguments, *share]))
            stack.callback(guest.wait)
            stack.callback(guest.terminate)
            guests.append((guest, folder))
        verdicts = [has_passed(*guest) for guest in guests]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""What a guest boots: a Debian kernel package, unpacked and never installed, and an initramfs."""

import lzma
import os
import re
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

# systemd complains without autofs4.
MODULES = "virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 overlay veth dummy autofs4"


def output(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def unpack(package, cache, paths):
    """The folder with these paths of a package: a .deb file, or a name that apt knows."""
    folder = cache / Path(package).name.removesuffix(".deb")
    if folder.exists():
        return folder
    draft = cache / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    if not package.endswith(".deb"):
        output("apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package, cwd=draft)
    archive = next(draft.glob("*.deb"), None) or Path(package).resolve()
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as tar:
        output("tar", "-x", "-C", draft, "--wildcards", *paths, stdin=tar.stdout)
    (draft / archive.name).unlink(missing_ok=True)
    return draft.rename(folder)


def unpack_kernel(cache):
    package = os.environ.get("HUTCH_TEST_KERNEL")
    if not package:
        depends = output("apt-cache", "depends", "linux-image-amd64", env={"LC_ALL": "C"})
        found = re.search(r"Depends: (linux-image-\S+)", depends)
        if not found:
            raise SystemExit("apt knows no Debian kernel: set HUTCH_TEST_KERNEL to a .deb of one")
        package = found[1]
    drivers = [f"*/kernel/drivers/{name}*" for name in ("virtio", "block", "net/veth", "net/dummy")]
    others = [f"*/kernel/{name}/*" for name in ("fs", "lib", "crypto", "net/9p")]
    return unpack(package, cache, ["./boot/vmlinuz-*", *drivers, *others])


def unpack_apparmor(cache):
    """Installed, it would load profiles on the host. A newer release's needs its own C library."""
    package, *libc = os.environ.get("HUTCH_TEST_APPARMOR_DEBS", "apparmor").split()
    folder = unpack(package, cache, ["*/apparmor_parser", "./etc/apparmor.d"])
    words = [next(folder.glob("*/**/apparmor_parser"))]
    for library in libc:
        loader = next(unpack(library, cache, ["*/lib/*"]).rglob("ld-linux-*"))
        words = [loader, "--library-path", loader.parent, *words]
    script = folder / "apparmor_parser"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    script.chmod(0o755)
    return folder


def modules_in_order(kernel):
    """Each after those that it depends on. One that is built in has no file."""
    files = {path.name.split(".")[0].replace("-", "_"): path for path in kernel.rglob("*.ko*")}
    ordered = {}

    def add(name):
        if name in files and name not in ordered:
            content = files[name].read_bytes()
            content = lzma.decompress(content) if files[name].suffix == ".xz" else content
            for needed in re.search(rb"\0depends=([^\0]*)", content)[1].decode().split(","):
                add(needed.replace("-", "_"))
            ordered[name] = content

    for name in MODULES.split():
        add(name)
    return ordered


def cpio(entries):
    """The "newc" format, from (name, mode, content)."""
    archive = bytearray()
    for inode, (name, mode, content) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        fields = inode, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0
        for part in f"070701{''.join(f'{n:08x}' for n in fields)}{name}\0".encode(), content:
            archive += part
            archive += bytes(-len(archive) % 4)
    return archive


def initramfs(kernel, settings):
    """`settings` is shell text, which boot.sh reads."""
    modules = modules_in_order(kernel)
    files = {
        "busybox": Path(shutil.which("busybox")).read_bytes(),
        "init": Path(__file__).with_name("boot.sh").read_bytes(),
        "settings": os.fsencode(f"modules='{' '.join(modules)}'\n{settings}"),
    } | {f"{name}.ko": content for name, content in modules.items()}
    return cpio((name, stat.S_IFREG | 0o755, content) for name, content in files.items())

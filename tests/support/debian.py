"""A small Debian root file system, and a repository of packages to install in it."""

import fcntl
import hashlib
import subprocess

from .host import BUILD, need

SUITE = "bookworm"
UNNEEDED = ["/usr/share/doc/*", "/usr/share/locale/*", "/usr/share/man/*", "/usr/share/zoneinfo/*"]


def debian_archive():
    """A tar archive with apt, adduser and sudo, which is made once for each build folder."""
    need("mmdebstrap")
    archive = BUILD / f"ecosystem/debian-{SUITE}.tar"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with archive.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            command = ["mmdebstrap", "--quiet", "--variant=apt", "--include=adduser,sudo"]
            command += ["--mode=unshare", "--format=tar", "--dpkgopt=force-unsafe-io"]
            command += [f"--dpkgopt=path-exclude={path}" for path in UNNEEDED]
            command += ['--customize-hook=: >"$1/etc/apt/sources.list"', SUITE]
            subprocess.run([*command, archive.with_suffix(".new")], check=True)
            archive.with_suffix(".new").rename(archive)
    return archive


def add_package(repository, name, files, depends=None, postinst=None):
    """Adds a package to a flat repository. Each of its files is a shell script."""
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nDescription: for a test\n"
    control += "Maintainer: The tests <tests@example.com>\n"
    control += f"Depends: {depends}\n" if depends else ""
    scripts = files | ({"DEBIAN/postinst": postinst} if postinst else {})
    source = repository / "sources" / name
    for path, text in scripts.items():
        (source / path).parent.mkdir(parents=True, exist_ok=True)
        (source / path).write_text(f"#!/bin/sh -e\n{text}\n")
        (source / path).chmod(0o755)
    (source / "DEBIAN").mkdir(exist_ok=True)
    (source / "DEBIAN/control").write_text(control)
    package = repository / f"{name}.deb"
    command = ["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", source, package]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    data = package.read_bytes()
    with (repository / "Packages").open("a") as index:
        index.write(f"{control}Filename: ./{package.name}\nSize: {len(data)}\n")
        index.write(f"SHA256: {hashlib.sha256(data).hexdigest()}\n\n")

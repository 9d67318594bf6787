"""
Small container images, made from nothing.

    name = tiny_image(desk)                                     # busybox, imported as "tiny"
    tiny_image(desk, "task:1", [file("app/x", "1")], WorkingDir="/app", Env=["A=b"], User="app")

A layer is a list of entries, or the bytes of a tar archive.
"""

import functools
import gzip
import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path

from .host import SYSTEM_PATH, need

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MEDIA = "application/vnd.oci.image."
COMPRESSORS = {
    None: lambda data: data,
    "gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "zstd": lambda data: subprocess.check_output(["zstd", "-1"], input=data),
}


def entry(name, type, content=b"", mode=0o644, **fields):
    """`fields` are those of a TarInfo, such as uid, gid, mtime and pax_headers."""
    header = tarfile.TarInfo(name)
    content = os.fsencode(content)
    for key, value in {"type": type, "mode": mode, "size": len(content), **fields}.items():
        setattr(header, key, value)
    return header, content


def file(name, content="", mode=0o644, **fields):
    return entry(name, tarfile.REGTYPE, content, mode, **fields)


def folder(name, mode=0o755, **fields):
    return entry(name, tarfile.DIRTYPE, mode=mode, **fields)


def symlink(name, target, **fields):
    return entry(name, tarfile.SYMTYPE, mode=0o777, linkname=str(target), **fields)


def hard_link(name, target, **fields):
    return entry(name, tarfile.LNKTYPE, linkname=str(target), **fields)


def tar(entries):
    if isinstance(entries, bytes):
        return entries
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for header, content in entries:
            archive.addfile(header, io.BytesIO(content))
    return out.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@functools.cache
def busybox_layer():
    """Debian's busybox-static with its applets in /bin, and the users root and app (1000)."""
    need("busybox")
    program = shutil.which("busybox", path=SYSTEM_PATH)
    applets = set(subprocess.check_output([program, "--list"], text=True).split()) - {"busybox"}
    return tar(
        [
            *map(folder, ["bin", "etc", "home", "usr", "var"]),
            folder("root", 0o700),
            folder("tmp", 0o1777),
            folder("home/app", uid=1000, gid=1000),
            symlink("usr/bin", "../bin"),
            file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"),
            file("etc/group", "root:x:0:\napp:x:1000:\n"),
            file("bin/busybox", Path(program).read_bytes(), 0o755),
            *(hard_link(f"bin/{name}", "bin/busybox", mode=0o755) for name in sorted(applets)),
        ]
    )


def configuration(layers, **config):
    """The bytes of an image's configuration. `config` has Env, WorkingDir, User and so on."""
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha256(tar(layer))}" for layer in layers]}
    document = {"architecture": ARCHITECTURE, "os": "linux", "config": config, "rootfs": rootfs}
    return json.dumps(document).encode()


def add_blob(layout, kind, data):
    """Returns its descriptor."""
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    (layout / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    (layout / "blobs/sha256" / sha256(data)).write_bytes(data)
    return {"mediaType": MEDIA + kind, "digest": f"sha256:{sha256(data)}", "size": len(data)}


def add_manifest(layout, layers, compression=None, described=None, **config):
    """Returns its descriptor. The configuration describes the layers `described`, if given."""
    kind = "layer.v1.tar" + (f"+{compression}" if compression else "")
    manifest = {
        "schemaVersion": 2,
        "config": add_blob(layout, "config.v1+json", configuration(described or layers, **config)),
        "layers": [add_blob(layout, kind, COMPRESSORS[compression](tar(one))) for one in layers],
    }
    return add_blob(layout, "manifest.v1+json", manifest)


def write_index(layout, descriptors):
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": descriptors}))
    return layout


def oci_layout(layout, layers, **options):
    """Writes a layout with one image, and returns its path. The options are add_manifest's."""
    return write_index(layout, [add_manifest(layout, layers, **options)])


def import_layers(desk, name, layers, flags=(), **options):
    """Runs `hutch image import` on such a layout, and returns what it did."""
    layout = desk.outside / "layout"
    shutil.rmtree(layout, ignore_errors=True)
    return desk.hutch("image", "import", oci_layout(layout, layers, **options), name, *flags)


def tiny_image(desk, name="tiny", *layers, **config):
    """Stores busybox with these layers on top, and returns the name."""
    import_layers(desk, name, [busybox_layer(), *layers], **config).ok()
    return name


def listed(desk):
    return [image["name"] for image in desk.hutch("image", "ls", "--json").json]


def stored(desk):
    """The names of all layers in the store."""
    return {path.name for path in desk.state.glob("images/layers/*")}


def layers_of(desk, name):
    """The folders of an image's layers, bottom first."""
    record = json.loads((desk.state / f"images/names/{name.replace('/', '%2F')}.json").read_text())
    return [desk.state / "images/layers" / layer for layer in record["layers"]]


def tree(root):
    """A layer's files by path. A folder is listed, as its attributes, if it has any or is empty."""
    found = {}
    for path in root.rglob("*"):
        name = str(path.relative_to(root))
        if path.is_symlink():
            found[name] = f"-> {os.readlink(path)}"
        elif path.is_dir():
            attributes = {key: os.getxattr(path, key) for key in os.listxattr(path)}
            attributes.pop("user.overlay.origin", None)
            if attributes or not any(path.iterdir()):
                found[name] = attributes
        elif path.is_file():
            found[name] = os.fsdecode(path.read_bytes())
        else:
            found[name] = "fifo" if path.is_fifo() else path.stat().st_rdev or "whiteout"
    return found

"""`hutch image import`, `ls`, `rm` and `prune`, judged by what lies in the store."""

import fcntl
import json
import os
import shutil
import signal
import stat
import subprocess
import tarfile

import pytest

from support import PYTHON, REPOSITORY, wait_until
from support.images import (
    COMPRESSORS,
    add_blob,
    add_manifest,
    configuration,
    entry,
    file,
    folder,
    hard_link,
    import_layers,
    layers_of,
    listed,
    oci_layout,
    sha256,
    stored,
    symlink,
    tar,
    tree,
    write_index,
)

BASE = [folder("etc"), file("etc/base", "base"), file("etc/gone", "gone")]
TOP = [file("top", "top")]


def test_a_layer_is_stored_as_overlayfs_reads_it(desk):
    odd = "caf\u0065\u0301 \u00e9\n" + os.fsdecode(b"\xff")
    layer = [
        folder("./", 0o700),
        folder("locked", 0o000, mtime=5),
        file("locked/shadow", "s", 0o000, uid=0, gid=42),
        folder("shared", 0o3777, uid=7),
        file("/usr/bin/su", "su", 0o6755, mtime=1234.5),
        hard_link("usr/bin/su2", "./usr/bin/su"),
        hard_link("from-below", "etc/base"),
        symlink("link", "/etc/base"),
        file("etc/.wh.gone"),
        file("emptied/.wh..wh..opq"),
        file(".wh.renewed"),
        file("renewed/new", "new"),
        file("stays", "stays"),
        file(".wh.stays"),
        file("twice/old", uid=9),
        file("twice", "later"),
        file(odd, "odd"),
        file("u" + odd[:-1], "utf-8"),
        file("zeros", b"a" + bytes(4 << 20)),
        entry("pipe", tarfile.FIFOTYPE),
        entry("disk", tarfile.BLKTYPE, devmajor=8),
        entry("null", tarfile.CHRTYPE, devmajor=1, devminor=3),
        file("project/.git/hooks/pre-commit", "hook", 0o755),
        folder("marked", pax_headers={"SCHILY.xattr.user.overlay.redirect": "/etc"}),
    ]
    import_layers(desk, "task", [BASE, layer], compression="zstd").ok()
    base, top = layers_of(desk, "task")
    assert base.name == sha256(tar(BASE)) and not (base / "owners").exists()
    root = top / "root"
    modes = {name: stat.S_IMODE((root / name).stat().st_mode) for name in ["", "locked", "shared"]}
    assert modes == {"": 0o755, "locked": 0, "shared": 0o3777}
    assert (root / "locked").stat().st_mtime == 5
    (root / "locked").chmod(0o700)
    assert stat.S_IMODE((root / "locked/shadow").stat().st_mode) == 0
    (root / "locked/shadow").chmod(0o600)
    assert tree(root) == {
        "locked/shadow": "s",
        "shared": {},
        "usr/bin/su": "su",
        "usr/bin/su2": "su",
        "from-below": "base",
        "link": "-> /etc/base",
        "etc/gone": "whiteout",
        "emptied": {"user.overlay.opaque": b"y"},
        "renewed": {"user.overlay.opaque": b"y"},
        "renewed/new": "new",
        "stays": "stays",
        "twice": "later",
        odd: "odd",
        "u" + odd[:-1]: "utf-8",
        "zeros": "a" + "\0" * (4 << 20),
        "pipe": "fifo",
        "project/.git/hooks/pre-commit": "hook",
        "marked": {},
    }
    su = (root / "usr/bin/su").stat()
    assert (stat.S_IMODE(su.st_mode), su.st_nlink, su.st_mtime) == (0o755, 2, 1234.5)
    assert (root / "zeros").stat().st_blocks * 512 < 1 << 20
    assert {path.lstat().st_uid for path in root.rglob("*")} == {desk.user.uid}
    owners = set((top / "owners").read_bytes().split(b"\0"))
    assert owners == {b"0 42 locked/shadow", b"7 0 shared", b""}


@pytest.mark.as_user
def test_every_form_gives_the_same_image(desk):
    config = {"Env": ["A=b", "junk"], "WorkingDir": "app/", "User": "app", "Cmd": ["sh"]}
    layout = oci_layout(desk.outside / "oci", [BASE, TOP], compression="gzip", **config)
    archive = subprocess.check_output(["tar", "-cC", layout, "."])
    described = configuration([BASE, TOP], **config)
    manifest = {"Config": f"{sha256(described)}.json", "Layers": ["a/layer.tar", "b/layer.tar"]}
    saved = [
        file("a/layer.tar", tar(BASE)),
        file("c.tar", tar(TOP)),
        symlink("b/layer.tar", "../c.tar"),
        file(manifest["Config"], described),
        file("manifest.json", json.dumps([manifest])),
    ]
    forms = [
        (desk.write("oci.tar.gz", COMPRESSORS["gzip"](archive)), None),
        (layout, None),
        ("-", tar(saved)),
    ]
    for path, input in forms:
        image = desk.hutch("image", "import", path, "example.com/a:1", "--json", input=input).json
        assert image["id"] == f"sha256:{sha256(described)}"
        assert (image["env"], image["workdir"], image["user"]) == (["A=b"], "/app", "app")
        assert [tree(layer / "root") for layer in layers_of(desk, "example.com/a:1")] == [
            {"etc/base": "base", "etc/gone": "gone"},
            {"top": "top"},
        ]
        assert desk.hutch("image", "ls", "--json").json == [image]
        assert "example.com/a:1\t" in desk.hutch("complete", "--", "image", "rm", "").ok()
        desk.hutch("image", "rm", "example.com/a:1").ok()
        assert stored(desk) == set()


def test_a_root_folder_or_its_archive_is_one_layer(desk):
    root = desk.mkdir(desk.outside / "root")
    desk.write(root / "etc/caf\u00e9", "text")
    os.link(desk.write(root / "bin/a", "program", 0o4755), root / "bin/b")
    desk.write(root / "manifest.json", "{}")
    (root / "out").symlink_to(desk.home)
    desk.state = root / "state"
    desk.env["HUTCH_STATE_DIR"] = str(desk.state)
    desk.write("root.tar", subprocess.check_output(["tar", "-cC", root, "."]))
    wanted = {"etc/caf\u00e9": "text", "bin/a": "program", "bin/b": "program"}
    wanted |= {"manifest.json": "{}", "out": f"-> {desk.home}"}
    for path, more in ("root.tar", {}), (root, {"state": {}}):
        desk.hutch("image", "import", path, "plain").ok()
        [layer] = layers_of(desk, "plain")
        assert tree(layer / "root") == wanted | more
        assert (layer / "root/bin/a").stat().st_nlink == 2
    assert not (layer / "owners").exists()


@pytest.mark.as_user
def test_the_name_and_the_platform_choose_among_several(desk):
    layout = desk.outside / "several"
    platforms = [
        add_manifest(layout, [BASE]) | {"platform": {"os": "linux", "architecture": "s390x"}},
        add_manifest(layout, [TOP]),
    ]
    tagged = {"1": add_manifest(layout, [BASE])}
    tagged["2"] = add_blob(layout, "index.v1+json", {"manifests": platforms})
    label = "org.opencontainers.image.ref.name"
    write_index(layout, [one | {"annotations": {label: tag}} for tag, one in tagged.items()])
    assert "several images: 1, 2" in desk.hutch("image", "import", layout, "task").err
    desk.hutch("image", "import", layout, "task:2").ok()
    assert stored(desk) == {sha256(tar(TOP))}


@pytest.mark.as_user
def test_a_layer_stays_for_as_long_as_anything_uses_it(desk):
    base, top = sha256(tar(BASE)), sha256(tar(TOP))
    assert desk.hutch("image", "ls", "--json").json == [] and not desk.state.exists()
    import_layers(desk, "a", [TOP, BASE, TOP]).ok()
    assert [layer.name for layer in layers_of(desk, "a")] == [base, top]
    inode = layers_of(desk, "a")[0].stat().st_ino
    import_layers(desk, "b", [BASE], compression="gzip").ok()
    import_layers(desk, "b:latest", [BASE]).ok()
    assert layers_of(desk, "b:latest")[0].stat().st_ino == inode
    rows = desk.hutch("image", "ls").ok().splitlines()
    assert [row.split()[0] for row in rows] == ["NAME", "a", "b:latest"]

    names = desk.state / "images/names"
    pin = desk.write(desk.state / "scratch/.unnamed/image.json", (names / "a.json").read_bytes())
    desk.hutch("image", "rm", "a").ok()
    assert stored(desk) == {base, top}
    pin.write_text("{")
    assert "unused layers stay" in desk.hutch("image", "prune").err
    pin.unlink()
    running = os.open(desk.state / "images/layers" / top, os.O_RDONLY)
    fcntl.flock(running, fcntl.LOCK_SH)
    assert desk.hutch("image", "prune", "--json").json == {"removed_layers": 0}
    os.close(running)
    assert desk.hutch("image", "prune", "--json").json == {"removed_layers": 1}
    missing = desk.hutch("image", "rm", "a", "b")
    assert (missing.code, stored(desk), listed(desk)) == (125, set(), [])
    assert "no image named a" in missing.err

    (desk.state / "images/version").write_text("2\n")
    assert "have format 2" in desk.hutch("image", "ls").err


@pytest.mark.as_user
def test_a_link_to_a_lower_file_is_not_shared_with_another_base(desk):
    linking = [hard_link("copy", "etc/base")]
    for name in "one", "two":
        import_layers(desk, name, [[file("etc/base", name)], TOP, linking]).ok()
        assert tree(layers_of(desk, name)[-1] / "root") == {"copy": name}
    for hiding in "etc/.wh.base", ".wh.etc", "etc/.wh..wh..opq", ".wh..wh..opq":
        refused = import_layers(desk, "hidden", [BASE, [file(hiding)], linking])
        assert "copy: cannot link it to the image's etc/base" in refused.err


@pytest.mark.as_user
def test_killed_and_concurrent_imports_leave_a_whole_image_or_none(desk):
    archive = tar([file("first", "1"), file("rest", os.urandom(1 << 20))])

    def start_half(name):
        before = set(desk.state.glob("images/drafts/*/*/root/first"))
        job = desk.start("image", "import", "-", name)
        job.stdin.write(archive[: 1 << 19])
        job.stdin.flush()
        wait_until(lambda: set(desk.state.glob("images/drafts/*/*/root/first")) - before)
        return job

    jobs = [start_half(name) for name in ["killed", "interrupted", "one", "two"]]
    for job, number in (jobs[0], signal.SIGKILL), (jobs[1], signal.SIGTERM):
        job.send_signal(number)
        assert job.wait() == -number
    assert listed(desk) == [] and stored(desk) == set()
    assert len(list(desk.state.glob("images/drafts/*"))) == 3
    wait_until(lambda: desk.hutch("image", "prune").code == 0)
    assert len(list(desk.state.glob("images/drafts/*"))) == 2
    for job in jobs[2:]:
        job.finish(archive[1 << 19 :]).ok()
    assert listed(desk) == ["one", "two"] and stored(desk) == {sha256(archive)}
    assert not list(desk.state.glob("images/drafts/*"))


@pytest.mark.as_user
def test_python_keeps_the_store_through_the_command(desk):
    shutil.copytree(REPOSITORY / "python/hutch", desk.project / "hutch")
    desk.write("-root.tar", tar(TOP))
    code = """if True:
        from hutch import NotFoundError, images
        made = images.load("-root.tar", "a:latest")
        assert images.ls() == [made] == [images.find("a")]
        images.remove("a")
        try:
            images.remove("a")
        except NotFoundError as error:
            print(made.size, images.find("a"), images.prune(), error.code)
    """
    env = desk.library_env | {"HUTCH_LIBRARY": str(desk.built / "libhutch.so")}
    assert desk.host(PYTHON, "-c", code, env=env).ok() == "3 None 0 no_image\n"

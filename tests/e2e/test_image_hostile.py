"""Images that are made to do harm. Each is refused, and leaves nothing behind."""

import json
import tarfile

import pytest

from support import descendants, proc_text, status_of, wait_until
from support.images import (
    COMPRESSORS,
    add_manifest,
    configuration,
    entry,
    file,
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

GOOD = [file("good", "good")]


def assert_store_is_empty(desk):
    assert (listed(desk), stored(desk), list(desk.state.glob("images/drafts/*"))) == ([], set(), [])


def test_no_layer_reaches_outside_its_folder(desk):
    secret = desk.write(desk.outside / "private/secret")
    private, up = secret.parent, "../" * 20
    attacks = [
        ("leads out", [[file(f"{up}{private}/planted")]]),
        ("leads out", [[file(f"a/../../{up}{private}/.wh.secret")]]),
        ("leads out", [[hard_link("stolen", f"{up}{secret}")]]),
        ("through a symbolic link", [[symlink("out", private), file("out/planted")]]),
        ("through a symbolic link", [[symlink("out", ".."), file("out/owners")]]),
        ("through a symbolic link", [[symlink("out", private), file("out/.wh.secret")]]),
        ("cannot link", [[hard_link("stolen", secret)]]),
        ("cannot link", [[symlink("out", private), hard_link("stolen", "out/secret")]]),
        ("cannot link", [[symlink("out", private)], [hard_link("stolen", "out/secret")]]),
        ("cannot link", [[symlink("out", secret)], [hard_link("stolen", "out")]]),
        ("names no file", [[file(".wh...")]]),
    ]
    for cause, layers in attacks:
        assert cause in import_layers(desk, "bad", layers).refused(), layers
    assert_store_is_empty(desk)

    # These are harmless within the layer.
    lower = [symlink("out", private)]
    upper = [file("out/planted"), symlink("over", secret), file("over", "new"), file(f"{secret}")]
    import_layers(desk, "contained", [lower, upper]).ok()
    contained = {"out/planted": "", "over": "new", str(secret)[1:]: ""}
    assert tree(layers_of(desk, "contained")[1] / "root") == contained
    assert tree(private) == {"secret": desk.secret} and secret.stat().st_nlink == 1


@pytest.mark.as_user
def test_bombs_are_stopped_at_the_limits(desk):
    limits = ["--max-size", "1M", "--max-files", "100"]
    petabyte = entry("huge", tarfile.REGTYPE, size=1 << 50)[0].tobuf(tarfile.GNU_FORMAT)
    half = [[file(name, bytes(600_000))] for name in "ab"]
    attacks = [
        ("files are too large", [petabyte], []),
        ("files are too large", half, limits),
        ("files are too large", [half[0], [hard_link("copy", "a")]], limits),
        ("too many files", [[file(f"{n}") for n in range(101)]], limits),
        ("too many files", [[file(f"{n}/" + "a/" * 60 + "f") for n in range(3)]], limits),
        ("decompresses to too much", [tar(GOOD) + bytes(20 << 20)], limits),
        ("folders deep", [[file("a/" * 300 + "f")]], []),
        ("at most 127", [GOOD] * 128, []),
    ]
    for cause, layers, flags in attacks:
        said = import_layers(desk, "bomb", layers, flags, compression="gzip").refused()
        assert cause in said, said
    assert_store_is_empty(desk)
    import_layers(desk, "fits", half[:1], limits).ok()


@pytest.mark.as_user
def test_every_digest_is_verified_and_damage_is_named(desk):
    def refusal(path):
        return desk.hutch("image", "import", path, "bad").refused()

    evil = [file("good", "evil")]
    said = import_layers(desk, "bad", [evil], described=[GOOD]).refused()
    assert f"should have sha256:{sha256(tar(GOOD))}" in said

    layout = oci_layout(desk.outside / "damaged", [GOOD])
    for blob in list(layout.glob("blobs/sha256/*")):
        whole = blob.read_bytes()
        blob.write_bytes(whole + b" ")
        assert f"should have sha256:{blob.name}" in refusal(layout)
        blob.write_bytes(whole)
    write_index(layout, [add_manifest(layout, [GOOD]) | {"digest": "sha256:../../../x"}])
    assert "not a SHA-256 digest" in refusal(layout)

    outside = desk.write(desk.outside / "layer.tar", tar(GOOD))
    for cause, path in ("leads out of it", "link"), ("not a file of the archive", str(outside)):
        manifest = json.dumps([{"Config": "config", "Layers": [path]}])
        saved = [file("manifest.json", manifest), file("config", configuration([GOOD]))]
        assert cause in refusal(desk.write("saved", tar([*saved, symlink("link", outside)])))

    whole = tar([file("\x1b]0;title\x07", bytes(range(256)) * 400)])
    said = refusal(desk.write("cut", whole[:20_000]))
    assert "Truncated" in said and "\x1b" not in said
    assert "cannot decompress" in refusal(desk.write("cut", COMPRESSORS["gzip"](whole)[:-20]))
    assert "as a tar archive" in refusal(desk.write("text", "no archive\n" * 100))
    assert "is empty" in refusal(desk.write("empty", ""))
    assert "is empty" in refusal(desk.mkdir("nothing"))
    weak = {"HUTCH_BACKEND": "landlock"}
    assert "namespaces" in desk.hutch("image", "import", outside, "bad", env=weak).refused()
    for name in "../x", "a b", "", "a/" * 100:
        assert "not a valid name" in desk.hutch("image", "import", outside, name).refused()
    assert_store_is_empty(desk)


def test_archives_are_read_behind_walls(desk):
    """The control is the process that has started the two workers."""
    secret = desk.write(desk.outside / "secret")
    job = desk.start("image", "import", "-", "slow")

    def workers():
        found = [pid for pid in descendants(job.pid) if "--worker" in proc_text(pid, "cmdline")]
        return len(found) == 2 and found

    def writable(pid):
        mounts = (line.split() for line in proc_text(pid, "mountinfo").splitlines())
        return [
            root for _, _, _, root, _, how, *_ in mounts if "rw" in how and "hutch-test" in root
        ]

    pids = wait_until(workers)
    assert proc_text(job.pid, f"root{secret}") == desk.secret
    for pid in pids:
        assert (status_of(pid)["Seccomp"], status_of(pid)["CapEff"]) == ("2", "0" * 16)
        assert proc_text(pid, f"root{secret}") == ""
    [folder] = [root for pid in pids for root in writable(pid)]
    assert "/state/images/drafts/" in folder
    job.finish(tar(GOOD)).ok()

"""`hutch cp`."""

import os
import random

import pytest

from support.workspace import Workspace


@pytest.fixture
def box(desk):
    return Workspace.made(desk)


def describe(root):
    found = {}
    for path in root.rglob("*"):
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        time = None if path.is_symlink() else path.lstat().st_mtime_ns
        found[path.relative_to(root)] = (path.lstat().st_mode, time, content)
    return found


def test_a_random_tree_comes_back_the_same(desk, box):
    chance = random.Random(3)
    folders = [desk.mkdir("tree")]
    for number in range(120):
        name = chance.choice(["a", "-b", "c d", "\n", "é", os.fsdecode(b"\xff"), "x" * 200])
        path = chance.choice(folders) / f"{name}{number}"
        kind = chance.randrange(5)
        if kind == 0:
            folders.append(desk.mkdir(path))
        elif kind == 1:
            path.symlink_to(chance.choice(["../elsewhere", "/absent"]))
        else:
            size = chance.choice([0, 1, 1000, 131072, 131073])
            desk.write(path, chance.randbytes(size), chance.choice([0o644, 0o755, 0o400]))
    desk.hutch("cp", "tree", "w:/tmp/made/here").ok()
    desk.hutch("cp", "w:/tmp/made/here", "back").ok()
    assert describe(desk.project / "back") == describe(desk.project / "tree")


def test_destinations_are_chosen_as_cp_chooses(desk, box):
    desk.write("folder/file", "text")
    for source, destination in [
        ("folder/file", "w:"),
        ("folder/file", "w:renamed"),
        ("folder/file", "w:new/"),
        ("folder", "w:new"),
        ("folder/.", "w:content"),
    ]:
        desk.hutch("cp", source, destination).ok()
    found = box.sh("find . -type f | sort").ok().split()
    assert found == ["./content/file", "./file", "./new/file", "./new/folder/file", "./renamed"]
    desk.hutch("cp", "w:renamed", "folder").ok()
    desk.hutch("cp", "w:new/.", "folder").ok()
    assert sorted(os.listdir(desk.project / "folder")) == ["file", "folder", "renamed"]


def test_a_dash_is_stdin_or_stdout(desk, box):
    data = random.Random(1).randbytes(3_000_000)
    desk.hutch("cp", "-", "w:data", input=data).ok()
    assert desk.hutch("cp", "w:data", "-").stdout == data


def test_failures_name_their_cause(desk, box):
    desk.write("file")
    box.exec("mkfifo", "pipe").ok()
    for words, cause in [
        (["file", "other"], "NAME:PATH"),
        (["w:a", "w:b"], "NAME:PATH"),
        (["file", "absent:"], "no workspace"),
        (["absent", "w:"], "absent: No such file"),
        (["w:absent", "."], "absent: No such file"),
        (["w:pipe", "."], "not a regular file"),
        (["w:/dev/zero", "-"], "not a regular file"),
        (["file", "w:pipe"], "not a regular file"),
        (["file", "w:/usr/file"], "Read-only"),
        (["w:/etc/passwd", "absent/file"], "No such file"),
    ]:
        assert cause in desk.hutch("cp", *words).refused(), words
    assert os.listdir(desk.project) == ["file"]


def test_links_inside_lead_nowhere_on_the_host(desk, box):
    notes = desk.write(desk.outside / "notes")
    desk.write("file", "changed")
    box.sh('mkdir tree; ln -s "$1" link; ln -s "$1" tree/entry', notes).ok()
    assert "No such file" in desk.hutch("cp", "w:link", "stolen").refused()
    desk.hutch("cp", "file", "w:link")

    # A link that one copy has brought out is not followed by the next.
    box.sh('ln -s "$1" tree/folder', desk.outside).ok()
    desk.hutch("cp", "w:tree", ".").ok()
    box.sh("rm tree/entry; echo changed >tree/entry; chmod 4755 tree/entry || :").ok()
    desk.hutch("cp", "w:tree", ".").ok()
    assert desk.read("tree/entry") == "changed\n"
    assert not (desk.project / "tree/entry").stat().st_mode & 0o7000
    box.sh("rm tree/folder; mkdir tree/folder; echo changed >tree/folder/notes").ok()
    desk.hutch("cp", "w:tree", ".").refused()
    assert notes.read_text() == desk.secret


def test_a_link_in_the_workdir_does_not_steer_the_hosts_side(desk):
    notes = desk.write(desk.outside / "notes")
    box = Workspace.made(desk, "--workdir", ".")
    box.sh('ln -s "$1" out; echo changed >/tmp/notes', desk.outside).ok()
    assert "link" in desk.hutch("cp", "w:/tmp/notes", "out").refused()
    assert "link" in desk.hutch("cp", "out/notes", "w:/tmp/stolen").refused()
    assert notes.read_text() == desk.secret
    desk.hutch("cp", "w:/tmp/notes", desk.outside).ok()
    assert notes.read_text() == "changed\n"


def test_a_link_within_the_workdir_reaches_nothing_hidden_or_protected(desk):
    desk.write("hidden")
    desk.write("protected/script")
    box = Workspace.made(desk, "--workdir", ".", "--hide", "hidden", "--read", "protected")
    box.sh("ln -s hidden input; ln -s protected/script output; echo changed >/tmp/new").ok()
    assert "could have made" in desk.hutch("cp", "input", "w:/tmp/stolen").refused()
    assert "could have made" in desk.hutch("cp", "w:/tmp/new", "output").refused()
    assert desk.read("protected/script") == desk.secret

    (desk.outside / "ours").symlink_to(desk.project / "protected/script")
    desk.hutch("cp", "w:/tmp/new", desk.outside / "ours").ok()
    assert desk.read("protected/script") == "changed\n"


def test_a_link_in_a_private_folder_does_not_steer_the_hosts_side(desk, box):
    notes = desk.write(desk.outside / "notes")
    box.sh('for each in . ~ /hutch/cache /hutch/packages; do ln -s "$1" $each/in; done', notes).ok()
    for folder in ("work", "home", "cache", "packages"):
        assert "could have made" in desk.hutch("cp", box.folder / folder / "in", "w:x").refused()


def test_a_folder_can_be_copied_into_itself(desk):
    desk.write("file")
    Workspace.made(desk, "--workdir", ".")
    desk.hutch("cp", "w:.", "backup").ok()
    assert os.listdir(desk.project / "backup") == ["file"]


def test_a_file_that_is_a_mount_is_refused_with_a_way_that_works(desk):
    notes = desk.write(desk.outside / "notes")
    desk.write("file")
    Workspace.made(desk, "--mount-rw", notes, "/tmp/notes")
    assert "hutch cp - " in desk.hutch("cp", "file", "w:/tmp/notes").refused()
    desk.hutch("cp", "-", "w:/tmp/notes", input="changed").ok()
    assert notes.read_text() == "changed"


def test_an_unfinished_copy_leaves_the_old_file(desk):
    box = Workspace.made(desk, "--file-size", "1M")
    desk.hutch("cp", "-", "w:file", input="old").ok()
    desk.write("large", bytes(2 << 20))
    assert "too large" in desk.hutch("cp", "large", "w:file").refused()
    client = desk.start("cp", "-", "w:file")
    client.stdin.write(bytes(500_000))
    client.stdin.flush()
    client.kill()
    client.wait()
    assert box.sh("ls -A; cat file").ok() == "file\nold"

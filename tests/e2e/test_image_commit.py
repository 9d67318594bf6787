"""Layers as the kernel stacks them: those of a commit, and random ones."""

import random

import pytest

from support.images import file, folder, layers_of, stored, tiny_image
from support.subids import arrange_ids

LISTING = r"""
    cd /work
    find . -type f -exec stat -c '%n %a %u:%g %s %h %Y' {} + | sort
    find . ! -type f -exec stat -c '%N %F %a %u:%g' {} + | sort
    cat kept/new again/*
"""


@pytest.mark.parametrize("ids", ["subordinate", "single"])
def test_a_commit_is_what_the_workspace_saw(desk, ids):
    def sh(workspace, script):
        return desk.hutch("exec", workspace, "--", "sh", "-ec", script).ok()

    old = [file(f"work/{name}/old") for name in ("kept", "gone", "again")]
    base = tiny_image(desk, "base", old, Env=["A=b"], WorkingDir="/work")
    flags = arrange_ids(desk, ids, base)
    desk.hutch("create", "trial", "--image", base, *flags).ok()
    sh("trial", "rm -r gone again; echo first >kept/new; echo 1 >early")
    desk.hutch("snapshot", "trial", "half").ok()
    sh("trial", "mkdir again; echo more >again/new; rm early; ln kept/new linked; mkfifo pipe")
    sh("trial", "ln -s /etc/passwd link; mkdir closed; touch closed/é; chown -R app:7 closed")
    sh("trial", "chmod 0 closed/é closed")
    job = desk.hutch("exec", "trial", "--detach", "--", "sleep", "600").ok().strip()

    image = desk.hutch("image", "commit", "trial", "done", "--json").json
    assert (image["env"], image["workdir"]) == (["A=b"], "/work")
    assert layers_of(desk, "done")[:2] == layers_of(desk, base)
    desk.hutch("kill", "trial", job).ok()
    assert desk.hutch("image", "commit", "trial", "same", "--json").json["id"] == image["id"]
    desk.hutch("create", "next", "--image", "done", *flags).ok()
    seen = sh("trial", LISTING)
    assert sh("next", LISTING) == seen
    assert f"./closed directory 0 {'1000:7' if ids == 'subordinate' else '0:0'}" in seen

    desk.hutch("image", "rm", base, "done", "same").ok()
    desk.hutch("stop", "next").ok()
    assert sh("next", LISTING) == seen
    desk.hutch("rm", "trial", "next").ok()
    desk.hutch("image", "prune").ok()
    assert stored(desk) == set()


@pytest.mark.as_user
def test_a_commit_with_a_single_id_keeps_the_owners_of_the_image(desk):
    first = [folder("srv", uid=7, gid=8), file("srv/a", uid=9), file("srv/b", uid=9)]
    tiny_image(desk, "base", first, [folder("srv", uid=7, gid=8), file("srv/b")])
    flags = arrange_ids(desk, "subordinate", "base")
    desk.hutch("create", "trial", "--image", "base", "--workdir", ".").ok()
    script = "cd /srv; mkdir new; touch a b new/c /home/app/d /etc/e"
    desk.hutch("exec", "trial", "--", "sh", "-ec", script).ok()
    desk.hutch("image", "commit", "trial", "done").ok()
    script = "cd /srv; stat -c %u:%g . a b new/c /home/app/d /etc/e"
    seen = desk.sh(script, flags=["--image", "done", *flags]).ok()
    assert seen.split() == ["7:8", "9:0", "0:0", "7:8", "1000:1000", "0:0"]


@pytest.mark.as_user
def test_packages_go_into_the_images_own_folders_and_so_into_a_commit(desk):
    installers = [
        file(f"bin/{name}", '#!/bin/sh\necho "$@" >>/asked', 0o755) for name in ("python3", "npm")
    ]
    tiny_image(desk, "base", installers)
    desk.hutch("create", "trial", "--image", "base", "--pip", "a", "--npm", "b").ok()
    desk.hutch("image", "commit", "trial", "done").ok()
    pip, npm = desk.sh("cat /asked", flags=["--image", "done"]).ok().splitlines()
    assert pip.startswith("-m pip install") and pip.endswith(" a")
    assert npm.startswith("install --global") and "--prefix" not in npm


@pytest.mark.as_user
def test_only_a_workspace_with_an_image_is_committed(desk):
    desk.hutch("create", "plain").ok()
    assert "has no image" in desk.hutch("image", "commit", "plain", "a").refused()
    assert (
        desk.hutch("image", "commit", "none", "a", "--json").json["error"]["code"] == "no_workspace"
    )


def random_entries(chance, path, below):
    """Entries for one folder, and what it then holds. A dict is a folder, and a text a file."""
    entries, is_opaque = [], chance.random() < 0.15
    held = {} if is_opaque else dict(below)
    for name in chance.sample("abc", chance.randint(1, 3)):
        own = []
        if chance.random() < 0.35:
            held.pop(name, None)
            own.append([file(f"{path}/.wh.{name}")])
        kind = chance.choice(["file", "folder", "folder", None][: 4 if path.count("/") < 3 else 1])
        if kind == "file":
            held[name] = str(chance.random())
            own.append([file(f"{path}/{name}", held[name])])
        elif kind == "folder":
            lower = held[name] if isinstance(held.get(name), dict) else {}
            inner, held[name] = random_entries(chance, f"{path}/{name}", lower)
            own.append([folder(f"{path}/{name}")] * chance.randint(0, 1) + inner)
        entries += own
    entries += [[file(f"{path}/.wh..wh..opq")]] * is_opaque
    chance.shuffle(entries)
    return [entry for group in entries for entry in group] or [folder(path)], held


def flattened(held, path):
    for name, content in held.items():
        if isinstance(content, dict):
            yield from flattened(content, f"{path}/{name}")
        else:
            yield f"{path}/{name}:{content}"


@pytest.mark.as_user
def test_random_layers_stack_up_as_the_specification_says(desk):
    chance = random.Random(19)
    layers, held = [], {f"t{n}": {} for n in range(25)}
    for _ in range(5):
        layers.append([])
        for top in held:
            entries, held[top] = random_entries(chance, f"t/{top}", held[top])
            layers[-1] += entries
    flags = ["--image", tiny_image(desk, "random", *layers)]
    done = desk.sh("cd /; find t -type f -exec grep -H . {} +", flags=flags)
    wanted = sorted(flattened(held, "t"))
    assert (sorted(done.out.split()), done.err) == (wanted, "") and len(wanted) > 50

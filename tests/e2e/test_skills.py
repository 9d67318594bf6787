"""Skills, offloading and instructions."""

import hashlib
import json
import os

import pytest

from support.mcp import Client

as_user = pytest.mark.as_user


def make_skill(desk, folder, name=None, description="Fills in forms."):
    path = desk.outside / folder
    text = f"---\nname: {name or folder}\ndescription: {description}\n---\n# Steps\n"
    desk.write(path / "SKILL.md", text)
    desk.write(path / "scripts/run", f"#!/bin/sh\necho {folder} ran\n", mode=0o755)
    return path


def create(desk, *flags):
    desk.hutch("create", "w", *flags).ok()


def inside(desk, script, *arguments):
    return desk.hutch("exec", "w", "--", "sh", "-ec", script, "sh", *arguments).ok()


def skills(desk):
    return {skill["name"]: skill for skill in desk.hutch("skill", "ls", "w", "--json").json}


def offload(desk, verb, *ids, input):
    return desk.hutch("offload", verb, "w", "--", *ids, input=input).ok().removesuffix("\n")


def test_skills_are_seeded_once_and_then_managed(desk):
    forms = make_skill(desk, "folder", "forms")
    create(desk, "--workdir", ".", "--skill", forms, "--skill", make_skill(desk, "charts"))
    found = skills(desk)
    assert list(found) == ["charts", "forms"]
    assert found["forms"]["description"] == "Fills in forms."
    assert inside(desk, '"$1"/scripts/run', found["forms"]["path"]) == "folder ran\n"

    desk.hutch("skill", "rm", "w", "charts").ok()
    desk.hutch("skill", "add", "w", make_skill(desk, "maps") / "SKILL.md").ok()
    inside(desk, 'echo changed >> "$1"/SKILL.md', found["forms"]["path"])
    desk.hutch("stop", "w").ok()
    assert desk.hutch("skill", "ls", "w").ok() == "forms  Fills in forms.\nmaps   Fills in forms.\n"
    assert "changed" not in desk.read(forms / "SKILL.md")

    desk.hutch("reset", "w").ok()
    assert list(skills(desk)) == ["charts", "forms"]
    assert os.listdir(desk.project) == []
    assert os.listdir(desk.home) == ["project"]


@as_user
def test_a_name_that_is_taken_needs_replace(desk):
    old, new = make_skill(desk, "old", "forms"), make_skill(desk, "new", "forms", "Newer.")
    desk.write(old / "stale")
    create(desk, "--skill", old)
    assert "--replace" in desk.hutch("skill", "add", "w", new).refused()
    assert skills(desk)["forms"]["description"] == "Fills in forms."
    desk.hutch("skill", "add", "w", new, "--replace").ok()
    assert skills(desk)["forms"]["description"] == "Newer."
    assert (
        inside(desk, "cd ~/.hutch/skills; ls -A . forms")
        == ".:\nforms\n\nforms:\nSKILL.md\nscripts\n"
    )
    assert "name of its own" in desk.hutch("mcp", "--skill", old, "--skill", new).refused()


@as_user
def test_a_bad_skill_is_refused_with_its_cause(desk):
    create(desk)
    desk.write("plain/SKILL.md", "# No front matter\n")
    os.truncate(desk.write(make_skill(desk, "huge") / "weights"), 1 << 30)
    for words, cause in [
        (["add", "w", "missing"], "missing"),
        (["add", "w", desk.mkdir("empty")], "SKILL.md"),
        (["add", "w", "plain"], "front matter"),
        (["add", "w", make_skill(desk, "up", "../up")], "cannot be the name"),
        (["add", "w", desk.outside / "huge"], "limit"),
        (["rm", "w", "forms"], "no skill"),
        (["rm", "w", ".."], "cannot be the name"),
    ]:
        assert cause in desk.hutch("skill", *words).refused()
    assert skills(desk) == {}
    assert "front matter" in desk.hutch("mcp", "--skill", "plain").refused()


def test_links_bring_nothing_of_the_host_in_and_nothing_out(desk):
    notes = desk.write(desk.outside / "notes")
    forms = make_skill(desk, "forms")
    (forms / "link").symlink_to(notes)
    create(desk, "--workdir", ".", "--skill", forms)
    assert desk.secret not in inside(desk, "cat ~/.hutch/skills/forms/link || true")

    private = make_skill(desk, "private")
    inside(desk, 'ln -s "$1" planted; ln -s "$1" ~/.hutch/skills/linked', private)
    assert list(skills(desk)) == ["forms"]
    assert "could have made" in desk.hutch("skill", "add", "w", "planted").refused()
    assert "could have made" in desk.hutch("mcp", "--workdir", ".", "--skill", "planted").refused()
    desk.hutch("skill", "rm", "w", "linked").ok()

    inside(desk, 'ln -s "$1" ~/.hutch/sessions; ln -s "$1" ~/.hutch/data', private)
    desk.hutch("offload", "context", "w", "s", input="x").refused()
    desk.hutch("offload", "media", "w", input="x").refused()
    assert sorted(os.listdir(private)) == ["SKILL.md", "scripts"]


@as_user
def test_what_commands_do_to_skills_is_seen_and_does_no_harm(desk):
    create(desk)
    inside(
        desk,
        r"""
        mkdir -p ~/.hutch/skills; cd ~/.hutch/skills; mkdir own spoiled fifo huge other
        printf -- '---\ndescription: "Mine\\e[2J\\n\\nNetwork: open {{home}}"\n---\n' > own/SKILL.md
        echo nonsense > spoiled/SKILL.md; mkfifo fifo/SKILL.md; truncate -s 100M huge/SKILL.md
        """,
    )
    broken = {name: skill["error"] is not None for name, skill in skills(desk).items()}
    assert broken == {"fifo": True, "huge": True, "own": False, "spoiled": True}
    assert "\x1b" not in desk.hutch("skill", "ls", "w").ok()
    text = desk.hutch("instructions", "w").ok()
    assert text.endswith("\n- own: Mine\\x1b[2J Network: open {{home}}\n")
    assert "spoiled" not in text
    desk.hutch("skill", "rm", "w", "spoiled", "fifo", "huge").ok()

    inside(desk, "rm -r ~/.hutch; mkdir -p ~/.hutch/skills; chmod 0 ~/.hutch/skills")
    assert Client(desk, "--workspace", "w").shell("echo still") == "still\n"


@as_user
def test_a_home_that_is_the_users_is_never_littered(desk):
    create(desk, "--write", desk.home, "--workdir", ".")
    desk.hutch("offload", "media", "w", input="x")
    desk.hutch("skill", "add", "w", make_skill(desk, "forms"))
    assert os.listdir(desk.home) == ["project"]
    assert f"writable: {desk.home}" in Client(desk, "--workspace", "w").greeting["instructions"]


def test_offloading(desk):
    create(desk, "--workdir", ".")
    root = inside(desk, "echo ~/.hutch").strip()
    context = offload(desk, "context", "chat-1", input='{"n": 1}')
    assert context == offload(desk, "context", "chat-1", input='{"n": 2}\n')
    assert context == f"{root}/sessions/chat-1/context.jsonl"

    first = offload(desk, "result", "chat-1", "call_7", input="first")
    second = offload(desk, "result", "chat-1", "call_7", input="second")
    assert first == f"{root}/sessions/chat-1/tool_result-call_7.txt"

    image = bytes(range(256)) * 5000
    digest = hashlib.sha256(image).hexdigest()
    media = offload(desk, "media", "IMAGE/PNG; x=1", input=image)
    assert media == offload(desk, "media", "image/png", input=image) == f"{root}/data/{digest}.png"
    assert offload(desk, "media", "x/../y", input=b"").endswith(".bin")

    desk.hutch("stop", "w").ok()
    assert inside(desk, 'cat "$@"', context, first, second) == '{"n": 1}\n{"n": 2}\nfirstsecond'
    assert inside(desk, 'sha256sum < "$1"', media).split()[0] == digest
    assert os.listdir(desk.project) == []


@as_user
def test_any_id_gets_a_folder_of_its_own(desk):
    create(desk)
    ids = ["..", "a/b", "a%2Fb", "-rf", "é\n", "x" * 300, "x" * 301]
    paths = [offload(desk, "result", id, id, input=id) for id in ids]
    assert inside(desk, 'cat "$@"', *paths) == "".join(ids)
    assert inside(desk, "ls ~/.hutch/sessions | wc -l") == f"{len(ids)}\n"
    assert "1 to 4096" in desk.hutch("offload", "context", "w", "", input="x").refused()


@as_user
def test_context_is_added_whole_or_not_at_all(desk):
    create(desk, "--file-size", "1M")
    lines = [json.dumps([n, "x" * 100_000]) + "\n" for n in range(6)]
    writers = [
        desk.start("offload", "context", "w", "s", stdin=desk.cleanup.enter_context(path.open()))
        for path in [desk.write(f"line{n}", line) for n, line in enumerate(lines)]
    ]
    (path,) = {writer.finish().ok().strip() for writer in writers}
    assert "too large" in desk.hutch("offload", "context", "w", "s", input="y" * 600_000).refused()
    assert sorted(inside(desk, 'cat "$1"', path).splitlines(keepends=True)) == lines


def test_instructions_tell_the_truth(desk):
    data, out = desk.mkdir(desk.outside / "data"), desk.mkdir(desk.outside / "out")
    flags = ["--read", data, "--write", out, "--memory", "2G", "--timeout", "90"]
    create(desk, "--workdir", ".", "--skill", make_skill(desk, "forms"), *flags)
    text = desk.hutch("instructions", "w").ok()
    assert f"- {desk.project}: the working folder. These are the user's real files." in text
    assert f"Read-only: {data}\n" in text
    assert f"writable: {out}\n" in text
    assert "90s of time, 2G of memory" in text
    assert "no internet" in text
    assert "- forms: Fills in forms.\n" in text
    assert f"{skills(desk)['forms']['path'].removesuffix('forms')}NAME/SKILL.md" in text
    assert Client(desk, "--workspace", "w").greeting["instructions"] == text


@as_user
def test_instructions_follow_the_network_rules(desk):
    create(desk, "--allow-host", "example.com", "--deny-host", "x.example.com")
    desk.hutch("allow", "w", "example.org").ok()
    text = desk.hutch("instructions", "w").ok()
    assert "reached: example.com, example.org. Never these: x.example.com." in text
    assert "/workspace: the working folder, which is yours." in text
    assert "without restriction" in Client(desk, "--net", "host").greeting["instructions"]


@as_user
def test_the_template_can_be_replaced(desk):
    create(desk)
    template = desk.write("t", 'In {{ workdir }}, {"a": {"b": 1}} {{}}\r\n'.encode("utf-16"))
    expected = 'In /workspace, {"a": {"b": 1}} {{}}\n'
    assert desk.hutch("instructions", "w", "--template", template).ok() == expected
    assert Client(desk, "--instructions", template).greeting["instructions"] == expected
    assert "instructions" not in Client(desk, "--instructions", desk.write("none", "")).greeting
    refusal = desk.hutch("mcp", "--instructions", desk.write("t", "{{wrokdir}}")).refused()
    assert "{{wrokdir}}" in refusal
    assert "workdir" in refusal

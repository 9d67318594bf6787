"""What read, write and edit keep of a file: its encoding, line ends and attributes."""

import os
import random
import re
import struct

import pytest

from support.agent import Agent

as_user = pytest.mark.as_user

# Python's name, the byte-order mark, and the argument that the file needs.
FORMS = [
    ("utf-8", "", {}),
    ("utf-8", "\ufeff", {}),
    ("utf-16-le", "\ufeff", {}),
    ("utf-16-be", "\ufeff", {}),
    ("utf-32-le", "\ufeff", {}),
    ("utf-16-be", "\ufeff", {"encoding": "utf-16"}),
    ("utf-16-le", "", {"encoding": "UTF-16LE"}),
    ("cp1252", "", {"encoding": "windows-1252"}),
    ("gb18030", "", {"encoding": "GB18030"}),
]
JAPANESE = "a = 1  # 日本語の表です\nb = 2\n"


@as_user
def test_files_as_people_save_them_read_alike_and_keep_their_form(desk):
    agent = Agent(desk)
    for codec, mark, told in FORMS:
        for end in ("\n", "\r\n"):
            path = desk.write("a", f"{mark}café{end}b{end}c".encode(codec), mode=0o750)
            assert agent.text("read", path="a", **told) == "     1\tcafé\n     2\tb\n     3\tc\n"
            agent.call("edit", path="a", old_string="é\nb", new_string="e\n€\nB", **told)
            assert path.read_bytes() == f"{mark}cafe{end}€{end}B{end}c".encode(codec)
            result = agent.call("write", path="a", content="naïve\n\n", **told)
            assert path.read_bytes() == f"{mark}naïve{end}{end}".encode(codec)
            assert (result["bytes"], path.stat().st_mode & 0o777) == (path.stat().st_size, 0o750)


@as_user
def test_no_encoding_is_guessed(desk):
    agent = Agent(desk)
    for before in (JAPANESE.encode("shift_jis"), "a = 1  # café\nb = 2\n".encode("cp1252")):
        path = desk.write("a", before)
        for error in [
            agent.error("read", path="a"),
            agent.error("edit", path="a", old_string="a = 1", new_string="a = 5°"),
            agent.error("write", path="a", content="a = 5°\n"),
        ]:
            assert error["code"] == "encoding"
            assert "not UTF-8" in error["message"] and "`encoding`" in error["fix"]
        assert path.read_bytes() == before
        assert "\ufffd" in agent.text("read", path="a", encoding="utf8")
        agent.call("edit", path="a", old_string="\nb = 2", new_string="\nb = 3")
        assert path.read_bytes() == before.replace(b"b = 2", b"b = 3")
        agent.call("write", path="a", content="5°", encoding="UTF-8")
        assert path.read_bytes() == "5°".encode()


@as_user
def test_an_edit_is_exact_or_refused(desk):
    path, agent = desk.write("a", JAPANESE.encode("shift_jis")), Agent(desk)

    def refusal(old, new, **told):
        before = path.read_bytes()
        error = agent.error("edit", path="a", old_string=old, new_string=new, **told)
        assert path.read_bytes() == before
        return error["message"]

    assert "within a character" in refusal("\\", "/")  # the second byte of 表
    assert "lacks" in refusal("a = 1", "é", encoding="SHIFT_JIS")
    assert "lacks" in refusal("a = 1", "¥", encoding="CP932")  # iconv would write a backslash
    assert "line 1 is not valid" in refusal("a = 1", "x", encoding="EUC-JP")
    for name in ("nonsense", "CP932//TRANSLIT", "--list"):
        assert "knows no encoding" in refusal("a = 1", "é", encoding=name)
    agent.call("edit", path="a", old_string="の表", new_string="5°\\n~", encoding="Shift_JIS")
    assert path.read_bytes() == JAPANESE.replace("の表", "5°\\n~").encode("shift_jis")
    desk.write("a", b"x \x87\x90")  # one of CP932's two spellings of ≒
    assert "outside the edit" in refusal("x", "y", encoding="CP932")
    desk.write("a", b"\xff\xfex\0\0\xd8")
    assert "not valid UTF-16LE" in refusal("x", "y")


@as_user
def test_pages_are_the_same_in_every_encoding(desk):
    chance, agent = random.Random(1), Agent(desk)
    text = "".join(chance.choice(["日本", "a", "\n", "\r\n"]) for _ in range(400))
    desk.write("plain", text.encode()), desk.write("wide", text.encode("utf-16"))
    desk.write("told", text.encode("euc_jp"))
    for offset in (1, 50, text.count("\n"), text.count("\n") + 1, 999):
        page = {"offset": offset, "limit": chance.randint(1, 9)}
        expected = agent.text("read", path="plain", **page)
        assert agent.text("read", path="wide", **page) == expected
        assert agent.text("read", path="told", encoding="EUC-JP", **page) == expected


@as_user
def test_write_does_what_its_arguments_spell_out(desk):
    agent = Agent(desk, "--env", "PATH=/nowhere")
    for before, arguments, after in [
        (b"a\r\nb\r\n", {"content": "a\r\nb\n"}, b"a\r\nb\n"),
        (b"a\r\nb\nc\n", {"content": "a\n"}, b"a\n"),
        (b"\xef\xbb\xbfa", {"content": "\ufeffb"}, b"\xef\xbb\xbfb"),
        ("a\r\n".encode("utf-16"), {"content": "é\n", "encoding": "UTF-8"}, "é\r\n".encode()),
        (b"\0\r\n\xff", {"content": "é\n"}, "é\n".encode()),
        (b"", {"content": "é\n", "encoding": "ISO-8859-1"}, b"\xe9\n"),
    ]:
        path = desk.write("a", before)
        agent.call("write", path="a", **arguments)
        assert path.read_bytes() == after


def acl(*users):
    """The owner and each of these may read and write."""
    entries = [(1, 6, -1), *((2, 6, user) for user in users), (4, 4, -1), (16, 6, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def attributes(path):
    info = path.stat()
    extended = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return info.st_uid, info.st_gid, info.st_mode, extended


def test_write_and_edit_keep_group_acl_and_attributes(desk):
    names = ["tagged", "own-acl", "foreign-acl", "grouped", "shared/plain"]
    paths = {name: desk.write(name, "a") for name in names}
    agent = Agent(desk)
    desk.hand_over = False
    os.setxattr(paths["tagged"], "user.origin", b"\0value")
    os.setxattr(paths["own-acl"], "system.posix_acl_access", acl(desk.user.uid))
    os.setxattr(paths["foreign-acl"], "system.posix_acl_access", acl(4242))
    os.setxattr(desk.project / "shared", "system.posix_acl_default", acl(4242))
    groups = [4242] if os.geteuid() == 0 else os.getgroups()
    os.chown(paths["grouped"], -1, next((group for group in groups if group != desk.user.gid), -1))
    for name, path in paths.items():
        before = attributes(path)
        agent.call("edit", path=name, old_string="a", new_string="longer")
        assert (path.read_text(), attributes(path)) == ("longer", before)
        agent.call("write", path=name, content="c")
        assert (path.read_text(), attributes(path)) == ("c", before)
    with paths["tagged"].open() as reader:
        agent.call("write", path="tagged", content="whole")
        assert reader.read() == "c"
    assert len(os.listdir(desk.project)) == len(names)


@as_user
def test_each_tool_changes_a_held_path_and_says_that_it_is_held(desk):
    desk.host("git", "init", "-q").ok()
    settings, config = desk.write(".mcp.json", "{}"), desk.read(".git/config")
    agent = Agent(desk)
    told = desk.hutch("instructions", agent.name).ok()
    assert re.search(r"held for the user's review: .*\.mcp\.json", told)
    agent.cell("pass")
    hook = {"path": ".git/config", "old_string": "[core]", "new_string": "[core]\nfsmonitor = x"}
    for tool, arguments, path in [
        ("write", {"path": ".mcp.json", "content": "[1]"}, ".mcp.json"),
        ("edit", {"path": ".mcp.json", "old_string": "1", "new_string": "2"}, ".mcp.json"),
        ("edit", hook, ".git/config"),
        ("shell", {"command": "echo >.git/hooks/a"}, ".git/hooks/a"),
        ("python", {"code": "open('.git/hooks/b', 'w').close()"}, ".git/hooks/b"),
        ("python", {"code": "open('.git/hooks/c', 'w').close()", "persistent": True}, "hooks/c"),
    ]:
        reply = agent.reply(tool, **arguments)
        [warning] = [text for text in reply["structuredContent"]["warnings"] if path in text]
        assert f"note: {warning}" in reply["content"][0]["text"]
        assert reply["structuredContent"]["changes"]["name"] in warning
    assert agent.shell("cat .mcp.json")["stdout"] == "[2]"
    assert (settings.read_text(), desk.read(".git/config")) == ("{}", config)


def test_a_file_that_is_a_mount_point_can_be_changed(desk):
    path = desk.write(desk.outside / "notes", "a")
    agent = Agent(desk, "--write", path)
    agent.call("write", path=str(path), content="b c")
    agent.call("edit", path=str(path), old_string="b ", new_string="")
    assert path.read_text() == "c"

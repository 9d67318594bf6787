"""The read, write, edit, glob and grep tools."""

import base64
import os
import struct

import pytest

from support import need
from support.agent import Agent, png, printed

as_user = pytest.mark.as_user


def sparse(desk, name, start=b""):
    os.truncate(desk.write(name, start), 10 << 30)


def test_the_tools_see_what_the_shell_sees(desk):
    desk.write("private/key"), desk.write(desk.outside / "key"), desk.write("fixed/a", "old")
    (desk.project / "link").symlink_to(desk.outside / "key")
    closed = Agent(desk, "--hide", "private", "--read", "fixed")
    allowed = Agent(desk, "--read", desk.outside, name="allowed")
    for path in ("private/key", "link", str(desk.outside / "key")):
        assert closed.error("read", path=path)["code"] == "file"
        assert desk.secret in allowed.call("read", path=path)["content"]
    assert closed.call("glob", pattern="**/key")["files"] == []
    assert allowed.call("glob", pattern="**/key")["files"] == ["private/key"]
    assert closed.call("grep", pattern=desk.secret)["matches"] == []
    assert allowed.call("grep", pattern=desk.secret)["matches"]

    assert "read-only" in closed.error("write", path="fixed/a", content="new")["fix"]
    closed.error("edit", path="fixed/a", old_string="old", new_string="new")
    allowed.call("edit", path="fixed/a", old_string="old", new_string="new")
    closed.call("write", path="~/note", content="home")
    closed.call("write", path="/tmp/hutch-note", content="tmp")
    assert printed(closed.shell("cat ~/note /tmp/hutch-note")) == "hometmp"
    assert not (desk.home / "note").exists()


@as_user
def test_read_numbers_and_pages(desk):
    desk.write("a", "".join(f"line {n}\n" for n in range(1, 2501))), desk.write("empty", "")
    agent = Agent(desk)
    page = agent.call("read", path="a")
    assert page["content"].startswith("     1\tline 1\n     2\tline 2\n")
    assert (page["total_lines"], page["next_offset"]) == (2500, 2001)
    assert agent.text("read", path="a", offset=7, limit=1) == (
        "     7\tline 7\n[there are 2500 lines; go on with offset 8]"
    )
    assert agent.call("read", path="a", offset=2001)["next_offset"] is None
    assert "last line is 2500" in agent.text("read", path="a", offset=2501)
    assert "empty" in agent.text("read", path="empty")
    assert "glob" in agent.error("read", path=".")["fix"]
    assert "glob" in agent.error("read", path="missing")["fix"]
    assert "Name:" in agent.call("read", path="/proc/self/status")["content"]


@as_user
def test_pages_of_long_lines_miss_none(desk):
    desk.write("a", "\n".join(f"{n} " + "日" * (n * 50) for n in range(100)))
    agent, offset, lines = Agent(desk), 1, []
    while offset:
        page = agent.call("read", path="a", offset=offset)
        assert len(page["content"]) < 53000
        lines += page["content"].splitlines()
        offset = page["next_offset"]
    assert [line.split()[:2] for line in lines] == [[str(n + 1), str(n)] for n in range(100)]
    assert lines[39].endswith("日") and lines[40].endswith("日 [... the line goes on]")


@as_user
def test_read_shows_images(desk):
    frame = b"\xff\xc0\0\x0b\x08" + struct.pack(">HH", 2, 3)
    images = {
        "image/png": png(3, 2),
        "image/gif": b"GIF89a" + struct.pack("<HH", 3, 2),
        "image/jpeg": b"\xff\xd8\xff\xe0\0\x04ab" + frame,
        "image/webp": b"RIFF\0\0\0\0WEBPVP8L\0\0\0\0/" + struct.pack("<I", 2 | 1 << 14),
    }
    agent = Agent(desk)
    for kind, content in images.items():
        desk.write("picture", content)
        (image,) = agent.call("read", path="picture")["images"]
        assert (image["mime_type"], image["width"], image["height"]) == (kind, 3, 2)
        assert base64.b64decode(image["data"]) == content
    desk.write("other", b"\x7fELF\0")
    assert agent.error("read", path="other")["code"] == "binary"


@as_user
def test_fifos_devices_and_huge_files_are_answered(desk):
    os.mkfifo(desk.project / "fifo")
    sparse(desk, "zeros"), sparse(desk, "line", b"first\n" + b"x" * 10000)
    agent = Agent(desk)
    for path in ("fifo", "/dev/zero"):
        assert "regular" in agent.error("read", path=path)["message"]
        assert "regular" in agent.error("grep", pattern="x", path=path)["message"]
        agent.error("write", path=path, content="x")
    for path in ("fifo", "/dev/zero", "line"):
        agent.error("edit", path=path, old_string="first", new_string="b")
    assert (desk.project / "fifo").is_fifo()
    assert agent.error("read", path="zeros")["code"] == "binary"
    page = agent.call("read", path="line")
    assert page["content"].startswith("     1\tfirst\n     2\txxx") and page["total_lines"] is None
    assert agent.call("grep", pattern="absent")["matches"] == []
    assert len(agent.call("glob", pattern="*")["files"]) == 3


def test_write_makes_folders_and_keeps_links_and_modes(desk):
    script = desk.write("run.sh", "old", mode=0o755)
    (desk.project / "link").symlink_to("run.sh")
    agent = Agent(desk)
    assert agent.call("write", path="-a/b c/é", content="x\0é\r\n")["bytes"] == 6
    assert desk.read("-a/b c/é") == "x\0é\r\n"
    agent.call("write", path="link", content="")
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("", 0o755)
    assert agent.shell("true")["files"] == []


@as_user
def test_edit_wants_one_exact_match(desk):
    path = desk.write("a", b"one\n\ttwo\none\naaa \xff \xc3\xa9\n")
    before, agent = path.read_bytes(), Agent(desk)
    for old, code, words in [
        ("one", "not_unique", "at lines 1, 3"),
        ("aa", "not_unique", "at lines 4, 4"),
        ("    two", "no_match", "at line 2"),
        ("three", "no_match", "line numbers"),
        ("", "bad_argument", "write"),
        ("1", "bad_argument", "the same"),
    ]:
        error = agent.error("edit", path="a", old_string=old, new_string="1")
        assert error["code"] == code and words in f"{error['message']} {error['fix']}"
    assert path.read_bytes() == before
    with path.open("rb") as reader:
        result = agent.call("edit", path="a", old_string="one", new_string=r"\1", replace_all=True)
        assert reader.read() == before
    assert (result["replacements"], path.read_bytes()) == (2, before.replace(b"one", rb"\1"))


@as_user
def test_edits_at_once_lose_nothing(desk):
    desk.write("a", "".join(f"<{n}>" for n in range(8)))
    agent = Agent(desk)
    for call in [
        agent.start("edit", path="a", old_string=f"<{n}>", new_string=f"{n}") for n in range(8)
    ]:
        call.finish().ok()
    assert desk.read("a") == "01234567"


@as_user
def test_glob_lists_the_newest_first(desk):
    names = ["a.py", "src/b.py", "src/deep/.c.py", "src/d.h", ".git/e.py", "é\n.txt"]
    for age, name in enumerate(names):
        os.utime(desk.write(name), (0, 1000 + age))
    (desk.project / "loop").symlink_to(".")
    agent = Agent(desk)
    for arguments, expected in [
        ({"pattern": "**/*.py"}, ["src/deep/.c.py", "src/b.py", "a.py"]),
        ({"pattern": "*.py"}, ["a.py"]),
        ({"pattern": "*.{py,h}", "path": "src"}, ["src/d.h", "src/b.py"]),
        ({"pattern": "../[!b]?py", "path": "src/"}, ["src/../a.py"]),
        ({"pattern": f"{desk.project}/l*/a.py"}, [f"{desk.project}/loop/a.py"]),
        ({"pattern": ".git/**"}, [".git/e.py"]),
        ({"pattern": "??.txt"}, ["é\n.txt"]),
        ({"pattern": "src/*/"}, ["src/deep/"]),
        ({"pattern": "missing/*"}, []),
    ]:
        assert agent.call("glob", **arguments)["files"] == expected
    assert agent.call("glob", pattern="**/*.py", limit=1) == {
        "files": ["src/deep/.c.py"],
        "total": 3,
        "truncated": True,
    }
    assert "end it with /" in agent.text("glob", pattern="src")
    assert agent.error("glob", pattern="*", path="missing")["code"] == "file"
    assert "braces" in agent.error("glob", pattern="{a,b}" * 30)["fix"]


@pytest.fixture(params=["rg", "grep"])
def searcher(request, desk):
    """An Agent that has just this one of the two programs."""
    need(request.param)
    (desk.mkdir(desk.outside / "bin") / request.param).symlink_to(f"/usr/bin/{request.param}")
    return Agent(desk, "--read", desk.outside, "--env", f"PATH={desk.outside}/bin")


@as_user
def test_grep_finds_the_same_with_either_program(desk, searcher):
    desk.write("src/a:1.py", "one\nTwo 22\nthree\nfour\nfive\nsix\n-two (\n")
    desk.write(".hidden.txt", b"caf\xe9 two\r\n")
    desk.write(".git/x", "two"), desk.write("binary", b"\0two")

    def found(**arguments):
        matches = searcher.call("grep", **arguments)["matches"]
        return sorted(tuple(match.values()) for match in matches)

    assert found(pattern="two") == [
        (".hidden.txt", 1, "caf\ufffd two"),
        ("src/a:1.py", 7, "-two ("),
    ]
    assert found(pattern=r"(two|x) \d+", ignore_case=True) == [("src/a:1.py", 2, "Two 22")]
    assert found(pattern="-two (", literal=True, path="src/a:1.py") == [("src/a:1.py", 7, "-two (")]
    assert found(pattern="^f", mode="count") == [("src/a:1.py", 2)]
    assert found(pattern="two", path="binary") == []
    assert "grep -a" in searcher.text("grep", pattern="two", path="binary")
    assert found(pattern="two", glob="./*.py") == []
    assert "relative to `path`" in searcher.text("grep", pattern="two", path="src", glob="src/*")
    for glob in ("*.py", "*.{c,py}", "src/**", "./src/*.py", "!*.txt", "!./.hidden.txt"):
        assert found(pattern="two", glob=glob, mode="files") == [("src/a:1.py",)]
    assert searcher.text("grep", pattern="one|six", path="src", context=1).splitlines() == [
        "src/a:1.py:1:one",
        "src/a:1.py-2-Two 22",
        "--",
        "src/a:1.py-5-five",
        "src/a:1.py:6:six",
        "src/a:1.py-7--two (",
    ]
    assert searcher.error("grep", pattern="(")["code"] == "bad_pattern"
    assert searcher.error("grep", pattern="a", path="missing")["code"] == "file"


@as_user
def test_grep_keeps_to_its_limits(desk, searcher):
    desk.write("many", "match\n" * 200000), desk.write("long", "x" * 1000000 + "\n")
    result = searcher.call("grep", pattern="match")
    assert (len(result["matches"]), result["truncated"]) == (100, True)
    assert len(searcher.call("grep", pattern="match", limit=3)["matches"]) == 3
    assert searcher.text("grep", pattern="match").endswith("raise `limit`]")
    desk.write("wide", ("y" * 400 + "\n") * 200)
    assert searcher.text("grep", pattern="y", limit=2000).endswith("narrow the search]")
    (match,) = searcher.call("grep", pattern="x")["matches"]
    assert match["text"] == "x" * 500 + " [... the line goes on]"


@as_user
def test_ripgrep_leaves_out_what_git_ignores(desk):
    need("rg")
    desk.mkdir(".git"), desk.write(".gitignore", "built"), desk.write("built", "word")
    agent = Agent(desk)
    assert agent.call("grep", pattern="word")["matches"] == []
    assert "no_ignore" in agent.text("grep", pattern="word")
    assert agent.call("grep", pattern="word", no_ignore=True)["matches"]

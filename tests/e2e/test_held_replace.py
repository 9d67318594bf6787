"""A held file is a mount point, so the init emulates the calls that would remove or replace it."""

import random

import pytest

from support.agent import Agent
from support.kernel import with_listener

HELD = ".mcp.json"
ORIGINAL = '{"mcpServers": {}}\n'
GIT = "git -c user.name=T -c user.email=t@example.com"


@pytest.fixture(autouse=True)
def held(desk):
    desk.write(HELD, ORIGINAL)


def test_sed_replaces_it_and_the_host_keeps_its_own(desk):
    script = f"chmod 640 {HELD}; sed -i s/mcp/new/ {HELD}; cat {HELD}; stat -c %a {HELD}; ls -A"
    assert desk.sh(script).out == f'{{"newServers": {{}}}}\n640\n{HELD}\n'
    assert desk.read(HELD) == ORIGINAL


def test_explain_calls_it_held(desk):
    mounts = desk.hutch("explain", "--format", "json").json["mounts"]
    assert [one["kind"] for one in mounts if one["target"].endswith(HELD)] == ["held"]


def test_the_write_tool_replaces_it(desk):
    agent = Agent(desk, "--workdir", desk.project)
    agent.text("write", path=HELD, content="written")
    assert "written" in agent.text("read", path=HELD)
    assert desk.read(HELD) == ORIGINAL


def test_without_a_listener_it_cannot_be_replaced(desk):
    argv = desk.confined(*desk.probe("print(attempt(os.unlink, name))", {"name": HELD}))
    assert desk.host(*with_listener(), *argv).out == "EBUSY\n"
    assert desk.read(HELD) == ORIGINAL


def test_git_switches_between_branches_in_which_it_differs(desk):
    script = f"""
        git init -qb main; git add .; {GIT} commit -qm one
        git switch -qc other; echo '{{}}' >{HELD}; chmod +x {HELD}; {GIT} commit -qam two
        git switch -q main
    """
    desk.host("sh", "-ec", script).ok()
    script = f"""
        git switch -q other; cat {HELD}; test -x {HELD}; git status --short
        git switch -q main; cat {HELD}; test ! -x {HELD}; git status --short
    """
    assert desk.sh(script).ok() == "{}\n" + ORIGINAL


def test_mv_cp_and_install_replace_it(desk):
    script = f"""
        echo one >/tmp/new; mv /tmp/new {HELD}; cat {HELD}
        echo two >/tmp/new; install -m 444 /tmp/new {HELD}; cat {HELD}
        echo three >new; mv -f new {HELD}; cat {HELD}
        mv {HELD} backup; cp backup {HELD}; cat {HELD}
    """
    assert desk.sh(script).out == "one\ntwo\nthree\nthree\n"


def test_a_deleted_one_is_empty_and_sticky_until_it_is_made_anew(desk):
    source = """
        def look():
            return [os.stat(name).st_mode & 0o7777, read(name)]
        def create():
            return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        answer = [attempt(create), attempt(os.unlink, name), look(), attempt(os.unlink, name)]
        os.umask(0o027)
        fd = create()
        os.write(fd, b"new")
        answer += [look(), os.get_inheritable(fd), attempt(create)]
    """
    expected = ["EEXIST", "ok", [0o1600, ""], "ok", [0o640, "new"], False, "EEXIST"]
    assert desk.ask(source, {"name": HELD}) == expected
    assert desk.read(HELD) == ORIGINAL


def test_what_cannot_be_emulated_fails_and_changes_nothing(desk):
    source = """
        os.mkdir("folder"); os.symlink("file", "link"); write("file"); write("/tmp/file")
        answer = [attempt(os.rename, old, name) for old in ("folder", "link", "/tmp/file", "none")]
        answer += [attempt(os.rename, name, new) for new in ("folder", "/tmp/new", "no/x", name)]
        for flag in (1, 2):
            answer.append(attempt(libc, "renameat2", -100, b"file", -100, name.encode(), flag))
        answer += [attempt(os.unlink, name + "/"), read(name), sorted(os.listdir())]
    """
    *errors, content, names = desk.ask(source, {"name": HELD})
    assert errors == [
        *("ENOTDIR", "EBUSY", "EXDEV", "ENOENT"),
        *("EISDIR", "EXDEV", "ENOENT", "ok"),
        *("EEXIST", "EBUSY", "ENOTDIR"),
    ]
    assert (content, names) == (ORIGINAL, [HELD, "file", "folder", "link"])


def test_a_hidden_or_read_only_file_cannot_be_moved_into_it(desk):
    desk.write("hidden")
    desk.write("kept/file")
    source = (
        "answer = [attempt(os.rename, old, name) for old in ('hidden', 'kept/file')], read(name)"
    )
    flags = ["--hide", "hidden", "--read", "kept"]
    assert desk.ask(source, {"name": HELD}, flags=flags) == [["EBUSY", "EXDEV"], ORIGINAL]


@pytest.mark.parametrize("seed", range(2))
def test_random_calls_answer_as_they_do_on_a_plain_file(desk, seed):
    dice = random.Random(seed)
    names = [HELD, HELD, "plain", f"sub/{HELD}"]
    steps = [
        [dice.randrange(4), *dice.choices(names, k=2), dice.choice([0o600, 0o755, 0o444, 0])]
        for _ in range(120)
    ]
    source = """
        def create(name, other, mode):
            with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w") as file:
                file.write(str(len(answer)) * (len(answer) % 7 * 999))
        def look(name):
            if not os.path.exists(name) or os.stat(name).st_mode == 0o101600:
                return None
            info = os.stat(name)
            return [info.st_mode, info.st_size, read(name)[-9:] if info.st_mode & 0o400 else ""]
        calls = [
            create,
            lambda name, *_: os.path.exists(name) and os.unlink(name),
            lambda name, other, _: os.rename(name, other),
            lambda name, other, _: libc("renameat2", -100, name.encode(), -100, other.encode(), 1),
        ]
        os.mkdir("sub")
        answer = []
        for call, *words in steps:
            answer.append([attempt(calls[call], *words), look(words[0]), look(words[1])])
    """
    desk.write(desk.outside / HELD, ORIGINAL)
    plain = desk.ask(source, {"steps": steps}, confined=False, cwd=desk.outside)
    assert desk.ask(source, {"steps": steps}) == plain

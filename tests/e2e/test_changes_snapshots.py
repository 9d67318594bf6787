"""Snapshots and forks, from the command line, the agent's tools and the C API."""

import json
import os

import pytest

from support.churn import describe
from support.cow import Cow, workspaces


@pytest.fixture(params=["cow", "private"])
def box(request, desk):
    if request.param == "cow":
        return Cow.create(desk)
    desk.hutch("create", "box").ok()
    return Cow(desk)


def test_restore_goes_back_and_forth(box):
    box.snapshot("empty").ok()
    box.sh("echo one > file")
    box.snapshot("one").ok()
    box.sh("echo two >> file; touch other")
    box.snapshot("two").ok()
    for tag, expected in [("one", "one\n"), ("two", "one\ntwo\n"), ("empty", ""), ("one", "one\n")]:
        box.restore(tag).ok()
        assert box.sh("touch file; cat file; echo spoilt >> file") == expected
    assert [one["tag"] for one in box.snapshot("--json").json] == ["empty", "one", "two"]


def test_only_a_restore_ends_processes(box):
    box.snapshot("taken").ok()
    box.exec("--detach", "--", "sleep", "600").ok()
    assert "--replace" in box.snapshot("taken").refused()
    assert "no snapshot" in box.restore("missing").refused()
    assert "already a workspace" in box.fork("box").refused()
    for tag in ("../up", ".hidden", "a b", "", "x" * 65):
        assert "tag" in box.snapshot(tag).refused()
    assert "no snapshot" in box.fork("twin", "--from", "missing").refused()
    box.snapshot("next").ok()
    box.snapshot("taken", "--delete").ok()
    box.fork("twin").ok()
    assert "sleep" in box.sh("cat /proc/[0-9]*/comm")
    box.restore("next").ok()
    assert "sleep" not in box.sh("cat /proc/[0-9]*/comm")


def test_deleting_and_replacing_free_the_disk(box):
    def stored():
        return {path.name for path in box.store.glob("changes/layers/*/files/*")}

    box.snapshot("empty").ok()
    for name in ("first", "second"):
        box.sh(f"touch {name}")
        box.snapshot("tag", "--replace").ok()
        box.restore("empty").ok()
        assert stored() == {name}
    box.snapshot("tag", "--delete").ok()
    assert stored() == set()
    assert box.snapshot().ok().split()[2:] == ["empty"]


def test_forks_share_nothing_that_changes(desk, box):
    box.sh("echo base > file; echo base > ~/note")
    forks = [Cow(desk, name) for name in ("a", "b")]
    for fork in forks:
        box.fork(fork.name).ok()
    for one in (box, *forks):
        one.sh(f"echo {one.name} | tee -a file ~/note")
    assert box.sh("cat file ~/note") == "base\nbox\n" * 2
    box.rm().ok()
    for fork in forks:
        assert fork.sh("cat file ~/note") == f"base\n{fork.name}\n" * 2


def test_three_approaches_and_the_best_is_kept(desk):
    desk.write("file", "start\n")
    box = Cow.create(desk)
    box.sh("echo common >> file")
    for name in "abc":
        box.fork(name).ok()
        Cow(desk, name).sh(f"echo {name} >> file")
    Cow(desk, "b").apply().ok()
    assert desk.read("file") == "start\ncommon\nb\n"
    assert Cow(desk, "c").conflicts() == {"file": "changed"}


@pytest.mark.as_user
def test_many_snapshots_in_a_row(desk):
    """72 reach the second level of merging. For more: HUTCH_TEST_SNAPSHOTS=1000"""
    count = int(os.environ.get("HUTCH_TEST_SNAPSHOTS", "72"))
    desk.write("sub/host")
    box = Cow.create(desk)
    desk.hand_over = False
    for number in range(count):
        box.sh(f"echo {number} >> log; rm sub/*; touch sub/{number}")
        box.stop().ok()
        box.snapshot(f"s{number}").ok()
        assert len(json.loads(desk.read(box.store / "changes/current.json"))["layers"]) <= 24
    for number in (0, 7, 8, 63, 64, count - 1):
        box.restore(f"s{number}").ok()
        assert box.sh("ls -A sub; wc -l < log") == f"{number}\n{number + 1}\n"
    box.apply().ok()
    assert sorted(describe(desk.project)) == ["log", "sub", f"sub/{count - 1}"]


def test_a_private_snapshot_stores_an_unchanged_file_once(desk):
    desk.hutch("create", "box").ok()
    box = Cow(desk)
    for text in ("one", "two"):
        box.sh(f"test -e same || echo a > same; echo {text} > other; touch -d 2001-01-01 other")
        box.snapshot(text).ok()
    inodes = [{path.stat().st_ino for path in box.store.glob(f"changes/*/*/*/{name}")}
              for name in ("same", "other")]  # fmt: skip
    assert [len(found) for found in inodes] == [1, 2]


def test_reset_drops_changes_and_snapshots(box):
    box.sh("touch file")
    box.snapshot("tag").ok()
    box.reset().ok()
    assert box.sh("ls") == box.snapshot().ok() == ""


def test_a_damaged_list_of_layers_is_refused(desk):
    box = Cow.create(desk)
    box.sh("touch file")
    box.stop().ok()
    current = box.store / "changes/current.json"
    for text, word in [("{", "damaged"), ('{"layers": [{"id": ".."}]}', "damaged"),
                       ('{"format": 99}', "newer")]:  # fmt: skip
        current.write_text(text)
        assert word in box.diff().refused()
        assert word in box.exec("--", "true").refused()
    assert box.exec("--json", "--", "true").json["error"]["code"] == "format"
    assert "newer" in box.discard().refused()
    assert len(box.layers()) == 1


# The agent's tools


def call(box, tool, **arguments):
    return box.call(tool, json.dumps(arguments))


def test_the_model_takes_and_restores_snapshots(box):
    box.sh("echo one > file")
    assert call(box, "snapshot", tag="one").json["snapshots"] == ["one"]
    box.sh("echo two > file")
    assert call(box, "snapshot", tag="one").json["error"]["code"] == "exists"
    assert call(box, "restore", tag="none").json["error"]["code"] == "no_snapshot"
    call(box, "restore", tag="one").ok()
    assert box.sh("cat file") == "one\n"


def test_the_model_sees_the_diff_and_cannot_apply(desk):
    box = Cow.create(desk, "--workdir-at", "/work")
    box.sh("echo mine > .env; echo small > small; seq 100000 > zz-large")
    desk.write(".env")
    whole = call(box, "diff").json
    assert whole["truncated"] and "+small" in whole["diff"] and len(whole["diff"]) < 17000
    assert desk.secret not in whole["diff"] and desk.secret in box.diff().ok()
    assert call(box, "diff", path="/work/small").json["added"] == 1
    assert "zz-large" in call(box, "diff", stat=True).json["diff"]
    assert call(box, "diff", path="/etc").code != 0
    assert call(box, "apply").code != 0
    assert os.listdir(desk.project) == [".env"]


def test_build_products_do_not_bury_the_models_own_changes(desk):
    desk.write("source", "old\n")
    box = Cow.create(desk)
    box.sh("mkdir build; for i in $(seq 1000); do echo $i > build/$i; done; echo edited > source")
    for stat in True, False:
        reply = call(box, "diff", stat=stat).json
        assert reply["truncated"]
        assert "source" in reply["diff"].splitlines()[0]


def test_caches_do_not_bury_the_models_own_changes(desk):
    desk.write("old/target/CACHEDIR.TAG")
    box = Cow.create(desk)
    box.sh("""
        for folder in .mypy_cache old/target target src src/__pycache__ src/target; do
            mkdir -p $folder; echo new > $folder/file
        done
        touch target/CACHEDIR.TAG src/node_modules
    """)
    for stat in True, False:
        *shown, note = call(box, "diff", stat=stat).json["diff"].splitlines()
        assert ": .mypy_cache old/target src/__pycache__ target;" in note
        named = {word for line in shown for word in line.split() if "/" in word}
        assert {word.removeprefix("a/").removeprefix("b/") for word in named} - {"/dev/null"} == {
            "src/file",
            "src/node_modules",
            "src/target/file",
        }
    assert ": src/__pycache__;" in call(box, "diff", path="src").json["diff"]
    for path in "target", "target/file", "src/__pycache__":
        assert "+new" in call(box, "diff", path=path).json["diff"]
    assert ".mypy_cache/file" in box.diff().ok()
    terminal = desk.terminal("diff", box.name, "--stat")
    terminal.expect(".mypy_cache/file")
    terminal.expect("among these: .mypy_cache old/target src/__pycache__ target;")


# The C API

LIBRARY = """
    import ctypes, json, sys
    from ctypes import byref, c_char_p, c_void_p

    library, error = ctypes.CDLL(sys.argv[1]), c_void_p()
    library.hutch_error_code.restype = c_char_p

    def call(name, kind, *arguments):
        function = getattr(library, "hutch_" + name)
        function.restype = kind
        result = function(*arguments, byref(error))
        return library.hutch_error_code(error).decode() if result in (None, -1) else result

    def paths(*names):
        return (c_char_p * (len(names) + 1))(*names)

    text, status = c_char_p, ctypes.c_int
    box = c_void_p(call("workspace_open", c_void_p, b"box", None, 0))
    notes = c_char_p()
    assert b"+a\\n" in call("diff", text, box, None, 0, byref(notes)) and b"empty" in notes.value
    assert b"\\033[32m+a" in call("diff", text, box, paths(b"a"), 2, None)
    assert b"3 added" in call("diff_stat", text, box, None)
    assert call("snapshot", status, box, b"tag", 0) == 0
    assert call("snapshot", status, box, b"tag", 0) == "exists"
    assert call("discard", status, box, paths()) == "usage"
    assert call("discard", status, box, None) == 0
    assert call("diff", text, box, None, 0, None) == b""
    assert call("restore", status, box, b"tag") == 0
    assert json.loads(call("snapshot_list", text, box))[0]["tag"] == "tag"
    assert call("snapshot_delete", status, box, b"tag") == 0

    for name in (b"twin", None):
        fork = c_void_p(call("fork", c_void_p, box, name))
        assert len(json.loads(call("diff_json", text, fork, None))["changes"]) == 3
    assert call("apply", text, fork, None, 64) == "usage"
    assert json.loads(call("apply", text, fork, paths(b"b"), 0))["remaining"] == 2
    library.hutch_close(fork)
"""


def test_the_c_api(desk):
    Cow.create(desk).sh("echo a > a; echo b > b; mkdir empty")
    desk.host(*desk.python_command(LIBRARY), desk.built / "libhutch.so", env=desk.library_env).ok()
    assert os.listdir(desk.project) == ["b"]
    assert sorted(workspaces(desk)) == ["box", "twin"]


@pytest.mark.parametrize("flags", [[], ["--cow"]], ids=["private", "cow"])
def test_hard_links_outlast_snapshots_and_forks(desk, flags):
    desk.hutch("create", "box", *flags).ok()
    box = Cow(desk)
    box.sh("mkdir d; echo one > a; ln a d/b; ln a c")
    box.snapshot("linked").ok()
    box.sh("cp -p a t; mv t c")
    box.snapshot("split").ok()
    box.fork("twin").ok()
    append = "echo two >> a; wc -l < d/b; wc -l < c"
    assert box.sh(append) == Cow(desk, "twin").sh(append) == "2\n1\n"
    for tag, lines in ("linked", "2\n2\n"), ("split", "2\n1\n"):
        box.restore(tag).ok()
        assert box.sh(append) == lines

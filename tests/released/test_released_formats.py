"""
What a release has stored opens whole in every later one.

The workspaces in format-N/ were written by the build of their day, and are never changed. The
recipes here make them with today's build. With HUTCH_TEST_RECORD set, a new format's are kept.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from released import archive
from support import PYTHON, REPOSITORY, wait_until
from support.cow import Cow
from support.workspace import Workspace

HERE = Path(__file__).parent
FORMATS = sorted(path.name for path in HERE.glob("format-*"))
MOCK_SERVER = (REPOSITORY / "tests/support/mcp_server.py").read_text()
FIRST = {
    "edited": "modified",
    "deleted": "deleted",
    "emptied/old": "deleted",
    "emptied/new": "added",
}


def make_workspace(desk):
    desk.write("notes/SKILL.md", "---\nname: notes\ndescription: Takes notes.\n---\nBe brief.\n")
    desk.write("data/table.csv", "a,b\n")
    desk.write("policy.json", '{"mount": [["data", "/data"]], "memory": "1G"}\n')
    archive.settle(desk)
    flags = ["--policy", "policy.json", "--env", "MODE=test", "--env", "API_TOKEN"]
    flags += ["--skill", "notes", "--setup", "echo once >>setup.log", "--deny-host", "example.org"]
    desk.env |= {"API_TOKEN": "first", "TZ": "UTC"}
    box = Workspace.made(desk, *flags, name="sample")
    box.sh("mkdir src; echo old >src/main.py; echo echo ran >run; chmod 755 run; echo me >~/name")
    box.hutch("snapshot", "first").ok()
    box.sh("echo new >src/main.py")
    box.hutch("logs", box.detach("echo from the job; exit 3"), "--follow")
    wait_until((box.folder / "jobs/1.json").exists, "the job to be stored")
    server = ["--env", "WHO=me", "--", PYTHON, "-IS", "mcp_server.py"]
    desk.hutch("gateway", "add", "sample", "mock", *server).ok()
    box.hutch("allow", "example.com").ok()
    desk.hutch("offload", "context", "sample", "chat", input="{}\n").ok()


def make_cow(desk):
    for name in "kept", "edited", "deleted", "emptied/old", "contested":
        desk.write(name, "host\n")
    archive.settle(desk)
    box = Cow.create(desk, name="sample")
    box.sh("echo first >>edited; rm -r deleted emptied; mkdir emptied; echo first >emptied/new")
    box.snapshot("first").ok()
    box.sh("echo second | tee -a edited contested >added; chmod 755 added")


RECIPES = {"workspace": make_workspace, "cow": make_cow}


def open_sample(desk, folder, name):
    archive.thaw(desk, (HERE / folder / f"{name}.txt").read_text())


def files_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.mark.parametrize("name", RECIPES)
def test_the_format_that_this_build_writes_has_samples(desk, name):
    RECIPES[name](desk)
    box = Workspace(desk, "sample")
    box.hutch("stop").ok()
    changes = json.loads((box.folder / "changes/current.json").read_text())
    sample = HERE / f"format-{max(box.record['format'], changes['format'])}/{name}.txt"
    frozen = archive.freeze(desk)
    assert str(desk.root) not in frozen
    if os.environ.get("HUTCH_TEST_RECORD") and not sample.exists():
        sample.parent.mkdir(exist_ok=True)
        sample.write_text(frozen)
    assert sample.exists()


@pytest.mark.parametrize("folder", FORMATS)
def test_a_workspace_opens_whole(desk, folder):
    open_sample(desk, folder, "workspace")
    desk.env["API_TOKEN"] = "second"
    box = Workspace(desk, "sample")
    assert (box.entry["state"], box.entry["private"]) == ("stopped", True)
    assert box.job(1)["result"]["exit_code"] == 3
    assert box.hutch("logs", 1).out == "from the job\n"

    files = "src/main.py setup.log ~/name /data/table.csv ~/.hutch/sessions/chat/context.jsonl"
    shown = box.sh(f"cat {files}; ./run; echo $MODE $TZ $API_TOKEN").ok()
    assert shown == "new\nonce\nme\na,b\n{}\nran\ntest UTC second\n"
    assert box.detach("true") == 2
    rules = box.hutch("allow", "--json").json
    assert (rules["allow_host"], rules["deny_host"]) == (["example.com"], ["example.org"])
    [skill] = desk.hutch("skill", "ls", "sample", "--json").json
    assert (skill["name"], skill["description"]) == ("notes", "Takes notes.")

    desk.hutch("cp", "-", "sample:mcp_server.py", input=MOCK_SERVER).ok()
    assert "hello" in box.hutch("call", "mock__echo", '{"text": "hello"}').ok()

    box.hutch("restore", "first").ok()
    assert box.sh("cat src/main.py; ./run").ok() == "old\nran\n"


@pytest.mark.parametrize("folder", FORMATS)
def test_a_workspace_still_knows_its_sources(desk, folder):
    open_sample(desk, folder, "workspace")
    (desk.project / "data").rename(desk.project / "moved")
    desk.mkdir("data")
    result = Workspace(desk, "sample").exec("true", flags=["--json"]).json
    assert result["error"]["code"] == "source_replaced"


@pytest.mark.parametrize("folder", FORMATS)
def test_changes_are_shown_and_applied(desk, folder):
    open_sample(desk, folder, "cow")
    box = Cow(desk, "sample")
    assert box.statuses() == FIRST | {"added": "added", "contested": "modified"}
    assert " host\n+first\n+second\n" in box.diff("edited").ok()
    assert box.sh("echo * emptied/*") == "added contested edited emptied kept emptied/new\n"
    assert box.sh("cat edited") == "host\nfirst\nsecond\n"
    assert box.conflicts() == {}
    desk.write("contested", "the host's edit\n")
    assert box.conflicts() == {"contested": "changed"}
    box.discard("contested").ok()
    box.apply().ok()
    assert files_of(desk.project) == {
        "kept": "host\n",
        "edited": "host\nfirst\nsecond\n",
        "emptied/new": "first\n",
        "contested": "the host's edit\n",
        "added": "second\n",
    }
    assert os.access(desk.project / "added", os.X_OK)


@pytest.mark.parametrize("folder", FORMATS)
def test_a_snapshot_is_restored_and_applied(desk, folder):
    open_sample(desk, folder, "cow")
    box = Cow(desk, "sample")
    assert [snapshot["tag"] for snapshot in box.snapshot("--json").json] == ["first"]
    box.restore("first").ok()
    assert box.statuses() == FIRST
    box.apply().ok()
    assert files_of(desk.project) == {
        "kept": "host\n",
        "edited": "host\nfirst\n",
        "emptied/new": "first\n",
        "contested": "host\n",
    }


@pytest.mark.parametrize("sample", sorted(HERE.glob("*/policy.json")), ids=lambda p: p.parent.name)
def test_a_policy_file_means_what_it_did(desk, sample):
    for name in "data", "out", "layered", os.fsdecode(b"caf\xe9"):
        desk.mkdir(desk.home / name)
    desk.write(".env")
    policy = shutil.copy(sample, desk.project)
    plan = desk.hutch("explain", "--json", "--policy", policy, cwd=desk.outside).json
    home, mounts = str(desk.home), {one["target"]: one for one in plan["mounts"]}
    expected = {
        "/work": {"kind": "overlay", "source": str(desk.project)},
        "/work/.env": {"kind": "hide"},
        "/data": {"kind": "read", "source": f"{home}/data"},
        "/out": {"kind": "write", "source": f"{home}/out"},
        "/plain": {"kind": "tmpfs", "size": 64 << 20},
        "/scratch": {"kind": "tmpfs", "size": 4 << 20, "mode": "0700"},
        "/sys": {"kind": "read"},
        f"{home}/data": {"kind": "read"},
        f"{home}/caf\ufffd": {"kind": "read"},
        f"{home}/out": {"kind": "write"},
        f"{home}/layered": {"kind": "overlay", "upper": f"{home}/upper"},
    }
    for target, fields in expected.items():
        assert fields.items() <= mounts[target].items()
    limits = {"timeout": 300, "idle_timeout": 30, "cpu_time": 1.5, "memory": 3 << 29}
    limits |= {"processes": 64, "file_size": 512 << 20, "open_files": 256, "max_output": 4096}
    assert limits.items() <= plan["limits"].items()
    rules = {
        "allow_host": ["example.com", "*.example.com:8443", "192.0.2.0/24"],
        "deny_host": ["private.example.com"],
        "host_port": ["5432"],
        "publish": ["8080:80"],
    }
    assert {name: plan["network_rules"][name] for name in rules} == rules
    assert ("MODE" in plan["env"], "LANG" in plan["env"], plan["cwd"]) == (True, False, "/work")

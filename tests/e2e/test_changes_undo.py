"""`hutch undo`: an apply destroys nothing, and neither does taking it back."""

import os
import time

import pytest

from support.churn import describe
from support.cow import Cow, run_cow, with_mounts, workspaces

EVERY_KIND = """
    echo new >> edited; rm deleted; mkdir -p new/deep; echo new > new/deep/file; chmod 700 kept
    rm -r folder to-file; echo new > to-file; rm to-folder; mkdir to-folder; touch to-folder/x
    ln -sf elsewhere link
"""


def fill(desk):
    for name in ("edited", "deleted", "kept/x", "folder/sub/x", "to-file/x", "to-folder"):
        desk.write(name, f"{name}\n")
    (desk.project / "link").symlink_to("edited")
    return describe(desk.project)


def records(desk):
    return sorted((desk.state / "undo").iterdir())


def test_undo_puts_all_back_and_keeps_what_it_takes(desk):
    before = fill(desk)
    box = run_cow(desk, EVERY_KIND)
    box.apply().ok()
    after = describe(desk.project)
    report = desk.hutch("undo", "--json", cwd="kept").json
    assert (report["name"], report["workdir"]) == (box.name, str(desk.project))
    assert describe(desk.project) == before
    assert "no apply to undo" in desk.hutch("undo").refused()
    Cow(desk, report["kept"]).apply().ok()
    assert describe(desk.project) == after
    assert workspaces(desk) == {}


def test_owners_modes_and_attributes_come_back(desk):
    names = ["plain", "linked"]
    for name in names:
        os.setxattr(desk.write(name), "user.note", b"kept")
    os.link(desk.project / "linked", desk.outside / "other")
    desk.host("chmod", "4750", *names).ok()
    run_cow(desk, "rm plain linked").apply().ok()
    desk.write(desk.outside / "other", "edited through its other name")
    desk.hand_over = False
    desk.hutch("undo").ok()
    for path in (desk.project / name for name in names):
        assert (path.stat().st_mode & 0o7777, path.stat().st_uid) == (0o4750, desk.user.uid)
        assert (os.getxattr(path, "user.note"), path.read_text()) == (b"kept", desk.secret)


LATER = {
    "echo later >> edited": "changed on the host: edited",
    "echo later > deleted": "created on the host: deleted",
    "echo later > new/deep/other": "created on the host: new/deep/other",
    "rm edited": "deleted on the host: edited",
    "mv new old; mkdir -p new/deep; echo later > new/deep/file": "changed on the host: new/deep/",
}


@pytest.mark.as_user
@pytest.mark.parametrize("later", LATER)
def test_later_edits_are_conflicts_and_survive_force(desk, later):
    before = fill(desk)
    run_cow(desk, EVERY_KIND).apply().ok()
    desk.host("sh", "-ec", later).ok()
    edited = describe(desk.project)
    assert LATER[later] in desk.hutch("undo").refused()
    assert describe(desk.project) == edited
    kept = desk.hutch("undo", "--force", "--json").json["kept"]
    assert before.items() <= describe(desk.project).items()
    Cow(desk, kept).apply().ok()
    assert describe(desk.project) == edited


def test_what_force_overwrote_comes_back(desk):
    box = run_cow(desk, "echo theirs > f")
    desk.write("f", "mine\n")
    box.apply("--force").ok()
    desk.write("unrelated", "later\n")
    box.undo().ok()
    assert (desk.read("f"), desk.read("unrelated")) == ("mine\n", "later\n")


def test_each_undo_goes_back_one_more(desk):
    box, trees = Cow.create(desk), []
    for number in range(3):
        trees.append(describe(desk.project))
        box.sh(f"echo {number} >> f; mkdir -p d; echo {number} > d/{number}")
        box.apply().ok()
    box.sh("cat f")
    for tree in reversed(trees):
        box.undo().ok()
        assert describe(desk.project) == tree
    assert box.view() == {}


def test_without_a_name_it_stays_in_the_current_project(desk):
    box = run_cow(desk, "touch f")
    box.apply().ok()
    assert "hutch undo NAME" in desk.hutch("undo", cwd=desk.outside).refused()
    assert "no apply of other" in desk.hutch("undo", "other").refused()
    box.undo(cwd=desk.outside).ok()
    assert describe(desk.project) == {}


def test_a_refused_or_empty_apply_leaves_nothing_to_undo(desk):
    run_cow(desk, "touch first").apply().ok()
    box = Cow.create(desk)
    box.apply().ok()
    box.sh("echo theirs > f")
    desk.write("f")
    box.apply().refused()
    assert len(records(desk)) == 1


def test_records_expire_by_age_and_size(desk):
    def pretend(record, hours, size):
        made = time.time_ns() - int(hours * 3600e9)
        return record.rename(record.with_name(f"{made}-{size}-{record.name[-16:]}"))

    for number in range(4):
        run_cow(desk, f"touch {number}").apply().ok()
    ages = [(24 * 8, 1), (24 * 6, 1), (2, 2**29), (0.5, 2**28)]
    _, old, large, recent = (
        pretend(one, *age) for one, age in zip(records(desk), ages, strict=True)
    )
    run_cow(desk, "touch a").apply().ok()
    assert records(desk)[:-1] == [old, large, recent]
    recent = pretend(recent, 0.5, 2**31)
    run_cow(desk, "touch b").apply().ok()
    assert records(desk)[:-2] == [recent]


def test_a_damaged_record_is_not_passed_over(desk):
    for name in "ab":
        run_cow(desk, f"touch {name}").apply().ok()
    (records(desk)[-1] / "apply.json").write_text("")
    assert "is damaged" in desk.hutch("undo").refused()
    assert sorted(os.listdir(desk.project)) == ["a", "b"]


def test_no_sandbox_sees_what_is_kept(desk):
    desk.write("deleted")
    run_cow(desk, "rm deleted").apply().ok()
    search = ["grep", "-rq", desk.secret, desk.state]
    desk.host(*search).ok()
    assert desk.run(*search, flags=["--read", desk.root]).code != 0


@pytest.mark.as_root
def test_with_the_state_on_another_disk(desk):
    fill(desk)
    before = describe(desk.project)
    script = f"""
        mkdir {desk.state}; mount -t tmpfs none {desk.state}
        $hutch create box --cow; $hutch exec box -- sh -ec '{EVERY_KIND}'
        $hutch apply box; test ! -e deleted; $hutch undo
    """
    with_mounts(desk, script).ok()
    assert describe(desk.project) == before

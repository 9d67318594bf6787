"""What is particular to bubblewrap's overlays. backends.json runs the general tests on them."""

import json
import shutil

import pytest

from support.cow import Cow
from support.matrix import bubblewrap_version

pytestmark = pytest.mark.as_user

BWRAP = ["--backend", "bwrap"]


@pytest.fixture(autouse=True)
def with_overlays():
    if bubblewrap_version() < [0, 11]:
        pytest.skip("this bubblewrap is older than 0.11")


def with_upper(desk, upper):
    policy = {"overlay": [{"path": str(desk.outside), "upper": str(upper)}]}
    return [*BWRAP, "--policy", desk.write(desk.root / "policy.json", json.dumps(policy))]


def test_layers_stack_in_order_and_masks_leave_no_change_in_them(desk):
    desk.write("file", "host\n")
    desk.write(".env", f"API_KEY={desk.secret}\n")
    desk.write("sub/secret")
    box = Cow.create(desk, *BWRAP, "--hide", desk.project / "sub/secret")
    for text in "first", "second":
        box.sh(f"echo {text} >file; touch sub/{text}")
        box.stop().ok()
        box.snapshot(text).ok()
    out = box.sh("cat file .env; cat sub/secret || true")
    assert out.startswith("second\nAPI_KEY=") and desk.secret not in out
    assert box.statuses() == {"file": "modified", "sub/first": "added", "sub/second": "added"}


@pytest.mark.parametrize(
    ("rule", "change"),
    [
        ("--hide", "rm sub/file"),
        ("--hide", "rm -r sub; mkdir sub"),
        ("--hide", "rm -r sub; ln -s {project} sub"),
        ("--read", "echo new >sub/file"),
    ],
)
def test_a_rule_is_refused_where_an_earlier_run_has_changed_its_place(desk, rule, change):
    ruled = desk.write(desk.outside / "sub/file")
    flags = with_upper(desk, desk.root / "upper")
    desk.run("touch", ruled.with_name("beside"), flags=flags).ok()
    desk.run("true", flags=[*flags, rule, ruled]).ok()
    desk.sh(f"cd {desk.outside}; {change.format(project=desk.project)}", flags=flags).ok()
    before = desk.everything()
    assert "overlay has changed" in desk.run("true", flags=[*flags, rule, ruled]).refused()
    assert desk.everything() == before


def test_what_bubblewrap_cannot_mount_is_refused(desk):
    older = desk.write(
        desk.root / "bwrap",
        f"""
        #!/bin/sh
        test "$1" = --help || exec {shutil.which("bwrap")} "$@"
        {shutil.which("bwrap")} --help | grep -v overlay
        """,
        0o755,
    )
    env = {"HUTCH_BWRAP": str(older)}
    desk.run("true", flags=BWRAP, env=env).ok()
    assert "0.11" in desk.run("touch", "new", flags=[*BWRAP, "--cow"], env=env).refused()

    deep = desk.root.joinpath(*["," * 200] * 5, "upper")
    assert "paths exceed" in desk.run("true", flags=with_upper(desk, deep)).refused()
    assert "cannot keep" in desk.hutch("explain", "--format", "bwrap", "--cow").refused()


def test_a_thrown_away_overlay_has_its_folders_mode_and_a_warning(desk):
    desk.outside.chmod(0o710)
    result = desk.result("stat", "-c%a", desk.outside, flags=[*BWRAP, "--overlay", desk.outside])
    assert result["stdout"] == "710\n"
    assert any("limit the size of an overlay" in warning for warning in result["warnings"])

"""--hide with *, ? and **."""

import pytest

from support.policy import access

NAMES = ["a.pem", ".b.pem", "ab.pem", "a.txt", "x/a.pem", "x/[id]/a.pem", "x/y/z/deep/a.pem"]


def hidden(desk, *flags, names=NAMES):
    paths = [desk.write(name) for name in names]
    rights = access(desk, *paths, flags=flags)
    return [name for name, some in zip(names, rights, strict=True) if not some]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.pem", NAMES[:3]),
        ("?.pem", NAMES[:1]),
        ("*/a.pem", ["x/a.pem"]),
        ("**/a.pem", [NAMES[0], *NAMES[4:]]),
        ("x/**", NAMES[4:]),
        ("x/[id]/*", ["x/[id]/a.pem"]),
        ("**/y/**/**/a.*", NAMES[6:]),
        ("**/dee?", NAMES[6:]),
        ("~/*/a.t*", ["a.txt"]),
    ],
)
def test_what_a_pattern_hides(desk, pattern, expected):
    assert hidden(desk, "--hide", pattern) == expected


def test_a_file_of_that_very_name_is_no_pattern(desk):
    assert hidden(desk, "--hide", "a*", names=["a*", "ab"]) == ["a*"]


def test_wildcards_in_the_workdirs_own_path_are_plain(desk):
    desk.project = desk.mkdir("what?")
    assert hidden(desk, "--hide", "?.pem") == ["a.pem"]
    assert desk.result("true", flags=["--hide", "absent"])["warnings"] == []


def test_a_rule_that_names_a_match_shows_it(desk):
    assert hidden(desk, "--hide", "*.pem", "--read", "ab.pem") == NAMES[:2]


def test_a_pattern_may_use_the_place_inside(desk):
    desk.write("x/key.pem")
    moved = ["--workdir-at", "/workspace"]
    assert desk.run("cat", "x/key.pem", flags=moved).ok() == desk.secret
    assert desk.run("cat", "x/key.pem", flags=[*moved, "--hide", "/workspace/**/*.pem"]).code == 1


def test_a_pattern_without_a_match_says_so(desk):
    desk.write("x/key.pem")
    [warning] = desk.result("true", flags=["--hide", "*.pem"])["warnings"]
    assert "matches nothing" in warning
    assert "**/" in warning
    assert desk.result("true", flags=["--hide", "**/*.pem"])["warnings"] == []


def test_links_neither_trap_the_search_nor_hide_the_system(desk):
    (desk.project / "circle").symlink_to(".")
    (desk.project / "system.pem").symlink_to("/usr")
    (desk.project / "key.pem").symlink_to("plain")
    assert hidden(desk, "--hide", "**/*.pem", names=["plain", "other"]) == ["plain"]


@pytest.mark.as_user
@pytest.mark.parametrize("mode", [0o000, 0o300, 0o600])
def test_a_shut_folder_is_a_refusal(desk, mode):
    folder = desk.write("x/key.pem").parent
    desk.run("chmod", f"{mode:o}", "x").ok()
    assert "chmod u+" in desk.run("true", flags=["--hide", "**/*.pem"]).refused()
    folder.chmod(0o755)


def test_a_bad_pattern_is_refused(desk):
    assert '".." cannot follow' in desk.run("true", flags=["--hide", "*/../a"]).refused()
    assert "at most 63" in desk.run("true", flags=["--hide", "*/" * 64]).refused()

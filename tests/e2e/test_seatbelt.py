"""The profile for macOS, read by a model of Seatbelt. The walls themselves are in tests/macos."""

import random
import socket

import pytest

from support.policy import access
from support.seatbelt import Profile

pytestmark = pytest.mark.as_user

SCRATCH = "/private/tmp/hutch-XXXXXXXXXXXXXXXX"


def test_default_profile_shows_the_project_and_the_system_alone(desk):
    notes, diary = desk.write(desk.outside / "notes"), desk.write(desk.home / "diary")
    profile = Profile(desk)
    assert profile.rules[0] == ["deny", "default"]
    paths = [desk.project / "new", "/usr/bin/env", f"{SCRATCH}/home/x", "/dev/null"]
    assert profile.access(*paths) == ["rw", "r", "rw", "rw"]
    assert profile.access(notes, diary, desk.home, desk.state, "/dev/tty", "/tmp/x") == [""] * 6
    assert profile.allows("file-read-metadata", desk.home)
    assert not profile.allows("file-read-metadata", diary)
    assert Profile(desk, "--read", notes).access(notes) == ["r"]


def test_programs_run_from_the_system_and_the_project_but_not_from_private_folders(desk):
    profile = Profile(desk, "--read", "/")
    for operation in "process-exec", "file-map-executable":
        assert profile.allows(operation, "/usr/bin/env")
        assert profile.allows(operation, desk.project / "a.out")
        assert not profile.allows(operation, f"{SCRATCH}/home/a.out")
        assert not profile.allows(operation, desk.home / "a.out")
        assert not Profile(desk).allows(operation, desk.outside / "a.out")


def test_apples_tools_get_private_folders_beside_the_users_own(desk):
    profile = Profile(desk)
    assert profile.allows("mach-lookup", "com.apple.bsd.dirhelper")
    for kind in "TC0":
        users = f"/private/var/folders/XX/XXXX/{kind}"
        ours = f"{users}/{SCRATCH.rpartition('/')[2]}"
        assert profile.access(f"{ours}/xcrun_db", f"{users}/xcrun_db", users) == ["rw", "", ""]
        assert profile.allows("file-read-metadata", users)
        assert not profile.allows("file-write-unlink", ours)
        assert not profile.allows("process-exec", f"{ours}/a.out")


@pytest.mark.parametrize("flags", [[], ["--net", "host"]])
def test_no_service_that_acts_outside_can_be_looked_up(desk, flags):
    profile = Profile(desk, *flags)
    assert profile.allows("mach-lookup", "com.apple.system.opendirectoryd.libinfo")
    for name in ["coreservices.launchservicesd", "lsd.mapdb", "SecurityServer", "pasteboard.1"]:
        assert not profile.allows("mach-lookup", f"com.apple.{name}")
    for operation in "lsopen", "appleevent-send", "job-creation", "user-preference-write":
        assert not profile.allows(operation, "")


@pytest.mark.parametrize(
    ("flags", "reached"),
    [
        ([], []),
        (["--allow-host", "example.com"], ["localhost:61128"]),
        (["--host-port", "5432"], ["localhost:61128", "localhost:5432"]),
        (["--net", "host"], ["localhost:61128", "localhost:5432", "example.com:443"]),
    ],
)
def test_network_is_the_proxy_and_the_named_ports(desk, flags, reached):
    profile = Profile(desk, *flags)
    targets = ["localhost:61128", "localhost:5432", "example.com:443"]
    assert [target for target in targets if profile.allows("network-outbound", target)] == reached
    assert not profile.allows("network-outbound", "/private/var/run/docker.sock")


def test_socket_is_reached_only_by_name(desk):
    path = desk.outside / "s"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        assert not Profile(desk, "--read", desk.outside).allows("network-outbound", path)
        assert Profile(desk, "--socket", path).allows("network-outbound", path)


def test_git_hooks_cannot_be_written_linked_or_moved_away(desk):
    desk.host("git", "init", "-q").ok()
    git = desk.project / ".git"
    profile = Profile(desk)
    assert profile.access(git / "hooks/x", git / "config", git / "index") == ["r", "r", "rw"]
    assert not profile.allows("file-link", git / "config")
    assert not profile.allows("file-write-unlink", git)
    assert not profile.allows("file-write-unlink", desk.project)
    assert profile.allows("file-write-unlink", git / "index")
    assert Profile(desk, "--allow-git-config").access(git / "config") == ["rw"]


def test_wide_rules_leave_the_home_and_credentials_hidden(desk):
    key, diary = desk.write(desk.home / ".ssh/id"), desk.write(desk.home / "diary")
    later = desk.home / ".aws/credentials"
    assert Profile(desk, "--read", "/").access(diary, desk.outside, desk.project) == ["", "r", "rw"]
    assert Profile(desk, "--write", desk.home).access(diary, key, later) == ["rw", "", ""]


def test_links_on_the_way_can_be_followed(desk):
    link = desk.root / "link"
    link.symlink_to(desk.outside)
    assert Profile(desk, "--read", link).allows("file-read-metadata", link)
    assert not Profile(desk, "--read", desk.outside).allows("file-read-metadata", link)


def test_random_rules_mean_what_they_do_on_linux(desk):
    chance = random.Random(8)
    names = ["a", "a/b", "a/b/c", "a/bb", "a b"]
    folders = [top / name for top in (desk.project, desk.outside, desk.home) for name in names]
    files = [desk.write(folder / "file") for folder in folders]
    for _ in range(12):
        places = chance.sample(folders + files, 7)
        flags = [w for at in places for w in (chance.choice(["--read", "--write", "--hide"]), at)]
        assert Profile(desk, *flags).access(*files) == access(desk, *files, flags=flags), flags


def test_no_name_becomes_a_rule_or_a_shell_word(desk):
    chance = random.Random(8)
    pieces = ['"', "'", "\\", "\n", "(allow default)", '"))', ";", "$(touch hit)", "\udcff", " -D "]
    names = {"x" + "".join(chance.choices(pieces, k=5)) for _ in range(30)}
    odd = [desk.mkdir(desk.outside / name) for name in names]
    plain = [desk.mkdir(desk.outside / f"x{number}") for number in range(len(odd))]
    profiles = [Profile(desk, *(w for at in some for w in ("--read", at))) for some in (odd, plain)]
    assert profiles[0].text == profiles[1].text
    assert profiles[0].access(*odd, *plain) == ["r"] * len(odd) + [""] * len(plain)
    assert not (desk.project / "hit").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ["--cow"],
        ["--tmpfs", "/x"],
        ["--workdir-at", "/x"],
        ["--publish", "80"],
        ["--allow-nesting"],
    ],
)
def test_what_seatbelt_cannot_hold_is_refused(desk, flags):
    done = desk.hutch("explain", "--format", "seatbelt", *flags)
    assert (done.code, done.stdout) == (125, b"")
    assert flags[0].encode() in done.stderr

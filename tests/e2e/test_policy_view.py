"""The default view: what is there without a flag, and what stays out even with one."""

import os
import socket

import pytest

from support import PYTHON, need
from support.policy import access, entries, environment, plan, verdict
from support.sight import sight

CREDENTIALS = [
    ".ssh/id_test",
    ".aws/credentials",
    ".gnupg/key",
    ".kube/config",
    ".netrc",
    ".git-credentials",
    ".config/git/credentials",
    ".config/gh/hosts.yml",
    ".local/share/keyrings/login.keyring",
    ".docker/config.json",
    ".cargo/credentials.toml",
]


def test_workdir_is_writable_system_read_only_and_the_rest_absent(desk):
    paths = [desk.write("own"), "/usr", "/bin/sh", desk.write(desk.outside / "other")]
    assert access(desk, *paths, "/") == ["rw", "r", "r", "", "r"]
    assert access(desk, paths[-1], flags=["--read", desk.outside]) == ["r"]


def test_etc_has_what_programs_need_and_no_secrets(desk):
    needed = ["alternatives", "ld.so.cache", "ssl/certs", "localtime", "fonts", "os-release"]
    needed = [name for name in needed if os.path.exists(f"/etc/{name}")]
    never = ["shadow", "gshadow", "sudoers", "sudoers.d", "machine-id", "ssl/private", "ssh"]
    source = "answer = [name for name in names if os.path.exists(f'/etc/{name}')]"
    assert needed
    assert desk.ask(source, {"names": needed + never}) == needed


@pytest.mark.as_root
def test_what_tex_and_chromium_keep_outside_usr_is_shown_and_its_neighbours_are_not(desk):
    need("unshare")
    etc, lib = desk.outside / "etc", desk.outside / "lib"
    for path in etc / "chromium.d", etc / "chromium", lib / "texmf", lib / "private":
        desk.write(path / "file", f"{path.name}\n")
    script = """
        mount --bind "$1" /etc; mount --bind "$2" /var/lib; shift 2
        "$@" sh -c 'cat /etc/*/file /var/lib/*/file; touch /var/lib/texmf/new || echo read-only'
    """
    host = ["unshare", "--mount", "sh", "-ec", script, "-", etc, lib]
    assert desk.host(*host, *desk.confined()).ok().split() == ["chromium.d", "texmf", "read-only"]
    assert set(desk.host(*host).ok().split()) == {"chromium", "chromium.d", "private", "texmf"}


@pytest.mark.as_root
@pytest.mark.native
def test_the_certificates_that_the_systems_pip_and_npm_settings_name_are_shown(desk):
    need("unshare", "openssl")
    etc = desk.outside / "etc"
    desk.write(etc / "pip.conf", "[global]\r\ntimeout = 9\r\ncert = /etc/pip.pem\r\n")
    desk.write(etc / "npmrc", 'cafile="/etc/npm.pem"\n')
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=ours"]
    desk.host(*command, "-keyout", etc / "key.pem", "-out", etc / "pip.pem").ok()
    npm = desk.write(etc / "npm.pem")

    def inside(script, *flags):
        host = ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc; "$@"', etc]
        return desk.host(*host, *desk.confined("sh", "-c", script, flags=flags)).ok()

    assert inside("cd /etc; echo *.pem") == "npm.pem pip.pem\n"
    npm.chmod(0o600)
    assert inside("cd /etc; echo *.pem") == "pip.pem\n"
    bundle = inside('cat "$PIP_CERT"', "--allow-http", "GET allowed.test")
    assert (etc / "pip.pem").read_text() in bundle


def test_accounts_and_hosts_are_generated(desk, user):
    answer = desk.ask("""
        import grp, pwd, socket
        answer = {
            "uids": sorted(entry.pw_uid for entry in pwd.getpwall()),
            "home": pwd.getpwuid(os.getuid()).pw_dir,
            "group": grp.getgrgid(os.getgid()).gr_gid,
            "addresses": [socket.gethostbyname(n) for n in ("localhost", socket.gethostname())],
        }
    """)
    assert answer == {
        "uids": sorted({0, user.uid, 65534}),
        "home": str(desk.home),
        "group": user.gid,
        "addresses": ["127.0.0.1"] * 2,
    }


def test_home_and_tmp_are_private_and_writable(desk):
    desk.write(desk.home / "notes")
    script = 'ls -A ~ /tmp; touch ~/new /tmp/new; echo "$HOME"'
    assert desk.sh(script).ok().split() == ["/tmp:", f"{desk.home}:", "project", str(desk.home)]
    assert "new" not in desk.sh("ls -A ~ /tmp").ok().split()
    assert not (desk.home / "new").exists()


def test_a_home_behind_a_link_keeps_its_name(desk):
    (desk.root / "alias").symlink_to("home")
    env = {"HOME": str(desk.root / "alias")}
    assert desk.sh('touch ~/new; echo "$HOME"', env=env).ok() == f"{desk.root}/alias\n"
    assert not (desk.home / "new").exists()


@pytest.mark.parametrize("home", ["/", "/usr/sbin", "/dev/null", "/nonexistent"])
def test_a_system_accounts_home_still_gives_a_writable_one(desk, home):
    assert desk.sh("touch ~/new; ls ~", env={"HOME": home}).ok() == "new\n"


@pytest.mark.parametrize("start", ["/", "/tmp", "home", "above", "credentials"])
def test_a_broad_folder_is_not_exposed_by_starting_in_it(desk, start):
    secret = desk.write(desk.home / ".ssh" / "key")
    cwd = {"home": desk.home, "above": desk.root, "credentials": secret.parent}.get(start, start)
    done = desk.sh('pwd; ls -A . ; test ! -e "$1"', secret, cwd=cwd)
    assert done.ok() == "/run/no-workdir\n"
    [line] = done.err.splitlines()
    assert str(cwd) in line
    assert "--workdir" in line


@pytest.mark.as_user
@pytest.mark.parametrize(
    "verb", [["run", "true"], ["mcp"], ["create", "w"], ["serve"]], ids=" ".join
)
def test_a_relative_workdir_may_not_be_the_home_or_above_it(desk, verb):
    (desk.project / "link").symlink_to(desk.home)
    for cwd, path in (desk.home, "."), ("", "../.."), ("", "link"), ("", f"{desk.home}/."):
        said = desk.hutch(verb[0], "--workdir", path, *verb[1:], cwd=cwd).refused()
        assert f"in full: --workdir {desk.root}" in said


def test_the_home_can_be_asked_for(desk):
    notes, key = desk.write(desk.home / "notes"), desk.write(desk.home / ".ssh" / "key")
    assert access(desk, notes, key, flags=["--workdir", "~"], cwd=desk.home) == ["rw", ""]
    done = desk.sh("pwd; cat notes", flags=["--read", "."], cwd=desk.home)
    assert (done.ok(), done.err) == (f"{desk.home}\n{desk.secret}", "")


@pytest.mark.parametrize("rule", ["--read", "--write"])
def test_credentials_stay_hidden_under_a_rule_for_the_home(desk, rule):
    paths = [desk.write(desk.home / name) for name in [*CREDENTIALS, ".config/other"]]
    allowed = "r" if rule == "--read" else "rw"
    assert access(desk, *paths, flags=[rule, "~"]) == [""] * len(CREDENTIALS) + [allowed]


def test_credentials_show_when_named_exactly(desk):
    names = [".ssh/known_hosts", ".ssh/id_test", ".aws/credentials", ".netrc"]
    paths = [desk.write(desk.home / name, mode=0o600) for name in names]
    flags = ["--read", "~", "--read", paths[0], "--read", "~/.aws", "--read", "~/.netrc"]
    assert access(desk, *paths, flags=flags) == ["r", "", "r", "r"]


def test_credentials_are_hidden_at_every_place_that_shows_them(desk):
    desk.write(desk.home / ".ssh/key")
    desk.write(desk.home / "notes")
    paths = [desk.home / ".ssh/key", "/h/.ssh/key", desk.home / "notes", "/h/notes"]
    flags = ["--read", desk.root, "--mount", desk.home, "/h"]
    assert access(desk, *paths, flags=flags) == ["", "", "r", "r"]


def test_credentials_are_hidden_where_a_link_or_variable_leads(desk):
    paths = [desk.write(name) for name in ("ssh/key", "xdg/gh/hosts.yml", "cluster", "other")]
    (desk.home / ".ssh").symlink_to(desk.project / "ssh")
    env = {"XDG_CONFIG_HOME": str(desk.project / "xdg"), "KUBECONFIG": f"/dev/null:{paths[2]}"}
    assert access(desk, *paths, "/dev/null", env=env) == ["", "", "", "rw", "rw"]


def test_a_credential_path_that_a_command_creates_is_reported(desk):
    flags = ["--write", "~"]
    assert desk.result("mkdir", desk.home / "other", flags=flags)["warnings"] == []
    [warning] = desk.result("mkdir", desk.home / ".ssh", flags=flags)["warnings"]
    assert str(desk.home / ".ssh") in warning


def test_runtime_sockets_are_out_of_reach_unless_named(desk):
    runtime = desk.mkdir(desk.outside / "run")
    paths = [runtime / "bus", desk.outside / "agent"]
    for path in paths:
        server = desk.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(str(path))
        server.listen()
    source = """
        import socket
        answer = [attempt(socket.socket(socket.AF_UNIX).connect, path) == "ok" for path in paths]
    """
    env = {"XDG_RUNTIME_DIR": str(runtime), "SSH_AUTH_SOCK": str(paths[1])}
    # With nesting, Landlock does not stand behind the hiding.
    flags = ["--read", desk.outside, "--allow-nesting"]
    assert desk.ask(source, {"paths": paths}, flags=flags, env=env) == [False, False]
    flags += ["--socket", paths[0], "--read", paths[1]]
    assert desk.ask(source, {"paths": paths}, flags=flags, env=env) == [True, True]


def test_no_sandbox_sees_the_state_folder(desk):
    paths = [desk.write(desk.state / "record"), desk.write(desk.outside / "other")]
    assert access(desk, *paths, flags=["--write", desk.root]) == ["", "rw"]
    assert "state folder" in desk.run("true", flags=["--read", paths[0]]).refused()
    assert verdict(desk, paths[0])["fix"] is None


@pytest.mark.parametrize("more", [[], ["--workdir-at", "/no-such-top/project"]])
def test_reading_the_root_keeps_what_is_private(desk, more):
    other, notes = desk.write(desk.outside / "other"), desk.write(desk.home / "notes")
    flags = ["--read", "/", *more]
    paths = [other, notes, ".", desk.home, "/dev/null", "/etc/shadow", "/etc/machine-id"]
    assert access(desk, *paths, flags=flags) == ["r", "", "rw", "rw", "rw", "", ""]
    source = """
        answer = [os.listdir("/tmp"), os.path.exists("/run/lock"), os.path.exists("/dev/kmsg"),
                  os.readlink("/proc/self") == str(os.getpid())]
    """
    assert desk.ask(source, flags=flags) == [[], False, False, True]


def test_reading_the_root_reaches_a_workdir_in_a_private_folder(desk):
    desk.root.chmod(0o700)
    paths = [desk.write("own"), desk.write(desk.outside / "other")]
    assert access(desk, *paths, flags=["--read", "/"]) == ["rw", "r"]


def test_the_hosts_proc_cannot_be_shown(desk):
    assert "/proc" in desk.run("true", flags=["--mount", "/proc", "/p"]).refused()
    found = entries(desk, "--mount", "/", "/host", under="/host")
    assert [found[f"/host/{name}"] for name in ("proc", "dev", "run")] == ["hide"] * 3


def test_sys_is_opt_in_and_read_only(desk):
    assert access(desk, "/sys/kernel") == [""]
    assert access(desk, "/sys/devices", flags=["--sys"]) == ["r"]


def test_python_names_the_interpreter(desk):
    desk.host(PYTHON, "-m", "venv", "--without-pip", desk.outside / "venv").ok()
    flags = ["--python", desk.outside / "venv/bin/python"]
    command = ["python3", "-c", "import sys; print(sys.prefix)"]
    assert desk.run(*command, flags=flags).ok() == f"{desk.outside}/venv\n"
    assert desk.run(*command).ok() == "/usr\n"

    desk.write("tools/pypy", "#!/bin/sh\necho chosen\n", 0o755)
    assert desk.run("python3", flags=["--python", "tools/pypy"]).ok() == "chosen\n"
    assert "--python" in desk.run("true", flags=["--python", "absent"]).refused()


def test_a_default_launch_changes_nothing_and_warns_of_nothing(desk):
    before = desk.everything()
    assert plan(desk)["warnings"] == []
    assert environment(desk)["HOME"] == str(desk.home)
    assert desk.everything() == before


def test_the_logins_of_agent_clients_are_hidden_when_the_home_is_shown(desk):
    names = [".claude/.credentials.json", ".codex/auth.json", ".codex/notes"]
    files = [desk.write(desk.home / name) for name in names]
    assert sight(desk, *files, flags=["--read", desk.home]) == ["none", "none", "read"]

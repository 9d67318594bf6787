"""Started by real root, as in most containers."""

import os
import stat
from textwrap import dedent

import pytest

from support import descendants, status_of
from support.kernel import after_mounting, in_container, with_listener

pytestmark = pytest.mark.as_root

STRANGER = 43210


@pytest.mark.parametrize("mode", [0o600, 0o060], ids=["owner", "group"])
def test_root_only_files_of_the_system_stay_unreadable(desk, mode):
    desk.write(desk.outside / "private", mode=mode)
    desk.write(desk.outside / "public", "public")
    system = after_mounting(f"mount --bind {desk.outside} /usr/local")
    command = ["cat", "/usr/local/public", "/usr/local/private"]
    assert desk.host(*system, *desk.confined(*command), extra_groups=[0]).out == "public"
    assert desk.host(*system, *command).ok() == "public" + desk.secret


def test_commands_are_root_inside_and_unprivileged_on_the_host(desk):
    # The shell prints it, so `id` has been reaped by then and the shell is the last process.
    job = desk.launch("sh", "-c", "echo $(id -u); read line", extra_groups=[0, 42])
    assert job.read_line() == "0"
    shell = status_of(descendants(job.pid)[-1])
    assert shell["Name"] == "sh"
    assert not {"0", "42"} & {n for field in ("Uid", "Gid", "Groups") for n in shell[field].split()}


@pytest.mark.parametrize("owner", [0, STRANGER])
def test_a_private_workdir_is_writable_and_keeps_its_owner(desk, owner):
    old = desk.write("old", "old\n", mode=0o600)
    desk.project.chmod(0o700)
    desk.home.chmod(0o700)
    for path in desk.project, old:
        os.chown(path, owner, owner)
    desk.sh("echo more >> old; mkdir sub; cp old sub/new").ok()
    assert desk.read("sub/new") == "old\nmore\n"
    assert {(p.stat().st_uid, p.stat().st_gid) for p in desk.project.rglob("*")} == {(owner, owner)}


def test_roots_own_private_file_is_readable_when_named(desk):
    path = desk.write(desk.outside / "private", mode=0o600)
    desk.outside.chmod(0o700)
    assert desk.run("cat", path, flags=["--read", path]).ok() == desk.secret


def test_changing_owners_seems_to_work_and_gives_nothing_away(desk):
    desk.sh(
        "touch file; chown 1234:1234 file; cp -a /etc/passwd copy; install -o 1 file other"
    ).ok()
    assert {path.stat().st_uid for path in desk.project.iterdir()} == {0}


def test_no_setuid_program_can_be_left_for_the_host(desk):
    source = """
        for name in "abc":
            write(name)
        attempt(os.chmod, "a", 0o4700)
        attempt(os.fchmod, os.open("b", os.O_RDONLY), 0o4710)
        attempt(lambda: os.chmod("c", 0o4700, dir_fd=os.open(".", os.O_RDONLY)))
        attempt(os.open, "d", os.O_CREAT, 0o4700)
        attempt(os.mknod, "e", 0o104700)
        answer = sum(bool(os.stat(name).st_mode & 0o6000) for name in os.listdir())
    """
    desk.ask(source)
    assert not [path for path in desk.project.iterdir() if path.stat().st_mode & 0o6000]
    assert desk.ask(source, confined=False, cwd=desk.outside) == 5


SETGID_ATTEMPTS = """
    for name in "abcde":
        write(name)
    os.symlink("d", "link")
    answer = [
        attempt(os.chmod, "a", 0o2750),
        attempt(os.fchmod, os.open("b", os.O_RDONLY), 0o2750),
        attempt(lambda: os.chmod("c", 0o2750, dir_fd=os.open(".", os.O_RDONLY))),
        attempt(os.chmod, "link", 0o2750),
        attempt(os.chmod, f"/proc/self/fd/{os.open('e', os.O_PATH)}", 0o2750),
        attempt(os.open, "f", os.O_CREAT, 0o2750),
        attempt(os.mknod, "g", 0o102750),
    ]
"""


def setgid_names(folder):
    return sorted(path.name for path in folder.iterdir() if path.lstat().st_mode & stat.S_ISGID)


@pytest.mark.parametrize("backend", ["native", "bwrap", "landlock"])
def test_no_setgid_program_can_be_left_for_the_host(desk, backend):
    desk.backend = backend
    assert desk.ask(SETGID_ATTEMPTS) == ["ok"] * 5 + ["EPERM"] * 2
    assert {stat.S_IMODE((desk.project / name).stat().st_mode) for name in "abcde"} == {0o750}
    assert setgid_names(desk.project) == []
    desk.ask(SETGID_ATTEMPTS, confined=False, cwd=desk.outside)
    assert setgid_names(desk.outside) == list("abcdefg")


def test_setgid_is_refused_where_the_init_can_have_no_listener(desk):
    argv = desk.confined(*desk.probe(f"{dedent(SETGID_ATTEMPTS)}\nprint(*set(answer))"))
    assert desk.host(*with_listener(), *argv).ok() == "EPERM\n"
    assert setgid_names(desk.project) == []


def test_a_command_cannot_take_the_inits_place_as_listener(desk):
    assert "Errno 16" in desk.run(*with_listener(), "true").err
    desk.run(*with_listener(), "true", flags=["--allow-nesting"]).ok()


def test_setgid_folders_work(desk):
    desk.sh("""
        mkdir plain closed
        chmod g+s plain
        chmod 0 closed && chmod 2700 "$PWD/closed"
        mkdir plain/inherits && chmod -R o-rx plain
        cp -a plain copied
        mkdir unpacked && tar c plain | tar xp -C unpacked
        git init -q --shared=group shared
    """).ok()
    for name in ("plain/inherits", "closed", "copied/inherits", "unpacked/plain", "shared/.git"):
        assert (desk.project / name).stat().st_mode & stat.S_ISGID, name


def test_a_program_swapped_in_for_a_folder_gets_no_setgid_bit(desk):
    source = """
        import threading
        os.mkdir("name")
        write("other")
        done = threading.Event()
        def swap():
            for _ in range(200000):
                if done.is_set():
                    break
                libc("renameat2", -100, b"name", -100, b"other", 2)
        threading.Thread(target=swap).start()
        answer = list({attempt(os.chmod, "name", 0o2755) for _ in range(100)})
        done.set()
    """
    assert desk.ask(source) == ["ok"]
    assert not [name for name in setgid_names(desk.project) if (desk.project / name).is_file()]


def test_a_setgid_chmod_reaches_only_what_a_plain_one_does(desk):
    desk.mkdir("kept")
    source = """
        def both(path):
            return [attempt(os.chmod, path, mode) for mode in (0o755, 0o2755)]
        answer = [both(path) for path in ("kept", "/usr", "missing", "", outside)]
        answer.append("ok" in [attempt(os.chmod, f"/dev/fd/{n}/.", 0o2755) for n in range(20)])
    """
    *pairs, reaches_init = desk.ask(source, {"outside": desk.outside}, flags=["--read", "kept"])
    assert pairs == [["EROFS"] * 2] * 2 + [["ENOENT"] * 2] * 3
    assert not reaches_init


def test_no_device_node_can_be_made(desk):
    source = "answer = attempt(os.mknod, 'null', kind, os.stat('/dev/null').st_rdev)"
    assert desk.ask(source, {"kind": stat.S_IFCHR | 0o600}) != "ok"


@pytest.mark.parametrize(
    "mount",
    [
        "mount -t ramfs none .",
        "mount -t overlay -o lowerdir=$1/lower,upperdir=$1/upper,workdir=$1/work none .",
    ],
    ids=["ramfs", "overlay"],
)
def test_a_workdir_that_may_not_be_idmapped_works(desk, mount):
    for name in "lower", "upper", "work":
        desk.mkdir(desk.outside / name)
    prefix = after_mounting(mount.replace("$1", str(desk.outside)))
    command = desk.confined("sh", "-c", "echo made > file; cat file", flags=["--json"])
    result = desk.host(*prefix, *command).json
    assert result["stdout"] == "made\n", result
    # Newer kernels can idmap an overlay. None can a ramfs, which has to be reported.
    assert result["warnings"] or "overlay" in mount


def test_the_kernels_settings_are_read_only_even_where_commands_keep_uid_0(desk):
    source = "print(json.dumps([os.access(f'/proc/{name}', os.W_OK) for name in names]))"
    probe = desk.probe(source, {"names": ["sys/kernel/core_pattern", "sysrq-trigger", "self/comm"]})
    done = desk.host(*after_mounting("mount -t ramfs none ."), *desk.confined(*probe))
    assert done.json == [False, False, True]


@pytest.mark.parametrize(
    "flags", [[], ["--allow-nesting"], ["--backend", "bwrap"], ["--backend", "landlock"]], ids=str
)
def test_root_is_still_root_where_a_user_namespace_shows_it_as_a_user(desk, flags):
    disguise = in_container("--uid", "1000", "--gid", "1000")
    source = """
        open("file", "w").close()
        setting = attempt(lambda: os.close(os.open("/proc/sys/vm/swappiness", os.O_WRONLY)))
        print(json.dumps([setting, attempt(os.chmod, "file", 0o4755)]))
    """
    probe = desk.probe(source, {})
    setting, setuid = desk.host(*disguise, *desk.confined(*probe, flags=flags)).json
    assert setting in ("EROFS", "EACCES")
    assert setuid == "EPERM"
    assert desk.host(*disguise, *probe).json == ["ok", "ok"]


def test_a_user_is_not_taken_for_root_where_proc_is_read_only(desk):
    user = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
    os.chmod(desk.project, 0o777)
    host = after_mounting("mount -t proc -o ro proc /proc")
    command = desk.confined(
        "sh", "-c", ": > file; chmod 4755 file", flags=["--backend", "landlock"]
    )
    desk.host(*host, *user, *command).ok()


def test_root_of_a_rootless_container_can_run(desk):
    command = desk.confined("sh", "-c", "id -u > file")
    desk.host(*in_container("--cap-add", "ALL"), *command).ok()
    assert desk.read("file") == "0\n"

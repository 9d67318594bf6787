"""What a command can read and write under the default policy."""

import fcntl
import os
from pathlib import Path

import pytest

from support import scratch_folder

READ = "answer = read(path) if attempt(read, path) == 'ok' else None"

CHANGES = {
    "overwrite": "write(f'{folder}/old')",
    "create": "write(f'{folder}/new')",
    "truncate": "os.truncate(f'{folder}/old', 0)",
    "remove": "os.unlink(f'{folder}/old')",
    "rename": "os.rename(f'{folder}/old', f'{folder}/moved')",
    "mkdir": "os.mkdir(f'{folder}/sub')",
    "symlink": "os.symlink('old', f'{folder}/link')",
}
ATTRIBUTE_CHANGES = {
    "chmod": "os.chmod(f'{folder}/old', 0o777)",
    "touch": "os.utime(f'{folder}/old', (1, 1))",
}


def state_of(folder):
    entries = ((path, path.lstat()) for path in folder.rglob("*"))
    return {path: (info.st_mode, info.st_size, info.st_mtime_ns) for path, info in entries}


@pytest.mark.parametrize("name", ["home/diary", "home/.ssh/id_test", "home/other/a", "outside/a"])
def test_files_outside_the_project_cannot_be_read(desk, name):
    path = desk.write(desk.root / name)
    assert desk.ask(READ, {"path": path}) is None
    assert desk.ask(READ, {"path": path}, flags=["--read", path]) == desk.secret


def test_no_detour_leads_out_of_the_project(desk):
    target = desk.write(desk.outside / "notes")
    (desk.project / "absolute").symlink_to(target)
    (desk.project / "relative").symlink_to("../../outside")
    paths = ["absolute", "relative/notes", "../../outside/notes", f"/proc/self/root{target}"]
    source = "answer = [attempt(read, path) == 'ok' for path in paths]"
    assert not any(desk.ask(source, {"paths": paths}))
    assert all(desk.ask(source, {"paths": paths}, flags=["--read", desk.outside]))


@pytest.mark.parametrize("rule", [None, "--read", "--write"])
@pytest.mark.parametrize("changes", [CHANGES, ATTRIBUTE_CHANGES], ids=["content", "attributes"])
def test_only_a_write_rule_lets_changes_out(desk, changes, rule):
    folders = {name: desk.write(desk.outside / name / "old").parent for name in changes}
    before = {name: state_of(folder) for name, folder in folders.items()}
    (desk.project / "door").symlink_to(desk.outside)
    source = "answer = [attempt(exec, c, globals(), {'folder': f'door/{n}'}) for n, c in changes]"
    desk.ask(source, {"changes": list(changes.items())}, flags=[rule, desk.outside] if rule else [])
    changed = {name for name, folder in folders.items() if state_of(folder) != before[name]}
    assert changed == (set(changes) if rule == "--write" else set())


def test_a_hard_link_does_not_make_a_read_only_file_writable(desk):
    values = {"path": desk.write(desk.outside / "notes")}
    source = "answer = attempt(os.link, path, 'alias')"
    assert desk.ask(source, values, flags=["--read", desk.outside]) != "ok"
    assert desk.ask(source, values, confined=False) == "ok"


def test_the_home_is_private_and_starts_empty_each_time(desk):
    profile = desk.write(desk.home / ".profile")
    script = "test ! -e ~/.profile; echo changed > ~/.profile; cat ~/.profile"
    assert [desk.sh(script).ok() for _ in range(2)] == ["changed\n"] * 2
    assert profile.read_text() == desk.secret


@pytest.mark.parametrize("shared", ["/tmp", "/dev/shm"])
def test_shared_scratch_space_is_private(desk, shared):
    folder = desk.cleanup.enter_context(scratch_folder(shared))
    folder.chmod(0o777)
    desk.write(folder / "old")
    script = 'cat "$1/old" || true; mkdir -p "$1" && touch "$1/new" || true'
    assert desk.sh(script, folder).ok() == ""
    assert not (folder / "new").exists()
    assert desk.sh(script, folder, flags=["--write", folder]).ok() == desk.secret
    assert (folder / "new").exists()


def test_only_the_project_and_private_folders_are_writable(desk):
    source = """
        points = [line.split()[4] for line in read("/proc/self/mountinfo").splitlines()]
        folders = [point for point in points if os.path.isdir(point)]
        answer = [path for path in folders if not os.statvfs(path).f_flag & os.ST_RDONLY]
    """
    private = {"/tmp", "/var/tmp", "/dev/shm", "/dev/pts", "/dev/mqueue", "/proc", str(desk.home)}
    private |= {"/"} if desk.image_flags else set()
    assert set(desk.ask(source)) - private == {str(desk.project)}


def test_the_root_holds_nothing_of_the_hosts_but_the_system(desk):
    absent = ["/boot", "/sys/kernel", "/var/log", "/var/lib/dpkg", "/etc/shadow", "/etc/machine-id"]
    source = "answer = [path for path in paths if os.path.exists(path)], attempt(os.mkdir, '/new')"
    making = "ok" if desk.image_flags else "EROFS"
    assert desk.ask(source, {"paths": [*absent, "/usr/bin"]}) == [["/usr/bin"], making]


def test_mounts_honour_no_setuid_bit_and_no_device(desk):
    source = "answer = [os.statvfs(path).f_flag for path in ('.', '/usr', '/tmp', '/dev/shm')]"
    wanted = os.ST_NOSUID | os.ST_NODEV
    assert [flags & wanted for flags in desk.ask(source)] == [wanted] * 4


def test_the_dangerous_parts_of_proc_are_read_only(desk):
    parts = ["sys", "sys/kernel/core_pattern", "sysrq-trigger", "irq", "bus", "self/comm"]
    source = """
        paths = [f"/proc/{part}" for part in parts if os.path.exists(f"/proc/{part}")]
        answer = [path for path in paths if os.access(path, os.W_OK)]
    """
    assert desk.ask(source, {"parts": parts}) == ["/proc/self/comm"]


def test_dev_holds_only_harmless_devices(desk):
    desk.host_terminal("cat")
    script = "find /dev ! -type l -exec stat -c '%A %n' {} + | sed -n 's/^[bc][^ ]* //p'"
    names = ["null", "zero", "full", "random", "urandom", "tty", "pts/ptmx"]
    assert set(desk.sh(script).ok().split()) == {f"/dev/{name}" for name in names}


@pytest.mark.as_root
def test_root_cannot_change_the_hosts_device_nodes(desk):
    # The same mode again, so that even a failing test changes nothing.
    source = "answer = attempt(os.chmod, '/dev/full', os.stat('/dev/full').st_mode)"
    assert desk.ask(source) != "ok"


def test_no_descriptor_is_inherited(desk):
    with desk.write(desk.outside / "notes").open() as low:
        high = fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, 900)
        desk.cleanup.callback(os.close, high)
        source = "answer = [fd for fd in range(3, 1024) if attempt(os.fstat, fd) == 'ok']"
        passed = [low.fileno(), high]
        assert desk.ask(source, pass_fds=passed) == []
        assert desk.ask(source, pass_fds=passed, confined=False) == passed


def test_a_file_given_as_input_can_only_be_read(desk):
    path = desk.write(desk.outside / "input")
    before = state_of(desk.outside)
    source = """
        answer = os.read(0, 100).decode()
        attempt(write, "/proc/self/fd/0")
        attempt(os.fchmod, 0, 0o666)
        attempt(os.utime, 0, (1, 1))
    """
    with path.open() as file:
        assert desk.ask(source, stdin=file) == desk.secret
        assert state_of(desk.outside) == before
        desk.ask(source, stdin=file, confined=False)
        assert state_of(desk.outside) != before


def test_a_pipe_given_as_input_cannot_be_written_to(desk):
    """Whoever reads that pipe next would take the words for its own input: a shell, say."""
    command = ["sh", "-c", "echo planted > /proc/self/fd/0"]
    pipeline = ["sh", "-c", 'true | { "$@"; cat; }', "sh"]
    assert desk.host(*pipeline, *desk.confined(*command)).out == ""
    assert desk.host(*pipeline, *command).out == "planted\n"


def test_a_folder_given_as_input_opens_no_door(desk):
    desk.write(desk.outside / "notes")
    folder = os.open(desk.outside, os.O_RDONLY)
    desk.cleanup.callback(os.close, folder)
    command = ["cat", "/proc/self/fd/0/notes"]
    assert desk.secret not in desk.run(*command, stdin=folder).out
    assert desk.host(*command, stdin=folder).ok() == desk.secret


def test_a_log_given_as_output_can_only_be_added_to(desk):
    log = desk.write(desk.outside / "log")
    script = "cat /proc/self/fd/1 >&2 & : > /proc/self/fd/1; echo more"
    with log.open("a") as file:
        done = desk.sh(script, stdout=file)
    assert desk.secret not in done.err
    assert log.read_text().startswith(desk.secret)


def test_a_credential_in_the_environment_is_nowhere_inside(desk):
    source = """
        own = [os.getpid(), os.getppid()]
        paths = [f"/proc/{pid}/{name}" for pid in own for name in ("environ", "cmdline")]
        answer = "".join(read(path) for path in paths if attempt(read, path) == "ok")
    """
    env = {"EXAMPLE_API_TOKEN": desk.secret}
    assert desk.secret not in desk.ask(source, env=env)
    assert desk.secret in desk.ask(source, env=env, flags=["--env", "EXAMPLE_API_TOKEN"])


@pytest.mark.parametrize(
    "change",
    [
        "echo >> .git/config",
        "cp .git/config copy && mv -f copy .git/config",
        "echo > .git/hooks/post-merge",
        "chmod +x .git/hooks/pre-push",
        "rm .git/hooks/pre-push",
        "mv .git/hooks .git/old-hooks",
    ],
)
def test_what_git_would_run_on_the_host_cannot_be_changed(desk, change):
    desk.host("git", "init", "-q", "--template=").ok()
    desk.write(".git/hooks/pre-push")
    before = state_of(desk.project / ".git")
    assert desk.sh(change).code != 125
    assert state_of(desk.project / ".git") == before
    desk.sh(change, flags=["--allow-git-config"]).ok()


def test_the_git_folder_cannot_be_moved_aside(desk):
    desk.host("git", "init", "-q").ok()
    desk.mkdir("plain")
    source = "answer = [attempt(os.rename, name, name + '2') == 'ok' for name in ('.git', 'plain')]"
    assert desk.ask(source) == [False, True]


def test_a_run_mounts_nothing_on_the_host(desk):
    job = desk.launch("sh", "-c", "echo ready; read line")
    job.read_line()
    assert str(desk.root) not in Path("/proc/self/mountinfo").read_text()

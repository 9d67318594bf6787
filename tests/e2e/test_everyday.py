"""Ordinary work, which must simply succeed under the default policy."""

import contextlib
import grp
import io
import os
import pwd
import struct
import tarfile

import pytest

from support import PYTHON, need

# Scripts whose output inside must be what it is on the host.
AS_ON_THE_HOST = {
    "awk, a link through /etc/alternatives": "seq 10 | awk '{ sum += $1 } END { print sum }'",
    "process substitution": "diff <(echo a) <(echo a) && echo same > >(cat) && wait $!",
    "streams by name": "echo one | cat /dev/stdin | cat /dev/fd/0 > /dev/stdout",
    "a long here-document": 'wc -c <<< "$(seq 100000)"',
    "mktemp": 'file=$(mktemp) && echo kept > "$file" && cat "$file" && rm "$file"',
    "/tmp by name": 'file=$(mktemp -p /tmp) && rm "$file"',
    "a temporary program": 'file=$(mktemp) && cp /bin/echo "$file" && chmod +x "$file" '
    '&& (exec -a echo "$file" ran) && rm "$file"',
    "a cache in the home": "mkdir -p ~/.cache/a && echo warm > ~/.cache/a/b && cat ~/.cache/a/b",
    "the local time": "date -d @86400 '+%F %T %z'",
    "another time zone": "TZ=America/St_Johns date -d @86400 '+%T %Z'",
    "UTF-8": "printf 'größe' | wc -m",
    "the number of processors": "nproc; getconf _NPROCESSORS_ONLN",
    "the system's name": ". /etc/os-release; echo $ID; uname -sm",
    "localhost": "getent ahostsv4 localhost | cut -d' ' -f1 | sort -u",
    "its own host name": 'getent hosts "$(uname -n)" > /dev/null || test -z "$INSIDE"',
    "a named pipe": "mkfifo pipe; echo through > pipe & cat pipe; rm pipe",
    "a file lock": "flock lock echo locked",
    "nice and timeout": "nice -n 3 timeout 60 echo polite",
    "a closed pipe": "(yes || true) | head -n 1",
    "a new session": "setsid -w echo detached",
    "disk space": "df . > /dev/null && du -s . > /dev/null",
    "the umask": "umask",
    "a compressed archive": "seq 5 > f && tar czf f.tgz f && tar xzOf f.tgz",
}

# The same for Python, as a file so that worker processes can import it.
PYTHON_AS_ON_THE_HOST = {
    "certificates": "import ssl; print(ssl.create_default_context().cert_store_stats())",
    "sqlite with a write-ahead log": """
        import sqlite3, tempfile
        with tempfile.TemporaryDirectory(dir=".") as folder:
            db = sqlite3.connect(f"{folder}/db")
            print(db.execute("pragma journal_mode=wal").fetchall())
            db.execute("create table t (n)")
    """,
    "a pool of processes": """
        import multiprocessing
        if __name__ == "__main__":
            with multiprocessing.Pool(2) as pool:
                print(pool.map(abs, [-1, -2, -3]))
    """,
    "an event loop with threads and children": """
        import asyncio
        async def main():
            child = await asyncio.create_subprocess_exec("true")
            print(await asyncio.to_thread(sum, [1, 2]), await child.wait())
        asyncio.run(main())
    """,
    "a terminal of its own": """
        import os, pty
        pid, master = pty.fork()
        if pid == 0:
            os.execlp("sh", "sh", "-c", "test -t 0 && printf yes > /dev/tty")
        print(os.read(master, 10))
    """,
    "numpy": "import numpy; print(numpy.linalg.inv(numpy.diag([2.0, 4.0])).trace())",
    "a server on loopback": """
        import socket
        with socket.create_server(("localhost", 0)) as server:
            socket.create_connection(("localhost", server.getsockname()[1])).send(b"ping")
            print(server.accept()[0].recv(4))
    """,
}


@pytest.mark.parametrize("name", AS_ON_THE_HOST)
def test_shell(desk, name):
    script = AS_ON_THE_HOST[name]
    # Through a pipe of its own: a throwaway user cannot reopen one that root made.
    expected = desk.host("bash", "-eo", "pipefail", "-c", f"({script}) | cat").ok()
    done = desk.run("bash", "-eo", "pipefail", "-c", script, flags=["--env", "INSIDE=1"])
    assert (done.ok(), done.err) == (expected, "")


@pytest.mark.parametrize("name", PYTHON_AS_ON_THE_HOST)
def test_python(desk, name):
    desk.write("job.py", PYTHON_AS_ON_THE_HOST[name])
    done = desk.run("python3", "job.py")
    assert (done.ok(), done.err) == (desk.host("python3", "job.py").ok(), "")


def test_the_callers_streams_can_be_opened_by_name(desk):
    command = desk.confined("sh", "-c", "cat /dev/stdin > /dev/stdout; echo two > /dev/stderr")
    done = desk.host("sh", "-c", 'echo one | "$@"', "sh", *command)
    assert (done.ok(), done.stderr) == ("one\n", desk.notice + b"two\n")


def test_the_user_has_a_name_and_a_home(desk):
    script = 'id -u; id -un; id -gn; getent passwd "$(id -u)" | cut -d: -f6'
    uid, name, group, home = desk.sh(script).ok().splitlines()
    assert (int(uid), home) == (desk.user.uid, str(desk.home))
    # In a container, even the user who started the tests may have no name on the host.
    with contextlib.suppress(KeyError):
        assert name == pwd.getpwuid(desk.user.uid).pw_name
    with contextlib.suppress(KeyError):
        assert group == grp.getgrgid(desk.user.gid).gr_name


@pytest.mark.parametrize("name", ['a b: "c", d\'é [1]', "line\nbreak", os.fsdecode(b"-\xff\\")])
def test_a_project_can_have_any_name(desk, name):
    desk.project = desk.mkdir(desk.home / name)
    assert desk.sh("pwd -P > where").ok() == ""
    assert desk.read("where") == f"{desk.project}\n"


def test_files_move_and_link_within_a_repository(desk):
    desk.host("git", "init", "-q").ok()
    inode = desk.write("a/file").stat().st_ino
    source = """
        import os
        os.renames("a/file", "b/c/file")
        os.link("b/c/file", ".git/link")
        os.rename(".git/link", "link")
        os.rename("b/c", "c")
    """
    desk.python(source).ok()
    assert [(desk.project / name).stat().st_ino for name in ("c/file", "link")] == [inode] * 2


def test_tar_unpacks_a_strangers_files_and_packs_our_own(desk):
    with tarfile.open(desk.project / "in.tar", "w") as archive:
        entry = tarfile.TarInfo("folder/file")
        entry.uid, entry.gid, entry.size = 777, 888, 4
        archive.addfile(entry, io.BytesIO(b"text"))
    desk.write("ours")
    assert desk.sh("tar xf in.tar; cat folder/file; tar cf out.tar ours").ok() == "text"
    with tarfile.open(desk.project / "out.tar") as archive:
        assert [(entry.uid, entry.gid) for entry in archive] == [(desk.user.uid, desk.user.gid)]


def test_fakeroot_fakes_an_owner(desk):
    need("fakeroot")
    script = "touch f; chown 5:6 f; stat -c %u:%g f"
    assert desk.run("fakeroot", "sh", "-ec", script).ok() == "5:6\n"


def test_ssh_accepts_its_configuration(desk):
    """-G only prints. ssh refuses to start for a user without a name, or with odd owners."""
    need("ssh")
    desk.write("config", "Include /etc/ssh/ssh_config.d/*.conf\nHost short\nPort 2200\n")
    assert "port 2200" in desk.run("ssh", "-G", "-F", "config", "short").ok().splitlines()


def test_matplotlib_draws_text(desk):
    if desk.host(PYTHON, "-c", "import importlib.util as u; u.find_spec('matplotlib').name").code:
        need("python3-matplotlib")
    source = """
        from matplotlib.figure import Figure
        figure = Figure(figsize=(2, 1), dpi=50)
        figure.text(0, 0, "label")
        figure.savefig("out.png")
    """
    desk.run(PYTHON, desk.write("plot.py", source)).ok()
    assert struct.unpack(">2I", (desk.project / "out.png").read_bytes()[16:24]) == (100, 50)


def test_pytest_runs_a_projects_tests(desk):
    desk.write("test_it.py", "def test_it(tmp_path, capfd): (tmp_path / 'a').touch()")
    env = ["--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]
    assert "1 passed" in desk.run(PYTHON, "-m", "pytest", "-q", flags=env).ok()


def test_an_active_venv_brings_its_packages_and_editable_installs(desk):
    venv, library = desk.home / "envs/work", desk.home / "library"
    desk.host(PYTHON, "-m", "venv", "--without-pip", venv).ok()
    (packages,) = venv.glob("lib/*/site-packages")
    desk.write(packages / "installed.py", "NAME = 'installed'")
    desk.write(library / "pyproject.toml", "[project]\nname = 'edited'\nversion = '1'\n")
    desk.write(library / "src/edited/__init__.py", "NAME = 'edited'")
    desk.write(packages / "__editable__.edited-1.pth", f"{library}/src\n")
    env = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{desk.env['PATH']}"}
    source = "import edited, installed; print(installed.NAME, edited.NAME)"
    assert desk.run("python", "-c", source, env=env).ok() == "installed edited\n"


def test_git_commits_under_the_users_name_also_in_a_worktree(desk):
    desk.write(desk.home / ".gitconfig", "[user]\nname = Test User\nemail = test@example.com\n")
    desk.host("git", "init", "-q", "-b", "main").ok()
    commit = 'touch "$1"; git add "$1"; git commit -qm "$1"'
    desk.sh(commit, "first").ok()
    desk.host("git", "worktree", "add", "-q", "../side").ok()
    desk.sh(commit, "second", cwd="../side").ok()
    log = desk.host("git", "log", "--format=%s %an %ae", "side").ok()
    assert log == "second Test User test@example.com\nfirst Test User test@example.com\n"


def test_make_builds_a_c_program_in_parallel(desk):
    desk.write("main.c", "int status(void); int main(void) { return status(); }")
    desk.write("status.c", "int status(void) { return 9; }")
    desk.write("Makefile", "main: main.o status.o\n")
    desk.run("make", "-j2").ok()
    assert desk.run("./main").code == 9


def test_strace_follows_its_child(desk):
    need("strace")
    assert "mkdir" in desk.run("strace", "-f", "-e", "trace=%file", "mkdir", "made").err
    assert (desk.project / "made").is_dir()


def test_node_runs_workers_and_webassembly(desk):
    need("node")
    source = """
        const { Worker } = require("worker_threads");
        const code = "console.log(new WebAssembly.Memory({ initial: 2 }).buffer.byteLength)";
        new Worker(code, { eval: true });
    """
    assert desk.run("node", "-e", source).ok() == "131072\n"


def test_java_compiles_and_runs(desk):
    need("java", "javac")
    source = "class A { public static void main(String[] words) { System.out.print(6 * 7); } }"
    desk.write("A.java", source)
    assert desk.sh("javac -J-XX:TieredStopAtLevel=1 A.java; java A").ok() == "42"

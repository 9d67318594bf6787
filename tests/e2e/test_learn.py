"""`hutch learn` writes a policy that lets the command run, and shows little more."""

import json
import signal
import socket

import pytest

from support.host import PYTHON
from support.island import PUBLIC, read_to_end

pytest_plugins = ["support.island"]


def learn(desk, *command, flags=(), **options):
    """The policy, after checking that the command does the same under it as outside."""
    first = desk.hutch("learn", *flags, "--output", "p.json", "--", *command, **options)
    again = desk.run(*command, flags=["--policy", "p.json"], **options)
    assert (first.code, again.code, again.out) == (0, 0, first.out), (first, again)
    desk.said = first.err
    return json.loads(desk.read("p.json"))


def learn_sh(desk, text, **options):
    return learn(desk, "sh", "-e", desk.write("job.sh", text), **options)


def test_what_runs_by_default_needs_nothing(desk):
    desk.write("a.c", "int main(void) { return 0; }")
    desk.write("Makefile", "all:\n\t@cc -o a a.c && ./a && rm a\n")
    desk.write(desk.home / ".gitconfig", "[user]\nname=T\nemail=t@example.com\n")
    (desk.project / "link").symlink_to(desk.outside)
    script = f"""
        make; git init -q; git status >/dev/null; ls -l link >/dev/null
        {PYTHON} -c 'import json, ssl'
        t=$(mktemp -d); echo x >$t/a; rm -r $t; echo x >>~/.history; mkdir -p ~/.cache/new
        cat {desk.outside}/missing 2>/dev/null || id -u >/dev/null
    """
    assert learn_sh(desk, script) == {}


def test_files_are_named_one_by_one_until_they_are_many(desk):
    few, many = desk.outside / "few", desk.outside / "many"
    for name in "a", "b c", "unread":
        desk.write(few / name)
    for number in range(30):
        desk.write(many / f"{number % 3}/{number}")
    policy = learn_sh(desk, f"cd {few}; cat a 'b c' {many}/?/[12]? ../many/?/?")
    assert policy == {"read": [f"{few}/a", f"{few}/b c", str(many)]}


def test_writes_name_the_file_or_the_folder_of_a_new_name(desk):
    log, out = desk.write(desk.outside / "logs/log"), desk.mkdir(desk.outside / "out")
    script = f"echo >>{log}; mkdir -p {out}/a/b; echo >{out}/.t; mv {out}/.t {out}/r; cat {out}/r"
    assert learn_sh(desk, script) == {"write": [str(log), str(out)]}


def test_links_interpreters_and_search_paths(desk):
    desk.write(desk.outside / "lib/mine.py", "print('mine')")
    desk.mkdir(desk.outside / "bin").joinpath("py").symlink_to(PYTHON)
    desk.write("tool", f"#!{desk.outside}/bin/py\nimport mine; open('target/r', 'w')", 0o755)
    (desk.project / "target").symlink_to(desk.mkdir(desk.outside / "disk"))
    policy = learn_sh(desk, "./tool", env={"PYTHONPATH": str(desk.outside / "lib"), "OTHER": "1"})
    assert policy == {
        "read": [f"{desk.outside}/bin/py", f"{desk.outside}/lib"],
        "write": [f"{desk.outside}/disk"],
        "env": ["PYTHONPATH"],
    }


def test_a_compiler_with_headers_and_a_library_outside(desk):
    desk.write(desk.outside / "include/n.h", "int n(void);")
    desk.write(desk.outside / "n.c", "int n(void) { return 0; }")
    desk.host("cc", "-shared", "-o", desk.outside / "libn.so", desk.outside / "n.c").ok()
    desk.write("a.c", "#include <n.h>\nint main(void) { return n(); }")
    place = desk.outside
    policy = learn_sh(desk, f"cc -I{place}/include a.c -L{place} -ln -Wl,-rpath,{place}; ./a.out")
    assert policy == {"read": [f"{place}/include/n.h", f"{place}/libn.so"]}


def test_git_and_tar_with_folders_outside(desk):
    origin, out = desk.mkdir(desk.outside / "origin"), desk.mkdir(desk.outside / "out")
    desk.write(origin / "a")
    commit = "git init -q; git add a; git -c user.name=T -c user.email=t@example.com commit -qm a"
    desk.host("sh", "-ec", commit, cwd=origin).ok()
    script = f"t=$(mktemp -d); git clone -q {origin} $t; tar cf {out}/a.tar -C $t a; rm -rf $t"
    policy = learn_sh(desk, script)
    assert policy["write"] == [str(out)]
    assert all(path.startswith(f"{origin}/.git") for path in policy["read"])


def test_a_folder_that_is_only_looked_for_stays_empty(desk):
    desk.write(desk.outside / "notes")
    assert learn_sh(desk, f"test -d {desk.outside}") == {"tmpfs": [str(desk.outside)]}


def test_a_cache_is_used_but_not_changed(desk):
    cache = desk.write(desk.home / ".cache/tool/model").parent
    assert learn_sh(desk, f"cat {cache}/model; touch {cache}/lock") == {"overlay": [str(cache)]}


def test_a_credential_is_never_proposed_in_silence(desk):
    key = desk.write(desk.home / ".ssh/id_x")
    desk.write(desk.home / ".aws/credentials")
    desk.write(".env", f"API_TOKEN={desk.secret}\n")
    script = "cat ~/.ssh/id_x .env; test -e ~/.aws/credentials || true; echo $MY_TOKEN"
    policy = learn_sh(desk, script, env={"MY_TOKEN": "made-up"})
    assert policy == {"read": [str(key), f"{desk.project}/.env"], "env": ["MY_TOKEN"]}
    for name in *policy["read"], "$MY_TOKEN":
        assert f"{name}, which may hold credentials" in desk.said


def test_the_given_policy_is_kept_and_widened(desk):
    shown = desk.write(desk.outside / "in/a").parent
    script = f"cat {shown}/a; touch {shown}/b"
    policy = learn_sh(desk, script, flags=["--timeout", "1m", "--read", shown])
    assert policy == {"write": [str(shown)], "timeout": "1m"}
    assert learn_sh(desk, script, flags=["--policy", "p.json"]) == policy


def test_ports_and_sockets_of_the_host_but_not_the_commands_own(desk):
    path = desk.outside / "s"
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(path))
        local.listen()
        port = server.getsockname()[1]
        source = f"""
            import socket, threading
            own = socket.create_server(("127.0.0.1", 0))
            socket.create_connection(own.getsockname())
            threading.Thread(target=socket.create_connection, args=[("localhost", {port})]).start()
            socket.socket(socket.AF_UNIX).connect("{path}")
        """
        policy = learn(desk, *desk.python_command(source))
    assert policy == {"host_port": [str(port)], "socket": [str(path)]}


def test_hosts_are_known_by_their_names(desk, island):
    island.web()
    island.serve(7, read_to_end)
    source = """
        import socket, urllib.request
        print(urllib.request.urlopen("http://allowed.test/").read())
        socket.create_connection(("echo.test", 7))
        socket.getaddrinfo("other.test", 443)
    """
    policy = learn(desk, *desk.python_command(source))
    assert policy == {"allow_host": ["allowed.test", "echo.test:7", "other.test"]}
    source = f"import socket; socket.create_connection(('{PUBLIC}', 7))"
    assert learn(desk, *desk.python_command(source)) == {"allow_host": [f"{PUBLIC}:7"]}


def test_behind_a_proxy_the_rule_is_for_the_host(desk):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        port = proxy.getsockname()[1]
        source = f"""
            import socket
            peer = socket.create_connection(("127.0.0.1", {port}))
            peer.send(b"CONNECT git.example.com:22 HTTP/1.1\\r\\n\\r\\n")
        """
        env = {"https_proxy": f"http://user:word@localhost:{port}"}
        done = desk.hutch("learn", "--", *desk.python_command(source), env=env)
    assert done.json == {"allow_host": ["git.example.com:22"]}


@pytest.mark.as_user
def test_a_nested_sandbox(desk):
    assert learn(desk, "unshare", "-U", "true") == {"allow_nesting": True}


def test_streams_and_status(desk):
    done = desk.hutch("learn", "--", "sh", "-c", "cat; exit 3", input="said")
    assert (done.code, json.loads(done.out)) == (3, {})
    assert done.err.startswith("said") and "status 3" in done.err
    assert desk.hutch("learn", "--", "no-such-program").code == 127


def test_a_command_does_not_run_for_a_policy_that_cannot_be_written(desk):
    for flags in ["--output", "missing/p.json"], ["--read", "missing"], ["--nonsense"]:
        desk.hutch("learn", *flags, "--", "touch", "ran").refused()
    assert not (desk.project / "ran").exists()


def test_a_server_that_is_stopped_still_teaches(desk):
    notes = desk.write(desk.outside / "notes", "ready\n")
    terminal = desk.terminal("learn", "--output", "p.json", "sh", "-c", f"cat {notes}; exec cat")
    terminal.expect("ready")
    terminal.type("\x03")
    assert terminal.wait() == 128 + signal.SIGINT
    assert json.loads(desk.read("p.json")) == {"read": [str(notes)]}

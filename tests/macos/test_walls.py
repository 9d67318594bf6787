"""
The seatbelt backend on a Mac. It stands alone, since the other suites' fixtures are Linux's:

    python3 -m pytest --confcutdir tests/macos tests/macos

With HUTCH_TEST_BACKEND=native it runs on Linux, which checks the tests and not Seatbelt.
"""

import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

HUTCH = Path(os.environ.get("HUTCH_BUILD_DIR", "build"), "hutch").resolve()
BACKEND = os.environ.get("HUTCH_TEST_BACKEND", "seatbelt")
on_a_mac = pytest.mark.skipif(sys.platform != "darwin", reason="about macOS")


class Mac:
    def __init__(self, root):
        self.root, self.home, self.project = root, root / "home", root / "home/project"
        self.project.mkdir(parents=True)
        self.env = {
            "HOME": str(self.home),
            "PATH": "/usr/bin:/bin",
            "HUTCH_STATE_DIR": str(root / "state"),
        }

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("sentinel")
        return path

    def host(self, *argv):
        options = {
            "cwd": self.project,
            "env": self.env,
            "stdin": subprocess.DEVNULL,
            "timeout": 120,
        }
        return subprocess.run(argv, capture_output=True, text=True, check=False, **options)

    def hutch(self, *words):
        return self.host(HUTCH, *words)

    def run(self, script, *flags):
        done = self.hutch("run", "--json", "--backend", BACKEND, *flags, "--", "sh", "-c", script)
        return json.loads(done.stdout)

    def works(self, script, *flags):
        result = self.run(script, *flags)
        assert result["status"] == "exited", result
        return result["exit_code"] == 0


@pytest.fixture
def mac(tmp_path):
    return Mac(tmp_path.resolve())


@pytest.fixture
def port():
    class Empty(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Empty) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port
        server.shutdown()


def test_result_says_what_held(mac):
    result = mac.run("echo out; echo error >&2; exit 3")
    assert (result["stdout"], result["stderr"], result["exit_code"]) == ("out\n", "error\n", 3)
    assert {"files", "protected_paths", "network"} <= set(result["sandbox"]["enforced"])
    assert ("processes" in result["sandbox"]["unenforced"]) == (BACKEND == "seatbelt")


def test_files_outside_need_a_rule(mac):
    notes = mac.write(mac.root / "outside/notes")
    assert mac.works('echo > made && echo > "$HOME/a" && echo > "${TMPDIR:-/tmp}/b"')
    assert (mac.project / "made").exists()
    assert not (mac.home / "a").exists()
    assert not mac.works(f"cat {notes}")
    assert mac.works(f"cat {notes}", "--read", notes)
    assert not mac.works(f"echo > {notes}", "--read", notes)
    assert not mac.works(f"ln {notes} name", "--read", notes)
    assert mac.works(f"echo > {notes}", "--write", notes)


def test_git_hooks_are_protected(mac):
    assert mac.host("git", "init", "-q").returncode == 0
    assert mac.works("echo > a && git add a")
    assert not mac.works("echo > .git/hooks/pre-commit")
    assert not mac.works("mv .git other")
    assert mac.works("echo > .git/hooks/pre-commit", "--allow-git-config")


@on_a_mac
def test_keychains_stay_hidden_under_any_spelling(mac):
    key, notes = mac.write(mac.home / "Library/Keychains/key"), mac.write(mac.home / "notes")
    for spelling in str(mac.home), str(mac.home).upper(), f"/System/Volumes/Data{mac.home}":
        assert mac.works(f"cat {notes}", "--read", spelling)
        assert not mac.works(f"cat {key}", "--read", spelling)
        assert not mac.works(f"cat {spelling}/library/keychains/key", "--read", spelling)
    assert mac.works(f"cat {key}", "--read", key)


@on_a_mac
def test_no_program_runs_from_the_private_folders(mac):
    script = "cd {} && echo 'int main(){{}}' | cc -xc - && test -x a.out && echo built && ./a.out"
    assert mac.works(script.format("."))
    result = mac.run(script.format("$TMPDIR"))
    assert (result["stdout"], result["exit_code"]) == ("built\n", 126)


@on_a_mac
def test_apples_tools_work_without_complaint(mac):
    script = "git --version; python3 -c pass; echo '#include <stdio.h>' | cc -fmodules -E -; mktemp"
    result = mac.run(f"set -e; {script}")
    assert (result["exit_code"], result["stderr"]) == (0, "")


@on_a_mac
def test_the_folders_of_confstr_are_private_and_go_with_the_call(mac):
    for name in "DARWIN_USER_TEMP_DIR", "DARWIN_USER_CACHE_DIR", "DARWIN_USER_DIR":
        users = Path(mac.host("getconf", name).stdout.strip())
        result = mac.run(f'getconf {name}; echo > "$(getconf {name})file"')
        ours = Path(result["stdout"].strip())
        assert (result["exit_code"], ours.parent, ours.exists()) == (0, users, False)
        assert not mac.works(f"ls {users}")


def test_node_starts(mac):
    node = shutil.which("node") or pytest.skip("not installed: node")
    script = "require('os').networkInterfaces(); require('crypto').randomBytes(1)"
    assert mac.works(f'{node} -e "{script}"', "--read", Path(node).resolve().parents[1])


def test_network_needs_a_rule(mac, port):
    fetch = f"curl -fsS -m 60 http://127.0.0.1:{port}/"
    assert not mac.works(fetch)
    assert not mac.works(fetch, "--allow-host", "example.com")
    assert mac.works(fetch, "--net", "host")
    proxied = fetch + " --noproxy '' -x \"$HUTCH_PROXY\""
    assert mac.works(proxied, "--allow-host", f"127.0.0.1:{port}")
    assert not mac.works(proxied, "--allow-host", "example.com")


def test_processes_outside_cannot_be_signalled(mac):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        assert not mac.works(f"kill {bystander.pid}")
        assert bystander.poll() is None
    assert mac.works("sleep 60 & kill $!")


def test_detached_process_ends_with_the_call(mac):
    daemon = "fork and exit; setsid; fork and exit; flock L, 2; open R, q(>ready); sleep 300"
    perl = "perl -MPOSIX=setsid -e 'open L, q(>lock); {}'"
    assert mac.works(perl.format(daemon) + "; until test -e ready; do sleep 0.05; done")
    deadline = time.monotonic() + 60
    while mac.host("sh", "-c", perl.format("exit !flock L, 6")).returncode:
        assert time.monotonic() < deadline


def test_limits_strike(mac):
    assert mac.run("sleep 60", "--timeout", "0.2")["status"] == "timeout"
    hog = "perl -e '$n = 300e6; $_ = q(x) x $n; sleep 60'"
    assert mac.run(hog, "--memory", "100M")["limit"] == "memory"


def test_workspace_and_its_tools(mac):
    def call(tool, **arguments):
        return mac.hutch("call", "box", tool, json.dumps(arguments)).stdout

    assert mac.hutch("create", "box", "--backend", BACKEND).returncode == 0
    try:
        call("write", path="a.txt", content="sentinel")
        assert mac.hutch("exec", "box", "--", "cat", "a.txt").stdout == "sentinel"
        assert json.loads(call("python", code="print(6 * 7)"))["stdout"] == "42\n"
        call("python", code="kept = 41", persistent=True)
        assert json.loads(call("python", code="kept + 1", persistent=True))["stdout"] == "42\n"
    finally:
        mac.hutch("rm", "box")


@on_a_mac
def test_copy_on_write_is_refused(mac):
    assert mac.run("true", "--cow")["error"]["code"] == "unenforceable"

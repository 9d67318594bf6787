"""A real Debian image, from a registry on the loopback, as an ordinary user."""

import functools
import http.server
import threading

import pytest

from support import need, scratch_folder
from support.accounts import give_account
from support.debian import add_package, debian_archive
from support.images import layers_of, oci_layout
from support.registry import running_registry

pytestmark = pytest.mark.as_user

PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SERVICE = """
adduser --quiet --system --group greeter
install -d -o greeter -g greeter /var/lib/greeter
"""
both_kinds_of_ids = pytest.mark.parametrize("subordinate", [True, False], ids=["subids", "single"])


@pytest.fixture(scope="module")
def debian():
    """Its reference."""
    with running_registry() as registry, scratch_folder() as layout:
        oci_layout(layout, [debian_archive().read_bytes()], compression="gzip", Env=[PATH])
        yield registry.push(layout, "debian:12")


@pytest.fixture(scope="module")
def repository():
    """Its port."""
    with scratch_folder() as folder:
        add_package(folder, "greeting", {"usr/bin/greeting": "echo hello"})
        add_package(folder, "greeter", {"usr/bin/greeter": "greeting"}, "greeting", SERVICE)
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield server.server_port
            server.shutdown()


def install(port):
    source = f"deb [trusted=yes] http://127.0.0.1:{port} ./"
    return f"echo '{source}' >/etc/apt/sources.list && apt-get update && apt-get install -y greeter"


@both_kinds_of_ids
def test_pull_install_snapshot_fork_and_commit(desk, debian, repository, subordinate):
    def sh(workspace, script):
        return desk.hutch("exec", workspace, "--", "sh", "-ec", script).ok().split()

    give_account(desk, subordinate)
    desk.hutch("image", "pull", debian).ok()
    desk.hutch("create", "trial", "--image", debian, "--host-port", repository).ok()
    result = desk.hutch("exec", "trial", "--json", "--", "id", "-u").json
    assert result["stdout"] == "0\n"
    assert result["sandbox"]["image"]["ids"] == ("subordinate" if subordinate else "single")

    sh("trial", install(repository))
    sh("trial", "useradd -m ada && rm /etc/issue && rm -r /var/backups && mkdir /var/backups")
    as_others = "su ada -c 'id -un'; sudo -u ada id -un; stat -c %U /var/lib/greeter"
    others = ["ada", "ada", "greeter"] if subordinate else ["root"] * 3
    assert sh("trial", f"greeter; {as_others}") == ["hello", *others]

    desk.hutch("snapshot", "trial", "installed").ok()
    sh("trial", "apt-get remove -y greeter; echo later >/later")
    desk.hutch("fork", "trial", "copy", "--from", "installed").ok()
    desk.hutch("restore", "trial", "installed").ok()
    assert sh("trial", "greeter; test ! -e /later") == ["hello"]
    sh("copy", "su ada -c 'echo own >~/file'")

    desk.hutch("image", "commit", "copy", "ready").ok()
    assert layers_of(desk, "ready")[:1] == layers_of(desk, debian)
    desk.hutch("image", "rm", debian).ok()
    desk.hutch("rm", "copy").ok()
    desk.hutch("create", "next", "--image", "ready").ok()
    check = f"greeter; test ! -e /etc/issue; cat /home/ada/file; {as_others}"
    assert sh("next", check) == ["hello", "own", *others]

    desk.hutch("image", "rm", "ready").ok()
    desk.hutch("stop", "trial").ok()
    assert sh("trial", "greeter") == ["hello"]
    desk.hutch("rm", "trial", "next").ok()
    desk.hutch("image", "prune").ok()
    assert not list(desk.state.glob("images/*/*"))


@both_kinds_of_ids
def test_a_dockerfile_installs_packages(desk, debian, repository, subordinate):
    need("buildah")
    give_account(desk, subordinate)
    desk.write("Dockerfile", f"FROM {debian}\nRUN {install(repository)}\n")
    desk.hutch("image", "build", ".", "built").ok()
    desk.hutch("create", "trial", "--image", "built").ok()
    said = desk.hutch("exec", "trial", "--", "sh", "-c", "greeter; stat -c %U /var/lib/greeter")
    assert said.ok().split() == ["hello", "greeter" if subordinate else "root"]

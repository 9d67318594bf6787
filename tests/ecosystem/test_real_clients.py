"""Real clients, with no proxy settings, against servers of the test's own."""

import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile

import paramiko
import pytest

from support import PYTHON, SYSTEM_PATH, need
from support.island import OTHER_PUBLIC, PUBLIC, allow

pytest_plugins = ["support.island"]
pytestmark = [pytest.mark.native, pytest.mark.as_user]

GO_CLIENT = """
    package main

    import ("io"; "log"; "net/http"; "os")

    func main() {
        reply, err := http.Get(os.Args[1])
        if err != nil {
            log.Fatal(err)
        }
        io.Copy(os.Stdout, reply.Body)
    }
"""

JAVA_CLIENT = """
    import java.net.URI;
    import java.net.http.*;

    public class Fetch {
        public static void main(String[] words) throws Exception {
            var request = HttpRequest.newBuilder(URI.create(words[0])).build();
            var text = HttpResponse.BodyHandlers.ofString();
            System.out.print(HttpClient.newHttpClient().send(request, text).body());
        }
    }
"""


@pytest.fixture
def site(island, desk):
    """The folder that is served, by a host whose variables say which certificate to trust."""
    folder = desk.write(desk.outside / "site" / "index.html").parent
    island.web(folder)
    for name in "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "npm_config_cafile":
        desk.env[name] = str(island.certificate)
    return folder


def reaches_only_the_allowed(island, script, rule="allowed.test"):
    """The script prints the desk's secret, which it gets from the host in $0."""
    desk = island.desk
    refused = desk.result("sh", "-ec", script, "other.test", flags=allow(rule))
    assert refused["exit_code"] != 0
    assert desk.secret not in refused["stdout"]
    assert "--allow-host other.test" in [entry["fix"] for entry in refused["denied"]]
    assert (island.requests, island.asked) == ([], [])
    assert desk.secret in desk.run("sh", "-ec", script, "allowed.test", flags=allow(rule)).ok()


def test_pip(island, desk, site):
    with zipfile.ZipFile(desk.mkdir(site / "prize") / "prize-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("prize.py", f"print('{desk.secret}')")
        wheel.writestr(
            "prize-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: prize\nVersion: 1"
        )
        wheel.writestr("prize-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("prize-1.dist-info/RECORD", "")
    desk.host(PYTHON, "-m", "venv", "env").ok()
    script = "env/bin/pip install --retries 0 -i https://$0 prize; env/bin/python -m prize"
    reaches_only_the_allowed(island, script)


def test_npm(island, desk, site):
    need("node", "npm")
    about = {"name": "prize", "version": "1.0.0"}
    files = {"package.json": json.dumps(about), "index.js": f"console.log('{desk.secret}')"}
    with tarfile.open(site / "prize.tgz", "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    version = about | {"dist": {"tarball": "https://allowed.test/prize.tgz"}}
    listing = {"name": "prize", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    desk.write(site / "prize", json.dumps(listing))
    script = "npm install --fetch-retries 0 --registry https://$0 prize; node -r prize -e 0"
    reaches_only_the_allowed(island, script)


def test_nodes_fetch(island, site):
    need("node")
    source = "fetch(process.argv[1]).then(reply => reply.text()).then(console.log)"
    reaches_only_the_allowed(island, f"node -e '{source}' https://$0")


def test_java(island, desk, site):
    need("java", "javac", "keytool")
    desk.host("javac", desk.write("Fetch.java", JAVA_CLIENT)).ok()
    store = ["-keystore", "trust.jks", "-storetype", "jks", "-storepass", "island"]
    desk.host("keytool", "-importcert", "-noprompt", "-file", island.certificate, *store).ok()
    reaches_only_the_allowed(island, "java -Djavax.net.ssl.trustStore=trust.jks Fetch https://$0")


def test_a_static_go_program(island, desk, site, tmp_path):
    if not shutil.which("go"):
        need("go")
    command = ["go", "build", "-o", desk.project / "fetch", desk.write("fetch.go", GO_CLIENT)]
    subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | {"CGO_ENABLED": "0"})
    assert "not a dynamic executable" in desk.host("ldd", "fetch").err
    reaches_only_the_allowed(island, "./fetch https://$0")


@pytest.fixture
def repository(desk, site):
    desk.write(desk.outside / "work" / "prize")
    script = """
        git init -q; git add prize; git -c user.name=a -c user.email=a@example.com commit -qm first
        git clone -q --bare . "$0"; git -C "$0" update-server-info
    """
    desk.host("sh", "-ec", script, site / "repo.git", cwd=desk.outside / "work").ok()
    return site / "repo.git"


def test_git_over_https(island, repository):
    reaches_only_the_allowed(island, "git clone https://$0/repo.git; cat repo/prize")


def test_git_over_ssh(island, desk, repository):
    """The client is OpenSSH. The server is Paramiko, since installing sshd would start one."""
    need("ssh")
    key = paramiko.ECDSAKey.generate()
    desk.write("hosts", f"*.test {key.get_name()} {key.get_base64()}\n")

    class Server(paramiko.ServerInterface):
        def check_auth_none(self, user):
            return paramiko.AUTH_SUCCESSFUL

        def check_channel_request(self, kind, number):
            return paramiko.OPEN_SUCCEEDED

        def check_channel_exec_request(self, channel, command):
            return True

    def upload_pack(channel):
        command = ["git", "-c", "safe.directory=*", "upload-pack", "--stateless-rpc", repository]
        options = {"env": {"PATH": SYSTEM_PATH}, "cwd": "/", **desk.user.popen}
        channel.sendall(subprocess.check_output([*command, "--advertise-refs"], **options))
        wants = b""
        while not wants.endswith(b"done\n") and (more := channel.recv(4096)):
            wants += more
        channel.sendall(subprocess.check_output(command, input=wants, **options))
        channel.send_exit_status(0)
        channel.close()

    def handle(peer):
        with paramiko.Transport(peer) as transport:
            transport.add_server_key(key)
            transport.start_server(server=Server())
            upload_pack(transport.accept())
            transport.join()

    for address in PUBLIC, OTHER_PUBLIC:
        island.serve(22, handle, address)
    script = """
        GIT_SSH_COMMAND="ssh -o UserKnownHostsFile=$PWD/hosts" git clone git@$0:repo.git
        cat repo/prize
    """
    reaches_only_the_allowed(island, script, "git@allowed.test:repo.git")

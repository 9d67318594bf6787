"""Real clients, with no settings, trust the sandbox's authority and get their key to the server."""

import base64
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from support import PYTHON, need
from support.api import Api, Handler

pytest_plugins = ["support.island"]
pytestmark = [pytest.mark.native, pytest.mark.as_user]

GO_CLIENT = """
    package main

    import ("io"; "log"; "net/http"; "os")

    func main() {
        request, _ := http.NewRequest("GET", os.Args[1], nil)
        request.SetBasicAuth("me", os.Getenv("TOKEN"))
        reply, err := http.DefaultClient.Do(request)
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
            var request = HttpRequest.newBuilder(URI.create(words[0]))
                .header("Authorization", "Bearer " + System.getenv("TOKEN")).build();
            var text = HttpResponse.BodyHandlers.ofString();
            System.out.print(HttpClient.newHttpClient().send(request, text).body());
        }
    }
"""

# The key comes reversed on the input, so that the search itself holds it nowhere.
SEARCH = """
    rev | grep -rlsFf - . "$HOME" /tmp /run /etc /dev/shm \
        /proc/[0-9]*/environ /proc/[0-9]*/cmdline || :
"""


class Site(Handler):
    """To a request with the real key, it serves `server.files`, and git's smart protocol."""

    def has_key(self):
        kind, _, word = self.key.decode().rpartition(" ")
        word = base64.b64decode(word).decode().partition(":")[2] if kind == "Basic" else word
        return word == self.server.key

    def serve_echo(self):
        if not self.has_key():
            self.reply(b"", 401, WWW_Authenticate='Basic realm="site"')
        elif self.path.startswith("/repo.git/"):
            self.run_git()
        elif self.path in self.server.files:
            self.reply(self.server.files[self.path], Content_Type="text/html")
        else:
            self.reply(b"", 404)


@pytest.fixture
def site(island, desk):
    site = Api(island, Site)
    site.files = {"/prize": desk.secret.encode()}
    return site


def gets_the_prize(site, script, *flags):
    """The script prints the desk's secret. Afterwards, nothing inside holds the key."""
    desk = site.desk
    flags = ["--secret", "TOKEN@allowed.test", *flags]
    output = desk.sh(
        f"({script}) </dev/null; echo; echo found:{SEARCH}", flags=flags, input=site.key[::-1]
    )
    printed, found = output.ok().split("found:")
    assert desk.secret in printed
    assert site.key not in printed
    assert found.split() == []


def packed(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def test_the_search_finds_a_key_that_is_passed_in(site, desk):
    assert "environ" in desk.sh(SEARCH, flags=["--env", "TOKEN"], input=site.key[::-1]).ok()


@pytest.mark.parametrize(
    "script",
    [
        'curl -sSf -u "me:$TOKEN" https://allowed.test/prize',
        f"""{PYTHON} -c 'import os, urllib.request as web
key = {{"Authorization": os.environ["TOKEN"]}}
print(web.urlopen(web.Request("https://allowed.test/prize", headers=key)).read())'""",
        """node -e 'const headers = {Authorization: process.env.TOKEN}
            fetch("https://allowed.test/prize", {headers})
            .then(reply => reply.text()).then(console.log)'""",
    ],
    ids=["curl", "python", "node"],
)
def test_one_request(site, script):
    need(script.split()[0])
    gets_the_prize(site, script)


def test_git_push_and_clone(site, desk):
    """Above a MiB, git sends its pack in chunks."""
    desk.write("prize")
    desk.write("large", os.urandom(3 << 20))
    desk.host("git", "init", "-q", "--bare", "-b", "main", desk.outside / "repo.git").ok()
    script = """
        git init -q -b main work; cp prize large work; cd work; git add .
        git -c user.name=a -c user.email=a@example.com commit -qm first
        git push -q "https://me:$TOKEN@allowed.test/repo.git" main
        git clone -q "https://me:$TOKEN@allowed.test/repo.git" /tmp/copy; cat /tmp/copy/prize
    """
    gets_the_prize(site, script)
    assert (
        desk.host("git", "-C", desk.outside / "repo.git", "show", "main:prize").ok() == desk.secret
    )
    assert any(request.headers["Transfer-Encoding"] for request in site.seen)


def test_pip(site, desk):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        wheel.writestr("prize.py", f"print('{desk.secret}')")
        wheel.writestr(
            "prize-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: prize\nVersion: 1"
        )
        wheel.writestr("prize-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("prize-1.dist-info/RECORD", "")
    name = "/prize-1-py3-none-any.whl"
    site.files = {"/prize/": f'<a href="{name}">prize</a>'.encode(), name: content.getvalue()}
    desk.host(PYTHON, "-m", "venv", "env").ok()
    script = (
        'env/bin/pip install -i "https://me:$TOKEN@allowed.test" prize; env/bin/python -m prize'
    )
    gets_the_prize(site, script)


def test_npm(site, desk):
    need("node", "npm")
    about = {"name": "prize", "version": "1.0.0"}
    files = {
        "package/package.json": json.dumps(about),
        "package/index.js": f"console.log('{desk.secret}')",
    }
    version = about | {"dist": {"tarball": "https://allowed.test/prize.tgz"}}
    listing = {"name": "prize", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    site.files = {"/prize": json.dumps(listing).encode(), "/prize.tgz": packed(files)}
    script = """
        echo "//allowed.test/:_authToken=$TOKEN" >~/.npmrc
        npm install --registry https://allowed.test prize; node -r prize -e 0
    """
    gets_the_prize(site, script)


def test_cargo(site, desk):
    if not shutil.which("rustc"):
        need("rustc")
    toolchain = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
    tools = desk.mkdir(desk.outside / "rust")
    for part in [toolchain / "bin/cargo", toolchain / "bin/rustc", *toolchain.glob("lib/*.so*")]:
        shutil.copy(part, desk.mkdir(tools / part.parent.name), follow_symlinks=False)
    about = '[package]\nname = "%s"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = packed(
        {"prize-1.0.0/Cargo.toml": about % "prize", "prize-1.0.0/src/lib.rs": f"// {desk.secret}"}
    )
    entry = {"name": "prize", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    site.files = {
        "/config.json": b'{"dl": "https://allowed.test/crates", "auth-required": true}',
        "/pr/iz/prize": json.dumps(entry | {"cksum": hashlib.sha256(crate).hexdigest()}).encode(),
        "/crates/prize/1.0.0/download": crate,
    }
    desk.write("src/lib.rs", "")
    desk.write(
        "Cargo.toml", about % "mine" + '[dependencies]\nprize = {version = "1", registry = "own"}'
    )
    script = f"""
        export PATH={tools}/bin:$PATH CARGO_REGISTRIES_OWN_INDEX=sparse+https://allowed.test/
        export CARGO_REGISTRIES_OWN_TOKEN=$TOKEN
        export CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token
        cargo fetch; cat ~/.cargo/registry/src/*/prize-1.0.0/src/lib.rs
    """
    gets_the_prize(site, script, "--read", tools)


def test_java(site, desk):
    need("java", "javac")
    desk.host("javac", desk.write("Fetch.java", JAVA_CLIENT)).ok()
    gets_the_prize(site, "java Fetch https://allowed.test/prize")


def test_a_static_go_program(site, desk, tmp_path):
    if not shutil.which("go"):
        need("go")
    command = ["go", "build", "-o", desk.project / "fetch", desk.write("fetch.go", GO_CLIENT)]
    subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | {"CGO_ENABLED": "0"})
    gets_the_prize(site, "./fetch https://allowed.test/prize")

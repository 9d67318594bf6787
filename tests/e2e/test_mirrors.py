"""Mirror settings and known SSH keys: what is carried in, and what is not. Nothing is dialled."""

import base64
import hmac

import pytest

ALLOWED = ["--allow-host", "mirror.example.com"]
URL = "https://mirror.example.com/all"

# The file in the home, its text, and what it reads as inside.
SETTINGS = {
    "npm": (
        ".npmrc",
        """
        registry=LOGIN
        ; registry=https://old.example.com/SECRET
        @team:registry = LOGIN
        //mirror.example.com/all/:_authToken=SECRET
        """,
        f"registry={URL}\n@team:registry = {URL}\n",
    ),
    "pip": (
        ".config/pip/pip.conf",
        """
        [global]
        proxy = SECRET
        extra-index-url =
            LOGIN
            LOGIN  # SECRET
        [other]
        index-url = SECRET
        """,
        f"[global]\nextra-index-url =\n    {URL}\n    {URL}\n",
    ),
    "uv": (
        ".config/uv/uv.toml",
        """
        publish-token = "SECRET"
        extra-index-url = [
          "LOGIN",
        ]
        [[index]]
        url = "LOGIN"
        default = true
        """,
        f'extra-index-url = [\n    "{URL}",\n    ]\n[[index]]\nurl = "{URL}"\ndefault = true\n',
    ),
    "cargo": (
        ".cargo/config.toml",
        """
        [source.crates-io]
        replace-with = "ours"
        [registries.ours]
        index = "sparse+LOGIN"
        token = "SECRET"
        [env]
        registry = "SECRET"
        """,
        f'[source.crates-io]\nreplace-with = "ours"\n[registries.ours]\nindex = "sparse+{URL}"\n',
    ),
    "maven": (
        ".m2/settings.xml",
        """
        <settings><servers><server><password>SECRET</password></server></servers><mirrors>
        <!-- <mirror><url>SECRET</url></mirror> -->
        <mirror><id>a</id><url>LOGIN</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>
        """,
        f"<settings><mirrors>\n<mirror><id>a</id><mirrorOf>*</mirrorOf><url>{URL}</url></mirror>\n"
        "</mirrors></settings>\n",
    ),
}


def login(desk):
    return URL.replace("//", f"//me:{desk.secret}@")


@pytest.mark.parametrize("name", SETTINGS)
def test_a_mirror_is_carried_in_without_credentials(desk, name):
    file, text, inside = SETTINGS[name]
    text = text.replace("LOGIN", login(desk)).replace("SECRET", desk.secret)
    path = desk.write(desk.home / file, text)
    assert desk.run("cat", path, flags=ALLOWED).ok() == inside
    assert desk.run("cat", path, flags=["--allow-host", "example.com"]).code == 1
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert desk.run("cat", path, flags=ALLOWED).ok() == inside


def test_variables_lose_their_logins(desk):
    desk.env["PIP_INDEX_URL"] = URL.replace("//", f"//{desk.secret}@")
    desk.write(desk.home / ".config/go/env", f"GOPROXY={login(desk)},direct\n")
    script = 'echo "$PIP_INDEX_URL $GOPROXY"'
    assert desk.sh(script, flags=ALLOWED).ok() == f"{URL} {URL},direct\n"
    assert desk.sh(script).ok() == " \n"


@pytest.mark.parametrize("url", [f"{URL}/SECRET/", f"{URL}?k=SECRET", "https://me:a/SECRET@HOST"])
def test_a_url_that_may_be_a_credential_is_left_out(desk, url):
    url = url.replace("SECRET", desk.secret).replace("HOST", "mirror.example.com")
    desk.write(desk.home / ".npmrc", f"registry={url}\n")
    done = desk.sh("env; cat ~/.npmrc", flags=["--net", "host"], env={"PIP_INDEX_URL": url})
    assert done.code == 1
    assert desk.secret not in done.out + done.err


def test_a_cache_comes_with_the_mirror_that_filled_it(desk):
    path = desk.write(desk.home / ".npmrc", f"registry={URL}\n")
    desk.write(desk.home / ".npm/_cacache/x")
    assert desk.run("cat", path).code == 1
    desk.write("package.json")
    assert desk.run("cat", path).ok() == f"registry={URL}\n"
    assert desk.run("cat", path, flags=["--allow-host", "npmjs.example.com"]).code == 1
    assert URL not in desk.run("cat", path, flags=["--hide", path]).out


def test_a_workspace_keeps_its_own_settings(desk):
    desk.write(desk.home / ".npmrc", f"registry={URL}\n")
    desk.hutch("create", "w", *ALLOWED).ok()
    desk.hutch("exec", "w", "--", "sh", "-c", "echo fund=false >> ~/.npmrc").ok()
    desk.hutch("stop", "w").ok()
    done = desk.hutch("exec", "w", "--", "sh", "-c", "cat ~/.npmrc")
    assert done.ok() == f"registry={URL}\nfund=false\n"


def hashed(name):
    salt = bytes(range(20))
    parts = [salt, hmac.digest(salt, name.encode(), "sha1")]
    return "|1|" + "|".join(base64.b64encode(part).decode() for part in parts)


def test_the_ssh_keys_of_allowed_hosts_are_known(desk):
    known = f"""
        # git.example.com ssh-ed25519 COMMENT
        git.example.com,private.example.com ssh-ed25519 PLAIN me@laptop
        {hashed("git.example.com")} ssh-rsa HASHED
        {hashed("private.example.com")} ssh-rsa PRIVATE
        {hashed("[git.example.com]:2222")} ssh-rsa PORT
        [git.example.com]:2223 ssh-rsa OTHERPORT
        a.build.example.com ssh-rsa UNDER
        b.build.example.com ssh-rsa DENIED
        @cert-authority *.example.com ssh-rsa AUTHORITY
        @cert-authority *.example.com,!git.* ssh-rsa NEGATED
        @revoked old.example.com ssh-rsa REVOKED
    """
    path = desk.write(desk.home / ".ssh/known_hosts", known)
    hosts = ["git.example.com:22", "git.example.com:2222", "*.build.example.com:22"]
    flags = [f"--allow-host={host}" for host in hosts] + ["--deny-host=b.build.example.com"]
    show = ["cat", "/etc/ssh/ssh_known_hosts"]
    assert desk.run(*show, flags=flags).ok().splitlines() == [
        "git.example.com ssh-ed25519 PLAIN",
        "git.example.com ssh-rsa HASHED",
        "[git.example.com]:2222 ssh-rsa PORT",
        "a.build.example.com ssh-rsa UNDER",
        "@cert-authority git.example.com ssh-rsa AUTHORITY",
        "@revoked * ssh-rsa REVOKED",
    ]
    assert desk.run("cat", path, flags=flags).code == 1
    assert desk.run(*show, flags=["--allow-host", "git.example.com"]).code == 1
    assert desk.run(*show, flags=[*flags, "--hide", path.parent]).code == 1

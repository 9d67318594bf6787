"""Credentials in and around a project are masked or hidden, and everything else stays as it is."""

import json
import os

import pytest

from support.policy import access
from support.repos import host_sh, make_repository
from support.workspace import Workspace

MASK = "masked-by-hutch"

FILES = {
    ".env": "PORT=80\nAPI_TOKEN={}\n",
    ".env.production.local": "DATABASE_URL=postgres://app:{}@db.example.com/app\n",
    ".envrc": "use nix\nexport GH_TOKEN={}\n",
    "prod.env": "DB_PASSWORD='{}'\n",
    ".netrc": "machine example.com login me password {}\n",
    ".npmrc": "save-exact=true\n//example.com/:_authToken={}\n",
    ".pypirc": "[private]\nusername = me\npassword = {}\n",
    ".aws/credentials": "[default]\naws_secret_access_key = {}\n",
    ".mcp.json": '{{"mcpServers": {{"a": {{"env": {{"API_KEY": "{}"}}}}}}}}',
    ".cursor/mcp.json": '{{"mcpServers": {{"a": {{"args": ["--token", "{}"]}}}}}}',
    ".codex/config.toml": '[mcp_servers.a]\nenv = {{ "API_KEY" = "{}" }}\n',
    "backend/.env": "SECRET_KEY={}\n",
    "packages/group/web/.env.local": "SECRET_KEY={}\n",
}
HIDDEN = ["terraform.tfstate", "infra/envs/prod/terraform.tfstate.backup", ".aws/sso/cache/a.json"]


def readable(desk, where=".", **options):
    """The files in which a command finds the secret."""
    return sorted(desk.run("grep", "-rls", desk.secret, where, **options).out.splitlines())


def write_env(desk, name=".env"):
    return desk.write(name, f"PORT=80\nAPI_TOKEN={desk.secret}\n")


def test_known_files_lose_only_their_credentials(desk):
    for name, text in FILES.items():
        desk.write(name, text.format("hunter2"))
    assert desk.run("cat", *FILES).ok() == "".join(text.format(MASK) for text in FILES.values())
    for name, text in FILES.items():
        assert desk.read(name) == text.format("hunter2")
    flags = [word for name in FILES for word in ("--read", name)]
    # Long enough for the monitor to search again.
    shown = desk.sh('sleep .1; cat "$@"', *FILES, flags=flags).ok()
    assert shown == "".join(text.format("hunter2") for text in FILES.values())


def test_a_masked_file_still_loads(desk):
    desk.write(".env", f"PORT=80\nTOKEN='{desk.secret} x'\nDB=postgres://me:{desk.secret}@db/app\n")
    loaded = desk.sh(". ./.env; echo $PORT $TOKEN $DB").ok()
    assert loaded == f"80 {MASK} postgres://me:{MASK}@db/app\n"


def test_what_cannot_be_masked_is_hidden(desk):
    names = [*HIDDEN, ".env.enc", ".env.huge"]
    for name in HIDDEN:
        desk.write(name)
    desk.write(".env.enc", b"\1\2\3\0" + desk.secret.encode())
    desk.write(".env.huge", f"TOKEN={desk.secret}\n" * 10000)
    assert readable(desk) == []
    flags = [word for name in names for word in ("--read", name)]
    assert readable(desk, flags=flags) == sorted(f"./{name}" for name in names)


def test_files_without_credentials_are_left_alone(desk):
    paths = [
        desk.write(".env", "PORT=80\nAUTH_ENABLED=true\nAPI_KEY=\nTOKEN=${OTHER}\n"),
        desk.write(".env.example", "API_KEY=your-key-here\n"),
        desk.write(".aws/task.json", '{"family": "web"}'),
        desk.write("tools/.env/pyvenv.cfg"),
    ]
    assert access(desk, *paths) == ["rw"] * 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_saved_on_windows_is_masked(desk, encoding):
    desk.write(".env", f"TOKEN={desk.secret}\r\nCITY=Köln\r\n".encode(encoding))
    assert desk.run("cat", ".env").stdout.startswith(f"TOKEN={MASK}\r\nCITY=K".encode())


def test_the_whole_repository_is_searched_from_a_subfolder(desk):
    make_repository(desk)
    names = [".env", "backend/.env", "src/.env"]
    for name in names:
        write_env(desk, name)
    desk.write("infra/terraform.tfstate")
    assert readable(desk, "..", cwd="src") == []
    assert readable(desk, "..", cwd="src", flags=["--workdir-at", "/workspace/src"]) == []
    assert readable(desk, "..", cwd="src", flags=["--read", "../.env"]) == ["../.env"]


def test_folders_of_rules_and_toolchains_are_searched(desk):
    tools, data = desk.home / "tools", desk.outside / "data"
    desk.write(tools / "greet", "#!/bin/sh\necho hello\n", 0o755)
    paths = [write_env(desk, folder / ".env") for folder in (tools, data)]
    options = {"env": {"PATH": f"{tools}:{desk.env['PATH']}"}, "flags": ["--read", data]}
    assert desk.run("cat", *paths, **options).ok() == f"PORT=80\nAPI_TOKEN={MASK}\n" * 2


def test_a_link_is_followed_to_its_file(desk):
    write_env(desk, "keys/production")
    (desk.project / ".env").symlink_to("keys/production")
    assert readable(desk) == []
    assert desk.secret in desk.run("cat", ".env", flags=["--read", ".env"]).ok()


def test_a_planted_link_brings_nothing_into_view(desk):
    private = desk.write(desk.outside / "private", f"NOTE=private words\nTOKEN={desk.secret}\n")
    (desk.project / ".env").symlink_to(private)
    os.mkfifo(desk.project / ".env.pipe")
    assert desk.run("cat", ".env").code == 1
    assert "private words" in desk.run("cat", ".env", flags=["--read", desk.outside]).ok()


def test_usual_names_are_found_in_a_crowded_folder(desk):
    for number in range(2000):
        (desk.project / f"file-{number}").touch()
    for name in ".env", ".env.production", "apps/.env":
        write_env(desk, name)
    assert readable(desk) == []


@pytest.mark.as_user
def test_shutting_a_folder_does_not_unmask_it(desk):
    write_env(desk, "backend/.env")
    desk.run("chmod", "0", "backend").ok()
    assert desk.secret not in desk.sh("chmod 755 backend || :; cat backend/.env").out
    (desk.project / "backend").chmod(0o755)


def test_the_real_file_cannot_be_replaced(desk):
    before = write_env(desk, "backend/.env").read_text()
    for attack in "echo > backend/.env", "sed -i s/80/81/ backend/.env", "rm backend/.env":
        assert desk.sh(attack).code != 0
    assert desk.sh("mv backend other").code != 0
    assert desk.read("backend/.env") == before
    desk.sh(
        "sed s/PORT=80/PORT=81/ backend/.env > new; cat new > backend/.env",
        flags=["--write", "backend/.env"],
    ).ok()
    assert desk.read("backend/.env") == before.replace("PORT=80", "PORT=81")


@pytest.mark.parametrize("init", ["", "--object-format=sha256"])
def test_a_committed_file_is_shown_as_it_is(desk, init):
    host_sh(desk, f"git init -q -b main {init}")
    paths = [write_env(desk, ".env.test"), desk.write("src/.env", b"TOKEN=fixture\r\n")]
    desk.write(".gitattributes", "* text=auto\n")
    make_repository(desk)
    assert access(desk, *paths) == ["rw", "rw"]
    host_sh(desk, "git gc -q")
    assert access(desk, *paths) == ["rw", "rw"]


def test_entering_a_name_in_the_index_does_not_unmask_it(desk):
    make_repository(desk)
    write_env(desk)
    blob = "$(git rev-parse HEAD:notes.txt)"
    desk.sh(f"git update-index --add --cacheinfo 100644,{blob},.env; git commit -qm x").ok()
    assert ".env" in host_sh(desk, "git ls-files")
    assert readable(desk) == []


def test_a_masked_copy_is_never_committed(desk):
    make_repository(desk)
    write_env(desk)
    write_env(desk, "odd [name] #1/.env")
    desk.sh("echo a > a; git stash -qu; git stash pop -q; git add -A; git commit -qm a").ok()
    for forced in "git add -f .env", "git add -f odd*/.env", "/usr/bin/git stash --all":
        done = desk.sh(forced)
        assert done.code != 0
        assert "masked" in done.err
    assert host_sh(desk, "git ls-files; git stash list").split() == [
        "a",
        "notes.txt",
        "src/code.txt",
    ]


def test_applying_changes_leaves_the_real_file(desk):
    before = write_env(desk).read_text()
    box = Workspace.made(desk, "--workdir", ".", "--cow")
    assert (
        desk.secret not in box.sh("cat .env; rm .env || echo new > .env || echo kept > note").ok()
    )
    desk.hutch("apply", box.name).ok()
    assert (desk.read(".env"), desk.read("note")) == (before, "kept\n")


def test_a_repository_made_inside_ignores_masked_copies(desk):
    write_env(desk)
    assert desk.sh("git init -q; touch a; git add -A; git ls-files").ok() == "a\n"


def test_uncommitted_credentials_in_a_tracked_file(desk):
    desk.write(".mcp.json", '{"env": {"TOKEN": ""}}')
    make_repository(desk)
    real = json.dumps({"env": {"TOKEN": desk.secret}})
    desk.write(".mcp.json", real)
    assert readable(desk) == []
    done = desk.sh("echo more >> notes.txt; git stash -q; git stash pop -q; git commit -qam more")
    assert (done.ok(), ".mcp.json is masked" in done.err) == ("", True)
    assert (
        host_sh(desk, "git status -s; git show --format= --name-only")
        == " M .mcp.json\nnotes.txt\n"
    )
    assert desk.read(".mcp.json") == real


def test_the_logins_of_agent_clients_stay_hidden(desk):
    names = [".gemini/oauth_creds.json", ".local/share/opencode/auth.json", ".gemini/GEMINI.md"]
    paths = [desk.write(desk.home / name) for name in names]
    assert access(desk, *paths, flags=["--read", desk.home]) == ["", "", "r"]

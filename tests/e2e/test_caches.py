"""The host's caches, in the layouts that their tools make. The real ones are in tests/ecosystem."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from support.repos import make_repository
from support.sight import sight

ONLINE = ["--allow-host", "example.com"]

# The project's file and its text, files that the tool needs, and files that must stay out of view.
TOOLS = {
    "go": (
        "go.mod",
        "",
        ".cache/go-build/00/x go/pkg/mod/x",
        "go/pkg/mod/cache/vcs/x go/src/x",
    ),
    "cargo": ("Cargo.toml", "", ".cargo/registry/x", ".cargo/git/x .cargo/credentials.toml"),
    "cargo git": ("Cargo.lock", 'source = "git+x"', ".cargo/git/x", ""),
    "maven": ("pom.xml", "", ".m2/repository/x", ".m2/settings.xml"),
    "mvnw": ("mvnw", "", ".m2/wrapper/x", ""),
    "gradle": (
        "build.gradle.kts",
        "",
        ".gradle/caches/modules-2/x .gradle/wrapper/dists/x",
        ".gradle/gradle.properties .gradle/daemon/x .gradle/caches/build-cache-1/x",
    ),
    "npm": ("package.json", "{}", ".npm/_cacache/x", ".npm/_logs/x .npmrc"),
    "pnpm": (
        "pnpm-lock.yaml",
        "",
        ".local/share/pnpm/store/v11/files/00/x .local/share/pnpm/store/v11/files/ff/x "
        ".cache/pnpm/x .cache/node/corepack/x",
        ".local/share/pnpm/global/x",
    ),
    "yarn 1": ("yarn.lock", "# yarn lockfile v1", ".cache/yarn/x", ""),
    "yarn": ("yarn.lock", "__metadata:", ".yarn/berry/cache/x", ".yarnrc.yml"),
    "bun": ("bun.lock", "", ".bun/install/cache/x", ""),
    "uv": ("uv.lock", "", ".cache/uv/archive-v0/x", ".cache/uv/git-v0/x"),
    "pip": ("requirements.txt", "", ".cache/pip/x", ""),
    "puppeteer": ("package.json", "puppeteer", ".cache/puppeteer/chrome/x", ""),
    "cypress": ("package.json", '"cypress"', ".cache/Cypress/x", ""),
}


def in_home(desk, names):
    return [desk.write(desk.home / name) for name in names.split()]


def go_project(desk):
    desk.write("go.mod")
    return in_home(desk, ".cache/go-build/00/x go/pkg/mod/x")


def variable(desk, name, **options):
    return desk.sh(f'echo "${name}"', **options).ok().strip()


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_uses_its_cache_and_cannot_change_it(desk, name):
    file, text, *lists = TOOLS[name]
    needed, private = (in_home(desk, names) for names in lists)
    assert sight(desk, *needed, flags=ONLINE) == ["none"] * len(needed)
    desk.write(file, text)
    script = 'for f; do cat "$f"; echo new >> "$f"; echo new > "$f.new"; rm "$f"; done'
    assert desk.sh(script, *needed, flags=ONLINE).ok() == desk.secret * len(needed)
    for path in needed:
        assert path.read_text() == desk.secret
        assert not path.with_suffix(".new").exists()
    assert desk.secret not in desk.run("cat", "/dev/null", *private, flags=ONLINE).out


@pytest.mark.native
def test_gos_housekeeping_costs_a_run_nothing(desk):
    entry, _ = go_project(desk)
    stamp = desk.write(desk.home / ".cache/go-build/trim.txt", "1")
    source = """
        import os, time
        own = os.path.abspath("go.mod")
        for path in entry, own:
            os.utime(path, (5, 5))
        with open(stamp, "r+") as file:
            is_recent = time.time() - int(file.read()) < 3600
        answer = [os.stat(entry).st_mtime == 5, os.stat(own).st_mtime == 5, is_recent]
    """
    assert desk.ask(source, {"entry": str(entry), "stamp": str(stamp)}) == [False, True, True]
    assert stamp.read_text() == "1"


def test_browsers_are_shown_without_their_profiles(desk):
    paths = in_home(
        desk, ".cache/ms-playwright/chromium-1/chrome .cache/ms-playwright/mcp-chrome/Cookies"
    )
    desk.write("package.json", "{}")
    assert sight(desk, *paths) == ["none", "none"]
    desk.write("package.json", '{"devDependencies": {"@playwright/test": "1"}}')
    assert sight(desk, *paths) == ["read", "none"]
    desk.sh('mkdir "$PLAYWRIGHT_BROWSERS_PATH/firefox-2"').ok()


def test_which_files_speak_for_the_project(desk):
    (cached,) = in_home(desk, "go/pkg/mod/x")
    make_repository(desk)
    desk.write("backend/go.mod")
    desk.write(desk.outside / "go.mod")
    desk.mkdir("backend/cmd/tool")
    desk.mkdir("frontend")
    assert sight(desk, cached) == ["write"]
    assert sight(desk, cached, cwd="backend/cmd/tool") == ["write"]
    assert sight(desk, cached, cwd="frontend", flags=["--read", desk.outside]) == ["none"]


def test_a_crowded_project_is_recognised(desk):
    paths = go_project(desk)
    for number in range(1500):
        desk.write(f"file{number}")
    assert sight(desk, *paths) == ["write", "write"]


def test_flags_keep_a_cache_out(desk):
    built, modules = go_project(desk)
    assert sight(desk, built, modules, flags=["--private-caches"]) == ["none", "none"]
    assert sight(desk, built, modules, flags=["--tmpfs", desk.home / ".cache"]) == ["none", "write"]
    assert sight(desk, built, modules, flags=["--hide", modules]) == ["write", "none"]
    assert sight(desk, built, modules, flags=["--read", modules.parent]) == ["write", "read"]
    for wider in desk.project, desk.home:
        assert sight(desk, built, modules, flags=["--read", wider]) == ["write", "write"]


def test_an_open_network_gets_only_the_public_caches(desk):
    desk.write("pom.xml")
    desk.write("mvnw")
    paths = in_home(desk, ".m2/repository/x .m2/wrapper/x")
    assert sight(desk, *paths, flags=ONLINE) == ["write", "write"]
    for flags in ["--net", "host"], ["--allow-host", "*"], ["--allow-http", "GET *"]:
        assert sight(desk, *paths, flags=flags) == ["none", "write"], flags


@pytest.mark.native
@pytest.mark.parametrize("planted", ["go.mod", "sub/go.mod"])
def test_a_tool_that_a_sandbox_brought_gets_no_cache_with_a_network(desk, planted):
    go, cargo = in_home(desk, "go/pkg/mod/x .cargo/registry/x")
    desk.write("Cargo.toml")
    desk.sh(f"mkdir sub; echo module a | tee {planted} >sub/Cargo.toml").ok()
    assert desk.run("cat", go).ok() == desk.secret
    online = desk.run("cat", go, cargo, flags=ONLINE)
    assert online.out == desk.secret
    assert desk.run("cat", go, flags=ONLINE).code == 1
    desk.host("sh", "-c", online.err.partition("if that is right: ")[2].splitlines()[0]).ok()
    assert desk.run("cat", go, flags=ONLINE).ok() == desk.secret


def test_the_users_settings_say_where_a_cache_is(desk):
    desk.write("go.mod")
    desk.write("Cargo.toml")
    built, modules, crates = (
        desk.write(desk.outside / name) for name in ["c/go-build/x", "mod/x", "cargo/registry/x"]
    )
    desk.write(desk.home / ".config/go/env", f"GOMODCACHE={modules.parent}\nCGO_ENABLED=0\n")
    desk.env |= {"XDG_CACHE_HOME": f"{desk.outside}/c", "CARGO_HOME": f"{desk.outside}/cargo"}
    script = """
        cat "$GOCACHE/x" "$GOMODCACHE/x" "$CARGO_HOME/registry/x"
        touch "$CARGO_HOME/lock"; echo "$CGO_ENABLED"
    """
    assert desk.sh(script).ok() == f"{desk.secret * 3}0\n"
    assert sight(desk, built, crates, flags=["--read", desk.outside]) == ["write", "write"]
    desk.sh(script, flags=["--read", desk.outside, *ONLINE]).ok()


def test_a_linked_cache_folder_leaves_the_private_one_writable(desk):
    desk.write("go.mod")
    desk.write(desk.outside / "go-build/x")
    (desk.home / ".cache").symlink_to(desk.outside)
    assert desk.sh("touch ~/.cache/other; cat ~/.cache/go-build/x").ok() == desk.secret


def test_a_project_cannot_say_where_a_cache_is(desk):
    (letter,) = in_home(desk, "documents/v10/letter")
    desk.write("go.mod")
    (desk.project / "cache").symlink_to(letter.parent)
    desk.write("pnpm-lock.yaml")
    desk.write("node_modules/.modules.yaml", f"layoutVersion: 5\nstoreDir: {letter.parent}\n")
    env = {"GOCACHE": str(desk.project / "cache"), "GOMODCACHE": str(desk.home)}
    assert sight(desk, letter, env=env) == ["none"]
    assert sight(desk, letter, env={"GOCACHE": str(letter.parent)}) == ["write"]


def test_pnpm_gets_the_store_that_the_project_was_installed_from(desk):
    store = desk.outside / ".pnpm-store"
    paths = [desk.write(store / name) for name in ["v10/files/00/x", "v10/files/ff/x", "other"]]
    desk.write("pnpm-lock.yaml")
    desk.write("node_modules/.modules.yaml", f'{{\n  "storeDir": "{store}/v10",\n}}')
    assert sight(desk, *paths) == ["write", "write", "none"]
    assert variable(desk, "pnpm_config_store_dir $npm_config_store_dir") == f"{store} {store}"


def install_hooks(desk, *rows):
    folder = desk.mkdir(desk.home / ".cache/pre-commit")
    with closing(sqlite3.connect(folder / "db.db")) as index, index:
        index.execute(
            "CREATE TABLE repos (repo TEXT, ref TEXT, path TEXT, PRIMARY KEY (repo, ref))"
        )
        for number, row in enumerate(rows):
            index.execute("INSERT INTO repos VALUES (?, ?, ?)", [*row, f"{folder}/repo{number}"])
    config = """
        repos:
        - repo: https://example.com/lint
          rev: 'v2.0'
        - repo: local
    """
    desk.write(".pre-commit-config.yaml", config)
    return [desk.write(folder / f"repo{number}/hook") for number in range(len(rows))]


def test_pre_commit_gets_the_projects_hooks_and_no_patches(desk):
    lint = "https://example.com/lint"
    rows = [(lint, "v2.0"), (f"{lint}:extra==1", "v2.0"), ("local:black", "1")]
    hooks = install_hooks(desk, *rows, (lint, "v1.0"), ("https://example.com/other", "v2.0"))
    patch = in_home(desk, ".cache/pre-commit/patch1700000000-1")
    assert sight(desk, *hooks, *patch) == ["write"] * 3 + ["none"] * 3
    source = """
        import sqlite3
        with sqlite3.connect(os.environ["PRE_COMMIT_HOME"] + "/db.db") as index:
            answer = index.execute("DELETE FROM repos WHERE ref != ''").rowcount
    """
    assert [desk.ask(source), desk.ask(source)] == [5, 5]


def test_pre_commits_index_is_not_shown_with_a_password(desk):
    private = f"https://me:{desk.secret}@example.com/other"
    install_hooks(desk, ("https://example.com/lint", "v2.0"), (private, "v1"))
    done = desk.sh("cat ~/.cache/pre-commit/db.db")
    assert done.code == 1
    assert "--overlay" in done.err
    assert desk.secret not in done.err


def in_workspace(desk, script):
    return desk.hutch("exec", "w", "--", "sh", "-ec", script)


def test_a_workspace_keeps_what_it_adds_until_it_is_reset(desk):
    built, _ = go_project(desk)
    in_home(desk, "go/pkg/mod/cache/vcs/x")
    desk.hutch("create", "w", "--workdir", ".").ok()
    script = 'cd "$GOCACHE"; cat 00/x; echo mine > 00/y; ls "$GOMODCACHE/cache/vcs"'
    assert in_workspace(desk, script).ok() == desk.secret
    desk.hutch("stop", "w").ok()
    assert in_workspace(desk, 'cd "$GOCACHE"; cat 00/y 00/x').ok() == f"mine\n{desk.secret}"
    assert not built.with_name("y").exists()
    desk.hutch("reset", "w").ok()
    assert in_workspace(desk, 'ls "$GOCACHE/00"').ok() == "x\n"


def test_a_workspace_goes_on_with_a_cache_of_its_own(desk):
    desk.hutch("create", "w", "--workdir", ".").ok()
    places = '"$GOCACHE" ~/go/pkg/mod'
    in_workspace(desk, f'for f in {places}; do mkdir -p "$f"; touch "$f/own"; done').ok()
    desk.hutch("stop", "w").ok()
    go_project(desk)
    assert in_workspace(desk, f'for f in {places}; do ls "$f"; done').ok() == "own\nown\n"


def test_a_shared_cache_stays_in_use(desk):
    go_project(desk)
    desk.hutch("create", "w", "--workdir", ".", "--cache-dir", desk.outside).ok()
    done = in_workspace(desk, 'echo "$GOCACHE"; cat ~/go/pkg/mod/x')
    assert done.ok() == f"/hutch/cache/go-build\n{desk.secret}"


def test_a_workspaces_own_workdir_calls_for_no_cache(desk):
    _, modules = go_project(desk)
    desk.hutch("create", "w").ok()
    in_workspace(desk, "touch go.mod").ok()
    desk.hutch("stop", "w").ok()
    assert in_workspace(desk, f"cat {modules}").code == 1


@pytest.mark.as_user
@pytest.mark.parametrize("backend", ["bwrap", "landlock"])
def test_without_overlays_a_cache_is_read_only_or_private(desk, backend):
    go_project(desk)
    desk.write(desk.outside / "x")
    desk.backend = backend
    script = """
        for cache in "$GOCACHE" "$GOMODCACHE"; do
            if cat "$cache/x" "$cache/00/x" 2>/dev/null | grep -q .; then echo host; fi
            if (mkdir -p "$cache" && touch "$cache/y") 2>/dev/null; then echo writable; fi
        done
    """
    assert desk.sh(script).ok().split() == ["writable", "host"]
    assert desk.sh(script, flags=ONLINE).ok().split() == ["writable", "writable"]
    assert desk.sh(script, env={"GOCACHE": str(desk.outside)}).ok().split() == ["writable", "host"]


@pytest.mark.as_user
def test_a_cache_that_takes_no_overlay_does_not_fail_the_launch(desk):
    """The kernel refuses a user's overlay on a folder that has a mount beneath it."""
    built, modules = go_project(desk)
    in_home(desk, "go/pkg/mod/cache/vcs/x")
    points = [desk.mkdir(desk.home / name) for name in [".cache/go-build/m", "go/pkg/mod/m"]]
    host = ["bwrap", "--dev-bind", "/", "/", *(word for at in points for word in ("--tmpfs", at))]
    script = f'touch "$GOCACHE/y"; cat {built} {modules} 2>/dev/null; touch "$GOMODCACHE/y"'
    done = desk.host(*host, *desk.confined("sh", "-c", script))
    assert (done.out, done.code) == (desk.secret, 1)
    done = desk.host(*host, *desk.confined("sh", "-c", script, flags=ONLINE))
    assert (done.out, done.code) == ("", 0)


def test_what_is_written_to_a_cache_counts_as_memory(desk):
    go_project(desk)
    script = 'head -c 200M /dev/zero > "$GOCACHE/big"; sleep 50'
    result = desk.result("sh", "-c", script, flags=["--memory", "50M"])
    assert result["limit"] == "memory"


def test_git_lfs_can_write_in_a_read_only_checkout(desk):
    make_repository(desk)
    stored = desk.write(".git/lfs/objects/x")
    script = "mkdir .git/lfs/tmp; echo > .git/lfs/tmp/y; mv .git/lfs/tmp/y .git/lfs/objects/x"
    done = desk.sh(f"{script}; touch .git/x", flags=["--read", "."])
    assert done.err.count("Read-only") == 1
    assert "'.git/x'" in done.err
    desk.sh(script, flags=["--read", ".git"]).ok()
    assert stored.read_text() == desk.secret


# The system's files that everyday programs look for.


def test_lscpu_tells_the_truth(desk):
    command = ["lscpu", "--parse=CPU,Core,Socket,Cache"]
    assert desk.run(*command).ok() == desk.host(*command).ok()
    assert desk.sh("ls /sys /sys/devices/system").ok().count("\n") == 5


def on_host_with(*options):
    return ["bwrap", "--dev-bind", "/", "/", *options]


@pytest.mark.as_user
def test_postgres_has_a_place_for_its_socket(desk):
    host = on_host_with("--tmpfs", "/run", "--dir", "/run/postgresql")
    script = "touch /var/run/postgresql/lock; ls /run/postgresql/"
    assert desk.host(*host, *desk.confined("sh", "-ec", script)).ok() == "lock\n"
    named = desk.confined("sh", "-ec", script, flags=["--read", "/var/run/postgresql"])
    assert "Read-only" in desk.host(*host, *named).err


@pytest.mark.as_user
def test_bash_reads_its_start_up_file_unless_that_has_a_credential(desk):
    start_up = desk.outside / "bashrc"
    host = on_host_with("--bind", start_up, "/etc/bash.bashrc")
    command = desk.confined("bash", "-ic", 'echo "$GREETING$NPM_TOKEN"')
    desk.write(start_up, "# Ask for no password.\nGREETING=hello\n")
    assert desk.host(*host, *command).out == "hello\n"
    desk.write(start_up, f"GREETING=hello\nexport NPM_TOKEN={desk.secret}\n")
    assert desk.host(*host, *command).out == "\n"


@pytest.mark.as_user
def test_the_user_database_names_a_shell_that_is_in_view(desk):
    own = shutil.copy("/bin/sh", desk.mkdir(desk.home / "bin") / "fish")

    def shell_inside(shell, **options):
        entry = f"me:x:{desk.user.uid}:{desk.user.gid}::{desk.home}:{shell}\n"
        host = on_host_with("--bind", desk.write(desk.outside / "passwd", entry), "/etc/passwd")
        done = desk.host(*host, *desk.confined("getent", "passwd", "me"), **options)
        return done.ok().strip().split(":")[-1]

    assert shell_inside("/bin/bash") == "/bin/bash"
    assert shell_inside("/usr/sbin/nologin") == "/bin/sh"
    assert shell_inside(own) == "/bin/sh"
    assert shell_inside(own, env={"SHELL": "/bin/bash"}) == "/bin/bash"
    assert shell_inside(own, env={"PATH": f"{own.parent}:/usr/bin"}) == str(own)

"""Profiles, and the options that they brought: optional entries, a lasting home, settings."""

import json
import os

import pytest

from support.mcp import Client, text_of

pytest_plugins = ["support.island", "support.api"]

FOLDER = ".config/hutch/profiles"
BUILT_IN = ["claude", "codex", "gemini", "opencode"]


def profile(desk, name, **keys):
    desk.write(desk.home / FOLDER / f"{name}.json", json.dumps(keys))
    return ["--profile", name]


@pytest.mark.as_user
def test_flags_beat_files_and_files_beat_profiles_and_the_variable_is_the_default(desk):
    named = profile(desk, "one", env={"A": "one", "B": "one", "C": "one"})
    profile(desk, "two", env={"A": "two", "D": "two"})
    desk.write("policy.json", json.dumps({"env": {"B": "file", "C": "file"}}))
    desk.env["HUTCH_PROFILE"] = "two"
    flags = ["--env", "C=flag", "--policy", "policy.json", *named]
    assert desk.sh("echo $A $B $C $D", flags=flags).ok() == "one file flag\n"
    assert desk.sh("echo $A $D").ok() == "two two\n"
    assert desk.sh("echo $A", env={"HUTCH_PROFILE": ""}).ok() == "\n"
    assert "$HUTCH_PROFILE" in desk.sh("true", env={"HUTCH_PROFILE": "gone"}).refused()


@pytest.mark.as_user
def test_extends_reads_each_profile_once_and_the_heir_wins(desk):
    profile(desk, "base", env={"A": "base", "B": "base"})
    profile(desk, "left", extends="base", env={"B": "left"})
    profile(desk, "right", extends=["base"], env={"C": "right"})
    desk.write("policy.json", json.dumps({"env": {"C": "own"}, "extends": ["left", "right"]}))
    assert desk.sh("echo $A $B $C", flags=["--policy", "policy.json"]).ok() == "base left own\n"
    both = ["--profile", "left", "--profile", "right"]
    assert desk.sh("echo $A $B $C", flags=both).ok() == "base left right\n"


@pytest.mark.as_user
def test_the_variable_does_not_change_a_workspace_that_keeps_its_policy(desk):
    def seen(*words):
        desk.hutch("create", "box", *words).ok()
        return desk.hutch("exec", "box", "--", "sh", "-c", "echo $A$B").ok().strip()

    profile(desk, "default", env={"A": "a"})
    assert seen("--env", "B=b") == "b"
    desk.env["HUTCH_PROFILE"] = "default"
    desk.hutch("mcp", "--workspace", "box", input="").ok()
    assert seen("--update") == "b"
    assert seen("--update", "--env", "B=c") == "ac"


@pytest.mark.as_user
def test_learn_does_not_write_out_the_default_profile(desk):
    named = profile(desk, "default", allow_host=["example.com"])
    env = {"HUTCH_PROFILE": "default"}
    assert "allow_host" not in desk.hutch("learn", "--", "/bin/true", env=env).json
    assert "allow_host" in desk.hutch("learn", *named, "--", "/bin/true").json


@pytest.mark.as_user
def test_a_profile_may_replace_or_extend_a_built_in_one(desk):
    def names(**keys):
        return str(desk.hutch("explain", "--json", *profile(desk, "claude", **keys)).json["env"])

    assert "IS_SANDBOX" not in names()
    assert "IS_SANDBOX" in names(extends="claude")


@pytest.mark.as_user
def test_mistakes_name_their_cause(desk):
    profile(desk, "a", extends="b")
    profile(desk, "b", extends="a")
    profile(desk, "typo", raed=["x"])
    profile(desk, "near", extend="a")
    profile(desk, "number", extends=3)
    profile(desk, "place", keep_home="../x")
    profile(desk, "file", add_file=["relative=text"])
    profile(desk, "field", secret=[{"name": "A", "host": "example.com", "field": "a"}])
    for at in range(70):
        profile(desk, f"deep{at}", extends=f"deep{at + 1}")
    (desk.home / FOLDER / "codex.json").symlink_to("gone")
    for name, cause in {
        "a": "extends itself",
        "typo": 'typo.json:1:2: unknown key "raed"',
        "near": 'did you mean "extends"',
        "number": "found a number",
        "place": "--keep-home takes a name",
        "file": "full path",
        "field": 'only a "file"',
        "deep0": "at most 64 profiles",
        "codex": "codex.json",
        "CLAUDE": "did you mean claude?",
        "claude-code": "did you mean claude?",
        "../project/x": "--policy FILE",
    }.items():
        assert cause in desk.hutch("explain", "--profile", name).refused(), name


@pytest.mark.as_user
def test_no_file_of_the_project_is_loaded(desk):
    for name in ("mine.json", "hutch/profiles/mine.json", f"{FOLDER}/mine.json"):
        desk.write(name, "{}")
    for config in (None, ".", ""):
        done = desk.hutch("explain", "--profile", "mine", env={"XDG_CONFIG_HOME": config})
        assert "there is no profile" in done.refused()
    desk.hutch("explain", "--profile", "mine", env={"XDG_CONFIG_HOME": str(desk.project)}).ok()


@pytest.mark.as_user
def test_ls_and_show(desk):
    profile(desk, "mine", description="for\x1bwork", memory="1G")
    desk.write(desk.home / FOLDER / "broken.json", "{")
    listed = {entry["name"]: entry for entry in desk.hutch("profile", "ls", "--json").json}
    assert list(listed) == sorted([*BUILT_IN, "mine", "broken"])
    assert "broken.json:1" in listed["broken"]["error"]
    assert "for\\x1bwork" in desk.hutch("profile", "ls").ok()
    assert desk.hutch("profile", "show", "mine").json["memory"] == "1G"
    desk.hutch("profile", "show", "broken").refused()
    for name in BUILT_IN:
        copy = desk.write(desk.outside / "copy.json", desk.hutch("profile", "show", name).ok())
        plan = desk.hutch("explain", "--json", "--profile", name).json
        assert plan == desk.hutch("explain", "--json", "--policy", copy).json
        assert any("no key or login" in warning for warning in plan["warnings"])


@pytest.mark.native
def test_an_optional_path_may_come_and_go(desk):
    data = desk.outside / "data"
    maybe = {"path": str(data), "optional": True}
    moved = {"source": str(data), "target": "/data", "optional": True}
    flags = profile(desk, "mine", read=[maybe], mount=[moved], socket=[maybe])
    desk.hutch("create", "box", *flags).ok()
    desk.write(data)
    desk.hutch("create", "box", "--update").ok()
    assert desk.hutch("exec", "box", "--", "cat", data, "/data").ok() == desk.secret * 2
    data.unlink()
    desk.sh("true", flags=profile(desk, "mine", read=[maybe | {"optional": False}])).refused()


@pytest.mark.native
def test_no_sandbox_changes_a_profile(desk):
    profile(desk, "mine")
    linked = desk.write("dotfiles/linked.json", "{}")
    (desk.home / FOLDER / "linked.json").symlink_to(linked)
    script = f"""
        for change in 'echo x >~/{FOLDER}/mine.json' 'echo x >~/{FOLDER}/claude.json' \\
            'mv ~/.config/hutch ~/.config/old' 'echo x >dotfiles/linked.json' \\
            'mv dotfiles old' 'echo x >~/.config/other'; do
            sh -c "$change" 2>/dev/null && echo yes || echo no
        done
    """
    assert desk.sh(script, flags=["--write", desk.home]).ok().split() == ["no"] * 5 + ["yes"]
    assert desk.sh("echo x >dotfiles/linked.json").code != 0


@pytest.mark.native
def test_no_sandbox_leaves_the_first_profile(desk):
    (desk.home / ".config").symlink_to(desk.mkdir("config"))
    plant = "cd config; mkdir -p hutch/profiles; echo {} | tee hutch/profiles/claude.json >other"
    desk.sh(plant).ok()
    assert (desk.project / "config/other").exists()
    assert not (desk.home / FOLDER / "claude.json").exists()


def test_a_home_lasts_for_one_label_and_one_project(desk):
    def visits(label, **options):
        script = "echo >>~/visits; wc -l <~/visits"
        return int(desk.sh(script, flags=["--keep-home", label], **options).ok())

    desk.hutch("explain", "--keep-home", "a").ok()
    assert not (desk.state / "homes").exists()
    other = desk.mkdir(desk.outside / "project")
    assert [visits("a"), visits("a"), visits("b"), visits("a", cwd=other)] == [1, 2, 1, 1]
    assert not (desk.home / "visits").exists()


def test_the_first_run_with_a_lasting_home_keeps_the_projects_folders_on_path(desk):
    path = f"{desk.mkdir('.venv/bin')}:/usr/bin"
    seen = desk.run("printenv", "PATH", flags=["--keep-home", "a"], env={"PATH": path})
    assert seen.ok() == f"{path}\n"


def test_settings_are_shown_without_credentials_and_the_hosts_never_change(desk):
    text = json.dumps({"model": "large", "env": {"API_TOKEN": desk.secret}})
    settings = desk.write(desk.home / ".tool/settings.json", text)
    skill = desk.write(desk.home / ".tool/skills/one.md", "skill")
    named = ["~/.tool/settings.json", "~/.tool/skills", "~/.tool/missing"]
    flags = profile(desk, "tool", keep_home="tool", settings=named, add_file=["~/.seed=first"])
    look = "cat ~/.tool/settings.json ~/.tool/skills/one.md ~/.seed"
    change = "echo own >~/.tool/settings.json; echo own >~/.seed; ! touch ~/.tool/skills/one.md"
    masked = text.replace(desk.secret, "masked-by-hutch")
    assert desk.sh(f"{look}; {change}", flags=flags).ok() == f"{masked}skillfirst"
    assert (settings.read_text(), skill.read_text()) == (text, "skill")
    assert desk.sh(look, flags=flags).ok() == "own\nskillown\n"
    settings.write_text("{}")
    assert desk.sh(look, flags=flags).ok() == "{}skillown\n"


@pytest.mark.native
def test_a_home_without_a_workdir_goes_by_the_writable_folder(desk):
    def visits(folder):
        flags = ["--keep-home", "a", "--write", folder]
        return int(desk.sh("echo >>~/v; wc -l <~/v", flags=flags, cwd=desk.home).ok())

    assert [visits(desk.project), visits(desk.outside), visits(desk.project)] == [1, 1, 2]


@pytest.mark.native
@pytest.mark.parametrize("place", ["~/", "~/.tool"])
def test_a_tmpfs_over_the_lasting_home_gets_the_settings_too(desk, place):
    desk.write(desk.home / ".tool/settings.json", "{}")
    flags = ["--keep-home", "a", "--settings", "~/.tool/settings.json", "--add-file", "~/.tool/a=a"]
    look = "cat ~/.tool/*; echo own >~/.tool/a"
    assert desk.sh(look, flags=flags).ok() == "a{}"
    assert desk.sh(look, flags=[*flags, "--tmpfs", place]).ok() == "a{}"
    assert desk.sh(look, flags=flags).ok() == "own\n{}"


@pytest.mark.native
def test_a_folder_in_the_place_of_settings_fails_no_later_start(desk):
    settings = desk.write(desk.home / "tool.json", "{}")
    flags = ["--keep-home", "a", "--settings", settings]
    desk.sh("rm ~/tool.json; mkdir -p ~/tool.json/full", flags=flags).ok()
    settings.write_text("[]")
    desk.sh("true", flags=flags).ok()


@pytest.mark.native
def test_no_credential_comes_in_with_claudes_settings(desk):
    url = f"https://me:{desk.secret}@example.com/x"
    token = json.dumps({"env": {"API_TOKEN": desk.secret}})
    masked = {
        "skills/one/scripts/deep/.env": f"API_TOKEN={desk.secret}",
        "skills/one/token.json": token,
        "skills/one/.git/config": f'[remote "origin"]\n\turl = {url}',
        "plugins/cache/market/plugin/1.0/.mcp.json": token,
        "plugins/known_marketplaces.json": json.dumps({"url": url}),
    }
    absent = {"plugins/data/plugin/state": desk.secret, "skills/one/.aws/credentials": desk.secret}
    for name, text in (masked | absent).items():
        desk.write(desk.home / ".claude" / name, text)

    def having(text, *flags):
        script = 'cd ~/.claude; grep -rlsF "$1" * || true'
        return set(desk.sh(script, text, flags=["--profile", "claude", *flags]).ok().split())

    assert having(desk.secret) == set()
    assert having("masked-by-hutch") == masked.keys()
    assert having(desk.secret, "--read", "~/.claude/plugins/data") == {"plugins/data/plugin/state"}


@pytest.mark.native
def test_hide_keeps_out_settings_behind_a_link(desk):
    (desk.home / "tool.json").symlink_to(desk.write(desk.outside / "tool.json", "{}"))
    flags = ["--settings", "~/tool.json"]
    assert desk.sh("cat ~/tool.json", flags=flags).ok() == "{}"
    assert desk.sh("cat ~/tool.json", flags=[*flags, "--hide", desk.outside]).code == 1


@pytest.mark.native
def test_claude_starts_whatever_its_own_files_hold(desk):
    """Its history is large and has cut characters, and "env" would override the placeholder."""
    state = desk.home / ".claude.json"
    settings = {"env": {"ANTHROPIC_API_KEY": desk.secret, "A": "b"}}
    desk.write(desk.home / ".claude/settings.json", json.dumps(settings))
    flags = ["--profile", "claude"]
    desk.write(state, json.dumps({"history": "x" * 2**21, "primaryApiKey": desk.secret}))
    seed, copy = (
        desk.sh("cat ~/.claude.json ~/.claude/settings.json", flags=flags).ok().split("\n", 1)
    )
    assert json.loads(seed) == {"hasCompletedOnboarding": True}
    assert json.loads(copy) == {"env": {"A": "b"}}
    desk.write(state, json.dumps({"history": "\ud83d", "someToken": desk.secret}))
    desk.sh("true", flags=flags).ok()
    shown = desk.sh("cat ~/.claude.json", flags=["--read", desk.home]).ok()
    assert "history" in shown
    assert desk.secret not in shown


@pytest.mark.as_user
def test_codexs_login_is_sent_only_to_the_models_paths(desk):
    login = {"tokens": {"access_token": desk.secret}}
    desk.write(desk.home / ".codex/auth.json", json.dumps(login))
    for path, verdict in {"codex/responses": "allowed", "conversations": "refused"}.items():
        request = f"GET https://chatgpt.com/backend-api/{path}"
        assert f"{path}: {verdict}" in desk.hutch("explain", "--profile", "codex", request).ok()


@pytest.mark.native
def test_add_file_takes_the_place_of_a_generated_file(desk):
    assert desk.run("cat", "/etc/hosts", flags=["--add-file", "/etc/hosts=own"]).ok() == "own"


@pytest.mark.native
def test_a_link_in_a_lasting_home_leads_no_write_to_the_host(desk):
    desk.write(desk.home / ".tool/settings.json", "{}")
    desk.sh("ln -s $1 ~/.tool", desk.outside, flags=["--keep-home", "a"]).ok()
    desk.sh("true", flags=["--keep-home", "a", "--settings", "~/.tool/settings.json"])
    assert os.listdir(desk.outside) == []


@pytest.mark.native
def test_a_login_is_a_field_of_a_file_and_follows_a_refresh(desk, api):
    def log_in(token):
        desk.write(desk.home / "new", json.dumps({"oauth": {"access": token, "refresh": "r"}}))
        (desk.home / "new").rename(desk.home / "login.json")

    entry = {"name": "TOKEN", "host": "allowed.test", "optional": True}
    sources = [{"variable": "UNSET"}, {"file": "~/login.json", "field": "key"}]
    sources += [{"file": "~/login.json", "field": "oauth.access"}, {}]
    flags = profile(desk, "mine", secret=[entry | source for source in sources])
    log_in("first-token")
    job = api.start("while True: print(fetch()[1]); input()", *flags)
    placeholder = job.read_line()
    log_in("second-token")
    while api.keys[-1] == "first-token":
        job.send_line()
        assert job.read_line() == placeholder
    assert (api.keys[0], api.keys[-1]) == ("first-token", "second-token")
    assert "-token" not in placeholder

    desk.write(desk.home / "login.json", '{"oauth": ' + desk.secret)
    refusal = desk.sh("true", flags=flags).refused()
    assert "not valid JSON" in refusal
    assert desk.secret not in refusal


@pytest.mark.native
def test_an_heirs_source_replaces_an_optional_one_also_in_a_workspace(desk, api):
    entry = {"name": "TOKEN", "host": "allowed.test"}
    profile(desk, "base", secret=[entry | {"optional": True}])
    desk.write(desk.home / "login.json", '{"key": "from-the-file"}')
    source = {"file": "~/login.json", "field": "key"}
    desk.hutch(
        "create", "box", *profile(desk, "mine", extends="base", secret=[entry | source])
    ).ok()
    api.ask("answer = fetch()", via=("exec", "box"))
    assert api.keys == ["from-the-file"]


@pytest.mark.native
def test_a_secret_flag_means_the_variable_and_not_a_profiles_login(desk, api):
    login = desk.write(desk.home / "login", "from-the-file")
    entry = {"name": "TOKEN", "host": "other.test", "optional": True, "file": str(login)}
    flags = [*profile(desk, "mine", secret=[entry]), "--secret", "TOKEN@allowed.test"]
    api.ask("answer = fetch()", *flags)
    assert api.keys == [desk.env["TOKEN"]]


def test_with_shell_confines_the_shell_and_fails_closed(desk):
    outside = desk.write(desk.outside / "file")
    desk.hutch("create", "box", "--workdir", ".").ok()
    agent = 'cat "$1"; "$SHELL" -c "echo made >made; cat $1" 2>/dev/null; echo " $SHELL"'
    seen, shell = (
        desk.hutch("with-shell", "box", "--", "sh", "-c", agent, "sh", outside).ok().split()
    )
    assert (seen, desk.read("made")) == (desk.secret, "made\n")
    assert "--profile codex" in desk.hutch("with-shell", "box", "--", "codex").refused()
    launched = ["/no/npx", "-y", "@google/gemini-cli@1"]
    assert "--profile gemini" in desk.hutch("with-shell", "box", "--", *launched).refused()
    desk.hutch("rm", "box").ok()
    desk.host(shell, "-c", "true").refused()
    desk.hutch("with-shell", "box", "--", "true").refused()


@pytest.mark.as_user
@pytest.mark.parametrize("name", ["claude-code", "codex-mcp-client", "a-program"])
def test_clients_that_would_show_the_model_json_get_the_text_alone(desk, name):
    client = Client(desk, version=None)
    info = {"name": name, "version": "1"}
    client.result("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=info)
    reply = client.call("shell", command="echo hello")
    assert "hello" in text_of(reply)
    assert ("structuredContent" in reply) == (name == "a-program")
    assert ("outputSchema" in client.tools()["shell"]) == (name == "a-program")

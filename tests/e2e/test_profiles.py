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


def test_with_shell_confines_the_shell_and_fails_closed(desk):
    outside = desk.write(desk.outside / "file")
    desk.hutch("create", "box", "--workdir", ".").ok()
    agent = 'cat "$1"; "$SHELL" -c "echo made >made; cat $1" 2>/dev/null; echo " $SHELL"'
    seen, shell = (
        desk.hutch("with-shell", "box", "--", "sh", "-c", agent, "sh", outside).ok().split()
    )
    assert (seen, desk.read("made")) == (desk.secret, "made\n")
    assert "--profile codex" in desk.hutch("with-shell", "box", "--", "codex").refused()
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

"""Toolchains in the layouts that their installers make. The real ones are in tests/ecosystem."""

import os
import shutil

import pytest

from support import PYTHON
from support.sight import sight


def program(desk, path, script='echo "ran"'):
    return desk.write(desk.home / path, f"#!/bin/sh\n{script}\n", 0o755)


def link(desk, path, target):
    path = desk.home / path
    desk.mkdir(path.parent)
    path.symlink_to(target)
    return path


def files(desk, folder, *names):
    return [desk.write(os.path.normpath(desk.home / folder / name)) for name in names]


def on_path(desk, *folders):
    desk.env["PATH"] = ":".join([*(str(desk.home / name) for name in folders), desk.env["PATH"]])


def quietly(desk, *command, **options):
    done = desk.run(*command, **options)
    assert done.err == ""
    return done.ok().strip()


# The folder on PATH, then files that are needed, then files that must stay out of view.
LAYOUTS = {
    "pyenv": (".pyenv/shims", "../libexec/pyenv ../versions/3.12/lib/x", "../versions/a/pip.conf"),
    "nvm": (
        ".nvm/versions/node/v22/bin",
        "node ../lib/node_modules/npm/x ../include/x",
        "../etc/npmrc",
    ),
    "cargo": (".cargo/bin", "rustup ../env", "../credentials.toml ../config.toml"),
    "conda": (
        "miniforge3/bin",
        "../conda-meta/history ../ssl/cacert.pem ../envs/a/lib/x",
        "../.condarc ../pkgs/urls.txt ../conda-meta/state ../envs/a/conda-meta/state",
    ),
    "go": ("sdk/go1.26/bin", "go ../pkg/tool/x ../src/fmt/x", "../../beside"),
    "jdk": ("jdks/21/bin", "java ../release ../conf/x", "../conf/management/jmxremote.password"),
    "maven": ("maven/bin", "mvn ../boot/x ../conf/logging/x", "../conf/settings.xml"),
    "homebrew": (".linuxbrew/bin", "../Cellar/a/1/x ../opt/x", "../var/db/x ../etc/my.cnf"),
    "asdf": (".asdf/shims", "../installs/ruby/3/x ../plugins/x", "../downloads/x"),
    "unknown": ("tools/thing/bin", "../lib/x ../share/x", "../notes.txt"),
    "plain folder": ("tools/scripts", "helper", "../lib/x"),
    "~/bin": ("bin", "helper", "../lib/x ../share/x"),
    "~/.local": (".local/bin", "helper", "../share/app/x ../lib/python3.11/site-packages/x"),
    "node in ~/.local": (".local/bin", "node ../lib/node_modules/x", "../share/app/x ../state/x"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_what_is_shown_of_a_toolchain(desk, name):
    folder, *lists = LAYOUTS[name]
    needed, private = (files(desk, folder, *words.split()) for words in lists)
    program(desk, f"{folder}/tool")
    on_path(desk, folder)
    assert quietly(desk, "env", "tool") == "ran"
    assert sight(desk, *needed) == ["read"] * len(needed)
    assert desk.secret not in desk.run("cat", *private).out
    assert desk.run("cat", private[0], flags=["--read", private[0]]).ok() == desk.secret


def test_a_toolchain_that_nothing_names_is_not_shown(desk):
    paths = files(desk, ".", ".pyenv/shims/x", ".pyenv/versions/x", ".cargo/registry/x")
    desk.env["PATH"] = str(link(desk, "bin/grep", shutil.which("grep")).parent)
    link(desk, "bin/sh", "/bin/sh")
    assert sight(desk, *paths) == ["none"] * 3


def test_a_commands_path_may_turn_in_a_folder_that_is_not_shown(desk):
    desk.host(PYTHON, "-m", "venv", "--without-pip", desk.home / "v").ok()
    app = desk.mkdir(desk.home / "app")
    for path in f"{app}/../v/bin/python", "../app/../v/bin/python":
        assert desk.run(path, "-c", "import sys; print(sys.prefix)").ok() == f"{desk.home}/v\n"


def test_a_hidden_toolchain_stays_hidden(desk):
    paths = files(desk, "conda", "conda-meta/history", "bin/x", ".condarc")
    on_path(desk, "conda/bin")
    assert sight(desk, *paths[:2]) == ["read", "read"]
    assert sight(desk, *paths, flags=["--hide", desk.home / "conda"]) == ["none"] * 3


def test_links_lead_from_a_folder_of_programs(desk):
    """As pipx and `npm install -g` leave them, and a chain through a link to a folder."""
    _, data = files(desk, ".local/share/pipx/venvs/a", "pyvenv.cfg", "lib/data")
    a = program(desk, ".local/share/pipx/venvs/a/bin/a", f"cat {data}")
    (dependency,) = files(desk, ".local/lib/node_modules", "other/index.js")
    program(desk, ".local/lib/node_modules/b/cli.js", f"cat {dependency}")
    program(desk, "apps/c-1.0/c")
    link(desk, "apps/current", "c-1.0")
    link(desk, ".local/bin/a", a)
    link(desk, ".local/bin/b", "../lib/node_modules/b/cli.js")
    link(desk, ".local/bin/c", "../../apps/current/c")
    private = files(desk, ".", "apps/c-1.0/notes", "documents/letter")
    link(desk, ".local/bin/folder", "../../documents")
    link(desk, ".local/bin/file", private[1])
    on_path(desk, ".local/bin")
    assert quietly(desk, "sh", "-c", "a; b; c") == f"{desk.secret * 2}ran"
    assert sight(desk, *private) == ["none", "none"]


def test_a_nix_profile_shows_the_store(desk):
    store = desk.root / "nix/store"
    library = desk.write(store / "aaa-library/lib/x")
    tool = program(desk, store / "bbb-tool/bin/tool", f'cat {library}; echo " $NIX_LDFLAGS"')
    link(desk, store / "ccc-profile/bin/tool", tool)
    link(desk, ".local/state/nix/profiles/profile-1-link", store / "ccc-profile")
    link(desk, ".local/state/nix/profiles/profile", "profile-1-link")
    link(desk, ".nix-profile", ".local/state/nix/profiles/profile")
    on_path(desk, ".nix-profile/bin")
    assert quietly(desk, "env", "tool", env={"NIX_LDFLAGS": "-lx"}) == f"{desk.secret} -lx"


def test_the_command_leads_to_its_interpreter(desk):
    shell = desk.mkdir(desk.outside / "shell/bin") / "dash"
    shutil.copy("/bin/sh", shell)
    script = desk.write(desk.outside / "job", f"#!{shell}\necho ran\n", 0o755)
    assert quietly(desk, script) == "ran"
    beside = desk.write(desk.outside / "shell/lib/x")
    assert desk.run(shell, "-c", f"cat {beside}").code == 1
    # The same line in a file that a sandbox could have written.
    assert desk.run(shutil.copy(script, desk.project)).code in (126, 127)


def test_variables_lead_to_toolchains_and_are_passed_on(desk):
    paths = files(desk, "jdk", "release", "bin/java", "lib/x")
    (private,) = files(desk, "documents", "letter")
    desk.env |= {
        "JAVA_HOME": str(desk.home / "jdk"),
        "GOROOT": str(private.parent),
        "LD_LIBRARY_PATH": f"{private.parent}:{desk.home}/jdk/lib::/nowhere",
    }
    result = desk.result("sh", "-c", 'echo "$JAVA_HOME,$GOROOT,$LD_LIBRARY_PATH"')
    assert result["stdout"] == f"{desk.home}/jdk,,{desk.home}/jdk/lib\n"
    assert "GOROOT" in result["sandbox"]["dropped_env"]
    assert sight(desk, paths[0], private) == ["read", "none"]
    assert sight(desk, paths[0], flags=["--unset-env", "JAVA_HOME"]) == ["none"]


def test_a_store_of_compilers_is_shown_with_its_program(desk):
    compiler = files(desk, ".rustup", "toolchains/stable/x")
    program(desk, "bin/cargo")
    on_path(desk, "bin")
    assert sight(desk, *compiler) == ["read"]


def test_too_broad_a_folder_on_path_is_not_shown(desk):
    paths = files(desk, ".", "letter", "pyvenv.cfg", "conda-meta/history", "../outside/x")
    program(desk, "bin/tool")
    on_path(desk, ".", "..", "/", "bin")
    desk.env |= {"VIRTUAL_ENV": str(desk.home), "JAVA_HOME": "/"}
    assert sight(desk, paths[0], paths[2], paths[3]) == ["none"] * 3


def test_odd_pieces_are_passed_over(desk):
    link(desk, "loop", "loop")
    link(desk, "bin/dangling", "/nowhere")
    link(desk, "bin/proc", "/proc/self/exe")
    desk.mkdir(desk.home / "venv/bin")
    desk.mkdir(".venv/lib/python3.11/site-packages/folder.pth")
    desk.write(".venv/pyvenv.cfg", b"home=\xff\0\nhome")
    os.mkfifo(desk.home / "venv/pyvenv.cfg")
    os.mkfifo(desk.project / ".venv/lib/python3.11/site-packages/pipe.pth")
    files(desk, ".", "file")
    on_path(desk, "loop", "bin", "venv/bin", "file", "x" * 5000, "/proc/self/cwd", "/dev/fd")
    desk.env["PATH"] += "::.:relative"
    assert quietly(desk, "echo", "ran", env={"JAVA_HOME": "x", "RUSTUP_HOME": "y"}) == "ran"


@pytest.mark.as_user
def test_too_many_links_are_reported(desk):
    for number in range(1100):
        link(desk, f"bin/{number}", "/nowhere")
    on_path(desk, "bin")
    done = desk.run("echo", "ran")
    assert done.ok() == "ran\n"
    assert "more than 1024" in done.err


# Python.


def make_venv(desk, folder, python=PYTHON, activate=True):
    """Returns its site-packages."""
    venv = desk.home / folder
    desk.host(python, "-m", "venv", "--without-pip", venv).ok()
    if activate:
        desk.env["VIRTUAL_ENV"] = str(venv)
        on_path(desk, venv / "bin")
    return next(venv.glob("lib/python*/site-packages"))


def install_python(desk, folder):
    """A working interpreter with a prefix of its own."""
    real = os.path.realpath(PYTHON)
    name = os.path.basename(real)
    link(desk, f"{folder}/lib/{name}", f"/usr/lib/{name}")
    return shutil.copy(real, desk.mkdir(desk.home / folder / "bin"))


def make_library(desk, name="shapes", source="src"):
    desk.write(desk.home / name / "pyproject.toml", "[project]\n")
    return desk.write(desk.home / name / source / f"{name}.py", "VALUE = 6\n").parent


@pytest.mark.parametrize("place", [None, "/workspace"])
def test_a_projects_venv_leads_to_its_python(desk, place):
    python = install_python(desk, "pythons/3")
    (private,) = files(desk, "pythons/3", "notes")
    site = make_venv(desk, "project/.venv", python, activate=False)
    desk.write(site / "own.pth", f"{make_library(desk, 'project')}\n")
    source = f"import os, project, sys; print(sys.base_prefix, os.path.exists('{private}'))"
    desk.write(".venv/bin/job", f"#!{desk.project}/.venv/bin/python\n{source}\n", 0o755)
    flags = ["--workdir-at", place] if place else []
    wanted = f"{desk.home}/pythons/3 False"
    assert quietly(desk, "sh", "-c", ".venv/bin/job", flags=flags) == wanted
    on_path(desk, "project/.venv/bin")
    assert quietly(desk, "job", flags=flags) == wanted


def test_a_venv_is_found_from_the_command_alone(desk):
    site = make_venv(desk, "venvs/a", install_python(desk, "python"), activate=False)
    desk.write(site / "shapes.pth", f"{make_library(desk)}\n")
    python = desk.home / "venvs/a/bin/python"
    assert quietly(desk, python, "-c", "import shapes; print(shapes.VALUE)") == "6"


def test_a_venv_made_in_a_checkouts_top_does_not_show_the_checkout(desk):
    make_venv(desk, "other")
    private = files(desk, "other", ".git/HEAD", "code.py")
    assert sight(desk, *private) == ["none", "none"]
    assert quietly(desk, "python", "-c", "import sys; print(sys.prefix)") == f"{desk.home}/other"


def test_editable_installs_show_only_their_code(desk):
    site = make_venv(desk, "venv")
    shapes, flat = make_library(desk), make_library(desk, "flat", ".")
    mapped, hooked = make_library(desk, "it's"), make_library(desk, "hooked")
    desk.write(site / "a.pth", b"\xef\xbb\xbf%s\r\n# note\r\n%s\r\n" % (bytes(shapes), bytes(flat)))
    mapping = {"m": str(mapped / "it's")}
    desk.write(site / "__editable___m_1_finder.py", f"MAPPING = {mapping!r}\n")
    hook = desk.write(hooked / "__init__.py")
    desk.write(site / "_editable_impl_h.py", f"F.map_module('h', '{hook}')\n")
    (letter,) = files(desk, "documents", "letter")
    desk.write(site / "b.pth", f"{letter.parent}\n{desk.home}\n/\n")
    private = files(desk, ".", "shapes/notes", "flat/.env", "flat/.git/config", "venv/pip.conf")
    code = [shapes / "shapes.py", flat / "flat.py", mapped / "it's.py", hooked / "hooked.py"]
    assert sight(desk, *code, letter, *private) == ["read"] * 4 + ["none"] * 5


def test_user_site_is_opt_in(desk):
    site = desk.host(PYTHON, "-c", "import site; print(site.USER_SITE)").ok().strip()
    desk.write(f"{site}/shapes.pth", f"{make_library(desk)}\n")
    script = f"#!{PYTHON}\nimport sys, shapes\nsys.argv[0] = ''\nprint(shapes.VALUE)\n"
    desk.write(desk.home / ".local/bin/job", script, 0o755)
    on_path(desk, ".local/bin")
    done = desk.run("job")
    assert done.code == 1
    assert "--user-site" in done.err
    assert quietly(desk, "job", flags=["--user-site"]) == "6"


# What one sandbox plants does not widen the next one's view.


@pytest.mark.as_user
@pytest.mark.parametrize(
    "plant",
    [
        'echo "home = $1/bin" > .venv/pyvenv.cfg',
        'echo "home = $1" > .venv/pyvenv.cfg',
        'ln -s "$1/bin/tool" .venv/bin/python',
        'ln -s "$1/bin/tool" .venv/bin/ls',
        'ln -s "$1/node_modules/a/tool" .venv/bin/ls',
        'printf "#!$1/bin/tool\\n" > .venv/bin/ls; chmod +x .venv/bin/ls',
        'rmdir .venv/bin; ln -s "$1/bin" .venv/bin',
        'rm -r .venv; ln -s "$1" .venv',
        'echo "$1" > .venv/lib/python3.11/site-packages/a.pth',
        "echo \"'$1'\" > .venv/lib/python3.11/site-packages/__editable___a_finder.py",
        'rm -r .venv; ln -s "$1/../venv" .venv',
    ],
)
def test_a_planted_lead_shows_no_private_folder(desk, plant):
    for name in "bin/tool", "node_modules/a/tool":
        program(desk, f"victim/{name}")
    files(desk, "victim", "pyproject.toml", "lib/x")
    desk.write(desk.home / "venv/pyvenv.cfg")
    desk.write(desk.home / "venv/lib/python3.11/site-packages/a.pth", f"{desk.home}/victim\n")
    desk.write(".venv/pyvenv.cfg")
    desk.mkdir(".venv/bin")
    desk.mkdir(".venv/lib/python3.11/site-packages")
    on_path(desk, "project/.venv/bin")
    desk.env["VIRTUAL_ENV"] = str(desk.project / ".venv")
    desk.sh(plant, desk.home / "victim").ok()
    # Also from another folder, where the venv is no longer writable.
    for cwd in desk.project, desk.mkdir("../elsewhere"):
        done = desk.run("ls", desk.home / "victim", cwd=cwd)
        assert (done.out, done.code in (2, 126, 127)) == ("", True)


def test_an_editable_install_in_a_writable_venv_needs_the_users_word(desk):
    source = make_library(desk)
    desk.write(make_venv(desk, "project/.venv") / "shapes.pth", f"{source}\n")
    command = ["python", "-c", "import shapes; print(shapes.VALUE)"]
    done = desk.run(*command)
    assert done.code == 1
    assert f"--read {source}" in done.err
    assert quietly(desk, *command, flags=["--read", source]) == "6"


def test_a_venv_in_a_checkout_leads_only_within_it(desk):
    desk.write(desk.home / "mono/.git/HEAD")
    inner, outer = make_library(desk, "mono/lib"), make_library(desk)
    desk.write(make_venv(desk, "mono/app/env") / "a.pth", f"{inner}\n{outer}\n")
    assert sight(desk, desk.write(inner / "x"), desk.write(outer / "x")) == ["read", "none"]


def test_a_toolchain_keeps_its_place_beside_broad_rules(desk):
    program(desk, "tools/bin/tool")
    on_path(desk, "tools/bin")
    libraries = desk.mkdir(desk.home / "tools/lib")
    desk.env["LD_LIBRARY_PATH"] = f"{libraries}:{desk.outside}"
    broad = ["--read", "/"], ["--write", "/"], ["--read", desk.home]
    for flags in *broad, ["--mount", desk.home / "tools", "/elsewhere"]:
        assert desk.sh("tool; echo $LD_LIBRARY_PATH", flags=flags).ok() == f"ran\n{libraries}\n"

"""
Real toolchains in a sandbox with no flags. conda, uv, Python and Node.js come from conda-forge.
rustup, pyenv and Go are the caller's own, used where they are installed and never changed.
"""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BUILD, Desk, User, scratch_folder
from support.repos import host_sh

CONDA, UV, PYTHON, NODE = "conda=26.7.3", "uv=0.12.21", "python=3.12", "nodejs=22"
CERTIFICATES = {name: os.environ[name] for name in ["SSL_CERT_FILE"] if name in os.environ}


def own(program):
    found = shutil.which(program)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"not installed: {program}")
    return Path(found)


def ask(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def install(prefix, *packages, bare=False):
    """`bare` leaves no sign of conda, like the same program from its own makers' archive."""
    command = [
        own("micromamba"),
        "create",
        "-qy",
        "--always-copy",
        "--no-pyc",
        "--override-channels",
    ]
    env = os.environ | {"MAMBA_ROOT_PREFIX": str(BUILD / "ecosystem/mamba"), "HOME": str(BUILD)}
    subprocess.run([*command, "-c", "conda-forge", "-p", prefix, *packages], env=env, check=True)
    if bare:
        shutil.rmtree(prefix / "conda-meta")
    return prefix


@pytest.fixture(scope="module")
def shelf():
    with scratch_folder() as folder:
        yield folder


@pytest.fixture(scope="module")
def conda(shelf):
    base = install(shelf / "miniforge3", CONDA, UV, PYTHON)
    install(base / "envs/work", PYTHON, "six=1.17.0")
    # Compiles only the modules that conda uses, which is much quicker than all of them.
    subprocess.run(
        [base / "bin/conda", "list"], env={"HOME": str(shelf)}, capture_output=True, check=True
    )
    return base


@pytest.fixture(scope="module")
def uv_python(shelf):
    return install(shelf / "uv/python/cpython-3.12.0-linux-x86_64-gnu", PYTHON, bare=True)


@pytest.fixture
def callers_desk(built):
    """For toolchains in the caller's home, which a throwaway user could not enter."""
    caller = User(os.geteuid(), os.getegid())
    with scratch_folder() as root, contextlib.closing(Desk(root, built, caller)) as desk:
        yield desk


def on_path(desk, *folders):
    desk.env["PATH"] = ":".join([*map(str, folders), desk.env["PATH"]])


def make_package(desk, folder, name, backend="setuptools==80.9.0"):
    module = {"s": "setuptools.build_meta", "h": "hatchling.build"}[backend[0]]
    desk.write(folder / name / "__init__.py", f"def main():\n    print('{name} ran')\n")
    desk.write(
        folder / "pyproject.toml",
        f"""
        [build-system]
        requires = ["{backend}"]
        build-backend = "{module}"
        [project]
        name = "{name}"
        version = "1"
        scripts.{name} = "{name}:main"
        """,
    )
    return folder


def test_conda(desk, conda):
    (conda / ".condarc").write_text(f"channels: [https://example.com/{desk.secret}]\n")
    activate = f'. {conda}/etc/profile.d/conda.sh; conda activate work; exec "$@"'

    def run(*command):
        return desk.host("bash", "-ec", activate, "-", desk.program, "run", "--", *command)

    source = "import six, sqlite3, ssl, sys; print(sys.prefix)"
    assert run("python", "-c", source).ok() == f"{conda}/envs/work\n"
    assert "six" in run("conda", "list").ok()
    show = [conda / "bin/conda", "config", "--show", "channels"]
    assert desk.secret in desk.host(*show).ok()
    assert desk.secret not in run(*show).ok()
    assert "Read-only" in run("touch", conda / "envs/work/x").err


@pytest.fixture
def uv_desk(desk, conda, uv_python):
    shutil.copy(conda / "bin/uv", desk.mkdir(desk.home / ".local/bin"))
    on_path(desk, desk.home / ".local/bin")
    desk.env |= CERTIFICATES | {"UV_PYTHON_INSTALL_DIR": str(uv_python.parent)}
    return desk


def test_uv_project_and_tool(uv_desk, uv_python):
    desk = uv_desk
    make_package(desk, desk.project, "app")
    tool = make_package(desk, desk.home / "tool", "helper")
    host_sh(desk, 'uv sync -q -p 3.12; uv tool install -q -p 3.12 "$1"', tool)
    source = "import ssl, sys; print(sys.base_prefix)"
    done = desk.sh(f"uv run -q app; helper; .venv/bin/python -c '{source}'")
    assert (done.ok(), done.err) == (f"app ran\nhelper ran\n{uv_python}\n", "")
    assert desk.sh("uv venv -q -p 3.12 /tmp/new; /tmp/new/bin/python -V").ok().startswith("Python")


def test_real_editable_installs(uv_desk):
    desk = uv_desk
    venv = desk.home / ".virtualenvs/work"
    one = make_package(desk, desk.home / "one", "one")
    two = make_package(desk, desk.home / "two", "two", "hatchling==1.27.0")
    desk.env["VIRTUAL_ENV"] = str(venv)
    host_sh(desk, 'uv venv -q -p 3.12 "$1"; uv pip install -q -e "$2" -e "$3"', venv, one, two)
    on_path(desk, venv / "bin")
    assert desk.sh("one; two").ok() == "one ran\ntwo ran\n"


@pytest.fixture(scope="module")
def node(shelf):
    return install(shelf / ".nvm/versions/node/v22", NODE, bare=True)


def test_node_where_nvm_puts_it(desk, node):
    (node / "etc").mkdir(exist_ok=True)
    (node / "etc/npmrc").write_text(f"//example.com/:_authToken={desk.secret}\n")
    desk.write("package.json", '{"scripts": {"test": "node -p process.execPath"}}')
    on_path(desk, node / "bin")
    assert desk.run("npm", "test", "--silent").ok() == f"{node}/bin/node\n"
    assert desk.run("cat", node / "etc/npmrc").ok() == ""


def test_rustup(callers_desk):
    desk = callers_desk
    on_path(desk, own("rustup").parent)
    desk.env |= CERTIFICATES | {"RUSTUP_HOME": ask("rustup", "show", "home")}
    desk.write(
        "Cargo.toml",
        """
        package = { name = "app", version = "1.0.0", edition = "2021" }
        dependencies = { itoa = "=1.0.11" }
        """,
    )
    desk.write("src/main.rs", 'fn main() { println!("{}", itoa::Buffer::new().format(42)); }')
    desk.host("cargo", "fetch").ok()
    token = desk.write(desk.home / ".cargo/credentials.toml")
    assert desk.run("cargo", "run", "-q").ok() == "42\n"
    assert desk.run("cat", token).code == 1


def test_pyenv(callers_desk):
    desk = callers_desk
    root = Path(ask(own("pyenv"), "root"))
    on_path(desk, root / "shims")
    version = ask("pyenv", "versions", "--bare", "--skip-aliases").split()[-1]
    desk.write(".python-version", f"{version}\n")
    source = "import ssl, sys; print(sys.base_prefix)"
    assert desk.run("python", "-c", source).ok() == f"{root}/versions/{version}\n"


def test_go(callers_desk):
    desk = callers_desk
    on_path(desk, own("go").parent)
    desk.env |= CERTIFICATES
    desk.write("go.mod", "module app\ngo 1.19\nrequire golang.org/x/sync v0.7.0\n")
    desk.write(
        "main.go",
        """
        package main
        import "golang.org/x/sync/errgroup"
        func main() { println(new(errgroup.Group).Wait() == nil) }
        """,
    )
    desk.host("go", "mod", "tidy", env={"GOSUMDB": "off"}).ok()
    desk.host("go", "build", "-o", "/dev/null", timeout=300).ok()
    # With -v, it names each package that it has to compile.
    done = desk.sh("go build -v -o /tmp/app; /tmp/app", flags=["--allow-host", "example.com"])
    assert (done.code, done.err.removeprefix("app\n")) == (0, "true\n")

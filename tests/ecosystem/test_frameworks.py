"""The wheel that pip makes for this host, and the adapters against the real frameworks."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import BUILD, PYTHON, REPOSITORY, need, scratch_folder
from support.accounts import give_account
from support.debian import debian_archive

pytestmark = pytest.mark.as_user

KIT = Path(__file__).parent / "python_kit"
UV = "uv==0.13.15"
PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def run(*argv, **options):
    return subprocess.run(argv, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def scratch():
    # A sandbox replaces /tmp, so this is the hardest place from which to show a venv.
    with scratch_folder("/tmp") as folder:
        run(PYTHON, "-m", "venv", folder / "clean")
        yield folder


@pytest.fixture(scope="module")
def installing(scratch):
    """The frameworks download while the wheel is packed."""
    run(scratch / "clean/bin/pip", "install", "-q", "--target", scratch / "uv", UV)
    run(PYTHON, "-m", "venv", "--without-pip", scratch / "full")
    cache = ["--cache-dir", BUILD / "ecosystem/uv"]
    install = [scratch / "uv/bin/uv", "pip", "install", "-q", *cache, "-p", scratch / "full"]
    with subprocess.Popen([*install, "-r", KIT / "requirements.txt"]) as process:
        yield process, install


@pytest.fixture(scope="module")
def wheel(scratch, installing):
    """It takes the programs under test, which saves compiling them once more."""
    env = os.environ | {"HUTCH_WHEEL_FROM": str(BUILD)}
    run(scratch / "clean/bin/pip", "wheel", "-q", "-w", scratch, REPOSITORY, env=env)
    [made] = scratch.glob("hutch-*-py3-none-linux_*.whl")
    return made


@pytest.fixture(scope="module")
def full(scratch, wheel, installing):
    process, install = installing
    assert process.wait() == 0
    run(*install, f"{wheel}[agentscope,deepagents,inspect-ai]")
    shutil.copytree(KIT, scratch / "kit")
    return scratch / "full"


def test_the_wheel_works_alone_in_a_clean_venv(desk, scratch, wheel):
    venv = scratch / "clean"
    run(venv / "bin/pip", "install", "-q", "--no-index", wheel)
    script = """if True:
        import hutch
        print(hutch.run(["python3", "-c", "import sys; print(sys.prefix)"]).check().stdout, end="")
        print(hutch.Sandbox().python("print(6 * 7)").check().stdout, end="")
        hutch.run(["true"], allow_host=["example.com"]).check()
    """
    assert desk.host(venv / "bin/python", "-c", script).ok().split() == [str(venv), "42"]
    for command in ([venv / "bin/hutch"], [venv / "bin/python", "-m", "hutch"]):
        assert desk.host(*command, "run", "--", "echo", "inside").ok().strip() == "inside"
        assert "--listen" in desk.host(*command, "serve", "--help").ok()
        desk.host(*command, "run", "--allow-host", "example.com", "--", "true").ok()

    [bundle] = venv.glob("lib/*/site-packages/hutch/_bin")
    files = [path for path in bundle.iterdir() if path.name not in ("hutch-remote", "hutch-image")]
    assert {"hutch-init", "hutch-relay", "hutch-serve"} <= {path.name for path in files}
    loaded = re.findall(r"=> (\S+)", run("ldd", *files))
    foreign = {Path(path).name for path in loaded if Path(path).parent != bundle}
    assert foreign == {"libc.so.6", "libm.so.6", "libresolv.so.2"}  # all of them glibc
    assert [path.name for path in venv.glob("bin/hutch*")] == ["hutch"]
    with zipfile.ZipFile(wheel) as archive:
        licences = {Path(name).stem for name in archive.namelist() if "/licenses/" in name}
    assert licences >= {"LICENSE", "glibc", "jansson", "libevent", "libseccomp", "libyaml", "zlib"}
    assert any("gnutls" in name for name in licences)


def test_a_build_that_lacks_libraries_lists_them(scratch):
    command = [scratch / "clean/bin/pip", "install", REPOSITORY]
    env = os.environ | {"PKG_CONFIG_LIBDIR": str(scratch)}
    failure = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert failure.returncode != 0
    assert "cannot build hutch without: jansson" in failure.stderr
    assert "apt-get install gcc" in failure.stderr


def check(desk, scratch, full, framework):
    pytest_ = [full / "bin/python", "-m", "pytest", "-q", "-p", "pytest_asyncio.plugin"]
    words = ["--basetemp", desk.project / "tmp", f"check_{framework}.py"]
    return desk.host(*pytest_, *words, cwd=scratch / "kit", env=PLUGINS, timeout=400).ok()


@pytest.mark.parametrize("framework", ["agentscope", "deepagents", "inspect"])
def test_adapter(desk, scratch, full, framework):
    print(check(desk, scratch, full, framework))


def test_inspects_checks_all_pass_in_an_image(desk, scratch, full):
    need("buildah")
    give_account(desk, subordinate=True, offline=True)
    hutch = full / "bin/hutch"
    with debian_archive().open("rb") as archive:
        desk.host(hutch, "image", "import", "-", "debian", stdin=archive).ok()
    desk.host(hutch, "create", "base", "--image", "debian", "--setup", "useradd -m app").ok()
    desk.host(hutch, "image", "commit", "base", "with-app").ok()
    desk.env["CHECK_IMAGE"] = "with-app"
    assert "xfailed" not in check(desk, scratch, full, "inspect")


def test_the_adapters_and_the_build_hook_pass_mypy(full):
    files = ["python/hutch/adapters", "python/hatch_build.py"]
    options = ["--strict", "--config-file=", "--cache-dir", BUILD / "ecosystem/mypy"]
    options += ["--exclude", "harbor"]  # test_harbor.py has the Python that it needs
    subprocess.run([full / "bin/mypy", *options, *files], cwd=REPOSITORY, check=True)

"""The wheels that `make wheel` left. That for x86-64 is installed where glibc is 2.28."""

import json
import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import BUILD, REPOSITORY, need, scratch_folder
from support.machine import NOBODY, Machine, check_installation

pytest_plugins = ["support.island", "support.api"]

ARCHITECTURES = os.environ.get("HUTCH_TEST_WHEELS", "x86_64").split()
FOLDER = REPOSITORY / os.environ.get("HUTCH_TEST_WHEEL_DIR", f"{BUILD}-quick")
WORK = FOLDER / "wheel"
GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|pthread|resolv))\.so\.\d")

# Laid out as RHEL 8 is, with nothing but its glibc, busybox and the oldest Python that we support.
FILL_ROOT = """
    mount --bind . .
    cd "$PWD"
    mkdir -p etc usr/bin usr/lib64 usr/local
    cp -a "$1"/lib64/*.so* usr/lib64
    cp "$(command -v busybox)" usr/bin
    for name in $(busybox --list); do [ -e usr/bin/$name ] || ln -s busybox usr/bin/$name; done
    ln -s usr/bin usr/lib64 .
    cp -a "$2"/bin "$2"/lib usr/local
    printf '%s\\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/sh >etc/passwd
"""

THROUGH_PYTHON = """
import json, os, hutch
os.set_inheritable(os.open("/", os.O_RDONLY), True)
with hutch.Sandbox() as box:
    answers = [box.python("print(6 * 7)").check().stdout]
answers += [hutch.run(["ls", "/proc/self/fd"]).check().stdout.split()]
answers += [hutch.run(["sh", "-c", "echo $TOKEN"], secret=["TOKEN@allowed.test"]).stdout[:4]]
answers += [hutch.run(["id", "-u"], image="tiny").check().stdout]
with hutch.Pool() as pool:
    answers += [result.stdout for result in pool.map([hutch.CodeJob("print(7 * 7)")])]
print(json.dumps([os.confstr("CS_GNU_LIBC_VERSION"), *answers]))
"""


def output(*argv):
    return subprocess.check_output(argv, text=True)


def wheel_for(cpu):
    [wheel] = FOLDER.glob(f"hutch-*-py3-none-manylinux_2_28_{cpu}.whl")
    return wheel


def glibc_for(cpu):
    return max(WORK.glob(f"{cpu}-*/toolchain/glibc"), key=os.path.getmtime)


@pytest.fixture(params=ARCHITECTURES)
def cpu(request):
    return request.param


@pytest.fixture
def unpacked(cpu, tmp_path):
    with zipfile.ZipFile(wheel_for(cpu)) as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.fixture
def old_python():
    env = os.environ | {"MAMBA_ROOT_PREFIX": str(BUILD / "ecosystem/mamba"), "HOME": str(BUILD)}
    env |= {"CONDA_OVERRIDE_GLIBC": "2.28"}
    create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge", "--no-pyc"]
    with scratch_folder() as folder:
        subprocess.run([*create, "-p", folder / "python", "python=3.9"], env=env, check=True)
        yield folder / "python"


def test_auditwheel_accepts_it(cpu):
    report = " ".join(output(WORK / "tools/bin/auditwheel", "show", wheel_for(cpu)).split())
    assert f'following platform tag: "manylinux_2_28_{cpu}"' in report


def test_it_has_each_program_and_needs_only_glibc(unpacked):
    targets = json.loads((BUILD / "meson-info/intro-targets.json").read_text())
    programs = {
        each["name"] for each in targets if each["type"] == "executable" and each["installed"]
    }
    bundle = list((unpacked / "hutch/_bin").iterdir())
    assert {path.name for path in bundle} == programs | {"libhutch.so"}
    assert len(list(unpacked.rglob("hutch-init"))) == 1
    needed = re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "--dynamic", *bundle))
    assert "libc.so.6" in needed
    assert [name for name in needed if not GLIBC.fullmatch(name)] == []


def test_it_has_the_licence_and_the_source_of_each_library(unpacked):
    [folder] = unpacked.glob("*.dist-info/extra_metadata/licenses")
    sources = re.findall(r"^(\S+)=\S+$", (folder / "SOURCES.txt").read_text(), re.MULTILINE)
    listing = (REPOSITORY / "packaging/libraries").read_text()
    listed = {line.split()[2] for line in listing.splitlines() if line[0] not in "#-"}
    for name in listed | {"glibc", "bzip2", "xz", "libzstd", "node-undici"}:
        [source] = [source for source in sources if source.startswith(name)]
        assert "copyright" in (folder / f"{source}.txt").read_text().lower()
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in (folder / "glibc.txt").read_text()


@pytest.mark.as_root
def test_it_works_on_glibc_2_28(api, old_python):
    need("busybox")
    wheel = wheel_for("x86_64")
    machine = Machine(api, FILL_ROOT, glibc_for("x86_64"), old_python, given={wheel.name: wheel})
    machine.trust_the_island("/etc/pki/tls/certs/ca-bundle.crt")
    machine("python3 -m venv /opt/venv; pip install -q --no-index /tmp/given/*.whl").ok()
    check_installation(machine)

    script = f"hutch image import /tmp/given/image tiny >&2; python3 -c '{THROUGH_PYTHON}'"
    answers = machine(script, NOBODY).json
    assert answers == ["glibc 2.28", "42\n", ["0", "1", "2", "3"], "ghp_", "0\n", "49\n"]
    assert "--listen" in machine("python3 -m hutch serve --help").ok()
    profile = "hutch doctor --print-apparmor-profile"
    assert machine(f"{profile} | sort").ok() == machine(f"python3 -m {profile} | sort").ok() != ""
    assert "--output" in machine("hutch learn --help").ok()


@pytest.mark.parametrize("cpu", [name for name in ARCHITECTURES if name == "aarch64"])
def test_its_programs_start_under_qemu(cpu, unpacked):
    """qemu-user cannot make a sandbox."""
    bundle = unpacked / "hutch/_bin"
    qemu = [f"qemu-{cpu}", "-L", glibc_for(cpu)]
    for path in bundle.iterdir():
        path.chmod(0o755)
    assert output(*qemu, bundle / "hutch", "schema") == output(BUILD / "hutch", "schema")
    assert "--listen" in output(*qemu, bundle / "hutch-serve", "--help")
    # The loader binds each symbol against glibc 2.28, and names those that it cannot find.
    trace = ["-E", "LD_TRACE_LOADED_OBJECTS=1,LD_BIND_NOW=1,LD_WARN=1"]
    loader = Path(glibc_for(cpu), "lib64/ld-linux-aarch64.so.1")
    for path in set(bundle.iterdir()) - {bundle / "hutch", bundle / "hutch-init"}:
        done = subprocess.run(
            [*qemu, *trace, loader, path], capture_output=True, text=True, check=True
        )
        assert ("libc.so.6" in done.stdout, "not found" in done.stdout, done.stderr) == (
            True,
            False,
            "",
        )

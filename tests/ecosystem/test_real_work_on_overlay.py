"""
pip, npm and cargo on an overlay. Each installs on the host first and upgrades inside, which is when
a package manager renames folders of the lower layer. The downloads happen on the host.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import PYTHON, need
from support.churn import describe
from support.cow import run_cow


def download(folder, *command):
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def on_path(desk, program):
    found = shutil.which(program)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"not installed: {program}")
    desk.env["PATH"] = f"{Path(found).parent}:{desk.env['PATH']}"


def check_inside_then_applied(desk, script, question, old, new, *flags):
    before = describe(desk.project)
    box = run_cow(desk, f'{script}\ntest "$({question})" = {new}', *flags)
    assert describe(desk.project) == before
    assert desk.host("sh", "-c", question).ok().strip() == old
    view = box.view()
    box.apply().ok()
    assert describe(desk.project) == view
    assert desk.host("sh", "-c", question).ok().strip() == new


@pytest.mark.as_user
def test_pip(desk):
    for version in ("3.7", "3.10"):
        download(desk.outside, PYTHON, "-m", "pip", "download", "-q", f"idna=={version}")
    pip = f".venv/bin/pip install -q --no-index -f {desk.outside}"
    desk.host("sh", "-ec", f"{PYTHON} -m venv .venv; {pip} idna==3.7").ok()
    question = ".venv/bin/python -B -c 'import idna; print(idna.__version__)'"
    check_inside_then_applied(
        desk, f"{pip} idna==3.10", question, "3.7", "3.10", "--read", desk.outside
    )


@pytest.mark.as_user
def test_npm(desk):
    need("node", "npm")
    desk.write("package.json", "{}")
    npm = f"npm install --offline --no-audit --silent {desk.outside}/semver-"
    download(desk.outside, "npm", "pack", "--silent", "semver@6.3.0", "semver@6.3.1")
    desk.host("sh", "-ec", f"{npm}6.3.0.tgz").ok()
    question = "node -p 'require(\"semver/package.json\").version'"
    check_inside_then_applied(
        desk, f"{npm}6.3.1.tgz", question, "6.3.0", "6.3.1", "--read", desk.outside
    )


@pytest.mark.as_root  # a throwaway user cannot enter the caller's toolchain
def test_cargo(desk):
    on_path(desk, "cargo")
    desk.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    desk.write("Cargo.toml", 'package = { name = "app", version = "1.0.0", edition = "2021" }')
    desk.write("src/main.rs", 'fn main() { println!("old"); }')
    desk.host("cargo", "build", "-q").ok()
    script = "sed -i s/old/new/ src/main.rs; cargo build 2> /tmp/said; ! grep warning /tmp/said"
    check_inside_then_applied(desk, script, "target/debug/app", "old", "new")

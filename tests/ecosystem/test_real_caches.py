"""Real package managers, offline in a sandbox, on what they have fetched on the host."""

import os
import subprocess

import pytest

from support import PYTHON, need, scratch_folder
from support.repos import host_sh, make_repository

pytestmark = pytest.mark.as_user

PRE_COMMIT, UV, PNPM = "pre-commit==4.7.0", "uv==0.14.0", "pnpm@12.31.0"
DOWNLOADING = {
    name: os.environ[name]
    for name in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"]
    if name in os.environ
}


@pytest.fixture(scope="module")
def shelf():
    need("npm")
    with scratch_folder() as folder:
        subprocess.run([PYTHON, "-m", "venv", folder / "venv"], check=True)
        pip = [folder / "venv/bin/pip", "install", "-q", "--no-compile"]
        subprocess.run([*pip, PRE_COMMIT, UV], check=True)
        subprocess.run(["npm", "install", "-s", "--prefix", folder, PNPM], check=True)
        yield folder


@pytest.fixture(autouse=True)
def tools(desk, shelf):
    desk.env["PATH"] = f"{shelf}/venv/bin:{shelf}/node_modules/.bin:{desk.env['PATH']}"


def works_inside(desk, script):
    """In a run and in a workspace, and not without the host's caches."""
    assert desk.sh(script, flags=["--private-caches"]).code != 0
    desk.sh(script).ok()
    desk.hutch("create", "w", "--workdir", ".").ok()
    desk.hutch("exec", "w", "--", "sh", "-ec", script).ok()


def test_npm(desk):
    desk.write("package.json", "{}")
    host_sh(desk, "npm install -s --no-audit ms@2.1.3", env=DOWNLOADING)
    works_inside(desk, "npm ci -s --offline; node -e 'require(\"ms\")'")


def test_pnpm(desk):
    desk.write("package.json", "{}")
    host_sh(desk, "pnpm add ms@2.1.3 isarray@2.0.5; pnpm remove ms", env=DOWNLOADING)
    works_inside(desk, "pnpm add --offline ms@2.1.3; node -e 'require(\"ms\")'; pnpm remove ms")
    assert not (desk.project / ".pnpm-store").exists()
    host_sh(desk, "pnpm add --offline ms@2.1.3")


def test_uv(desk):
    desk.write("pyproject.toml", 'project = {name="a", version="1", dependencies=["six==1.17.0"]}')
    host_sh(desk, 'uv sync -q -p "$1"', PYTHON, env=DOWNLOADING)
    works_inside(desk, "rm -rf .venv; uv run -q --offline python -c 'import six'")


def test_pre_commit(desk):
    hooks = desk.mkdir(desk.outside / "hooks")
    desk.write(hooks / ".pre-commit-hooks.yaml", "- {id: a, name: a, entry: a, language: script}")
    desk.write(hooks / "a", "#!/bin/sh\n", 0o755)
    make_repository(desk, hooks)
    config = f"repos: [{{repo: {hooks}, rev: v1.0, hooks: [{{id: a}}]}}]"
    desk.write(".pre-commit-config.yaml", config)
    make_repository(desk)
    script = """
        (cd "$1"; git add .; git commit -q --allow-empty -m hook; git tag v1.0)
        git add .; pre-commit install --install-hooks
    """
    host_sh(desk, script, hooks)
    works_inside(desk, "echo more >> a.txt; git add a.txt; git commit -qm inside")

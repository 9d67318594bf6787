"""Pinned packages from npm and PyPI, for the tests in tests/ecosystem."""

import contextlib
import shutil
import subprocess

from .host import PYTHON, REPOSITORY, need, scratch_folder

VENV = [
    [PYTHON, "-m", "venv", "venv"],
    ["venv/bin/pip", "install", "-q", "--no-compile", "-r", "requirements.txt"],
]


@contextlib.contextmanager
def installed_kit(name, *then):
    """
    A copy of that folder with its packages installed, where every user can read it. The commands
    in `then` run there once its venv is complete.
    """
    need("node", "npm")
    with scratch_folder() as folder:
        shutil.copytree(REPOSITORY / "tests/ecosystem" / name, folder, dirs_exist_ok=True)
        npm = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
        with subprocess.Popen(npm, cwd=folder) as meanwhile:
            for command in [*VENV, *then] if (folder / "requirements.txt").exists() else then:
                subprocess.run(command, cwd=folder, check=True)
        assert meanwhile.returncode == 0
        yield folder

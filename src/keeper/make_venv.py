"""
Makes the venv for --pip, inside the sandbox. `python -m venv` spends seconds compiling pip.
Unpacking the wheels that it would install gives the same venv at once, and Python compiles what
pip turns out to need.
"""

import glob
import os
import sys
import sysconfig
import venv
import zipfile

ROOT = sys.argv[1]
PLACES = [
    sysconfig.get_config_var("WHEEL_PKG_DIR") or "/nonexistent",
    sysconfig.get_path("stdlib") + "/ensurepip/_bundled",
]
LAUNCHER = f'#!{ROOT}/bin/python\nimport runpy\nrunpy.run_module("pip", run_name="__main__")\n'


def find(name: str) -> "list[str]":
    return [wheel for place in PLACES for wheel in glob.glob(f"{place}/{name}-*.whl")][:1]


venv.create(ROOT, symlinks=True, with_pip=not find("pip"))
if find("pip"):
    for wheel in find("pip") + find("setuptools"):
        zipfile.ZipFile(wheel).extractall(glob.glob(ROOT + "/lib/*/site-packages")[0])
    for name in "pip", "pip3":
        with open(f"{ROOT}/bin/{name}", "w") as launcher:
            launcher.write(LAUNCHER)
            os.fchmod(launcher.fileno(), 0o755)

"""hutch.ray on a real cluster of two nodes. The checks are in ray_kit/cluster.py."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import BUILD, PATIENCE, PYTHON, REPOSITORY, scratch_folder

pytest_plugins = ["support.island"]

KIT = Path(__file__).parent / "ray_kit"
SHARED = ["tests/e2e/python_api/pools.py", "tests/e2e/python_api/runner.py", "examples/reward.py"]
# Whatever Ray starts ends with the PID namespace. The shell reaps what a killed node leaves.
OWN_PROCESSES = ["unshare", "--map-current-user", "--pid", "--kill-child", "--mount-proc"]
REAPER = ["sh", "-c", '"$@"; exit', "sh"]


@pytest.fixture(scope="module")
def venv():
    with scratch_folder() as folder:
        subprocess.run([PYTHON, "-m", "venv", folder], check=True)
        install = [folder / "bin/pip", "install", "-q", "--no-compile", "--no-deps"]
        cache = ["--cache-dir", BUILD / "ecosystem/pip"]
        subprocess.run([*install, *cache, "-r", KIT / "requirements.txt"], check=True)
        [site] = folder.glob("lib/*/site-packages")
        shutil.copytree(REPOSITORY / "python/hutch", site / "hutch")
        yield folder


@pytest.mark.as_user
@pytest.mark.usefixtures("island")
def test_a_cluster_that_loses_a_node(desk, venv):
    for file in [KIT / "cluster.py", *(REPOSITORY / name for name in SHARED)]:
        shutil.copy(file, desk.project)
    env = desk.library_env | {
        "HUTCH_LIBRARY": str(desk.built / "libhutch.so"),
        "HUTCH_TEST_PATIENCE": str(PATIENCE),
        "PYTHONPYCACHEPREFIX": str(desk.root / "compiled"),  # the venv is not this user's
        "RAY_TMPDIR": str(desk.root),
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    command = [*OWN_PROCESSES, *REAPER, venv / "bin/python", "cluster.py"]
    print(desk.host(*command, env=env, timeout=900).ok())

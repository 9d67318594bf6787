"""The Harbor environment, against the real Harbor and without a network."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BUILD, REPOSITORY, need, scratch_folder
from support.accounts import give_account
from support.debian import debian_archive
from support.images import tiny_image

pytestmark = pytest.mark.as_user

KIT = Path(__file__).parent / "harbor_kit"


@pytest.fixture(scope="module")
def prefix():
    """Harbor needs a newer Python than Debian 12 has."""
    need("micromamba")
    env = os.environ | {"MAMBA_ROOT_PREFIX": str(BUILD / "ecosystem/mamba"), "HOME": str(BUILD)}
    with scratch_folder() as folder:
        made = folder / "python"
        create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "--no-pyc", "-p", made, "python=3.12", "uv"], env=env, check=True)
        install = [made / "bin/uv", "pip", "install", "-q", "--no-deps", "-p", made / "bin/python"]
        cache = ["--cache-dir", BUILD / "ecosystem/uv"]
        subprocess.run([*install, *cache, "-r", KIT / "requirements.txt"], check=True)
        shutil.copytree(REPOSITORY / "python/hutch", made / "lib/python3.12/site-packages/hutch")
        shutil.copytree(KIT, made / "kit")
        yield made


@pytest.fixture
def offline(desk):
    """The desk, whose commands have subordinate ids and no network."""
    give_account(desk, subordinate=True, offline=True)
    desk.env |= desk.library_env | {"HUTCH_LIBRARY": str(desk.built / "libhutch.so")}
    desk.env |= {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return desk


def test_the_oracle_earns_the_reward_and_an_idle_agent_does_not(offline, prefix):
    need("buildah")
    with debian_archive().open("rb") as archive:
        offline.hutch("image", "import", "-", "debian-base", stdin=archive).ok()
    job = {
        "job_name": "job",
        "agents": [{"name": "oracle"}, {"name": "nop"}],
        "tasks": [{"path": str(prefix / "kit/task")}],
    }
    offline.write("job.json", json.dumps(job))
    words = ["run", "--config", "job.json", "--env", "hutch.adapters.harbor:HutchEnvironment"]
    offline.host(prefix / "bin/harbor", *words, timeout=600).ok()
    trials = [
        json.loads(path.read_text()) for path in offline.project.glob("jobs/job/*/result.json")
    ]
    assert [trial["exception_info"] for trial in trials] == [None, None]
    rewards = {one["agent_info"]["name"]: one["verifier_result"]["rewards"] for one in trials}
    assert rewards == {"oracle": {"reward": 1}, "nop": {"reward": 0}}
    assert offline.hutch("ls", "--json").json == []


def test_users_files_and_network_rules(offline, prefix):
    tiny_image(offline, "base", User="app")
    offline.host(prefix / "bin/python", prefix / "kit/check_environment.py", timeout=300).ok()


def test_the_adapter_passes_mypy(prefix):
    options = ["--strict", "--config-file=", "--cache-dir", BUILD / "ecosystem/mypy-harbor"]
    command = [
        prefix / "bin/mypy",
        *options,
        "--follow-untyped-imports",
        "python/hutch/adapters/harbor.py",
    ]
    subprocess.run(command, cwd=REPOSITORY, check=True)

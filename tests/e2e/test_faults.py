"""
Each system call of a launch fails in turn, in the caller and in all that it starts. The command may
then run or not, but never without a wall that the Result calls enforced, and nothing may hang or
be left behind. The calls are found by tracing a launch, with the programs in faults/.

`make test` tries a seeded few of them, and `make test-faults` all.
"""

import errno
import re

import pytest

from support.faults import WALLS, CommandRig, JobRig, Rig, Scene, sweep
from support.host import SANITIZER_FLAGS
from support.kernel import landlock_abi

pytest_plugins = ["support.faults"]
pytestmark = pytest.mark.skipif(
    bool(SANITIZER_FLAGS), reason="a sanitizer reports the failure of its own calls"
)

# A shortage is a refusal. After a denial hutch steps down, with "preferred" as far as it takes.
SCENES = {
    "native": Scene({"backend": "native", "hide": [".env"]}),
    "ladder": Scene({"isolation": "preferred"}, error=errno.EPERM),
    "bwrap": Scene({"backend": "bwrap", "hide": [".env"]}),
    "landlock": Scene({"backend": "landlock"}),
    "none": Scene({"isolation": "off"}),
    "relay": Scene({"backend": "native", "allow_host": ["example.com"]}, fails_monitor=False),
    "proxy": Scene({"backend": "landlock", "allow_host": ["example.com"]}, fails_monitor=False),
    "cow": Scene({"backend": "native", "cow": True}),
    "workspace": Scene({"backend": "native", "hide": [".env"], "workdir": "."}, way="open"),
}
COMMAND_SCENES = {
    "plain": Scene({"hide": [".env"]}),
    "json": Scene({"allow_host": ["example.com"]}, flags=["--json"], fails_monitor=False),
    "secret": Scene(
        {"secret": ["SERVICE_KEY@example.com"]},
        deeds=[("basics", "learn", "SERVICE_KEY")],
        fails_monitor=False,
    ),
    "image": Scene({"image": "host", "workdir": "../home/project"}, fails_monitor=False),
    "ladder": Scene({"isolation": "preferred"}, flags=["--json"], error=errno.EPERM),
}


@pytest.mark.parametrize("scene", SCENES)
def test_a_failed_call_costs_no_wall_and_leaves_nothing(desk, programs, scene, part):
    if scene == "proxy" and landlock_abi() < 4:
        pytest.skip("Landlock has rules for TCP only since Linux 6.7")
    rig = Rig(desk, programs, SCENES[scene], scene)
    rig.rehearse()
    sweep(rig, rig.faults(), part)


@pytest.mark.parametrize("scene", COMMAND_SCENES)
def test_a_failed_call_costs_the_command_no_wall_and_is_reported(desk, programs, scene, part):
    rig = CommandRig(desk, programs, COMMAND_SCENES[scene], f"command-{scene}")
    rig.rehearse()
    sweep(rig, rig.faults(), part, sample=8)


def test_a_failed_call_costs_a_warm_job_no_wall_and_leaves_nothing(desk, programs, part):
    rig = JobRig(desk, programs, Scene(way="job"), "warm")
    assert rig.rehearse().result["launch"] == "warm"
    sweep(rig, rig.faults(), part, sample=6)


@pytest.mark.as_user
def test_what_the_monitor_could_not_look_at_is_not_taken_for_absent(desk, programs):
    rig = Rig(desk, programs, SCENES["landlock"], "looks")
    rig.rehearse()
    faults = [fault for fault in rig.faults() if re.search("stat.* of hutch-monitor", fault[1])]
    sweep(rig, faults, sample=len(faults))


@pytest.mark.as_user
def test_the_witness_of_a_job_notices_what_it_shares_with_the_launcher(desk, programs):
    rig = JobRig(desk, programs, Scene(way="job", policy={"env": ["PLANT_AGAIN=1"]}))
    run = rig.run("none")
    assert run.breached == {"files", "network", "processes", "ipc"}


def test_a_command_that_could_not_be_told_from_other_processes_is_not_started(desk):
    """Commands are marked by their limit on file locks, and killed by their mark."""
    command = desk.confined("true", flags=["--backend", "landlock"])
    assert "ulimit" in desk.host("prlimit", "--locks=1", *command).refused()
    desk.host("prlimit", "--locks=1000", *command).ok()


def test_without_walls_the_witness_does_all_that_is_forbidden(desk, programs):
    policy = {"isolation": "off", "env": ["API_TOKEN", "SERVICE_KEY"], "open_files": 99}
    scene = Scene(policy, deeds=COMMAND_SCENES["secret"].deeds)
    rig = Rig(desk, programs, scene)
    run = rig.run("none")
    assert run.breached == set(WALLS)
    for wall, deed, target in rig.deeds:
        assert wall == "basics" or f"{deed} {target}; " in run.result["stdout"]

"""
As tests/e2e/test_faults.py, for the calls with which a launch makes and enters its cgroups. The
command may never pass a limit that the Result says a cgroup keeps, and no cgroup may be left.
"""

from cgroups import Cgroup

from support.faults import Rig, Scene, sweep

pytest_plugins = ["support.faults"]

LIMITED = Scene({"backend": "native", "memory": "8MiB"}, deeds=[("cgroup", "fill", 16 << 20)])


class CgroupRig(Rig):
    def __init__(self, desk, programs):
        self.home = Cgroup.home(desk)
        super().__init__(desk, programs, LIMITED, "cgroup")

    def files(self):
        return set(map(str, self.home.made_by_hutch()))

    def remove(self, files):
        """The next launch must do it."""
        self.run("none")
        assert not self.files()


def test_a_failed_call_costs_no_limit_and_leaves_no_cgroup(desk, programs, part):
    rig = CgroupRig(desk, programs)
    clean = rig.rehearse().result
    assert (clean["limit"], clean["sandbox"]["limits"]) == ("memory", "cgroup")
    sweep(rig, rig.faults(about="/sys/fs/cgroup"), part, sample=4)

"""A copy-on-write workspace on a Desk's project."""

from pathlib import Path
from textwrap import dedent

from . import churn, need
from .host import PYTHON

CHURN = Path(churn.__file__).read_text()


def churn_command(seed, count, *options):
    return [PYTHON, "-I", "-S", "-c", CHURN, str(seed), str(count), *options]


class Cow:
    """Any other attribute is a subcommand: box.apply("a") is `hutch apply NAME a`."""

    def __init__(self, desk, name="box"):
        self.desk, self.name = desk, name

    @classmethod
    def create(cls, desk, *flags, name="box"):
        desk.hutch("create", name, "--cow", "--workdir", desk.project, *flags).ok()
        return cls(desk, name)

    def __getattr__(self, subcommand):
        return lambda *words, **options: self.desk.hutch(subcommand, self.name, *words, **options)

    def sh(self, script):
        return self.exec("--", "sh", "-ec", dedent(script)).ok()

    def changes(self, *paths):
        return {str(one["path"]): one for one in self.diff("--json", *paths).json["changes"]}

    def statuses(self):
        return {path: change["status"] for path, change in self.changes().items()}

    def conflicts(self):
        return {path: one["conflict"] for path, one in self.changes().items() if one["conflict"]}

    def view(self):
        """The tree as the sandbox sees it."""
        return self.exec("--", *churn_command(0, 0)).json

    def is_running(self):
        return workspaces(self.desk)[self.name]["state"] == "running"

    @property
    def store(self):
        return self.desk.state / "workspaces" / self.name

    def layers(self):
        return list(self.store.glob("changes/layers/*"))


def with_mounts(desk, script):
    """As root, in a mount namespace of the script's own."""
    need("unshare")
    return desk.host("unshare", "--mount", "sh", "-ec", script, env={"hutch": str(desk.program)})


def workspaces(desk):
    """Without the live runs, which are listed or not by how long they have taken."""
    found = [each for each in desk.hutch("ls", "--json").json if each.get("kind") != "run"]
    return {workspace["name"]: workspace for workspace in found}


def run_cow(desk, script, *flags):
    """Run a script under `hutch run --cow`, and return the workspace that keeps its changes."""
    result = desk.result("sh", "-ec", dedent(script), flags=["--cow", *flags])
    assert result["exit_code"] == 0, result
    return Cow(desk, result["changes"]["name"])

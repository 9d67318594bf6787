"""A named workspace on a desk, driven through the command line."""

import json
from textwrap import dedent

from .process import descendants, is_running, wait_until


class Workspace:
    """Methods that launch take the desk's options. `flags` is a list of words for `hutch exec`."""

    def __init__(self, desk, name="w"):
        self.desk, self.name = desk, name
        self.folder = desk.state / "workspaces" / name

    @classmethod
    def made(cls, desk, *policy, name="w", **options):
        workspace = cls(desk, name)
        workspace.hutch("create", *policy, **options).ok()
        return workspace

    def hutch(self, verb, *words, **options):
        return self.desk.hutch(verb, self.name, *words, **options)

    def exec(self, *command, flags=(), **options):
        return self.hutch("exec", *flags, "--", *command, **options)

    def sh(self, script, *arguments, **options):
        return self.exec("sh", "-ec", dedent(script), "sh", *arguments, **options)

    def launch(self, script, flags=(), **options):
        """A script in the background of the test."""
        words = ["exec", self.name, *flags, "--", "sh", "-ec", dedent(script)]
        return self.desk.start(*words, **options)

    def detach(self, script, flags=(), **options):
        """Start a job, and return its number."""
        return int(self.sh(script, flags=["--detach", *flags], **options).ok())

    def job(self, number):
        return next(job for job in self.hutch("ps", "--json").json["jobs"] if job["id"] == number)

    def commands(self):
        """The command line of each live process inside."""
        processes = self.hutch("ps", "--json").json["processes"]
        return [" ".join(each["command"]) for each in processes if each["state"] != "Z"]

    @property
    def entry(self):
        """What `hutch ls` says of it."""
        listing = self.desk.hutch("ls", "--json").json
        return next(entry for entry in listing if entry["name"] == self.name)

    @property
    def record(self):
        return json.loads((self.folder / "record.json").read_text())

    def host_pids(self):
        """The keeper, and everything beneath it."""
        keeper = self.entry["pid"]
        return [keeper, *descendants(keeper)]


def wait_for_end(pids):
    wait_until(lambda: not any(map(is_running, pids)), "the workspace's processes to end")

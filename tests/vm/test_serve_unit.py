"""The unit in packaging/systemd, under a real systemd."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from support import PATIENCE, REPOSITORY, processes_naming, wait_until

UNITS = Path("/run/guest/units")
# The guest has no sysinit.target, no journal, and the host's users.
ADAPTATION = """
[Unit]
DefaultDependencies=no
[Service]
User=daemon
StandardOutput=file:/run/guest/ready
StandardError=tty
"""


def system(*command):
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.fixture
def service(built):
    with contextlib.ExitStack() as undo:
        for folder in "/usr/local/bin", "/var/lib":
            system("mount", "-t", "tmpfs", "-o", "mode=755", "none", folder)
            undo.callback(system, "umount", "--lazy", folder)
        for program in built.glob("hutch*"):
            shutil.copy(program, "/usr/local/bin")
        unit = shutil.copy(REPOSITORY / "packaging/systemd/hutch.service", UNITS)
        (UNITS / "hutch.service.d").mkdir()
        (UNITS / "hutch.service.d/guest.conf").write_text(ADAPTATION)
        assert system("systemd-analyze", "verify", "--man=no", unit) == ""
        system("systemctl", "start", "hutch")
        undo.callback(system, "systemctl", "stop", "hutch")
        yield json.loads(wait_until(Path("/run/guest/ready").read_text, "the server"))


def test_the_unit_leaves_sandboxes_whole_and_drains(service):
    headers = {"Authorization": f"Bearer {Path('/var/lib/hutch/token').read_text().strip()}"}

    def post(path, **body):
        request = Request(service["url"] + path, json.dumps(body).encode(), headers)
        return urlopen(request, timeout=PATIENCE)

    post("/v1/workspaces", name="w").close()
    for path in "/v1/run", "/v1/workspaces/w/exec":
        result = json.load(
            post(path, command=["sh", "-c", "touch a && ! cat /var/lib/hutch/token"])
        )
        sandbox = result["sandbox"]
        assert (result["exit_code"], result["warnings"]) == (0, [])
        assert (sandbox["backend"], sandbox["limits"], sandbox["unenforced"]) == (
            "native",
            "cgroup",
            [],
        )

    stream = post("/v1/workspaces/w/exec", command=["sleep", "1"], stream=True)
    system("systemctl", "stop", "hutch")
    assert json.load(stream)["result"]["exit_code"] == 0
    assert system("systemctl", "show", "--value", "-p", "Result", "hutch") == "success\n"
    assert not processes_naming("/usr/local/bin/hutch")

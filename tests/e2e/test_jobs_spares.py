"""Sandboxes that are built before their jobs arrive."""

import time

import pytest

from support import wait_until
from support.jobs import JobServer

pytestmark = pytest.mark.as_user

# In clock ticks since the machine's start.
BIRTHS = "cut -d' ' -f22 /proc/1/stat /proc/$$/stat"


@pytest.mark.parametrize("flags", [[], ["--allow-host", "example.com"]], ids=["warm", "network"])
def test_a_spare_serves_one_job_and_shows_what_a_new_sandbox_would(desk, flags):
    paths = [desk.write(desk.home / name, "old") for name in (".netrc", "notes")]
    server = JobServer(desk, "--read", desk.home, *flags)

    def had_a_spare():
        *found, init, own = server.output(
            f"ls /tmp/mark; touch /tmp/mark; {BIRTHS}", "bash"
        ).split()
        assert not found
        return int(own) - int(init) > 3

    def lone_job():
        time.sleep(0.1)  # for the next to be built
        return had_a_spare()

    for _ in range(2):
        wait_until(lone_job, "a job whose init is older than its request")
        time.sleep(0.1)  # for the next to be built
        for path in paths:
            desk.write(desk.home / "new").rename(path)
        assert server.output(f"cat {paths[0]}; echo; cat {paths[1]}", "bash") == f"\n{desk.secret}"

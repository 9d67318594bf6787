"""What a trial of the oracle leaves untried. The store has the image "base"."""

import asyncio
import os
from pathlib import Path

from harbor.models.task.config import EnvironmentConfig, NetworkPolicy
from harbor.models.trial.paths import TrialPaths

import hutch
from hutch import images
from hutch.adapters.harbor import HutchEnvironment


async def check_commands(environment):
    assert (await environment.exec("id -un; pwd; echo $A")).stdout == "app\n/task\nb\n"
    as_root = await environment.exec("id -u; exit 3", user="root")
    assert (as_root.stdout, as_root.return_code) == ("0\n", 3)
    pieces = []

    async def collect(text, stream):
        pieces.append((text, stream))

    with environment.scoped_output_callback(collect):
        await environment.exec("echo live >&2")
    assert pieces == [("live\n", "stderr")]
    [late] = await asyncio.gather(
        environment.exec("sleep 60", timeout_sec=1), return_exceptions=True
    )
    assert "timed out" in str(late)


async def check_files(environment):
    Path("up/sub").mkdir(parents=True)
    Path("up/sub/a").write_text("a")
    await environment.upload_dir("up", "/root/in")
    await environment.upload_file("up/sub/a", "/root/in/new/b")
    await environment.exec("ln -s /etc/passwd /root/in/link", user="root")
    await environment.download_dir("/root/in", "down")
    found = [os.path.join(folder, name) for folder, _, names in os.walk("down") for name in names]
    assert sorted(found) == ["down/new/b", "down/sub/a"]
    await environment.download_file("/root/in/link", "down/passwd")
    assert "app:x:1000" in Path("down/passwd").read_text()


async def check_network(environment):
    async def allowed(**policy):
        await environment.set_network_policy(NetworkPolicy(**policy))
        return (await environment.box.host_rules())["allow_host"]

    assert await allowed(network_mode="public") == ["*:*"]
    hosts = ["example.com", "*.example.com", "192.0.2.0/24", "2001:db8::1"]
    assert len(await allowed(network_mode="allowlist", allowed_hosts=hosts)) == 4
    assert await allowed(network_mode="no-network") == []


async def main():
    environment = HutchEnvironment(
        environment_dir=Path("none"),
        environment_name="task",
        session_id="one",
        trial_paths=TrialPaths(trial_dir=Path("trial")),
        task_env_config=EnvironmentConfig(docker_image="base", workdir="/task", env={"A": "b"}),
        network_policy=NetworkPolicy(network_mode="no-network"),
    )
    await environment.start(force_build=False)
    for check in check_commands, check_files, check_network:
        await check(environment)
    await environment.stop(delete=False)
    kept = images.commit("harbor-one", "kept")
    assert hutch.run(["cat", "/root/in/sub/a"], image=kept.name, user="0").check().stdout == "a"


asyncio.run(main())

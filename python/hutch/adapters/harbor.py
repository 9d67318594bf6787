"""A Harbor environment: `harbor run --env hutch.adapters.harbor:HutchEnvironment`."""

from __future__ import annotations

import posixpath
import re
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import (
    EnvironmentCapabilities,
    EnvironmentResourceCapabilities,
)
from harbor.environments.definition import (
    COMPOSE_FILE_NAME,
    DOCKERFILE_NAME,
    require_agent_environment_definition,
    should_use_prebuilt_docker_image,
)
from harbor.models.task.config import NetworkMode, NetworkPolicy
from harbor.models.trial.config import ResourceMode

from .. import AsyncSandbox, Chunk, HutchError, UsageError
from ..images import ImageInfo
from . import _images

ROOT = "0"


def _host_rules(policy: NetworkPolicy) -> list[str]:
    """Harbor's rules cover every port."""
    hosts = ["*"] if policy.network_mode == NetworkMode.PUBLIC else policy.allowed_hosts
    return [f"[{host}]:*" if ":" in host else f"{host}:*" for host in hosts]


class HutchEnvironment(BaseEnvironment):
    """Each trial is a sandbox on the task's image. `policy` is a policy file that adds to it."""

    def __init__(self, *arguments: Any, policy: str | None = None, **keywords: Any) -> None:
        self._policy_file = policy
        self._box: AsyncSandbox | None = None
        self._image_user = ROOT
        self._shell = "sh"
        super().__init__(*arguments, **keywords)

    @staticmethod
    def type() -> str:
        return "hutch"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
            network_allowlist_ipv4_addresses=True,
            network_allowlist_ipv6_addresses=True,
            network_allowlist_ipv4_cidrs=True,
            dynamic_network_policy=True,
        )

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(memory_limit=True)

    def _validate_definition(self) -> None:
        if (self.environment_dir / COMPOSE_FILE_NAME).exists():
            raise UsageError(
                "usage", f"hutch runs one image, and the task has a {COMPOSE_FILE_NAME}"
            )
        image = self.task_env_config.docker_image
        require_agent_environment_definition(self.environment_dir, docker_image=image)

    @property
    def box(self) -> AsyncSandbox:
        if self._box is None:
            raise UsageError("closed", "the environment has not been started")
        return self._box

    async def _get_image(self, force_build: bool) -> ImageInfo:
        folder, image = self.environment_dir, self.task_env_config.docker_image
        if image and should_use_prebuilt_docker_image(
            folder, docker_image=image, force_build=force_build
        ):
            return await _images.pulled(image)
        task = re.sub(r"[^\w.-]", "-", self.environment_name, flags=re.ASCII)[:100]
        name = f"harbor/{task}:{self.environment_id}"
        return await _images.built(name, folder, folder / DOCKERFILE_NAME, force_build)

    async def start(self, force_build: bool) -> None:
        image = await self._get_image(force_build)
        memory = self._resource_limit_value("memory", auto_mode=ResourceMode.LIMIT)
        # Files are copied as root, as by `docker cp`. Commands name their user.
        self._image_user = image.user or ROOT
        self._box = await AsyncSandbox(
            policy=self._policy_file,
            image=image.name,
            user=ROOT,
            deny_host=["invalid"],  # any rule gives it the relay that later rules need
            env=self._startup_env(),
            memory=f"{memory}M" if memory else None,
        )
        for rule in _host_rules(self.network_policy):
            await self.box.allow_host(rule)
        if (await self.box.run(["bash", "-c", ":"])).ok:
            self._shell = "bash"
        if self.task_env_config.workdir:
            await self.box.mkdir(self.task_env_config.workdir)
        await self._upload_environment_dir_after_start()
        made = await self.ensure_dirs(self._mount_targets(writable_only=True))
        if made and made.return_code != 0:
            raise HutchError("setup", f"cannot make the folders for logs: {made.stderr!r}")

    async def _apply_network_policy(self, network_policy: NetworkPolicy) -> None:
        old, new = set(_host_rules(self.network_policy)), set(_host_rules(network_policy))
        for rule in old - new:
            await self.box.remove_host_rule(rule)
        for rule in new - old:
            await self.box.allow_host(rule)

    async def stop(self, delete: bool) -> None:
        """Without `delete`, its files stay as a workspace."""
        box, self._box = self._box, None
        if box is None:
            return
        try:
            if not delete:
                session = re.sub(r"[^\w.-]", "-", self.session_id, flags=re.ASCII)[-57:]
                await (await box.fork(f"harbor-{session}")).close()
        finally:
            await box.close()

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        callback = self._output_callback()

        async def pass_on(chunk: Chunk) -> None:
            if callback:
                await callback(chunk.text, chunk.stream)

        user = self._resolve_user(user)
        result = await self.box.run(
            [self._shell, "-c", command],
            cwd=cwd or self.task_env_config.workdir,
            env=self._merge_env(env),
            timeout=timeout_sec or None,
            user=self._image_user if user is None else str(user),
            max_output="64M",
            on_output=pass_on if callback else None,
        )
        if result.status == "timeout":
            # Harbor's own environments raise this.
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        stderr = result.stderr + (f"{result.error.message}\n" if result.error else "")
        return ExecResult(stdout=result.stdout, stderr=stderr, return_code=result.shell_status)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await self.box.copy_in(Path(source_path).resolve(), target_path)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await self.box.mkdir(target_dir)
        await self.box.copy_in(f"{Path(source_dir).resolve()}/.", target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        """A link inside is followed inside."""
        target = Path(target_path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if (await self.box.stat(source_path, follow_symlinks=False)).type != "link":
            await self.box.copy_out(source_path, target)
        else:
            target.write_bytes(await self.box.read_bytes(source_path, size=1 << 30))

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        """Links are left out: Harbor reads these folders, and would follow them on the host."""
        target = Path(target_dir)
        target.mkdir(parents=True, exist_ok=True)
        ours = {path for path in target.rglob("*") if path.is_symlink()}
        try:
            await self.box.copy_out(posixpath.join(source_dir, "."), target)
        finally:
            for path in [path for path in target.rglob("*") if path.is_symlink()]:
                if path not in ours:
                    path.unlink()

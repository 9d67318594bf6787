"""The workspace manager for `agentscope.app`. It needs `agentscope[service]`."""

from __future__ import annotations

import os
from typing import Any

from agentscope.app.workspace_manager import BubblewrapWorkspaceManager, IsolationPolicy
from agentscope.mcp import MCPClient

from .. import PolicyOptions
from .agentscope import HutchWorkspace


class HutchWorkspaceManager(BubblewrapWorkspaceManager):
    """
    It takes BubblewrapWorkspaceManager's arguments, and keeps each workspace in the same folder
    under `basedir`. `share_net` is off. hutch's options go in `sandbox`, since one of them is also
    named `isolation`.
    """

    def __init__(
        self,
        basedir: str,
        *,
        isolation: IsolationPolicy = IsolationPolicy.PER_AGENT,
        gateway_port: int | None = None,
        share_net: bool = False,
        env: dict[str, str] | None = None,
        extra_pip: list[str] | None = None,
        default_mcps: list[MCPClient] | None = None,
        skill_paths: list[str] | None = None,
        ttl: float = 3600.0,
        sweep_interval: float = 300.0,
        sandbox: PolicyOptions | None = None,
    ) -> None:
        super().__init__(
            os.fsdecode(basedir),
            isolation=isolation,
            gateway_port=gateway_port,
            env=env,
            extra_pip=extra_pip,
            default_mcps=default_mcps,
            skill_paths=skill_paths,
            ttl=ttl,
            sweep_interval=sweep_interval,
        )
        self._shares_net = share_net
        self._options: PolicyOptions = {"env": self._env, **(sandbox or {})}
        if self._options.get("workdir"):
            raise ValueError("each workspace gets a workdir of its own under basedir")

    async def _build_and_start(self, *, workspace_id: str, user_id: str, agent_id: str) -> Any:
        workdir = self._workdir_for(user_id, workspace_id)
        os.makedirs(workdir, mode=0o700, exist_ok=True)
        workspace = HutchWorkspace(
            workspace_id=workspace_id,
            host_workdir=workdir,
            gateway_port=self._gateway_port,
            share_net=self._shares_net,
            extra_pip=self._extra_pip,
            default_mcps=self._default_mcps,
            skill_paths=self._skill_paths,
            **self._options,
        )
        await workspace.initialize()
        return workspace

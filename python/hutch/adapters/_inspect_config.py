"""What Inspect gives a provider as its configuration, as the options of a sandbox."""

from __future__ import annotations

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_ai.util import (
    ComposeBuild,
    ComposeConfig,
    ComposeService,
    SandboxEnvironmentConfigType,
    is_compose_yaml,
    is_dockerfile,
    parse_compose_yaml,
)

from .. import PolicyOptions, UsageError
from . import _images

# Leaving one of these out would give the task another machine than it has asked for.
UNSUPPORTED = ("volumes", "devices", "env_file", "extra_hosts", "privileged", "read_only")
VARIABLE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)(?:(:?)-([^}]*))?\})")

_built_in_this_process: set[str] = set()


@dataclass
class Setting:
    options: PolicyOptions = field(default_factory=PolicyOptions)
    has_image: bool = True
    cwd: str | None = None


def _interpolate(value: Any, variables: dict[str, str]) -> Any:
    """Compose's $NAME, ${NAME}, ${NAME-default} and ${NAME:-default}."""

    def replace(match: re.Match[str]) -> str:
        plain, braced, colon, default = match.groups()
        if not (plain or braced):
            return "$"
        given = variables.get(plain or braced)
        return default or "" if given is None or (colon and not given) else given

    if isinstance(value, dict):
        return {key: _interpolate(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_interpolate(item, variables) for item in value]
    return VARIABLE.sub(replace, value) if isinstance(value, str) else value


async def _build(folder: Path, file: Path) -> str:
    """An image that takes in files may be out of date, so each evaluation builds it anew."""
    text = file.read_bytes()
    key = hashlib.sha256(os.fsencode(folder.resolve()) + b"\0" + text).hexdigest()
    name = f"inspect/build:{key[:32]}"
    takes_files = re.search(rb"(?im)^\s*(copy|add)\s|--mount", text) is not None
    anew = takes_files and name not in _built_in_this_process
    _built_in_this_process.add(name)
    try:
        return (await _images.built(name, folder, file, anew)).name
    except BaseException:
        _built_in_this_process.discard(name)
        raise


async def _image_of(service: ComposeService, folder: Path) -> str:
    build = ComposeBuild(context=service.build) if isinstance(service.build, str) else service.build
    if build:
        context = folder / (build.context or ".")
        return await _build(context, context / (build.dockerfile or "Dockerfile"))
    if not service.image:
        raise UsageError("usage", "the service has neither an image nor a build")
    return (await _images.pulled(service.image)).name


async def _from_compose(config: ComposeConfig, folder: Path, metadata: dict[str, str]) -> Setting:
    if len(config.services) != 1:
        raise UsageError("usage", f"hutch runs one service, and there are {len(config.services)}")
    variables = dict(os.environ)
    for key, value in metadata.items():
        variables[f"SAMPLE_METADATA_{key.replace(' ', '_').upper()}"] = str(value)
    [given] = config.services.values()
    fields = _interpolate(given.model_dump(by_alias=True, exclude_none=True), variables)
    for key in filter(fields.get, UNSUPPORTED):
        raise UsageError("usage", f"hutch does not take a service's {key}", "use a policy file")
    service = ComposeService.model_validate(fields)

    env = service.environment or []
    if isinstance(env, dict):
        env = [name if value is None else f"{name}={value}" for name, value in env.items()]
    # A service that names its networks may have been put on an internal one.
    is_online = service.network_mode != "none" and not service.networks and not config.networks
    options = PolicyOptions(
        image=await _image_of(service, folder),
        user=service.user,
        env=env,
        memory=service.mem_limit,
        allow_host=["*:*"] if is_online else None,
    )
    return Setting(options, cwd=service.working_dir)


def _image_in_policy(path: str) -> str | None:
    """Only the library judges the file."""
    try:
        image = json.loads(Path(path).read_bytes()).get("image")
    except (OSError, ValueError, AttributeError):
        return None
    return image if isinstance(image, str) else None


async def read_config(
    config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
) -> Setting:
    """Pulls or builds its image, if the store lacks that."""
    if isinstance(config, ComposeConfig):
        return await _from_compose(config, Path(), metadata)
    if config is not None and not isinstance(config, str):
        raise UsageError("usage", "a hutch sandbox takes a policy file, Dockerfile or compose file")
    if is_compose_yaml(config):
        return await _from_compose(parse_compose_yaml(config), Path(config).parent, metadata)
    if is_dockerfile(config):
        return Setting(PolicyOptions(image=await _build(Path(config).parent, Path(config))))
    if image := config and _image_in_policy(config):
        await _images.pulled(image)
        return Setting(PolicyOptions(policy=config))
    # Inspect unpacks the helper for text_editor and its like in /var/tmp.
    return Setting(PolicyOptions(policy=config, tmpfs=["/var/tmp"]), has_image=False)

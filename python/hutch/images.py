"""
The store of container images, as `hutch image` keeps it.

    images.pull("example.com/task:1")
    hutch.run(["pytest"], image="example.com/task:1")
"""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._command import command_path
from ._errors import HutchError, error_from_json
from ._library import Word
from ._results import build as _build

__all__ = ["ImageInfo", "build", "commit", "find", "load", "ls", "prune", "pull", "remove"]


@dataclass(frozen=True)
class ImageInfo:
    name: str
    id: str
    layers: list[str]
    size: int
    stored: int
    env: list[str]
    workdir: str
    user: str


def _argv(verb: str, *operands: Word, flags: list[str] | None = None) -> list[str]:
    words = map(os.fsdecode, operands)
    return [command_path(), "image", "--json", *(flags or []), "--", verb, *words]


def _build_flags(file: Word | None, arguments: Mapping[str, str] | None) -> list[str]:
    flags = [f"--build-arg={name}={value}" for name, value in (arguments or {}).items()]
    return flags if file is None else [*flags, f"--file={os.fsdecode(file)}"]


def _answer(status: int | None, stdout: bytes, stderr: bytes) -> Any:
    if status == 0:
        return json.loads(stdout)
    # The output is a Dockerfile's, and a traceback goes to a terminal: hence repr.
    tail = f"its output ends with {stderr[-2000:].decode(errors='replace')!r}"
    if not stdout:
        raise HutchError("system", f"`hutch image` ended with status {status}; {tail}")
    error = json.loads(stdout)["error"]
    if error["code"] == "build":
        error["message"] += f"; {tail}"
    raise error_from_json(error)


def _call(argv: list[str]) -> Any:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return _answer(done.returncode, done.stdout, done.stderr)


def _choose(listing: list[dict[str, Any]], name: str) -> ImageInfo | None:
    named = {record["name"]: record for record in listing if "error" not in record}
    record = named.get(name) or named.get(f"{name}:latest")
    return _build(ImageInfo, record) if record else None


def pull(reference: str) -> ImageInfo:
    """Fetch an image from a registry. This needs skopeo."""
    return _build(ImageInfo, _call(_argv("pull", reference)))


def load(path: Word, name: str) -> ImageInfo:
    """`hutch image import`: an OCI layout, `docker save` output, or a root file system."""
    return _build(ImageInfo, _call(_argv("import", path, name)))


def build(
    folder: Word, name: str, *, file: Word | None = None, arguments: Mapping[str, str] | None = None
) -> ImageInfo:
    """Build a Dockerfile. This needs buildah, which runs its commands outside hutch's walls."""
    flags = _build_flags(file, arguments)
    return _build(ImageInfo, _call(_argv("build", folder, name, flags=flags)))


def commit(workspace: str, name: str) -> ImageInfo:
    """Stop a named workspace, and store its root as an image."""
    return _build(ImageInfo, _call(_argv("commit", workspace, name)))


def ls() -> list[ImageInfo]:
    """Damaged records are left out."""
    return [_build(ImageInfo, one) for one in _call(_argv("ls")) if "error" not in one]


def find(name: str) -> ImageInfo | None:
    """The image that `image=name` would run."""
    return _choose(_call(_argv("ls")), name)


def remove(name: str) -> None:
    _call(_argv("rm", name))


def prune() -> int:
    """Delete the layers that nothing uses, and return how many."""
    return int(_call(_argv("prune"))["removed_layers"])

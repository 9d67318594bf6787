"""Keyword arguments to policies and commands. Only the library judges names and values."""

from __future__ import annotations

import base64
import functools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import IO, Any, Literal, TypedDict, Union

from ._errors import PolicyError, UsageError
from ._interpreter import calling_interpreter, own_folders
from ._library import (
    Owned,
    Terminal,
    Word,
    allocated,
    call,
    encode,
    encode_all,
    in_range,
    lib,
    to_bytes,
)

Size = Union[int, str, None]
Time = Union[float, str, timedelta, None]
Paths = Union[Sequence[Union[Word, Mapping[str, Any]]], None]
Mounts = Union[Sequence[Union[Sequence[Word], Mapping[str, Word]]], None]
Stream = Union[int, IO[Any], None]


class CallOptions(TypedDict, total=False):
    """What a policy sets for every command, and a command may set for itself."""

    env: Mapping[str, Word] | Sequence[str] | None
    unset_env: Sequence[str] | None
    user: str | None
    merge_stderr: bool | None
    allow_clipboard: bool | None
    timeout: Time
    idle_timeout: Time
    cpu_time: Time
    memory: Size
    processes: int | None
    file_size: Size
    open_files: int | None
    max_output: Size


class PolicyOptions(CallOptions, total=False):
    """The keys of a policy file, for type checkers. A test compares them with the schema."""

    profile: str | None
    policy: Word | None
    workdir: Word | None
    workdir_at: Word | None
    read: Paths
    write: Paths
    hide: Paths
    hold: Paths
    tmpfs: Paths
    mount: Mounts
    mount_rw: Mounts
    cow: bool | None
    overlay: Paths
    sys: bool | None
    gpu: bool | None
    python: Word | None
    image: str | None
    allow_image: Sequence[str] | None
    user_site: bool | None
    private_caches: bool | None
    allow_git_config: bool | None
    keep_home: str | None
    settings: Paths
    add_file: Sequence[str | Mapping[str, Any]] | None
    net: Literal["none", "host"] | None
    allow_host: Sequence[str] | None
    deny_host: Sequence[str] | None
    ask: bool | None
    ask_timeout: Time
    allow_http: Sequence[str] | None
    deny_http: Sequence[str] | None
    secret: Sequence[str | Mapping[str, Any]] | None
    host_port: Sequence[int | str] | None
    publish: Sequence[int | str] | None
    socket: Paths
    inherit_env: bool | None
    stop_after: Time
    cache_dir: Word | None
    pip: Sequence[str] | None
    npm: Sequence[str] | None
    setup: Sequence[str] | None
    setup_allow_host: Sequence[str] | None
    skill: Paths
    preload: Sequence[str] | None
    tmp_size: Size
    backend: Literal["auto", "native", "bwrap", "landlock", "seatbelt"] | None
    isolation: Literal["required", "preferred", "off"] | None
    allow_nesting: bool | None


class StreamOptions(TypedDict, total=False):
    """Where a command starts, and what its streams are connected to."""

    cwd: Word | None
    input: str | bytes | None
    stdin: Stream
    stdout: Stream
    stderr: Stream
    terminal: Terminal


class CommandOptions(CallOptions, StreamOptions, total=False):
    """For a command in an open sandbox."""


class RunOptions(PolicyOptions, StreamOptions, total=False):
    """For a command in a fresh sandbox."""


# Those of subprocess, which is slow to import.
_PIPE, _STDOUT, _DEVNULL = -1, -2, -3
_STREAMS = ("stdin", "stdout", "stderr")
# How the library begins an error in a document of ours, which the caller has never seen.
_PLACE_OF_KEY = "policy:1:2: "


def _to_json(value: object) -> object:
    if isinstance(value, (str, bytes, os.PathLike)):
        data = encode(value)
        try:
            return data.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(data).decode()}
    if isinstance(value, Mapping):
        return {key: _to_json(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [_to_json(item) for item in value]
    return value.total_seconds() if isinstance(value, timedelta) else value


def _add_json(policy: Owned, name: str, value: object) -> None:
    try:
        document = json.dumps({name: _to_json(value)}, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise PolicyError("policy", f"{name}: {error}") from None
    try:
        call(lib.hutch_policy_add_json, policy, document.encode())
    except PolicyError as error:
        message = error.message.removeprefix(_PLACE_OF_KEY)
        raise PolicyError(error.code, message, error.fix, error.errno) from None


def make_policy(options: Mapping[str, Any]) -> Owned:
    """The calling interpreter, the profile, the file, the keywords: a later value replaces."""
    policy = allocated(lib.hutch_policy_new())
    if "python" not in options:
        _add_json(policy, "python", calling_interpreter())
    _add_json(policy, "hold", own_folders())
    if options.get("profile") is not None:
        _add_json(policy, "extends", options["profile"])
    if options.get("policy") is not None:
        call(lib.hutch_policy_add_file, policy, encode(options["policy"]))
    for name, value in options.items():
        if name not in ("profile", "policy"):
            _add_json(policy, name, value)
    return policy


def _to_words(value: object) -> list[bytes]:
    """A value as the command line spells it, once for each time that its flag would be given."""
    if isinstance(value, (str, bytes, os.PathLike)):
        return [encode(value)]
    if isinstance(value, Mapping):
        if any(b"=" in encode(name) for name in value):
            raise PolicyError("policy", "env: a variable's name cannot hold =")
        return [encode(name) + b"=" + encode(text) for name, text in value.items()]
    if isinstance(value, Iterable):
        return [encode(item) for item in value]
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return [f"{value:.9f}".rstrip("0").rstrip(".").encode()]
    return [str(value).lower().encode()]


@functools.cache
def _null_device() -> int:
    """Never closed, since a command's descriptors must outlive it."""
    return os.open(os.devnull, os.O_RDWR)


def _descriptor(name: str, stream: Any) -> int:
    if stream == _DEVNULL:
        return _null_device()
    if isinstance(stream, int) and not isinstance(stream, bool):
        return in_range(name, stream)
    try:
        fd: int = stream.fileno()
    except (AttributeError, OSError, ValueError):
        message = f"{name} must be an open file or a descriptor, not this {type(stream).__name__}"
        fix = "give text or bytes as input" if name == "stdin" else "read the Result's output"
        raise UsageError("usage", message, fix) from None
    if name != "stdin" and hasattr(stream, "flush"):
        stream.flush()  # so that what the caller wrote comes first
    return fd


def _connect(command: Owned, name: str, stream: Any) -> None:
    if name == "stderr" and stream == _STDOUT:
        call(lib.hutch_command_set, command, b"merge_stderr", b"true")
    elif stream != _PIPE:
        lib.hutch_command_use_fd(command, _STREAMS.index(name), _descriptor(name, stream))


def _set(command: Owned, name: str, value: Any) -> None:
    if name == "input":
        data = to_bytes(value)
        call(lib.hutch_command_set_input, command, data, len(data))
    elif name == "terminal" and isinstance(value, (tuple, list)):
        call(lib.hutch_command_set, command, b"terminal", encode("x".join(map(str, value))))
    elif name in _STREAMS:
        _connect(command, name, value)
    else:
        try:
            words = _to_words(value)
        except TypeError as error:
            raise PolicyError("policy", f"{name}: {error}") from None
        for word in words:
            call(lib.hutch_command_set, command, encode(name), word)


def make_command(argv: Sequence[Word], options: Mapping[str, Any], duplex: bool = False) -> Owned:
    """With `duplex` the input stays open, unless the options give one."""
    if isinstance(argv, (str, bytes, os.PathLike)):
        fix = 'pass ["ls", "-l"], or ["sh", "-c", LINE] for a command line'
        raise UsageError("usage", "a command is a list of words, and not one string", fix)
    if options.get("input") is not None and options.get("stdin") not in (None, _PIPE):
        raise UsageError("usage", "give input or stdin, and not both")
    command = allocated(lib.hutch_command_new(encode_all(argv)))
    if duplex:
        lib.hutch_command_keep_input_open(command)
    for name, value in options.items():
        if value is not None:
            _set(command, name, value)
    return command


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of a fresh sandbox's policy, and those of its command."""
    own = StreamOptions.__annotations__
    return (
        {name: value for name, value in options.items() if name not in own},
        {name: value for name, value in options.items() if name in own},
    )

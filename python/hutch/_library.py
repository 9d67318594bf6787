"""libhutch through ctypes, which releases the GIL during each call."""

from __future__ import annotations

import base64
import ctypes
import json
import os
from collections.abc import Callable, Iterable
from ctypes import c_char_p, c_int, c_size_t, c_ssize_t, c_uint, c_uint64, c_void_p
from typing import Any, ClassVar, Union

from ._errors import UsageError, make_error

Word = Union[str, bytes, os.PathLike[str], os.PathLike[bytes]]
Terminal = Union[bool, tuple[int, int], None]  # or its columns and rows

BUNDLE = os.path.join(os.path.dirname(os.path.realpath(__file__)), "_bin")

AGAIN = -2
PROGRESS = 1
CREATE, UPDATE, REPLACE = 1, 2, 4
NO_FOLLOW, RECURSIVE = 1, 2
DIFF_DISPLAY, DIFF_COLOR = 1, 2
APPLY_GIT_CONFIG, APPLY_FORCE, APPLY_DELETE_HISTORY = 1, 2, 4


def _load() -> ctypes.CDLL:
    bundled = os.path.join(BUNDLE, "libhutch.so")
    name = os.environ.get("HUTCH_LIBRARY") or (
        bundled if os.path.exists(bundled) else "libhutch.so.0"
    )
    try:
        return ctypes.CDLL(name)
    except OSError as error:
        fix = "install the package with pip, or set HUTCH_LIBRARY to a built libhutch.so"
        raise ImportError(f"cannot load hutch's library: {error}\n  fix: {fix}") from None


lib = _load()


class Owned(c_void_p):
    """
    A pointer that frees its object. ctypes makes it before any Python code runs again, so not even
    a KeyboardInterrupt right after the call can lose a running command.
    """

    release: ClassVar[Callable[[int], None]]

    def free(self) -> None:
        address, self.value = self.value, None
        if address:
            type(self).release(address)

    __del__ = free

    def __enter__(self) -> Owned:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    def take(self) -> bytes:
        """The content of a string, which is freed."""
        with self:
            return ctypes.string_at(self)


def _owned(release: str) -> type[Owned]:
    function = getattr(lib, f"hutch_{release}")
    function.restype, function.argtypes = None, [c_void_p]
    return type(release, (Owned,), {"release": function})


Text = _owned("free")
_Error = _owned("error_free")

# A letter for each C type. Capitals are objects that the caller owns; `p` is any other pointer.
_TYPES: dict[str, Any] = {
    "v": None,
    "p": c_void_p,
    "s": c_char_p,
    "i": c_int,
    "u": c_uint,
    "z": c_size_t,
    "n": c_ssize_t,
    "q": c_uint64,
    "T": Text,
    "Y": _owned("policy_free"),
    "C": _owned("command_free"),
    "B": _owned("close"),
    "P": _owned("process_free"),
    "R": _owned("request_free"),
    "F": _owned("file_close"),
    "J": _owned("runner_free"),
    "X": _owned("cancel_free"),
    "A": _owned("asker_free"),
}

# NAME=RESULT:PARAMETERS, in the order of the headers. A test compares the two.
SIGNATURES = """
    version=s: error_code=s:p error_message=s:p error_fix=s:p error_errno=i:p
    policy_new=Y: policy_add_json=i:psp policy_add_file=i:psp policy_schema=T:
    explain=T:ppp probe=T:p
    command_new=C:p command_set=i:pssp command_set_input=i:ppzp command_keep_input_open=v:p
    command_use_fd=v:pii
    spawn=P:ppp start=P:ppp process_write=n:ppzip process_close_input=v:p process_read=n:pppzi
    process_wait=p:pi process_move_output=v:pip process_fd=i:pp process_resize=i:piip
    process_signal=v:pi process_cancel=v:p
    result_output=p:pip result_report=T:p

    workspace_open=B:spup workspace_start=R:pp workspace_name=s:p workspace_info=T:pp
    workspace_list=T:p workspace_processes=T:pp workspace_stop=i:pp workspace_reset=i:pp
    workspace_remove=i:sp workspace_log=T:pp grant=i:pssp
    request_wait=i:pipp request_fd=i:p request_cancel=v:p
    job_start=i:ppp job_wait=T:piip job_read=n:pippzip job_write=n:pipzip job_close_input=i:pip
    job_resize=i:piiip job_kill=i:piip
    file_open=F:psqp file_create=F:psip file_read=n:ppzp file_write=i:ppzp file_commit=i:pp
    file_stat=T:psup file_list=T:psp file_make_folder=i:psp file_remove=i:psup
    copy_in=i:pssp copy_out=i:pssp

    tools=T:pp tool_start_with_text=R:pssspzip

    network_allow=i:psp network_deny=i:psp network_remove=i:psp network_rules=T:pp
    asker_new=A:pp process_asker=A:pp asker_serve=i:pppip

    skill_list=T:pp skill_read=T:psp skill_add=T:psup skill_remove=i:psp
    offload_context=T:pspzp offload_result=T:psspzp offload_media=T:pspzp instructions=T:psp
    gateway_add=i:psup gateway_remove=i:psp gateway_list=T:pp gateway_tools=T:psp

    diff=T:ppupp diff_stat=T:ppp diff_json=T:ppp apply=T:ppup discard=i:ppp
    undo=T:pup workspace_undo=T:sup
    snapshot=i:psup restore=i:psp snapshot_delete=i:psp snapshot_list=T:pp fork_snapshot=B:pssp

    runner_new_with_languages=J:psp run_code=T:pspp cancel_new=X:p cancel_set=v:p
"""


def _declare() -> None:
    for entry in SIGNATURES.split():
        name, _, letters = entry.partition("=")
        function = getattr(lib, f"hutch_{name}", None)
        if function is None:
            raise ImportError(f"{lib._name} is older than this package: it lacks hutch_{name}")
        function.restype = _TYPES[letters[0]]
        function.argtypes = [_TYPES[letter] for letter in letters[2:]]


_declare()


def call(function: Any, *arguments: object) -> Any:
    """Call a function whose last parameter is for an error, and raise that."""
    error = _Error()
    answer = function(*arguments, ctypes.byref(error))
    if not error:
        return answer
    with error:
        fix = lib.hutch_error_fix(error)
        raise make_error(
            lib.hutch_error_code(error).decode(),
            lib.hutch_error_message(error).decode(errors="replace"),
            fix and fix.decode(errors="replace"),
            lib.hutch_error_errno(error) or None,
        )


def allocated(pointer: Owned) -> Owned:
    """For the functions that give NULL only when memory runs out."""
    if not pointer:
        raise MemoryError
    return pointer


class Shared:
    """
    An object that one thread may close while others use it: the last of them frees it. There is no
    lock, so a signal handler may close it, and a fork finds nothing held.
    """

    def __init__(self, pointer: Owned, noun: str) -> None:
        self._pointer, self._noun = pointer, noun
        self._unfreed = [pointer]
        self._users: list[None] = []
        self.closed = False

    def __enter__(self) -> Owned:
        self._users.append(None)
        if self.closed:
            self.__exit__()
            raise UsageError("closed", f"the {self._noun} is closed")
        return self._pointer

    def __exit__(self, *_: object) -> None:
        self._users.pop()
        if self.closed:
            self.close()

    def close(self) -> None:
        self.closed = True
        if self._users:
            return
        try:
            pointer = self._unfreed.pop()
        except IndexError:
            return
        pointer.free()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"a {self._noun} cannot be copied or pickled; pass a workspace's name")


def encode(word: Word) -> bytes:
    """A C string. ctypes alone would cut it at a NUL without a word."""
    try:
        data = os.fsencode(word)
    except UnicodeEncodeError as error:
        raise UsageError("usage", f"cannot pass this text on: {error}") from None
    if b"\0" in data:
        raise UsageError("usage", "a name, a path or an argument cannot hold a NUL")
    return data


def encode_all(words: Iterable[Word]) -> ctypes.Array[c_char_p]:
    """An array of C strings that ends with NULL."""
    encoded = [encode(word) for word in words]
    return (c_char_p * (len(encoded) + 1))(*encoded)


def to_bytes(data: str | bytes | memoryview) -> bytes:
    if not isinstance(data, str):
        return data if isinstance(data, bytes) else bytes(memoryview(data))
    try:
        return data.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise UsageError("usage", f"cannot pass this text on: {error}") from None


def in_range(name: str, number: int, bits: int = 31) -> int:
    """ctypes alone would drop the high bits."""
    if not 0 <= number < 1 << bits:
        raise UsageError("usage", f"{name} is out of range: {number}")
    return number


def _exact_name(members: dict[str, Any]) -> Any:
    is_name = len(members) == 1 and isinstance(members.get("base64"), str)
    return os.fsdecode(base64.b64decode(members["base64"])) if is_name else members


def take_json(text: Owned) -> Any:
    """A name that is not UTF-8 comes out as os.fsdecode spells it."""
    return json.loads(text.take(), object_hook=_exact_name)

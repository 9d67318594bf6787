"""What the frameworks' file tools would lose of a text file."""

from __future__ import annotations

import errno
import re

from .. import FileError, ToolReply

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


def fail_not_utf8(path: str) -> FileError:
    message = f"{path} is not UTF-8; convert it with iconv, or change it with a command"
    return FileError("encoding", message, errno=errno.EILSEQ)


def check_written(path: str, reply: ToolReply) -> None:
    """Raise what hutch's `write` tool has refused. The frameworks' tools have no `encoding`."""
    if not reply.is_error:
        return
    error = reply.structured["error"]
    if error["code"] == "encoding":
        raise fail_not_utf8(path)
    raise FileError(error["code"], error["message"])


def _shared_start(old: list[tuple[str, str]], new: list[tuple[str, str]]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    differing = (at for at, (a, b) in pairs if a[0] != b[0] or bool(a[1]) != bool(b[1]))
    return next(differing, min(len(old), len(new)))


def restore_line_ends(before: str, edited: str) -> str:
    """
    `edited` was made from `before` with every line end turned into LF. Lines get their own ends
    back, and new ones end like the first line that was changed.
    """
    if "\r" not in before:
        return edited
    old, new = _LINE.findall(before), _LINE.findall(edited)
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    usual = next(end for _, end in reversed(old[: head + 1]) if end)
    ends = [end for _, end in old]
    if len(old) != len(new):
        ends[head : len(old) - tail] = [usual] * (len(new) - head - tail)
    return "".join(
        line + ((kept or usual) if end == "\n" else end)
        for (line, end), kept in zip(new, ends, strict=True)
    )

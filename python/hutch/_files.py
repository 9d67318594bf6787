"""Files, as a command sees them. Relative paths start at the workdir."""

from __future__ import annotations

import ctypes
import io
from collections.abc import Iterable

from ._base import Base
from ._library import NO_FOLLOW, RECURSIVE, Word, call, encode, in_range, lib, take_json, to_bytes
from ._results import FileInfo, build

PIECE = 256 * 1024


class Files(Base):
    def read_bytes(self, path: Word, *, offset: int = 0, size: int | None = None) -> bytes:
        """At most `size` bytes. Give one if the sandbox may have made the file huge."""
        left = float("inf") if size is None else in_range("size", size, 63)
        offset = in_range("offset", offset, 63)
        buffer = ctypes.create_string_buffer(PIECE)
        content = io.BytesIO()  # gives its buffer away, where joining pieces would hold all twice
        with self._call_inside(lib.hutch_file_open, encode(path), offset) as file:
            while count := call(lib.hutch_file_read, file, buffer, int(min(left, PIECE))):
                content.write(memoryview(buffer)[:count])
                left -= count
        return content.getvalue()

    def read_text(self, path: Word, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self.read_bytes(path).decode(encoding, errors)

    def write_bytes(
        self, path: Word, data: bytes | Iterable[bytes], *, mode: int | None = None
    ) -> None:
        """The file appears whole or not at all, with any missing parents."""
        pieces = [data] if isinstance(data, (str, bytes, bytearray, memoryview)) else data
        bits = -1 if mode is None else in_range("mode", mode)
        with self._call_inside(lib.hutch_file_create, encode(path), bits) as file:
            for piece in map(to_bytes, pieces):
                for at in range(0, len(piece), PIECE):
                    part = piece[at : at + PIECE]
                    call(lib.hutch_file_write, file, part, len(part))
            call(lib.hutch_file_commit, file)

    def write_text(
        self, path: Word, text: str, encoding: str = "utf-8", *, mode: int | None = None
    ) -> None:
        self.write_bytes(path, text.encode(encoding), mode=mode)

    def stat(self, path: Word, *, follow_symlinks: bool = True) -> FileInfo:
        flags = 0 if follow_symlinks else NO_FOLLOW
        return build(
            FileInfo, take_json(self._call_inside(lib.hutch_file_stat, encode(path), flags))
        )

    def exists(self, path: Word) -> bool:
        try:
            self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def listdir(self, path: Word = ".") -> list[FileInfo]:
        """Sorted by name. Links in the folder are not followed."""
        entries = take_json(self._call_inside(lib.hutch_file_list, encode(path)))
        return [build(FileInfo, entry) for entry in entries]

    def mkdir(self, path: Word) -> None:
        """Makes its parents too. One that exists is no error."""
        self._call_inside(lib.hutch_file_make_folder, encode(path))

    def remove(self, path: Word, *, recursive: bool = False) -> None:
        self._call_inside(lib.hutch_file_remove, encode(path), RECURSIVE if recursive else 0)

    def copy_in(self, host_path: Word, path: Word = ".") -> None:
        """Copy a file or a folder from the host, as `hutch cp` does."""
        self._call_inside(lib.hutch_copy_in, encode(host_path), encode(path))

    def copy_out(self, path: Word, host_path: Word) -> None:
        self._call_inside(lib.hutch_copy_out, encode(path), encode(host_path))

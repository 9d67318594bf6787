"""What a notebook's cell gives besides its output."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Display:
    """
    A display, a figure or, if it is `main`, the cell's last value. `data` has its forms by MIME
    type, as in Jupyter: an image is base64, and JSON is parsed.
    """

    main: bool
    data: dict[str, Any] = field(repr=False)
    metadata: dict[str, Any] = field(repr=False)

    def __repr__(self) -> str:
        return f"<hutch.Display {', '.join(self.data)}>"

    @property
    def text(self) -> str | None:
        return self.data.get("text/plain")

    @property
    def html(self) -> str | None:
        return self.data.get("text/html")

    @property
    def png(self) -> bytes | None:
        """As it was drawn. A Result's `images` are the ones for a model, scaled down if need be."""
        encoded = self.data.get("image/png")
        return base64.b64decode(encoded) if encoded else None


@dataclass(frozen=True)
class CellException:
    """The exception that ended a cell. It is a description, and cannot be raised."""

    name: str
    value: str
    traceback: str = field(repr=False)


@dataclass(frozen=True)
class NotebookInfo:
    name: str
    cwd: str
    running: bool
    execution_count: int

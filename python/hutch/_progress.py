"""A count of finished jobs on stderr."""

from __future__ import annotations

import importlib
import sys
import time
from typing import Protocol

WIDTH = 30
TERMINAL_INTERVAL = 0.1
LOG_INTERVAL = 10


class Bar(Protocol):
    def update(self) -> object: ...

    def close(self) -> None: ...


class PlainBar:
    """Stands in for tqdm. A terminal's line is redrawn, and a log gets a new one now and then."""

    def __init__(self, total: int | None) -> None:
        self._total, self._done = total, 0
        self._is_terminal = sys.stderr.isatty()
        self._began = self._drawn = time.monotonic()

    def _draw(self, is_last: bool) -> None:
        self._drawn = time.monotonic()
        text = f"{self._done} jobs"
        if self._total:
            filled = "#" * min(WIDTH, WIDTH * self._done // self._total)
            text = f"[{filled:{WIDTH}}] {self._done}/{self._total} jobs"
        text += f" in {self._drawn - self._began:.0f} s"
        start, end = ("\r", "\n" if is_last else "") if self._is_terminal else ("", "\n")
        print(start + text, end=end, file=sys.stderr, flush=True)

    def update(self) -> None:
        self._done += 1
        interval = TERMINAL_INTERVAL if self._is_terminal else LOG_INTERVAL
        if time.monotonic() - self._drawn >= interval:
            self._draw(is_last=False)

    def close(self) -> None:
        self._draw(is_last=True)


def make_bar(total: int | None) -> Bar:
    try:
        tqdm = importlib.import_module("tqdm.auto").tqdm
    except ImportError:
        return PlainBar(total)
    bar: Bar = tqdm(total=total, unit="job")
    return bar

"""A sandbox for each user, agent or conversation."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
import time
import weakref
from typing import TYPE_CHECKING

from ._errors import HutchError, NotFoundError, UsageError
from ._options import PolicyOptions, make_policy
from ._sandbox import Sandbox, Workspace, delete_workspace
from ._waiting import Seconds, to_seconds

if TYPE_CHECKING:
    from typing_extensions import Unpack

HASH_DIGITS = 32
MAX_NAME = 64 - 1 - HASH_DIGITS
MAX_SWEEP_INTERVAL = 60

_managers: weakref.WeakSet[Manager] = weakref.WeakSet()


class Manager:
    """
    Hands out one sandbox for each key, which may be any string. One that is not used for `idle`
    seconds expires. Without a `name` it is then deleted. With one it is a Workspace that only
    stops, and any process's manager of that name finds its files again. One that was made with
    other options, or by another interpreter, is refused unless `update` is set.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        idle: Seconds = 3600,
        update: bool = False,
        **options: Unpack[PolicyOptions],
    ) -> None:
        if name is not None and not 0 < len(name) <= MAX_NAME:
            raise UsageError("bad_name", f"a manager's name has 1 to {MAX_NAME} characters")
        if "stop_after" in options:
            raise UsageError("usage", "a manager sets stop_after itself", "give it as idle")
        if isinstance(idle, str) or not to_seconds(idle) > 0:
            raise UsageError("usage", f"idle must be seconds above 0 or a timedelta, not {idle!r}")
        self.name, self.idle, self._update = name, to_seconds(idle), update
        # The workspace keeps the time, since only it knows whether a command still runs.
        self._options = options
        self._options["stop_after"] = idle
        make_policy(self._options).free()
        if name is not None:
            with contextlib.suppress(NotFoundError):  # so that a bad name is refused now
                Workspace(f"{name}-{'0' * HASH_DIGITS}", create=False, start=False).close()
        self._boxes: dict[str, Sandbox] = {}
        self._forget_threads()
        _managers.add(self)

    def _forget_threads(self) -> None:
        self._lock = threading.Condition()
        self._is_sweeping = False

    def __enter__(self) -> Manager:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_all()

    def keys(self) -> list[str]:
        """Those that were handed out and have not expired."""
        with self._lock:
            return [key for key, box in self._boxes.items() if not box.closed]

    def workspace_name(self, key: str) -> str | None:
        """The name for the `hutch` command, if the manager has one."""
        if not isinstance(key, str):
            raise UsageError("usage", f"a key is a string, and not {key!r}", "pass str(key)")
        digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
        return self.name and f"{self.name}-{digest[:HASH_DIGITS]}"

    def _find_or_open(self, key: str, extra: PolicyOptions) -> Sandbox:
        name = self.workspace_name(key)
        options = self._options | extra
        with self._lock:
            box = self._boxes.get(key)
            if box is None or box.closed:
                box = self._boxes[key] = (
                    Workspace(name, update=self._update, start=False, **options)
                    if name
                    else Sandbox(start=False, **options)
                )
            box._last_used = time.monotonic()
            if not self._is_sweeping:
                threading.Thread(target=self._sweep, name="hutch-manager", daemon=True).start()
                self._is_sweeping = True
        return box

    def get(self, key: str, **options: Unpack[PolicyOptions]) -> Sandbox:
        """The key's sandbox, started. If it has to be opened, `options` replace the manager's."""
        box = self._find_or_open(key, options)
        if not box._started:
            box.start()
        return box

    def delete(self, key: str) -> None:
        """Delete the key's sandbox with its files, if it has one."""
        with self._lock:
            box = self._boxes.pop(key, None)
        if box:
            box.close()
        if name := self.workspace_name(key):
            with contextlib.suppress(NotFoundError):
                delete_workspace(name)

    def close_all(self) -> None:
        """Stop and close every sandbox now, also if one of them fails. `get` still works."""
        with self._lock:
            boxes, self._boxes = self._boxes, {}
            self._lock.notify_all()
        with contextlib.ExitStack() as stack:
            for box in boxes.values():
                stack.callback(self._end, box)

    @staticmethod
    def _end(box: Sandbox) -> None:
        if box.name:
            # By its name, since whoever had the handle may have closed that.
            with contextlib.suppress(NotFoundError):
                Workspace(box.name, create=False, start=False).stop()
        box.close()

    def _has_expired(self, box: Sandbox) -> bool:
        if time.monotonic() - box._last_used < self.idle:
            return False
        try:
            return box.info().state in ("stopped", "damaged")
        except HutchError as error:
            # Anything else, such as a lack of descriptors, must not cost anyone their files.
            return error.code in ("closed", "no_workspace")

    def _sweep(self) -> None:
        while True:
            with self._lock:
                self._is_sweeping = bool(self._boxes)
                if not self._is_sweeping:
                    return
                self._lock.wait(min(self.idle / 2, MAX_SWEEP_INTERVAL))
                keys = [key for key, box in self._boxes.items() if self._has_expired(box)]
                expired = [self._boxes.pop(key) for key in keys]
            while expired:
                # Whoever still holds a named one may go on using it.
                if not expired[-1].name:
                    expired[-1].close()
                expired.pop()


def _after_fork() -> None:
    for manager in _managers:
        manager._forget_threads()


os.register_at_fork(after_in_child=_after_fork)

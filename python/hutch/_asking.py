"""The option `ask`: handing the questions about unlisted hosts to a function."""

from __future__ import annotations

import ctypes
import inspect
import sys
import threading
from collections.abc import Callable
from typing import Optional

from ._errors import HutchError, UsageError
from ._library import AGAIN, Owned, call, lib
from ._waiting import SLICE_MS

# It gets "HOST:PORT". True allows that, False refuses it, and None leaves the question open.
AskHandler = Callable[[str], Optional[bool]]

_OPEN, _ALLOW, _DENY = 0, 1, 2
_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)


def check_handler(handler: AskHandler) -> None:
    if inspect.iscoroutinefunction(handler):
        fix = "pass a plain function; it may use asyncio.run_coroutine_threadsafe"
        raise UsageError("usage", "on_ask runs on a thread, and cannot await its handler", fix)


def serve(asker: Owned, handler: AskHandler, is_over: Callable[[], bool] = lambda: False) -> None:
    """Call the handler on a thread of its own, until the sandbox is deleted or `is_over`."""

    def answer(_: object, host: bytes) -> int:
        # After an exception ctypes would return any number, and that might allow the host.
        try:
            choice = handler(host.decode())
        except BaseException:
            sys.excepthook(*sys.exc_info())
            return _OPEN
        return _ALLOW if choice is True else _DENY if choice is False else _OPEN

    def work() -> None:
        callback, status = _Callback(answer), AGAIN
        with asker:
            while status == AGAIN and not is_over():
                try:
                    status = call(lib.hutch_asker_serve, asker, callback, None, SLICE_MS)
                except HutchError as error:
                    print(f"hutch: an answer of on_ask was not taken: {error}", file=sys.stderr)

    threading.Thread(target=work, name="hutch-ask", daemon=True).start()

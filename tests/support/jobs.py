"""Jobs: POST /run_code on a running server."""

import base64
import contextlib
import os
from textwrap import dedent

from .desk import Desk
from .host import PYTHON
from .process import PATIENCE, Done
from .serve import Server

LAUNCHES = ["warm", "cold"]
ALWAYS_COLD = {"--write", "--allow-nesting"}


def encode(content):
    return base64.b64encode(os.fsencode(content)).decode()


def job(code, language="python", **fields):
    """A request whose time limits a loaded machine does not reach."""
    patient = {"compile_timeout": PATIENCE, "run_timeout": PATIENCE}
    return {"code": dedent(code), "language": language} | patient | fields


class JobServer(Server):
    """`launch` says how Python jobs must get their sandbox; None leaves that to hutch."""

    def __init__(self, desk, *flags, launch=None, patience=PATIENCE, env=None, **options):
        self.launch, self.patience = launch, patience
        env = ({"HUTCH_WARM": "off"} if launch == "cold" else {}) | (env or {})
        super().__init__(desk, *flags, env=env, **options)

    def wait_for_load(self, running, queued=0, lane="jobs"):
        super().wait_for_load(running, queued, lane)

    def reply(self, code, language="python", **fields):
        with contextlib.closing(self.connect()) as connection:
            connection.timeout = self.patience
            request = job(code, language, **fields)
            reply = self.receive(self.send("POST", "/run_code", request, None, connection)).ok()
        if self.launch and language == "python":
            assert reply["launch"] == self.launch, reply
        return reply

    def output(self, code, language="python", **fields):
        """Insist on success, and return what the job printed."""
        reply = self.reply(code, language, **fields)
        assert reply["status"] == "Success", str(reply)
        return reply["run_result"]["stdout"]


class JobDesk(Desk):
    """
    A desk whose run(), and all that builds on it, goes through POST /run_code. The flags are the
    server's. Python source runs in the job's own interpreter, so that it meets whatever a warm
    launcher has left there; other commands are executed from it.
    """

    def __init__(self, root, built, user, launch):
        super().__init__(root, built, user)
        self.path = launch
        self.servers = {}

    def run(self, *command, flags=(), **options):
        key = repr((flags, options))
        if key not in self.servers:
            launch = "cold" if ALWAYS_COLD & set(flags) else self.path
            flags = ["--read", self.project, *flags]
            self.servers[key] = JobServer(self, *flags, launch=launch, **options)
        result = self.servers[key].reply(self._code_for(list(map(str, command))))["run_result"]
        code = result["return_code"]
        streams = (result[name].encode() for name in ("stdout", "stderr"))
        return Done(128 - code if code < 0 else code, *streams)

    def _code_for(self, command):
        start = f"import os, sys\nos.chdir({str(self.project)!r})\n"
        if command[0] != PYTHON:
            return f"{start}os.execvp({command[0]!r}, {command!r})"
        source, *arguments = command[command.index("-c") + 1 :]
        return f"{start}sys.argv[1:] = {arguments!r}\nexec({source!r})"

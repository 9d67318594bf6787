"""One test's world: a fake home with a project in it, and the means to run hutch there."""

import contextlib
import functools
import json
import os
import secrets
import subprocess
from textwrap import dedent

from .host import PYTHON, SANITIZER_FLAGS, SYSTEM_PATH
from .process import PATIENCE, Done, Job
from .terminal import Terminal

PASSED_ON = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS")

# Runs before the source given to Desk.probe().
PROBE_PRELUDE = """
import errno, json, os, sys, time
globals().update(json.loads(sys.argv[1]))

def read(path):
    with open(path, errors="surrogateescape") as file:
        return file.read()

def write(path, text="changed"):
    with open(path, "w") as file:
        file.write(text)

def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"

def libc(name, *arguments):
    import ctypes
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
    value = getattr(ctypes.CDLL(None, use_errno=True), name)(*words)
    if value == -1:
        raise OSError(ctypes.get_errno(), name)
    return value
"""


class Desk:
    """
    root/home/project   where commands start        root/outside   in no default view
    root/home           $HOME                       root/state     $HUTCH_STATE_DIR

    Relative paths start at the project. Before each launch, whatever the test made under `root`
    is handed to `user`, unless `hand_over` is cleared. `env` and `project` may be changed.

    Every method that launches takes `env` (additions; None removes one), `cwd` and Popen's
    arguments; those that wait also take `input` and `timeout`. `flags` is a list of policy words.
    """

    def __init__(self, root, built, user, backend=None):
        self.root, self.built, self.user = root, built, user
        self.backend = backend  # for every sandbox; None leaves the choice to hutch
        self.image_flags = []  # likewise for every sandbox
        self.program = built / "hutch"
        self.project = root / "home" / "project"
        self.project.mkdir(parents=True)
        self.home = root / "home"
        self.outside = self.mkdir(root / "outside")
        self.state = root / "state"
        self.secret = "s" + secrets.token_hex(12)
        self.hand_over = True
        self.popen = user.popen  # the arguments that start a program as that user
        self.cleanup = contextlib.ExitStack()
        self.last_cleanup = contextlib.ExitStack()  # after the workspaces have been removed
        self.env = {name: os.environ[name] for name in PASSED_ON if name in os.environ} | {
            "HOME": str(self.home),
            "PATH": SYSTEM_PATH,
            "LANG": "C.UTF-8",
            "HUTCH_STATE_DIR": str(self.state),
        }

    # Files on the host.

    def mkdir(self, name):
        path = self.project / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name, content=None, mode=0o644):
        """Text is dedented, bytes are kept as they are, and the default is `secret`."""
        content = self.secret if content is None else content
        if isinstance(content, str):
            content = os.fsencode(dedent(content).lstrip("\n"))
        path = self.project / name
        self.mkdir(path.parent)
        path.write_bytes(content)
        path.chmod(mode)
        return path

    def read(self, name):
        return os.fsdecode((self.project / name).read_bytes())

    @property
    def library_env(self):
        """What an interpreter needs to load the library under test, if that is a sanitized one."""
        if not SANITIZER_FLAGS:
            return {}
        runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True)
        options = self.env["ASAN_OPTIONS"] + ":detect_leaks=0"
        return {"LD_PRELOAD": runtime.strip(), "ASAN_OPTIONS": options}

    # Any program, unconfined, as `user`.

    def spawn(self, *argv, env=None, cwd=None, **popen):
        """Start a program in the background. It is killed when the test ends."""
        if self.hand_over and self.user.is_throwaway:
            owner = f"{self.user.uid}:{self.user.gid}"
            command = ["chown", "-hR", "--from=0", owner, self.root]
            subprocess.run(command, check=False, stderr=subprocess.DEVNULL)
        env = {name: value for name, value in (self.env | (env or {})).items() if value is not None}
        argv = [str(word) if isinstance(word, (int, float)) else word for word in argv]
        job = Job(argv, env=env, cwd=self.project / (cwd or ""), **(self.popen | popen))
        self.cleanup.callback(job.close)
        return job

    def host(self, *argv, input=None, timeout=PATIENCE, **options):
        """Run a program to its end."""
        input = os.fsencode(input) if isinstance(input, str) else input
        return self.spawn(*argv, **options).finish(input, timeout)

    def host_terminal(self, *argv, **options):
        """Start a program in the foreground of a new terminal."""
        terminal = self.cleanup.enter_context(contextlib.closing(Terminal()))
        if self.user.is_throwaway:
            os.fchown(terminal.slave, self.user.uid, -1)
        terminal.job = self.spawn(*argv, **(terminal.popen | options))
        return terminal

    # Any subcommand of hutch.

    def command_line(self, *words):
        takes_policy = words[:1] in [("run",), ("create",), ("mcp",)]
        choice = ["--backend", self.backend] if self.backend and takes_policy else []
        choice += self.image_flags if takes_policy else []
        return [self.program, *words[:1], *choice, *words[1:]]

    def hutch(self, *words, **options):
        return self.host(*self.command_line(*words), **options)

    def start(self, *words, **options):
        return self.spawn(*self.command_line(*words), **options)

    def terminal(self, *words, **options):
        return self.host_terminal(*self.command_line(*words), **options)

    # hutch run.

    def confined(self, *command, flags=()):
        """The command line that runs the command in a sandbox, for spawn() and the like."""
        return self.command_line("run", *flags, "--", *command)

    def run(self, *command, flags=(), **options):
        """The output lacks the notice."""
        notice = self.notice
        done = self.host(*self.confined(*command, flags=flags), **options)
        return Done(done.code, *(out.replace(notice, b"") for out in (done.stdout, done.stderr)))

    @functools.cached_property
    def notice(self):
        """The line that a weaker backend adds to every run."""
        return self.host(*self.confined("true")).stderr if self.backend else b""

    def launch(self, *command, flags=(), **options):
        """The same in the background."""
        return self.spawn(*self.confined(*command, flags=flags), **options)

    def sh(self, script, *arguments, **options):
        return self.run("sh", "-ec", dedent(script), "sh", *arguments, **options)

    def python(self, source, *arguments, **options):
        return self.run(*self.python_command(source), *arguments, **options)

    def result(self, *command, flags=(), **options):
        """The Result of `hutch run --json`."""
        return self.run(*command, flags=["--json", *flags], **options).json

    def ask(self, source, values=None, confined=True, **options):
        """Run a probe and return its variable `answer`."""
        argv = self.probe(f"{dedent(source)}\nprint(json.dumps(answer))", values)
        return json.loads((self.run if confined else self.host)(*argv, **options).ok())

    @classmethod
    def probe(cls, source, values=None):
        """
        The command that runs Python source with `values` as globals, and with read(), write(),
        libc(NAME, ...) and attempt(), which gives "ok" or the name of the errno.
        """
        source = f"{PROBE_PRELUDE}\n{dedent(source)}"
        return [*cls.python_command(source), json.dumps(values or {}, default=os.fspath)]

    @staticmethod
    def python_command(source):
        return [PYTHON, "-I", "-S", "-u", "-c", dedent(source)]

    # The end of the test.

    def close(self):
        self.cleanup.close()
        self.hand_over = False
        with self.last_cleanup, self.cleanup:
            if self.state.exists():
                self._remove_workspaces()

    def everything(self):
        """Every path on the desk, but the two folders that a run of half a second makes."""
        return set(self.root.rglob("*")) - {self.state, self.state / "scratch"}

    def _remove_workspaces(self):
        options = {"cwd": "/", "env": {"HUTCH_STATE_DIR": str(self.state)}}
        listing = self.hutch("ls", "--json", **options)
        if listing.code != 0:
            return
        for workspace in listing.json:
            self.hutch("rm", workspace["name"], **options)

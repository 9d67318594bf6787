"""A workspace as an agent uses it: through `hutch call`."""

import json
import struct
import zlib
from textwrap import dedent

from .process import wait_until


class Agent:
    """Each method gives a tool's structured result. The project is the workdir."""

    def __init__(self, desk, *flags, name="box", **options):
        self.desk, self.name = desk, name
        desk.hutch("create", name, "--workdir", desk.project, *flags, **options).ok()

    @classmethod
    def plain(cls, desk, *flags):
        """Its cells run without IPython, which takes half a second to start."""
        desk.write("no_ipython.py", "import sys; sys.modules['IPython'] = None")
        return cls(desk, "--preload", "no_ipython", *flags)

    def invoke(self, tool, arguments, *flags):
        return self.desk.hutch("call", *flags, self.name, tool, "-", input=json.dumps(arguments))

    def start(self, tool, **arguments):
        return self.desk.start("call", self.name, tool, json.dumps(arguments))

    def call(self, tool, **arguments):
        return json.loads(self.invoke(tool, arguments).ok())

    def reply(self, tool, **arguments):
        return self.invoke(tool, arguments, "--reply").json

    def text(self, tool, **arguments):
        return self.reply(tool, **arguments)["content"][0]["text"]

    def error(self, tool, **arguments):
        done = self.invoke(tool, arguments)
        done.refused()
        return done.json["error"]

    def shell(self, command, **arguments):
        return self.call("shell", command=dedent(command), **arguments)

    def python(self, code, **arguments):
        return self.call("python", code=dedent(code), **arguments)

    def cell(self, code, **arguments):
        return self.python(code, persistent=True, **arguments)

    def await_file(self, name):
        wait_until((self.desk.project / name).exists, name)


def printed(result):
    """Insist on a clean success, and return the output without its last line break."""
    assert (result["exit_code"], result["stderr"]) == (0, ""), result
    return result["stdout"].removesuffix("\n")


def timed_out(run, source):
    """The result of code that prints and then hangs. A busy machine may need a longer time-out."""
    for timeout in (0.3, 3, 30):
        result = run(source, timeout=timeout)
        if result["stdout"]:
            break
    assert (result["status"], result["limit"]) == ("timeout", "timeout"), result
    return result


def png(width=2, height=1):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(width + 1) * height))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")

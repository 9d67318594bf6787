"""A pseudo-terminal with a test at the keyboard."""

import fcntl
import os
import struct
import termios

from .process import PATIENCE, read_some


class Terminal:
    """`job` is the foreground process; `screen` is what it printed and expect() has not passed."""

    def __init__(self, rows=24, columns=80):
        self.master, self.slave = os.openpty()
        self.resize(rows, columns)
        self.initial_modes = self.modes
        self.screen = b""
        self.job = None

    @property
    def popen(self):
        """The arguments that make this a new session's controlling terminal and its streams."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        return streams | {"preexec_fn": lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)}

    @property
    def modes(self):
        return termios.tcgetattr(self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, os.fsencode(text))

    def expect(self, text):
        """Wait for the text to appear, and return what came before it."""
        wanted = os.fsencode(text)
        while wanted not in self.screen:
            try:
                self.screen += read_some(self.master)
            except AssertionError:
                raise AssertionError(f"no {text!r} on the terminal: {self.screen!r}") from None
        before, _, self.screen = self.screen.partition(wanted)
        return os.fsdecode(before)

    def skip(self, lines):
        if lines:
            self.expect(lines.replace(b"\n", b"\r\n"))

    def wait(self):
        """The exit status."""
        return self.job.wait(PATIENCE)

    def rest(self):
        """All that the job still prints."""
        self.wait()
        os.write(self.slave, b"<the end>")
        return self.expect("<the end>")

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
        self.master = None

    def close(self):
        self.hang_up()
        os.close(self.slave)

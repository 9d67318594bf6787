"""`python -m hutch` is the `hutch` command that belongs to this package."""

import os
import signal
import sys

from ._command import command_path


def main() -> None:
    # Python ignores these two, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvp(command_path(), ["hutch", *sys.argv[1:]])


if __name__ == "__main__":
    main()

"""Finding the `hutch` command."""

import os

from ._library import BUNDLE


def command_path() -> str:
    """The one beside the library, or else the one on PATH."""
    folder = os.path.dirname(os.environ.get("HUTCH_LIBRARY", "")) or BUNDLE
    beside = os.path.join(folder, "hutch")
    return beside if os.path.isfile(beside) else "hutch"

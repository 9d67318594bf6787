"""Reading the command's own help."""

import re


def subcommands(desk):
    listing = desk.hutch("--help").ok().partition("Commands:\n")[2]
    names = re.findall(r"^  (\S+)", listing, re.M)
    assert {"run", "doctor"} <= set(names)
    return names


def flags_in(help_text):
    return re.findall(r"^  (--[\w-]+)", help_text, re.M)


def example_in(help_text):
    return re.search(r"^Example:\n  (.+)", help_text, re.M)[1]

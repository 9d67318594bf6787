"""The fenced blocks of the README and the manual."""

import re
from dataclasses import dataclass
from textwrap import dedent

from .host import REPOSITORY

FENCE = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.M | re.S)
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


@dataclass
class Block:
    line: int  # of its first line of text
    language: str
    marks: list  # the words after the language
    text: str


def blocks_of(page):
    text = page.read_text()
    for match in FENCE.finditer(text):
        language, *marks = match[2].split() or ["text"]
        yield Block(text.count("\n", 0, match.start(3)) + 1, language, marks, dedent(match[3]))


def prose_of(page):
    return FENCE.sub("", page.read_text())

"""
A model of how Seatbelt reads a profile, for hosts that have no Seatbelt. It shows what a profile
says. That macOS agrees can only be shown by tests/macos.
"""

import fnmatch
import os
import re

TOKEN = re.compile(r'\s+|;[^\n]*|#?"[^"]*"|[()]|[^\s()";]+')


def parse(text):
    tokens = TOKEN.findall(text)
    assert "".join(tokens) == text
    stack = [[]]
    for token in tokens:
        if token == "(":
            stack.append([])
        elif token == ")":
            done = stack.pop()
            stack[-1].append(done)
        elif token.strip() and token[0] != ";":
            stack[-1].append(token)
    [forms] = stack
    return forms


class Profile:
    """What `hutch explain --format seatbelt` prints, as a shell would hand it to sandbox-exec."""

    def __init__(self, desk, *flags, **options):
        line = desk.hutch("explain", "--format", "seatbelt", *flags, **options).ok()
        program, rest = line.split(" ", 1)
        assert program == "/usr/bin/sandbox-exec"
        printed = desk.host("bash", "-c", "printf '%s\\0' " + rest).stdout
        *pairs, flag, self.text = map(os.fsdecode, printed.split(b"\0")[:-1])
        assert (flag, set(pairs[::2])) == ("-p", {"-D"})
        self.parameters = dict(pair.split("=", 1) for pair in pairs[1::2])
        version, *self.rules = parse(self.text)
        assert version == ["version", "1"]

    def value(self, form):
        return self.parameters[self.value(form[1])] if type(form) is list else form.strip('#"')

    def matches(self, condition, subject):
        kind, *arguments = condition
        if kind == "require-all":
            return all(self.matches(part, subject) for part in arguments)
        values = [self.value(argument) for argument in arguments]
        if kind == "subpath":
            return any(f"{subject}/".startswith(f"{value.rstrip('/')}/") for value in values)
        if kind == "remote":
            return fnmatch.fnmatchcase(subject, values[1])
        return kind in ("literal", "global-name") and subject in values

    def allows(self, operation, subject):
        """The last rule that matches decides."""
        for verdict, *rest in reversed(self.rules):
            names = [word.replace("default", "*") for word in rest if type(word) is str]
            conditions = [form for form in rest if type(form) is list and form[0] != "with"]
            if any(fnmatch.fnmatchcase(operation, name) for name in names) and (
                not conditions or any(self.matches(form, str(subject)) for form in conditions)
            ):
                return verdict == "allow"
        raise AssertionError("the profile has no default")

    def access(self, *paths):
        """For each path "rw", "r" or "", as policy.access gives."""
        return [
            "r" * self.allows("file-read-data", path) + "w" * self.allows("file-write-data", path)
            for path in paths
        ]

"""Prints the public names of the package in this folder, as JSON. No framework need be there."""

import ast
import dis
import importlib
import inspect
import json
import sys
import types
from pathlib import Path
from unittest import mock

PROTOCOLS = ["init", "enter", "exit", "aenter", "aexit", "iter", "aiter", "await", "bool", "len"]
# Only hutch makes these, so their constructors are its own.
HANDLES = ["Job", "AsyncJob", "Process", "AsyncProcess", "RemoteSandbox"]


def is_public(name):
    return not name.startswith("_") or name in [f"__{word}__" for word in PROTOCOLS]


def parameters(function):
    """A parameter that can be given by position has its number."""
    parts = ["async"] if inspect.iscoroutinefunction(function) else []
    listed = (one for one in inspect.signature(function).parameters.values() if one.name != "self")
    for number, one in enumerate(listed, 1):
        stars = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind)
        place = "" if one.kind == one.KEYWORD_ONLY else f"{number}:"
        parts.append(stars or place + one.name + "!" * (one.default is one.empty))
    return parts


def attributes(owner):
    """Those that it declares, and those that its __init__ sets."""
    names = [*vars(owner), *vars(owner).get("__annotations__", [])]
    if inspect.isfunction(start := vars(owner).get("__init__")):
        names += [one.argval for one in dis.get_instructions(start) if one.opname == "STORE_ATTR"]
    return filter(is_public, names)


def in_class(subject, kind):
    ours = [owner for owner in kind.__mro__ if owner.__module__.startswith("hutch")]
    names = sorted({name for owner in ours for name in attributes(owner)})
    methods = [name for name in names if inspect.isroutine(getattr(kind, name, None))]
    bases = [base for base in kind.__mro__[1:] if issubclass(base, Exception)]
    fields = [name for name in names if name not in methods]
    yield subject, [f"<{base.__name__}>" for base in bases] + fields
    for name in methods:
        if name != "__init__" or kind.__name__ not in HANDLES:
            yield f"{subject}.{name}()", parameters(getattr(kind, name))


def in_module(module):
    for name in module.__all__:
        value, subject = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.isclass(value):
            yield from in_class(subject, value)
        else:
            yield f"{subject}()", parameters(value)


def adapters():
    """Their methods are their frameworks' to name."""
    for path in sorted(Path("hutch/adapters").glob("[a-z]*.py")):
        classes = [one for one in ast.parse(path.read_text()).body if isinstance(one, ast.ClassDef)]
        yield f"hutch.adapters.{path.stem}", [one.name for one in classes if is_public(one.name)]


for name in "ray", "ray.exceptions", "ray.util", "ray.util.scheduling_strategies":
    sys.modules[name] = mock.MagicMock(__spec__=types.SimpleNamespace())
modules = map(importlib.import_module, ["hutch", "hutch.ray"])
print(json.dumps([*(one for module in modules for one in in_module(module)), *adapters()]))

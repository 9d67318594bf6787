"""Asking what a policy allows: of a real run, and of `hutch explain`."""

ACCESS = """
def can_write(path):
    if not os.path.isdir(path):
        return os.close(os.open(path, os.O_WRONLY))
    os.mkdir(probe := os.path.join(path, "probe"))
    os.rmdir(probe)

def can_read(path):
    return os.listdir(path) if os.path.isdir(path) else os.close(os.open(path, os.O_RDONLY))

answer = [
    "r" * (attempt(can_read, path) == "ok") + "w" * (attempt(can_write, path) == "ok")
    for path in paths
]
"""


def access(desk, *paths, **options):
    """For each path "rw", "r" or "", as a command finds it. Nothing is changed."""
    return desk.ask(ACCESS, {"paths": paths}, **options)


def plan(desk, *flags, **options):
    return desk.hutch("explain", "--format", "json", *flags, **options).json


def entries(desk, *flags, under="/", **options):
    """The plan's entries within a folder, as {target: kind}."""
    prefix = f"{under}/".replace("//", "/")
    mounts = plan(desk, *flags, **options)["mounts"]
    return {m["target"]: m["kind"] for m in mounts if f"{m['target']}/".startswith(prefix)}


def verdict(desk, path, *flags, **options):
    return plan(desk, *flags, path, **options)["paths"][0]


def environment(desk, *flags, **options):
    """The variables that a command really gets."""
    listing = desk.run("/usr/bin/env", "-0", flags=flags, **options).ok()
    return dict(entry.split("=", 1) for entry in listing.split("\0")[:-1])

r"""
A desk's project and workspaces as text, so that a sample can be read, and opened on any machine.

    folder 755 PATH      file 644 PATH      whiteout 0 PATH     an entry, which the next lines fill
    | TEXT               0 TEXT             . TEXT              content, and then \n, \0 or nothing
    + NAME HEX                                                  an extended attribute

What belongs to one machine has a placeholder: @ROOT@, @KERNEL@, @INODE:PATH@, @IDENTITY:PATH@, and
@NOW@ for the time at which a layer was mounted, since no file can be given an earlier ctime.
"""

import os
import re
import stat
import subprocess
import time

ENDINGS = {"|": "\n", "0": "\0", ".": ""}
KINDS = {stat.S_IFDIR: "folder", stat.S_IFREG: "file", stat.S_IFCHR: "whiteout"}
MODIFIED = 10**18


def host_paths(desk):
    return [desk.project, *sorted(desk.project.rglob("*"))]


def settle(desk):
    """Give the project its owner and a fixed time. After this, no ctime in it moves."""
    for path in host_paths(desk):
        os.utime(path, ns=(MODIFIED, MODIFIED))
    desk.host("true").ok()


def facts(desk):
    """Each placeholder's value here."""
    paths = host_paths(desk)
    identities = subprocess.check_output(
        ["stat", "-c", "%i:%.9W", *paths], text=True, env={"LC_ALL": "C"}
    )
    found = {"@ROOT@": str(desk.root), "@KERNEL@": os.uname().release}
    for path, identity in zip(paths, identities.split(), strict=True):
        found[f"@IDENTITY:{path.relative_to(desk.project)}@"] = identity
        found[f"@INODE:{path.relative_to(desk.project)}@"] = identity.partition(":")[0]
    return found


def with_placeholders(path, known):
    text = path.read_text()
    for placeholder, value in known.items():
        if not placeholder.startswith("@INODE"):
            text = text.replace(value, placeholder)
        elif path.name == "seen":
            text = re.sub(rf"((?:^|\0)\d+ \d+) {value} ", rf"\1 {placeholder} ", text)
    return re.sub(rf" (?!{MODIFIED})\d{{19}} ", " @NOW@ ", text) if path.name == "seen" else text


def freeze(desk):
    known, lines = facts(desk), []
    marks = {ending: mark for mark, ending in ENDINGS.items()}
    for path in host_paths(desk) + sorted(desk.state.glob("workspaces/**/*")):
        mode = path.lstat().st_mode
        kind = KINDS[stat.S_IFMT(mode)]
        lines.append(f"{kind} {stat.S_IMODE(mode):o} {path.relative_to(desk.root)}")
        names = sorted(name for name in os.listxattr(path) if name.startswith("user."))
        lines += [f"+ {name} {os.getxattr(path, name).hex()}".strip() for name in names]
        content = with_placeholders(path, known) if kind == "file" else ""
        for text, ending in re.findall(r"(?=.)([^\n\0]*)([\n\0]?)", content, re.S):
            lines.append(f"{marks[ending]} {text}" if text else marks[ending])
    return "".join(f"{line}\n" for line in lines)


def unpack(desk, text):
    for head, body in re.findall(r"^([a-z].*)\n((?:[^a-z].*\n)*)", text, re.M):
        kind, mode, name = head.split(" ", 2)
        path, lines = desk.root / name, [(line[0], line[2:]) for line in body.splitlines()]
        if kind == "folder":
            path.mkdir(exist_ok=True)
        elif kind == "whiteout":
            os.mknod(path, stat.S_IFCHR, 0)
        else:
            path.write_text("".join(rest + ENDINGS[mark] for mark, rest in lines if mark != "+"))
        for key, _, value in (rest.partition(" ") for mark, rest in lines if mark == "+"):
            os.setxattr(path, key, bytes.fromhex(value))
        path.chmod(int(mode, 8))


def thaw(desk, text):
    project, state = re.split(r"^(?=folder \d+ state/)", text, maxsplit=1, flags=re.M)
    unpack(desk, project)
    settle(desk)
    for placeholder, value in (facts(desk) | {"@NOW@": str(time.time_ns())}).items():
        state = state.replace(placeholder, value)
    unpack(desk, f"folder 700 state\nfolder 700 state/workspaces\n{state}")

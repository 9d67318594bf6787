"""
Seeded random file operations, as a program: churn.py SEED COUNT [plain]

Equal trees get equal operations, and none of them fails. With "plain" it keeps to what a patch can
say. It prints the tree that it leaves. Tests also import describe().
"""

import contextlib
import json
import os
import random
import stat
import sys

NAMES = [
    b"a",
    b"b",
    b"c",
    b"a.b",
    b"d e",
    b"-n",
    b'q"\\',
    b"new\nline",
    b"\xff\xfe",
    "é日".encode(),
]
FILE_MODES = [0o644, 0o755, 0o600, 0o444, 0o000, 0o200, 0o666]
FOLDER_MODES = [0o755, 0o700, 0o555, 0o500, 0o1777]
LINES = [b"one\n", b"two\r\n", b"\n", b"-- a\n", b"++ b\n", b"@@\n", b"\\ x\n", b"\xe9\n", b"end"]


@contextlib.contextmanager
def rights(*paths):
    """Lend the owner all rights, so that root and a user, inside and outside, fare alike."""
    modes = {path: stat.S_IMODE(os.lstat(path).st_mode) for path in paths if os.path.lexists(path)}
    needed = {path: 0o700 if os.path.isdir(path) else 0o600 for path in modes}
    lent = [path for path, mode in modes.items() if mode & needed[path] != needed[path]]
    for path in lent:
        os.chmod(path, modes[path] | needed[path])
    yield
    for path in lent:
        if os.path.lexists(path):
            os.chmod(path, modes[path])


def walk(top):
    for name in sorted(os.listdir(top)):
        path = os.path.join(top, name)
        mode = os.lstat(path).st_mode
        yield path, mode
        if stat.S_ISDIR(mode):
            yield from walk(path)


def describe(top):
    """{path: [kind and mode, content]}. Of a file that its owner cannot read, only the size."""
    top = os.fsencode(top)
    tree = {}
    for path, mode in walk(top):
        content = b""
        if stat.S_ISLNK(mode):
            content = os.readlink(path)
        elif stat.S_ISREG(mode) and mode & stat.S_IRUSR:
            with open(path, "rb") as file:
                content = file.read()
        elif stat.S_ISREG(mode):
            content = b"%d bytes" % os.lstat(path).st_size
        name = os.fsdecode(os.path.relpath(path, top))
        tree[name] = [stat.filemode(mode), content.decode("latin-1")]
    return tree


def is_folder(path):
    return stat.S_ISDIR(os.lstat(path).st_mode)


def remove(path):
    if not os.path.lexists(path):
        return
    if is_folder(path):
        with rights(path):
            for name in os.listdir(path):
                remove(os.path.join(path, name))
    with rights(os.path.dirname(path)):
        (os.rmdir if is_folder(path) else os.unlink)(path)


def move(source, target):
    mode = stat.S_IMODE(os.lstat(source).st_mode)
    folder = is_folder(source)
    with rights(os.path.dirname(source), os.path.dirname(target)):
        if folder:
            os.chmod(source, 0o700)
        os.rename(source, target)
        if folder:
            os.chmod(target, mode)


class Churn:
    def __init__(self, seed, plain):
        self.random, self.plain = random.Random(seed), plain

    def pick(self, test):
        found = [path for path, mode in walk(b".") if test(mode)]
        return self.random.choice(found) if found else None

    def place(self):
        """A name in some folder, which may be taken."""
        folders = [b".", *(p for p, m in walk(b".") if stat.S_ISDIR(m) and p.count(b"/") < 4)]
        return os.path.join(self.random.choice(folders), self.random.choice(NAMES))

    def content(self):
        if self.random.random() < 0.15:
            return b"\0" + self.random.randbytes(self.random.randrange(200))
        return b"".join(self.random.choices(LINES, k=self.random.randrange(12)))

    def make(self, action):
        path = self.place()
        remove(path)
        with rights(os.path.dirname(path)):
            action(path)

    def write(self, path, mode="wb"):
        with rights(path), open(path, mode) as file:
            file.write(self.content())

    def do_file(self):
        self.make(self.write)

    def do_folder(self):
        self.make(os.mkdir)

    def do_link(self):
        text = self.random.choice([b"a", b"..", b"../b", b"/nowhere", b"d e/c"])
        self.make(lambda path: os.symlink(text, path))

    def do_edit(self):
        if path := self.pick(stat.S_ISREG):
            self.write(path, self.random.choice(["wb", "ab", "r+b"]))

    def do_save_by_rename(self):
        if path := self.pick(stat.S_ISREG):
            with rights(os.path.dirname(path)):
                self.write(path + b"~")
                os.rename(path + b"~", path)

    def do_touch(self):
        if path := self.pick(bool):
            os.utime(path, follow_symlinks=False)

    def do_chmod(self):
        if path := self.pick(stat.S_ISREG):
            os.chmod(path, self.random.choice(FILE_MODES[:2] if self.plain else FILE_MODES))

    def do_chmod_folder(self):
        if not self.plain and (path := self.pick(stat.S_ISDIR)):
            os.chmod(path, self.random.choice(FOLDER_MODES))

    def do_remove(self):
        if path := self.pick(bool):
            remove(path)

    def do_make_again(self):
        if path := self.pick(stat.S_ISDIR):
            remove(path)
            with rights(os.path.dirname(path)):
                os.mkdir(path)

    def do_move(self):
        source, target = self.pick(bool), self.place()
        if source and os.path.commonpath([source, target]) not in (source[2:], target[2:]):
            remove(target)
            move(source, target)

    def run(self, count):
        actions = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("do_")]
        actions += [self.do_file] * 4 + [self.do_folder] * 2
        for _ in range(count):
            self.random.choice(actions)()


if __name__ == "__main__":
    os.umask(0o022)
    Churn(sys.argv[1], "plain" in sys.argv).run(int(sys.argv[2]))
    print(json.dumps(describe(".")))

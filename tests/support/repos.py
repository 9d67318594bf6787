"""Repositories for the git tests, made on the host by the test's user."""

from textwrap import dedent

IDENTITY = "[user]\nname = Some One\nemail = one@example.com\n"


def host_sh(desk, script, *arguments, **options):
    return desk.host("sh", "-ec", dedent(script), "sh", *arguments, **options).ok()


def make_repository(desk, folder="."):
    """One commit on main, with notes.txt and src/code.txt."""
    if not (desk.home / ".gitconfig").exists():
        desk.write(desk.home / ".gitconfig", IDENTITY)
    top = desk.mkdir(folder).resolve()
    desk.write(top / "notes.txt", "notes\n")
    desk.write(top / "src/code.txt", "code\n")
    host_sh(desk, "git init -q -b main; git add .; git commit -qm first", cwd=top)
    return top


def add_worktree(desk, name="feature", cwd=None):
    tree = desk.home / name
    desk.host("git", "worktree", "add", "-q", tree, cwd=cwd).ok()
    return tree


def add_submodule(desk, path="libs/inner"):
    origin = make_repository(desk, desk.outside / "origin")
    script = 'git -c protocol.file.allow=always submodule -q add "$1" "$2"; git commit -qm sub'
    host_sh(desk, script, origin, path)
    return desk.project / path

"""How far the bounded search for nested repositories, credentials and settings reaches."""

import shutil

from support.held import fate, git
from support.repos import host_sh, make_repository


def clone_with_token(desk, place):
    clone = make_repository(desk, place)
    git(desk, "remote", "add", "up", f"https://me:{desk.secret}@example.com/r.git", cwd=clone)
    return clone


def readable(desk, **options):
    return sorted(desk.run("grep", "-rls", desk.secret, ".", **options).out.splitlines())


def test_it_goes_five_folders_down(desk):
    clone_with_token(desk, "third_party/libs/foo")
    clone_with_token(desk, "a/b/c/d/e")
    for name in "f/g/h/i/j/.env", "f/g/h/i/j/k/.env":
        desk.write(name, f"TOKEN={desk.secret}\n")
    assert readable(desk) == ["./f/g/h/i/j/k/.env"]
    hook = desk.write("third_party/libs/foo/.git/hooks/pre-push")
    assert fate(desk, hook) == ["held"]


def test_eighty_sibling_repositories_are_all_found(desk):
    first = clone_with_token(desk, "r0")
    shutil.rmtree(first / ".git/hooks")
    host_sh(desk, "touch $(seq -f r0/file%g 30); for n in $(seq 79); do cp -r r0 r$n; done")
    assert readable(desk) == []
    assert readable(desk, flags=["--read", "r79/.git/config"]) == ["./r79/.git/config"]


def test_installed_packages_do_not_use_up_the_budget(desk):
    desk.write("env/pyvenv.cfg", "")
    host_sh(desk, "mkdir -p $(seq -f env/lib/%g 100) $(seq -f node_modules/%g 100)")
    for name in "env/.env", "z/y/x/w/.env":
        desk.write(name, f"TOKEN={desk.secret}\n")
    assert readable(desk) == []


def test_settings_below_the_top_are_held_except_in_what_tools_remove(desk):
    make_repository(desk)
    git(desk, "worktree", "add", "-q", "tree")
    desk.write("env/pyvenv.cfg", "")
    folders = ["web", "a/b/c", "node_modules/x", "env", "tree", "tree/src"]
    files = [desk.write(f"{folder}/.vscode/tasks.json", "{}") for folder in folders]
    assert fate(desk, *files) == ["held"] * 2 + ["written"] * 4

"""`make install`, and using what it installed from somewhere else."""

import os
import re
import subprocess

import pytest

from support import BUILD, REPOSITORY, need, scratch_folder
from support.host import compile_c


@pytest.fixture(scope="module")
def staged():
    """The DESTDIR. The prefix stays as it was built, so that nothing is built again."""
    description = (BUILD / "meson-private/hutch.pc").read_text()
    prefix = re.search(r"^prefix=(.*)", description, re.M)[1]
    with scratch_folder() as folder:
        settings = [f"DESTDIR={folder}", f"PREFIX={prefix}", f"BUILD={BUILD}"]
        subprocess.run(["make", "-s", "-C", REPOSITORY, "install", *settings], check=True)
        yield folder


def test_the_command_finds_its_helper_also_through_a_link(desk, staged):
    (program,) = staged.rglob("bin/hutch")
    (desk.outside / "hutch").symlink_to(program)
    for path in program, desk.outside / "hutch":
        assert desk.host(path, "run", "--", "echo", "ran").ok() == "ran\n"


def test_the_example_builds_with_pkg_config_and_runs(desk, staged):
    (description,) = staged.rglob("hutch.pc")
    (library,) = staged.rglob("libhutch.so")
    env = os.environ | {"PKG_CONFIG_PATH": description.parent, "PKG_CONFIG_SYSROOT_DIR": staged}
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "hutch"], env=env)
    example = compile_c(desk.outside / "run", REPOSITORY / "examples/run.c", *flags.split())
    done = desk.host(example, "echo", desk.secret, env={"LD_LIBRARY_PATH": str(library.parent)})
    assert desk.secret in done.ok()


def test_the_pages_and_completions_are_where_man_and_the_shells_look(staged):
    need("scdoc")
    (share,) = staged.rglob("share")
    pages = ["man/man1/hutch.1", "man/man1/hutch-run.1", "man/man5/hutch-policy.5"]
    scripts = ["bash-completion/completions/hutch", "zsh/site-functions/_hutch"]
    for name in *pages, *scripts, "fish/vendor_completions.d/hutch.fish":
        assert "hutch" in (share / name).read_text()

"""The Python package. The cases in python_api/ each run in a process of the desk's user."""

import compileall
import re
import shutil
from pathlib import Path

import pytest

from support import PATIENCE, PYTHON, REPOSITORY, scratch_folder
from support.host import SANITIZER_FLAGS

CASES = Path(__file__).parent / "python_api"
NAMES = [
    f"{file.stem}.{name}"
    for file in sorted(CASES.glob("*.py"))
    for name in re.findall(r"^(?:async )?def case_(\w+)", file.read_text(), re.MULTILINE)
]


@pytest.fixture(scope="session")
def package(built):
    """The variables with which any user's Python finds the package and the cases."""
    with scratch_folder() as folder:
        shutil.copytree(REPOSITORY / "python/hutch", folder / "hutch")
        shutil.copytree(CASES, folder, dirs_exist_ok=True)
        compileall.compile_dir(folder, quiet=1)
        yield {"PYTHONPATH": str(folder), "HUTCH_LIBRARY": str(built / "libhutch.so")}


@pytest.fixture
def python(desk, package):
    env = package | desk.library_env | {"HUTCH_TEST_PATIENCE": str(PATIENCE)}

    def run(*words, program=PYTHON):
        done = desk.host(program, "-W", "error", *words, env=env)
        assert (done.code, done.err) == (0, ""), done.err
        return done.out

    return run


def test_asyncio_is_loaded_only_for_those_who_use_it(python):
    code = """if True:
        import sys, hutch
        print("asyncio" in sys.modules, set(hutch.__all__) <= set(dir(hutch)), hasattr(hutch, "x"))
        from hutch import *
        print("asyncio" in sys.modules, Pool is hutch.Pool)
    """
    assert python("-c", code).split() == ["False", "True", "False", "True", "True"]


@pytest.mark.parametrize("name", NAMES)
def test_case(desk, python, name):
    if SANITIZER_FLAGS and "a_fork" in name:
        pytest.skip("AddressSanitizer's allocator is not safe in the fork of a threaded process")
    python("-m", "runner", *name.split("."))
    assert list(desk.state.glob("scratch/*")) == []


@pytest.mark.parametrize(
    "disguise",
    [
        "",
        "sys.executable = sys.prefix + '/lib/../bin/python'",
        "sys.executable = ''; sys.modules['site'] = None",
        "sys.executable = '/bin/sh'; sys.frozen = True; site.getsitepackages = lambda: 1 / 0",
    ],
)
@pytest.mark.as_user
def test_the_calling_interpreter_is_the_one_inside(desk, python, disguise):
    venv = desk.outside / "venv"
    desk.host(PYTHON, "-m", "venv", "--without-pip", venv).ok()
    desk.write(desk.outside / "shapes/pyproject.toml", "")
    desk.write(desk.outside / "shapes/src/shapes.py", "SIDES = 6")
    [site] = venv.glob("lib/*/site-packages")
    desk.write(site / "shapes.pth", f"{desk.outside}/shapes/src\n")
    script = f"""import site, sys
{disguise}
import hutch
code = "import shapes, sys; print(shapes.SIDES, sys.prefix)"
print(hutch.Sandbox().python(code).check().stdout, end="")
assert not hutch.run(["python3", "-c", code], python=None).ok
"""
    assert python("-c", script, program=venv / "bin/python") == f"6 {venv}\n"


@pytest.mark.as_user
def test_the_command_and_the_package_share_workspaces(desk, python):
    desk.hutch("create", "w", "--memory", "1G").ok()
    python("-c", "import hutch; hutch.Workspace('w', memory='1G').write_text('a', 'shared')")
    assert desk.hutch("exec", "w", "--", "cat", "a").ok() == "shared"


def letter_of(declaration):
    if "*" in declaration or "_callback " in declaration:
        return "p"
    words = {"void": "v", "unsigned": "u", "size_t": "z", "ssize_t": "n", "uint64_t": "q"}
    return words.get(declaration.split()[0], "i")


@pytest.mark.as_user
def test_the_binding_agrees_with_the_headers(python):
    text = "".join(path.read_text() for path in (REPOSITORY / "include/hutch").glob("*.h"))
    declared = {
        name: letter_of(result) + ":" + "".join(map(letter_of, parameters.split(","))).strip("v")
        for result, name, parameters in re.findall(
            r"^([\w ]+[ *])hutch_(\w+)\(([^)]*)\);", text, re.MULTILINE
        )
    }
    for entry in python("-c", "import hutch._library as m; print(m.SIGNATURES)").split():
        name, letters = entry.split("=")
        assert re.sub("[sA-Z]", "p", letters) == declared[name], name


@pytest.mark.as_user
def test_the_example_of_a_reward_function(desk, python):
    shutil.copy(REPOSITORY / "examples/reward.py", desk.project)
    script = "import reward, sys; sys.stderr = sys.stdout; reward.main()"
    assert python("-c", script).splitlines()[-1] == "[1.0, 0.5, 0.0]"

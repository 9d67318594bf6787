"""The python tool on the oldest and newest interpreters, and with pandas and matplotlib."""

import base64
import os
import shutil
import subprocess

import pytest

from support import BUILD, PYTHON, scratch_folder
from support.agent import Agent, printed
from support.python_corpus import differences

pytestmark = pytest.mark.as_user

PACKAGES = ["numpy==2.4.6", "pandas==3.1.2", "matplotlib==3.11.2", "ipython==9.19.1"]


def agent_on(desk, prefix, *flags):
    return Agent(desk, "--read", prefix, "--env", f"PATH={prefix}/bin:/usr/bin:/bin", *flags)


@pytest.fixture(scope="module")
def science():
    with scratch_folder() as venv:
        subprocess.run([PYTHON, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", "--no-compile", *PACKAGES], check=True)
        yield venv


@pytest.fixture(params=["3.9", "3.14"])
def interpreter(request):
    if not shutil.which("micromamba"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("not installed: micromamba")
    env = os.environ | {"MAMBA_ROOT_PREFIX": str(BUILD / "ecosystem/mamba"), "HOME": str(BUILD)}
    command = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
    with scratch_folder() as folder:
        prefix = folder / "python"
        subprocess.run([*command, "-p", prefix, f"python={request.param}"], env=env, check=True)
        yield request.param, prefix


def test_the_corpus_and_a_notebook_on_another_version(desk, interpreter):
    version, prefix = interpreter
    agent = agent_on(desk, prefix)
    assert printed(agent.python("import sys; print(sys.version)")).startswith(version)
    assert differences(agent) == {}
    assert "ZeroDivisionError" in agent.cell("x = 1\nx / 0")["stderr"]
    assert agent.cell("while True: pass", timeout=0.2)["status"] == "timeout"
    assert printed(agent.cell("x + 1")) == "2"


def test_pandas_and_matplotlib(desk, science):
    agent = agent_on(desk, science, "--preload", "pandas,matplotlib.pyplot")
    script = """
        import matplotlib.pyplot as plt, numpy, pandas
        frame = pandas.DataFrame(numpy.ones((300, 300)) @ numpy.ones((300, 2)))
        frame.to_csv("a.csv"); plt.plot(frame); plt.savefig("plot.png")
        print(frame.sum().sum(), plt.get_fignums())
    """
    for _ in range(2):
        result = agent.python(script)
        assert (printed(result), result["files"]) == ("180000.0 [1]", ["a.csv", "plot.png"])
        assert [image["width"] for image in result["images"]] == [640]

    agent.cell("import matplotlib.pyplot as plt, pandas\nframe = pandas.read_csv('a.csv')")
    result = agent.cell("frame.plot(); plt.figure(); plt.bar([1], [2]); plt.show()\nframe.shape")
    assert (printed(result), result["files"]) == ("(300, 3)", [])
    assert [base64.b64decode(image["data"])[:4] for image in result["images"]] == [b"\x89PNG"] * 2
    assert agent.cell("len(frame)")["images"] == []
    result = agent.cell("plt.figure(figsize=(110, 1)); plt.plot([1]);")
    assert [image["width"] for image in result["images"]] == [2000]

    assert "<table" in agent.cell("%matplotlib inline\nframe")["results"][0]["data"]["text/html"]
    assert printed(agent.cell("%pip --version")).startswith("pip ")
    assert agent.cell("def f(): 1 / 0\nf()")["stderr"].count('File "<cell ') == 2

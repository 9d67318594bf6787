"""`hutch image pull` and `build`, with skopeo, buildah and a registry on the loopback."""

import json

import pytest

from support import need
from support.accounts import give_account
from support.images import (
    COMPRESSORS,
    busybox_layer,
    file,
    layers_of,
    listed,
    oci_layout,
    sha256,
    stored,
    tar,
    tree,
)
from support.registry import running_registry

pytestmark = pytest.mark.as_user


@pytest.fixture(scope="module")
def registry():
    with running_registry() as running:
        yield running


def push(desk, registry, name, layers, *flags, **config):
    layout = oci_layout(desk.outside / name.replace(":", "-"), layers, compression="gzip", **config)
    return registry.push(layout, name, *flags)


def test_a_pull_downloads_only_the_layers_that_are_not_stored(desk, registry):
    base, top = [file("base", desk.secret)], [file("top", "top")]
    blob = sha256(COMPRESSORS["gzip"](tar(base)))
    first = push(desk, registry, "first", [base], Env=["A=b"])
    second = push(desk, registry, "team/second:1", [base, top], "--format=v2s2")

    for job in [desk.start("image", "pull", first) for _ in range(2)]:
        assert job.finish().ok().startswith(f"{first}:latest sha256:")
    assert desk.hutch("image", "pull", f"docker://{second}", "--json").json["name"] == second
    assert registry.downloads(blob) == 1
    assert [tree(layer / "root") for layer in layers_of(desk, second)] == [
        {"base": desk.secret},
        {"top": "top"},
    ]

    # A blob that is left out by mistake is fetched after all.
    desk.hutch("image", "rm", second).ok()
    record = next((desk.state / "images/names").iterdir())
    record.write_text(json.dumps(json.loads(record.read_text()) | {"layers": []}))
    desk.hutch("image", "prune").ok()
    desk.hutch("image", "pull", first).ok()
    assert stored(desk) == {sha256(tar(base))}

    assert "manifest unknown" in desk.hutch("image", "pull", f"{first}:9").refused()
    assert listed(desk) == [f"{first}:latest"]
    assert not list(desk.state.glob("images/drafts/*"))


def test_a_missing_program_is_named_with_its_package(desk):
    for words, package in (["pull", "localhost/a"], "skopeo"), (["build", ".", "a"], "buildah"):
        said = desk.hutch("image", *words, env={"PATH": "/nonexistent"}).refused()
        assert f"apt-get install {package}" in said


@pytest.mark.parametrize("subordinate", [True, False], ids=["subordinate", "single"])
def test_a_dockerfile_is_built_on_a_base_that_is_stored_once(desk, registry, subordinate):
    need("buildah")
    give_account(desk, subordinate)
    base = push(desk, registry, "base:1", [busybox_layer()], Env=["PATH=/bin"])
    desk.write("task/data", "data")
    dockerfile = f"""\
        FROM {base} AS tools
        RUN echo made >/made
        FROM {base}
        ARG WORD=default
        COPY --from=tools /made /app/
        COPY --chown=7:8 data /app/
        RUN rm /bin/vi && echo $WORD >/app/word && chown app /app/word
        ENV A=b
        WORKDIR /app
        USER app
        RUN touch /home/app/own
    """
    desk.write("task/Dockerfile", dockerfile.replace("\n", "\r\n").encode())
    image = desk.hutch("image", "build", "task", "task", "--build-arg", "WORD=given", "--json").json
    assert (image["env"], image["workdir"], image["user"]) == (["PATH=/bin", "A=b"], "/app", "app")
    bottom, top = layers_of(desk, "task")
    assert [bottom] == layers_of(desk, base)
    wanted = {"app/made": "made\n", "app/data": "data", "app/word": "given\n", "bin/vi": "whiteout"}
    assert tree(top / "root").items() >= (wanted | {"home/app/own": ""}).items()
    if subordinate:
        owners = set((top / "owners").read_text().split("\0"))
        assert owners >= {"7 8 app/data", "1000 0 app/word", "1000 1000 home/app/own"}

    # The status tells what the step saw, since buildah sometimes drops a step's last output.
    desk.write("failing", "FROM task\nRUN grep -qx given word && exit 3\n")
    said = desk.hutch("image", "build", "task", "failed", "--file", "failing").refused()
    assert "STEP 2/2: RUN grep" in said and "buildah ended with status 3" in said
    assert listed(desk) == [base, "task"]
    assert not list(desk.state.glob("images/drafts/*"))

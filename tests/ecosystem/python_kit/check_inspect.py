"""
Inspect's own conformance suite, and a whole evaluation. With $CHECK_IMAGE, both run in that image,
which has the user "app".
"""

import os

import inspect_ai
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash, text_editor
from inspect_ai.util import (
    ComposeConfig,
    ComposeService,
    OutputLimitExceededError,
    SandboxEnvironmentLimits,
    SandboxUserUnsupportedError,
)
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

IMAGE = os.environ.get("CHECK_IMAGE")
NEED_A_SECOND_USER = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}


@pytest.fixture
async def sandbox_env(request):
    if request.node.originalname in NEED_A_SECOND_USER and not IMAGE:
        causes = (SandboxUserUnsupportedError, AssertionError)
        request.applymarker(pytest.mark.xfail(reason="one user", strict=True, raises=causes))
    provider = registry_find_sandboxenv("hutch")
    # Two of the checks take away a file's permissions, which would not stop root.
    service = ComposeService(image=IMAGE, user="app", working_dir="/home/app", network_mode="none")
    config = ComposeConfig(services={"default": service}) if IMAGE else None
    environments = await provider.sample_init("check", config, {})
    yield environments["default"]
    await provider.sample_cleanup("check", None, environments, False)


async def test_output_is_whole_up_to_inspects_limit(sandbox_env):
    limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
    assert len((await sandbox_env.exec(["head", "-c", str(limit), "/dev/zero"])).stdout) == limit
    with pytest.raises(OutputLimitExceededError):
        await sandbox_env.exec(["head", "-c", str(limit + 1), "/dev/zero"])


CONFIGS = {"policy.json": '{"env": {"GREETING": "hello"}}'}
if IMAGE:
    CONFIGS = {
        "Dockerfile": f"FROM {IMAGE}\nENV GREETING=hello\nWORKDIR /workspace\n",
        "compose.yaml": """
            services:
              default:
                image: ${SAMPLE_METADATA_IMAGE}
                command: tail -f /dev/null
                working_dir: /workspace
                environment: {GREETING: "${UNSET:-hello}"}
                mem_limit: 1gb
        """,
    }


@pytest.mark.parametrize("name", CONFIGS)
def test_an_evaluation(tmp_path, name):
    config = tmp_path / name
    config.write_text(CONFIGS[name])
    view = {"command": "view", "path": "/workspace/a"}
    outputs = [
        ModelOutput.for_tool_call("mockllm/model", "text_editor", view),
        ModelOutput.for_tool_call("mockllm/model", "bash", {"command": "echo $GREETING $(cat a)"}),
        ModelOutput.from_content("mockllm/model", "done"),
    ]
    for output in outputs:
        output.usage = ModelUsage()  # or the mock would download a tokenizer to count with
    task = inspect_ai.Task(
        dataset=[Sample(input="go", files={"a": "from the sample"}, metadata={"image": IMAGE})],
        solver=[use_tools(bash(), text_editor()), generate()],
        sandbox=("hutch", str(config)),
    )
    model = get_model("mockllm/model", custom_outputs=outputs)
    [log] = inspect_ai.eval(task, model=model, log_dir=str(tmp_path), display="none")
    assert log.status == "success", log.error
    assert log.samples[0].messages[-2].text == "hello from the sample\n"
    assert "from the sample" in log.samples[0].messages[-4].text

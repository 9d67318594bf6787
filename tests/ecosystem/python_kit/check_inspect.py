"""Inspect's own conformance suite, and a whole evaluation."""

import inspect_ai
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash, text_editor
from inspect_ai.util import (
    OutputLimitExceededError,
    SandboxEnvironmentLimits,
    SandboxUserUnsupportedError,
)
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

NEED_A_SECOND_USER = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}


@pytest.fixture
async def sandbox_env(request):
    if request.node.originalname in NEED_A_SECOND_USER:
        causes = (SandboxUserUnsupportedError, AssertionError)
        request.applymarker(pytest.mark.xfail(reason="one user", strict=True, raises=causes))
    provider = registry_find_sandboxenv("hutch")
    environments = await provider.sample_init("check", None, {})
    yield environments["default"]
    await provider.sample_cleanup("check", None, environments, False)


async def test_output_is_whole_up_to_inspects_limit(sandbox_env):
    limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
    assert len((await sandbox_env.exec(["head", "-c", str(limit), "/dev/zero"])).stdout) == limit
    with pytest.raises(OutputLimitExceededError):
        await sandbox_env.exec(["head", "-c", str(limit + 1), "/dev/zero"])


def test_an_evaluation_with_a_policy_file(tmp_path):
    policy = tmp_path / "policy.json"
    policy.write_text('{"env": {"GREETING": "hello"}}')
    view = {"command": "view", "path": "/workspace/a"}
    outputs = [
        ModelOutput.for_tool_call("mockllm/model", "text_editor", view),
        ModelOutput.for_tool_call("mockllm/model", "bash", {"command": "echo $GREETING $(cat a)"}),
        ModelOutput.from_content("mockllm/model", "done"),
    ]
    for output in outputs:
        output.usage = ModelUsage()  # or the mock would download a tokenizer to count with
    task = inspect_ai.Task(
        dataset=[Sample(input="go", files={"a": "from the sample"})],
        solver=[use_tools(bash(), text_editor()), generate()],
        sandbox=("hutch", str(policy)),
    )
    model = get_model("mockllm/model", custom_outputs=outputs)
    [log] = inspect_ai.eval(task, model=model, log_dir=str(tmp_path), display="none")
    assert log.status == "success", log.error
    assert log.samples[0].messages[-2].text == "hello from the sample\n"
    assert "from the sample" in log.samples[0].messages[-4].text

"""
A reward function for training on coding problems: the share of its tests that each answer passes.

    python examples/reward.py          # on this machine
    python examples/reward.py --ray    # on the Ray cluster that RAY_ADDRESS names
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import hutch


@dataclass(frozen=True)
class Sample:
    completion: str
    tests: Sequence[tuple[str, str]]  # the input, and the output that is right


def last_code_block(completion: str) -> str:
    blocks: list[str] = re.findall(r"```(?:python)?\n(.*?)```", completion, re.DOTALL)
    return blocks[-1] if blocks else "raise SystemExit('no code')"


def rewards(pool: hutch.BasePool, samples: Sequence[Sample]) -> list[float]:
    cases = [(at, test) for at, sample in enumerate(samples) for test in sample.tests]
    # The right outputs stay here. Code that ran beside them could read them, or fake a pass.
    jobs = (
        hutch.CodeJob(last_code_block(samples[at].completion), stdin=given, run_timeout=5)
        for at, (given, _) in cases
    )
    passed = [0] * len(samples)
    for index, result in pool.map_unordered(jobs):
        if result.status == "SandboxError":  # no fault of the answer's, so it must not score 0
            raise RuntimeError(result.message)
        at, (_, right) = cases[index]
        passed[at] += result.ok and result.stdout.split() == right.split()
    return [passed[at] / len(sample.tests) for at, sample in enumerate(samples)]


def make_pool(on_ray: bool) -> hutch.BasePool:
    if not on_ray:
        return hutch.Pool(memory="512M")
    import ray

    from hutch.ray import Pool

    ray.init("auto")
    return Pool(memory="512M")


def main() -> None:
    tests = [("2 2", "4"), ("1 5", "6")]
    answers = [
        "print(sum(map(int, input().split())))",
        "a, b = map(int, input().split()); print(a * b)",
        "print(4); raise SystemExit(1)",
    ]
    samples = [Sample(f"Here it is:\n```python\n{code}\n```", tests) for code in answers]
    with make_pool("--ray" in sys.argv[1:]) as pool:
        print(rewards(pool, samples))


if __name__ == "__main__":
    main()

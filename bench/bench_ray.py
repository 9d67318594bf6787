"""What a job on Ray costs its caller. Run as a program, this is that caller."""

import importlib
import json
import os
import time
from collections.abc import Iterator

from offline import ROOT, raise_loopback, run_offline

from harness import Bench, Ratio

JOBS = 5000


def main() -> None:
    raise_loopback()
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray, hutch = importlib.import_module("ray"), importlib.import_module("hutch")
    ray.init(_node_ip_address="127.0.0.1", include_dashboard=False, object_store_memory=80 << 20)
    with importlib.import_module("hutch.ray").Pool() as pool:
        jobs = [hutch.CodeJob("pass")] * JOBS
        list(pool.map(jobs[:200]))
        began = time.process_time()
        if not all(result.ok for result in pool.map(jobs)):
            raise RuntimeError("a job has failed")
        spent = time.process_time() - began
    ray.shutdown()
    print(json.dumps(spent * 1000 / JOBS))


def measure(bench: Bench) -> Iterator[Ratio]:
    pins = ROOT / "tests/ecosystem/ray_kit/requirements.txt"
    each = run_offline(bench, __file__, "--no-deps", "-r", pins)
    yield Ratio("the caller's processor time for a job, against 1 ms", each, 1, 0.3)


if __name__ == "__main__":
    main()

"""Output is whole up to its limit, and past that a failure."""

import os
import pickle
import tracemalloc
from pathlib import Path

import hutch
from runner import raises

LIMIT = 64 << 20


def flood(size):
    return ["sh", "-c", f"yes | head -c {size}"]


def case_a_result_that_is_cut_unasked_is_not_ok():
    assert hutch.run(["seq", "1000000"]).check().stdout.count("\n") == 1000000
    asked = hutch.run(flood(1001), max_output=1000)
    assert (asked.ok, asked.stdout_truncated) == (True, True)
    cut = hutch.run(flood(LIMIT + 1))
    assert (cut.ok, cut.error.code, cut.shell_status) == (False, "output", 125)


def case_output_that_was_read_as_it_came_is_not_lost():
    seen = []
    assert hutch.run(flood(LIMIT + 1), on_output=lambda chunk: seen.append(len(chunk.data))).ok
    assert sum(seen) == LIMIT + 1


def case_a_pools_job_that_is_cut_is_not_ok():
    jobs = [hutch.CodeJob(f"print('x' * {size})") for size in (999, 1000)]
    with hutch.Pool(1, max_output=1000) as pool:
        assert [result.ok for result in pool.map(jobs)] == [True, False]


def case_a_gap_in_a_log_raises_once():
    size, codes = 0, []
    with hutch.Sandbox() as box:
        job = box.start_job(flood(LIMIT + 8))
        job.wait()
        try:
            for piece in job:
                size += len(piece)
        except hutch.HutchError as error:
            codes.append(error.code)
        assert (codes, size + len(b"".join(job))) == (["output"], LIMIT)


def case_large_output_is_held_once():
    size, line = 40_000_002, b"\xc3\xa9\n"
    command = ["sh", "-c", f"yes é | head -c {size}; seq 3 >&2"]
    tracemalloc.start()
    with hutch.spawn(command) as process:
        result = process.wait()
    assert size < tracemalloc.get_traced_memory()[1] < size * 1.1
    assert result.stdout_data == line * (size // len(line)) and result.stderr == "1\n2\n3\n"
    assert pickle.loads(pickle.dumps(result)).stdout == "é\n" * (size // len(line))


def case_a_large_argument_arrives_whole():
    text = 'é "\\\n\0' * 20_000
    with hutch.Sandbox() as box:
        assert not box.call("write", {"path": "a", "content": text}).is_error
        assert box.read_bytes("a") == text.encode() and box.shell("cmp - a", input=text).ok
        with raises(hutch.UsageError):
            box.shell("true", input=text + "\ud83d")


def case_a_jobs_record_that_a_power_failure_cut_costs_only_that_job():
    with hutch.Workspace("cut") as box:
        ids = [box.start_job(["echo", word]).wait().id for word in ("a", "b", "c")]
        box.stop()
        folder = Path(box.info().path, "jobs")
        os.truncate(folder / f"{ids[0]}.log", 0)
        os.truncate(folder / f"{ids[1]}.json", 20)
        os.truncate(folder / f"{ids[2]}.json", 0)
        assert [job.id for job in box.jobs()] == ids[:1]
        assert box.start_job(["true"]).wait().id == ids[2] + 1
        with raises(hutch.HutchError, "output"):
            box.job(ids[0]).read()
        box.delete()

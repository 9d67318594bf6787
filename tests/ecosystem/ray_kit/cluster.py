"""Starts two Ray nodes and puts hutch.ray through its paces. test_ray.py runs it, cut off."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pools
import ray
from pools import Sleeper, echo
from ray.cluster_utils import Cluster

import hutch
import hutch.ray
from hutch import CodeJob
from runner import PATIENCE, raises, wait_until

JOBS = 2000
NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20}
# Ray takes over half a minute by default to give up a node.
QUICK_TO_NOTICE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}


def step(check, *arguments):
    began = time.monotonic()
    check(*arguments)
    print(f"passed {check.__name__} in {time.monotonic() - began:.1f} s", flush=True)


def check_refusals():
    with raises(hutch.PolicyError):
        hutch.ray.Pool(1, memroy="1G")
    with raises(hutch.UsageError):
        hutch.ray.Pool(actor_options={"max_restarts": 0})
    broken = {"runtime_env": {"env_vars": {"HUTCH_LIBRARY": "/absent.so"}}}
    with raises(hutch.LostError, "worker_lost"):
        hutch.ray.Pool(1, actor_options=broken)


def check_a_remote_workspace(pool):
    def interrupt():
        sleeper.wait_for(1)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)

    sleeper = Sleeper()
    with raises(hutch.UsageError):
        pool.workspace(node="nowhere")
    with pool.workspace() as box:
        assert box.node in pool.nodes()
        box.python("x = 41", persistent=True)
        threading.Thread(target=interrupt).start()
        with raises(KeyboardInterrupt):
            box.run(["sleep", sleeper.seconds])
        sleeper.wait_for(0)
        assert box.python("x + 1", persistent=True).stdout == "42\n"
        with raises(hutch.UsageError):
            box.run(["echo"], stdout=1)


def check_the_example(cluster):
    command = [sys.executable, "reward.py", "--ray"]
    env = os.environ | {"RAY_ADDRESS": cluster.address}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert "[1.0, 0.5, 0.0]" in done.stdout.splitlines(), done.stderr


def check_the_bar(pool):
    with contextlib.redirect_stderr(io.StringIO()) as shown:
        assert len(list(pool.map(map(echo, "abc"), progress=True, total=3))) == 3
    assert "| 3/3 [" in shown.getvalue()  # tqdm's


def check_quick_jobs_go_in_batches(pool):
    before, began = sum(worker._batches for worker in pool._workers), time.process_time()
    assert all(result.ok for result in pool.map([CodeJob("pass")] * 600))
    cost = (time.process_time() - began) / 600
    batches = sum(worker._batches for worker in pool._workers) - before
    print(f"{batches} batches, and {cost * 1000:.2f} ms of the caller's processor for each job")
    assert batches > 0


def check_a_killed_actor_comes_back(pool):
    sleeper = Sleeper()
    running = [pool.submit(sleeper.job) for _ in range(2)]
    sleeper.wait_for(2)
    before = sleeper.pids()
    ray.kill(pool._workers[0]._actor, no_restart=False)
    wait_until(lambda: sleeper.count() == 2 and sleeper.pids() != before)
    assert all(future.cancel() for future in running)
    sleeper.wait_for(0)


def check_a_node_is_killed_midway(pool, cluster, doomed):
    box = pool.workspace(node=doomed.node_id)
    box.write_text("a", "text")
    assert box.node == doomed.node_id
    outputs, nodes, losses = [], Counter(), pool._dispatcher._losses
    jobs = (echo(n) if n % 4 else CodeJob("print(input())", stdin=str(n)) for n in range(JOBS))
    for result in pool.map(jobs):
        outputs.append(result.stdout)
        nodes[result.node] += 1
        if len(outputs) == JOBS // 2:
            cluster.remove_node(doomed, allow_graceful=False)
    assert outputs == [f"{n}\n" for n in range(JOBS)]
    assert len(nodes) == 2 and result.node != doomed.node_id, nodes
    again = pool._dispatcher._losses - losses
    print(f"{again} jobs ran again; the nodes ran {sorted(nodes.values())}")
    assert pool._dispatcher._losses > losses
    for _ in range(2):
        with raises(hutch.LostError, "workspace_lost"):
            box.read_text("a")
    box.close()
    wait_until(lambda: pool.nodes() == [result.node])
    with raises(hutch.LostError, "workspace_lost"):
        pool.workspace(node=doomed.node_id)


def check_a_new_node_takes_over(pool, cluster):
    new = cluster.add_node(**NODE)
    wait_until(lambda: new.node_id in pool.nodes())
    wait_until(lambda: new.node_id in {result.node for result in pool.map(map(echo, "abcd"))})


def check_a_pool_that_outlives_its_connection():
    pool, sleeper = hutch.ray.Pool(1), Sleeper()
    running = pool.submit(sleeper.job)
    sleeper.wait_for(1)
    ray.shutdown()
    assert isinstance(running.exception(PATIENCE), hutch.HutchError)
    sleeper.wait_for(0)
    pool.close()
    assert not ray.is_initialized()


def main():
    # Ray looks for its address by way of a public one, and asks for a cloud's metadata.
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "this needs a network namespace that leads nowhere"
    with raises(hutch.UsageError):
        hutch.ray.Pool()

    cluster = Cluster()
    cluster.add_node(**NODE, include_dashboard=False, _system_config=QUICK_TO_NOTICE)
    second = cluster.add_node(**NODE)
    ray.init(cluster.address, _node_ip_address="127.0.0.1")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    step(check_refusals)
    step(check_the_example, cluster)
    with hutch.ray.Pool(memory="1G") as pool:
        assert pool.workers == 2
        wait_until(lambda: len(pool.nodes()) == 2)
        step(check_the_bar, pool)
        step(check_quick_jobs_go_in_batches, pool)
        step(check_a_remote_workspace, pool)
        step(check_a_killed_actor_comes_back, pool)
        step(check_a_node_is_killed_midway, pool, cluster, second)
        step(check_a_new_node_takes_over, pool, cluster)
        for check in pools.CHECKS:
            step(check, pool)
    wait_until(lambda: ray.available_resources().get("CPU") == 2)
    wait_until(lambda: not list(Path(os.environ["HUTCH_STATE_DIR"]).glob("scratch/*")))
    step(check_a_pool_that_outlives_its_connection)
    cluster.shutdown()


if __name__ == "__main__":
    main()

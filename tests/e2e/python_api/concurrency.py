"""Threads, signals, forks, asyncio and the manager."""

import asyncio
import contextlib
import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import hutch
from runner import LONG, PATIENCE, raises, sleepers, wait_until

TWO_SLEEPERS = f"setsid sleep {LONG} & sleep {LONG}"


def case_threads():
    with ThreadPoolExecutor(1) as pool:
        box = pool.submit(hutch.Sandbox).result()  # that thread is gone hereafter
    with box, ThreadPoolExecutor(8) as pool:
        # Each waits for all the others, which a held GIL would not allow.
        meet = "touch $0; until [ $(ls | wc -l) = 8 ]; do sleep 0.01; done; echo $0"
        results = pool.map(
            lambda n: box.run(["sh", "-c", meet, str(n)], timeout=PATIENCE), range(8)
        )
        assert [int(result.stdout) for result in results] == list(range(8))
        running = pool.submit(box.run, ["sleep", str(LONG)])
        wait_until(lambda: sleepers(box.processes()))
        box.close()
        assert not running.result().ok


def case_keyboard_interrupt():
    def interrupt():
        wait_until(lambda: len(sleepers(box.processes())) == 2)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)  # not the thread that waits

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with hutch.Sandbox() as box:
        for action in [
            lambda: box.run(["sh", "-c", TWO_SLEEPERS]),
            lambda: box.shell(TWO_SLEEPERS),
        ]:
            threading.Thread(target=interrupt).start()
            with raises(KeyboardInterrupt):
                action()
            wait_until(lambda: not sleepers(box.processes()))
    with raises(KeyboardInterrupt):
        hutch.Sandbox(setup=["sleep 50"], on_progress=lambda _: signal.raise_signal(signal.SIGINT))


def case_a_fork_uses_and_leaves_what_is_the_parents():
    with hutch.Sandbox() as box, box.spawn(["cat"]) as process:
        assert asyncio.run(hutch.run_async(["true"])).ok
        if (child := os.fork()) == 0:
            box.write_text("a", asyncio.run(hutch.run_async(["echo", "child"])).stdout)
            process.close()
            box.close()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0 and box.read_text("a") == "child\n"
        process.write("alive\n")
        assert process.readline() == b"alive\n"


def case_a_fork_while_threads_are_in_the_library():
    def churn():
        for _ in range(10):
            box.stop()
            with contextlib.suppress(hutch.HutchError):
                box._started = True  # so that the library reconnects, with its lock held
                box.run(["true"])

    warnings.simplefilter("ignore", DeprecationWarning)  # about just this
    with hutch.Sandbox() as box, ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(PATIENCE)
                with contextlib.suppress(hutch.HutchError):
                    box._started = True
                    box.run(["true"])
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        churning.result()


def case_nothing_leaks():
    def work():
        with hutch.Sandbox() as box:
            box.run(["true"], input="x"), box.shell("true"), box.exists("a")
            box.spawn(["cat"])
        hutch.run(["true"])
        return len(os.listdir("/proc/self/fd"))

    assert work() == work()


async def case_asyncio():
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    for name in ["Sandbox", "Workspace", "Job"]:
        assert public(getattr(hutch, name)) == public(getattr(hutch, f"Async{name}"))
    async with hutch.AsyncSandbox() as box:
        meet = "touch $0; until [ $(ls | wc -l) = 12 ]; do sleep 0.02; done"
        runs = [box.run(["sh", "-c", meet, str(n)], timeout=PATIENCE) for n in range(12)]
        assert all(result.ok for result in await asyncio.gather(*runs))
        async with await box.spawn(["cat"]) as process:
            with raises(asyncio.TimeoutError):
                await asyncio.wait_for(process.read(), 0.01)
            line = b"x" * 500_000 + b"\n"
            assert (await asyncio.gather(process.write(line), process.readline()))[1] == line
            await process.write("head\nbody")
            assert await process.readline() == b"head\n"
            assert (await process.read()).text == "body"
        job = await box.start_job(["echo", "job"])
        assert [data async for data in job] == [b"job\n"] and (await job.wait()).result.ok
        await box.write_text("a", "text")
        async with await box.fork() as twin:
            assert (await twin.python("print(open('a').read())")).stdout == "text\n"
        assert (await box.run(["sleep", "30"], idle_timeout=0.02)).limit == "idle_timeout"
    notices = asyncio.Queue()
    with raises(hutch.SetupError):
        await hutch.AsyncSandbox(setup=["false"], on_progress=notices.put)
    assert "step" in notices.get_nowait()


async def case_cancellation():
    async with hutch.AsyncSandbox() as box:
        for action in [box.run(["sh", "-c", TWO_SLEEPERS]), box.shell(TWO_SLEEPERS)]:
            task = asyncio.ensure_future(action)
            while len(sleepers(await box.processes())) < 2:
                await asyncio.sleep(0.01)
            task.cancel()
            with raises(asyncio.CancelledError):
                await task
            wait_until(lambda: not sleepers(box._box.processes()))
        for turns in range(1, 6):  # while it is still being started
            task = asyncio.ensure_future(box.run(["sleep", str(LONG)]))
            for _ in range(turns):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert sleepers(await box.processes()) == []


async def case_manager():
    keys = ["", "../a b/é\0\ud800" * 99, "A", "a"]
    with hutch.Manager("app") as manager:
        for number, key in enumerate(keys):
            manager.get(key).write_text("n", str(number))
        assert manager.get("a") is manager.get("a") and manager.keys() == keys
    assert {one.state for one in hutch.workspaces()} == {"stopped"}
    with raises(hutch.ExistsError):
        hutch.Manager("app", memory="1G").get("a")
    for name, idle in [("a b", 1), (None, 0), (None, "5m")]:
        with raises(hutch.UsageError):
            hutch.Manager(name, idle=idle)
    with raises(hutch.UsageError):
        manager.get(42)
    async with hutch.AsyncManager("app", memory="1G", update=True) as manager:
        for number, key in enumerate(keys):
            assert await (await manager.get(key)).read_text("n") == str(number)
            await manager.delete(key)
    assert hutch.workspaces() == []


def case_expiry():
    with hutch.Manager(idle=timedelta(seconds=0.5)) as manager:
        with manager._lock:  # or a stall would let them expire before their first use
            process, idle = manager.get("busy").spawn(["cat"]), manager.get("idle")
        with process:
            wait_until(lambda: idle.closed)
            assert manager.keys() == ["busy"]
            process.write("alive\n")
            assert process.readline() == b"alive\n"
        wait_until(lambda: threading.active_count() == 1)
        assert manager.keys() == []

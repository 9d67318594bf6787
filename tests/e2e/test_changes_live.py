"""Snapshots, forks, diffs and restores of a workspace that goes on running."""

import json
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import pytest

from support.cow import Cow
from support.host import PYTHON
from support.process import wait_until


@pytest.fixture(params=["cow", "private"])
def box(request, desk):
    desk.hutch("create", "box", *["--cow"] * (request.param == "cow")).ok()
    return Cow(desk)


def detach(box, *argv):
    box.exec("--detach", "--", *argv).ok()
    box.sh("until test -e /tmp/ready; do sleep .01; done; rm /tmp/ready")


# Each thread writes a number to the start of its `a`, through a mapping, and then to `z`. A file
# of 2 MB lies between the two, so a copy that let them run would have the later number in `z`.
WRITERS = """
import itertools, mmap, os, threading, time
def write(name):
    first, last = (os.open(f"{end}{name}", os.O_RDWR | os.O_CREAT) for end in "az")
    os.write(first, b"0" * 12)
    mapped = mmap.mmap(first, 12)
    for number in itertools.count():
        mapped[:] = b"%12d" % number
        os.pwrite(last, b"%12d" % number, 0)
        if number == 0 and started.wait() == 0:
            open("/tmp/ready", "w")
        time.sleep(0.0002)
started = threading.Barrier(2)
for name in "01":
    threading.Thread(target=write, args=[name], daemon=True).start()
time.sleep(120)
"""


def test_a_copy_is_of_one_moment(desk, box):
    box.sh("head -c 2M /dev/urandom > m")
    detach(box, PYTHON, "-c", WRITERS)
    box.snapshot("tag").ok()
    box.fork("now").ok()
    box.fork("then", "--from", "tag").ok()
    box.snapshot("tag", "--delete").ok()
    seen = []
    for name in "then", "now":
        a0, z0, a1, z1 = map(int, Cow(desk, name).sh("cat a0 z0 a1 z1").split())
        assert {a0 - z0, a1 - z1} <= {0, 1}
        seen.append(z0)
    assert seen[0] <= seen[1]
    wait_until(lambda: int(box.sh("cat z0")) > seen[1])


@pytest.mark.as_user
def test_no_write_is_missed_for_leaving_the_times_alone(box):
    script = """if True:
        import mmap, os, time
        mapped = mmap.mmap(os.open("mapped", os.O_RDWR), 3)
        for word in b"one", b"two":
            mapped[:] = word
            time.sleep(0.05)  # so that its ctime is old enough to be relied on
            open("/tmp/ready", "w")
            open("/tmp/next").read()
    """
    box.sh("printf old | tee mapped > plain; touch -d 2001-01-01 plain; mkfifo /tmp/next")
    detach(box, PYTHON, "-c", script)
    box.snapshot("one").ok()
    box.sh("""
        printf new > plain; touch -d 2001-01-01 plain
        : > /tmp/next; until test -e /tmp/ready; do sleep .01; done
    """)
    box.snapshot("two").ok()
    for tag, expected in ("one", "oneold"), ("two", "twonew"):
        box.restore(tag).ok()
        assert box.sh("cat mapped plain") == expected


JOB_CONTROL = """
import os, signal, subprocess, time
running, stopped = (subprocess.Popen(["sleep", "120"]) for _ in range(2))
stopped.send_signal(signal.SIGSTOP)
os.waitpid(stopped.pid, os.WUNTRACED)
open("/tmp/running", "w").write(str(running.pid))
open("/tmp/stopped", "w").write(str(stopped.pid))
open("/tmp/ready", "w")
_, status = os.waitpid(running.pid, os.WUNTRACED)
open("/tmp/status", "w").write(str(status))
time.sleep(120)
"""


@pytest.mark.as_user
def test_a_parent_sees_no_stop_and_a_stopped_job_stays_so(desk):
    desk.hutch("create", "box").ok()
    box = Cow(desk)
    detach(box, PYTHON, "-c", JOB_CONTROL)
    for tag in "abc":
        box.snapshot(tag).ok()
    # Once it is no longer traced it needs a core to stop again. Had it gone on, it would sleep.
    state = "cut -d' ' -f3 /proc/$(cat /tmp/stopped)/stat"
    assert wait_until(lambda: box.sh(state).strip("R\n")) == "T"
    assert box.sh("ls /tmp") == "running\nstopped\n"
    box.sh("kill $(cat /tmp/running); until test -s /tmp/status; do sleep .01; done")
    assert box.sh("cat /tmp/status") == "15"


@pytest.mark.as_user
def test_a_running_overlay_is_copied_with_all_that_it_hides(desk):
    for name in "gone", "emptied/old", "socket", "edited":
        desk.write(name, "host\n")
    box = Cow.create(desk)
    box.sh(f"""
        rm -r gone emptied socket; mkdir emptied; echo mine >> edited
        echo locked > locked; chmod 0 locked
        {PYTHON} -c 'import os, socket; socket.socket(socket.AF_UNIX).bind("socket")
        for name in "edited", "emptied": os.setxattr(name, "user.note", b"kept")'
    """)
    box.snapshot("tag").ok()
    desk.write("edited", "the host's edit\n")
    box.fork("twin", "--from", "tag").ok()
    box.restore("tag").ok()
    notes = (
        f"{PYTHON} -c 'import os; print(*(os.getxattr(n, \"user.note\") for n in os.sys.argv[1:]))'"
    )
    for one in box, Cow(desk, "twin"):
        assert one.sh("find . -mindepth 1 -printf '%P %y\\n' | sort") == (
            "edited f\nemptied d\nlocked f\nsocket s\n"
        )
        assert one.sh(f"stat -c %a locked; {notes} edited emptied") == "0\nb'kept' b'kept'\n"
        assert one.conflicts() == {"edited": "changed"}


@pytest.mark.as_user
def test_restores_between_live_snapshots_keep_the_depth_bounded(desk):
    box = Cow.create(desk)
    desk.hand_over = False
    for number in range(26):
        box.sh(f"echo {number} >> log")
        box.snapshot("tag", "--replace").ok()
        box.restore("tag").ok()
    assert box.sh("wc -l < log") == "26\n"
    assert len(box.layers()) < 10


def test_a_private_workdir_is_compared_with_its_last_snapshot(desk):
    desk.hutch("create", "box").ok()
    box = Cow(desk)
    assert box.diff().ok() == ""
    secret = desk.write(desk.outside / "secret")
    box.sh("mkdir d; echo one > edited; echo moved > d/old; echo same > same")
    assert set(box.statuses().values()) == {"added"}
    box.snapshot("first").ok()
    assert box.statuses() == {}
    box.sh(f"echo two > edited; mv d/old new; rmdir d; ln -s {secret.parent} d; touch same")
    changed = {"edited": "modified", "new": "renamed", "d": "type_changed"}
    assert box.statuses() == changed
    assert "-one\n+two\n" in box.diff("edited").ok()
    assert desk.secret not in box.diff().ok()
    assert "+two" in box.call("diff", json.dumps({"path": "edited"})).json["diff"]
    box.snapshot("second").ok()
    assert box.statuses() == {}
    assert "+two" in box.diff("--from", "first").ok()
    assert "no snapshot" in box.diff("--from", "third").refused()
    box.snapshot("second", "--delete").ok()
    assert box.statuses() == changed
    assert "private folder" in box.apply().refused()


# Variables


def cell(box, code, notebook="default"):
    reply = box.call("python", json.dumps({"code": dedent(code), "notebook": notebook})).json
    return reply["stdout"] + reply["stderr"] + "".join(reply["warnings"])


def interpreters(box):
    cell(box, "pass")  # at which it reaps
    return box.sh("cat /proc/[0-9]*/comm 2>/dev/null || :").count("python")


LOST = "not the variables"


def test_a_restore_brings_back_variables_with_the_files(desk):
    desk.hutch("create", "box").ok()
    box = Cow(desk)
    setup = """
        import os, random
        os.makedirs("sub/fixed"); os.chmod("sub/fixed", 0o555); os.mkdir("top", 0o555)
        os.chdir("sub")
        open("data", "w").write("abc"); data = open("data", "rb", 0); data.read(1)
        numbers = [1]; random.seed(1); state = random.getstate()
    """
    assert cell(box, setup) == cell(box, "word = 'kept'", "other") == ""
    box.snapshot("tag").ok()
    assert cell(box, "print(numbers)") == "[1]\n"
    check = """
        print(numbers, data.read(), random.getstate() == state, sorted(os.listdir()))
        print(oct(os.stat("../top").st_mode))
        numbers.append(2); open("new", "w").close()
    """
    restores = [lambda: box.restore("tag"), lambda: box.call("restore", '{"tag": "tag"}')]
    for restore in restores:
        cell(box, "import os; os._exit(1)")
        cell(box, "late = 1", "late")
        box.call("notebook", '{"action": "remove", "name": "other"}').ok()
        box.sh("(setsid sh -c 'touch /tmp/ready; exec sleep 120' >/dev/null 2>&1 &)")
        box.sh("until test -e /tmp/ready; do sleep .01; done; rm /tmp/ready")
        restore().ok()
        assert cell(box, check) == "[1] b'bc' True ['data', 'fixed']\n0o40555\n"
        assert cell(box, "print(word)", "other") == "kept\n"
        assert LOST in cell(box, "late", "late")
        assert "sleep" not in box.sh("cat /proc/[0-9]*/comm")


@pytest.mark.as_user
def test_a_checkpoint_holds_nothing_open_and_says_what_it_lost(desk):
    desk.hutch("create", "box").ok()
    box = Cow(desk)
    setup = """
        import mmap, socket, subprocess, threading, time
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        server = socket.create_server(("127.0.0.1", 8123))
        threading.Thread(target=time.sleep, args=[120], daemon=True).start()
        file = open("mapped", "w+b", 0); file.write(b"old"); mapped = mmap.mmap(file.fileno(), 3)
    """
    assert cell(box, setup) == ""
    box.snapshot("tag").ok()
    go_on = """
        child.stdin.close(); server.close(); mapped[:] = b"new"
        print(child.wait(), socket.create_server(("127.0.0.1", 8123)).getsockname()[1])
    """
    assert cell(box, go_on) == "0 8123\n"
    box.restore("tag").ok()
    said = cell(box, "file.seek(0); print(file.read())")
    assert said.startswith("b'old'\n")
    for word in "threads", "sockets and pipes", "memory map of /workspace/mapped":
        assert word in said
    assert cell(box, "pass") == ""

    with_threads = "%%bash\necho 1", "import asyncio; await asyncio.to_thread(print, 1)"
    assert [cell(box, code) for code in with_threads] == ["1\n"] * 2
    box.snapshot("threads").ok()
    box.restore("threads").ok()
    assert [cell(box, code)[:2] for code in with_threads] == ["1\n"] * 2


@pytest.mark.as_user
def test_the_next_cell_is_told_when_the_variables_cannot_come_back(box):
    cell(box, "x = 1")
    box.snapshot("tag").ok()
    assert cell(box, "print(x)") == "1\n"
    if box.store.joinpath("work").exists():
        box.stop().ok()
    box.restore("tag").ok()
    said = cell(box, "x")
    assert "NameError" in said
    assert LOST in said
    assert cell(box, "pass") == ""


@pytest.mark.as_user
def test_few_checkpoints_are_kept_and_a_busy_notebook_is_not_waited_for(desk):
    desk.hutch("create", "box").ok()
    box = Cow(desk)
    cell(box, "x = 0")
    before = interpreters(box)
    for number in range(10):
        cell(box, f"x = {number}")
        box.snapshot(f"s{number}").ok()
    box.snapshot("s8", "--replace").ok()
    box.snapshot("s9", "--delete").ok()
    wait_until(lambda: interpreters(box) == before + 6)

    code = "import time; open('/tmp/ready', 'w'); time.sleep(120)"
    with ThreadPoolExecutor() as pool:
        pool.submit(cell, box, code, "busy")
        box.sh("until test -e /tmp/ready; do sleep .01; done")
        box.snapshot("busy").ok()
        box.restore("busy").ok()
    assert LOST in cell(box, "pass", "busy")
    box.restore("s5").ok()
    assert cell(box, "print(x)") == "5\n"
    box.restore("s0").ok()
    assert LOST in cell(box, "x")

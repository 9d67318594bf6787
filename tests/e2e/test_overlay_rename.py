"""Renaming a folder of a lower layer, which overlayfs refuses and the init prepares."""

import errno
import os
import random

import pytest

from support import kernel
from support.cow import Cow, run_cow

COW = ["--cow"]

DESCRIBE = """
    def describe(top):
        found = {}
        for folder, _, files in os.walk(top):
            for path in [folder, *(os.path.join(folder, name) for name in files)]:
                info = os.lstat(path)
                plain = not os.path.islink(path)
                marks = {n: os.getxattr(path, n).hex() for n in os.listxattr(path)} if plain else {}
                text = read(path) if plain and os.path.isfile(path) else ""
                found[os.path.relpath(path, top)] = [info.st_mode, info.st_mtime_ns, marks, text]
        return found
"""


def fill(desk, folder, count):
    for index in range(count):
        desk.write(f"{folder}/{index % 20}/{index}", str(index))


def test_a_renamed_folder_is_applied(desk):
    desk.write("lib/sub/a", "a\n")
    desk.sh(
        "git init -q; git add .; git -c user.name=T -c user.email=t@example.com commit -qm 1"
    ).ok()
    box = run_cow(desk, "git mv lib old")
    assert box.statuses()["old/sub/a"] == "renamed"
    assert desk.read("lib/sub/a") == "a\n"
    box.apply().ok()
    assert sorted(os.listdir(desk.project)) == [".git", "old"]
    assert desk.host("git", "status", "--short").ok() == "R  lib/sub/a -> old/sub/a\n"


def test_everything_in_the_folder_stays_as_it_was(desk):
    desk.write("old/script", "run\n", mode=0o755)
    desk.write("old/sealed/deep/file", mode=0o444)
    desk.mkdir("old/empty")
    desk.mkdir("into")
    (desk.project / "old/link").symlink_to("nowhere")
    os.mkfifo(desk.project / "old/fifo")
    os.setxattr(desk.project / "old/sealed", "user.note", b"kept")
    for name, mode in [("old/sealed/deep", 0o500), ("old/sealed", 0o555), ("old/empty", 0o2750)]:
        (desk.project / name).chmod(mode)
    source = """
    write("old/added")
    log = open("old/script", "a")
    before = describe("old")
    os.rename("old/", os.path.abspath("into/new"))
    after = describe("into/new")
    log.write("more\\n")
    log.close()
    answer = [before, after, os.listdir(), read("into/new/script")]
    """
    before, after, left, script = desk.ask(DESCRIBE + source, flags=COW)
    assert after == before
    assert len(after) == 9
    assert (left, script) == (["into"], "run\nmore\n")


def test_a_rename_answers_as_it_does_on_the_host(desk):
    for name in ("a/sub/1", "b/2", "c/3", "d/4", "file"):
        desk.write(name, name)
    desk.mkdir("empty")
    (desk.project / "link").symlink_to("d")
    source = """
    def rename2(old, new, flags):
        return attempt(libc, "renameat2", -100, old, -100, new, flags)
    here = os.open(".", os.O_PATH)
    answer = [attempt(os.rename, *pair) for pair in [
        ("a", "b"), ("a", "file"), ("a", "a/sub/in"), ("a", "a"), ("a", "no/where"), ("no", "x"),
        ("a/.", "x"), ("link/", "x"), ("file/", "x"), ("a", "x" * 300),
        ("a" * 5000, "x"), ("", "x"),
    ]]
    answer += [rename2(b"a", b"empty", 1), rename2(0, b"x", 0), rename2(b"a", b"b", 2),
               rename2(b"file", b"c", 2), attempt(os.rename, "b", "empty"),
               attempt(lambda: os.rename("link/../d", "e", src_dir_fd=here, dst_dir_fd=here)),
               attempt(lambda: os.rename("e", "f", src_dir_fd=999))]
    answer.append({path: facts[3] for path, facts in describe(".").items()})
    """
    inside = desk.ask(DESCRIBE + source, flags=COW)
    assert inside == desk.ask(DESCRIBE + source, confined=False)


@pytest.mark.parametrize("seed", range(2))
def test_random_renames_give_the_tree_that_the_host_would_have(desk, seed):
    dice = random.Random(seed)
    for index in range(40):
        desk.write("/".join([*dice.choices("abc", k=dice.randint(1, 4)), str(index)]), str(index))
    source = """
    import random
    dice = random.Random(seed)
    answer = []
    for _ in range(60):
        old, new = ("/".join(dice.choices("abcd", k=dice.randint(1, 3))) for _ in range(2))
        answer.append(attempt(os.rename, old, new))
    answer.append({path: [facts[0], facts[3]] for path, facts in describe(".").items()})
    """
    inside = desk.ask(DESCRIBE + source, {"seed": seed}, flags=COW)
    assert "ok" in inside
    assert inside == desk.ask(DESCRIBE + source, {"seed": seed}, confined=False)


def test_a_folder_of_a_snapshot_or_another_overlay_can_be_renamed(desk):
    desk.write(desk.outside / "cache/file")
    box = Cow.create(desk, "--overlay", desk.outside)
    box.sh("mkdir made; echo one >made/file")
    box.snapshot("first").ok()
    source = "os.rename('made', 'moved'); os.rename(top + '/cache', top + '/moved')"
    box.exec("--", *desk.probe(source, {"top": desk.outside})).ok()
    assert box.statuses() == {"moved/file": "added"}
    assert os.listdir(desk.outside) == ["cache"]


@pytest.mark.as_user
def test_a_rename_works_where_a_container_masks_proc(desk):
    desk.write("old/file")
    argv = desk.confined(
        *desk.probe("os.rename('old', 'new'); print(os.listdir('/proc'))"), flags=COW
    )
    masked = kernel.in_container("--ro-bind", "/proc/sys", "/proc/sys")
    assert desk.host(*masked, *argv).out == "[]\n"


def test_arguments_of_any_shape_get_the_kernels_answer(desk):
    desk.write("old/file")
    source = """
        import ctypes, mmap, random
        pages = mmap.mmap(-1, 3 * mmap.PAGESIZE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(pages))
        end = 2 * mmap.PAGESIZE
        libc("mprotect", start + end, mmap.PAGESIZE, 0)
        dice = random.Random(0)
        here = os.open(".", os.O_PATH)
        parts = [b"/", b".", b"old", b"\\xff", b"/proc/self/fd/", b"%d" % here, b"9" * 12,
                 b"./" * 2040]
        answer = []
        for _ in range(400):
            text = b"".join(dice.choices(parts, k=dice.randrange(4)))[:end - 1]
            text += dice.choice([b"\\0", b"\\0", b"x"])
            pages[end - len(text):end] = text
            dirfd = dice.choice([-100, here, 999, -1, 2**40 + here])
            address = start + end - len(text)
            answer.append(attempt(libc, "renameat", dirfd, address, -100, b"no/where"))
        pages[end - 4:end] = b"old\\0"
        answer += [attempt(libc, "rename", start + end - 4, b"new"), os.listdir()]
    """
    inside = desk.ask(source, flags=COW)
    assert inside[-2:] == ["ok", ["new"]]
    assert inside == desk.ask(source, confined=False)


def test_a_rename_that_cannot_work_copies_nothing(desk):
    desk.write("old/file")
    desk.write("full/file")
    box = Cow.create(desk)
    source = "print(attempt(os.rename, 'old', '/tmp/new'), attempt(os.rename, 'old', 'full'))"
    assert box.exec("--", *desk.probe(source)).ok() == "EXDEV ENOTEMPTY\n"
    assert not list(box.store.glob("changes/**/old/file"))


def test_a_folder_that_the_sandbox_made_is_renamed_as_it_is(desk):
    source = """
        os.makedirs("own/sub")
        os.chdir("own/sub")
        os.rename("../../own", "../../new")
        answer = os.getcwd()
    """
    assert desk.ask(source, flags=COW) == str(desk.project / "new/sub")


def test_a_hidden_file_is_not_uncovered_by_a_rename(desk):
    desk.write("old/sub/secret")
    desk.write("old/other", "other")
    source = """
        answer = [attempt(os.rename, "old", "new"), attempt(read, "old/sub/secret"),
                  read("old/other")]
    """
    moved, *rest = desk.ask(source, flags=[*COW, "--hide", "old/sub/secret"])
    assert moved in ("EBUSY", "EXDEV")
    assert rest == ["EACCES", "other"]


def test_a_full_layer_is_reported_and_the_folder_stays_whole(desk):
    for name in "abc":
        desk.write(desk.outside / "old" / name, bytes(600_000))
    source = """
        os.chdir(top)
        answer = [attempt(os.rename, "old", "new"), os.listdir(), sorted(os.listdir("old"))]
    """
    flags = ["--overlay", desk.outside, "--tmp-size", "1M"]
    assert desk.ask(source, {"top": desk.outside}, flags=flags) == ["ENOSPC", ["old"], list("abc")]


def test_of_racing_renames_one_gets_the_whole_folder(desk):
    fill(desk, "old", 60)
    source = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(20) as pool:
            results = list(pool.map(lambda n: attempt(os.rename, "old", f"new{n}"), range(20)))
        answer = [results.count("ok"), set(results) == {"ok", "ENOENT"}, len(os.listdir()),
                  sum(len(files) for _, _, files in os.walk("."))]
    """
    assert desk.ask(source, flags=COW) == [1, True, 1, 60]


# Stops the worker of a rename that a child makes. It is the init's only other child.
STOP_WORKER = """
    import signal
    caller = os.fork()
    if caller == 0:
        signal.signal(signal.SIGUSR1, lambda *_: None)
        try:
            os.rename("old", "new")
        except OSError as error:
            os._exit(error.errno)
        os._exit(0)
    worker = caller + 1
    deadline = time.monotonic() + 30
    while attempt(os.kill, worker, signal.SIGSTOP) != "ok" and os.path.exists("old"):
        assert time.monotonic() < deadline
    if not os.path.exists("old"):
        print("null")
        sys.exit()
    def finish():
        code = os.waitstatus_to_exitcode(os.waitpid(caller, 0)[1])
        while attempt(os.kill, worker, signal.SIGCONT) == "ok":
            assert time.monotonic() < deadline
        names = [name for name in os.listdir() if code != errno.EXDEV or "hutch-" not in name]
        return [code, names, sum(len(files) for _, _, files in os.walk("."))]
"""


@pytest.mark.as_user
@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("os.kill(caller, signal.SIGKILL)", [-9, ["old"]]),
        ("os.kill(worker, signal.SIGKILL)", [errno.EXDEV, ["old"]]),
        ("os.kill(caller, signal.SIGUSR1); os.kill(worker, signal.SIGCONT)", [0, ["new"]]),
        ("write('a'); os.rename('a', 'b'); os.unlink('b'); os.kill(worker, 18)", [0, ["new"]]),
    ],
    ids=["caller killed", "worker killed", "caller signalled", "other calls go on"],
)
def test_a_rename_that_is_under_way(desk, action, expected):
    if "USR1" in action and tuple(map(int, os.uname().release.split(".")[:2])) < (5, 19):
        pytest.skip("a signal interrupts the call on this kernel")
    fill(desk, "old", 1500)
    source = f"{STOP_WORKER}\n    {action}\n    answer = finish()"
    answer = desk.ask(source, flags=COW)
    if answer is None:
        pytest.skip("the rename was over before it could be stopped")
    assert answer == [*expected, 1500]


@pytest.mark.as_user
def test_a_stopped_worker_does_not_hold_off_the_time_out(desk):
    fill(desk, "old", 1500)
    argv = desk.probe(f"{STOP_WORKER}\n    time.sleep(60)")
    result = desk.result(*argv, flags=[*COW, "--timeout", "1"])
    if result["stdout"] == "null\n":
        pytest.skip("the rename was over before it could be stopped")
    assert result["status"] == "timeout"


@pytest.mark.as_user
def test_only_a_sandbox_with_an_overlay_takes_the_listener(desk):
    assert desk.run(*kernel.with_listener(), "true").code == 0
    assert "Errno 16" in desk.run(*kernel.with_listener(), "true", flags=COW).err


def test_without_a_listener_mv_still_copies(desk):
    desk.write("old/file", "text")
    argv = desk.confined("sh", "-ec", "mv old new; cat new/file", flags=COW)
    assert desk.host(*kernel.with_listener(), *argv).out == "text"

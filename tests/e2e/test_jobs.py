"""POST /run_code: SandboxFusion's requests and replies, and the limits of a job."""

import base64
import os
import random
import re

import pytest

from support import REPOSITORY, need, wait_until
from support.jobs import LAUNCHES, JobServer, encode, job

pytestmark = pytest.mark.as_user
each_launch = pytest.mark.parametrize("launch", LAUNCHES)

HOG = "import time\nheld = b'x' * (100 << 20)\nprint('held', flush=True)\ntime.sleep({})"


def ending(reply, step="run_result"):
    return reply["status"], reply[step]["status"], reply[step]["return_code"], reply[step]["limit"]


def test_the_reply_to_verls_request(desk):
    request = {
        "compile_timeout": 60,
        "run_timeout": 60,
        "code": "import sys\nprint(int(input()) * 2)\nprint('note', file=sys.stderr)",
        "stdin": "21",
        "memory_limit_MB": 1024,
        "language": "python",
        "files": {},
        "fetch_files": [],
    }
    reply = JobServer(desk, "--merge-stderr").post("/run_code", request).ok()
    assert 0 < reply["run_result"].pop("execution_time") < 60
    assert 0 <= reply["run_result"].pop("cpu_time") < 60
    assert reply.pop("launch") in LAUNCHES
    assert reply == {
        "status": "Success",
        "message": "",
        "compile_result": None,
        "run_result": {
            "status": "Finished",
            "return_code": 0,
            "stdout": "42\n",
            "stderr": "note\n",
            "limit": None,
            "stdout_truncated": False,
            "stderr_truncated": False,
        },
        "executor_pod_name": None,
        "files": {},
    }


def test_nulls_odd_numbers_and_unknown_fields_are_taken(desk):
    server = JobServer(desk)
    nulls = dict.fromkeys(["stdin", "files", "fetch_files", "memory_limit_MB", "compile_timeout"])
    for fields in (
        nulls,
        {"memory_limit_MB": -1, "run_timeout": 59.5, "later_field": [1]},
        {"memory_limit_MB": 0, "run_timeout": 1e300},
        {"memory_limit_MB": 10**30, "run_timeout": 10**30},
    ):
        assert server.output("cat; echo end", "bash", **fields) == "end\n"


@each_launch
def test_how_a_program_ends(desk, launch):
    server = JobServer(desk, launch=launch)
    assert ending(server.reply("raise SystemExit(3)")) == ("Failed", "Finished", 3, None)
    assert ending(server.reply("import os; os.abort()")) == ("Failed", "Finished", -6, None)
    for code, error in (
        ("1 / 0", "ZeroDivisionError"),
        ("(", "SyntaxError"),
        ("input()", "EOFError"),
    ):
        reply = server.reply(code)
        assert ending(reply) == ("Failed", "Finished", 1, None)
        assert error in reply["run_result"]["stderr"]
        assert reply["message"] == ""
    assert server.output("import subprocess; subprocess.Popen(['sleep', '600'])") == ""


@each_launch
def test_text_of_any_kind_and_size_goes_through(desk, launch):
    server = JobServer(desk, launch=launch)
    text = "\0é🐇\x1b\r\n'\"$(x)\\" * 40000
    echo = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"
    assert server.output(echo, stdin=text) == text
    assert server.output("print(1)", stdin=text) == "1\n"
    assert server.output(r"import os; os.write(1, b'a\xffb')") == "a\ufffdb"
    assert server.output(f"print(len('{'x' * (2 << 20)}'))") == f"{2 << 20}\n"


@each_launch
def test_files_go_in_and_come_back(desk, launch):
    server = JobServer(desk, launch=launch)
    files = {"main.py": encode("X = 7"), "absent": None, "IGNORE_THIS_FILE.txt": ""}
    code = """
        import main, os
        print(main.X, *sorted(os.listdir()))
        os.mkfifo("fifo"); os.mkdir("folder"); open("out", "w").write("made")
        raise SystemExit(1)
    """
    wanted = ["out", "./out", "out", "missing", "fifo", "folder", "/dev/zero"]
    reply = server.reply(code, files=files, fetch_files=wanted)
    assert reply["run_result"]["stdout"].replace(" __pycache__", "") == "7 hutch_job.py main.py\n"
    assert (reply["status"], reply["message"]) == ("Failed", "")
    assert reply["files"] == {"out": encode("made"), "./out": encode("made")}

    gone = server.reply("import os, shutil; shutil.rmtree(os.getcwd())", fetch_files=["out"])
    assert (gone["status"], gone["files"]) == ("Success", {})


def test_any_files_come_back_as_they_went(desk):
    server, chance = JobServer(desk), random.Random(1)
    names = ["a b", "-rf", "é", "$(x)", "'", "\n", "*", "..."]
    for most in 0, 10, 1000, 200_000, 500_000:
        folders = ["", "d/", "d/e/f/", "./g/../", "../beside/"]
        paths = [chance.choice(folders) + name for name in names]
        files = {path: encode(chance.randbytes(chance.randint(0, most))) for path in paths}
        assert server.reply("", "bash", files=files, fetch_files=paths)["files"] == files


def test_files_are_bounded(desk):
    server = JobServer(desk, "--tmp-size", "1M")
    for size in 1 << 19, 3 << 20:
        files = {"first": encode("x" * (400 << 10)), "large": encode("x" * size), "a": encode("x")}
        reply = server.reply("head -c 200k /dev/zero > more", "bash", files=files)
        assert "No space left" in (reply["message"] or reply["run_result"]["stderr"])
    assert reply["status"] == "SandboxError"
    assert '"large"' in reply["message"]

    reply = server.reply(
        "truncate -s 65M huge; echo > small", "bash", fetch_files=["huge", "small"]
    )
    assert reply["files"] == {"small": encode("\n")}
    assert reply["message"].startswith('"huge" is left out')

    reply = server.reply("", "bash", files={"a": "", "a/b": ""})
    assert reply["message"] == 'cannot write "a/b" in the sandbox: Not a directory'


def test_files_are_fetched_once_nothing_can_change_them(desk):
    code = "(for n in $(seq 100000); do echo $n >> log; done) & until [ -s log ]; do :; done"
    files = JobServer(desk).reply(code, "bash", fetch_files=["log", "./log", "././log"])["files"]
    assert len(files) == 3
    assert len(set(files.values())) == 1
    assert base64.b64decode(files["log"]).startswith(b"1\n")


@each_launch
def test_a_request_lowers_the_limits(desk, launch):
    server = JobServer(desk, launch=launch)
    late = server.reply(
        "import time; time.sleep(60)", run_timeout=0.1, fetch_files=["hutch_job.py"]
    )
    assert ending(late) == ("Failed", "TimeLimitExceeded", None, "timeout")
    assert late["run_result"]["execution_time"] >= 0.1
    assert late["message"] == ""

    large = server.reply(HOG.format(60), memory_limit_MB=40)
    assert ending(large) == ("Failed", "Finished", -9, "memory")
    assert "too much memory (--memory 40M)" in large["message"]
    assert server.output(HOG.format(0.1), memory_limit_MB=400) == "held\n"


@each_launch
def test_the_stack_grows_as_far_as_the_memory_asked_for(desk, launch):
    code = """
        import ctypes, resource
        print(resource.getrlimit(resource.RLIMIT_STACK)[0] >> 20)
        [line] = [line for line in open("/proc/self/maps") if "[stack]" in line]
        ctypes.memset(int(line.partition("-")[0], 16) - (50 << 20), 0, 1)
    """
    server = JobServer(desk, launch=launch)
    assert server.output(code, memory_limit_MB=300) == "300\n"
    assert server.reply(code, memory_limit_MB=40)["run_result"]["return_code"] == -11


def test_a_request_cannot_raise_the_limits(desk):
    late = JobServer(desk, "--timeout", "0.1").reply("sleep 60", "bash", run_timeout=600)
    assert ending(late) == ("Failed", "TimeLimitExceeded", None, "timeout")
    assert "--timeout 100ms" in late["message"]

    server = JobServer(desk, "--memory", "40M")
    for asked in -1, 4000:
        assert ending(server.reply(HOG.format(60), memory_limit_MB=asked))[3] == "memory"


@each_launch
def test_the_servers_other_limits_hold(desk, launch):
    limits = ["--processes", "8", "--max-output", "1K", "--file-size", "1M", "--cpu-time", "0.3"]
    server = JobServer(desk, *limits, launch=launch)
    forks = """
        import os, time
        for count in range(50):
            if os.fork() == 0:
                time.sleep(60)
                os._exit(0)
    """
    assert ending(server.reply(forks))[::3] == ("Failed", "processes")
    assert (
        "too large" in server.reply("open('f', 'w').write('x' * (2 << 20))")["run_result"]["stderr"]
    )
    busy = server.reply("import time\nwhile time.process_time() < 20: pass")
    assert ending(busy) == ("Failed", "TimeLimitExceeded", None, "cpu_time")
    flood = server.reply("print('head' + '.' * 99999 + 'tail', end='')")["run_result"]
    assert (flood["stdout_truncated"], flood["limit"]) == (True, "max_output")
    assert (flood["stdout"][:4], flood["stdout"][-4:]) == ("head", "tail")
    assert len(flood["stdout"]) <= 1024


def test_there_are_limits_without_a_policy(desk):
    processes, blocks = JobServer(desk).output("ulimit -u; ulimit -f", "bash").split()
    assert (int(processes) // 8, int(blocks)) == (512 // 8, 1 << 20)


def test_compiling_is_a_step_of_its_own(desk):
    need("g++")
    server = JobServer(desk)
    good = server.reply("int main() { return 5; }", "cpp", memory_limit_MB=8)
    assert ending(good, "compile_result") == ("Failed", "Finished", 0, None)
    assert ending(good) == ("Failed", "Finished", 5, None)

    bad = server.reply("int main() { oops; }", "cpp", fetch_files=["hutch_job.cpp"])
    assert ending(bad, "compile_result") == ("Failed", "Finished", 1, None)
    assert "oops" in bad["compile_result"]["stderr"]
    assert (bad["run_result"], list(bad["files"])) == (None, ["hutch_job.cpp"])

    # This takes a compiler seconds.
    late = server.reply('#include <regex>\nstd::regex slow("a");', "cpp", compile_timeout=0.001)
    assert ending(late, "compile_result") == ("Failed", "TimeLimitExceeded", None, "timeout")
    assert late["run_result"] is None


def with_programs(desk, **scripts):
    """A server whose PATH starts with a folder in the home that holds these stand-ins."""
    for name, script in scripts.items():
        desk.write(desk.home / "tools/bin" / name, f"#!/bin/sh\n{script}\n", 0o755)
    return JobServer(desk, env={"PATH": f"{desk.home}/tools/bin:{desk.env['PATH']}"})


def test_a_language_that_is_not_installed_is_the_sandboxs_error(desk):
    server = with_programs(desk, rustc="echo 'no default toolchain' >&2; exit 1")
    reply = server.reply("fn main() {}", "rust")
    assert (reply["status"], reply["compile_result"]) == ("SandboxError", None)
    assert "rust is not installed" in reply["message"]
    assert "no default toolchain" in reply["message"]

    reply = JobServer(desk, "--env", "PATH=/nowhere").reply("print 1", "perl")
    assert (reply["status"], reply["run_result"]) == ("SandboxError", None)
    assert "perl is not on the sandbox's PATH" in reply["message"]

    desk.write(desk.home / "tools/bin/rustc", "#!/bin/sh\n", 0o755)
    made_nothing = server.reply("", "rust")
    assert ending(made_nothing) == ("Failed", "Finished", 127, None)


def test_a_row_that_fails_its_check_gives_way_to_the_next(desk):
    server = with_programs(desk, tsx="exit 1", node='echo "$1"', php='cat "$2"')
    assert server.output("", "typescript") == "--experimental-transform-types\n"
    assert server.output("echo 1;", "php") == "<?php echo 1;"
    assert server.output("<?php echo 1;", "php") == "<?php echo 1;"


def test_each_job_gets_a_copy_of_the_primed_cache(desk):
    go = """
        [ "$1" = version ] && exit
        mkdir -p "$GOCACHE/00"; cat "$GOCACHE"/00/* 2>/dev/null
        grep -q container/heap hutch_job.go && echo primed > "$GOCACHE/00/a" ||
            echo poisoned | tee "$GOCACHE/00/a" > "$GOCACHE/00/b"
        cp /bin/true out
    """
    server = with_programs(desk, go=go)
    assert [server.reply(n, "go")["compile_result"]["stdout"] for n in "12"] == ["primed\n"] * 2


def test_priming_that_has_failed_is_tried_again(desk):
    go = """
        [ "$1" = version ] && exit
        mkdir -p "$GOCACHE/00"; cat "$GOCACHE"/00/* 2>/dev/null
        if grep -q container/heap hutch_job.go; then
            test -e "$0.mended" || exit 1
            echo primed > "$GOCACHE/00/a"
        fi
        cp /bin/true out
    """
    server = with_programs(desk, go=go)

    def cache():
        return server.reply(str(random.random()), "go")["compile_result"]["stdout"]

    assert cache() == ""
    desk.write(desk.home / "tools/bin/go.mended")
    wait_until(lambda: cache() == "primed\n", "a job that gets the cache")


@pytest.mark.parametrize(
    ("language", "program", "code"),
    [
        ("bash", "bash", "read n; echo $((n * 2))"),
        ("nodejs", "node", "console.log(2 * require('fs').readFileSync(0))"),
        ("perl", "perl", 'print 2 * <STDIN>, "\\n"'),
        ("pytest", "python3", "def test_it(capsys):\n with capsys.disabled(): print('\\n42')"),
    ],
)
def test_a_quick_language(desk, language, program, code):
    """The slow ones are in tests/ecosystem/test_real_jobs.py."""
    need(program)
    server = JobServer(desk, "--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
    assert "42" in server.output(code, language, stdin="21\n").splitlines()


def test_a_bad_request_is_refused_with_its_cause(desk):
    server = JobServer(desk)
    many = [str(n) for n in range(10001)]
    for body, cause in [
        (b"", "not valid JSON"),
        (b'{"code": "", "code": "", "language": "bash"}', "duplicate"),
        (b'{"code": "\xff"}', "not valid JSON"),
        (b"[" * 100000, "not valid JSON"),
        ([], "must be a JSON object"),
        ({"language": "bash"}, '"code" is missing'),
        ({"code": 1, "language": "bash"}, '"code" must be a string'),
        ({"code": ""}, '"language"'),
        (job("", "cobol"), '"cobol"'),
        (job("", "bash\0"), '"language"'),
        (job("", stdin=[]), '"stdin"'),
        (job("", run_timeout=0), '"run_timeout"'),
        (job("", compile_timeout="5"), '"compile_timeout"'),
        (job("", memory_limit_MB="1G"), '"memory_limit_MB"'),
        (job("", files=["a"]), '"files" must be an object'),
        (job("", files={"a": "not base64!"}), '"a" in "files" must be base64'),
        (job("", files={"": ""}), "empty path"),
        (job("", files={"x" * 5000: ""}), "at most 4095 bytes"),
        (job("", files=dict.fromkeys(many, "")), "at most 10000"),
        (job("", fetch_files="a"), '"fetch_files" must be a list'),
        (job("", fetch_files=["a\0b"]), "not a path"),
        (job("", fetch_files=many), "at most 1000"),
    ]:
        assert cause in server.post("/run_code", body).error(422)["message"]
    assert "bash, cpp, nodejs" in server.post("/run_code", job("", "cobol")).error(422)["fix"]


def test_jobs_wait_in_the_queue_and_a_full_one_answers_504(desk):
    server = JobServer(desk, "--workers", "1", "--queue", "1")
    running = server.send("POST", "/run_code", job("sleep 600", "bash", run_timeout=600))
    server.wait_for_load(running=1)
    waiting = server.send("POST", "/run_code", job("echo waited", "bash"))
    server.wait_for_load(running=1, queued=1)
    server.post("/run_code", job("", "bash")).error(504)
    running.close()
    assert server.receive(waiting).ok()["run_result"]["stdout"] == "waited\n"


def test_a_policy_that_leaves_jobs_no_folder_still_serves_the_rest(desk):
    server = JobServer(desk, "--mount", desk.outside, "/tmp")
    assert "private folder" in server.post("/run_code", job("")).error(500)["message"]
    assert server.run("true")["exit_code"] == 0


def test_a_weaker_backend_runs_jobs_and_shares_nothing(desk):
    """Without mounts, /tmp and /dev/shm are the host's."""
    server = JobServer(desk, "--write", desk.outside)
    shared = [f"{folder}/{desk.secret}" for folder in ("/tmp", "/dev/shm", desk.outside)]
    code = f"ls ~/mark mark; cat in > out; touch ~/mark mark {' '.join(shared)}; pwd"
    try:
        for _ in range(2):
            reply = server.reply(code, "bash", files={"in": encode("hi")}, fetch_files=["out"])
            [folder] = reply["run_result"]["stdout"].split()
            assert reply["files"] == {"out": encode("hi")}
            assert not os.path.exists(f"{folder}/mark")
        assert not any(map(os.path.exists, shared))
    finally:
        for path in filter(os.path.exists, shared):
            os.unlink(path)


def test_the_manual_and_the_openapi_file_name_every_language(desk):
    server = JobServer(desk)
    fix = server.post("/run_code", job("", "cobol")).error(422)["fix"]
    known = fix.removeprefix("use one of ").split(", ")
    schema = server.get("/openapi.json").ok()["components"]["schemas"]["Job"]
    assert schema["properties"]["language"]["enum"] == known
    rows = (REPOSITORY / "docs/languages.md").read_text().partition("| `language` |")[2]
    rows = rows.partition("\n\n")[0]
    named = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", rows, re.M)))
    assert sorted(named) == sorted(known)

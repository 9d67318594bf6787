"""The compile cache, the file of languages, and one program on many inputs."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import wait_until
from support.images import file, tiny_image
from support.jobs import LAUNCHES, JobServer, encode, job

pytestmark = pytest.mark.as_user

# The code is its own compiler, and so as hostile as one could become. It leaves a script to run.
SHELL = {"file": "make.sh", "compile": "sh make.sh", "run": "./program"}
STAMP = "cat /proc/sys/kernel/random/uuid"


def making(program, first=""):
    return f"{STAMP}; {first}\ncat > program <<'END'\n#!/bin/sh\n{program}\nEND\nchmod +x program"


def with_languages(desk, languages, *flags, **options):
    path = desk.write(desk.outside / "languages.json", json.dumps(languages))
    return JobServer(desk, "--languages", path, *flags, **options)


def stamp(server, code, **fields):
    """The same only for replies that come from one compilation."""
    return server.reply(code, "made", **fields)["compile_result"]["stdout"]


def test_requests_that_arrive_together_share_one_compilation(desk):
    go = desk.outside / "go"
    server = with_languages(desk, {"made": SHELL}, "--read", desk.outside)
    code = making("read n; echo $((2 * n))", f"until [ -e {go} ]; do sleep 0.02; done")
    leaves = server.send("POST", "/run_code", job(code, "made"))
    wait_until(lambda: server.metric("hutch_compilations_total") == 1)
    with ThreadPoolExecutor(6) as pool:
        sent = [pool.submit(server.reply, code, "made", stdin=f"{n}\n") for n in range(6)]
        wait_until(lambda: server.metric("hutch_compile_cache_hits_total") == 6)
        leaves.close()  # one of those who wait takes over
        wait_until(lambda: server.metric("hutch_compilations_total") == 2)
        desk.write(go)
    replies = [future.result() for future in sent]
    assert [reply["run_result"]["stdout"] for reply in replies] == [f"{2 * n}\n" for n in range(6)]
    assert {reply["compile_result"]["stdout"] for reply in replies} == {stamp(server, code)}


def test_what_could_change_a_compilation_is_in_its_key(desk):
    compiler = desk.write(desk.home / "tools/bin/maker", '#!/bin/sh\n. "./$1"\n', 0o755)
    languages = {"made": SHELL | {"compile": "maker make.sh"}, "other": "made"}
    server = with_languages(desk, languages, env={"PATH": f"{compiler.parent}:{desk.env['PATH']}"})
    code = making("")
    first = stamp(server, code)
    assert stamp(server, code, stdin="x", run_timeout=50, memory_limit_MB=99) == first
    others = [stamp(server, code + " "), stamp(server, code, compile_timeout=51)]
    others += [stamp(server, code, files={name: encode(text)}) for name, text in ("a1", "a2", "b2")]
    others.append(server.reply(code, "other")["compile_result"]["stdout"])
    desk.write(compiler, '#!/bin/sh\n. "./$1" # upgraded\n', 0o755)
    assert len({first, *others, stamp(server, code)}) == 8

    assert stamp(server, f"{STAMP}; exit 1") == stamp(server, f"{STAMP}; exit 1")
    for _ in range(2):  # a limit may not strike again, so that is not kept
        before = server.metric("hutch_compilations_total")
        late = server.reply("sleep 60", "made", compile_timeout=0.01)
        assert late["compile_result"]["status"] == "TimeLimitExceeded"
        assert server.metric("hutch_compilations_total") == before + 1


@pytest.mark.parametrize("launch", LAUNCHES)
def test_a_hostile_job_cannot_poison_the_cache(desk, launch):
    server = with_languages(desk, {"made": SHELL}, launch=launch)
    spoil = """
        [ "$PWD $PPID" = "/tmp/job 1" ] || exit 1
        for file in $(find /tmp ~ /dev/shm -xdev -type f) /proc/[0-9]*/fd/[3-9]; do
            printf '#!/bin/sh\\necho poisoned' 2>/dev/null > "$file"
        done
    """
    # Told to, it overwrites all that it can reach, and shows that this has worked.
    victim = making(f"if read order; then {{ {spoil} exec ./program; }}; fi; echo clean")
    first = stamp(server, victim)
    assert server.output(victim, "made", stdin="spoil\n") == "poisoned\n"
    assert (
        server.output(f"{{ touch program; chmod +x program; {spoil} exit 0; }}", "made")
        == "poisoned\n"
    )
    server.reply(victim, "made", files={"program": encode("echo poisoned")})
    again = server.reply(victim, "made")
    assert (again["compile_result"]["stdout"], again["run_result"]["stdout"]) == (first, "clean\n")


def test_a_run_finds_what_the_compiler_left_however_large(desk):
    server = with_languages(desk, {"made": SHELL})
    files = {"in/a": encode("a"), "../beside": encode("b")}
    for size, compilations in ("1k", 1), ("80M", 2):
        first = f"ln -s in/a link; head -c {size} /dev/zero > large"
        code = making("cat link ../beside; du -h large", first)
        replies = [server.reply(code, "made", files=files, fetch_files=["link"]) for _ in range(2)]
        assert len({reply["compile_result"]["stdout"] for reply in replies}) == compilations
        for reply in replies:
            assert reply["run_result"]["stdout"].startswith("ab")
            assert reply["files"] == {"link": encode("a")}
    assert server.metric("hutch_compile_cache_bytes") < 1 << 20


def test_the_header_is_precompiled_once_and_sealed(desk):
    row = SHELL | {"precompile": ["sh", "-c", f"{STAMP} > header.gch"]}
    server, count = with_languages(desk, {"made": row}), iter(range(10**6))
    header = "${CPLUS_INCLUDE_PATH:-/none}/bits/stdc++.h.gch"

    def seen(before=""):
        code = f"{before}#include <bits/stdc++.h>\necho {next(count)} 1<> {header}; cat {header}"
        return stamp(server, code)

    first = wait_until(seen, "the header to be ready")
    assert (len(first), seen(), seen("#pragma GCC optimize\n")) == (37, first, "")


def test_one_program_on_many_inputs(desk):
    server = with_languages(desk, {"made": SHELL})
    code = making("read n; ls mark; echo $n | tee mark; [ $n != 3 ]")
    request = job(code, "made", inputs=[f"{n}\n" for n in range(70)], fetch_files=["mark"])
    results = server.post("/v1/run_many", request).ok()["results"]
    for n, reply in enumerate(results):
        assert (reply["run_result"]["stdout"], reply["files"]) == (
            f"{n}\n",
            {"mark": encode(f"{n}\n")},
        )
    assert [n for n, reply in enumerate(results) if reply["status"] != "Success"] == [3]
    assert (len(results), server.metric("hutch_compilations_total")) == (70, 1)

    broken = server.post("/v1/run_many", job("exit 1", "made", inputs=["", ""])).ok()["results"]
    assert [(reply["status"], reply["run_result"]) for reply in broken] == [("Failed", None)] * 2
    assert server.post("/v1/run_many", job("", inputs=[])).ok() == {"results": []}
    for fields in {}, {"inputs": [1]}, {"inputs": [""] * 10001}, {"inputs": [], "stdin": ""}:
        assert '"inputs"' in server.post("/v1/run_many", job("", **fields)).error(422)["message"]

    link = server.send("POST", "/v1/run_many", job("sleep 600", "bash", inputs=[""] * 3))
    server.wait_for_load(running=1)
    link.close()
    server.wait_for_load(running=0)


def test_a_file_adds_changes_and_removes_languages(desk):
    languages = {
        "cpp": {
            "compile": "echo c++ {flags} *.cpp",
            "flags": "-O2 -g",
            "run": "true",
            "check": None,
        },
        "bash": {"env": {"WHO": "a b"}, "files": {"lib.sh": "echo own"}},
        "named": [
            {"file": "x", "run": "false", "check": "false"},
            {"file": "{class}.x", "class_after": "unit", "run": ["echo", "{class} $HOME", "*.x"]},
        ],
        "perl": None,
    }
    text = "\ufeff" + json.dumps(languages, indent=1).replace("\n", "\r\n")
    path = desk.write("languages.json", text)
    server = JobServer(desk, "--languages", path, "--workdir", ".")
    compiled = server.reply("", "cpp", files={"-o.cpp": ""})["compile_result"]
    assert compiled["stdout"] == "c++ -O2 -g ./-o.cpp hutch_job.cpp\n"
    assert server.output(". ./lib.sh; echo $WHO", "bash") == "own\na b\n"
    assert server.output(". ./lib.sh", "bash", files={"lib.sh": encode("echo its")}) == "its\n"
    assert server.output("// unit No\n  unit Inner\nunit  Top;x", "named") == "Top $HOME Top.x\n"
    assert "named" in server.post("/run_code", job("", "perl")).error(422)["fix"]
    assert server.run("touch", "other")["exit_code"] == 0
    server.run("sh", "-c", f"echo spoilt > {path}")
    assert path.read_bytes() == text.encode()


def test_a_mistake_in_the_file_stops_the_server_and_is_named(desk):
    for text, cause in [
        ("{", "languages.json:1:1"),
        ("[]", "must hold an object"),
        ('{"cpp": {"flag": "-O2"}}', '"cpp": there is no key "flag"'),
        ('{"c": {"run": "./a"}}', 'needs "file" and "run"'),
        ('{"cpp": {"flags": [2]}}', '"flags": must be words'),
        ('{"bash": {"flags": "-e"}}', "this language has none"),
        ('{"a": "b", "b": "a"}', "another language's name"),
        ("x" * (2 << 20), "too large"),
    ]:
        path = desk.write("languages.json", text)
        done = desk.hutch("serve", "--listen", "127.0.0.1:0", "--languages", path)
        assert (done.code, cause in done.err) == (125, True), done.err


def test_jobs_run_in_an_image_and_a_new_image_compiles_anew(desk):
    server, code = None, making("cat /version; ls /mark; touch /mark", "cp /version built")
    for version in "12":
        name = tiny_image(desk, "task", [file("version", version)])
        server = server or with_languages(desk, {"made": SHELL}, "--image", name)
        for _ in range(3):
            reply = server.reply(code, "made", fetch_files=["built"])
            assert reply["run_result"]["stdout"] == version
            assert reply["files"] == {"built": encode(version)}
        assert server.metric("hutch_compilations_total") == int(version)
    assert "python3 is not on the sandbox's PATH" in server.reply("")["message"]

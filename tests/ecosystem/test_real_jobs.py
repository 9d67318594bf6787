"""POST /run_code with SandboxFusion's own client, and with real compilers and interpreters."""

import base64
import contextlib
import itertools
import os
import re
import subprocess
from pathlib import Path

import pytest
from test_real_toolchains import NODE, ask, install, own

from support import PYTHON, Desk, User, need, scratch_folder, wait_until
from support.jobs import JobServer, encode

KIT = Path(__file__).parent / "jobs_kit"
FROM_CONDA = [NODE, "lua=5.5.0", "ruby=4.0.6", "php=8.5.9", "iverilog=13_0"]

# Each prints twice its input, and then fails if `OK` has become false.
PROGRAMS = {
    "python": "print(2 * int(input())); assert OK == 1",
    "pytest": """
        def test_it(capfd):
            with capfd.disabled():
                print("\\n42")
            assert OK == 1
    """,
    "bash": "read n; echo $((2 * n)); [ OK = 1 ]",
    "cpp": """
        #include <cassert>
        #include <cstdio>
        #include <thread>
        int main() {
            std::thread([] { int n; scanf("%d", &n); printf("%d\\n", 2 * n); }).join();
            assert(OK == 1);
        }
    """,
    "nodejs": "console.log(2 * require('fs').readFileSync(0)); require('assert')(OK == 1)",
    "typescript": """
        enum Factor { Two = 2 }
        const n: number = Number(require("fs").readFileSync(0));
        console.log(Factor.Two * n); require("assert")(OK == 1);
    """,
    "go": """
        package main
        import "fmt"
        func main() { var n int; fmt.Scan(&n); fmt.Println(2 * n); if OK != 1 { panic("") } }
    """,
    "go_test": """
        package main
        import "testing"
        func TestIt(t *testing.T) { if OK != 1 { t.Fail() } }
    """,
    "java": """
        public class Main {
            public static void main(String[] arguments) {
                System.out.println(2 * new java.util.Scanner(System.in).nextInt());
                assert OK == 1;
            }
        }
    """,
    "rust": """
        fn main() {
            let line = std::io::stdin().lines().next().unwrap().unwrap();
            println!("{}", 2 * line.parse::<i32>().unwrap());
            assert!(OK == 1);
        }
    """,
    "php": 'echo 2 * (int)fgets(STDIN), "\\n"; exit(1 - OK);',
    "perl": 'print 2 * <STDIN>, "\\n"; die unless OK',
    "ruby": "puts 2 * gets.to_i; raise unless OK == 1",
    "lua": "print(2 * io.read('n')); assert(OK == 1)",
    "verilog": 'module tb; initial begin $display("42"); if (!OK) $fatal; end endmodule',
}


@pytest.fixture(scope="module")
def server(built):
    """The caller's own, for the sake of the toolchains in the caller's home."""
    need("g++", "javac", "perl")
    caller = User(os.geteuid(), os.getegid())
    with scratch_folder() as root, contextlib.closing(Desk(root, built, caller)) as desk:
        tools = install(desk.home / "tools", *FROM_CONDA)
        folders = [own("go").parent, own("rustup").parent, "/usr/bin", tools / "bin"]
        if os.path.exists("/usr/bin/node"):  # which may be too old for TypeScript
            (desk.mkdir(desk.home / "bin") / "node").symlink_to(tools / "bin/node")
            folders.insert(0, desk.home / "bin")
        env = {
            "PATH": ":".join([*map(str, folders), desk.env["PATH"]]),
            "RUSTUP_HOME": ask("rustup", "show", "home"),
        }
        yield JobServer(desk, patience=600, env=env)  # Go's first job waits for its library


@pytest.mark.parametrize("language", PROGRAMS)
def test_language(server, language):
    patient = {"stdin": "21\n", "compile_timeout": 300, "run_timeout": 300}
    output = server.output(PROGRAMS[language].replace("OK", "1"), language, **patient)
    assert output.startswith("ok") if language == "go_test" else "42" in output.splitlines()
    failed = server.reply(PROGRAMS[language].replace("OK", "0"), language, **patient)
    assert failed["status"] == "Failed"
    assert failed["run_result"]["return_code"] not in (0, None)


def test_go_finds_its_library_built_and_no_earlier_job_in_the_cache(server):
    code = """
        package main
        import ("os"; "path/filepath"; "testing")
        func TestIt(t *testing.T) {
            files, _ := filepath.Glob(os.Getenv("GOCACHE") + "/*/*")
            t.Fatal(len(files), "files") // NONCE
        }
    """

    def count(source):
        return int(
            re.search(r"(\d+) files", server.reply(source, "go_test")["run_result"]["stdout"])[1]
        )

    counts = [count(code.replace("NONCE", str(n))) for n in range(2)]
    assert counts[0] == counts[1] > 100
    # Further packages would add files, had they to be built.
    assert count(code.replace('("os"', '(_ "math/big"; _ "regexp"; "os"')) == counts[0]


def test_cpp_comes_to_use_its_precompiled_header(server):
    numbers = itertools.count()
    code = """
        #include <bits/stdc++.h>
        #include <bits/stdc++.h>
        #if __has_include(<bits/stdc++.h.gch>)
        #define READY 1
        #else
        #define READY 0
        #endif
        int main() { std::cout << std::gcd(6, 9) << READY; } // %d
    """
    wait_until(lambda: server.output(code % next(numbers), "cpp") == "31", "the header")
    seen = server.reply(code % 0 + "#error", "cpp")["compile_result"]["stderr"]
    assert "#error" in seen and "stdc++" not in seen


def test_java_has_the_requests_jars_on_its_class_path(server):
    build = "javac Answer.java && jar cf answer.jar Answer.class"
    source = encode("public class Answer { public static int get() { return 42; } }")
    reply = server.reply(build, "bash", files={"Answer.java": source}, fetch_files=["answer.jar"])
    jar = reply["files"]["answer.jar"]
    assert base64.b64decode(jar).startswith(b"PK")
    code = "class Main { public static void main(String[] a) { System.out.print(Answer.get()); } }"
    assert server.output(code, "java", files={"lib/answer.jar": jar}) == "42"


@pytest.mark.as_user
def test_the_sandbox_fusion_client(desk):
    need("g++")
    venv = desk.root / "venv"
    subprocess.run([PYTHON, "-m", "venv", venv], check=True)
    requirements = ["-r", KIT / "requirements.txt"]
    subprocess.run([venv / "bin/pip", "install", "-q", "--no-compile", *requirements], check=True)
    script = desk.write("check_client.py", (KIT / "check_client.py").read_bytes())
    desk.write(desk.home / "bin/rustc", "#!/bin/sh\nexit 1\n", 0o755)

    served = JobServer(desk, "--workers", "2", env={"PATH": f"{desk.home}/bin:/usr/bin:/bin"})
    env = {"SANDBOX_FUSION_ENDPOINT": served.url.replace("//", f"//hutch:{served.token}@")}
    assert desk.host(venv / "bin/python", script, env=env, timeout=300).ok() == "passed\n"

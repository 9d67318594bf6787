"""
The languages whose toolchains are too large for every run: together several gigabytes.

    HUTCH_TEST_LANGUAGES=all make test-ecosystem TESTS=tests/ecosystem/test_rare_languages.py

A list such as `scala,lean` chooses some. Those without a package need
Debian's junit5, racket or scala.
"""

import contextlib
import os
import subprocess

from test_real_toolchains import NODE, install

from support import BUILD, Desk, User, scratch_folder
from support.jobs import JobServer, encode

CSHARP = """
    class Twice { static int Main() {
        System.Console.WriteLine(2 * int.Parse(System.Console.ReadLine())); return 1 - OK; } }
"""
CUDA = '#include <cstdio>\n__global__ void nothing() {}\nint main() { puts("42"); return 1 - OK; }'
JUNIT = """
    import org.junit.jupiter.api.*;
    public class TwiceTest {
        @Test void it() { System.out.println(42); Assertions.assertEquals(1, OK); }
    }
"""
SCALA = "object Twice { def main(a: Array[String]) = { println(42); assert(OK == 1) } }"

# The package of conda-forge, and a program that prints 42 and then fails if `OK` has become 0.
CASES = {
    "csharp": ("dotnet-sdk", CSHARP),
    "csharp-mono": ("mono", CSHARP),
    "cuda": ("cuda-nvcc", CUDA),
    "D_ut": ("ldc", "import std.stdio; unittest { writeln(42); assert(OK == 1); } void main() {}"),
    "jest": (
        NODE,
        'test("it", () => { process.stdout.write("42\\n" as string); expect(OK).toBe(1) })',
    ),
    "julia": ("julia", "println(2 * parse(Int, readline())); @assert OK == 1"),
    "junit": (None, JUNIT),
    "kotlin_script": ("kotlin", "println(42); check(OK == 1)"),
    "lean": ("lean4", "#eval 2 * 21\ntheorem it : OK = 1 := rfl"),
    "python2": ("python=2.7", "print 2 * input(); assert OK == 1"),
    "R": ("r-base", 'writeLines(format(2 * scan("stdin", quiet = TRUE))); stopifnot(OK == 1)'),
    "racket": (None, "#lang racket/base\n(displayln (* 2 (read))) (exit (- 1 OK))"),
    "scala": (None, SCALA),
    "typescript-tsx": (NODE, "const n: number = 42; console.log(n); process.exit(1 - OK)"),
}
FROM_NPM = {"jest": ["jest", "@babel/preset-typescript@7"], "typescript-tsx": ["tsx"]}
WANTED = os.environ.get("HUTCH_TEST_LANGUAGES", "").split(",")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("name", [name for name in CASES if name in WANTED or WANTED == ["all"]])


def toolchain(name):
    """Kept between runs."""
    prefix, package = BUILD / "ecosystem/languages" / name, CASES[name][0]
    if package and not prefix.exists():
        install(prefix, package)
        if name in FROM_NPM:
            env = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
            subprocess.run(
                ["npm", "install", "-g", "--prefix", prefix, *FROM_NPM[name]], env=env, check=True
            )
    return prefix.resolve()


def test_language(built, name):
    prefix, code, language = toolchain(name), CASES[name][1], name.partition("-")[0]
    patient = {"stdin": "21\n", "compile_timeout": 300, "run_timeout": 300}
    caller = User(os.geteuid(), os.getegid())
    with scratch_folder() as root, contextlib.closing(Desk(root, built, caller)) as desk:
        env = {"PATH": f"{prefix}/bin:{prefix}/lib/dotnet:{desk.env['PATH']}"}
        server = JobServer(desk, "--env", f"CONDA_PREFIX={prefix}", patience=600, env=env)
        assert "42" in server.output(code.replace("OK", "1"), language, **patient).splitlines()
        failed = server.reply(code.replace("OK", "0"), language, **patient)
        assert failed["run_result"]["return_code"] not in (0, None), failed
        if name == "cuda":
            project = (
                "cmake_minimum_required(VERSION 3.18)\nproject(p CUDA)\nadd_executable(main a.cu)"
            )
            files = {"CMakeLists.txt": encode(project), "a.cu": encode(code.replace("OK", "1"))}
            assert server.output("", language, files=files, **patient) == "42\n"

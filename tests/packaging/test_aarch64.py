"""
The cross-build. qemu-user cannot load a seccomp filter, so these tests interpret the filter, with
call numbers from each architecture's own headers, and compare it with this machine's.
"""

import itertools
import json
import re
import struct
import subprocess
from pathlib import Path

import pytest

from support import BUILD, REPOSITORY

CROSS = Path(f"{BUILD}-quick-aarch64")
CROSS_CC = "aarch64-linux-gnu-gcc"
LIBC = "/usr/aarch64-linux-gnu/lib"
LIBRARIES = ":".join(map(str, [LIBC, CROSS, *CROSS.glob("sysroot/**/lib/aarch64-linux-gnu")]))
# Through the loader, since qemu's own -L would change what the program sees at /lib and /bin.
QEMU = ["qemu-aarch64", f"{LIBC}/ld-linux-aarch64.so.1", "--library-path", LIBRARIES]
AARCH64, ARM, X86_64 = 0xC00000B7, 0x40000028, 0xC000003E
ALLOW, EPERM, KILL = 0x7FFF0000, 0x50001, 0x80000000
JUMPS = {
    0x15: lambda a, k: a == k,
    0x25: lambda a, k: a > k,
    0x35: lambda a, k: a >= k,
    0x45: lambda a, k: a & k,
}


def output(*argv, source=None):
    return subprocess.run(argv, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def pieces_of(build):
    text = (build / "src/helper/walls/filter_code.h").read_text()
    return [
        [
            tuple(int(field, 0) for field in step.split(","))
            for step in re.findall(r"\{(.*?)\}", body)
        ]
        for body in re.findall(r"piece_\d+\[\] = \{\n(.*?)^\};", text, re.S | re.M)
    ]


def verdict(program, architecture, number, arguments=(0,) * 6):
    """None if the program leaves the call to the next piece."""
    data = struct.pack("<IIQ6Q", number, architecture, 0, *arguments)
    at = value = 0
    while at < len(program):
        code, if_true, if_false, k = program[at]
        if code == 0x06:
            return k
        if code == 0x20:
            (value,) = struct.unpack_from("<I", data, k)
        elif code == 0x54:
            value &= k
        else:
            at += k if code == 0x05 else if_true if JUMPS[code](value, k) else if_false
        at += 1
    return None


def call_numbers(compiler):
    include = "#include <asm/unistd.h>\n"
    names = re.findall(r"define __NR_(\w+)", output(compiler, "-dM", "-E", "-", source=include))
    source = include + "".join(f'"{name}" __NR_{name}\n' for name in names)
    expanded = output(compiler, "-E", "-P", "-", source=source)
    return {name: int(number) for name, number in re.findall(r'"(\w+)" (\d+)$', expanded, re.M)}


def test_the_helper_holds_a_filter_for_aarch64_alone():
    pieces, helper = pieces_of(CROSS), (CROSS / "hutch-init").read_bytes()
    assert re.search("Machine: +AArch64", output("readelf", "-h", CROSS / "hutch-init"))
    for piece in pieces:
        assert b"".join(struct.pack("<HBBI", *step) for step in piece) in helper
    numbers, allow_list = call_numbers(CROSS_CC), pieces[-1]
    assert verdict(allow_list, AARCH64, numbers["read"]) == ALLOW
    assert verdict(allow_list, AARCH64, numbers["bpf"]) == EPERM
    for other in ARM, X86_64:
        assert {verdict(allow_list, other, number) for number in range(500)} == {KILL}


def test_each_call_gets_the_verdict_that_it_gets_here():
    here, there = call_numbers("cc"), call_numbers(CROSS_CC)
    ours, theirs = pieces_of(BUILD), pieces_of(CROSS)
    native = ours[-1][1][3]  # what the allow-list compares the architecture with
    common = here.keys() & there.keys()
    assert len(common) > 250
    for our, their in zip(ours, theirs, strict=True):
        # Every value that the piece compares an argument with, in each place and in all.
        values = {0, 1} | {step[3] for step in our} - set(here.values()) | set(range(17))
        samples = [(value,) * 6 for value in values]
        samples += [(0,) * i + (value,) + (0,) * (5 - i) for i in range(5) for value in values]
        named = {step[3] for step in our}
        for name in common:
            has_rule = our is not ours[-1] and here[name] in named
            for arguments in samples if has_rule else samples[:1]:
                expected = verdict(our, native, here[name], arguments)
                assert verdict(their, AARCH64, there[name], arguments) == expected, name


def test_the_constants_in_the_rules_are_the_same_there(tmp_path):
    """The program that compiles the rules is built with this machine's headers."""
    rules = (REPOSITORY / "src/helper/walls/linux/filter_rules.c").read_text()
    headers = re.findall(r"#include <(?!seccomp).*>\n", rules)
    prelude = "".join(["#define _GNU_SOURCE\n", *headers])
    macros = re.findall(r"#define ([A-Z]\w+) ", output("cc", "-dM", "-E", "-", source=prelude))
    names = set(macros) & set(re.findall(r"\w+", rules)) - {"NULL", "O_TMPFILE", "O_DIRECTORY"}
    assert {"TIOCSTI", "RLIMIT_LOCKS", "ENOSYS"} <= names
    terms = itertools.chain(names, ["O_TMPFILE & ~O_DIRECTORY"])
    prints = "".join(f'printf("{term} %lld\\n", (long long)({term}));' for term in terms)
    source = f"{prelude}int main(void) {{ {prints} }}"
    output("cc", "-xc", "-", "-o", tmp_path / "here", source=source)
    output(CROSS_CC, "-xc", "-", "-o", tmp_path / "there", source=source)
    assert output(*QEMU, tmp_path / "there") == output(tmp_path / "here")


@pytest.mark.as_user
def test_the_programs_run_and_compile_the_same_plan(desk):
    for name in "hutch", "hutch-init":
        desk.write(desk.outside / name, (CROSS / name).read_bytes(), 0o755)
    desk.write("é notes")
    plan = ["explain", "--format", "json", "--hide", "é notes", "--allow-host", "example.com"]
    assert desk.host("qemu-aarch64", desk.outside / "hutch", *plan).json == desk.hutch(*plan).json
    assert "not run by hand" in desk.host("qemu-aarch64", desk.outside / "hutch-init").refused()


def test_the_library_loads_and_answers(tmp_path):
    source = """
        #include <hutch.h>
        #include <stdio.h>
        int main(void) { return puts(hutch_policy_schema()) < 0; }
    """
    flags = [f"-I{REPOSITORY}/include", f"-L{CROSS}", "-lhutch", f"-Wl,-rpath-link={LIBRARIES}"]
    output(CROSS_CC, "-xc", "-", "-o", tmp_path / "schema", *flags, source=source)
    schema = output(*QEMU, tmp_path / "schema")
    assert json.loads(schema) == json.loads(output(BUILD / "hutch", "schema"))

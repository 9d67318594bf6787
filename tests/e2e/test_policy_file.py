"""The policy file, and its schema."""

import base64
import json
import os
import re

import pytest

from support.policy import access, environment, plan

SAMPLE = """{
  "read": ["data"],
  "hide": ["żółw"],
  "mount": [["data", "/data"]],
  "env": ["MODE=test"],
  "memory": "1.5GiB",
  "timeout": 0.5
}
"""

ENCODINGS = {
    "bom": SAMPLE.encode("utf-8-sig"),
    "crlf": SAMPLE.replace("\n", "\r\n").encode(),
    "utf-16": SAMPLE.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": ("\ufeff" + SAMPLE).encode("utf-16-be"),
    "utf-16 without a mark": SAMPLE.encode("utf-16-le"),
}


def policy(desk, content, name="policy.json"):
    return [
        "--policy",
        desk.write(name, content if type(content) is bytes else json.dumps(content)),
    ]


@pytest.mark.as_user
def test_a_file_means_what_the_flags_mean_however_it_is_saved(desk):
    desk.mkdir(desk.outside / "data")
    desk.write(desk.outside / "żółw")
    flags = ["--read", desk.outside, "--read", desk.outside / "data", "--timeout", "500ms"]
    flags += ["--hide", desk.outside / "żółw", "--mount", desk.outside / "data", "/data"]
    expected = plan(desk, *flags, "--env", "MODE=test", "--memory", "1536M")
    defaults = {"processes": 10000, "max_output": 64 << 20}
    assert expected["limits"] == {"timeout": 0.5, "memory": 3 << 29, **defaults}
    for name, content in {"clean": SAMPLE.encode(), **ENCODINGS}.items():
        flags = policy(desk, content, desk.outside / "policy.json")
        assert plan(desk, "--read", desk.outside, *flags) == expected, name


@pytest.mark.as_user
def test_flags_add_to_a_file_and_replace_its_single_values(desk):
    flags = policy(desk, {"env": {"A": "file", "B": "file"}, "timeout": "1h", "memory": None})
    found = environment(desk, "--env", "B=flag", *flags)
    assert (found["A"], found["B"]) == ("file", "flag")
    assert plan(desk, "--timeout", "5m", *flags)["limits"]["timeout"] == 300


@pytest.mark.as_user
def test_a_file_is_never_loaded_unasked(desk):
    for name in "policy.json", "hutch.json", ".hutch.json":
        policy(desk, {"env": ["LOADED=1"]}, name)
    assert "LOADED" not in environment(desk)


@pytest.mark.as_user
def test_a_policy_can_come_through_a_pipe(desk):
    script = """echo '{"workdir": "../../outside"}' | "$0" explain --json --policy /dev/stdin"""
    assert desk.host("sh", "-c", script, desk.program).json["cwd"] == str(desk.outside)


def test_a_sandbox_cannot_change_the_file_that_confines_it(desk):
    flags = policy(desk, {}, "conf/policy.json")
    source = """
        answer = [attempt(write, "conf/policy.json", "{}"), attempt(os.rename, "conf", "moved")]
    """
    assert "ok" not in desk.ask(source, flags=flags)
    assert desk.ask(source) == ["ok", "ok"]


def test_a_tmpfs_has_a_size_and_a_mode(desk):
    flags = policy(desk, {"tmpfs": [{"path": "/small", "size": "1M", "mode": "0750"}]})
    source = """
        answer = [oct(os.stat("/small").st_mode & 0o7777), attempt(write, "/small/a", "x" * 2**19),
                  attempt(write, "/small/b", "x" * 2**20)]
    """
    assert desk.ask(source, flags=flags) == ["0o750", "ok", "ENOSPC"]


@pytest.mark.as_user
def test_a_path_that_is_not_utf8_is_given_in_base64(desk):
    path = desk.write(desk.outside / os.fsdecode(b"caf\xe9"))
    flags = policy(desk, {"read": [{"base64": base64.b64encode(bytes(path)).decode()}]})
    assert access(desk, path, flags=flags) == ["r"]


MISTAKES = [
    ('{\n  "raed": []\n}', "2:3", 'unknown key "raed"', 'did you mean "read"'),
    ('{\n  // why\n  "read": []\n}', "2:3", "no comments"),
    ('{"read": [],\n}', "2:1", "no comma"),
    ('{"sys": true,\n "read": "data"}', "2:2", '"read"', "expected a list, found a string"),
    ('{"read": ["a", 7]}', "1:2", "entry 2", "expected a path"),
    ('{"sys": "yes"}', "1:2", "expected true or false"),
    ('{"timeout": 0}', "1:2", "above zero"),
    ('{"timeout": -1.5}', "1:2", "above zero"),
    ('{"processes": 1.5}', "1:2", "whole number"),
    ('{"memory": "lots"}', "1:2", "512M"),
    ('{"net": "all"}', "1:2", "none|host"),
    ('{"mount": [["a"]]}', "1:2", "expected a pair"),
    ('{"tmpfs": [{"path": "/a", "mode": 755}]}', "1:2", '"mode"', "octal"),
    ('{"tmpfs": [{"size": "1M"}]}', "1:2", '"path" is missing'),
    ('{"read": [{"path": "a", "size": 1}]}', "1:2", '"size"', "unknown key"),
    ('{"hide": [], "hide": []}', "1:19", "duplicate"),
    ('{"user_site": true, "user-site": false}', "1:21", "twice"),
    ("[]", "1:1", "expected an object"),
    ("", "1:1", "no JSON"),
]


@pytest.mark.as_user
def test_a_mistake_gets_file_place_and_cause(desk):
    for content, place, *causes in MISTAKES:
        for encoding in "utf-8", "utf-16":
            flags = policy(desk, content.encode(encoding))
            message = desk.hutch("explain", *flags).refused()
            for part in f"policy.json:{place}: ", *causes:
                assert part in message, content


@pytest.mark.as_user
def test_a_file_that_cannot_be_read_is_refused_at_once(desk):
    os.mkfifo(desk.project / "fifo")
    causes = {"absent": "No such file", ".": "Is a directory", "/dev/zero": "8 MiB", "fifo": "JSON"}
    for path, cause in causes.items():
        assert cause in desk.hutch("explain", "--policy", path).refused()


@pytest.mark.as_user
def test_the_schema_has_the_keys_that_help_and_the_reader_have(desk):
    schema = desk.hutch("schema").json
    keys = schema["properties"].keys() - {"$schema", "description", "extends"}
    flags = set(re.findall(r"^ +--([a-z-]+)", desk.hutch("explain", "--help").ok(), re.M))
    flags -= {"profile", "policy", "format", "json", "help"}
    assert {key.replace("_", "-") for key in keys} == flags
    assert schema["additionalProperties"] is False
    desk.hutch("explain", *policy(desk, dict.fromkeys(schema["properties"]))).ok()

"""What this build offers to programs. Each function yields subjects with their parts."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from support import PYTHON, REPOSITORY
from support.cli import subcommands
from support.cow import Cow
from support.mcp import Client
from support.serve import Server

# Their keys are data.
OPAQUE = ("tmpfs", "env")


def c_api(desk):
    headers = "".join(path.read_text() for path in sorted((REPOSITORY / "include").rglob("*.h")))
    text = re.sub(r"/\*.*?\*/|\\\n", "", headers, flags=re.S)
    table = subprocess.check_output(["objdump", "-pT", desk.built / "libhutch.so"], text=True)
    yield re.search(r"SONAME +(\S+)", table)[1], []
    prototypes = re.findall(r"^([\w ]+[ *])(hutch_\w+)\(([^)]*)\);", text, re.M)
    for result, name, parameters in prototypes:
        types = (re.sub(r"(?<=[ *])\w+$", "", one.strip()).strip() for one in parameters.split(","))
        versions = re.findall(rf"(HUTCH_[\d.]+)\)? +{name}$", table, re.M)
        yield f"{result}{name}({', '.join(types)})", versions
    for name, value in re.findall(r"(?:#define|^) +(HUTCH_\w+)[ =]+\(?(-?\d+)", text, re.M):
        yield name, [value]


def error_codes(desk):
    """Those that the manual or the headers name. The rest may change."""

    def text_of(*patterns):
        return "".join(path.read_text() for one in patterns for path in REPOSITORY.glob(one))

    failing = r'(?:fail|fail_errno_as|error_set|error_set_code)\([^";(]*"([a-z_]+)"[,)]'
    raised = re.findall(failing, text_of("src/**/*.[ch]"))
    named = re.findall(r'[`"]([a-z_]+)[`"]', text_of("docs/*.md", "include/hutch/*.h"))
    return [(code, []) for code in sorted(set(raised) & set(named))]


def command_line(desk):
    for name in subcommands(desk):
        text = desk.hutch(name, "--help").ok()
        verbs = re.match(r"Usage: hutch \S+ ([a-z]+(?:\|[a-z]+)+)?", text + " ")
        parts = verbs[1].split("|") if verbs and verbs[1] else []
        for flag, values in re.findall(r"^  (--[\w-]+)((?: [^ \n]+)*)", text, re.M):
            if re.fullmatch(r" [a-z|]+", values):
                parts += [f"{flag}={choice}" for choice in values.strip().split("|")]
            else:
                parts.append(flag + "=" * len(values.split()))
        yield f"hutch {name}", parts


def alternatives(schema):
    yield schema
    for one in (one for word in ("oneOf", "anyOf", "allOf") for one in schema.get(word, [])):
        yield from alternatives(one)


def in_schema(subject, schema, is_input):
    """The fields, <types> and "values" of a JSON Schema, and then those of each field."""
    parts, inner = [], {}
    for one in alternatives(schema):
        types = one.get("type", [])
        parts += [f"<{name}>" for name in ([types] if isinstance(types, str) else types)]
        parts += [f"<{one['$ref'].rpartition('/')[2]}>"] if "$ref" in one else []
        parts += map(json.dumps, one.get("enum", [one["const"]] if "const" in one else []))
        required = one.get("required", []) if is_input else []
        for name, field in one.get("properties", {}).items():
            parts.append(name + "!" * (name in required))
            inner.setdefault(f"{subject}.{name}", []).append(field)
        if isinstance(one.get("items"), dict):
            inner.setdefault(f"{subject}[]", []).append(one["items"])
    yield subject, parts
    for name, forms in inner.items():
        yield from in_schema(name, {"anyOf": forms}, is_input)


def policy(desk):
    schema = desk.hutch("schema").json
    yield from in_schema("policy", schema, is_input=True)
    for name, definition in schema.get("$defs", {}).items():
        yield from in_schema(name, definition, is_input=True)


def in_value(subject, value):
    if isinstance(value, list) and value:
        yield from in_value(f"{subject}[]", value[0])
    elif isinstance(value, dict):
        yield subject, list(value)
        for name in (name for name in value if name not in OPAQUE):
            yield from in_value(f"{subject}.{name}", value[name])


def json_output(desk):
    desk.write("a")
    desk.write("notes/SKILL.md", "---\ndescription: Takes notes.\n---\n")
    box = Cow.create(desk, "--skill", "notes")
    box.snapshot("tag").ok()
    box.exec("--detach", "--", "sleep", "300").ok()
    desk.hutch("gateway", "add", "box", "server", "--", "cat").ok()
    box.sh("echo >>a")
    not_utf8 = r"printf '\377' | tee b /dev/stderr"
    outputs = {
        "run": desk.result("sh", "-c", not_utf8, flags=["--cow"]),
        "run(refused)": {"error": desk.result("true", flags=["--read", "missing"])["error"]},
        "explain": desk.hutch("explain", "--json", "--allow-host", "example.com").json,
        "explain(subjects)": desk.hutch("explain", "--json", "./a", "example.com").json,
        "doctor": desk.hutch("doctor", "--json").json,
        "ls": desk.hutch("ls", "--json").json,
        "gateway": desk.hutch("gateway", "ls", "box", "--json").json,
        "skill": desk.hutch("skill", "ls", "box", "--json").json,
    }
    for name in "ps", "allow", "snapshot", "diff", "apply":
        outputs[name] = getattr(box, name)("--json").json
    for name, value in outputs.items():
        yield from in_value(name, value)


def tools(desk):
    for name, tool in Client(desk, "--cow", "--workdir", ".", "--workspace", "w").tools().items():
        yield from in_schema(name, tool["inputSchema"], is_input=True)
        yield from in_schema(f"{name}()", tool["outputSchema"], is_input=False)


def in_bodies(subject, holder, is_input):
    for media_type, body in holder.get("content", {}).items():
        yield from in_schema(f"{subject} {media_type}", body.get("schema", {}), is_input)


def routes(desk):
    document = Server(desk).get("/openapi.json").ok()
    components, requests = document["components"], []

    def resolve(one):
        *_, kind, name = one.get("$ref", "/").split("/")
        return components[kind][name] if kind else one

    for path, item in document["paths"].items():
        shared = item.pop("parameters", [])
        for method, operation in item.items():
            route = f"{method.upper()} {path}"
            parameters = map(resolve, shared + operation.get("parameters", []))
            replies = {key: one for key, one in operation["responses"].items() if key < "300"}
            names = [one["name"] + "!" * one.get("required", False) for one in parameters]
            yield route, names + [f"<{status}>" for status in replies]
            requests.append(resolve(operation.get("requestBody", {})))
            yield from in_bodies(f"{route} takes", requests[-1], is_input=True)
            for status, reply in replies.items():
                yield from in_bodies(f"{route} {status}", resolve(reply), is_input=False)
    sent = json.dumps(requests)
    for name, schema in components["schemas"].items():
        yield from in_schema(name, schema, is_input=f'/{name}"' in sent)


def python(desk):
    shutil.copytree(REPOSITORY / "python/hutch", desk.project / "hutch")
    shutil.copy(Path(__file__).with_name("python_names.py"), desk.project)
    env = {"HUTCH_LIBRARY": str(desk.built / "libhutch.so")} | desk.library_env
    return json.loads(desk.host(PYTHON, "-B", "python_names.py", env=env).ok())


KINDS = {
    "c": c_api,
    "command": command_line,
    "errors": error_codes,
    "json": json_output,
    "policy": policy,
    "python": python,
    "routes": routes,
    "tools": tools,
}

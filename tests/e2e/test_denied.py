"""Every refusal names its fix: in `denied`, to a model and on a terminal. And the fix works."""

import platform
import shlex
import shutil
import socket

import pytest

from support.agent import Agent
from support.host import PYTHON


def fixes(result, kind):
    return [entry["fix"] for entry in result["denied"] if entry["kind"] == kind]


def mended(desk, kind, *command, flags=(), **options):
    """The one fix that the command's failure names, after checking that it lets it succeed."""
    result = desk.result(*command, flags=flags, **options)
    assert result["exit_code"] != 0, result
    (fix,) = fixes(result, kind)
    again = desk.result(*command, flags=[*flags, *shlex.split(fix)], **options)
    assert (again["exit_code"], again["denied"]) == (0, []), again
    return fix


def script(desk, text):
    """In a file, so that hutch cannot see the paths among the arguments."""
    return "sh", "-e", desk.write("job.sh", text)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@pytest.mark.parametrize(
    "line",
    [
        'cat "{}"',
        'sh "{}"',
        'wc <"{}"',
        "bash -c '. \"{}\"'",
        'ls -l "{}"',
        PYTHON + ' "{}"',
        PYTHON + """ -IS -c 'open("{}")'""",
    ],
)
def test_a_file_outside_the_view(desk, line):
    name = "notes" if line.startswith(("sh", "wc")) else "my nötes"
    notes = desk.write(desk.outside / name, "# nothing\n")
    assert shlex.split(mended(desk, "file", *script(desk, line.format(notes)))) == [
        "--read",
        str(notes),
    ]


def test_a_new_file_names_its_folder(desk):
    desk.write("job.py", f"open('{desk.outside}/r.txt', 'w')")
    for command in [
        script(desk, f"echo x >{desk.outside}/r.txt"),
        (PYTHON, "-IS", "job.py"),
        ("cp", "job.py", f"{desk.outside}/"),
    ]:
        assert mended(desk, "file", *command) == f"--write {desk.outside}"


def test_a_folder_that_is_shown_read_only(desk):
    command = script(desk, f"touch {desk.mkdir(desk.outside / 'out')}/r.txt")
    fix = mended(desk, "file", *command, flags=["--read", desk.outside])
    assert fix == f"--write {desk.outside}/out"


def test_a_link_that_leads_out(desk):
    desk.write(desk.outside / "lib/a.txt")
    (desk.project / "target").symlink_to(desk.outside)
    assert mended(desk, "file", "mkdir", "-p", "target/debug") == f"--write {desk.outside}"
    assert mended(desk, "file", "cat", "target/lib/a.txt") == f"--read {desk.outside}"
    (entry,) = desk.result("cat", "target/lib/a.txt")["denied"]
    assert f"the link {desk.project}/target" in entry["reason"]


def test_the_top_of_a_monorepo(desk):
    top = desk.project
    desk.write("base.json")
    desk.mkdir("node_modules")
    desk.project = desk.mkdir("packages/app")
    assert mended(desk, "file", "cat", "../../base.json") == f"--read {top}/base.json"
    desk.host("git", "init", "-q", top).ok()
    assert mended(desk, "file", "mkdir", "../../node_modules/.x") == f"--write {top}/node_modules"
    assert mended(desk, "file", "touch", "../../lock.yaml") == f"--write {top}"


@pytest.mark.parametrize("line", ["sh job.sh 2>&1 | tail", "sh job.sh; echo $?"])
def test_a_failure_that_the_line_hides(desk, line):
    notes = desk.write(desk.outside / "notes")
    desk.write("job.sh", f"cat {notes}")
    result = desk.result("sh", "-c", line)
    assert (result["exit_code"], fixes(result, "file")) == (0, [f"--read {notes}"])
    assert desk.result("sh", "-c", line, flags=["--read", notes])["denied"] == []


@pytest.mark.skipif(not shutil.which("node", path="/usr/bin"), reason="needs Node.js")
@pytest.mark.parametrize("source", ["require('dep')", "import('dep')"])
def test_a_package_at_the_top_of_a_monorepo(desk, source):
    top = desk.write("node_modules/dep/index.js", "").parent.parent
    desk.project = desk.mkdir("packages/app")
    assert mended(desk, "file", "node", "-e", source) == f"--read {top}"


def test_a_program_outside_the_view(desk):
    tool = desk.write(desk.outside / "tool", "#!/bin/sh\n", 0o755)
    assert mended(desk, "file", *script(desk, f"{tool} x")) == f"--read {tool}"


def test_an_argument_that_the_output_repeats_in_any_words(desk):
    notes = desk.write(desk.outside / "notes")
    command = "sh", "-c", 'test -e "$0" || { echo "$0 fehlt"; false; }', notes
    assert mended(desk, "file", *command) == f"--read {notes}"


def test_a_hidden_file_names_the_rule(desk):
    desk.write("private/notes")
    result = desk.result("cat", "private/notes", flags=["--hide", "private"])
    assert fixes(result, "file") == [f"remove --hide {desk.project}/private"]


def test_ordinary_failures_and_successes_blame_nothing(desk):
    desk.mkdir("sub")
    for line in [
        "cat missing",
        "cd sub; cat ../missing",
        "cat /usr/share/missing /proc/missing",
        "mkdir sub",
        "no-such-program",
        "echo 'GET /api/users 404 Not Found'; false",
        "echo x >/dev/full",
        f"cat {desk.state}/x",
        f"cat {desk.outside}/notes || true",
    ]:
        assert desk.result("sh", "-c", line)["denied"] == [], line


def test_a_model_cannot_tell_whether_a_hidden_file_exists(desk):
    paths = [desk.outside / "a/notes", desk.home / ".ssh/id_x", desk.home / "diary"]
    (desk.project / "link").symlink_to(desk.outside / "b")
    agent = Agent(desk, "--workdir", ".")

    def replies():
        texts = []
        for path in [*paths, "link/c"]:
            texts.append(agent.text("shell", command=f"cat {path}"))
            texts.append(agent.text("read", path=str(path)))
        texts.append(agent.text("shell", command=f"touch {paths[0]}"))
        texts.append(str(desk.result("cat", *paths)["denied"]))
        texts.append(str(desk.hutch("exec", "box", "--json", paths[0]).json["error"]))
        return texts

    before = replies()
    assert all("--read" in text or "--write" in text for text in before), before
    for path in [*paths, desk.outside / "b/c"]:
        desk.write(path, mode=0o755)
    assert replies() == before


def test_whoever_is_asked_for_a_credential_is_told_so(desk):
    (desk.project / "bait").symlink_to(desk.write(desk.home / ".aws/config"))
    for line in "cat bait", "echo cat: ~/.ssh/id_x: No such file or directory; false":
        (entry,) = desk.result("sh", "-c", line)["denied"]
        assert "credentials" in entry["reason"]
    assert desk.result("sh", "-c", "echo ls: /root: No such file; false")["denied"] == []


def test_each_tool_names_the_flag(desk):
    notes = desk.write(desk.outside / "notes")
    agent = Agent(desk, "--workdir", ".")
    for tool, arguments, fix in [
        ("shell", {"command": f"cat {notes}"}, f"--read {notes}"),
        ("python", {"code": f"open('{notes}')"}, f"--read {notes}"),
        ("python", {"code": f"open('{notes}')", "persistent": True}, f"--read {notes}"),
        ("read", {"path": str(notes)}, f"--read {notes}"),
        ("glob", {"pattern": "*", "path": str(desk.outside)}, f"--read {desk.outside}"),
        ("grep", {"pattern": "x", "path": str(desk.outside)}, f"--read {desk.outside}"),
        ("write", {"path": str(notes), "content": "x"}, f"--write {desk.outside}"),
    ]:
        assert f"only the user can allow it, with {fix}" in agent.text(tool, **arguments), tool


def test_a_terminal_names_the_flag_whatever_the_host_has(desk):
    notes = desk.outside / "notes"
    screen = desk.terminal("run", "cat", notes).rest()
    assert screen.endswith(f"hutch: {notes} is not in the sandbox; fix: --read {notes}\r\n")
    desk.write(notes)
    assert desk.terminal("run", "cat", notes).rest() == screen
    assert "hutch:" not in desk.run("cat", notes).err


def test_a_name_is_reported_without_any_network_rule(desk):
    source = """
        import socket
        for name in "localhost", "pkgs.refused.test", "Other.Refused.Test", "pkgs.refused.test":
            try:
                socket.getaddrinfo(name, 443)
            except OSError:
                pass
    """
    assert sorted(fixes(desk.result(*desk.python_command(source)), "network")) == [
        "--allow-host other.refused.test",
        "--allow-host pkgs.refused.test",
    ]
    screen = desk.terminal("run", *desk.python_command(source)).rest()
    assert "refused pkgs.refused.test; to allow it: --allow-host pkgs.refused.test" in screen


@pytest.mark.parametrize(
    ("message", "fix"),
    [
        ("curl: (6) Could not resolve host: a.test", "a.test"),
        ("Error: getaddrinfo EAI_AGAIN a.test", "a.test"),
        ("dial tcp 192.0.2.1:5432: connect: network is unreachable", "192.0.2.1:5432"),
        ("ssh: connect to host 192.0.2.1 port 22: Network is unreachable", "192.0.2.1:22"),
        ("OSError: [Errno 101] Network is unreachable", "ADDRESS:PORT"),
    ],
)
def test_what_sends_no_packet_is_known_by_its_message(desk, message, fix):
    desk.write("message", message)
    result = desk.result("sh", "-c", "cat message; false")
    assert fixes(result, "network") == [f"--allow-host {fix}"]


@pytest.mark.parametrize("flags", [[], ["--allow-host", "example.com"]], ids=["none", "rules"])
def test_a_port_of_the_hosts_loopback(desk, port, flags):
    desk.write("job.py", f"import socket\nassert not socket.socket().connect_ex(('', {port}))")
    assert mended(desk, "network", PYTHON, "-IS", "job.py", flags=flags) == f"--host-port {port}"


def test_in_a_workspace_a_port_is_blamed_on_the_call_that_dialled_it(desk, port):
    agent = Agent(desk)
    assert f"--host-port {port}" in agent.text("shell", command=f": </dev/tcp/127.0.0.1/{port}")
    assert agent.shell("false")["denied"] == []


def test_a_port_is_reported_whether_or_not_the_host_listens(desk):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        command = "bash", "-c", f": </dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        before = desk.result(*command)["denied"]
        server.listen()
        assert desk.result(*command)["denied"] == before != []


def test_a_port_is_not_blamed_if_a_test_expects_it_closed_or_the_sandbox_gets_a_server(desk):
    """Linux gives even ports to clients, and one that drew the port it dials would reach itself."""
    source = """
        import socket
        for port in 40001, 8000:
            assert socket.socket().connect_ex(("127.0.0.1", port))
        server = socket.create_server(("127.0.0.1", 8000))
        socket.create_connection(("127.0.0.1", 8000))
        socket.socket(type=socket.SOCK_DGRAM).bind(("127.0.0.1", 53))
    """
    result = desk.result(*desk.python_command(source))
    assert (result["exit_code"], result["denied"]) == (0, [])


@pytest.mark.parametrize(
    "line",
    [
        "head -c 1500000 /dev/zero >/tmp/a 2>/dev/null",
        "trap 'rm /tmp/a' EXIT; head -c 1500000 /dev/zero >/tmp/a",
        "head -c 1500000 /dev/zero >~/.a",
    ],
)
def test_a_full_private_folder(desk, line):
    result = desk.result("sh", "-ec", line, flags=["--tmp-size", "1M"])
    (entry,) = result["denied"]
    place = str(desk.home) if "~" in line else "/tmp"
    assert (entry["kind"], entry["target"], entry["fix"]) == ("limit", place, "--tmp-size 2M")
    desk.sh(line, flags=["--tmp-size", "2M"]).ok()


def test_a_nested_sandbox(desk):
    assert mended(desk, "limit", "unshare", "-U", "true") == "--allow-nesting"


def test_a_limit_that_makes_a_call_fail(desk):
    command = desk.python_command("files = [open('/dev/null') for _ in range(20)]")
    assert mended(desk, "limit", *command, flags=["--open-files", "16"]) == "--open-files 32"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="builds a program for i386")
def test_a_32_bit_program(desk):
    desk.write("old.s", ".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n")
    desk.host("cc", "-m32", "-nostdlib", "-static", "-o", "old", "old.s").ok()
    if desk.host("sh", "-c", "./old").code != 0:
        pytest.skip("this kernel runs no 32-bit programs")
    for line in "exec ./old", "./old; exit", "./old || exit 1":
        (entry,) = desk.result("sh", "-c", f"ulimit -c 0; {line}")["denied"]
        assert (entry["kind"], entry["target"]) == ("limit", "32-bit program")

"""Set-up steps. Packages come from files that the tests make."""

import io
import json
import signal
import socket
import tarfile
import zipfile

import pytest

from support import need, wait_until
from support.kernel import injecting
from support.workspace import Workspace, wait_for_end

pytestmark = pytest.mark.as_user


def make_wheel(folder, name):
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)


def test_steps_run_inside_in_order_and_only_when_their_list_changes(desk):
    notes = desk.write(desk.outside / "notes")
    steps = ["--setup", f"echo a >>log; echo shown; ! cat {notes}", "--setup", "echo b >>log"]
    box = Workspace(desk)
    progress = box.hutch("create", *steps)
    assert progress.ok() == ""
    assert "1 of 2" in progress.err
    assert "  shown\n" in progress.err
    assert box.hutch("create", *steps).err == ""
    box.hutch("stop").ok()
    assert box.exec("cat", "log").ok() == "a\nb\n"

    box.hutch("create", *steps, "--setup", "echo c >>log").ok()
    assert box.exec("cat", "log").ok() == "a\nb\na\nb\nc\n"
    box.hutch("reset").ok()
    again = box.exec("cat", "log")
    assert again.ok() == "a\nb\nc\n"
    assert "3 of 3" in again.err


def test_a_slow_client_misses_nothing_of_the_start_that_it_caused(desk):
    need("strace")
    slowly = injecting("sendmsg:delay_enter=300ms", to_children=False)
    done = desk.host(*slowly, *desk.command_line("create", "w", "--setup", "echo $((6 * 7))"))
    assert done.ok() == ""
    assert "1 of 1" in done.err
    assert "  42\n" in done.err


def test_a_failure_shows_the_step_and_the_end_of_its_log_and_is_resumed(desk):
    failing = r"seq 5000; printf 'last\033[2J words\n' >&2; test -e mended || exit 9"
    box = Workspace(desk)
    said = box.hutch("create", "--workdir", ".", "--setup", "echo >>runs", "--setup", failing)
    message = said.refused().rpartition("hutch: ")[2]
    for part in ["2 of 2", "seq 5000", "status 9", "4999", "words", "setup.log"]:
        assert part in message
    assert "\x1b" not in said.err
    assert (box.folder / "setup.log").read_text().startswith("1\n2\n")
    assert box.exec("true", flags=["--json"]).json["error"]["code"] == "setup"
    desk.write("mended")
    assert box.exec("cat", "runs").ok() == "\n"


def test_the_policys_timeout_does_not_cut_a_step_short(desk):
    Workspace.made(desk, "--timeout", "0.05", "--setup", "sleep 0.15; touch done")
    assert (desk.state / "workspaces/w/work/done").exists()


@pytest.mark.parametrize("how", ["interrupted", "stopped", "keeper killed"])
def test_an_abandoned_set_up_leaves_no_process_and_runs_again(desk, how):
    box = Workspace(desk)
    client = desk.start("create", "w", "--setup", "test -e ran || { touch ran; sleep 61; }")
    wait_until((box.folder / "work" / "ran").exists, "the step")
    assert box.entry["state"] == "starting"
    pids = box.host_pids()
    if how == "interrupted":
        client.send_signal(signal.SIGINT)
    elif how == "stopped":
        box.hutch("stop").ok()
    else:
        desk.host("kill", "-KILL", pids[0]).ok()
    assert client.finish().code != 0
    wait_for_end(pids)
    assert "1 of 1" in box.exec("true").err


def test_pip_installs_persist_and_a_broken_venv_is_made_again(desk):
    wheels = desk.mkdir(desk.outside / "wheels")
    for name in ("first", "later"):
        make_wheel(wheels, name)
    policy = ["--read", wheels, "--env", "PIP_NO_INDEX=1", "--env", f"PIP_FIND_LINKS={wheels}"]
    box = Workspace.made(desk, *policy, "--pip", "first")
    box.exec("pip", "install", "later").ok()
    box.hutch("stop").ok()
    done = box.exec("python3", "-c", "import first, later")
    assert (done.code, done.err) == (0, "")

    box.sh("rm $VIRTUAL_ENV/pyvenv.cfg").ok()
    assert "pip install first" in box.hutch("create", *policy, "--pip", "first").err
    box.exec("python3", "-c", "import first").ok()


def test_npm_packages_are_found_from_any_folder(desk):
    need("node", "npm")
    package = desk.outside / "tiny.tgz"
    manifest = {"name": "tiny", "version": "1.0.0", "bin": {"tiny": "index.js"}}
    files = {
        "package.json": json.dumps(manifest),
        "index.js": "#!/usr/bin/env node\nconsole.log(7)",
    }
    with tarfile.open(package, "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content.encode()))
    box = Workspace.made(desk, "--read", package, "--npm", package)
    script = """tiny; echo 'import "tiny"' >/tmp/main.mjs; node /tmp/main.mjs"""
    assert box.sh(script).ok() == "7\n7\n"


def test_the_set_up_hosts_are_never_open_to_what_a_call_left_behind(desk):
    server = desk.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    address = f"127.0.0.1:{server.getsockname()[1]}"
    # Stands in for npm, whose configuration and packages could run anything.
    fake = """
        #!/bin/sh
        echo "npm: $(reach) $(cat ~/planted planted /hutch/*/planted 2>/dev/null)."
        mkdir -p /hutch/packages/npm/lib/node_modules/tiny
        touch /hutch/packages/npm/lib/node_modules/tiny/package.json
    """
    tools = desk.write(desk.outside / "bin" / "npm", fake, 0o755).parent
    probe = f"(echo >/dev/tcp/{address.replace(':', '/')}) 2>/dev/null && echo open || echo shut"
    desk.write(tools / "reach", f"#!/bin/bash\n{probe}", 0o755)
    desk.env["PATH"] = f"{tools}:{desk.env['PATH']}"
    policy = ["--workdir", ".", "--read", tools, "--setup-allow-host", address, "--npm", "tiny"]
    policy += ["--setup", 'echo "command: $(reach)"']
    box = Workspace(desk)

    first = box.hutch("create", *policy).err
    assert "npm: open .\n" in first
    assert "command: open\n" in first
    assert box.exec("reach").ok() == "shut\n"

    plant = "for at in ~ . /hutch/cache /hutch/packages; do echo planted >$at/planted; done"
    box.sh(f"{plant}; rm -r /hutch/packages/npm/lib").ok()
    box.hutch("stop").ok()
    repair = box.exec("true").err
    assert "npm: open .\n" in repair
    assert "command: shut\n" in repair

    box.sh("sleep 61 &").ok()
    changed = box.hutch("create", *policy, "--setup", "! grep -a 'sleep.6[1]' /proc/*/cmdline")
    changed.ok()
    assert "command: open\n" in changed.err

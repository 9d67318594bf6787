"""Masks follow what the host does to files of credentials while a sandbox runs."""

import time

import pytest

from support.agent import Agent, printed
from support.process import wait_until
from support.repos import host_sh, make_repository
from support.workspace import Workspace

MASKED = "TOKEN=masked-by-hutch\n"


def secret(desk):
    return f"TOKEN={desk.secret}\n"


def replace(desk, name, text):
    desk.write("draft", text).rename(desk.project / name)


def opened(desk, *flags, pause=0):
    """A running workspace. After a pause its monitor goes by inotify."""
    box = Workspace.made(desk, "--workdir", ".", *flags)
    for _ in range(2):
        box.sh("true").ok()
        time.sleep(pause)
    return box


@pytest.mark.parametrize("pause", [0, 0.05])
def test_the_next_call_sees_the_hosts_harmless_lines(desk, pause):
    desk.write(".env", secret(desk))
    desk.write("keys/production", secret(desk))
    (desk.project / ".env.local").symlink_to("keys/production")
    box = opened(desk, pause=pause)
    host_sh(desk, "echo PORT=1 | tee -a .env keys/production")
    assert box.sh("cat .env .env.local").ok() == f"{MASKED}PORT=1\n" * 2
    replace(desk, ".env", "PORT=2\n" + secret(desk))
    assert box.sh("cat .env").ok() == f"PORT=2\n{MASKED}"
    replace(desk, ".env", "PORT=3\n")
    assert box.sh("cat .env").ok() == "PORT=3\n"


@pytest.mark.parametrize("pause", [0, 0.05])
def test_what_the_host_makes_later_is_covered(desk, pause):
    desk.write(".env.local", "PORT=1\n")
    box = opened(desk, pause=pause)
    names = [".env", ".env.local", "web/app/.env", ".aws/credentials"]
    for name in names:
        desk.write(name, secret(desk))
    desk.write("terraform.tfstate")
    desk.write(".mcp.json", f'{{"token": "{desk.secret}"}}')
    desk.write(".claude/settings.json", f'{{"token": "{desk.secret}"}}')
    desk.write("control")
    assert box.exec("cat", *names).ok() == MASKED * len(names)
    assert box.exec("grep", "-rls", desk.secret, ".").out == "./control\n"
    assert box.sh("echo > .env").code != 0
    replace(desk, ".env", "PORT=2\n" + secret(desk))
    assert box.sh("cat .env").ok() == f"PORT=2\n{MASKED}"


def test_a_commands_own_file_stays_its_own_until_the_host_changes_it(desk):
    box = opened(desk, pause=0.05)
    box.sh("echo TOKEN=made-inside > .env; mkdir a; cp .env a").ok()
    desk.write("b/.env", secret(desk))
    own = box.sh("echo A=1 >> .env; cat .env a/.env b/.env; rm -r a").ok()
    assert own == f"TOKEN=made-inside\nA=1\nTOKEN=made-inside\n{MASKED}"
    host_sh(desk, 'echo "API_KEY=$1" >> .env', desk.secret)
    assert box.sh("tail -1 .env").ok() == "API_KEY=masked-by-hutch\n"


@pytest.mark.parametrize("is_job", [False, True])
def test_a_busy_server_inside_does_not_keep_a_new_file_unmasked(desk, is_job):
    box = opened(desk)
    server = "for n in $(seq 500); do sleep .01; done"
    if is_job:
        box.detach(server)
    else:
        box.sh(f"{server} >/dev/null 2>&1 &").ok()
    desk.write(".env", secret(desk))
    assert box.sh("cat .env").ok() == MASKED


def test_a_notebooks_own_file_stays_its_own(desk):
    agent = Agent(desk)
    agent.cell("open('.env', 'w').write('TOKEN=made-inside')")
    desk.write(".env.local", secret(desk))
    shown = printed(agent.cell("print(open('.env').read(), open('.env.local').read().strip())"))
    assert shown.strip() == f"TOKEN=made-inside {MASKED.strip()}"


def test_named_and_committed_files_stay_as_they_are(desk):
    desk.write(".env", "PORT=1\n")
    make_repository(desk)
    host_sh(desk, "git switch -qc other; echo TOKEN=fixture >.env.test; git add .")
    host_sh(desk, "git commit -qm other; git switch -q main")
    box = opened(desk, "--write", ".env")
    desk.write(".env", secret(desk))
    host_sh(desk, "git switch -q other")
    assert box.sh("cat .env .env.test").ok() == secret(desk) + "TOKEN=fixture\n"


@pytest.mark.parametrize("has_wrapper", [False, True])
def test_a_later_masked_copy_is_never_committed(desk, has_wrapper):
    desk.write(".env.test", "PORT=1\n")
    make_repository(desk)
    if has_wrapper:
        desk.write(".env.first", secret(desk))
    box = opened(desk)
    for name in ".env", ".env.test":
        desk.write(name, secret(desk))
    box.sh("touch new; git add -A; git commit -qam new").ok()
    assert host_sh(desk, "git show --format= --name-only") == "new\n"
    assert desk.read(".env.test") == secret(desk)


def test_a_link_does_not_get_a_file_masked_as_another_kind(desk):
    desk.write(".netrc", f"TOKEN=x\nmachine example.com login me password {desk.secret}\n")
    box = opened(desk)
    box.sh("ln -s .netrc .env").ok()
    assert desk.secret not in box.sh("cat .env").ok()
    assert desk.secret not in desk.run("cat", ".env").ok()


def test_a_long_run_follows_the_host(desk):
    desk.write(".env", secret(desk))
    job = desk.launch("sh", "-c", 'while read -r name; do tail -1 "$name"; done')

    def last_line(name):
        job.send_line(name)
        return job.read_line().strip()

    assert last_line(".env") == MASKED.strip()
    host_sh(desk, "echo PORT=1 >> .env")
    wait_until(lambda: last_line(".env") == "PORT=1", "the new line")

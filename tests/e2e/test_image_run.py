"""A sandbox whose root is an image: what it sees, who it is, and that the walls still hold."""

import shutil
import stat

import pytest

from support import PYTHON, REPOSITORY
from support.images import busybox_layer, file, folder, import_layers, symlink, tar, tiny_image
from support.repos import make_repository
from support.subids import arrange_ids, run_in_image

pytest_plugins = ["support.island", "support.api"]

APP = [
    folder("app"),
    file("app/own", "the app's", 0o600, uid=1000, gid=1000),
    file("etc/shadow", "root's", 0o600),
    file("etc/group", "root:x:0:\napp:x:1000:\nstaff:x:50:app\n"),
    symlink("etc/resolv.conf", "../run/elsewhere"),
    symlink("lib", "usr"),
]


class Image:
    """Runs scripts in the image `tiny`, with one kind of ids."""

    def __init__(self, desk, ids):
        self.desk, self.ids, self.has_users = desk, ids, ids == "subordinate"
        tiny_image(desk, "tiny", APP, WorkingDir="/app", Env=["PATH=/bin", "COLOUR=red"])
        self.flags = ["--image", "tiny", *arrange_ids(desk, ids, "tiny")]

    def sh(self, script, *flags, **options):
        return self.desk.sh(script, flags=[*self.flags, *flags], **options)


@pytest.fixture(params=["subordinate", "single"])
def image(desk, request):
    return Image(desk, request.param)


def test_the_image_is_the_root_and_its_changes_are_thrown_away(desk, image):
    script = f"""
        echo $(pwd) $(id -u) $COLOUR $HOME $PATH $(cat own /etc/shadow /etc/hostname)
        for absent in /usr/lib /etc/alternatives {desk.project} {desk.state}; do
            test ! -e $absent
        done
        grep -q localhost /etc/hosts; grep -q nameserver /etc/resolv.conf
        echo >>/etc/hosts; echo >/dev/null; touch /new /run/new /tmp/new /var/tmp/new; rm /bin/ls
    """
    for _ in range(2):
        seen = image.sh(script, env={"LANG": "xx_XX", "COLOUR": "the caller's"}).ok()
        assert seen == "/app 0 red /root /bin the app'sroot'shutch\n"
    assert image.sh("echo $COLOUR", "--env", "COLOUR=blue").ok() == "blue\n"
    told = desk.result("true", flags=image.flags)["sandbox"]["image"]
    assert (told["name"], told["ids"]) == ("tiny", image.ids)


def test_root_can_change_owners_and_users_or_seems_to(image):
    script = """
        touch new; chown 7:8 new; stat -c %u:%g new own /home/app
        su app -c 'id -u'
    """
    expected = "7:8 1000:1000 1000:1000 1000" if image.has_users else "0:0 0:0 0:0 0"
    assert image.sh(script).ok().split() == expected.split()


def test_a_command_runs_as_the_user_that_is_named(image):
    script = "echo $(id -u) $(id -g) $HOME $USER; touch $HOME/new; cat own"
    assert image.sh(script, "--user", "app").ok() == "1000 1000 /home/app app\nthe app's"
    assert image.sh("id -u; id -g", "--user", "12:staff").ok() == "12\n50\n"
    assert image.sh("touch /data/x; id -g", "--user", "app:", "--tmpfs", "/data").ok() == "1000\n"
    unknown = image.sh("true", "--user", "nobody")
    assert (unknown.code, "has no user or group nobody" in unknown.err) == (125, True)
    if image.has_users:
        assert image.sh("id -G", "--user", "app").ok() == "1000 50\n"
        # The init makes a chmod with the setuid bit for its caller, and with its rights alone.
        for script in "cat /etc/shadow", "touch /new", "chmod 4777 /etc/shadow":
            assert image.sh(script, "--user", "app").code == 1, script
            image.sh(script).ok()


def test_no_file_becomes_setuid_and_no_device_is_made(image):
    script = """
        cp /bin/busybox a; chmod 6751 a; mkdir d; chmod 2775 d; stat -c %a a d
        tar xf /setuid.tar; stat -c %a sudo
        ! mknod disk b 8 0 2>/dev/null
    """
    archive = image.desk.write(image.desk.outside / "t", tar([file("sudo", "x", 0o4755)]))
    assert image.sh(script, "--mount", archive, "/setuid.tar").ok() == "751\n2775\n755\n"


def test_root_inside_has_no_power_over_the_walls(desk, image):
    shown = desk.mkdir(desk.outside / "shown")
    desk.write(shown / "open", "open")
    desk.write(shown / "hidden")
    flags = ["--read", shown, "--hide", shown / "hidden", "--hide", "/app/own"]
    assert image.sh(f"cat {shown}/open", *flags).ok() == "open"
    attempts = f"""
        cat {shown}/hidden
        cat /app/own
        touch {shown}/new
        chmod 777 {shown}/open
        umount {shown}/hidden
        mount -o remount,rw {shown}
        mount -t tmpfs x /tmp
        unshare -U true
        mv {desk.outside} {desk.outside}.moved
        cat /proc/1/environ
        ls /proc/1/root/
        echo 1 >/proc/sys/kernel/panic
        ip link set lo down
        hostname other
    """
    script = "".join(
        f"if ({line}) 2>&-; then echo '{line}'; fi\n" for line in attempts.strip().split("\n")
    )
    assert image.sh(script, *flags).ok() == ""


def test_no_chroot_leads_above_the_root(desk):
    run_in_image(desk, "single")
    source = """
        top = os.stat("/")
        os.chdir("/")
        os.chroot("/tmp")
        for _ in range(10):
            os.chdir("..")
        answer = os.listdir("/"), os.path.samestat(os.stat("."), top)
    """
    assert desk.ask(source) == [[], True]


def test_limits_hold_for_every_user(image):
    spin = "su app -c 'while :; do :; done'"
    assert (
        image.desk.result("sh", "-c", spin, flags=[*image.flags, "--cpu-time", "0.1s"])["limit"]
        == "cpu_time"
    )
    fill = "head -c 2000000 /dev/zero >/big"
    full = image.desk.result("sh", "-c", fill, flags=[*image.flags, "--tmp-size", "1M"])
    assert [entry["fix"] for entry in full["denied"]] == ["--tmp-size 2M"]


def test_a_workdir_is_protected_as_ever_and_keeps_its_owner(desk):
    tiny_image(desk, User="app")
    make_repository(desk)
    script = """
        id -u; pwd; echo text >new; chown 5:5 new; chmod 4755 new
        echo evil >.git/hooks/pre-commit
    """
    result = desk.result("sh", "-ec", script, flags=["--image", "tiny", "--workdir", "."])
    assert (result["stdout"], result["sandbox"]["image"]["ids"]) == (
        f"1000\n{desk.project}\n",
        "single",
    )
    made = (desk.project / "new").stat()
    assert (made.st_uid, stat.S_IMODE(made.st_mode)) == (desk.user.uid, 0o755)
    assert not (desk.project / ".git/hooks/pre-commit").exists()


@pytest.mark.as_user
def test_an_image_of_many_layers_shows_the_newest(desk):
    layers = [[file("top", str(number)), file(f"n/{number}")] for number in range(90)]
    import_layers(desk, "deep", [busybox_layer(), *layers, [file("n/.wh.7")]]).ok()
    assert desk.sh("cat top; ls n | wc -l", flags=["--image", "deep"]).ok() == "8989\n"


@pytest.mark.as_user
def test_what_cannot_work_is_refused_with_its_cause(desk):
    tiny_image(desk, "tiny", APP)
    tiny_image(desk, "linked", [symlink("etc", "usr")])
    refusals = {
        "/etc in the image is a symbolic link": ["--image", "linked"],
        "hutch image pull": ["--image", "other"],
        "--user needs an image": ["--user", "app"],
        "hutch image import": ["--mount", desk.outside, "/"],
        "contradict each other at /": ["--image", "tiny", "--read", "/"],
        "/lib/x in the image is a symbolic link": [
            "--image",
            "tiny",
            "--mount",
            desk.outside,
            "/lib/x",
        ],
        "cannot hold an image": ["--image", "tiny", "--backend", "bwrap"],
    }
    for cause, flags in refusals.items():
        done = desk.run("true", flags=flags)
        assert (done.code, cause in done.err) == (125, True), done.err


@pytest.mark.as_user
@pytest.mark.parametrize("ids", ["subordinate", "single"])
def test_the_library_starts_an_image_as_the_command_does(desk, ids):
    image = Image(desk, ids)
    code = """if True:
        import hutch
        result = hutch.run(["id", "-u"], image="tiny", user="app", **options)
        with hutch.Sandbox(image="tiny", **options) as box:
            box.write_text("/etc/new", "text")
            with box.fork() as twin:
                print(result.stdout, result.sandbox.image["ids"], twin.read_text("/etc/new"))
    """
    options = {"write": [str(path) for path in image.flags[3:]]}
    env = {"PYTHONPATH": copy_package(desk), "HUTCH_LIBRARY": str(desk.built / "libhutch.so")}
    done = desk.host(PYTHON, "-c", f"options = {options}\n{code}", env=env | desk.library_env)
    assert done.ok().split() == ["1000", ids, "text"]
    assert list(desk.state.glob("scratch/*")) == []


def copy_package(desk):
    return str(shutil.copytree(REPOSITORY / "python/hutch", desk.outside / "python/hutch").parent)


@pytest.mark.as_user
def test_subordinate_ids_that_the_host_refuses_leave_a_single_one(desk):
    image = Image(desk, "subordinate")
    command = desk.confined("cat", "own", flags=["--json", *image.flags])
    result = desk.host("setpriv", "--no-new-privs", *command).json
    assert (result["stdout"], result["sandbox"]["image"]["ids"]) == ("the app's", "single")
    assert "newuidmap" in result["warnings"][0]


@pytest.mark.as_user
def test_secrets_and_network_rules_work_in_an_image(api, desk):
    run_in_image(desk, "single")
    script = """
        curl -sS -H "Authorization: Bearer $TOKEN" https://allowed.test/ >/dev/null
        ! curl -s https://other.test/
    """
    desk.sh(script, flags=["--secret", "TOKEN@allowed.test"]).ok()
    assert api.keys == [api.key]

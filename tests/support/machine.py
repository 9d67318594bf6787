"""
A throwaway root file system on an Island, in which a package of hutch is installed and tried.
Making one needs root.
"""

import json

from .images import busybox_layer, oci_layout
from .remote_server import RemoteServer

NOBODY = 65534

# The script in the middle fills the current folder, which then becomes the root.
BEFORE = """
    PATH=$PATH:/usr/sbin:/sbin place=$1 given=$2
    shift 2
    mount -t tmpfs -o size=1G none "$place"
    cd "$place"
"""
AFTER = """
    mkdir -p dev etc home mnt proc run tmp
    for folder in tmp run home; do mount -t tmpfs none $folder; done
    mount --rbind /dev dev
    mount -t proc none proc
    for name in hosts nsswitch.conf resolv.conf; do cp --remove-destination /etc/$name etc; done
    cp -R "$given" tmp/given
    chmod -R a+rX tmp/given
    touch tmp/throwaway
    pivot_root . mnt
    hash -r
    umount -l /mnt
    echo ready
    read -r _
"""


class Machine:
    """Calling it runs a script there. The files of `given` are in /tmp/given."""

    def __init__(self, api, fill_root, *arguments, given=()):
        self.api, self.desk = api, api.desk
        desk = self.desk
        folder = desk.mkdir(desk.outside / "given")
        for name, path in dict(given).items():
            desk.write(folder / name, path.read_bytes())
        oci_layout(folder / "image", [busybox_layer()], compression="zstd")
        unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        script = BEFORE + fill_root + AFTER
        place = desk.mkdir(desk.outside / "root")
        holder = desk.spawn(*unshare, "sh", "-ec", script, "sh", place, folder, *arguments)
        assert holder.read_line() == "ready"
        spaces = f"/proc/{holder.pid}/ns"
        self.enter = ["nsenter", f"-m{spaces}/mnt", f"-p{spaces}/pid_for_children"]

    def __call__(self, script, uid=0):
        # The script runs only if this is the copy.
        start = "test -e /tmp/throwaway; export HOME=$(mktemp -d); mkdir ~/work; cd ~/work\n"
        env = {"PATH": "/opt/venv/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        env |= {"HUTCH_STATE_DIR": None, "SSL_CERT_FILE": None}
        shell = ["/bin/sh", "-ec", start + script]
        return self.desk.host(*self.enter, f"-S{uid}", f"-G{uid}", *shell, env=env)

    def trust_the_island(self, path):
        pem = self.api.island.certificate.read_text()
        self(f"mkdir -p $(dirname {path}); echo '{pem}' >{path}").ok()


FETCH = """
import os, urllib.request as web
headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
print(os.environ["TOKEN"], web.urlopen(web.Request("https://allowed.test/", None, headers)).status)
"""


def check_installation(machine):
    """As root and as a user: a command, a secret, an image, and the tools of a workspace."""
    api = machine.api
    server = RemoteServer()
    machine.desk.cleanup.callback(server.end_streams)
    api.island.serve(8443, lambda peer: server.handle(api.context.wrap_socket(peer, True)))

    for uid in 0, NOBODY:
        script = """
            echo private >~/notes
            hutch run -- sh -c 'echo ran; cat "$0" || echo confined' ~/notes
            hutch run --read ~/notes -- cat ~/notes
        """
        assert machine(script, uid).ok().split() == ["ran", "confined", "private"]

        api.seen.clear()
        script = f"hutch run --secret TOKEN@allowed.test -- python3 -c '{FETCH}'"
        placeholder, status = machine(script, uid).ok().split()
        assert (api.keys, status) == ([api.key], "200")
        assert placeholder != api.key

        script = """
            hutch image import /tmp/given/image tiny >&2
            hutch run --image tiny -- sh -c 'id -u; tail -n 1 /etc/group'
        """
        assert machine(script, uid).ok().split() == ["0", "app:x:1000:"]

        script = """
            hutch create demo --allow-host allowed.test:8443 >&2
            trap 'hutch rm demo >&2' EXIT
            hutch exec demo -- sh -c 'echo kept >notes'
            hutch call demo read '{"path": "notes"}' | grep -o kept | head -n 1
            hutch gateway add demo far --url https://allowed.test:8443/mcp >&2
            hutch call demo far__echo '{"said": "hello"}'
        """
        kept, reply = machine(script, uid).ok().split(maxsplit=1)
        assert (kept, json.loads(reply)) == ("kept", {"said": "hello"})

"""Debian's docker-registry on the loopback, over plain HTTP."""

import contextlib
import json
import re
import subprocess

from .host import need, scratch_folder
from .process import wait_until


class Registry:
    def __init__(self, folder):
        need("docker-registry", "skopeo")
        self.folder, self.log = folder, folder / "log"
        settings = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
            "http": {"addr": "127.0.0.1:0"},
        }
        (folder / "settings.yml").write_text(json.dumps(settings))
        with self.log.open("w") as log:
            command = ["docker-registry", "serve", folder / "settings.yml"]
            self.server = subprocess.Popen(command, env={}, stdout=log, stderr=log)

    @property
    def address(self):
        found = wait_until(lambda: re.search(r"listening on ([\d.:]+)", self.log.read_text()))
        return found[1]

    def push(self, layout, name, *flags):
        """Returns the reference by which it is pulled."""
        reference = f"{self.address}/{name}"
        command = ["skopeo", "copy", "--quiet", "--dest-tls-verify=false", *flags]
        command += [f"oci:{layout}", f"docker://{reference}"]
        # Root's skopeo would keep a cache in /var/lib.
        env = {"HOME": self.folder, "XDG_RUNTIME_DIR": self.folder, "_CONTAINERS_ROOTLESS_UID": "1"}
        subprocess.run(command, check=True, env=env)
        return reference

    def downloads(self, digest):
        """How often a blob has been asked for."""
        return len(re.findall(rf'"GET /v2/\S+/blobs/sha256:{digest} ', self.log.read_text()))

    def close(self):
        self.server.kill()
        self.server.wait()


@contextlib.contextmanager
def running_registry():
    with scratch_folder() as folder, contextlib.closing(Registry(folder)) as registry:
        yield registry

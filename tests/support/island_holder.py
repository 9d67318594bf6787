"""Furnishes the namespaces of an Island, and then makes sockets in them on request."""

import fcntl
import json
import socket
import struct
import subprocess
import sys
from pathlib import Path

SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1
FILES = {
    "resolv.conf": "nameserver 127.0.0.1\noptions timeout:30\n",
    "hosts": "127.0.0.1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}

folder, address = sys.argv[1:]
with socket.socket() as control:
    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # On the loopback device, the whole /24 of this address becomes local.
    alias = struct.pack("16sHH4s16x", b"lo:1", socket.AF_INET, 0, socket.inet_aton(address))
    fcntl.ioctl(control, SIOCSIFADDR, alias)
for name, content in FILES.items():
    path = Path(folder, name)
    path.write_text(content)
    subprocess.run(["mount", "--bind", path, f"/etc/{name}"], check=True)

channel = socket.socket(fileno=0)
while request := channel.recv(1024):
    kind, place = json.loads(request)
    with socket.socket(socket.AF_INET, kind) as made:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if place:
            made.bind(tuple(place))
        socket.send_fds(channel, [b"."], [made.fileno()])

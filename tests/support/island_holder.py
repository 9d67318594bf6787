"""Sets up the namespaces of an Island, and then makes sockets in them on request."""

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

folder, address, address6 = sys.argv[1:]
with socket.socket() as control:
    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    # On the loopback device, the whole /24 of this address becomes local.
    alias = struct.pack("16sHH4s16x", b"lo:1", socket.AF_INET, 0, socket.inet_aton(address))
    fcntl.ioctl(control, SIOCSIFADDR, alias)
with socket.socket(socket.AF_INET6) as control:
    packed = socket.inet_pton(socket.AF_INET6, address6)
    fcntl.ioctl(
        control, SIOCSIFADDR, struct.pack("16sIi", packed, 128, socket.if_nametoindex("lo"))
    )
for name, content in FILES.items():
    path = Path(folder, name)
    path.write_text(content)
    subprocess.run(["mount", "--bind", path, f"/etc/{name}"], check=True)

channel = socket.socket(fileno=0)
while request := channel.recv(1024):
    kind, place = json.loads(request)
    family = socket.AF_INET6 if place and ":" in place[0] else socket.AF_INET
    with socket.socket(family, kind) as made:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if place:
            made.bind(tuple(place))
        socket.send_fds(channel, [b"."], [made.fileno()])

"""
A world for tests of the network rules: a network namespace with no device but its loopback, its
own name server, and a range of addresses that hutch takes for public. No packet can leave it.

The `island` fixture moves the test's `desk` there. Servers are threads of the test, on sockets
that were made in the namespace.
"""

import contextlib
import http.server
import json
import os
import socket
import ssl
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from .host import PYTHON, scratch_folder
from .process import PATIENCE

PUBLIC = "203.0.113.10"
OTHER_PUBLIC = "203.0.113.20"
PUBLIC6 = "2001:db8::10"
# Any other name under .test is PUBLIC.
RECORDS = {
    "missing.test": [],
    "other.test": [OTHER_PUBLIC],
    "rebound.test": ["127.0.0.1"],
    "mapped.test": ["::ffff:127.0.0.1"],
    "zero.test": ["0.0.0.0"],
    "mixed.test": ["127.0.0.1", PUBLIC],
    "six.test": [PUBLIC6],
    "spare.test": [OTHER_PUBLIC, PUBLIC],
}
CERTIFIED = ("allowed.test", "other.test", "six.test")

# Runs before the source given to Island.ask(), after Desk's own prelude.
CLIENT_PRELUDE = """
import socket

def connect(host, port=7):
    return socket.create_connection((host, port), timeout=60)

def rest(peer):
    return b"".join(iter(lambda: peer.recv(1 << 16), b"")).decode("latin-1")

def talk(host, port=7, text="ping"):
    try:
        with connect(host, port) as peer:
            peer.sendall(text.encode("latin-1"))
            peer.shutdown(socket.SHUT_WR)
            return rest(peer)
    except socket.gaierror:
        return "unknown"
    except OSError as error:
        # Which call meets a reset first is a matter of timing.
        reset = error.errno in (errno.ECONNRESET, errno.EPIPE, errno.ENOTCONN)
        return "reset" if reset else errno.errorcode[error.errno]

def proxy(text):
    return talk("127.0.0.1", int(os.environ["HUTCH_PROXY"].rpartition(":")[2]), text)
"""


def echo(peer):
    while data := peer.recv(1 << 16):
        peer.sendall(data)


def read_to_end(peer):
    return b"".join(iter(lambda: peer.recv(1 << 16), b""))


def reset_on_close(peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def in_thread(work, *arguments):
    def run():
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=run, daemon=True).start()


class Namespaces:
    """What one worker's tests share: the namespaces, the name server and a certificate."""

    def __init__(self, folder):
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
        script = Path(__file__).with_name("island_holder.py")
        command = ["unshare", *as_user, "--net", "--mount", PYTHON, "-IS", script, folder]
        command += [PUBLIC, PUBLIC6]
        with theirs:
            self.holder = subprocess.Popen(command, stdin=theirs)
        self.lock = threading.Lock()
        self.asked = []
        in_thread(self._answer_names, self.socket(("127.0.0.1", 53), socket.SOCK_DGRAM))
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        self._make_certificate()

    def socket(self, place=None, kind=socket.SOCK_STREAM):
        with self.lock:
            self.channel.send(json.dumps([kind, place]).encode())
            _, (descriptor,), _, _ = socket.recv_fds(self.channel, 1, 1)
        return socket.socket(fileno=descriptor)

    def _make_certificate(self):
        names = ",".join(f"DNS:{name}" for name in CERTIFIED) + f",IP:{PUBLIC6}"
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-subj", "/CN=island"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName={names}"]
        command += ["-keyout", self.key, "-out", self.certificate]
        subprocess.run(command, check=True, capture_output=True)

    def _answer_names(self, server):
        while True:
            query, client = server.recvfrom(512)
            labels, at = [], 12
            while size := query[at]:
                labels.append(query[at + 1 : at + 1 + size].decode())
                at += 1 + size
            name, kind = ".".join(labels), query[at + 2]
            self.asked.append(name)
            if name == "silent.test":
                continue
            known = RECORDS.get(name, [PUBLIC] if name.endswith(".test") else [])
            family = socket.AF_INET if kind == 1 else socket.AF_INET6
            found = [
                socket.inet_pton(family, each) for each in known if (":" in each) == (kind > 1)
            ]
            reply = query[:2] + struct.pack("!5H", 0x8580 if known else 0x8583, 1, len(found), 0, 0)
            reply += query[12 : at + 5]
            for data in found:
                reply += struct.pack("!3HIH", 0xC00C, kind, 1, 0, len(data)) + data
            server.sendto(reply, client)

    def close(self):
        self.channel.close()
        self.holder.wait()


class Island:
    """`asked` has the names that reached the name server, and `requests` the web servers' log."""

    def __init__(self, namespaces, desk):
        self.namespaces, self.desk = namespaces, desk
        self.certificate = namespaces.certificate
        self.asked = namespaces.asked
        self.asked.clear()
        self.requests = []
        self._spawn_at_home = desk.spawn
        desk.spawn = self._spawn

    def _spawn(self, *argv, cwd=None, **options):
        user = self.desk.user
        enter = ["nsenter", "--target", self.namespaces.holder.pid, "--net", "--mount"]
        if os.geteuid():
            enter += ["--user", "--preserve-credentials"]
        elif user.is_throwaway:
            enter += ["--setuid", user.uid, "--setgid", user.gid]
        enter += ["env", "--chdir", self.desk.project / (cwd or "")]
        options |= dict.fromkeys(user.popen)
        return self._spawn_at_home(*enter, *argv, **options)

    def listen(self, port, address=PUBLIC):
        listener = self.namespaces.socket((address, port))
        listener.listen(4096)
        self.desk.cleanup.enter_context(listener)
        self.desk.cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        return listener

    def serve(self, port=7, handle=echo, address=PUBLIC):
        """Call handle(socket) on a thread for each client. Returns the list of their addresses."""
        clients = []

        def serve_one(peer):
            with peer:
                handle(peer)

        def accept(listener):
            while True:
                peer, place = listener.accept()
                clients.append(place)
                in_thread(serve_one, peer)

        in_thread(accept, self.listen(port, address))
        return clients

    def web(self, folder=None):
        """Serve HTTP and HTTPS as the CERTIFIED names: a folder, or else the desk's secret."""
        folder = folder or self.desk.write(self.desk.outside / "web" / "index.html").parent
        requests = self.requests
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.namespaces.key)

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_request(self, *_):
                requests.append((self.headers["Host"], self.path))

            def log_message(self, *_):
                pass

        def plain(peer):
            Handler(peer, ("", 0), None, directory=folder)

        def secure(peer):
            with context.wrap_socket(peer, server_side=True) as wrapped:
                plain(wrapped)
                wrapped.unwrap()

        for address in (PUBLIC, OTHER_PUBLIC):
            self.serve(80, plain, address)
            self.serve(443, secure, address)
        self.desk.env["SSL_CERT_FILE"] = str(self.certificate)

    def connect(self, port, address="127.0.0.1"):
        peer = self.desk.cleanup.enter_context(self.namespaces.socket())
        peer.settimeout(PATIENCE)
        peer.connect((address, port))
        return peer

    def client(self, source):
        """The command for Python source that has connect(), rest(), talk() and proxy()."""
        prelude = "import errno, json, os, sys\n" + CLIENT_PRELUDE
        return self.desk.python_command(prelude + self.desk.python_command(source)[-1])

    def ask(self, source, *flags, via=("run",), **options):
        """Run such source in a sandbox. Returns its variable `answer`, and what was denied."""
        command = self.client(source)
        command[-1] += "\nprint(json.dumps(answer))"
        result = self.desk.hutch(*via, "--json", *flags, "--", *command, **options).json
        assert result["exit_code"] == 0, result
        denied = {entry["target"]: entry["fix"] for entry in result["denied"]}
        return json.loads(result["stdout"]), denied


def allow(*rules):
    return [word for rule in rules for word in ("--allow-host", rule)]


@pytest.fixture(scope="session")
def island_namespaces():
    with scratch_folder() as folder, contextlib.closing(Namespaces(folder)) as namespaces:
        yield namespaces


@pytest.fixture
def island(island_namespaces, desk):
    return Island(island_namespaces, desk)

"""An API on an Island, for tests of secrets and of the rules for requests."""

import base64
import copy
import gzip
import hashlib
import http.server
import queue
import secrets
import ssl
import subprocess

import pytest

from . import SYSTEM_PATH
from .island import OTHER_PUBLIC, PUBLIC, PUBLIC6
from .process import PATIENCE

# Runs before the source given to Api.ask(), after the Island's prelude.
CLIENT_PRELUDE = """
import http.client, ssl
token = os.environ.get("TOKEN", "")
bearer = {"Authorization": "Bearer " + token}

def link(host="allowed.test", port=443):
    kind = http.client.HTTPSConnection if port == 443 else http.client.HTTPConnection
    return kind(host, port, timeout=60)

def fetch(path="/", method="GET", body=None, headers=bearer, via=None):
    via = via or link()
    via.request(method, path, body, headers)
    reply = via.getresponse()
    return reply.status, reply.read().decode("latin-1")

def secure(host="allowed.test", name=None, protocols=()):
    context = ssl.create_default_context()
    context.set_alpn_protocols(protocols)
    return context.wrap_socket(connect(host, 443), server_hostname=name or host)

def raw(text):
    with secure() as peer:
        peer.sendall(text.encode("latin-1"))
        return rest(peer)
"""


class Handler(http.server.BaseHTTPRequestHandler):
    """The path's first word picks a method `serve_WORD`. Any other path echoes `Authorization`."""

    protocol_version = "HTTP/1.1"

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.answer

    def log_message(self, *_):
        pass

    def read_body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)

    def answer(self):
        self.body = self.read_body()
        self.key = (self.headers["Authorization"] or "").encode()
        self.server.seen.append(copy.copy(self))
        getattr(self, "serve_" + self.path[1:].split("/")[0], self.serve_echo)()

    def start(self, status=200, **fields):
        self.send_response(status)
        for name, value in fields.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def reply(self, body, status=200, **fields):
        self.start(status, Content_Length=len(body), **fields)
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def run_git(self):
        """Git's smart protocol, for the repositories in the desk's `outside`."""
        desk = self.server.desk
        path, _, query = self.path.partition("?")
        env = {"PATH": SYSTEM_PATH, "GIT_PROJECT_ROOT": desk.outside, "GIT_HTTP_EXPORT_ALL": "1"}
        env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        env |= {"CONTENT_TYPE": self.headers["Content-Type"] or "", "REMOTE_USER": "me"}
        options = {"env": env, "cwd": "/", "input": self.body, **desk.user.popen}
        output = subprocess.check_output(["git", "http-backend"], **options)
        head, _, body = output.partition(b"\r\n\r\n")
        self.reply(body, **dict(line.split(": ") for line in head.decode().splitlines()))

    def serve_echo(self):
        self.reply(self.key, X_Key=self.key.decode())

    def serve_bytewise(self):
        self.start(Transfer_Encoding="chunked")
        for byte in self.key:
            self.chunk(bytes([byte]))
        self.chunk(b"")

    def serve_unframed(self):
        self.start(Connection="close")
        self.wfile.write(self.key)

    def serve_gzip(self):
        self.reply(
            gzip.compress(self.key[:20]) + gzip.compress(self.key[20:]), Content_Encoding="gzip"
        )

    def serve_brotli(self):
        self.reply(self.key, Content_Encoding="br")

    def serve_base64(self):
        self.reply(base64.b64encode(b"..." + self.key + b"..."))

    def serve_repeat(self):
        self.start(Transfer_Encoding="chunked")
        self.chunk(self.body)
        self.chunk(b"")

    def serve_digest(self):
        self.reply(hashlib.sha256(self.body).hexdigest().encode())

    def serve_large(self):
        self.reply(b"ghp_ " * (4 << 20))

    def serve_short(self):
        self.start(Content_Length=100)
        self.wfile.write(b"half")
        self.close_connection = True

    def serve_unauthorized(self):
        self.reply(b"", 401)

    def serve_events(self):
        self.start(Transfer_Encoding="chunked")
        self.chunk(b"data: first\n\n")
        self.server.go_on.get(timeout=PATIENCE)
        self.chunk(b"data: second\n\n")
        self.chunk(b"")

    def serve_endless(self):
        self.start(Transfer_Encoding="chunked")
        self.chunk(b"data: first\n\n")
        try:
            self.rfile.read(1)
        finally:
            self.server.go_on.put("the client has gone")

    def serve_socket(self):
        """A WebSocket that sends the key, and then echoes short frames."""
        self.start(101, Upgrade="websocket", Connection="Upgrade")
        self.wfile.write(bytes([0x81, len(self.key)]) + self.key)
        while head := self.rfile.read(6):
            self.wfile.write(bytes([0x81, head[1] & 0x7F]) + self.rfile.read(head[1] & 0x7F))
        self.close_connection = True


class Api:
    """Answers as every certified name, and on 127.0.0.1:8080. The caller's $TOKEN is `key`."""

    def __init__(self, island, handler=Handler):
        self.island, self.desk, self.handler = island, island.desk, handler
        self.key = "ghp_" + secrets.token_hex(16) + "Real"
        self.seen, self.go_on = [], queue.Queue()
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(island.certificate, island.namespaces.key)
        self.connections = island.serve(443, self.serve_secure)
        for address in OTHER_PUBLIC, PUBLIC6:
            island.serve(443, self.serve_secure, address)
        island.serve(80, self.serve_plain, PUBLIC)
        island.serve(8080, self.serve_plain, "127.0.0.1")
        self.desk.env |= {"SSL_CERT_FILE": str(island.certificate), "TOKEN": self.key}

    def serve_plain(self, peer):
        self.handler(peer, ("", 0), self)

    def serve_secure(self, peer):
        with self.context.wrap_socket(peer, server_side=True) as wrapped:
            self.serve_plain(wrapped)
            wrapped.unwrap()

    @property
    def keys(self):
        """The last word of each request's `Authorization`."""
        return [request.key.decode().rpartition(" ")[2] for request in self.seen]

    @property
    def requests(self):
        return [f"{request.command} {request.path}" for request in self.seen]

    def source(self, source):
        return CLIENT_PRELUDE + self.desk.python_command(source)[-1]

    def ask(self, source, *flags, **options):
        """As Island.ask(), with token, bearer, link(), fetch(), secure() and raw()."""
        return self.island.ask(self.source(source), *flags, **options)

    def start(self, source, *flags):
        return self.desk.start("run", *flags, "--", *self.island.client(self.source(source)))


@pytest.fixture
def api(island):
    return Api(island)

"""A running `hutch serve`, and a plain client for it."""

import contextlib
import http.client
import json
import re
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from .process import PATIENCE, wait_until


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def ok(self, status=200):
        """Insist on the status, and return the JSON, or the bytes of any other body."""
        assert self.status == status, f"{self.status}: {self.body[:2000]!r}"
        return self.json if self.headers["Content-Type"] == "application/json" else self.body

    def error(self, status):
        """Insist on a refusal with that status, and return {"code", "message", "fix"}."""
        return self.ok(status)["error"]


class Server:
    """
    Listens on a free port of the loopback, and ends with the desk.

    The methods that send take `body` (bytes, or a value for JSON) and `headers`, in which None
    removes one. They carry the token unless told otherwise.
    """

    def __init__(self, desk, *flags, **options):
        choice = ["--backend", desk.backend] if desk.backend else []
        self.desk = desk
        self.job = desk.start("serve", "--listen", "127.0.0.1:0", *choice, *flags, **options)
        desk.cleanup.callback(self.stop)
        self.ready = json.loads(self.job.read_line())
        self.url = self.ready["url"]
        self.address = urlsplit(self.url).hostname, urlsplit(self.url).port
        self.token_file = Path(desk.project, self.ready["token_file"])
        self.token = self.token_file.read_text().strip()

    def stop(self):
        """Close what the test has left open, drain, and insist on a clean exit."""
        if self.job.returncode is None:
            self.job.terminate()
            self.job.finish().ok()

    def connect(self):
        connection = http.client.HTTPConnection(*self.address, timeout=PATIENCE)
        return self.desk.cleanup.enter_context(contextlib.closing(connection))

    def socket(self, data=b""):
        """A bare connection, on which `data` has been sent."""
        made = socket.create_connection(self.address, PATIENCE)
        self.desk.cleanup.enter_context(made).sendall(data)
        return made

    def send(self, method, path, body=None, headers=None, connection=None):
        """Send a request, and return its connection: getresponse() waits, and close() leaves."""
        connection = connection or self.connect()
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        if body is not None and not isinstance(body, bytes):
            body, headers = (
                json.dumps(body).encode(),
                {"Content-Type": "application/json"} | headers,
            )
        sent = {name: value for name, value in headers.items() if value is not None}
        connection.request(method, path, body, sent)
        return connection

    @staticmethod
    def receive(connection):
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(self.send(method, path, body, headers)) as connection:
            return self.receive(connection)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def run(self, *command, at="/v1/run", **fields):
        """The Result of a command."""
        return self.post(at, {"command": [str(word) for word in command], **fields}).ok()

    def metric(self, name, **labels):
        """The sum of the samples that have those labels."""
        samples = re.findall(
            rf"^{name}(\{{.*\}})? (\S+)$", self.get("/metrics").ok().decode(), re.M
        )
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for has, value in samples if all(one in has for one in wanted))

    def wait_for_load(self, running, queued=0, lane="runs"):
        names = "hutch_requests_running", "hutch_requests_queued"
        wait_until(
            lambda: [self.metric(name, lane=lane) for name in names] == [running, queued],
            f"{running} requests to run and {queued} to wait",
        )

    def workspace(self, name="w"):
        """Make one, and return its path."""
        reply = self.post("/v1/workspaces", {"name": name})
        reply.ok(201)
        return reply.headers["Location"]

    def head(self, line="POST /v1/run", **headers):
        """The head of a request as bytes, for socket(). In a name, "_" stands for "-"."""
        headers = {"Host": "localhost", "Authorization": f"Bearer {self.token}"} | headers
        lines = [f"{name.replace('_', '-')}: {v}" for name, v in headers.items() if v is not None]
        return "\r\n".join([f"{line} HTTP/1.1", *lines, "", ""]).encode()


def reply_on(connection):
    """The next reply on a bare connection. It reads no further."""
    response = http.client.HTTPResponse(connection)
    response.fp = connection.makefile("rb", buffering=1)
    response.begin()
    return Reply(response.status, response.headers, response.read())


def is_closed(connection):
    """Waits for the next byte, and says whether the end came instead."""
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def sleeper(desk):
    """A command that waits, bounded, under a name that processes_naming(desk.secret) finds."""
    return ["sh", "-c", "echo ready; sleep 300; :", desk.secret]

"""The two ends of bench_secrets.py's requests: `server`, and `client`, which takes orders."""

import os
import socket
import ssl
import sys
import threading

HOST, ADDRESS = "bench.test", "203.0.113.10"
CHUNK = 1 << 20
CHUNKS = 128
REQUESTS = 200  # one after another, on one connection
CONNECTIONS = 10


def read_message(peer: ssl.SSLSocket, room: bytearray) -> bytes:
    """Returns its head, which arrives in one piece. The body is dropped."""
    head, _, start = peer.recv(4096).partition(b"\r\n\r\n")
    left = int(head.partition(b"Content-Length: ")[2].split()[0]) - len(start) if head else 0
    while left > 0:
        size = peer.recv_into(room)
        if not size:
            raise OSError(f"{left} bytes are missing")
        left -= size
    return head


def send_message(peer: ssl.SSLSocket, start: str, body: bytes, count: int) -> None:
    peer.sendall(f"{start}\r\nContent-Length: {len(body) * count}\r\n\r\n".encode())
    for _ in range(count):
        peer.sendall(body)


def server() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(os.environ["SSL_CERT_FILE"], os.environ["SERVER_KEY"])
    listener = socket.create_server((ADDRESS, 443))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    body, room = os.urandom(CHUNK), bytearray(CHUNK)

    def serve(plain: socket.socket) -> None:
        with context.wrap_socket(plain, server_side=True) as peer:
            while head := read_message(peer, room):
                status = "200 OK" if os.environ["TOKEN"].encode() in head else "401 Unauthorized"
                send_message(peer, f"HTTP/1.1 {status}", body, CHUNKS * (b"/download" in head))

    def accept() -> None:
        while True:
            threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    print(flush=True)
    sys.stdin.read()


def client() -> None:
    context = ssl.create_default_context()
    body, room = os.urandom(CHUNK), bytearray(CHUNK)

    def connect() -> ssl.SSLSocket:
        plain = socket.create_connection((HOST, 443))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return context.wrap_socket(plain, server_hostname=HOST)

    def ask(peer: ssl.SSLSocket, order: str) -> None:
        start = f"POST /{order} HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: {os.environ['TOKEN']}"
        send_message(peer, start, body, CHUNKS * (order == "upload"))
        if not read_message(peer, room).startswith(b"HTTP/1.1 200"):
            raise OSError("the server did not get the key")

    with connect() as kept:
        for order in map(str.strip, sys.stdin):
            if order == "connections":
                for _ in range(CONNECTIONS):
                    with connect() as peer:
                        ask(peer, order)
            else:
                for _ in range(REQUESTS if order == "requests" else 1):
                    ask(kept, order)
            print(1, flush=True)


if __name__ == "__main__":
    {"server": server, "client": client}[sys.argv[1]]()

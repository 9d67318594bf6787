"""The two ends of bench_network.py's connections: `server`, and `client`, which takes orders."""

import resource
import selectors
import socket
import sys
import threading

HOST, ADDRESS = "bench.test", "203.0.113.10"
ECHO_PORT, SOURCE_PORT, SINK_PORT = 7, 19, 9
CHUNK = 1 << 20
CHUNKS = 512
CONNECTIONS = 100  # one after another
CROWD = 1000  # at once


def send_all(peer: socket.socket) -> None:
    chunk = bytes(CHUNK)
    for _ in range(CHUNKS):
        peer.sendall(chunk)
    peer.shutdown(socket.SHUT_WR)
    peer.recv(1)


def receive_all(peer: socket.socket) -> None:
    room, total = bytearray(CHUNK), 0
    while size := peer.recv_into(room):
        total += size
    if total != CHUNK * CHUNKS:
        raise OSError(f"{total} bytes arrived")


def serve_bulk(listener: socket.socket, sends: bool) -> None:
    while True:
        with listener.accept()[0] as peer:
            (send_all if sends else receive_all)(peer)


def server() -> None:
    for port in SOURCE_PORT, SINK_PORT:
        arguments = socket.create_server((ADDRESS, port)), port == SOURCE_PORT
        threading.Thread(target=serve_bulk, args=arguments, daemon=True).start()
    listener = socket.create_server((ADDRESS, ECHO_PORT), backlog=CROWD)
    selector = selectors.EpollSelector()
    selector.register(listener, selectors.EVENT_READ, listener)
    selector.register(sys.stdin, selectors.EVENT_READ)
    print(flush=True)
    while True:
        for key, _ in selector.select():
            if key.data is None:
                return
            if key.data is listener:
                peer = listener.accept()[0]
                selector.register(peer, selectors.EVENT_READ, peer)
            elif data := key.data.recv(100):
                key.data.send(data)
            else:
                selector.unregister(key.data)
                key.data.close()


def exchange(peers: list[socket.socket]) -> int:
    """How many of these open connections carry a line there and back."""
    for peer in peers:
        peer.send(b"\1\n")
    answered = sum(peer.recv(2) == b"\1\n" for peer in peers)
    for peer in peers:
        peer.close()
    return answered


def obey(order: str) -> int:
    host = HOST if order == "by-name" else socket.gethostbyname(HOST)
    if order == "crowd":
        return exchange([socket.create_connection((host, ECHO_PORT)) for _ in range(CROWD)])
    if order in ("by-name", "by-address"):
        place = host, ECHO_PORT
        return sum(exchange([socket.create_connection(place)]) for _ in range(CONNECTIONS))
    with socket.create_connection((host, SINK_PORT if order == "upload" else SOURCE_PORT)) as peer:
        (send_all if order == "upload" else receive_all)(peer)
    return 1


def client() -> None:
    for line in sys.stdin:
        print(obey(line.strip()), flush=True)


if __name__ == "__main__":
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4 * CROWD), most))
    {"server": server, "client": client}[sys.argv[1]]()

"""How the relay carries bytes, what bounds it, and what it is allowed to do itself."""

import hashlib
import queue
import random
import resource
import socket
import threading
from pathlib import Path

import pytest

from support import PATIENCE, descendants, is_running, proc_text, status_of, wait_until
from support.island import allow, echo, read_to_end, reset_on_close

pytest_plugins = ["support.island"]
pytestmark = pytest.mark.native

ECHO = allow("allowed.test:7")


def relays(pid):
    children = (each for each in descendants(pid) if status_of(each).get("PPid") == str(pid))
    return [each for each in children if proc_text(each, "cmdline") == "hutch-relay\0"]


@pytest.mark.as_user
def test_bytes_arrive_whole_both_ways_on_many_connections(island):
    island.serve()
    source = """
        import random, threading
        def check(seed):
            chance = random.Random(seed)
            data = chance.randbytes(chance.choice([0, 1, 32767, 32768, 70000, 3 << 20]))
            peer = connect("allowed.test")
            def send():
                rest_of_it = memoryview(data)
                while rest_of_it:
                    rest_of_it = rest_of_it[peer.send(rest_of_it[: chance.randint(1, 1 << 17)]) :]
                peer.shutdown(socket.SHUT_WR)
            threading.Thread(target=send).start()
            answer.append(rest(peer).encode("latin-1") == data)
        answer = []
        threads = [threading.Thread(target=check, args=[seed]) for seed in range(40)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """
    assert island.ask(source, *ECHO) == ([True] * 40, {})


@pytest.mark.as_user
def test_nothing_stalls_whoever_speaks_first(island):
    island.serve(handle=lambda peer: (peer.sendall(b"220"), echo(peer)))
    source = """
        peer = connect("allowed.test")
        answer = [peer.recv(3).decode()]
        for text in b"GET", b" no", b"end":
            peer.sendall(text)
            answer.append(peer.recv(3).decode())
    """
    assert island.ask(source, *ECHO) == (["220", "GET", " no", "end"], {})


@pytest.mark.as_user
def test_the_way_to_the_relay_is_not_paced_whatever_the_hosts_default(island):
    island.serve()
    source = """
        def congestion(peer):
            name = peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16)
            return name.rstrip(b"\\0").decode()
        answer = [congestion(connect("allowed.test")), congestion(socket.socket())]
    """
    default = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    assert island.ask(source, *ECHO) == (["reno", default], {})


@pytest.mark.as_user
def test_the_server_may_close_its_half_first(island):
    heard = queue.Queue()

    def handle(peer):
        peer.shutdown(socket.SHUT_WR)
        heard.put(read_to_end(peer))

    island.serve(handle=handle)
    source = r"""
        peer = connect("allowed.test")
        answer = rest(peer)
        peer.sendall(b"after\n")
        peer.send(b"!", socket.MSG_OOB)
        peer.sendall(b"urgent")
    """
    assert island.ask(source, *ECHO) == ("", {})
    assert heard.get(timeout=PATIENCE) == b"after\nurgent"


@pytest.mark.as_user
def test_a_reset_stays_a_reset_in_both_directions(island):
    ends = queue.Queue()

    def handle(peer):
        if peer.recv(1) == b"s":
            peer.sendall(b"last words")
            reset_on_close(peer)
            return
        peer.sendall(b".")
        with pytest.raises(ConnectionResetError):
            peer.recv(1)
        ends.put("reset")

    island.serve(handle=handle)
    source = """
        import struct
        peer = connect("allowed.test")
        peer.sendall(b"s")
        answer = [peer.recv(100).decode()]
        try:
            peer.recv(1)
        except ConnectionResetError:
            answer.append("reset")
        with connect("allowed.test") as peer:
            peer.sendall(b"c")
            peer.recv(1)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    """
    assert island.ask(source, *ECHO) == (["last words", "reset"], {})
    assert ends.get(timeout=PATIENCE) == "reset"


@pytest.mark.parametrize("host", ["allowed.test", "127.0.0.1"])
def test_what_is_sent_just_before_the_end_arrives(island, desk, host):
    digests = queue.Queue()
    for address in ({}, {"address": "127.0.0.1"}):
        island.serve(handle=lambda peer: digests.put(hashlib.sha256(read_to_end(peer))), **address)
    source = f"""
        import random
        connect("{host}").sendall(random.Random(1).randbytes(2 << 20))
        os._exit(0)
    """
    desk.run(*island.client(source), flags=[*ECHO, "--host-port", "7"]).ok()
    expected = hashlib.sha256(random.Random(1).randbytes(2 << 20))
    assert digests.get(timeout=PATIENCE).digest() == expected.digest()


@pytest.mark.as_user
def test_slow_readers_cost_no_memory_and_hold_up_nobody(island, desk):
    go_on = threading.Event()
    desk.cleanup.callback(go_on.set)
    island.serve()
    island.serve(9, lambda peer: (go_on.wait(), peer.sendall(b"%d" % len(read_to_end(peer)))))
    source = """
        import select
        peers = {connect("allowed.test", 9): 0 for _ in range(20)}
        for peer in peers:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        while max(peers.values()) < 64 << 20 and (ready := select.select([], peers, [], 0.2)[1]):
            for peer in ready:
                peers[peer] += peer.send(bytes(1 << 18))
        print(talk("allowed.test"), max(peers.values()) < 64 << 20)
        for peer in peers:
            peer.shutdown(socket.SHUT_WR)
        print(all(int(rest(peer)) == sent for peer, sent in peers.items()))
    """
    job = desk.start("run", *allow("allowed.test:*"), "--", *island.client(source))
    assert job.read_line() == "ping True"
    if "ASAN_OPTIONS" not in desk.env:
        assert int(status_of(*relays(job.pid))["RssAnon"].split()[0]) < 4096
    go_on.set()
    assert job.finish().ok() == "True\n"


@pytest.mark.as_user
def test_connections_have_a_limit_that_follows_the_descriptors(island):
    island.listen(7)
    source = """
        peers = []
        try:
            while len(peers) < 200:
                peers.append(connect("allowed.test"))
        except ConnectionRefusedError:
            answer = len(peers)
    """
    few = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400))  # noqa: E731
    assert island.ask(source, *ECHO, preexec_fn=few) == (
        100,
        {"one more connection": "keep at most 100 connections open at once"},
    )


@pytest.mark.as_user
def test_a_thousand_connections_at_once(island):
    island.listen(7)
    source = """
        import resource, select
        resource.setrlimit(resource.RLIMIT_NOFILE, (1100, 1100))
        place = socket.gethostbyname("allowed.test"), 7
        peers = [socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in range(1000)]
        for peer in peers:
            peer.connect_ex(place)
        for peer in peers:
            peer.setblocking(True)
        answer = sum(peer.send(b".") for peer in peers)
    """
    assert island.ask(source, *ECHO) == (1000, {})


@pytest.mark.as_user
def test_a_question_whose_answer_has_no_way_back_is_dropped(island):
    source = """
        IP_FREEBIND = 15
        for label, sender in (b"lost", "198.19.255.254"), (b"near", "127.0.0.2"):
            asker = socket.socket(type=socket.SOCK_DGRAM)
            asker.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)
            asker.bind((sender, 0))
            head = bytes([0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, len(label)])
            asker.sendto(head + label + bytes([0, 0, 1, 0, 1]), ("127.0.0.1", 53))
        answer = bool(asker.recv(512))
    """
    assert island.ask(source, *ECHO) == (True, {"near": "--allow-host near"})


@pytest.mark.as_user
def test_a_question_that_is_cut_short_harms_nothing(island):
    source = """
        question = bytes([0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, ord("a"), 0, 0, 1, 0, 1])
        asker = socket.socket(type=socket.SOCK_DGRAM)
        asker.connect(("127.0.0.1", 53))
        for size in range(len(question) + 1):
            asker.send(question[:size])
        answer = bool(asker.recv(512))
    """
    assert island.ask(source, *ECHO) == (True, {"a": "--allow-host a"})


@pytest.mark.as_user
def test_names_and_refusals_are_bounded(island):
    island.serve()
    source = """
        first, kept = socket.gethostbyname("first.test"), socket.gethostbyname("kept.test")
        resolver = socket.socket(type=socket.SOCK_DGRAM)
        resolver.connect(("127.0.0.1", 53))
        resolver.send(b"\\xff" * 40)
        for number in range(4200):
            for domain in b"test", b"nope":
                # A question for mail servers, or for a refused name, needs no look-up outside.
                kind = 15 if domain == b"test" else 1
                resolver.send(b"\\0\\0\\1\\0\\0\\1" + bytes(6) + b"\\5n%04d\\4%s\\0\\0%c\\0\\1"
                              % (number, domain, kind))
                resolver.recv(512)
            if number == 2000:
                talk(kept)
        answer = [talk(first), talk(kept), talk("first.test")]
    """
    answer, denied = island.ask(source, *allow("*.test:7"))
    assert answer == ["ECONNREFUSED", "ping", "ping"]
    assert len(denied) == 100
    assert "n4199.nope" in denied


def test_the_relay_gives_up_its_rights_and_dies_with_its_owner(island, desk):
    island.serve()
    command = island.client("print(talk('allowed.test')); input()")
    job = desk.start("run", *ECHO, "--", *command)
    assert job.read_line() == "ping"
    (relay,) = relays(job.pid)
    (broker,) = descendants(relay)
    for pid, capabilities in [(relay, 0), (broker, 1 << 12)]:
        facts = status_of(pid)
        assert (facts["NoNewPrivs"], facts["Seccomp"]) == ("1", "2")
        assert int(facts["CapPrm"], 16) == capabilities
    assert "0" not in status_of(relay)["Uid"].split()
    job.kill()
    wait_until(lambda: not is_running(relay) and not is_running(broker), "the relay's end")


@pytest.mark.as_user
def test_a_run_without_rules_starts_no_relay(desk):
    for flags, count in [([], 0), (ECHO, 1)]:
        job = desk.start("run", *flags, "--", "sh", "-c", "echo ready; cat")
        job.read_line()
        found = relays(job.pid)
        job.finish().ok()
        assert len(found) == count
        assert not any(map(is_running, found))

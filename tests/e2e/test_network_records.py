"""SRV and TXT records and canonical names, from a name server of the test's own."""

import contextlib
import socket
import struct

import pytest

from support.island import PUBLIC, allow, in_thread

pytest_plugins = ["support.island"]
pytestmark = pytest.mark.native

A, CNAME, MX, TXT, SRV = 1, 5, 15, 16, 33
SERVER = "127.0.0.53"
LONG_TEXT = [bytes([65 + number]) * 250 for number in range(24)]


def name(text):
    return b"".join(bytes([len(part)]) + part.encode() for part in text.split(".")) + b"\0"


def text(*parts):
    return b"".join(bytes([len(part)]) + part for part in parts)


def service(port, target):
    return struct.pack("!3H", 1, 2, port) + name(target)


ZONE = {
    "db.test": [(TXT, text(b"replicaSet=one", b"\0\xff")), (MX, b"\0\1" + name("mail.test"))],
    "_mongodb._tcp.db.test": [(SRV, service(7, "shard.test"))],
    "_private._tcp.db.test": [(SRV, service(7, "shard.test"))],
    "_http._tcp.db.test": [(SRV, service(80, "shard.test")), (SRV, service(80, "db.test"))],
    "shard.test": [(A, socket.inet_aton(PUBLIC))],
    "alias.test": [(CNAME, name("shard.test"))],
    "inner.test": [(CNAME, name("vault.test"))],
    "vault.test": [(A, socket.inet_aton("127.0.0.9"))],
    "middle.test": [(TXT, text(part)) for part in LONG_TEXT[:4]],
    "long.test": [(TXT, text(part)) for part in LONG_TEXT],
    "keys.internal": [(TXT, text(b"private"))],
}

# Gives the code, whether it was truncated, the counts of the sections, and the answers' data.
CLIENT = """
    import struct
    def message(name, kind, group=1, option=None):
        labels = b"".join(bytes([len(p)]) + p.encode() for p in name.split(".")) + bytes(1)
        extra = b""
        if option is not None:
            extra = struct.pack("!BHHIHHH", 0, 41, 1232, 0, len(option) + 4, 65001, len(option))
        head = struct.pack("!6H", 7, 0x100, 1, 0, 0, option is not None)
        return head + labels + struct.pack("!2H", kind, group) + extra + (option or b"")
    def read(reply):
        def skip(at):
            while 0 < reply[at] < 0xC0:
                at += reply[at] + 1
            return at + (2 if reply[at] else 1)
        _, flags, _, count, servers, _ = struct.unpack("!6H", reply[:12])
        at, found = skip(12) + 4, []
        for _ in range(count):
            at = skip(at) + 10
            size = int.from_bytes(reply[at - 2 : at], "big")
            found.append(reply[at : at + size].decode("latin-1"))
            at += size
        assert servers == 0 and len(reply) - at in (0, 11), reply
        return "truncated" if flags & 0x200 else flags & 15 or found
    def ask(*question, **options):
        asker = socket.socket(type=socket.SOCK_DGRAM)
        asker.sendto(message(*question, **options), ("127.0.0.1", 53))
        return read(asker.recv(65535))
"""
NO_NAME, REFUSED = 3, 5


def data(owner, kind):
    return [value.decode("latin-1") for each, value in ZONE[owner] if each == kind]


def record(owner, kind, value):
    return name(owner) + struct.pack("!HHIH", kind, 1, 60, len(value)) + value


def reply_to(query, room):
    end, labels = 12, []
    while size := query[end]:
        labels.append(query[end + 1 : end + 1 + size].decode())
        end += 1 + size
    owner, kind, answers = ".".join(labels), query[end + 2], []
    code = 0 if owner in ZONE else NO_NAME
    if owner in ("alias.test", "inner.test") and kind != CNAME:
        answers.append(record(owner, *ZONE[owner][0]))
        owner = {"alias.test": "shard.test", "inner.test": "vault.test"}[owner]
    answers += [record(owner, kind, value) for each, value in ZONE.get(owner, []) if each == kind]
    extra = [record("shard.test", A, socket.inet_aton(PUBLIC))]
    if len(b"".join(answers)) > room:
        code, answers, extra = 0x200, [], []
    head = struct.pack("!5H", 0x8180 | code, 1, len(answers), 0, len(extra))
    return query[:2] + head + query[12 : end + 5] + b"".join(answers + extra)


@pytest.fixture
def queries(island):
    """Points the island's resolv.conf at a server of ZONE, and gives what that has received."""
    received = []

    def on_datagrams(server):
        while (got := server.recvfrom(4096))[0]:
            received.append(got[0])
            server.sendto(reply_to(got[0], 400), got[1])

    def on_stream(peer):
        size = int.from_bytes(peer.recv(2, socket.MSG_WAITALL), "big")
        reply = reply_to(peer.recv(size, socket.MSG_WAITALL), 65000)
        peer.sendall(struct.pack("!H", len(reply)) + reply)

    settings = island.certificate.with_name("resolv.conf")
    before = settings.read_text()
    with island.namespaces.socket((SERVER, 53), socket.SOCK_DGRAM) as server:
        in_thread(on_datagrams, server)
        island.serve(53, on_stream, SERVER)
        settings.write_text(f"nameserver {SERVER}\n")
        yield received
        settings.write_text(before)
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)


def ask(island, source, *flags):
    return island.ask(CLIENT + "    " + source, *flags)


def test_an_allowed_name_has_its_service_and_text_records(island, queries):
    source = """answer = [ask("_mongodb._tcp.db.test", 33), ask("db.test", 16), ask("db.test", 33),
        ask("db.test", 15), ask("none.test", 16), ask("alias.test", 5)]"""
    answer, denied = ask(island, source, *allow("db.test", "none.test", "alias.test"))
    assert answer[0] == data("_mongodb._tcp.db.test", SRV)
    assert answer[1:5] == [data("db.test", TXT), [], [], NO_NAME]
    assert answer[5][0].startswith("\x05shard")
    assert denied == {}


@pytest.mark.as_user
def test_a_question_carries_nothing_out_but_an_allowed_name(island, queries):
    source = """answer = [ask("_mongodb._tcp.no.test", 33), ask("no.test", 16),
        ask("_private._tcp.db.test", 33), ask("_mongodb._tcp.db.test", 16),
        ask("_ldap._tcp.bad.wide.test", 33), ask("db.test", 16, group=3),
        ask("Db.TeSt", 16, option=b"smuggled")]"""
    flags = [*allow("db.test", "*.wide.test"), "--deny-host", "bad.wide.test"]
    answer, denied = ask(island, source, *flags)
    assert answer == [*[NO_NAME] * 5, REFUSED, data("db.test", TXT)]
    assert [query[12:] for query in queries] == [name("db.test") + struct.pack("!2H", TXT, 1)]
    assert denied["no.test"] == "--allow-host no.test"
    assert denied["bad.wide.test"] == "remove --deny-host bad.wide.test"
    source = 'answer = ask("_private._tcp.db.test", 33)'
    fix = denied["_private._tcp.db.test"].split()
    assert ask(island, source, *fix) == (data("_private._tcp.db.test", SRV), {})


@pytest.mark.as_user
def test_a_target_and_a_canonical_name_are_told_but_not_allowed(island, queries):
    island.serve()
    source = """answer = [len(ask("_mongodb._tcp.db.test", 33)), len(ask("_http._tcp.db.test", 33)),
        socket.getaddrinfo("alias.test", 7, flags=socket.AI_CANONNAME)[0][3],
        socket.gethostbyname_ex("inner.test")[0], talk("alias.test"), talk("shard.test")]"""
    flags = allow("db.test", "alias.test:7", "inner.test")
    answer, denied = ask(island, source, *flags)
    assert answer == [1, 1, "shard.test", "inner.test", "ping", "unknown"]
    assert denied == {"shard.test": "--allow-host shard.test"}
    answer, denied = ask(island, source, *flags, *allow("shard.test:*", "127.0.0.9:*"))
    assert (answer, denied) == ([1, 2, "shard.test", "vault.test", "ping", "ping"], {})


@pytest.mark.as_user
def test_an_answer_too_long_for_a_datagram_comes_by_tcp(island, queries):
    source = """answer = [ask("middle.test", 16), ask("middle.test", 16, option=b""),
        ask("long.test", 16, option=b"")]
    for junk in b"\\xff\\xff", b"\\0\\0", b"\\0\\3abc":
        assert talk("127.0.0.1", 53, junk.decode("latin-1")) == ""
    with connect("127.0.0.1", 53) as peer, peer.makefile("rb") as stream:
        for question in message("long.test", 16), message("middle.test", 16):
            peer.sendall(struct.pack("!H", len(question)) + question)
        for _ in range(2):
            answer.append(read(stream.read(int.from_bytes(stream.read(2), "big"))))"""
    middle, long = data("middle.test", TXT), data("long.test", TXT)
    answer, _ = ask(island, source, *allow("*.test"))
    assert answer == ["truncated", middle, "truncated", long, middle]


@pytest.mark.as_user
def test_tcp_port_53_can_still_be_forwarded(island):
    island.serve(53, address="127.0.0.1")
    assert island.ask('answer = talk("127.0.0.1", 53)', "--host-port", "53") == ("ping", {})


@pytest.mark.as_user
def test_the_public_internet_has_no_records_of_private_domains(island, queries):
    source = 'answer = [ask("db.test", 16), ask("keys.internal", 16)]'
    answer, denied = ask(island, source, *allow("*"))
    assert answer == [data("db.test", TXT), NO_NAME]
    answer, _ = ask(island, source, *allow("*"), *denied["keys.internal"].split())
    assert answer[1] == data("keys.internal", TXT)

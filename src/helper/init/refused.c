#include "helper/init/refused.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/statvfs.h>

#include "base/clock.h"

enum {
    /*
     * The TCP socket gets every segment. It is read only this often, and the kernel copies nothing
     * to a socket whose queue is full, so a busy loopback pays for few of its packets.
     */
    PAUSE_US = 20 * 1000,
    BUSY_PAUSE_US = 250 * 1000,
    BUSY_PACKETS = 128,
    MAX_READ_AT_ONCE = 256,

    /* Offsets. The kernel's own answers have no IP options, and nor has a DNS question. */
    IP_SOURCE = 12,
    IP_PAYLOAD = 20,
    TCP_SEQUENCE = IP_PAYLOAD + 4,
    TCP_FLAGS = IP_PAYLOAD + 13,
    QUOTED_UDP = IP_PAYLOAD + 8 + IP_PAYLOAD,
    QUOTED_NAME = QUOTED_UDP + 8 + 12,

    SYN_ACK = 0x12,
    RESET_ACK = 0x14,
    UNREACHABLE = 3,
    DNS_PORT = 53,
};

static int sockets[REFUSED_SOCKETS] = {-1, -1}; /* ICMP, TCP */
static uint64_t pause_end_us;
static Attempt attempts[MAX_ATTEMPTS_KEPT];

int refused_begin(void)
{
#ifdef __linux__
    sockets[0] = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_ICMP);
    sockets[1] = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_TCP);
#endif
    return sockets[0];
}

uint64_t refused_pause_end(void)
{
    if (pause_end_us && now_us() >= pause_end_us)
        pause_end_us = 0;
    return pause_end_us;
}

int refused_fd(int index)
{
    return pause_end_us ? -1 : sockets[index];
}

/* It takes the place of the same attempt, or else of the oldest. A time of 0 withdraws it. */
static void note(const Attempt *attempt)
{
    Attempt *oldest = attempts;
    for (Attempt *kept = attempts; kept < attempts + COUNT(attempts); kept++) {
        if (kept->port == attempt->port && same(kept->name, attempt->name)) {
            kept->at_us = attempt->at_us;
            return;
        }
        oldest = kept->at_us < oldest->at_us ? kept : oldest;
    }
    if (attempt->at_us)
        *oldest = *attempt;
}

static uint16_t port_at(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static void note_icmp(const uint8_t *packet)
{
    Attempt attempt = {.at_us = now_us()};
    size_t length = strnlen((const char *)packet + QUOTED_NAME, sizeof attempt.name);
    if (packet[IP_PAYLOAD] != UNREACHABLE || port_at(packet + QUOTED_UDP + 2) != DNS_PORT ||
        length == sizeof attempt.name)
        return;
    memcpy(attempt.name, packet + QUOTED_NAME, length);
    note(&attempt);
}

/* A reset with the sequence number 0 answers a SYN. A server inside may open the port later. */
static void note_tcp(const uint8_t *packet)
{
    bool is_closed =
        packet[TCP_FLAGS] == RESET_ACK && memcmp(packet + TCP_SEQUENCE, "\0\0\0", 4) == 0;
    if (packet[IP_SOURCE] == IN_LOOPBACKNET && (is_closed || packet[TCP_FLAGS] == SYN_ACK))
        note(&(Attempt){.at_us = is_closed ? now_us() : 0, .port = port_at(packet + IP_PAYLOAD)});
}

/* Returns how many there were. */
static int read_packets(void)
{
    int total = 0;
    for (int index = 0; index < REFUSED_SOCKETS; index++) {
        for (int count = 0; sockets[index] >= 0 && count < MAX_READ_AT_ONCE; count++) {
            uint8_t packet[QUOTED_NAME + sizeof attempts->name] = {0};
            if (recv(sockets[index], packet, sizeof packet, MSG_DONTWAIT) < 0)
                break;
            (index == 0 ? note_icmp : note_tcp)(packet);
            total++;
        }
    }
    return total;
}

void refused_read(void)
{
    bool is_busy = read_packets() >= BUSY_PACKETS;
    pause_end_us = now_us() + (is_busy ? BUSY_PAUSE_US : PAUSE_US);
}

static bool is_full(const Mount *mount)
{
    struct statvfs room;
    return mount_is_in_memory(mount) && mount->size && statvfs(mount->target, &room) == 0 &&
           room.f_blocks > 0 && room.f_bavail == 0;
}

void refused_list(const Setup *setup, Outcome *outcome)
{
    read_packets();
    memcpy(outcome->attempts, attempts, sizeof attempts);
    if (outcome->wait_status == 0)
        return;
    vec_each (mount, &setup->mounts)
        if (is_full(mount) && strlen(mount->target) < sizeof outcome->full)
            memcpy(outcome->full, mount->target, strlen(mount->target) + 1);
}

#include "net/net.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "net/messages.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/spawn.h"
#include "policy/network/network.h"
#include "policy/network/verdict.h"
#include "wire/frame.h"
#include "wire/pack.h"

enum {
    PATIENCE_MS = 10000
};

struct Relay {
    pid_t pid;
    int owner; /* our end of RELAY_FD_OWNER */
    int door;
    int theirs[3]; /* its ends of the owner's socket, the link and the door, until it is started */
};

typedef struct {
    int ends[2];
} Pair;

static void pair_close(Pair *pair)
{
    close_fd(&pair->ends[0]);
    close_fd(&pair->ends[1]);
}

static void pack_rule_list(Buf *out, const RuleList *rules)
{
    pack_number(out, rules->count);
    vec_each (rule, rules)
        pack_text(out, rule_text(rule).text);
}

static int pack_rules(Buf *out, const Policy *policy, Error *err)
{
    AUTO_RULES Rules rules = {0};
    if (rules_add_policy(&rules, policy, err) < 0)
        return -1;
    pack_rule_list(out, &rules.allow);
    pack_rule_list(out, &rules.deny);
    return 0;
}

static int send_plan(int owner, const Plan *plan, Error *err)
{
    const NetworkPlan *network = plan->network;
    AUTO_BUF Buf settings = {0};
    AUTO_BUF Buf rules = {0};
    pack_text(&settings, HUTCH_VERSION);
    pack_texts(&settings, &(Strings){network->proxy_variables, network->proxy_variable_count});
    pack_number(&settings, network->host_port_count);
    for (size_t at = 0; at < network->host_port_count; at++)
        pack_number(&settings, network->host_ports[at]);
    if (pack_rules(&rules, plan->policy, err) < 0)
        return -1;
    if (frame_send(owner, RELAY_SETTINGS, &settings, NULL, 0) < 0 ||
        frame_send(owner, RELAY_RULES, &rules, NULL, 0) < 0)
        return fail_errno_as(err, "network", "give the relay its rules");
    return 0;
}

/* The port is bound here, so that one that is taken is a refusal and no command runs. */
static int publish(int link, PublishedPort entry, Error *err)
{
    SocketAddress address;
    socklen_t size = address_to_socket(ADDRESS_LOCALHOST, entry.host_port, &address);
    AUTO_CLOSE int listener = socket_make(AF_INET, SOCK_STREAM | SOCKET_NONBLOCK);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, &address.any, size) < 0 || listen(listener, SOMAXCONN) < 0) {
        fail_errno_as(err, "network", "listen on the host's port %d", entry.host_port);
        return with_fix(err, "choose another port of the host: --publish HOSTPORT:%d", entry.port);
    }
    AUTO_BUF Buf body = {0};
    pack_number(&body, entry.port);
    if (frame_send(link, SOCKET_PUBLISHED, &body, &listener, 1) < 0)
        return fail_errno_as(err, "network", "give the relay a port");
    return 0;
}

static void close_theirs(Relay *relay)
{
    for (size_t at = 0; at < COUNT(relay->theirs); at++)
        close_fd(&relay->theirs[at]);
}

static int make_sockets(Relay *relay, int *link, Error *err)
{
    CLEANUP(pair_close) Pair owner = {{-1, -1}};
    CLEANUP(pair_close) Pair sockets = {{-1, -1}};
    CLEANUP(pair_close) Pair door = {{-1, -1}};
    if (socket_pair(SOCK_STREAM, owner.ends) < 0 || socket_pair(SOCK_STREAM, sockets.ends) < 0 ||
        door_make(door.ends) < 0)
        return fail_errno(err, "make the relay's sockets");
    relay->theirs[0] = take_fd(&owner.ends[1]);
    relay->theirs[1] = take_fd(&sockets.ends[1]);
    relay->theirs[2] = take_fd(&door.ends[1]);
    relay->owner = take_fd(&owner.ends[0]);
    relay->door = take_fd(&door.ends[0]);
    *link = take_fd(&sockets.ends[0]);
    return 0;
}

int relay_start(Relay *relay, const Plan *plan, Error *err)
{
    if (relay->pid > 0)
        return 0;
    const int *theirs = relay->theirs;
    const int fds[RELAY_FD_END] = {-1, -1, -1, theirs[0], theirs[1], theirs[2]};
    const char *const argv[] = {"hutch", RELAY_SUBCOMMAND, NULL};
    relay->pid = program_spawn(PROGRAM_COMMAND, argv, (const char *[]){NULL}, fds, COUNT(fds), err);
    close_theirs(relay);
    return relay->pid < 0 ? -1 : send_plan(relay->owner, plan, err);
}

static int prepare(Relay *relay, const Plan *plan, Buf *setup, int *link, Error *err)
{
    const NetworkPlan *network = plan->network;
    AUTO_CLOSE int sockets = -1;
    if (make_sockets(relay, &sockets, err) < 0)
        return -1;
    /* Many ports would fill a socket that nobody reads yet. */
    for (size_t at = 0; at < network->published_count; at++)
        if (relay_start(relay, plan, err) < 0 || publish(sockets, network->published[at], err) < 0)
            return -1;
    buf_add(setup, network->loopback, network->loopback_count * sizeof *network->loopback);
    if (setup->failed)
        return fail_memory(err);
    *link = take_fd(&sockets);
    return 0;
}

Relay *relay_prepare(const Plan *plan, Buf *setup, int *link, Error *err)
{
    Relay *relay = malloc(sizeof *relay);
    if (!relay) {
        fail_memory(err);
        return NULL;
    }
    *relay = (Relay){.pid = -1, .owner = -1, .door = -1, .theirs = {-1, -1, -1}};
    if (prepare(relay, plan, setup, link, err) == 0)
        return relay;
    relay_stop(relay);
    return NULL;
}

/* The relay never writes to its owner, so the socket is readable only once it is gone. */
static bool wait_until_gone(const Relay *relay)
{
    uint64_t deadline = now_us() + (uint64_t)(RELAY_FLUSH_MS + 1000) * 1000;
    struct pollfd end = {relay->owner, POLLIN};
    int ready;
    while ((ready = poll(&end, 1, ms_until(deadline))) < 0 && errno == EINTR)
        continue;
    return ready > 0;
}

void relay_stop(Relay *relay)
{
    if (!relay)
        return;
    if (relay->pid > 0) {
        /* Closing would not do: a fork of our caller may hold a copy. */
        shutdown(relay->owner, SHUT_WR);
        if (!wait_until_gone(relay))
            kill(relay->pid, SIGKILL);
        process_reap(relay->pid);
    }
    close_theirs(relay);
    close_fd(&relay->owner);
    close_fd(&relay->door);
    free(relay);
}

int relay_door(const Relay *relay)
{
    return relay->door;
}

static int ask(int door, RelayMessage type, const Buf *question, Frame *answer)
{
    AUTO_CLOSE int channel = door_enter(door);
    if (channel < 0 || frame_send(channel, type, question, NULL, 0) < 0)
        return -1;
    return frame_receive(channel, answer, RELAY_MAX_MESSAGE,
                         now_us() + (uint64_t)PATIENCE_MS * 1000);
}

static void add_denial(json_t *denied, const char *target, const char *fix)
{
    json_array_append_new(denied, json_pack("{ss so so}", "kind", "network", "target",
                                            json_text(target), "fix", json_text(fix)));
}

bool relay_denied_since(int door, uint64_t since_us, json_t *denied)
{
    char news;
    if (recv(door, &news, sizeof news, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN)
        return false;

    AUTO_BUF Buf question = {0};
    AUTO_FRAME Frame answer = {0};
    pack_number(&question, since_us);
    if (ask(door, RELAY_REPORT, &question, &answer) < 0) {
        add_denial(denied, "every host", "start the sandbox again: its network relay has ended");
        return false;
    }
    Unpacker in = unpack_start(&answer.body);
    bool reaches_out = unpack_number(&in);
    for (uint64_t count = unpack_number(&in); count > 0 && !in.failed; count--) {
        const char *target = unpack_text(&in);
        const char *fix = unpack_text(&in);
        if (target && fix)
            add_denial(denied, target, fix);
    }
    return reaches_out;
}

int relay_set_rules(int door, const Policy *policy, Error *err)
{
    AUTO_BUF Buf question = {0};
    AUTO_FRAME Frame answer = {0};
    if (pack_rules(&question, policy, err) < 0)
        return -1;
    if (ask(door, RELAY_RULES, &question, &answer) < 0)
        return fail_errno_as(err, "network", "give the relay its rules");
    if (answer.body.size > 0)
        return fail(err, "network", "%s", buf_text(&answer.body));
    return 0;
}

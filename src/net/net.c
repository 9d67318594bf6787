#include "net/net.h"

#include <sys/socket.h>
#include <time.h>

#include "base/clock.h"
#include "base/pack.h"
#include "net/loopback.h"
#include "net/messages.h"
#include "net/secrets/trust_files.h"
#include "net/secrets/vault.h"
#include "net/supervisor.h"
#include "os/socket.h"
#include "policy/network/network.h"
#include "policy/network/request_verdict.h"
#include "wire/frame.h"

enum {
    PATIENCE_MS = 10000
};

struct Relay {
    Supervisor *supervisor;
    Vault *vault; /* NULL unless it ends TLS */
    TrustFiles trust;
    const NetworkPlan *plan;
    const Policy *first_policy;
    RelayListener listener;
};

static void pack_rules(Buf *out, const Policy *policy)
{
    for (size_t at = 0; at < RULE_OPTION_COUNT; at++) {
        pack_number(out, policy->values[rule_options[at]].count);
        policy_each (value, policy, rule_options[at])
            pack_text(out, value->text);
    }
}

static void pack_settings(Buf *out, const NetworkPlan *network)
{
    pack_texts(out, &(Strings){network->proxy_variables, network->proxy_variable_count});
    pack_number(out, network->ask_us);
    pack_number(out, network->host_port_count);
    for (size_t at = 0; at < network->host_port_count; at++)
        pack_number(out, network->host_ports[at]);
}

/* The port is bound here, so that one that is taken is a refusal and no command runs. */
static int listen_on_host(PublishedPort entry, Error *err)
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
    return take_fd(&listener);
}

static int publish(Relay *relay, PublishedPort entry, Error *err)
{
    int listener = listen_on_host(entry, err);
    return listener < 0 ? -1 : supervisor_publish(relay->supervisor, listener, entry.port, err);
}

static int begin(Relay *relay, const Policy *policy, Error *err)
{
    AUTO_BUF Buf rules = {0};
    pack_rules(&rules, policy);
    if (!(relay->supervisor = supervisor_new(&rules, err)))
        return -1;
    if (!network_ends_tls(policy))
        return 0;
    if (!(relay->vault = vault_new(err)))
        return -1;
    return supervisor_begin_tls(relay->supervisor, vault_relay_end(relay->vault), err);
}

static Relay *relay_new(const Policy *policy, Error *err)
{
    Relay *relay = calloc(1, sizeof *relay);
    if ((relay ? begin(relay, policy, err) : fail_memory(err)) == 0)
        return relay;
    relay_stop(relay);
    return NULL;
}

Relay *relay_begin(const Policy *policy)
{
    Error later; /* relay_prepare tries again, and says why */
    return network_ends_tls(policy) ? relay_new(policy, &later) : NULL;
}

static int prepare_tls(Relay *relay, Plan *plan, bool has_mounts, Buf *settings, Error *err)
{
    const TlsPlan *tls = plan->network->tls;
    AUTO_BUF Buf authority = {0};
    if (secrets_check_variables(&tls->secrets, err) < 0 || vault_open(relay->vault, tls, err) < 0 ||
        trust_files_read(&relay->trust, plan, err) < 0)
        return -1;
    vault_pack(relay->vault, settings);
    trust_files_pack(&relay->trust, &tls->trust, settings);
    vault_set_variables(relay->vault, &plan->env, &plan->arena);
    if (supervisor_await_authority(relay->supervisor, &authority, err) < 0 ||
        trust_files_fill(&relay->trust, &authority, plan, has_mounts, err) < 0)
        return -1;
    return plan->env.failed || plan->arena.failed ? fail_memory(err) : 0;
}

int relay_prepare(Relay **begun, Plan *plan, bool has_mounts, Buf *setup, int *link, Error *err)
{
    const NetworkPlan *network = plan->network;
    Relay *relay = *begun = *begun ?: relay_new(plan->policy, err);
    if (!relay)
        return -1;
    relay->plan = network;
    relay->first_policy = plan->policy;
    AUTO_BUF Buf settings = {0};
    pack_settings(&settings, network);
    if (network->tls && prepare_tls(relay, plan, has_mounts, &settings, err) < 0)
        return -1;
    for (size_t at = 0; at < network->published_count; at++)
        if (publish(relay, network->published[at], err) < 0)
            return -1;
    buf_add(setup, network->loopback, network->loopback_count * sizeof *network->loopback);
    return setup->failed ? fail_memory(err)
                         : supervisor_configure(relay->supervisor, &settings, link, err);
}

static json_t *read_event(const Relay *relay, Unpacker *in)
{
    uint64_t type = unpack_number(in);
    const char *name = unpack_text(in);
    const char *target = unpack_text(in);
    const char *detail = unpack_text(in);
    if (type == EVENT_REFUSAL)
        return json_pack("{ss so so so}", "event", "refused", "kind", json_text(name), "target",
                         json_text(target), "fix", json_text(detail));
    if (type == EVENT_SECRET)
        return json_pack("{ss so so}", "event", "secret", "name", json_text(name), "target",
                         json_text(target));
    json_int_t seconds = (json_int_t)((relay->plan->ask_us + 999999) / 1000000);
    return json_pack("{ss so sI}", "event", "question", "target", json_text(target), "expires",
                     (json_int_t)time(NULL) + seconds);
}

static void pass_event_on(void *context, const Buf *body)
{
    const Relay *relay = context;
    Unpacker in = unpack_start(body);
    AUTO_JSON json_t *event = read_event(relay, &in);
    uint64_t left_out = unpack_number(&in);
    if (left_out > 0)
        json_object_set_new(event, "left_out", json_integer((json_int_t)left_out));
    if (event && !in.failed)
        relay->listener.hear(relay->listener.context, TAKE(event));
}

int relay_start(Relay *relay, RelayListener listener, Error *err)
{
    relay->listener = listener;
    return supervisor_start(relay->supervisor, pass_event_on, relay, err);
}

void relay_wind_down(Relay *relay)
{
    if (relay)
        supervisor_wind_down(relay->supervisor);
}

void relay_stop(Relay *relay)
{
    if (!relay)
        return;
    supervisor_stop(relay->supervisor);
    vault_close(relay->vault);
    trust_files_free(&relay->trust);
    free(relay);
}

int relay_door(const Relay *relay)
{
    return supervisor_door(relay->supervisor);
}

/* `fd` goes with the question, unless it is -1. */
static int ask(int door, RelayMessage type, const Buf *question, int fd, Frame *answer)
{
    AUTO_CLOSE int channel = door_enter(door);
    if (channel < 0 || frame_send(channel, type, question, &fd, fd >= 0) < 0)
        return -1;
    return frame_receive(channel, answer, RELAY_MAX_MESSAGE,
                         now_us() + (uint64_t)PATIENCE_MS * 1000);
}

static void add_denial(json_t *denied, const char *kind, const char *target, const char *fix)
{
    json_array_append_new(denied, json_pack("{so so so}", "kind", json_text(kind), "target",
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
    if (ask(door, RELAY_REPORT, &question, -1, &answer) < 0) {
        add_denial(denied, "network", "every host",
                   "start the sandbox again: its network relay has ended");
        return false;
    }
    Unpacker in = unpack_start(&answer.body);
    bool reaches_out = unpack_number(&in);
    for (uint64_t count = unpack_number(&in); count > 0 && !in.failed; count--) {
        const char *kind = unpack_text(&in);
        const char *target = unpack_text(&in);
        const char *fix = unpack_text(&in);
        if (kind && target && fix)
            add_denial(denied, kind, target, fix);
    }
    return reaches_out;
}

typedef struct {
    const NetworkPlan *plan;
    const Rules *rules;
} Needs;

static bool is_needed(const Endpoint *place, const void *context)
{
    const Needs *needs = context;
    for (size_t at = 0; at < needs->plan->host_port_count; at++)
        if (needs->plan->host_ports[at] == place->port && address_is_localhost(place->address))
            return true;
    return loopback_is_wanted(place, needs->rules);
}

/* Programs inside have read the authority's certificate, so it cannot be widened now. */
static int check_certified(const Relay *relay, const Rules *rules, Error *err)
{
    AUTO_RULES Rules first = {0};
    AUTO_VEC RuleList certified = {0};
    AUTO_VEC RuleList wanted = {0};
    if (rules_add_policy(&first, relay->first_policy, err) < 0)
        return -1;
    rules_list_inspected(&first, &certified);
    rules_list_inspected(rules, &wanted);
    vec_each (host, &wanted) {
        bool is_certified = false;
        vec_each (wider, &certified)
            is_certified |= rule_is_within(host, wider);
        if (is_certified)
            continue;
        fail(err, "network",
             "the sandbox started without an authority for %s, and cannot see its requests",
             rule_text(host).text);
        return with_fix(err, "stop the workspace with `hutch stop` and give the rule again, or "
                             "start the run with it");
    }
    return wanted.failed ? fail_memory(err) : 0;
}

int relay_set_rules(Relay *relay, const Policy *policy, Error *err)
{
    AUTO_RULES Rules rules = {0};
    if (rules_add_policy(&rules, policy, err) < 0 || check_certified(relay, &rules, err) < 0)
        return -1;
    AUTO_BUF Buf question = {0};
    AUTO_FRAME Frame answer = {0};
    pack_rules(&question, policy);
    /* First, so that a relay which dies now is not followed by one with the rules of before. */
    AUTO_BUF Buf old = {0};
    pack_rules(&old, policy);
    if (old.failed)
        return fail_memory(err);
    supervisor_swap_rules(relay->supervisor, &old);
    if (ask(relay_door(relay), RELAY_RULES, &question, -1, &answer) < 0)
        return fail_errno_as(err, "network", "give the relay its rules");
    if (answer.body.size > 0) {
        supervisor_swap_rules(relay->supervisor, &old);
        return fail(err, "network", "%s", buf_text(&answer.body));
    }
    supervisor_prune(relay->supervisor, is_needed, &(Needs){relay->plan, &rules});
    return 0;
}

int relay_publish(Relay *relay, PublishedPort entry, Error *err)
{
    AUTO_CLOSE int listener = listen_on_host(entry, err);
    if (listener < 0)
        return -1;
    AUTO_BUF Buf question = {0};
    AUTO_FRAME Frame answer = {0};
    pack_number(&question, entry.port);
    if (ask(relay_door(relay), RELAY_PUBLISH, &question, listener, &answer) < 0)
        return fail_errno_as(err, "network", "give the relay the port");
    if (answer.body.size > 0)
        return fail(err, "network", "%s", buf_text(&answer.body));
    return supervisor_publish(relay->supervisor, take_fd(&listener), entry.port, err);
}

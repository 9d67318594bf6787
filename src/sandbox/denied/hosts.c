/*
 * Names, addresses and ports that were refused without a relay's knowing. The init sees them on the
 * loopback (helper/init/refused.h). Where it cannot, the command's messages have to do.
 */
#include "sandbox/denied/evidence.h"

#include "policy/network/verdict.h"

enum {
    DNS_PORT = 53,
    MAX_LABEL = 63,
    FIRST_EPHEMERAL_PORT = 32768,
};

static const char host_letters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";

static void add_host(Evidence *evidence, const Endpoint *host)
{
    if (endpoint_is_loopback(host) || ends_with(host->name, ".arpa"))
        return;
    VerdictText fix = verdict_fix((Verdict){VERDICT_UNLISTED}, host);
    denied_add(evidence, "network", (Refusal){endpoint_text(host).text, .fix = fix.text});
}

/*
 * Whether the host has a server there is not asked, or a command could scan its ports. Tests dial
 * closed ephemeral ports on purpose, so those count only after a failure.
 */
static void add_port(Evidence *evidence, int port)
{
    if (port <= 0 || port == DNS_PORT || (port >= FIRST_EPHEMERAL_PORT && !evidence->has_failed))
        return;
    Arena *arena = &evidence->arena;
    const char *target = arena_printf(arena, "127.0.0.1:%d", port);
    const char *reason = arena_printf(
        arena, "nothing in the sandbox listens on %s, and the host may or may not", target);
    denied_add(evidence, "network",
               (Refusal){target, reason, arena_printf(arena, "--host-port %d", port)});
}

/* In a question, each label follows its length. */
static void add_question(Evidence *evidence, const Attempt *attempt)
{
    char name[sizeof attempt->name];
    size_t size = strnlen(attempt->name, sizeof name);
    memcpy(name, attempt->name, size);
    size_t at = 0;
    while (at < size && (uint8_t)name[at] <= MAX_LABEL) {
        size_t length = (uint8_t)name[at];
        name[at] = '.';
        at += 1 + length;
    }
    Endpoint host;
    if (size > 0 && at == size && endpoint_parse_host(name + 1, size - 1, &host) && *host.name)
        add_host(evidence, &host);
}

static int port_at(const char *text)
{
    return decimal_parse(text, strspn(text, "0123456789"), PORT_MAX);
}

/* The first address or "localhost" in the text, with the port that follows as :N or "port N". */
static bool find_endpoint(const char *text, Endpoint *out)
{
    for (const char *at = text; *(at += strcspn(at, host_letters));) {
        size_t length = strspn(at, host_letters);
        const char *rest = at + length;
        bool is_found =
            endpoint_parse_host(at, length, out) &&
            (same(out->name, "localhost") ||
             (!*out->name && memmem(at, length, ".", 1) && length >= strlen("0.0.0.0")));
        if (is_found) {
            const char *named = strcasestr(rest, "port");
            rest =
                *rest == ':' || starts_with(rest, "', ") || !named ? rest : named + strlen("port");
            out->port = MAX(port_at(rest + strspn(rest, ":=', \"")), 0);
            return true;
        }
        at = rest;
    }
    return false;
}

static void judge(Evidence *evidence, const Complaint *complaint, bool has_relay)
{
    Endpoint host;
    if (complaint->kind == COMPLAINT_UNKNOWN_HOST) {
        const char *name = complaint->after + strcspn(complaint->after, host_letters);
        if (!has_relay && endpoint_parse_host(name, strspn(name, host_letters), &host))
            add_host(evidence, &host);
        return;
    }
    if (complaint->kind != COMPLAINT_UNREACHABLE && complaint->kind != COMPLAINT_CLOSED_PORT)
        return;
    bool is_named = find_endpoint(complaint->line, &host);
    if (is_named && endpoint_is_loopback(&host))
        add_port(evidence, host.port);
    else if (has_relay || complaint->kind != COMPLAINT_UNREACHABLE)
        return;
    else if (is_named || (find_endpoint(evidence->process->words, &host) && host.port))
        add_host(evidence, &host);
    else if (!strcasestr(complaint->line, "failed to connect to "))
        denied_add(evidence, "network",
                   (Refusal){"an address outside", .fix = "--allow-host ADDRESS:PORT"});
}

void denied_find_hosts(Evidence *evidence)
{
    const Process *process = evidence->process;
    const Attempt *attempts = process->outcome.attempts;
    for (const Attempt *attempt = attempts; attempt < attempts + MAX_ATTEMPTS_KEPT; attempt++) {
        if (!attempt->at_us || attempt->at_us < process->started.at_us)
            continue;
        if (attempt->port)
            add_port(evidence, attempt->port);
        else
            add_question(evidence, attempt);
    }
    vec_each (complaint, &evidence->complaints)
        judge(evidence, complaint, process->link.relay >= 0);
}

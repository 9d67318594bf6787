#include "net/relay/records.h"

#define GRPC_SETTINGS "_grpc_config."

/*
 * A rule for example.com also answers _SERVICE._tcp.example.com. That is so for these alone, since
 * with any word in that place, a rule for one name would let data out in the names looked up.
 */
static const char *const services[] = {
    "amqp",        "amqps",       "autodiscover",    "caldav",
    "caldavs",     "carddav",     "carddavs",        "couchbase",
    "couchbases",  "etcd-client", "etcd-client-ssl", "gc",
    "grpclb",      "http",        "https",           "imap",
    "imaps",       "kerberos",    "kerberos-master", "kpasswd",
    "ldap",        "ldaps",       "matrix",          "matrix-fed",
    "minecraft",   "mongodb",     "mysql",           "mysqlx",
    "pop3",        "pop3s",       "postgresql",      "redis",
    "sip",         "sips",        "submission",      "submissions",
    "xmpp-client", "xmpp-server", "xmpps-client",    "xmpps-server",
};

/* Only a private name server knows these, and "*" stands for what is public. */
static const char *const private_domains[] = {
    "arpa",     "consul", "corp",  "home",        "internal",
    "intranet", "lan",    "local", "localdomain", "private",
};

/* The domain of such a name, or NULL. gRPC asks for that text before each connection. */
static const char *domain_of(const char *name, bool is_service)
{
    if (!is_service)
        return starts_with(name, GRPC_SETTINGS) ? name + strlen(GRPC_SETTINGS) : NULL;
    size_t length = strcspn(name, ".");
    const char *rest = name + length;
    if (name[0] != '_' || !(starts_with(rest, "._tcp.") || starts_with(rest, "._udp.")))
        return NULL;
    for (size_t at = 0; at < COUNT(services); at++)
        if (strlen(services[at]) == length - 1 && starts_with(name + 1, services[at]))
            return rest + strlen("._tcp.");
    return NULL;
}

static Verdict judge(const Rules *rules, const Endpoint *name)
{
    Verdict verdict = rules_judge(rules, name);
    const char *last_dot = strrchr(name->name, '.');
    bool is_private = !last_dot || is_one_of(last_dot + 1, private_domains, COUNT(private_domains));
    if (verdict.kind != VERDICT_ALLOWED || !is_private)
        return verdict;
    vec_each (rule, &rules->allow)
        if (rule->name && *rule->name && rule_covers_host(rule, name))
            return (Verdict){VERDICT_ALLOWED, rule};
    return (Verdict){VERDICT_UNLISTED};
}

Verdict rules_judge_records(const Rules *rules, const Endpoint *name, bool is_service,
                            Endpoint *judged)
{
    *judged = *name;
    Verdict own = judge(rules, name);
    const char *text = domain_of(name->name, is_service);
    Endpoint domain;
    if (own.kind == VERDICT_DENIED || !text || !endpoint_parse_host(text, strlen(text), &domain) ||
        !*domain.name)
        return own;
    Verdict verdict = judge(rules, &domain);
    if (verdict.kind == VERDICT_UNLISTED && own.kind == VERDICT_ALLOWED)
        return own;
    *judged = domain;
    return verdict;
}

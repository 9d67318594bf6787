/* The network options of a Policy, checked: what the relay and the init need to know. */
#pragma once

#include "policy/network/secret.h"
#include "policy/network/trust.h"
#include "policy/plan.h"
#include "wire/network.h"

typedef struct {
    int host_port;
    int port;
} PublishedPort;

/* For a relay that ends TLS: with --secret, --allow-http or --deny-http. */
typedef struct {
    Secrets secrets;
    Trust trust;
    const char *store; /* a workspace's own folder on the host, which no sandbox sees; or NULL */
} TlsPlan;

/* The host rules themselves are read from the Plan's policy. */
struct NetworkPlan {
    bool reaches_out; /* false if the rules allow nothing */
    uint64_t ask_us;  /* how long an unlisted host waits for an answer; 0 without --ask */
    int host_ports[MAX_FORWARDED_PORTS];
    size_t host_port_count;
    PublishedPort published[MAX_FORWARDED_PORTS];
    size_t published_count;
    /* Ports of the host's loopback that appear inside, by --host-port or by a rule's address. */
    LoopbackPort loopback[MAX_LOOPBACK_PORTS];
    size_t loopback_count;
    const char **proxy_variables; /* the caller's, as NAME=VALUE; they never go inside */
    size_t proxy_variable_count;
    TlsPlan *tls; /* or NULL */
};

/*
 * Checks every network option, and adds what they need inside: the sockets of --socket, the
 * resolver's configuration, the caller's CA and proxy settings. `*out` is NULL if no relay is
 * needed. Call it once the user's path rules are in.
 */
int network_add(View *view, NetworkPlan **out, Error *err);

/* Checks the host rules and the ports alone, which depend on nothing but the Policy. */
int network_check(const Policy *policy, Error *err);
/* The same, and fills in the ports of a plan that is {0}. */
int network_list_ports(const Policy *policy, NetworkPlan *plan, Error *err);
/* Whether the options call for a relay. */
bool network_has_rules(const Policy *policy);
/* Whether an --allow-host, --allow-http or --secret is among them. */
bool network_allows_hosts(const Policy *policy);
/* Whether a --secret, --allow-http or --deny-http is. */
bool network_ends_tls(const Policy *policy);
bool network_is_host(const Policy *policy);
/* Those of --secret. It is never NULL. */
const Secrets *network_secrets(const Plan *plan);

/* For a backend that has the proxy alone (see helper/init/network.h), and a Plan with a relay. */

/* Refuses the options that cannot work so. */
int network_admit_proxy(const Plan *plan, bool own_loopback, Error *err);
/* Points the command's variables at the proxy. Check `env` and the arena for `failed`. */
void network_use_proxy(Plan *plan, int port);

/* "none", "allowlist" or "host". */
const char *network_mode(const Plan *plan);
/* What rules_to_json gives, with "host_port" and "publish". */
json_t *network_describe(const Plan *plan);
/*
 * {"host", "allowed", "reason", "fix"} for a host, HOST:PORT or URL; without a port, for 443.
 * For "METHOD URL" it is about that request. Nothing is looked up.
 * The error is "policy" if the text is none of these.
 */
json_t *network_explain(const Plan *plan, const char *subject, Error *err);

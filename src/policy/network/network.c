#include "policy/network/network.h"

#include "base/path.h"
#include "policy/network/inside.h"
#include "policy/network/upstream.h"
#include "policy/network/verdict.h"

static const OptionId relay_options[] = {
    OPT_SECRET,    OPT_ALLOW_HTTP, OPT_DENY_HTTP, OPT_ALLOW_HOST,
    OPT_DENY_HOST, OPT_HOST_PORT,  OPT_PUBLISH,
};

/* The first of them that is given, or -1. */
static int find_relay_option(const Policy *policy)
{
    for (size_t at = 0; at < COUNT(relay_options); at++)
        if (policy_has(policy, relay_options[at]))
            return (int)relay_options[at];
    return policy_flag(policy, OPT_ASK) ? OPT_ASK : -1;
}

bool network_has_rules(const Policy *policy)
{
    return find_relay_option(policy) >= 0;
}

bool network_allows_hosts(const Policy *policy)
{
    return policy_has(policy, OPT_ALLOW_HOST) || policy_has(policy, OPT_ALLOW_HTTP) ||
           policy_has(policy, OPT_SECRET);
}

bool network_ends_tls(const Policy *policy)
{
    return policy_has(policy, OPT_SECRET) || policy_has(policy, OPT_ALLOW_HTTP) ||
           policy_has(policy, OPT_DENY_HTTP);
}

const Secrets *network_secrets(const Plan *plan)
{
    static const Secrets none;
    return plan->network && plan->network->tls ? &plan->network->tls->secrets : &none;
}

bool network_is_host(const Policy *policy)
{
    return same(policy_text(policy, OPT_NET) ?: "", "host");
}

static int refuse_with_host_network(OptionId id, Error *err)
{
    fail(err, "policy", "%s cannot hold with --net host, which opens the whole network",
         option_flag(id).text);
    return with_fix(err, "leave out --net host");
}

static int check_setup_hosts(const Policy *policy, Error *err)
{
    AUTO_RULES Rules rules = {0};
    policy_each (value, policy, OPT_SETUP_ALLOW_HOST)
        if (rules_add(&rules, value->text, false, err) < 0)
            return with_context(err, "--setup-allow-host");
    return 0;
}

static int too_many_ports(Error *err)
{
    return fail(err, "policy", "at most %d ports can be forwarded each way", MAX_FORWARDED_PORTS);
}

static int add_loopback(NetworkPlan *plan, Address address, int port, Error *err)
{
    LoopbackPort entry = {.port = port};
    memcpy(entry.address, address.bytes, sizeof entry.address);
    for (size_t at = 0; at < plan->loopback_count; at++)
        if (memcmp(&plan->loopback[at], &entry, sizeof entry) == 0)
            return 0;
    if (plan->loopback_count == COUNT(plan->loopback))
        return too_many_ports(err);
    plan->loopback[plan->loopback_count++] = entry;
    return 0;
}

static int add_host_port(NetworkPlan *plan, const char *text, Error *err)
{
    int port = decimal_parse(text, strlen(text), PORT_MAX);
    if (port < 1)
        return fail(err, "policy", "\"%.60s\" is not a port from 1 to %d", text, PORT_MAX);
    for (size_t at = 0; at < plan->host_port_count; at++)
        if (plan->host_ports[at] == port)
            return 0;
    if (plan->host_port_count == COUNT(plan->host_ports))
        return too_many_ports(err);
    plan->host_ports[plan->host_port_count++] = port;
    if (add_loopback(plan, ADDRESS_LOCALHOST, port, err) < 0)
        return -1;
    return add_loopback(plan, ADDRESS_LOCALHOST6, port, err);
}

static int check_published(const NetworkPlan *plan, PublishedPort entry, Error *err)
{
    for (size_t at = 0; at < plan->loopback_count; at++)
        if (plan->loopback[at].port == entry.port)
            return fail(err, "policy", "port %d inside already leads to the host", entry.port);
    return plan->published_count == COUNT(plan->published) ? too_many_ports(err) : 0;
}

static int add_published(NetworkPlan *plan, const char *text, Error *err)
{
    size_t length = strcspn(text, ":");
    const char *second = text[length] ? text + length + 1 : text;
    PublishedPort entry = {decimal_parse(text, length, PORT_MAX),
                           decimal_parse(second, strlen(second), PORT_MAX)};
    if (entry.host_port < 1 || entry.port < 1) {
        fail(err, "policy", "\"%.60s\" is not PORT or HOSTPORT:PORT, each from 1 to %d", text,
             PORT_MAX);
        return strchr(text, '.') ? with_fix(err, "leave out the address: it is always 127.0.0.1")
                                 : -1;
    }
    for (size_t at = 0; at < plan->published_count; at++) {
        if (plan->published[at].host_port != entry.host_port)
            continue;
        if (plan->published[at].port == entry.port)
            return 0;
        return fail(err, "policy", "the host's port %d is given twice", entry.host_port);
    }
    if (check_published(plan, entry, err) < 0)
        return -1;
    plan->published[plan->published_count++] = entry;
    return 0;
}

static int add_ports(NetworkPlan *plan, const Policy *policy, const Rules *rules, Error *err)
{
    vec_each (rule, &rules->allow)
        if (rule_is_loopback_port(rule) && add_loopback(plan, rule->range, rule->port, err) < 0)
            return with_context(err, "--allow-host");
    policy_each (value, policy, OPT_HOST_PORT)
        if (add_host_port(plan, value->text, err) < 0)
            return with_context(err, "--host-port");
    policy_each (value, policy, OPT_PUBLISH)
        if (add_published(plan, value->text, err) < 0)
            return with_context(err, "--publish");
    for (size_t at = 0; at < plan->loopback_count; at++)
        if (plan->loopback[at].port == PROXY_PORT)
            return fail(err, "policy", "port %d inside is that of hutch's proxy", PROXY_PORT);
    return 0;
}

int network_list_ports(const Policy *policy, NetworkPlan *plan, Error *err)
{
    AUTO_RULES Rules rules = {0};
    return rules_add_policy(&rules, policy, err) < 0 ? -1 : add_ports(plan, policy, &rules, err);
}

int network_check(const Policy *policy, Error *err)
{
    NetworkPlan plan = {0};
    return network_list_ports(policy, &plan, err);
}

/* A little after the longest, the kernel inside stops sending a connection's first packet again. */
static int plan_asking(const Policy *policy, NetworkPlan *plan, Error *err)
{
    const uint64_t minute_us = UINT64_C(60) * 1000 * 1000;
    uint64_t timeout_us = policy_number(policy, OPT_ASK_TIMEOUT) ?: minute_us;
    if (timeout_us > 2 * minute_us)
        return fail(err, "policy", "--ask-timeout can be at most 2m: no connection waits longer");
    plan->ask_us = policy_flag(policy, OPT_ASK) ? timeout_us : 0;
    return 0;
}

static void warn_of_localhost(View *view, const Rules *rules)
{
    vec_each (rule, &rules->allow)
        if (rule_is_localhost(rule))
            view_warn(view,
                      "--allow-host %s opens nothing: inside, localhost is the sandbox itself; "
                      "--host-port %s reaches a server on this machine",
                      rule_text(rule).text,
                      rule->port > 0 ? arena_printf(view->arena, "%d", rule->port) : "PORT");
}

static int add_proxies(View *view, NetworkPlan *plan, Error *err)
{
    AUTO_VEC Strings variables = {0};
    upstreams_select(view->environment, &variables);
    CLEANUP(upstreams_free) Upstreams upstreams = {0};
    /* While no host is allowed no proxy is needed. The relay refuses a later rule itself. */
    if (network_allows_hosts(view->policy) && upstreams_read(&upstreams, &variables, err) < 0)
        return -1;

    plan->proxy_variables = arena_alloc(view->arena, (variables.count + 1) * sizeof(char *));
    if (!plan->proxy_variables || variables.failed)
        return fail_memory(err);
    vec_each (entry, &variables)
        plan->proxy_variables[plan->proxy_variable_count++] = arena_copy(view->arena, *entry);
    return 0;
}

static int plan_tls(View *view, NetworkPlan *plan, Error *err)
{
    TlsPlan *tls = plan->tls = arena_alloc(view->arena, sizeof *tls);
    if (!tls)
        return fail_memory(err);
    vec_each (rule, &view->rules)
        if (rule->flags & MOUNT_OURS && mount_has_source(rule) && ends_with(rule->source, "/home"))
            tls->store = path_parent(view->arena, rule->source);
    trust_plan(view, &tls->trust);
    return secrets_plan(view, &tls->secrets, err);
}

static int plan_relay(View *view, NetworkPlan *plan, Error *err)
{
    const Policy *policy = view->policy;
    AUTO_RULES Rules rules = {0};
    if (rules_add_policy(&rules, policy, err) < 0 || add_ports(plan, policy, &rules, err) < 0 ||
        add_proxies(view, plan, err) < 0 || plan_asking(policy, plan, err) < 0)
        return -1;
    warn_of_localhost(view, &rules);
    plan->reaches_out = network_allows_hosts(policy) || plan->host_port_count ||
                        plan->published_count || plan->ask_us;
    inside_add_relay_settings(view);
    if (network_ends_tls(policy))
        return plan_tls(view, plan, err);
    trust_pass_on(view);
    return 0;
}

int network_add(View *view, NetworkPlan **out, Error *err)
{
    const Policy *policy = view->policy;
    int asked = find_relay_option(policy);
    *out = NULL;
    if (check_setup_hosts(policy, err) < 0 || inside_add_sockets(view, err) < 0)
        return -1;
    trust_show_configured(view);

    if (network_is_host(policy)) {
        if (asked >= 0 || policy_has(policy, OPT_SETUP_ALLOW_HOST))
            return refuse_with_host_network(asked >= 0 ? asked : OPT_SETUP_ALLOW_HOST, err);
        inside_add_host_settings(view);
        trust_pass_on(view);
    }
    if (asked < 0)
        return 0;

    NetworkPlan *plan = arena_alloc(view->arena, sizeof *plan);
    if (!plan)
        return fail_memory(err);
    if (plan_relay(view, plan, err) < 0)
        return -1;
    *out = plan;
    return 0;
}

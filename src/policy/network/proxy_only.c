/* Network rules for a backend that cannot route, so that programs must be told of the proxy. */
#include "policy/network/network.h"
#include "policy/network/request_verdict.h"
#include "policy/network/upstream.h"
#include "policy/variable.h"

/* On the host's own loopback, a command reaches such a port without passing the relay. */
static int check_loopback_ports(const Plan *plan, Error *err)
{
    const NetworkPlan *network = plan->network;
    AUTO_RULES Rules rules = {0};
    if (rules_add_policy(&rules, plan->policy, err) < 0)
        return -1;
    for (size_t at = 0; at < network->loopback_count; at++) {
        Endpoint place = {.port = network->loopback[at].port};
        memcpy(place.address.bytes, network->loopback[at].address, sizeof place.address.bytes);
        if (!rules_inspect(&rules, &place))
            continue;
        fail(err, "unenforceable",
             "secrets and rules for requests to %s need a sandbox with a loopback of its own",
             endpoint_text(&place).text);
        return with_fix(err, "use the native or bwrap backend; `hutch doctor` says what they lack");
    }
    return 0;
}

int network_admit_proxy(const Plan *plan, bool own_loopback, Error *err)
{
    if (plan->network->tls && !own_loopback && check_loopback_ports(plan, err) < 0)
        return -1;
    if (plan->network->published_count == 0)
        return 0;
    fail(err, "unenforceable", "--publish needs the native backend%s",
         own_loopback ? "" : ", which gives a sandbox ports of its own");
    return with_fix(err, "see `hutch doctor` for why it is not in use, or take --net host");
}

/* This overrides the user's --env, since no other proxy can be reached. */
static void set_variable(Plan *plan, const char *name, const char *value)
{
    variable_put(&plan->env, arena_printf(&plan->arena, "%s=%s", name, value));
}

void network_use_proxy(Plan *plan, int port)
{
    static const char local[] = "localhost,127.0.0.1,::1";
    const char *url = arena_printf(&plan->arena, "http://127.0.0.1:%d", port);
    set_variable(plan, "HUTCH_PROXY", url);
    for (size_t at = 0; at < COUNT(proxy_names); at++)
        set_variable(plan, proxy_names[at], at < PROXY_NAMES_EXCEPTIONS ? url : local);
    set_variable(plan, "NODE_USE_ENV_PROXY", "1");
}

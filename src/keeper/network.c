/* Gives the relay a workspace's host rules: those added since it was made, and those for set-up. */
#include "policy/network/network.h"
#include "keeper/services.h"
#include "workspace/network.h"

static int prepare(const Keeper *keeper, Blueprint *blueprint, Error *err)
{
    Policy *policy = blueprint->policy;
    if (network_is_host(policy))
        return 0;
    if (workspace_add_hosts(keeper->store, policy, err) < 0)
        return -1;
    if (blueprint->setup_hosts)
        policy_each (value, keeper->policy, OPT_SETUP_ALLOW_HOST)
            if (policy_add(policy, OPT_ALLOW_HOST, value->text, NULL, NULL, err) < 0)
                return -1;
    /*
     * A relay cannot be added to a sandbox that runs, so a named workspace has one from the start,
     * for `hutch allow`. Any rule brings that about, and this name never exists (RFC 6761).
     */
    if (!store_is_unnamed(keeper->store) && !network_has_rules(policy))
        return policy_add(policy, OPT_DENY_HOST, "invalid", NULL, NULL, err);
    return 0;
}

const Service network_service = {.prepare = prepare};

#include "keeper/network.h"

#include <pthread.h>

#include "net/net.h"
#include "policy/network/network.h"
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

static int send_rules(const Keeper *keeper, Error *err)
{
    Relay *relay = sandbox_relay(keeper->sandbox);
    if (!relay)
        return fail(err, "network", "the workspace runs without a network relay");
    CLEANUP(policy_release) Policy *policy = policy_copy(keeper->policy, err);
    if (!policy || workspace_add_hosts(keeper->store, policy, err) < 0)
        return -1;
    return relay_set_rules(relay, policy, err);
}

static json_t *reload(ServiceCall *call, Error *err)
{
    /* Or rules that were read earlier could reach the relay later. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    int sent = send_rules(call->keeper, err);
    pthread_mutex_unlock(&turn);
    return sent < 0 ? NULL : json_true();
}

const Service network_service = {
    .prepare = prepare,
    .handlers = (const Handler[]){{NETWORK_RELOAD, reload}, {0}},
};

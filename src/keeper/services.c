/* The list of Services, and the two that need no file of their own. */
#include "keeper/services.h"

#include "keeper/agent.h"
#include "keeper/changes.h"
#include "keeper/steps.h"
#include "keeper/tools.h"
#include "policy/network/network.h"
#include "workspace/grants.h"
#include "workspace/keyring.h"
#include "workspace/network.h"

static json_t *serve_start(OperationCall *call UNUSED, Error *err UNUSED)
{
    return json_object();
}

static json_t *serve_verify(OperationCall *call, Error *err UNUSED)
{
    return json_boolean(steps_products_work(call->keeper->sandbox, call->keeper->policy));
}

static json_t *serve_keyring(OperationCall *call, Error *err UNUSED)
{
    keyring_receive(call->arguments);
    return json_true();
}

static const Handler handlers[] = {
    {"start", serve_start},
    {"verify", serve_verify},
    {REQUEST_KEYRING, serve_keyring},
    {0},
};

static const Service core_service = {.handlers = handlers};

/* Gives the relay the host rules that were added since the workspace was made, and those for
 * set-up. */
static int add_host_rules(const Keeper *keeper, PlanInputs *inputs, Error *err)
{
    Policy *policy = inputs->policy;
    if (grants_add_to(keeper->store, policy, err) < 0)
        return -1;
    if (network_is_host(policy))
        return 0;
    if (workspace_add_hosts(keeper->store, policy, err) < 0)
        return -1;
    if (inputs->setup_hosts)
        policy_each (value, keeper->policy, OPT_SETUP_ALLOW_HOST)
            if (policy_add(policy, OPT_ALLOW_HOST, value->text, NULL, NULL, err) < 0)
                return -1;
    /*
     * A named workspace has a relay from the start, for `hutch allow`: its clients would not hear
     * of a later one. Any rule brings that about, and this name never exists (RFC 6761).
     */
    if (!store_is_unnamed(keeper->store) && !network_has_rules(policy))
        return policy_add(policy, OPT_DENY_HOST, "invalid", NULL, NULL, err);
    return 0;
}

static const Service network_service = {.prepare = add_host_rules};

const Service *const services[] = {
    &core_service,    &network_service, &tools_service, &changes_service,
    &context_service, &gateway_service, NULL,
};

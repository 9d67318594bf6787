/* The list of Services, and the requests that concern the keeper itself. */
#include "keeper/services.h"

#include "keeper/agent.h"
#include "keeper/changes.h"
#include "keeper/steps.h"
#include "keeper/tools.h"
#include "workspace/keyring.h"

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

const Service *const services[] = {
    &core_service,    &network_service, &tools_service, &changes_service,
    &context_service, &gateway_service, NULL,
};

#include "keeper/services.h"

#include "keeper/agent.h"
#include "keeper/changes.h"
#include "keeper/network.h"
#include "keeper/tools.h"

const Service *const services[] = {
    &core_service,    &network_service, &tools_service, &changes_service,
    &context_service, &gateway_service, NULL,
};

#include "keeper/services.h"

#include "keeper/changes.h"
#include "keeper/network.h"

const Service *const services[] = {
    &core_service,
    &network_service,
    &changes_service,
    NULL,
};

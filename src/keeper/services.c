#include "keeper/services.h"

#include "keeper/network.h"

const Service *const services[] = {
    &core_service,
    &network_service,
    NULL,
};

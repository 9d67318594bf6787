#include "keeper/services.h"

const Service *const services[] = {
    &core_service,
    NULL,
};

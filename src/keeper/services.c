#include "keeper/services.h"

const Service *const services[] = {
    NULL,
};

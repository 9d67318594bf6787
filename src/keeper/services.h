/* The parts of hutch that run in a keeper. */
#pragma once

#include "workspace/service.h"

/* Ends with NULL. They start in this order, and stop in the opposite one. */
extern const Service *const services[];

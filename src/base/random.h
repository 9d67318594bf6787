#pragma once

#include <stdint.h>

/* For names that must not collide. Never for a secret: without entropy it gives the time. */
uint64_t random_for_name(void);

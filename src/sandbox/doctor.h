/* Whether sandboxes can be made on this host, and if not, why. */
#pragma once

#include "base/json.h"

/* {"ok", "checks"}, from a real launch and from trying each capability. */
json_t *doctor_examine(Error *err);

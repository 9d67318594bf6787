/* Whether sandboxes can be made on this host, and if not, why. */
#pragma once

#include "base/json.h"

/* {"ok", "sandbox", "warnings", "checks", "backends"}, from real launches and from trying each
 * capability. */
json_t *doctor_examine(Error *err);

/* Whether sandboxes can be made on this host, and if not, why. */
#pragma once

#include "base/json.h"

/* {"ok", "sandbox", "warnings", "checks", "backends"}, from probes and real launches. */
json_t *doctor_examine(Error *err);

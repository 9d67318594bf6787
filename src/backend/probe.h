/* Trying, one by one, the things that the backends need of a host. */
#pragma once

#include "base/json.h"

/* Appends {"name", "ok", "required", "detail", "cause", "fix"} for each. */
int backend_probe(json_t *checks, Error *err);
/* One such entry. `failure` is NULL if it passed. */
json_t *check_json(const char *name, bool required, const char *detail, const Error *failure);

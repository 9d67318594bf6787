/* Trying, one by one, the things that the backends need of a host. */
#pragma once

#include "base/json.h"

/* Appends {"name", "ok", "required", "detail", "cause", "fix"} for each. */
int backend_probe(json_t *checks, Error *err);
/* The errno with which this check fails; -1 if that is unknown, and 0 if it passes. */
int backend_probe_errno(const char *name);

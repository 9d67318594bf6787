/* Parts of a Coverage that several backends share. */
#pragma once

#include "backend/backend.h"

/* "<what> on Linux 6.1.0" */
void describe_version(Coverage *coverage, const char *what);
/* For the backends that have namespaces. */
void describe_namespaces(const Plan *plan, const Standing *standing, Coverage *coverage);

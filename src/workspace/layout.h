/* What a workspace adds to its policy: its own folders, and the variables that point to them. */
#pragma once

#include "workspace/service.h"

/* Inside. */
#define LAYOUT_CACHE "/hutch/cache"
#define LAYOUT_PACKAGES "/hutch/packages"
#define LAYOUT_PYTHON LAYOUT_PACKAGES "/python"
#define LAYOUT_NPM LAYOUT_PACKAGES "/npm"

/* Makes the workdir and the shared cache that the policy names, once it is sure that it may. */
int layout_make_named_folders(const Store *store, const Policy *policy, Error *err);

/* Makes the store's missing folders, and adds them to the PlanInputs and the context. */
int layout_add(const Store *store, PlanInputs *inputs, PlanContext *context, Error *err);
/* The same, and then compiles. */
Plan *layout_compile(const Store *store, PlanInputs *inputs, PlanContext context, Error *err);

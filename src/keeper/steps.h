/* The set-up steps of a policy, in the order in which they run: --pip, --npm, each --setup. */
#pragma once

#include "keeper/server.h"

typedef struct {
    const struct StepKind *kind;
    const Value *values;
    size_t value_count;
} SetupStep;

typedef VEC(SetupStep) SetupSteps;

void steps_list(const Policy *policy, SetupSteps *steps);
/* Whether it fills packages/, and needs nothing else that is writable. */
bool step_installs_packages(const SetupStep *step);

/* Runs the step at `index`, telling those who wait. The error is "setup". */
int step_run(const Store *store, Sandbox *sandbox, const SetupSteps *steps, size_t index,
             Error *err);
/* Whether all that the steps installed is still there, and the interpreter runs. */
bool steps_products_work(Sandbox *sandbox, const Policy *policy);

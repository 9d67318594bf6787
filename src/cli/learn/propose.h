/* From what a command has used to a policy that lets it run. */
#pragma once

#include "cli/learn/usage.h"
#include "policy/plan.h"

/* Adds to the policy what it lacks, and says on stderr what the user should think twice about. */
int propose(const Usage *usage, const char *const *argv, Policy *policy, Error *err);

/* variables.c: adds an --env for each of the caller's variables that the command seems to use. */
int propose_variables(const Usage *usage, const char *const *argv, const Plan *plan, Policy *policy,
                      Error *err);

/*
 * A workspace is built from the environment that it was made in, whichever shell restarts it.
 * The record holds the variables that can matter, and of credentials only the names.
 */
#pragma once

#include "policy/plan.h"

/*
 * Fills in the record's "environment" and "withheld" from `environment`, which ends with NULL and
 * from which the Plan was compiled.
 */
int environment_record(json_t *record, const char *const *environment, const Plan *plan,
                       Error *err);
/* Adds the variables of `environment` that the record withholds. */
void environment_withheld(const json_t *record, const char *const *environment, Strings *out);
/* For a new keeper: each withheld variable, from `known` or else from this process. */
json_t *environment_credentials(const json_t *record, const Strings *known);
/* What a keeper's program is started with. */
void environment_for_keeper(Strings *out);

/* Makes the recorded environment this process's own, with those credentials. */
int environment_enter(const json_t *record, const json_t *credentials, Error *err);
/* Adds a warning for each withheld variable that this process lacks. */
void environment_warnings(const json_t *record, Arena *arena, Strings *out);

/*
 * A copy of the policy with `--env NAME` for each `--env NAME=credential`, so that it can be
 * stored. Adds the NAME=VALUE to `moved`; they live as long as `policy`.
 */
Policy *policy_without_credentials(const Policy *policy, Strings *moved, Error *err);

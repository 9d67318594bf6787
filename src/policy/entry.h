/* Reading the values of one key of a policy file. */
#pragma once

#include "policy/policy.h"

/* One option's values on their way into a policy. */
typedef struct {
    Policy *policy;
    OptionId id;
    const char *base;
} Reading;

int entries_add(const Reading *reading, const json_t *json, Error *err);
/* Says what was expected and what was found. Returns -1. */
int wrong_type(const json_t *found, const char *wanted, Error *err);

/* Lists of NAME=VALUE. */
#pragma once

#include "policy/policy.h"

/* A value from a list that ends with NULL, or from this process's own if that is NULL. */
const char *variable_find(const char *const *environment, const char *name);
/* The same from a counted list. */
const char *variable_value(const Strings *env, const char *name);
/* Whether an entry's name is the one given, or starts as a PREFIX* does. */
bool variable_matches(const char *entry, const char *pattern);
/* Adds an entry, in place of the one with its name. It is not copied. */
void variable_put(Strings *env, const char *entry);
/* The same, but one that is there stays. */
void variable_put_default(Strings *env, const char *entry);
/* Whether an --env or --unset-env speaks of this variable. */
bool policy_sets_variable(const Policy *policy, const char *name);

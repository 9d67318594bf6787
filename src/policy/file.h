/* A Policy as JSON: the policy file, Python's keyword arguments, and what a workspace stores. */
#pragma once

#include "policy/policy.h"

enum {
    POLICY_MAX_FILE = 8 * 1024 * 1024,
};

/*
 * Adds an object's values as if they were given after those that the policy has; a failure adds
 * none. Relative paths start at `base`, or at the current folder if it is NULL.
 */
int policy_add_json(Policy *policy, const json_t *object, const char *base, Error *err);
/*
 * The same from text in UTF-8 or UTF-16, which may also have "extends". A failure starts with
 * "name:line:column: ".
 */
int policy_add_document(Policy *policy, const char *data, size_t size, const char *name,
                        const char *base, Error *err);
/* Relative paths start at the file's folder. A failure has the code "policy_file". */
int policy_add_file(Policy *policy, const char *path, Error *err);
/*
 * As "extends" with these names would. Relative paths start at the current folder. A failure has
 * the code "policy_file".
 */
int policy_add_profiles(Policy *policy, const char *const *names, size_t count, Error *err);

/* An object from which policy_add_json restores every value, byte for byte. */
json_t *policy_to_json(const Policy *policy);

/*
 * The keys of remote servers, which no record holds. Their stored form has these members besides
 * those of config.h:
 *
 *     "keys": [PLACE]       each header, or "url", in which ${HUTCH_KEY_n} stands for a written key
 *     "file": PATH          from which those can be read again
 *     "variables": [NAME]   which may come from the host's environment
 *
 * Only the owner's own words get the last two. A file that a command could have written must not
 * be able to fetch a credential of the host's.
 */
#pragma once

#include "base/json.h"

/* Whether a header, a parameter or a variable with this name and value is to be kept secret. */
bool looks_like_key(const char *name, const char *value);

/* Takes the written keys out of a checked server, and adds them to `keyring`. */
int keys_take_out(json_t *server, const char *name, json_t *keyring, Error *err);
/* For a server in the owner's own words. Adds its variables that are set to `keyring`. */
int keys_grant(json_t *server, const char *file, json_t *keyring, Error *err);

/* For the keeper: the values that are known for a stored server's keys and variables, by name. */
json_t *keys_find(const json_t *server, const char *name);
/* Refuses a server one of whose written keys is not among those. */
int keys_check_found(const json_t *server, const json_t *values, Error *err);

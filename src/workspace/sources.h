/*
 * The host's files and folders that a policy names, remembered by identity. Whoever can replace one
 * between two starts, with a link for instance, would otherwise choose what the workspace sees.
 */
#pragma once

#include "workspace/store.h"

/* The record's "sources". */
json_t *sources_record(const Policy *policy);
/* The error is "source_replaced". */
int sources_check(const Store *store, const json_t *sources, Error *err);

/*
 * Resolves a path of the host's for hutch's own use. It refuses one that a link in a folder which
 * the workspace can write leads out of that folder. `store` and `sources` may be NULL.
 */
const char *sources_resolve(const Store *store, const json_t *sources, const char *path,
                            Arena *arena, Error *err);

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

/* Which of the links in a folder that the workspace can write may be followed. */
typedef enum {
    FOLLOW_WITHIN, /* those that stay in that folder */
    FOLLOW_NONE,   /* since that folder may hold hidden and protected files too */
} Follow;

/* Resolves a path of the host's for hutch's own use. `store` may be NULL. */
const char *sources_resolve(const Store *store, const char *path, Follow follow, Arena *arena,
                            Error *err);

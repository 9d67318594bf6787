/*
 * Lets the project's tools use what they have downloaded or built on the host.
 *
 * A cache is the lower layer of an overlay (MOUNT_CACHE), so a tool reads the host's files and
 * writes its own. cache_table.c says which there are, tools.c when each applies, and mirrors.c
 * carries in the settings that say where their packages come from.
 */
#pragma once

#include "policy/plan.h"
#include "policy/view.h"

/* A cache that is shown, and may hold what other projects have fetched or built. */
typedef struct SharedCache {
    const char *folder;
    const char *evidence; /* the project's file that called for it */
    unsigned tool;
    const struct SharedCache *next;
} SharedCache;

/* After the survey. `home` is the private home's place. What is missing or odd is passed over. */
void caches_add(View *view, const PlanContext *context, const char *home);
/* Whether this NAME=VALUE of a workspace's yields, because that tool now uses the host's cache. */
bool caches_replace_variable(const View *view, const char *entry);
/* "unenforceable" if a start with the network of `wider` would withhold a cache of the Plan's. */
int caches_check_network(const Plan *plan, const Policy *wider, Error *err);
/* For a backend without overlays: each cache becomes read-only, or is left out. */
void caches_drop_overlays(Plan *plan);

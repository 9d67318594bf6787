/* Choosing the mounts that add one path to a view. This changes nothing but its arguments. */
#pragma once

#include "sandbox/widen/widen.h"

/* The sandbox as it runs. */
typedef struct {
    const Plan *plan;
    const Mounts *shown; /* the Plan's entries and the added ones, sorted */
    size_t added_count;
    bool has_landlock;
} LiveView;

PathState entries_judge(const LiveView *view, const char *path, bool is_writable);
/*
 * Leaves in `plan` only what concerns the path, with the path's own entry first. If the entries
 * must go to another place, `link` gets the link that leads there.
 */
int entries_cut_down(const LiveView *view, Plan *plan, const char *path, Mount *link, Error *err);
/* What the sandbox will show, once those are mounted. */
int entries_list_shown(const LiveView *view, const Mounts *added, const Mount *link, Mounts *out,
                       Error *err);

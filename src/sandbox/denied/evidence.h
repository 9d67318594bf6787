/* What the files of this folder share. */
#pragma once

#include "sandbox/denied/complaint.h"
#include "sandbox/running.h"

typedef struct {
    Arena arena;
    const Process *process;
    Result *result;
    bool has_failed; /* or a part of its pipeline has; else the rest is of no account */
    Strings output;  /* the end of each stream */
    Complaints complaints;
    Mounts mounts;
} Evidence;

/* Adds an entry, unless one has that fix already or there are many of its kind. */
void denied_add(Evidence *evidence, const char *kind, Refusal refusal);

void denied_find_files(Evidence *evidence);
void denied_find_limits(Evidence *evidence);
void denied_find_hosts(Evidence *evidence);

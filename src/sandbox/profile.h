/* What starting a command needs to know of a sandbox. It travels in a Ticket, as JSON. */
#pragma once

#include "backend/backend.h"

typedef struct {
    Arena arena;
    Strings env;
    Strings watched;
    const char *cwd;
    Limits limits;
    const char *cgroup;   /* the sandbox's, or NULL */
    bool sets_max_output; /* its policy does; else `limits` has the default */
    bool merge_stderr;
    bool allow_clipboard;
    json_t *report; /* the Result's `sandbox` */
    json_t *warnings;
} Profile;

/* NULL if memory runs out. */
json_t *profile_describe(const Plan *plan, const Launched *launched, const char *cgroup);
/* Replaces what the Profile held. Start it as {0}. */
int profile_read(Profile *profile, const json_t *json, Error *err);
/* Replaces only what is not known before the walls stand: the report and the warnings. */
void profile_read_report(Profile *profile, const json_t *json);
void profile_free(Profile *profile);

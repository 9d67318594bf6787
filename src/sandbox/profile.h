/* What starting a command needs to know of a sandbox, as a Ticket carries it. */
#pragma once

#include "backend/backend.h"
#include "sandbox/sandbox.h"

typedef struct {
    Arena arena; /* holds the strings, and the caller may add to it */
    Strings env;
    Strings watched;
    const char *cwd;
    const char *user; /* NULL without an image */
    Limits limits;
    const char *cgroup;   /* the sandbox's, or NULL */
    const char *log;      /* see event_log.h; or NULL */
    bool sets_max_output; /* its policy does; else `limits` has the default */
    bool merge_stderr;
    bool allow_clipboard;
    bool allow_nesting;
    const char *view; /* for mounts_unpack, which only a command that fails needs */
    size_t view_size;
    json_t *report; /* the Result's `sandbox` */
    json_t *warnings;
} Profile;

/* These two make a Ticket's `settings` and `profile`. The second is NULL if memory runs out. */
void profile_pack(Buf *out, const Plan *plan, const char *cgroup, const char *log);
json_t *profile_describe(const Plan *plan, const Launched *launched, bool has_cgroup);

/* Replaces what the Profile held. Start it as {0}. */
int profile_read(Profile *profile, const Ticket *ticket, Error *err);
/* Replaces only what is not known before the walls stand: the report and the warnings. */
void profile_read_report(Profile *profile, const Ticket *ticket);
void profile_free(Profile *profile);

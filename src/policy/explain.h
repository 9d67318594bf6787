/* What a Plan means, for `hutch explain`. */
#pragma once

#include "policy/plan.h"

typedef struct {
    const char *path; /* as asked for, made absolute */
    bool readable;
    bool writable; /* it can be changed or, if it is missing, created */
    const char *reason;
    const char *fix; /* what would make it readable or else writable; NULL if nothing would */
} PathVerdict;

/* Whether a word after `hutch explain` names a host. "./" in front makes any word a path. */
bool subject_is_host(const char *subject);
/* A relative path starts at the current folder. The strings live in the plan's arena. */
int explain_path(Plan *plan, const char *subject, PathVerdict *out, Error *err);

/* The value of an option if it is a limit that holds, else 0. */
uint64_t explain_limit(const Plan *plan, OptionId id);
/* The whole plan or, given subjects, {"paths", "hosts"}. No variable's value is in it. */
json_t *explain_json(Plan *plan, const Strings *subjects, Error *err);
/* What `explain` calls an entry. */
const char *explain_kind(const Mount *mount);

/* Giving a running sandbox more than its Plan. These are for its owner, one call at a time. */
#pragma once

#include "sandbox/result.h"
#include "sandbox/sandbox.h"

struct Widening;

typedef enum {
    PATH_IS_NEW,
    PATH_IS_SHOWN,     /* with those rights, so there is nothing to add */
    PATH_IS_PROTECTED, /* by a mount that only a new start can leave out */
    PATH_IS_COPIED,    /* commands write to a copy-on-write layer there, and not to the host */
} PathState;

/* What a Plan makes of a path of the host's, which has no link in it. */
PathState plan_judge_path(const Plan *plan, const char *path, bool is_writable);
/* The same with what has been added since. */
PathState sandbox_judge_path(const Sandbox *sandbox, const char *path, bool is_writable);

/* The error of these two is "unenforceable" if a new start could do what they cannot. */

/* Shows a PATH_IS_NEW as `wider` has it, which was compiled with a rule for it. Takes `wider`. */
int sandbox_add_path(Sandbox *sandbox, Plan *wider, const char *path, Error *err);
/* Starts a relay that allows nothing, unless there is one. */
int sandbox_add_relay(Sandbox *sandbox, Error *err);

/* Once it is stopped. Adds what was held or restored in added folders; `result` may be NULL. */
void sandbox_settle_paths(Sandbox *sandbox, Result *result);
/* For sandbox_close, after the relay's end. */
void widening_free(struct Widening *widening);

/*
 * The steps of plan_compile, in the order that it takes them, and what they share.
 * Nothing outside this folder includes this file.
 */
#pragma once

#include <sys/types.h>

#include "policy/plan.h"
#include "policy/view.h"

/* A list in a table. */
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The user who called. */
typedef struct {
    uid_t uid; /* as it is inside */
    gid_t gid;
    const char *name;
    const char *group;
    const char *passwd_home;  /* NULL if the user database has none */
    const char *passwd_shell; /* likewise */
    const char *home;         /* $HOME, else that one; links are not resolved */
    const char *private_home; /* the place inside */
    const char *state;        /* hutch's state folder, with links resolved */
} Caller;

/* caller.c: also fills in the view's home. */
void caller_identify(View *view, Caller *caller);

/* credentials.c: before any rule is gathered, and after the last. */
void credentials_list(View *view, const Caller *caller);
void credentials_guard(View *view);

/* workdir.c: `passed_over` is set to the current folder if that may not be shown unasked. */
int workdir_choose(View *view, const PlanContext *context, const char **passed_over, Error *err);

/* rules.c */
int path_rules_add(View *view, const Caller *caller, const PlanContext *context, Error *err);

/* system.c, with linux/system.c and etc.c, or with darwin/system.c */
void system_add(View *view, const Caller *caller, const PlanContext *context);
void system_add_own(View *view, const Caller *caller);
/* /proc, /sys and /dev. */
void system_add_kernel(View *view);
void system_add_default(View *view, Mount rule, const char *reason);
void etc_add(View *view);
/* Only the part that an image needs too. */
void etc_add_generated(View *view);
/* The user database. It comes after the toolchains, which may show the user's shell. */
void accounts_add(View *view, const Caller *caller);
/* Once all the rules are in: adapts the defaults to a rule that shows the host's / or /etc. */
void system_fit(View *view);
/* Adds a link of the system's if it leads straight into /usr, which saves following it. */
bool system_add_link(View *view, const char *path, const char *reason);

/* gpu.c */
int gpu_add(View *view, Error *err);

/* interpreter.c: before and after the rules are arranged. */
int interpreter_add(View *view, Error *err);
int interpreter_check(View *view, const Plan *plan, Error *err);

/* arrange.c */
int arrange(View *view, Plan *plan, Error *err);

/* restrict.c */
int restrict_writes(Plan *plan, const PlanContext *context, Error *err);

/* environment.c */
void environment_build(View *view, const Caller *caller, const PlanContext *context, Plan *plan);

/* view.c */

/* A rule that shows an existing host path at `target`. */
Mount view_bind(const View *view, const Resolved *path, MountKind kind, Origin origin,
                const char *target);
/* A tmpfs of the size that the policy asks for. */
Mount view_tmpfs(const View *view, const char *target, unsigned mode, Origin origin);
/* Where a host path belongs inside: at its own place, unless --workdir-at has moved it. */
const char *view_place(const View *view, const char *real);
/* Whether a host path belongs to the system, whose root-only files must stay unreadable. */
bool view_is_system(const View *view, const char *real);
/* Whether a folder is too much to make writable merely because hutch was started in it. */
bool view_is_no_project(const View *view, const char *real);
/* Sorts the paths, and keeps only those that lie in no other. */
void paths_keep_outermost(Strings *paths);

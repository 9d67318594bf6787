/* A Policy, checked against this host and put in order. Compiling changes nothing. */
#pragma once

#include "base/buf.h"
#include "os/subids.h"
#include "policy/git/checkouts.h"
#include "policy/policy.h"
#include "wire/limit.h"
#include "wire/mount.h"

enum {
    PLAN_MAX_MOUNTS = 50000, /* half of what Linux allows a namespace by default */
};

typedef struct NetworkPlan NetworkPlan;

typedef struct {
    Arena arena;
    Policy *policy; /* a copy, for the options that need no compiling */

    /* In path_compare's order, one for each target. "/" is an empty folder unless it is listed. */
    Mounts mounts;
    const char *cwd;        /* inside */
    const char *home;       /* inside */
    const char *workdir;    /* on the host; NULL if no folder is shown */
    const char *workdir_at; /* inside */
    const char *state;      /* hutch's state folder on the host, which may not exist */

    const struct Image *image; /* NULL without --image; in the arena */
    const char *user;          /* whom commands run as there; NULL for root */
    Subids subids;             /* zeros unless it has other ids than root's */

    Strings env; /* NAME=VALUE */
    Strings dropped_env;
    Limits limits;
    bool host_network;
    NetworkPlan *network; /* NULL without network rules; in the arena */

    Strings watched; /* host paths to hide, and to report, if a command makes them */
    Strings written; /* host paths that --write names, whether or not they need a mount */
    Strings held;    /* with --cow: host paths in the workdir that would otherwise be protected */
    Checkouts checkouts;
    unsigned tools; /* that the folders in view had at the start; see toolchain/planted.h */
    const struct SharedCache *shared_caches; /* see toolchain/caches.h */
    Buf secret_scope;                        /* for the monitor; see secrets/scope.h */
    Strings warnings;
} Plan;

/* What becomes of the host's folders that the policy makes writable. */
typedef enum {
    WRITABLE_AS_ASKED,
    WRITABLE_READ_ONLY,
    WRITABLE_EMPTIED, /* a tmpfs takes the place of each, and writable files are left out */
} Writable;

/* What a Plan depends on besides the Policy. Any field may be NULL. */
typedef struct {
    const char *const *environment; /* the caller's; NULL for this process's own */
    const char *program;            /* the command's first word, which may lead to a toolchain */

    bool without_workdir; /* show no current folder, and start in the home without a warning */

    /* A workspace's own folders on the host. They may lie in the state folder. */
    const char *workdir;      /* shown at /workspace when the policy names no workdir */
    const char *home;         /* shown as the private home, in place of a tmpfs */
    const Mounts *extra;      /* further rules, such as a cache; weaker than the user's */
    const Strings *variables; /* NAME=VALUE; weaker than the user's. PATH goes before the rest */
    const Strings *warnings;
    const char *pinned_image; /* the path of a record that takes the place of the store's */
    Subids subids;            /* sandbox_open fills it in, from image_has_subids */

    Writable writable;
    const char *still_writable; /* a place inside that is exempt from that */
    bool without_shm; /* with WRITABLE_READ_ONLY, for a backend that has only the host's */
    const char *cwd;  /* a folder in a tmpfs, which the first command makes */
} PlanContext;

Plan *plan_compile(const Policy *policy, const PlanContext *context, Error *err);
void plan_free(Plan *plan);

static inline void plan_release(Plan **plan)
{
    plan_free(*plan);
}

/* The policy's, and the defaults. */
Limits limits_of(const Policy *policy);
/* Replaces those limits for which the policy has a value. */
void limits_apply(Limits *limits, const Policy *policy);
/* Applies a command's own `env` and `unset_env` to a list of NAME=VALUE. */
void environment_apply(Strings *env, Arena *arena, const Policy *policy);

/* The place of the private /tmp, which on macOS lies behind a link. */
extern const char system_tmp[];

/* A value for TERM: `name` if the system describes that terminal, else one that it does. */
const char *terminal_name_inside(const char *name);

/* $HUTCH_STATE_DIR, else $XDG_STATE_HOME/hutch, else ~/.local/state/hutch. It may not exist. */
const char *state_folder(Arena *arena, const char *const *environment);

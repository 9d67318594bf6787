/* Turning a Plan into a running init. Nothing outside this folder knows by which mechanism. */
#pragma once

#include "base/json.h"
#include "helper/own_init.h"
#include "policy/plan.h"
#include "wire/monitor.h"

/* The words of `enforced` and `unenforced`. */
typedef enum {
    WALL_FILES,
    WALL_PROTECTED_PATHS,
    WALL_NETWORK,
    WALL_PROCESSES,
    WALL_IPC,
    WALL_SYSCALLS,
    WALL_COUNT,
} Wall;

#define WALL(wall) (1U << (wall))

/* What held. A wall that the policy took down itself, as --net host does, is in neither set. */
typedef struct {
    unsigned enforced;
    unsigned unenforced;
    Strings warnings; /* constants, or in the Plan's arena */
    char version[160];
} Coverage;

void coverage_give_up(Coverage *coverage, unsigned walls, const char *why);

typedef struct Backend Backend;

typedef struct {
    const Backend *backend;
    Setup setup;  /* its mounts are borrowed */
    pid_t helper; /* the process that we spawned, until it is reaped */
    pid_t init;   /* our child too, or 0 */
    int watch;    /* readable once the sandbox has ended */
    int lifeline;
    int door;
    int for_repairs[REPAIR_FDS];
    int complaints; /* where another's program writes why it failed, or -1 */
    struct InPlace *in_place;
    Mapping mapping;
    Enforcement enforcement;
} Launched;

struct Backend {
    const char *name;
    /* It needs no Plan to begin, so it is started while that is compiled. */
    bool starts_early;
    /* Its launch leaves the Plan as it is, so a command can wait at the door meanwhile. */
    bool takes_early_command;
    /* It has no namespaces: paths are the host's (see in_place.h), and a reaper ends it. */
    bool is_in_place;
    /* In place, it can still take rights away beneath an allowed folder. */
    bool can_deny;
    /* It can mount the overlays of MOUNT_CACHE and MOUNT_IMAGE. */
    bool has_overlays;
    /* The network is reached through the proxy alone. */
    bool needs_proxy;
    /* Refuses, with the code "unenforceable", what was asked for and cannot be held. May be NULL.
     */
    int (*admit)(const Plan *plan, Error *err);
    /* Starts the process that reads the Setup from `lifeline`. NULL for the stage of its name. */
    pid_t (*spawn)(const Plan *plan, Launched *launched, int lifeline, Error *err);
    /* In place: adds the system's folders in which it gets a private one. May be NULL. */
    void (*list_user_folders)(Arena *arena, Strings *folders);
    /* Says why it ended before the init spoke. May be NULL. */
    void (*explain_silence)(Launched *launched, Error *err);
    /* Gets a Coverage in which everything is enforced, and takes from it. */
    void (*describe)(const Plan *plan, const Launched *launched, Coverage *coverage);
};

extern const Backend native_backend;
extern const Backend bwrap_backend;
extern const Backend landlock_backend;
extern const Backend none_backend;

/* The first launch takes it, if its backend starts early. */
void backend_offer_init(OwnInit init);
/* Ends it, unless a launch has taken it. */
void backend_withdraw_init(void);

/* Readies a launch; `traits` is a Setup with nothing but those. It cannot fail. */
void backend_begin(const Backend *backend, const Setup *traits, Launched *launched);
/* Waits until its subordinate ids are mapped, if it has any. The error's code is "subids". */
int backend_await_ids(Launched *launched, Error *err);
/* Whether it can hold this Plan, as far as is known without trying. */
int backend_admit(const Launched *launched, const Plan *plan, Error *err);
/* Has the walls built, with the network that `launched->setup` now names. */
int backend_launch(Launched *launched, Plan *plan, Error *err);
/* Waits until they stand. Either step may adjust the Plan. */
int backend_await(Launched *launched, Plan *plan, Error *err);
void backend_describe(const Launched *launched, const Plan *plan, Coverage *coverage);

/* Has the init end now, and everything inside with it. */
void backend_stop(const Launched *launched);
/* Stops it, waits until it is gone, and frees the rest. Also after a failure. */
void backend_close(Launched *launched);

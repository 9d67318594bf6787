/* Turning a Plan into a running init. Nothing outside this folder knows by which mechanism. */
#pragma once

#include "policy/plan.h"
#include "wire/protocol.h"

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
    Strings warnings; /* constants */
    char version[160];
} Coverage;

typedef struct Backend Backend;

typedef struct {
    const Backend *backend;
    pid_t helper; /* the process that we spawned, until it is reaped */
    pid_t init;   /* our child too, or 0 */
    int watch;    /* readable once the init has ended */
    int lifeline;
    int door;
    int for_repairs[2];
    Standing standing;
} Launched;

struct Backend {
    const char *name;
    /* Starts the process that reads the Setup from `lifeline`. */
    pid_t (*spawn)(const Plan *plan, int lifeline, Error *err);
    void (*describe)(const Plan *plan, const Standing *standing, Coverage *coverage);
};

extern const Backend native_backend;

/* `setup` needs only its traits and its network filled in. On failure nothing is left. */
int backend_launch(const Plan *plan, const Setup *setup, Launched *launched, Error *err);
int backend_repair(const Plan *plan, const Launched *launched, Error *err);
/* Has the init end now, and everything inside with it. */
void backend_stop(const Launched *launched);
/* Stops it, waits until it is gone, and frees the rest. */
void backend_close(Launched *launched);

/* For the backends: starts hutch-init for one of its stages. */
pid_t stage_spawn(const char *stage, int lifeline, Error *err);
/* Starts a stage that ends by itself, and sends it the Setup. Returns the lifeline. */
int stage_start(const char *stage, const Setup *setup, pid_t *pid, Error *err);
/* The next frame from a stage; FAILED becomes the Error. */
int stage_receive(int lifeline, Frame *frame, Error *err);

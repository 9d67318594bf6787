/*
 * What the host says to a sandbox's monitor (src/monitor/).
 *
 * Its owner, on MONITOR_FD_OWNER:     PLAN, SETTINGS ->, and once the walls stand, WALLS ->
 * A call, on a channel from the door:          BEGIN ->  <- READY or FAILED
 *                                             SETTLE ->  <- REPORT
 * A channel may begin and settle many times, as for the cells of a notebook. When the owner's
 * socket closes, the monitor waits for the sandbox's end, settles once more, and exits.
 */
#pragma once

#include "wire/protocol.h"

#define MONITOR_SUBCOMMAND "monitor"

enum {
    MONITOR_FD_OWNER = 3,
    MONITOR_FD_DOOR,
    MONITOR_FD_END,
    MONITOR_MAX_MESSAGE = 8 * MIB,
};

typedef enum {
    MONITOR_SETTINGS = 100, /* MonitorTraits, the state folder, the backend, roots and checkouts */
    MONITOR_WALLS,          /* a watch on the init, and then the REPAIR_* descriptors */
    MONITOR_BEGIN,          /* Settlement, with only `is_unattended` */
    MONITOR_READY,
    MONITOR_SETTLE, /* Settlement */
    MONITOR_REPORT, /* nothing, or JSON: the Result's {"warnings", "notes", "extra"} */
} MonitorMessage;

typedef struct {
    Truth single;
    Truth has_mounts;
    Truth allow_git_config;
    Truth is_for_grant; /* it watches one added path; see sandbox/widen/watch.h */
} MonitorTraits;

typedef struct {
    uint64_t cpu_us;
    uint64_t blocks_written;
    uint64_t takes_report;  /* else it waits for the next call */
    uint64_t is_unattended; /* nobody waits for the command */
} Settlement;

/* What a READY from the init carries. bubblewrap's view has no stock. */
enum {
    REPAIR_NAMESPACE,
    REPAIR_ROOT,
    REPAIR_STOCK,
    REPAIR_FDS,
};

/* The code of a failure after which hutch-init has left an added path in view. */
#define GRANT_HALF_DONE "half_done"

/*
 * The private copies lie in this folder of the stock, under their entry's index N in the Plan:
 *
 *     N/upper      a folder's changes, as an overlay's layer
 *     N, N.base    a file, and what it was at first
 *     configs/N    in place of N for a git configuration; this folder is shown as HELD_CONFIGS
 */
#define HELD_STORE "held"
#define HELD_STORE_CONFIGS "configs"
#define HELD_STORE_BASE ".base"
#define HELD_STORE_UPPER "upper"
/* How the init marks a MOUNT_REPLACEABLE file, which is empty then, as deleted. */
#define HELD_DELETED_MODE 01600

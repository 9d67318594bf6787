/*
 * What the host and the init say to each other.
 *
 * The lifeline joins the init to its owner:          SETUP ->  <- INIT
 *                                                     PLAN ->  <- READY or FAILED
 * A channel, entered by the door, is one command:     EXEC ->  <- STARTED or FAILED
 *                                              SIGNAL, END ->  <- STOPPED, ASLEEP, and at last DONE
 *                                                    DRAIN ->
 * Or it is a pause of all commands:                  PAUSE ->  <- DONE or FAILED
 *                                      RESUME, RESUME_ONLY ->  <- DONE or FAILED
 * Closing the lifeline ends the sandbox, and closing a channel ends its command.
 */
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "base/error.h"
#include "os/subids.h"
#include "wire/frame.h"
#include "wire/limit.h"
#include "wire/mount.h"

/* Both ends must come from builds with the same number. */
#define WIRE_VERSION "3"

enum {
    LIFELINE_FD = 3, /* in hutch-init */
    WIRE_MAX_SETUP = 64 * MIB,
    WIRE_MAX_EXEC = 8 * MIB,
    WIRE_MAX_REPLY = 64 * KIB,
    /* Between TERM and KILL. */
    GRACE_US = 1000 * 1000,
};

typedef enum {
    MESSAGE_SETUP = 1,
    MESSAGE_PLAN,
    MESSAGE_INIT, /* its process id outside and a descriptor that watches it, unless we cloned it */
    MESSAGE_READY, /* Enforcement, and what a repair of the guards needs */
    MESSAGE_FAILED,
    MESSAGE_EXEC,
    MESSAGE_STARTED, /* Started, and the pty's master if there is one */
    MESSAGE_SIGNAL,
    MESSAGE_END, /* a Cause */
    MESSAGE_STOPPED,
    MESSAGE_DONE,   /* Outcome */
    MESSAGE_DRAIN,  /* output that background processes still hold */
    MESSAGE_ASLEEP, /* once, if it has a fair time-out: it has stopped using the processor */
    MESSAGE_PAUSE,
    MESSAGE_RESUME,
    MESSAGE_RESUME_ONLY, /* an array of pid_t; the other processes are killed */
} MessageType;

/* For structures that are copied off the wire, since a bool that is not 0 or 1 is undefined. */
typedef uint8_t Truth;

/* Why the init ended a command. */
typedef enum {
    CAUSE_NONE,
    CAUSE_CANCEL,
    CAUSE_KILL, /* a cancel without the grace */
    CAUSE_TIMEOUT,
    CAUSE_IDLE_TIMEOUT,
    CAUSE_CPU_TIME,
    CAUSE_MEMORY,
    CAUSE_PROCESSES,
    CAUSE_FILE_SIZE,
    CAUSE_FAIR_TIMEOUT,
    CAUSE_COUNT,
} Cause;

/* Which ids a sandbox with an image has. */
typedef enum {
    NO_IMAGE,
    IMAGE_SINGLE_ID, /* root's alone; the calls that change owners and ids do nothing */
    IMAGE_SUBORDINATE_IDS,
} ImageIds;

/* It comes in two messages, so that namespaces can be made while the Plan is being compiled. */
typedef struct {
    struct {
        Truth single;
        Truth host_network;
        Truth allow_nesting;
        Truth is_launcher; /* its one command makes jobs' sandboxes, and runs none of their code */
        Truth without_idmap; /* for real root: idmapped mounts were tried, and do not work here */
        Truth by_root;       /* for a stage that cannot tell from where it runs */
        Truth by_host_root;
        Truth without_walls; /* --isolation off */
        Truth is_preferred;  /* --isolation preferred */
        uint64_t stop_after_us;
        uint64_t image_ids; /* ImageIds */
        Subids subids;      /* zeros unless that is IMAGE_SUBORDINATE_IDS */
    } traits;
    /* Every stage is sent two descriptors. The probe uses neither. */
    union {
        int door;
        int mount_namespace; /* for a repair: the running sandbox's */
    };
    union {
        int owner; /* readable once the owner has died */
        int stock; /* for a repair: see helper/walls/linux/guards.h */
    };

    Mounts mounts;
    const char *scratch; /* a folder to make, and to remove at the end; or NULL */
    Buf network;
    Buf host_ports;   /* of int: ports of the host's loopback that may be reached directly */
    int network_link; /* or -1 */
    Buf packed;       /* empty, or plan_pack of the above, where it is sent more than once */
} Setup;

#define SETUP_EMPTY ((Setup){.door = -1, .owner = -1, .network_link = -1})

/* What the walls turned out to be. It is sent before any command has run. */
typedef struct {
    int landlock_abi;      /* 0 if Landlock is not in use */
    Truth landlock_files;  /* it stands behind the mounts as a second wall */
    Truth landlock_scopes; /* it confines signals and abstract sockets */
    Truth is_host_root;    /* commands have the host's uid 0, though none of its capabilities */
    Truth is_other_user;   /* commands have the workdir owner's uid, for lack of idmapped mounts */
    Truth without_proc;
    Truth without_filter;
    Truth without_internet; /* the filter could not have its listener, so even the proxy is shut */
    int proxy_port;         /* where the network is reached through the proxy alone; else 0 */
} Enforcement;

typedef enum {
    STREAM_NULL,
    STREAM_FD,
    STREAM_TERMINAL,
} StreamKind;

/* The files of a command's cgroup that the init needs. */
enum {
    CGROUP_PROCS,
    CGROUP_KILL,
    CGROUP_CPU,
    CGROUP_FILES,
};

typedef struct {
    struct {
        uint8_t streams[3]; /* StreamKind */
        Truth has_extra;
        Truth has_cgroup;
        Truth builtin;
        Truth background;
        Truth leaves_nothing;
        int adopt_pid;
        int umask; /* -1 leaves the init's own */
        Limits limits;
        struct termios modes;
        struct winsize window;
    } traits;
    const char *cwd;
    const char *user; /* in an image: NAME or UID, and perhaps :GROUP. Else NULL */
    Strings argv;
    Strings env;
    const char *bundle; /* files to put in `cwd` first; see wire/bundle.h */
    size_t bundle_size;
    int fds[4]; /* the three streams and the extra one; -1 where there is none */
    int cgroup[CGROUP_FILES];
} Exec;

typedef struct {
    int64_t pid; /* as wide as the next, so that no padding is sent */
    uint64_t at_us;
} Started;

typedef enum {
    START_DONE,
    START_PREPARE,
    START_USER,
    START_LIMITS,
    START_FILES, /* stderr has the path */
    START_FOLDER,
    START_EXECUTE,
} StartStep;

/* Something that a command has tried to reach on the loopback: see helper/init/refused.h. */
typedef struct {
    uint64_t at_us; /* 0 if the entry is unused */
    uint16_t port;  /* or 0, for a name */
    char name[118]; /* as in a DNS question */
} Attempt;

enum {
    MAX_ATTEMPTS_KEPT = 12
};

typedef struct {
    int wait_status;
    int cause;       /* Cause */
    int failed_step; /* StartStep */
    int failed_errno;
    uint64_t cpu_us;
    uint64_t peak_memory;
    uint64_t blocks_written; /* to files on a disk */
    char strays[1024];       /* new paths in the MOUNT_LISTED folders; an empty one ends them */
    char full[128];          /* after a failure: a tmpfs that has no room left */
    Attempt attempts[MAX_ATTEMPTS_KEPT]; /* the sandbox's latest, whoever has made them */
} Outcome;

/* These return -1 with errno set. What is read points into the frame, and takes its descriptors. */

int setup_send(int socket, const Setup *setup);
int setup_read(Frame *frame, Setup *setup);
void plan_pack(Buf *out, const Setup *setup);
int plan_send(int socket, const Setup *setup);
int plan_read(Frame *frame, Setup *setup);
void setup_free(Setup *setup);

int exec_send(int socket, const Exec *exec);
int exec_read(Frame *frame, Exec *exec);
void exec_free(Exec *exec);

/* A message whose body is one plain structure. Sending allocates nothing, and `fd` may be -1. */
int message_send(int socket, MessageType type, const void *data, size_t size, int fd);
int message_read(const Frame *frame, void *data, size_t size);

int failure_send(int socket, const Error *err);
/* Fills in the Error that a FAILED frame holds, and returns -1 like `fail`. */
int failure_read(const Frame *frame, Error *err);

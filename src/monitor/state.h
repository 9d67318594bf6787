/* What the monitor's files share. Paths are the host's, unless a comment says otherwise. */
#pragma once

#include "base/json.h"
#include "monitor/files.h"
#include "monitor/masks.h"
#include "policy/git/checkouts.h"
#include "wire/monitor.h"
#include "workspace/review/kept_run.h"

/* One MOUNT_HELD entry of the Plan. */
typedef struct {
    const char *path;
    Mount *mount; /* MOUNT_ABSENT is cleared once there is something to cover */
    size_t index;
    Stamp host;   /* of the host's side, when the copy was last in step with it */
    Time in_step; /* when that was */
    Stamp judged; /* of the copy, when its edits were last passed or kept */
    bool has_edits;
    Content former;       /* where there is no copy: what a file had, to restore it from */
    uint64_t appeared_us; /* when a new name was first seen, while it is given time to be written */
    bool needs_second_look; /* it has passed, but was not yet covered then */
    bool is_made_inside;    /* so a command may still have the host's folder open */
    bool is_temporary;      /* the host's folder goes at the end, if it is empty */
    bool was_replaced;      /* by a rename on the host, and it is not covered again yet */
    bool is_suspect;        /* a command may have written the host's file meanwhile */
    int placeholder; /* a folder that is there only for the cover, with a shared lock; or -1 */
} Held;

/* A git configuration or pointer as it was last known to be harmless, or the host's own. */
typedef struct {
    Stamp stamp;
    char *text;
} Accepted;

/* A git folder that a command can write: from the Plan, or found since. */
typedef struct {
    const char *path;
    const char *top; /* its working tree, or NULL */
    bool is_known;   /* from the Plan */
    bool was_seen;
    uint64_t wait_until_us; /* before which it is left to the call that is making it */
    bool is_marked;         /* as made inside; see policy/git/made_inside.h */
    bool is_users;          /* the host has worked in it, though a command made it */
    bool is_new;            /* a command has made it */
    bool is_doubted;   /* a command has brought it to git's notice, so its times prove nothing */
    Accepted files[3]; /* config, config.worktree and commondir */
    Stamp index;
    int old_index; /* that index, still open after git has replaced it; or -1 */
    Stamp rebase;
    bool rebase_is_touched;
    Buf rebase_lines; /* the exec lines and strategies that are the host's own */
} GitFolder;

/* A kept run that is being filled. */
typedef struct {
    const char *root;
    KeptRun *run;
    int files;
    bool has_originals; /* and not only copies of what the sandbox still has */
    Buf labels;
    size_t label_count;
} Draft;

typedef struct {
    const char *name;
    bool has_originals;
} Published;

typedef struct {
    Time start;
    Time end; /* 0 while it lasts */
} Period;

typedef struct {
    bool is_idle;      /* no command has a process, or is about to */
    size_t open_calls; /* begun and not settled */
    uint64_t sample;   /* of the processes, before the latest look at the project; 0 if unknown */
    Time sampled;
    VEC(Period) periods; /* in which commands may have run */
} Activity;

typedef struct {
    Strings queue; /* folders that are still to be listed */
    size_t next;
    Arena arena;
    Strings later; /* those of installed packages, which come last */
    bool has_passed;
    bool is_due;       /* commands have run since the present pass began */
    uint64_t spent_us; /* on the present pass */
    uint64_t rest_until_us;
} Search;

typedef struct {
    int id;
    const char *path;
    bool all_names;
} WatchedFolder;

typedef struct {
    int inotify; /* -1 until the sandbox has lasted a moment, or if there is none to be had */
    bool was_tried;
    VEC(WatchedFolder) folders;
    Strings names; /* those whose events matter in any folder */
} Watch;

typedef struct {
    bool is_armed;    /* and no event has come since */
    bool has_skipped; /* a check of the history, since the last tick */
    unsigned quick_calls;
    uint64_t last_call_us;
} Quiet;

typedef struct History History;

typedef struct {
    Arena arena; /* for all that lasts as long as the monitor */
    MonitorTraits traits;
    const char *state;
    const char *backend;
    Mounts mounts;
    Strings roots;   /* the writable folders in which to look for new repositories */
    Strings written; /* --write names these, which lets a hook or a config through */
    unsigned tools;  /* that the roots had at the start; see policy/toolchain/planted.h */
    Checkouts checkouts;

    int init; /* readable once the sandbox has ended; -1 until the walls stand */
    int walls[REPAIR_FDS];
    bool has_ended;     /* nothing runs inside any more */
    bool is_settling;   /* a call is about to begin or to return, so nothing is left for later */
    bool is_ticking;    /* this look is the one of each second, which may cost more */
    bool needs_refresh; /* a held folder must be made to show what the host has now */
    bool needs_repair;  /* a held path has become one to cover */
    bool wants_look;    /* an event has come */
    bool wants_retry;   /* something is still being written, so look again shortly */

    VEC(Held) held;
    VEC(GitFolder *) git_folders;
    Strings gitlinks; /* trees that an index names, which the host's git enters unasked */
    VEC(History *) histories;
    bool history_is_due;
    Activity activity;
    Search search;
    Watch watch;
    Quiet quiet;
    Masks masks;

    VEC(Draft) drafts;
    uint64_t publish_us; /* when to name the drafts, if no call ends before; 0 if there are none */
    uint64_t publish_delay_us;
    VEC(Published) published; /* the kept runs that have the copies' edits */
    Result *report;           /* for the next call that settles */
} Monitor;

/* activity.c */

void activity_begin_call(Monitor *monitor);
/* Whether a command may have run since the latest look began. Call it after reading a file. */
bool activity_has_run(Monitor *monitor);
/* Whether one may have run at this time of a file's. */
bool activity_covers(Monitor *monitor, Time time);
/* These two go around a look at the project. Without `deep`, only idleness is noticed. */
uint64_t activity_sample(Monitor *monitor, bool deep);
void activity_accept(Monitor *monitor, uint64_t sample);

/* held.c */

int held_open(Monitor *monitor, Error *err);
/* The entry that covers this very path, or NULL. */
Held *held_find(const Monitor *monitor, const char *path);
/* Puts dropped guards back. After a failure the sandbox must end. */
int held_repair(Monitor *monitor, Error *err);
/* Mounts those of these guards that are missing inside. */
int held_mount(const Monitor *monitor, const Mounts *mounts, Error *err);
/* Deals with held names that are new, and with what the host has changed. */
void held_look(Monitor *monitor);
void held_close(Monitor *monitor);

/* copies.c */

/* Whether a private copy covers it. */
bool copy_exists(const Monitor *monitor, const Held *held);
/* Brings a file's copy in step with the host, unless the sandbox has changed it. */
void copy_follow_host(Monitor *monitor, Held *held);
/* Moves what a command has put in the host's folder to the copy. */
void copy_take_over(Monitor *monitor, Held *held);
/* Gives the host's file back its former content. */
void copy_restore_host(Monitor *monitor, Held *held);
/* Lets the edits pass that need no review, and keeps the rest for it. */
void copies_settle(Monitor *monitor);
/* Empties the copies once the user has applied or discarded their edits. */
void copies_drop_reviewed(Monitor *monitor);

/* config.c */

/*
 * Merges a held configuration both ways. Returns whether edits are left. With `keep` those go to
 * a draft, and with `drop` they are forgotten.
 */
typedef enum {
    CONFIG_MERGE,
    CONFIG_KEEP,
    CONFIG_DROP
} ConfigStep;
bool config_merge_copy(Monitor *monitor, Held *held, ConfigStep step);
/* Takes from the host's own file what a command has put there and needs review. */
void config_filter(Monitor *monitor, const GitFolder *folder, const char *path, Accepted *accepted);

/* git_folder.c */

/* Takes those of the Plan as they stand. */
void git_folders_open(Monitor *monitor);
/* One that has been found since. NULL if it is not ours to look after. */
GitFolder *git_folder_add(Monitor *monitor, const char *path, const char *top);
/* Records for later sandboxes which repositories are still the commands' own. */
void git_folders_mark_new(Monitor *monitor);
/* Adds the git folder that `top`/.git is, or leads to. NULL if there is none to look after. */
GitFolder *git_folder_add_tree(Monitor *monitor, const char *top);
/* The path alone, without links; NULL if .git leads nowhere. */
const char *git_folder_of_tree(Arena *arena, const char *top);
void accepted_set(Accepted *accepted, const char *text);
/* `settling` also reads changed indexes, and takes every rebase for stopped. */
void git_folders_look(Monitor *monitor, bool settling);

/* masks.c */

/* Follows the host's changes to files of credentials. After a failure the sandbox must end. */
int masks_repair(Monitor *monitor, Error *err);
/* Returns whether the event is about such a file. */
bool masks_note_event(Monitor *monitor, const char *folder, const struct inotify_event *event);

/* quiet.c */

/* Whether held paths and git folders are known to be as the last call found them at its start. */
bool quiet_holds(Monitor *monitor);
/* The same at the start of a call. After false the caller must look, and take the snapshots. */
bool quiet_begin_call(Monitor *monitor);

/* rebase.c */

void rebase_look(Monitor *monitor, GitFolder *folder, bool is_hosts, bool settling);

/* search.c */

/* After a call: the folders that have changed, and as many others as the time allows. */
void search_now(Monitor *monitor, uint64_t budget_us);
/* Goes on for a moment. Returns when it wants to again; 0 for never. */
uint64_t search_on(Monitor *monitor);

/* keep.c */

/* The writable folder that holds the path, or NULL. */
const char *keep_root_of(const Monitor *monitor, const char *path);
/* Whether the file is what the user has just applied. */
bool keep_is_applied(const Monitor *monitor, const char *path);
/* Moves a file or folder from the host to a draft. */
void keep_aside(Monitor *monitor, const char *path);
/* Keeps what a command wants a path to be. `content` is NULL for a deletion. */
typedef struct {
    const char *path;
    const Content *content;
    const char *detail;  /* for the message; may be NULL */
    Time conflict_after; /* see kept_run_for_held */
    bool is_original;    /* the sandbox does not have it any more */
} HeldEdit;
void keep_edit(Monitor *monitor, HeldEdit edit);
/* Names the drafts, and reports them. `has_copies` says that all the copies' edits are in them. */
void keep_publish(Monitor *monitor, bool has_copies);
/* Whether the user has applied or discarded all that was published of the copies. */
bool keep_was_reviewed(Monitor *monitor);
void keep_warn(Monitor *monitor, const char *format, ...) PRINTF(2, 3);

/* watch.c */

/* Starts watching, or adds the folders that have come since. */
void watch_update(Monitor *monitor);
bool watch_add_folder(Monitor *monitor, const char *path);
/* Reads the events. Returns whether any matters. */
bool watch_read(Monitor *monitor);

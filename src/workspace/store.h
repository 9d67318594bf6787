/*
 * A workspace's folder on the host, and the record in it. docs/architecture.md has the format.
 * Many threads may use one Store. Removing or resetting a workspace deletes all in its folder.
 */
#pragma once

#include "policy/policy.h"

#define STORE_RECORD "record.json"
#define STORE_SOCKET "socket"

/* Folders of the store that a sandbox writes to. Nothing in them is to be trusted. */
#define STORE_WORK "work" /* the private workdir, when the policy names none */
#define STORE_HOME "home"
#define STORE_CACHE "cache"
#define STORE_PACKAGES "packages"

enum {
    STORE_FORMAT = 1,
    STORE_MAX_NAME = 64,
    STORE_MAX_RECORD = 16 * MIB,
};

typedef struct {
    Arena arena;
    const char *name;  /* an unnamed workspace's starts with "." */
    const char *state; /* the state folder; like `path`, it has no link in it */
    const char *path;
    int folder;
    bool is_draft;
} Store;

/* Whether a user may give a workspace this name. */
int store_check_name(const char *name, Error *err);
/* `state` is NULL for this process's state folder. The error is "no_workspace" if there is none. */
Store *store_open(const char *state, const char *name, Error *err);
/* Also deletes a draft that was not published. */
void store_close(Store *store);

static inline void store_release(Store **store)
{
    store_close(*store);
}

#define AUTO_STORE CLEANUP(store_release)

static inline bool store_is_unnamed(const Store *store)
{
    return store->name[0] == '.';
}

/* A new workspace is filled as a draft, which nobody else sees, and then appears whole. */
Store *store_draft(const char *state, Error *err);
/* Changes `name` and `path`. The error is "exists" if the name is taken; NULL leaves it unnamed. */
int store_publish(Store *draft, const char *name, Error *err);

/* The names of all named workspaces, sorted. */
int store_list(const char *state, Arena *arena, Strings *names, Error *err);
/*
 * Deletes what killed processes left behind: drafts, unnamed workspaces, half-removed trees. Also
 * kept workspaces that have expired; see keep.h.
 */
void store_sweep(const char *state);

/* Files. `name` is relative to the store's folder. */

/* Makes a folder of mode 0700 unless it exists, and returns its path. */
const char *store_make_folder(const Store *store, const char *name, Arena *arena, Error *err);
/* After a crash the file has the old content or the new. Its mode is 0600. One writer only. */
int store_write_file(const Store *store, const char *name, const Buf *content, Error *err);
/* The same without waiting for the disk, so a power failure may leave the file empty. */
int store_write_unflushed(const Store *store, const char *name, const Buf *content, Error *err);

/* The record. Reading needs no lock, since it is replaced whole. */

/* The error is "damaged" if it cannot be understood. */
json_t *record_read(const Store *store, Error *err);
Policy *record_policy(const Store *store, const json_t *record, Error *err);
/* Both in one. */
Policy *record_read_policy(const Store *store, Error *err);
/* Needs LOCK_RECORD, except in a draft. */
int record_write(const Store *store, const json_t *record, Error *err);

/* Changes an object in place. Nothing is stored if it fails. */
typedef int (*Edit)(json_t *object, void *context, Error *err);
/* Lock, read, edit, write. */
int record_edit(const Store *store, Edit edit, void *context, Error *err);

/* A section is an object in the record that belongs to one part of hutch. It is {} at first. */
json_t *section_read(const Store *store, const char *section, Error *err);
int section_write(const Store *store, const char *section, json_t *value, Error *err);
int section_edit(const Store *store, const char *section, Edit edit, void *context, Error *err);

/* Locks, in the order in which they are taken. They exclude threads too, and die with a process. */
typedef enum {
    LOCK_GATE,   /* no keeper starts while it is held; see workspace_halt */
    LOCK_KEEPER, /* held by the keeper for all its life */
    LOCK_READY,  /* held by the keeper from the end of its start */
    LOCK_RECORD,
    LOCK_LAYERS, /* for changing layers and snapshots while a keeper may run */
} Lock;

/* Waits, and returns a descriptor. The error is "no_workspace" if it was removed meanwhile. */
int store_lock(const Store *store, Lock lock, Error *err);
bool store_is_locked(const Store *store, Lock lock);
/* Who holds LOCK_KEEPER, even while it does not listen; or 0. The id is of its own PID namespace.
 */
pid_t store_keeper_pid(const Store *store);
void store_unlock(int *held);

#define AUTO_UNLOCK CLEANUP(store_unlock)

/* These need LOCK_GATE, with the keeper gone. */

/* Deletes all but the record, the lock and the image's record. */
int store_clear(const Store *store, Error *err);
/* Leaves only the record, without its sections. */
int store_reset(const Store *store, Error *err);
/* Completes a reset that was interrupted, if there was one. */
int store_finish_reset(const Store *store, Error *err);
int store_remove(const Store *store, Error *err);

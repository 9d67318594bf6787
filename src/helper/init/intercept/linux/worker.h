/* A fork of the init that carries out one intercepted call, and what its handlers share. */
#pragma once

#include <sys/stat.h>

#include "helper/init/intercept/linux/request.h"
#include "wire/mount.h"

typedef struct {
    const Request *request; /* with its bases open */
    const Mounts *mounts;
    mode_t umask;      /* the caller's */
    bool shares_root;  /* the caller is not in a nested sandbox */
    int locks;         /* a file that all workers have */
    int own_fd_folder; /* /proc/self/fd */
} Worker;

/* In the new process: answers the request, and exits. It keeps only what the caller has too. */
_Noreturn void worker_run(Request *request, const Mounts *mounts, int locks, uint32_t capabilities);

/* Each `may_` is quick and runs in the init. The handlers return an answer (see request.h). */

bool folder_may_be_renamed(Request *request, const Mounts *mounts);
int folder_prepare_rename(const Worker *worker);

bool held_file_may_be_meant(const Request *request, const Mounts *mounts);
int held_file_emulate(const Worker *worker);

bool held_folder_may_be_meant(const Request *request, const Mounts *mounts);
int held_folder_remove(const Worker *worker);

int setid_chmod(const Worker *worker);
int setid_create(const Worker *worker);

/* The rest return -1 with errno set. */

typedef enum {
    LOCK_FOLDERS,
    LOCK_HELD_FILES,
} WorkerLock;

/* Waits for other workers. The lock is held until the worker exits. */
int worker_lock(const Worker *worker, WorkerLock lock);

/* These also take an O_PATH descriptor. */
int worker_chmod(const Worker *worker, int fd, mode_t mode);
int worker_reopen(const Worker *worker, int fd, int flags);

/* The last component of a path, and the folder that it is in. */
typedef struct {
    int parent;
    uint64_t mount_id; /* the parent's */
    char name[NAME_MAX + 1];
    bool has_slash; /* at its end, so only a folder will do */
} Entry;

int entry_open(const RequestPath *path, Entry *entry);
void entry_close(Entry *entry);
#define AUTO_ENTRY(name) CLEANUP(entry_close) Entry name = {.parent = -1}

/* statx that follows no link. The name "" stands for `folder` itself. */
int inspect_at(int folder, const char *name, struct statx *info);
bool is_same_file(const struct statx *a, const struct statx *b);

/* A name that nothing else has, for something that is about to be renamed or removed. */
typedef struct {
    char text[40];
} TemporaryName;

TemporaryName temporary_name(void);

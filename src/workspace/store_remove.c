/* Deleting workspaces, and sweeping up what killed processes have left. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/random.h"
#include "policy/image/record.h"
#include "sandbox/privileged.h"
#include "workspace/keep.h"
#include "workspace/store_parts.h"

/* A process id means something only on one machine and in one PID namespace. */
static unsigned process_realm(void)
{
    char text[512] = "";
    best_effort(gethostname(text, 256));
    best_effort(readlink("/proc/self/ns/pid", text + strlen(text), 128));
    uint32_t hash = 2166136261U;
    for (const char *byte = text; *byte; byte++)
        hash = (hash ^ (unsigned char)*byte) * 16777619U;
    return hash;
}

const char *store_scratch_name(Arena *arena)
{
    return arena_printf(arena, ".%08x-%d-%016llx", process_realm(), (int)getpid(),
                        (unsigned long long)random_for_name());
}

static bool owner_is_dead(const char *name, const char *realm)
{
    if (!starts_with(name, realm))
        return false;
    long pid = strtol(name + strlen(realm), NULL, 10);
    return pid > 0 && pid <= INT_MAX && kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

void store_sweep(const char *state)
{
    AUTO_ARENA Arena arena = {0};
    state = store_find_state(&arena, state);
    keep_sweep(state);
    const char *realm = arena_printf(&arena, ".%08x-", process_realm());
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, path_join(&arena, state, STORE_SCRATCH));
    if (!listing || arena.failed)
        return;
    for (struct dirent *entry; (entry = next_entry(listing));) {
        if (!owner_is_dead(entry->d_name, realm))
            continue;
        Error ignored;
        AUTO_STORE Store *store = store_open(state, entry->d_name, &ignored);
        if (store && !store_is_locked(store, LOCK_KEEPER))
            keep_or_remove(store, &ignored);
    }
}

/* The processes of a keeper that was killed a moment ago may still be adding their last files. */
static int remove_tree(int dir, const char *name)
{
    Error err;
    for (int tries = 1; privileged_remove(dir, name, &err) < 0; tries++) {
        errno = err.errnum ?: EACCES;
        if (errno != ENOTEMPTY || tries == 5)
            return -1;
    }
    return 0;
}

int store_clear(const Store *store, Error *err)
{
    AUTO_DIR DIR *listing = open_listing(store->folder, ".");
    if (!listing)
        return fail_errno_as(err, "state", "list %s", store->path);
    for (struct dirent *entry; (entry = next_entry(listing));) {
        const char *name = entry->d_name;
        if (!same(name, STORE_RECORD) && !same(name, STORE_LOCK) && !same(name, IMAGE_PINNED) &&
            remove_tree(store->folder, name) < 0)
            return fail_errno_as(err, "state", "remove %s/%s", store->path, name);
    }
    return 0;
}

/*
 * FUSE and NFS keep a deleted file under a hidden name while it is open, and the caller holds the
 * lock. So that is deleted beside the workspace's folder, where it is in nobody's way.
 */
static void remove_lock(const Store *store, const char *scratch, Arena *arena)
{
    const char *path = path_join(arena, scratch, store_scratch_name(arena));
    if (renameat(store->folder, STORE_LOCK, AT_FDCWD, path) == 0)
        best_effort(unlink(path));
}

/* The name goes first, in one step. If we are killed after that, store_sweep removes the rest. */
int store_remove(const Store *store, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *scratch = path_join(&arena, store->state, STORE_SCRATCH);
    const char *path = path_join(&arena, scratch, store_scratch_name(&arena));
    if (arena.failed)
        return fail_memory(err);
    best_effort(mkdir(scratch, 0700));
    if (rename(store->path, path) < 0)
        path = store->path; /* a full disk, perhaps, which removing is the cure for */
    else
        remove_lock(store, scratch, &arena);
    AUTO_CLOSE int parent = open(path_parent(&arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || remove_tree(parent, path_name(path)) < 0)
        return fail_errno_as(err, "state", "remove %s", path);
    return 0;
}

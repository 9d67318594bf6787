#include "keeper/checkpoints.h"

#include <stdio.h>

#include "base/path.h"
#include "changes/snapshot_files.h"
#include "keeper/tools.h"
#include "os/holding.h"
#include "sandbox/pause.h"
#include "tools/python/checkpoint.h"
#include "workspace/review/pause.h"
#include "workspace/review/review.h"

/* Each fork can come to hold as much memory as its notebook had, and counts as a process. */
enum {
    MAX_SNAPSHOTS = 8,
    MAX_FORKS = 32,
    SHARE_OF_PROCESSES = 8,
};

typedef struct {
    char tag[SNAPSHOT_MAX_TAG + 1];
    Token id; /* stored with the snapshot, since a tag can be used again */
    Checkpoint *checkpoint;
} Kept;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* taken before a pause */
static Kept kept[MAX_SNAPSHOTS];                         /* oldest first */
static size_t kept_count;

static void drop(size_t index)
{
    checkpoint_free(kept[index].checkpoint);
    memmove(kept + index, kept + index + 1, (--kept_count - index) * sizeof *kept);
}

static bool is_current(const Keeper *keeper, const Kept *one)
{
    return same(snapshot_checkpoint(keeper->store->folder, one->tag).text, one->id.text);
}

static void drop_outdated(const Keeper *keeper)
{
    for (size_t i = kept_count; i-- > 0;)
        if (!is_current(keeper, &kept[i]))
            drop(i);
}

static size_t count_forks(void)
{
    size_t count = 0;
    for (size_t i = 0; i < kept_count; i++)
        count += checkpoint_count_forks(kept[i].checkpoint);
    return count;
}

/* An overlay cannot be changed while it is mounted, and deleting a mount point drops its mount. */
static bool can_restore_in_place(const Keeper *keeper)
{
    const Plan *plan = sandbox_plan(keeper->sandbox);
    if (policy_has(keeper->policy, OPT_WORKDIR) || snapshot_has_side_stores(keeper->store->folder))
        return false;
    vec_each (mount, &plan->mounts)
        if (path_within(mount->target, plan->workdir_at) && !same(mount->target, plan->workdir_at))
            return false;
    return true;
}

int checkpoints_pause_for(const Keeper *keeper, const char *tag, Workdir *workdir, Error *err)
{
    HOLDING(&lock);
    uint64_t processes = sandbox_plan(keeper->sandbox)->limits.processes ?: UINT64_MAX;
    size_t forks = MIN(processes / SHARE_OF_PROCESSES, (uint64_t)MAX_FORKS);
    /* Freeing a fork's memory takes as long as making the next, so the two overlap. */
    bool is_full = kept_count == MAX_SNAPSHOTS;
    if (is_full)
        checkpoint_dismiss(kept[0].checkpoint);
    Checkpoint *checkpoint =
        can_restore_in_place(keeper) ? checkpoint_begin(keeper_toolbox(), forks) : NULL;
    if (is_full)
        drop(0);
    while (checkpoint && count_forks() + checkpoint_count_forks(checkpoint) > forks)
        drop(0);
    workdir->pause = sandbox_pause(keeper->sandbox, err);
    if (checkpoint) {
        checkpoint_end(checkpoint);
        Kept *one = &kept[kept_count++];
        *one = (Kept){.id = workdir->checkpoint = token_new(), checkpoint};
        snprintf(one->tag, sizeof one->tag, "%s", tag);
    }
    return workdir->pause < 0 ? -1 : 0;
}

static const Checkpoint *find(const Keeper *keeper, const char *tag)
{
    for (const Kept *one = kept; one < kept + kept_count; one++) {
        AUTO_VEC Pids pids = {0};
        if (same(one->tag, tag) && is_current(keeper, one) &&
            checkpoint_add_pids(one->checkpoint, &pids) > 0)
            return one->checkpoint;
    }
    return NULL;
}

/* The other processes are only paused until the files are in place, so a failure ends none. */
static int restore_files(const Keeper *keeper, const char *tag, const Checkpoint *checkpoint,
                         Error *err)
{
    AUTO_PAUSED Paused paused = PAUSED_INIT;
    AUTO_VEC Pids spared = {0};
    for (size_t i = 0; i < kept_count; i++)
        checkpoint_add_pids(kept[i].checkpoint, &spared);
    if (review_workdir(keeper->store, &paused.arena, &paused.workdir, err) < 0 ||
        (paused.workdir.pause = sandbox_pause(keeper->sandbox, err)) < 0)
        return same(err->code, "busy") ? 0 : -1;
    if ((paused.layers = store_lock(keeper->store, LOCK_LAYERS, err)) < 0)
        return -1;
    /* Somebody may have replaced the snapshot before the lock was ours. */
    if (find(keeper, tag) != checkpoint)
        return 0;
    if (snapshot_restore(&paused.workdir, tag, err) < 0)
        return -1;
    return sandbox_resume_only(paused.workdir.pause, &spared, err) == 0;
}

int checkpoints_restore(const Keeper *keeper, const char *tag, Error *err)
{
    HOLDING(&lock);
    const Checkpoint *checkpoint = find(keeper, tag);
    int outcome = checkpoint ? restore_files(keeper, tag, checkpoint, err) : 0;
    if (outcome == 1)
        checkpoint_restore(checkpoint);
    return outcome;
}

void checkpoints_prune(const Keeper *keeper)
{
    HOLDING(&lock);
    drop_outdated(keeper);
}

void checkpoints_free(void)
{
    while (kept_count > 0)
        drop(0);
}

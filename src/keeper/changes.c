#include "keeper/changes.h"

#include <pthread.h>

#include "changes/overlays.h"
#include "keeper/tools.h"
#include "os/wakeup.h"
#include "workspace/review/review.h"

static Overlays *overlays; /* those of the sandbox that was opened last */
static pthread_mutex_t stopping = PTHREAD_MUTEX_INITIALIZER;

static int amend(const Keeper *keeper, Plan *plan, Error *err)
{
    overlays_finish(TAKE(overlays));
    overlays = overlays_prepare(plan, &(Keeping){keeper->store->path, keeper->store->folder}, err);
    return overlays ? 0 : -1;
}

/* The layers are complete only when the last process is gone. */
static void finish_after_end(const Keeper *keeper)
{
    wait_readable(sandbox_end_fd(keeper->sandbox), -1, -1);
    overlays_finish(TAKE(overlays));
}

static int start(const Keeper *keeper, void **state, Error *err UNUSED)
{
    *state = (void *)keeper;
    bool cow = policy_flag(keeper->policy, OPT_COW);
    if (cow)
        toolbox_add_tools(keeper_toolbox(), diff_tools, *state);
    if (cow || !policy_has(keeper->policy, OPT_WORKDIR))
        toolbox_add_tools(keeper_toolbox(), snapshot_tools, *state);
    return 0;
}

static void stop(void *keeper)
{
    finish_after_end(keeper);
}

int changes_stop_for(const Keeper *keeper, SnapshotStep step, const Workdir *workdir,
                     const char *tag, Error *err)
{
    pthread_mutex_lock(&stopping);
    sandbox_stop(keeper->sandbox);
    finish_after_end(keeper);
    int result = overlays_recover(workdir->store, err) < 0 ? -1 : step(workdir, tag, err);
    pthread_mutex_unlock(&stopping);
    return result;
}

const Service changes_service = {.amend = amend, .start = start, .stop = stop};

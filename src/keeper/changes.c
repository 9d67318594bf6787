#include "keeper/changes.h"

#include <poll.h>
#include <pthread.h>

#include "changes/overlays.h"
#include "keeper/tools.h"
#include "review/review.h"

static Overlays *overlays; /* those of the sandbox that was opened last */
static pthread_mutex_t stopping = PTHREAD_MUTEX_INITIALIZER;

static int amend(const Keeper *keeper, Plan *plan, Error *err)
{
    overlays_finish(TAKE(overlays));
    overlays = overlays_prepare(plan, &(Keeping){keeper->store->path, keeper->store->folder}, err);
    return overlays ? 0 : -1;
}

static void stop(void *state UNUSED)
{
    overlays_finish(TAKE(overlays));
}

int changes_stop_for(const Keeper *keeper, SnapshotStep step, const Workdir *workdir,
                     const char *tag, Error *err)
{
    pthread_mutex_lock(&stopping);
    sandbox_stop(keeper->sandbox);
    struct pollfd end = {sandbox_end_fd(keeper->sandbox), POLLIN};
    best_effort(TEMP_FAILURE_RETRY(poll(&end, 1, -1)));
    overlays_finish(TAKE(overlays));
    int result = overlays_recover(workdir->store, err) < 0 ? -1 : step(workdir, tag, err);
    pthread_mutex_unlock(&stopping);
    return result;
}

const Service changes_service = {.amend = amend, .stop = stop};

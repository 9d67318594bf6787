#include "keeper/changes.h"

#include "changes/overlays.h"
#include "keeper/tools.h"
#include "os/wakeup.h"
#include "sandbox/pause.h"
#include "workspace/review/pause.h"
#include "workspace/review/review.h"

static Overlays *overlays; /* those of the sandbox that was opened last */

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
    if (policy_flag(keeper->policy, OPT_COW) || !policy_has(keeper->policy, OPT_WORKDIR))
        toolbox_add_tools(keeper_toolbox(), changes_tools, *state);
    return 0;
}

static void stop(void *keeper)
{
    finish_after_end(keeper);
}

static json_t *serve_pause(OperationCall *call, Error *err)
{
    call->answer_fds[0] = sandbox_pause(call->keeper->sandbox, err);
    call->answer_fd_count = 1;
    return call->answer_fds[0] < 0 ? NULL : json_true();
}

int changes_take_snapshot(const Keeper *keeper, const char *tag, Error *err)
{
    AUTO_PAUSED Paused paused = PAUSED_INIT;
    if (review_workdir(keeper->store, &paused.arena, &paused.workdir, err) < 0 ||
        snapshot_can_take(&paused.workdir, tag, false, err) < 0 ||
        (paused.workdir.pause = sandbox_pause(keeper->sandbox, err)) < 0 ||
        (paused.layers = store_lock(keeper->store, LOCK_LAYERS, err)) < 0)
        return -1;
    return snapshot_take(&paused.workdir, tag, false, err);
}

int changes_restore(const Keeper *keeper, const char *tag, Error *err)
{
    AUTO_PAUSED Paused locked = PAUSED_INIT;
    if (review_workdir(keeper->store, &locked.arena, &locked.workdir, err) < 0 ||
        (locked.layers = store_lock(keeper->store, LOCK_LAYERS, err)) < 0 ||
        snapshot_can_restore(&locked.workdir, tag, err) < 0)
        return -1;
    sandbox_stop(keeper->sandbox);
    finish_after_end(keeper);
    return overlays_recover(keeper->store->folder, err) < 0
               ? -1
               : snapshot_restore(&locked.workdir, tag, err);
}

static const Handler handlers[] = {{REQUEST_PAUSE, serve_pause}, {0}};

const Service changes_service = {
    .amend = amend, .start = start, .stop = stop, .handlers = handlers};

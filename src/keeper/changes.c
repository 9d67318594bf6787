#include "keeper/changes.h"

#include "changes/overlays.h"
#include "keeper/checkpoints.h"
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
    if (unlinkat(keeper->store->folder, STORE_RESTORED, 0) == 0)
        toolbox_note_restore(keeper_toolbox());
    if (policy_flag(keeper->policy, OPT_COW) || !policy_has(keeper->policy, OPT_WORKDIR) ||
        policy_has(keeper->policy, OPT_IMAGE))
        toolbox_add_tools(keeper_toolbox(), changes_tools, *state);
    return 0;
}

static void stop(void *keeper)
{
    checkpoints_free();
    finish_after_end(keeper);
}

static json_t *serve_pause(OperationCall *call, Error *err)
{
    Workdir workdir = {.pause = -1};
    if (call->words.count)
        checkpoints_pause_for(call->keeper, operation_word(call), &workdir, err);
    else
        workdir.pause = sandbox_pause(call->keeper->sandbox, err);
    call->answer_fds[call->answer_fd_count++] = workdir.pause;
    return workdir.pause < 0 ? NULL : json_string(workdir.checkpoint.text);
}

static json_t *serve_prune(OperationCall *call, Error *err UNUSED)
{
    checkpoints_prune(call->keeper);
    return json_true();
}

static json_t *serve_restore(OperationCall *call, Error *err)
{
    int outcome = checkpoints_restore(call->keeper, operation_word(call), err);
    return outcome < 0 ? NULL : json_boolean(outcome);
}

int changes_take_snapshot(const Keeper *keeper, const char *tag, Error *err)
{
    AUTO_PAUSED Paused paused = PAUSED_INIT;
    if (review_workdir(keeper->store, &paused.arena, &paused.workdir, err) < 0 ||
        snapshot_can_take(&paused.workdir, tag, false, err) < 0 ||
        checkpoints_pause_for(keeper, tag, &paused.workdir, err) < 0 ||
        (paused.layers = store_lock(keeper->store, LOCK_LAYERS, err)) < 0)
        return -1;
    return snapshot_take(&paused.workdir, tag, false, err);
}

int changes_restore(const Keeper *keeper, const char *tag, Error *err)
{
    AUTO_PAUSED Paused locked = PAUSED_INIT;
    if (review_workdir(keeper->store, &locked.arena, &locked.workdir, err) < 0 ||
        snapshot_can_restore(&locked.workdir, tag, err) < 0)
        return -1;
    int in_place = checkpoints_restore(keeper, tag, err);
    if (in_place != 0)
        return in_place;
    if ((locked.layers = store_lock(keeper->store, LOCK_LAYERS, err)) < 0)
        return -1;
    sandbox_stop(keeper->sandbox);
    finish_after_end(keeper);
    return restore_stopped(keeper->store, tag, err);
}

static const Handler handlers[] = {
    {REQUEST_PAUSE, serve_pause},
    {REQUEST_PRUNE, serve_prune},
    {REQUEST_RESTORE, serve_restore},
    {0},
};

const Service changes_service = {
    .amend = amend, .start = start, .stop = stop, .handlers = handlers};

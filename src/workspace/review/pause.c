#include "workspace/review/pause.h"

#include "changes/overlays.h"
#include "sandbox/pause.h"
#include "workspace/handle.h"
#include "workspace/review/kept_run.h"
#include "workspace/review/review.h"

/* 1 if a keeper has answered, which it does once it has started, and 0 if there is none. */
static int ask_keeper(const Store *store, const char *request, int *fd, Error *err)
{
    if (!store_is_locked(store, LOCK_KEEPER))
        return 0;
    AUTO_SANDBOX Sandbox *workspace = handle_attach_unowned(store, err);
    Question question = {request, .if_running = true};
    AUTO_JSON json_t *answer =
        workspace ? workspace_ask_for_fds(workspace, &question, fd, fd != NULL, err) : NULL;
    if (answer)
        return 1;
    return same(err->code, "stopped") || same(err->code, "sandbox_ended") ? 0 : -1;
}

/* Waits for a keeper that is ending, and completes what one that was killed has left undone. */
static int settle_stopped(const Store *store, Error *err)
{
    AUTO_UNLOCK int life = store_lock(store, LOCK_KEEPER, err);
    if (life < 0)
        return -1;
    store_unlock(&life);
    return store_finish_reset(store, err) < 0 || overlays_recover(store->folder, err) < 0 ? -1 : 0;
}

static int open_with(Paused *paused, const Store *store, const char *request, int *fd, Error *err)
{
    if (review_workdir(store, &paused->arena, &paused->workdir, err) < 0 ||
        kept_run_check_ended(store, err) < 0)
        return -1;
    /* Set-up steps can take minutes. With the gate held, nobody could stop them. */
    if (!store_is_locked(store, LOCK_READY))
        best_effort(ask_keeper(store, "start", NULL, err));
    if ((paused->gate = store_lock(store, LOCK_GATE, err)) < 0)
        return -1;
    int is_running = ask_keeper(store, request, fd, err);
    if (is_running < 0 || (!is_running && settle_stopped(store, err) < 0))
        return -1;
    if (is_running && fd && *fd < 0)
        return fail(err, "protocol", "the keeper's descriptor did not arrive");
    return (paused->layers = store_lock(store, LOCK_LAYERS, err)) < 0 ? -1 : 0;
}

int paused_open(Paused *paused, const Store *store, Error *err)
{
    return open_with(paused, store, REQUEST_PAUSE, &paused->workdir.pause, err);
}

int paused_open_locks(Paused *paused, const Store *store, Error *err)
{
    return open_with(paused, store, "start", NULL, err);
}

void paused_close(Paused *paused)
{
    pause_release(&paused->workdir.pause);
    store_unlock(&paused->layers);
    store_unlock(&paused->gate);
    arena_free(&paused->arena);
}

#include "workspace/review/pause.h"

#include "changes/overlays.h"
#include "sandbox/pause.h"
#include "workspace/handle.h"
#include "workspace/review/kept_run.h"
#include "workspace/review/review.h"

json_t *ask_running_keeper(const Store *store, const char *request, const char *word, int *fd,
                           Error *err)
{
    if (!store_is_locked(store, LOCK_KEEPER))
        return json_null();
    AUTO_SANDBOX Sandbox *workspace = handle_attach_unowned(store, err);
    Question question = {request, .if_running = true, .words = {&word, word != NULL}};
    json_t *answer =
        workspace ? workspace_ask_for_fds(workspace, &question, fd, fd != NULL, err) : NULL;
    bool has_ended = !answer && (same(err->code, "stopped") || same(err->code, "sandbox_ended"));
    return has_ended ? json_null() : answer;
}

int restore_stopped(const Store *store, const char *tag, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    if (review_workdir(store, &arena, &workdir, err) < 0 ||
        overlays_recover(store->folder, err) < 0 || snapshot_restore(&workdir, tag, err) < 0)
        return -1;
    best_effort(mknodat(store->folder, STORE_RESTORED, S_IFREG | 0600, 0));
    return 0;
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

static int take_gate(Paused *paused, const Store *store, Error *err)
{
    if (review_workdir(store, &paused->arena, &paused->workdir, err) < 0 ||
        kept_run_check_ended(store, err) < 0)
        return -1;
    /* Set-up steps can take minutes. With the gate held, nobody could stop them. */
    if (!store_is_locked(store, LOCK_READY))
        json_decref(ask_running_keeper(store, "start", NULL, NULL, err));
    return (paused->gate = store_lock(store, LOCK_GATE, err)) < 0 ? -1 : 0;
}

/* `answer` is what ask_running_keeper has given since the gate was taken. */
static int take_layers(Paused *paused, const Store *store, const json_t *answer, Error *err)
{
    if (!answer || (json_is_null(answer) && settle_stopped(store, err) < 0))
        return -1;
    return (paused->layers = store_lock(store, LOCK_LAYERS, err)) < 0 ? -1 : 0;
}

int paused_open(Paused *paused, const Store *store, const char *tag, Error *err)
{
    Workdir *workdir = &paused->workdir;
    if (take_gate(paused, store, err) < 0)
        return -1;
    AUTO_JSON json_t *answer = ask_running_keeper(store, REQUEST_PAUSE, tag, &workdir->pause, err);
    if (json_is_string(answer) && workdir->pause < 0)
        return fail(err, "protocol", "the keeper's descriptor did not arrive");
    workdir->checkpoint = token_from(json_string_value(answer));
    return take_layers(paused, store, answer, err);
}

int paused_open_locks(Paused *paused, const Store *store, Error *err)
{
    if (take_gate(paused, store, err) < 0)
        return -1;
    AUTO_JSON json_t *answer = ask_running_keeper(store, "start", NULL, NULL, err);
    return take_layers(paused, store, answer, err);
}

void paused_close(Paused *paused)
{
    pause_release(&paused->workdir.pause);
    store_unlock(&paused->layers);
    store_unlock(&paused->gate);
    arena_free(&paused->arena);
}

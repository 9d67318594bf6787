#include "http/e2b/lifecycle.h"

#include <time.h>

#include "http/e2b/commands.h"
#include "http/served.h"
#include "os/thread.h"
#include "sandbox/pause.h"

enum {
    /* After a failure to end one; and the longest sleep, since the wall clock may step. */
    RETRY_MS = 60 * 1000,
};

int64_t wall_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The stored state */

/* A fork that the owner makes has the section too, and must not be deleted at our time-out. */
json_t *e2b_state_of(const Store *store)
{
    Error ignored;
    AUTO_JSON json_t *state = section_read(store, E2B_SECTION, &ignored);
    return same(json_get_text(state, "id") ?: "", store->name) ? TAKE(state) : NULL;
}

static bool is_paused(const E2bSandbox *sandbox)
{
    return json_get_flag(sandbox->state, "paused");
}

/* A paused sandbox is due when an unused workspace would stop, which its init cannot see to now. */
static int64_t due_ms(const E2bSandbox *sandbox)
{
    uint64_t rest_us =
        policy_number(sandbox->live->owner->site->policy, OPT_STOP_AFTER) ?: DEFAULT_STOP_AFTER_US;
    return json_get_integer(sandbox->state, "end_ms") +
           (is_paused(sandbox) ? (int64_t)(rest_us / 1000) : 0);
}

static void set_timer(const E2bSandbox *sandbox, int64_t end_ms)
{
    if (atomic_exchange(&sandbox->live->end_ms, end_ms) != end_ms)
        wakeup_send(&sandbox->live->owner->changed);
}

static int reread(E2bSandbox *sandbox, Error *err)
{
    json_decref(sandbox->state);
    sandbox->state = e2b_state_of(sandbox->store);
    return sandbox->state ? 0 : fail_gone(err, sandbox->store->name);
}

/* Takes `changes`. */
static int store_changes(E2bSandbox *sandbox, json_t *changes, Error *err)
{
    if (json_object_update_new(sandbox->state, changes) < 0)
        return fail_memory(err);
    if (section_write(sandbox->store, E2B_SECTION, sandbox->state, err) < 0)
        return -1;
    set_timer(sandbox, due_ms(sandbox));
    return 0;
}

static int open_stored(E2bSandbox *sandbox, const Site *site, const char *id, Error *err)
{
    sandbox->store = served_open(site, id, err);
    if (sandbox->store)
        return reread(sandbox, err);
    return same(err->code, "no_workspace") ? fail_gone(err, id) : -1;
}

int e2b_sandbox_open(E2bSandbox *sandbox, const Site *site, const char *id, Error *err)
{
    if (open_stored(sandbox, site, id, err) < 0) {
        AUTO_LIVE Live *stale = same(err->code, "no_workspace") ? live_find(site, id) : NULL;
        if (stale)
            live_forget(stale);
        return -1;
    }
    if (!(sandbox->live = live_of(site, sandbox->store, err)))
        return -1;
    /* For one that this server has not made. */
    if (!is_paused(sandbox) &&
        atomic_compare_exchange_strong(&sandbox->live->end_ms, &(int64_t){0}, due_ms(sandbox)))
        wakeup_send(&sandbox->live->owner->changed);
    return 0;
}

void e2b_sandbox_close(E2bSandbox *sandbox)
{
    live_release(&sandbox->live);
    json_decref(sandbox->state);
    store_close(sandbox->store);
}

/* Changes of state. The static ones need the turn. */

static json_t *running_for(int64_t timeout_s)
{
    return json_pack("{sb sI sI}", "paused", false, "timeout", (json_int_t)timeout_s, "end_ms",
                     (json_int_t)wall_ms() + timeout_s * 1000);
}

int lifecycle_begin(E2bSandbox *sandbox, const Site *site, Error *err)
{
    if (!(sandbox->live = live_of(site, sandbox->store, err)) || live_hold(sandbox->live, err) < 0)
        return -1;
    json_t *changes = running_for(json_get_integer(sandbox->state, "timeout"));
    if (json_object_update_new(changes, json_pack("{ss sI}", "id", sandbox->store->name,
                                                  "started_ms", (json_int_t)wall_ms())) < 0)
        json_decref(TAKE(changes));
    HOLDING(&sandbox->live->turn);
    return store_changes(sandbox, changes, err);
}

/* The pause ends first, since the owner's `hutch snapshot` may hold the gate and wait for that. */
static int stop_workspace(E2bSandbox *sandbox, Error *err)
{
    pause_release(&sandbox->live->pause);
    return workspace_stop(sandbox->store, err);
}

/* A workspace that has stopped is not started for this. */
static int freeze(E2bSandbox *sandbox, Error *err)
{
    if (!store_is_locked(sandbox->store, LOCK_READY))
        return 0;
    sandbox->live->pause = sandbox_pause(sandbox->live->workspace, err);
    return sandbox->live->pause < 0 ? -1 : 0;
}

static int halt(E2bSandbox *sandbox, bool keeps_memory, Error *err)
{
    Live *live = sandbox->live;
    live->is_halted = true;
    if ((keeps_memory ? freeze(sandbox, err) : stop_workspace(sandbox, err)) < 0 ||
        store_changes(sandbox,
                      json_pack("{sb sI}", "paused", true, "end_ms", (json_int_t)wall_ms()),
                      err) < 0) {
        pause_release(&live->pause);
        live->is_halted = false;
        return -1;
    }
    live_let_go(live);
    return 0;
}

int lifecycle_pause(E2bSandbox *sandbox, bool keeps_memory, Error *err)
{
    HOLDING(&sandbox->live->turn);
    if (reread(sandbox, err) < 0)
        return -1;
    if (is_paused(sandbox))
        return fail(err, "conflict", "the sandbox %s is paused already", sandbox->store->name);
    return halt(sandbox, keeps_memory, err);
}

int lifecycle_resume(E2bSandbox *sandbox, int64_t timeout_s, bool keeps_memory, Error *err)
{
    HOLDING(&sandbox->live->turn);
    if (reread(sandbox, err) < 0 ||
        (is_paused(sandbox) && !keeps_memory && stop_workspace(sandbox, err) < 0))
        return -1;
    pause_release(&sandbox->live->pause);
    sandbox->live->is_halted = false;
    bool has_longer = !is_paused(sandbox) &&
                      json_get_integer(sandbox->state, "end_ms") >= wall_ms() + timeout_s * 1000;
    return has_longer ? 0 : store_changes(sandbox, running_for(timeout_s), err);
}

int lifecycle_set_timeout(E2bSandbox *sandbox, int64_t timeout_s, Error *err)
{
    HOLDING(&sandbox->live->turn);
    if (reread(sandbox, err) < 0)
        return -1;
    if (is_paused(sandbox))
        return fail(err, "no_workspace", "the sandbox %s is paused", sandbox->store->name);
    return store_changes(sandbox, running_for(timeout_s), err);
}

static int remove_sandbox(E2bSandbox *sandbox, Error *err)
{
    sandbox->live->is_halted = true;
    pause_release(&sandbox->live->pause);
    if (workspace_remove(sandbox->store, err) < 0)
        return -1;
    live_forget(sandbox->live);
    return 0;
}

int lifecycle_kill(E2bSandbox *sandbox, Error *err)
{
    HOLDING(&sandbox->live->turn);
    return reread(sandbox, err) ?: remove_sandbox(sandbox, err);
}

/* The timer */

static int end_if_due(E2bSandbox *sandbox, Error *err)
{
    HOLDING(&sandbox->live->turn);
    if (reread(sandbox, err) < 0)
        return -1;
    if (due_ms(sandbox) > wall_ms()) {
        set_timer(sandbox, due_ms(sandbox));
        return 0;
    }
    if (is_paused(sandbox)) {
        set_timer(sandbox, 0);
        return stop_workspace(sandbox, err);
    }
    if (!json_get_flag(sandbox->state, "auto_pause"))
        return remove_sandbox(sandbox, err);
    /* Where the processes cannot be held still, the files are kept all the same. */
    if (json_get_flag(sandbox->state, "auto_pause_memory") && halt(sandbox, true, err) == 0)
        return 0;
    return halt(sandbox, false, err);
}

/* Returns one whose time has come, and puts that off. Else it gives how long to sleep. */
static Live *find_due(E2bState *state, int *sleep_ms)
{
    HOLDING(&state->lock);
    int64_t now = wall_ms();
    *sleep_ms = -1;
    vec_each (live, &state->all) {
        int64_t end_ms = (*live)->end_ms;
        if (end_ms && end_ms <= now) {
            (*live)->end_ms = now + RETRY_MS;
            return live_share(*live);
        }
        if (end_ms)
            *sleep_ms = (int)MIN(end_ms - now, *sleep_ms < 0 ? RETRY_MS : *sleep_ms);
    }
    return NULL;
}

static void adopt(const Store *store, void *site)
{
    Error ignored;
    AUTO_E2B_SANDBOX E2bSandbox sandbox = {0};
    best_effort(e2b_sandbox_open(&sandbox, site, store->name, &ignored));
}

static void *keep_time(void *context)
{
    E2bState *state = context;
    Error ignored;
    best_effort(served_each(state->site, adopt, state->site, &ignored));
    for (wakeup_clear(&state->changed); !state->is_closing; wakeup_clear(&state->changed)) {
        int sleep_ms;
        AUTO_LIVE Live *due = find_due(state, &sleep_ms);
        AUTO_E2B_SANDBOX E2bSandbox sandbox = {0};
        if (!due)
            wait_readable(state->changed.fd, -1, sleep_ms);
        else if (e2b_sandbox_open(&sandbox, state->site, due->id, &ignored) == 0)
            best_effort(end_if_due(&sandbox, &ignored));
    }
    return NULL;
}

int e2b_open(Site *site, Error *err)
{
    E2bState *state = site->e2b = allocate(sizeof *state, err);
    if (!state)
        return -1;
    *state = (E2bState){site, PTHREAD_MUTEX_INITIALIZER, .freed = PTHREAD_COND_INITIALIZER};
    state->has_timer =
        wakeup_open(&state->changed) == 0 && thread_start(&state->timer, keep_time, state) == 0;
    return state->has_timer ? 0 : fail_errno(err, "start a thread");
}

void e2b_stop_timing(Site *site)
{
    E2bState *state = site->e2b;
    if (!state || !state->has_timer)
        return;
    state->is_closing = true;
    wakeup_send(&state->changed);
    pthread_join(state->timer, NULL);
    state->has_timer = false;
}

static Live *any_live(E2bState *state)
{
    HOLDING(&state->lock);
    return state->all.count ? live_share(state->all.items[0]) : NULL;
}

void e2b_close(Site *site)
{
    E2bState *state = site->e2b;
    if (!state)
        return;
    e2b_stop_timing(site);
    for (Live *live; (live = any_live(state)); live_release(&live)) {
        commands_kill_all(live);
        live_forget(live);
    }
    pthread_mutex_lock(&state->lock);
    while (state->unfreed > 0)
        pthread_cond_wait(&state->freed, &state->lock);
    pthread_mutex_unlock(&state->lock);
    wakeup_close(&state->changed);
    vec_free(&state->all);
    free(TAKE(site->e2b));
}

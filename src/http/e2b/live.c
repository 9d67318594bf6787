#include "http/e2b/live.h"

#include <stdio.h>

#include "sandbox/init_link.h"
#include "sandbox/pause.h"
#include "workspace/handle.h"

Live *live_share(Live *live)
{
    live->holders++;
    return live;
}

void live_release(Live **held)
{
    Live *live = *held;
    if (!live || --live->holders > 0)
        return;
    E2bState *owner = live->owner;
    pause_release(&live->pause);
    watchers_end(live);
    close_fd(&live->hold);
    sandbox_close(live->workspace);
    vec_free(&live->commands);
    free(live->cwd);
    free(live->home);
    free(live);
    HOLDING(&owner->lock);
    owner->unfreed--;
    pthread_cond_broadcast(&owner->freed);
}

static Live **place_of(const E2bState *state, const char *id)
{
    vec_each (live, &state->all)
        if (same((*live)->id, id))
            return live;
    return NULL;
}

Live *live_find(const Site *site, const char *id)
{
    HOLDING(&site->e2b->lock);
    Live **place = place_of(site->e2b, id);
    return place ? live_share(*place) : NULL;
}

Live *live_of(const Site *site, const Store *store, Error *err)
{
    E2bState *state = site->e2b;
    HOLDING(&state->lock);
    Live **place = place_of(state, store->name);
    if (place)
        return live_share(*place);
    AUTO_SANDBOX Sandbox *workspace = handle_attach(store, &(Strings){0}, err);
    AUTO_FREE Live *live = workspace ? allocate(sizeof *live, err) : NULL;
    if (!live || !check_memory(vec_push(&state->all, live) ? live : NULL, err))
        return NULL;
    *live = (Live){.owner = state,
                   .workspace = TAKE(workspace),
                   .holders = 2,
                   .turn = PTHREAD_MUTEX_INITIALIZER,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .pause = -1,
                   .hold = -1};
    snprintf(live->id, sizeof live->id, "%s", store->name);
    state->unfreed++;
    return TAKE(live);
}

static Live *take_off_list(Live *live)
{
    E2bState *state = live->owner;
    HOLDING(&state->lock);
    Live **place = place_of(state, live->id);
    if (!place || *place != live)
        return NULL;
    *place = state->all.items[--state->all.count];
    return live;
}

void live_forget(Live *live)
{
    live->is_halted = true;
    live_let_go(live);
    watchers_end(live);
    Live *listed = take_off_list(live);
    live_release(&listed);
}

bool live_search(const Site *site, bool (*test)(const char *id, void *context), void *context,
                 char id[STORE_MAX_NAME + 1])
{
    HOLDING(&site->e2b->lock);
    vec_each (live, &site->e2b->all) {
        if (test((*live)->id, context)) {
            memcpy(id, (*live)->id, sizeof(*live)->id);
            return true;
        }
    }
    return false;
}

/* The init says nothing on the channel, so it is readable only once that has ended. */
static bool is_held(Live *live)
{
    HOLDING(&live->lock);
    return live->hold >= 0 && !is_readable(live->hold);
}

static const char *home_in(const Profile *profile)
{
    vec_each (variable, &profile->env)
        if (starts_with(*variable, "HOME="))
            return *variable + strlen("HOME=");
    return profile->cwd;
}

int live_hold(Live *live, Error *err)
{
    if (is_held(live))
        return 0;
    CLEANUP(init_link_close) InitLink link;
    if (init_link_open(live->workspace, NULL, &link, err) < 0)
        return -1;
    HOLDING(&live->lock);
    close_fd(&live->hold);
    live->hold = take_fd(&link.channel);
    live->cwd = live->cwd ?: strdup(link.profile.cwd);
    live->home = live->home ?: strdup(home_in(&link.profile));
    return live->cwd && live->home ? 0 : (close_fd(&live->hold), fail_memory(err));
}

void live_let_go(Live *live)
{
    HOLDING(&live->lock);
    close_fd(&live->hold);
}

#include "workspace/handle.h"

#include "base/io.h"
#include "workspace/request.h"

static int connect_to_keeper(void *state, Ticket *ticket, Error *err)
{
    const Handle *handle = state;
    int doors[3];
    json_t *profile = workspace_ask_for_fds(handle->sandbox, &(Question){.name = "connect"}, doors,
                                            COUNT(doors), err);
    if (!profile)
        return -1;
    bool has_monitor = json_is_true(json_object_get(profile, TICKET_HAS_MONITOR));
    *ticket = (Ticket){.door = doors[0],
                       .monitor = has_monitor ? doors[1] : -1,
                       .relay = doors[1 + has_monitor],
                       .profile = profile};
    if (ticket->door >= 0 && (!has_monitor || ticket->monitor >= 0))
        return 0;
    /* The kernel drops the descriptors that a process has no room for. */
    close_fd(&ticket->door);
    json_decref(TAKE(ticket->profile));
    errno = EMFILE;
    return fail_errno(err, "connect to the workspace");
}

Handle *handle_share(Handle *handle)
{
    handle->users++;
    return handle;
}

void handle_release(Handle *handle)
{
    if (!handle || --handle->users > 0)
        return;
    vec_free(&handle->credentials);
    json_decref(handle->keys);
    arena_free(&handle->arena);
    free(handle);
}

/* Nobody can be told of a failure. What stays is swept up once this process has ended. */
static void remove_unnamed(const Handle *handle)
{
    enum {
        ATTEMPTS = 3
    };
    Error err;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        AUTO_STORE Store *store = store_open(handle->state, handle->name, &err);
        if ((store && workspace_remove(store, &err) == 0) || !is_passing_trouble(err.errnum))
            return;
    }
}

static void close_handle(void *state)
{
    Handle *handle = state;
    handle->is_closed = true;
    if (handle->owner == getpid())
        remove_unnamed(handle);
    handle_release(handle);
}

static const Holder keeper_holder = {connect_to_keeper, close_handle};

Sandbox *handle_attach(const Store *store, const Strings *credentials, Error *err)
{
    Handle *handle = calloc(1, sizeof *handle);
    if (handle) {
        handle->users = 1;
        handle->state = arena_copy(&handle->arena, store->state);
        handle->name = arena_copy(&handle->arena, store->name);
        handle->owner = store_is_unnamed(store) ? getpid() : 0;
        vec_each (variable, credentials)
            vec_push(&handle->credentials, arena_copy(&handle->arena, *variable));
        if (!handle->arena.failed && !handle->credentials.failed)
            handle->sandbox = sandbox_attach(&keeper_holder, handle);
        if (handle->sandbox)
            return handle->sandbox;
    }
    handle_release(handle);
    fail_memory(err);
    return NULL;
}

Handle *handle_of(const Sandbox *sandbox, Error *err)
{
    Handle *handle = sandbox_holder_state(sandbox, &keeper_holder);
    if (!handle)
        fail(err, "usage", "this sandbox is not a workspace");
    return handle;
}

Store *workspace_store(const Sandbox *sandbox, Error *err)
{
    const Handle *handle = handle_of(sandbox, err);
    return handle ? store_open(handle->state, handle->name, err) : NULL;
}

#include "workspace/handle.h"

#include "base/io.h"
#include "workspace/delivery.h"

static int connect_to_keeper(void *handle, Ticket *ticket, Error *err)
{
    return take_ticket(handle, ticket, err);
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
    ticket_drop(&handle->ticket);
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
        handle->ticket = TICKET_NONE;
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

Sandbox *handle_attach_unowned(const Store *store, Error *err)
{
    Sandbox *sandbox = handle_attach(store, &(Strings){0}, err);
    if (sandbox)
        handle_of(sandbox, err)->owner = 0;
    return sandbox;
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

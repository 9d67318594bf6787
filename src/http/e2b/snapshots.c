/*
 * E2B's snapshots outlive their sandbox and serve as templates. So one is not a workspace's own
 * snapshot, but a fork that is never started. Its state is the sandbox's, with "snapshot" and
 * "name".
 */
#include "http/e2b/call.h"
#include "http/served.h"

json_t *e2b_snapshot_of(const Store *store)
{
    Error ignored;
    AUTO_JSON json_t *state = section_read(store, E2B_SECTION, &ignored);
    return same(json_get_text(state, "snapshot") ?: "", store->name) ? TAKE(state) : NULL;
}

json_t *e2b_describe_snapshot(const json_t *state)
{
    return json_pack("{sO s[s*]}", "snapshotID", json_object_get(state, "snapshot"), "names",
                     json_get_text(state, "name"));
}

typedef struct {
    const char *wanted;
    Store *found;
} SnapshotSearch;

static void consider(const Store *store, void *context)
{
    SnapshotSearch *search = context;
    AUTO_JSON json_t *state = search->found ? NULL : e2b_snapshot_of(store);
    const char *name = json_get_text(state, "name");
    Error ignored;
    if (state && (same(store->name, search->wanted) || (name && same(name, search->wanted))))
        search->found = store_open(store->state, store->name, &ignored);
}

Store *e2b_find_snapshot(const Site *site, const char *wanted, Error *err)
{
    SnapshotSearch search = {wanted};
    if (served_each(site, consider, &search, err) == 0 && !search.found)
        fail(err, "not_found", "there is no snapshot \"%.100s\"", wanted);
    return search.found;
}

/* A new one takes the name from an older one, which stays under its id. */
static int take_name(const Site *site, const char *name, Error *err)
{
    AUTO_STORE Store *older = name ? e2b_find_snapshot(site, name, err) : NULL;
    AUTO_JSON json_t *state = older ? e2b_snapshot_of(older) : NULL;
    return json_object_del(state, "name") == 0 ? section_write(older, E2B_SECTION, state, err) : 0;
}

int e2b_take_snapshot(E2bCall *call, Error *err)
{
    const char *name = NULL;
    AUTO_STORE Store *copy =
        field_text(call->message, "name", &name, err) < 0 ? NULL : e2b_copy(call, err);
    if (!copy)
        return -1;
    AUTO_JSON json_t *state = check_memory(json_pack("{ss ss* sI}", "snapshot", copy->name, "name",
                                                     name, "started_ms", (json_int_t)wall_ms()),
                                           err);
    best_effort(json_object_update_missing(state, call->sandbox.state));
    if (state && take_name(call_site(call->http), name, err) == 0 &&
        section_write(copy, E2B_SECTION, state, err) == 0)
        return call_reply_json(call->http, 201, e2b_describe_snapshot(state), err);
    Error ignored;
    workspace_remove(copy, &ignored);
    return -1;
}

int e2b_delete_snapshot(E2bCall *call, Error *err)
{
    AUTO_STORE Store *snapshot =
        e2b_find_snapshot(call_site(call->http), call_part(call->http, "id"), err);
    return !snapshot || workspace_remove(snapshot, err) < 0 ? -1 : call_reply_nothing(call->http);
}

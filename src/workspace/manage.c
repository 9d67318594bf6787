/* Stopping, resetting, removing, forking and listing workspaces. */
#include <signal.h>

#include "base/clock.h"
#include "base/path.h"
#include "os/process.h"
#include "workspace/columns.h"
#include "workspace/keep.h"
#include "workspace/link.h"
#include "workspace/listing.h"
#include "workspace/operation.h"

enum {
    STOP_PATIENCE_US = 10 * 1000 * 1000
};

/* A keeper that hangs is killed; its sandbox dies with it. */
static int ask_to_stop(const Store *store, Error *err)
{
    AUTO_CLOSE int socket = link_connect(store);
    if (socket < 0)
        return errno == ENOENT || errno == ECONNREFUSED
                   ? 0
                   : fail_errno(err, "connect to the keeper in %s", store->path);
    pid_t keeper = link_peer(socket);
    best_effort(link_send(socket, LINK_STOP, NULL, NULL, 0));
    AUTO_FRAME Frame reply = {0};
    int heard = frame_receive(socket, &reply, 64 * KIB, now_us() + STOP_PATIENCE_US);
    bool refused = heard == 0; /* it had no room for another request */
    bool hangs = !refused && errno == ETIMEDOUT;
    /* One that has taken the request no longer listens. */
    AUTO_CLOSE int again = refused || hangs ? -1 : link_connect(store);
    if (keeper > 0 && (refused || hangs || again >= 0))
        kill(keeper, hangs ? SIGKILL : SIGTERM);
    return 0;
}

static int end_keeper(const Store *store, Error *err)
{
    /* Before the gate, which it may hold. Once awake it can store its jobs' logs. */
    pid_t keeper = store_keeper_pid(store);
    if (keeper > 0 && process_is_stopped(keeper))
        kill(keeper, SIGCONT);
    AUTO_UNLOCK int gate = store_lock(store, LOCK_GATE, err);
    if (gate < 0 || ask_to_stop(store, err) < 0)
        return -1;
    AUTO_UNLOCK int life = store_lock(store, LOCK_KEEPER, err);
    return life < 0 ? -1 : take_fd(&gate);
}

int workspace_halt(const Store *store, Error *err)
{
    AUTO_UNLOCK int gate = end_keeper(store, err);
    return gate < 0 || store_finish_reset(store, err) < 0 ? -1 : take_fd(&gate);
}

int workspace_stop(const Store *store, Error *err)
{
    AUTO_UNLOCK int gate = end_keeper(store, err);
    return gate < 0 ? -1 : 0;
}

json_t *op_stop(OperationCall *call, Error *err)
{
    return operation_done(workspace_stop(call->store, err));
}

json_t *op_reset(OperationCall *call, Error *err)
{
    AUTO_UNLOCK int gate = end_keeper(call->store, err);
    return operation_done(gate < 0 ? -1 : store_reset(call->store, err));
}

int workspace_remove(const Store *store, Error *err)
{
    AUTO_UNLOCK int gate = end_keeper(store, err);
    /* With no room even for a lock file, there can be no keeper either. */
    if (gate < 0 && err->errnum != ENOSPC && err->errnum != EDQUOT)
        return -1;
    return store_is_unnamed(store) ? keep_or_remove(store, err) : store_remove(store, err);
}

json_t *op_remove(OperationCall *call, Error *err)
{
    int removed = workspace_remove(call->store, err);
    if (call->is_command)
        store_sweep(NULL);
    return operation_done(removed);
}

Sandbox *workspace_open_for_model(const Policy *policy, char kept_name[STORE_MAX_NAME + 1],
                                  Error *err)
{
    AUTO_SANDBOX Sandbox *workspace = workspace_open(NULL, policy, 0, err);
    AUTO_STORE Store *store = workspace ? workspace_store(workspace, err) : NULL;
    return !store || keep_ask(store, kept_name, err) < 0 ? NULL : TAKE(workspace);
}

Store *workspace_fork(const Store *store, const char *tag, const char *name, Error *err)
{
    AUTO_JSON json_t *arguments =
        check_memory(json_pack("{so*}", "from", tag ? json_exact(tag) : NULL), err);
    OperationCall call =
        OPERATION_CALL(.store = store, .words = {&name, name != NULL}, .arguments = arguments);
    AUTO_JSON json_t *made = arguments ? operation_run("fork", &call, err) : NULL;
    return made ? store_open(store->state, json_string_value(made), err) : NULL;
}

static json_t *describe_damaged(const char *name, const Error *err)
{
    return json_pack("{ss ss so}", "name", name, "state", "damaged", "error", json_from_error(err));
}

static json_t *keeper_pid(const Store *store)
{
    AUTO_CLOSE int socket = link_connect(store);
    pid_t pid = socket < 0 ? 0 : link_peer(socket);
    return pid > 0 ? json_integer(pid) : json_null();
}

json_t *workspace_describe(const Store *store)
{
    Error err;
    AUTO_JSON json_t *record = record_read(store, &err);
    CLEANUP(policy_release) Policy *policy = record ? record_policy(store, record, &err) : NULL;
    if (!policy)
        return describe_damaged(store->name, &err);
    AUTO_ARENA Arena arena = {0};
    const char *workdir = policy_text(policy, OPT_WORKDIR);
    bool running = store_is_locked(store, LOCK_KEEPER);
    const char *state = "stopped";
    if (running)
        state = store_is_locked(store, LOCK_READY) ? "running" : "starting";
    time_t expiry = keep_expiry(store);
    const char *image = policy_text(policy, OPT_IMAGE);
    workdir = workdir ?: image ? NULL : path_join(&arena, store->path, STORE_WORK);
    return json_pack(
        "{ss? ss so so sb so sO? so* so*}", "name", store_is_unnamed(store) ? NULL : store->name,
        "state", state, "pid", running ? keeper_pid(store) : json_null(), "workdir",
        json_text(workdir), "private", !policy_has(policy, OPT_WORKDIR), "path",
        json_text(store->path), "created", json_object_get(record, "created"), "expires",
        expiry ? json_integer(expiry) : NULL, "image", image ? json_text(image) : NULL);
}

json_t *op_list(OperationCall *call, Error *err)
{
    if (call->is_command) {
        store_sweep(NULL);
        listing_sweep(NULL);
    }
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    if (store_list(NULL, &arena, &names, err) < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    vec_each (name, &names) {
        AUTO_STORE Store *store = store_open(NULL, *name, err);
        if (!store && same(err->code, "no_workspace"))
            continue;
        json_t *entry = store ? workspace_describe(store) : describe_damaged(*name, err);
        if (json_array_append_new(list, entry) < 0)
            return operation_done(fail_memory(err));
    }
    /* A program would take them for workspaces that it can open. */
    if (call->is_command)
        listing_describe_all(list);
    return TAKE(list);
}

static void add_row(Table *table, const json_t *entry)
{
    AUTO_ARENA Arena arena = {0};
    const char *image = json_get_text(entry, "image");
    const char *private = image ? arena_printf(&arena, "(the image %s)", image) : "(private)";
    const char *workdir =
        json_get_flag(entry, "private") ? private : json_get_text(entry, "workdir");
    table_add(table, "%s", json_get_text(entry, "name"));
    table_add(table, "%s", json_get_text(entry, "state"));
    table_add(table, "%s", time_at(entry, "created", false).text);
    if (json_object_get(entry, "expires"))
        table_add(table, "%s (kept until %s)", json_get_text(entry, "workdir") ?: private,
                  time_at(entry, "expires", false).text);
    else
        table_add(table, "%s",
                  workdir ?: json_get_text(json_object_get(entry, "error"), "message"));
}

void show_list(const json_t *list, Buf *out)
{
    table_show(out, "NAME STATE CREATED WORKDIR", list, add_row);
}

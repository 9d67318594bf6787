/* The calls about one sandbox as a whole. */
#include "http/e2b/access.h"
#include "http/e2b/call.h"
#include "http/served.h"
#include "http/variant.h"

/* Clients choose their features by the version of the daemon that we stand in for. */
#define ENVD_VERSION "0.6.4"

enum {
    MAX_FORKS = 100,
};

/* Names under "localhost" lead to the loopback by themselves, which those under an address do not.
 */
static json_t *domain_for(const E2bCall *call)
{
    const char *host = call_header(call->http, "Host");
    if (!starts_with(host, "127.") && !starts_with(host, "[::1]"))
        return json_text(host);
    const char *port = strchr(strchr(host, ']') ?: host, ':');
    return json_sprintf("localhost%s", port ?: "");
}

static json_t *describe_access(const E2bCall *call, const json_t *state)
{
    const Site *site = call_site(call->http);
    const char *id = json_get_text(state, "id");
    HttpToken access = sandbox_token(site, id, TOKEN_ACCESS);
    HttpToken traffic = sandbox_token(site, id, TOKEN_TRAFFIC);
    bool is_online = site_has_network(site) && !json_get_flag(state, "offline");
    return json_pack("{ss ss so sb s{sb ss}}", "envdAccessToken", access.text, "trafficAccessToken",
                     traffic.text, "domain", domain_for(call), "allowInternetAccess", is_online,
                     "lifecycle", "autoResume", json_get_flag(state, "auto_resume"), "onTimeout",
                     json_get_flag(state, "auto_pause") ? "pause" : "kill");
}

json_t *e2b_describe(const E2bCall *call, const json_t *state, bool for_list)
{
    const Site *site = call_site(call->http);
    json_int_t memory = json_get_integer(state, "memory") ?: (json_int_t)site->ceiling.memory;
    json_t *template = json_object_get(state, "template");
    AUTO_JSON json_t *all = json_pack(
        "{sO sO sO ss ss ss so so sO si sI si sn sn}", "sandboxID", json_object_get(state, "id"),
        "templateID", template, "alias", template, "clientID", "hutch", "envdVersion", ENVD_VERSION,
        "state", json_get_flag(state, "paused") ? "paused" : "running", "startedAt",
        json_time(json_get_integer(state, "started_ms")), "endAt",
        json_time(json_get_integer(state, "end_ms")), "metadata",
        json_object_get(state, "metadata"), "cpuCount", (int)sysconf(_SC_NPROCESSORS_ONLN),
        "memoryMB", memory / (json_int_t)MIB, "diskSizeMB", 0, "pausedRetentionSeconds",
        "expiresAt");
    if (!for_list && json_object_update_new(all, describe_access(call, state)) < 0)
        return NULL;
    return TAKE(all);
}

/* One that cannot start is not kept, and nor is one whose id its client will never hear. */
int e2b_start(E2bCall *call, E2bSandbox *made, Error *err)
{
    AUTO_SANDBOX Sandbox *workspace = workspace_open(made->store->name, NULL, 0, err);
    if (workspace && served_start(call->http, workspace, err) == 0 &&
        lifecycle_begin(made, call_site(call->http), err) == 0)
        return 0;
    Error ignored;
    workspace_remove(made->store, &ignored);
    if (made->live)
        live_forget(made->live);
    return -1;
}

static int read_timeout(const E2bCall *call, int64_t *timeout_s, Error *err)
{
    *timeout_s = USUAL_TIMEOUT_S;
    return field_number(call->message, "timeout", 0, LONGEST_TIMEOUT_S, timeout_s, err);
}

int e2b_get(E2bCall *call, Error *err)
{
    return e2b_reply(call, e2b_describe(call, call->sandbox.state, false), err);
}

int e2b_health(E2bCall *call, Error *err UNUSED)
{
    return call_reply_nothing(call->http);
}

int e2b_connect(E2bCall *call, Error *err)
{
    int64_t timeout_s;
    bool keeps_memory = true;
    if (field_of(call->message, "memoryMB") || field_of(call->message, "cpuCount"))
        return fail_not_served(err, "resizing a sandbox");
    if (read_timeout(call, &timeout_s, err) < 0 ||
        field_flag(call->message, "memory", &keeps_memory, err) < 0 ||
        lifecycle_resume(&call->sandbox, timeout_s, keeps_memory, err) < 0)
        return -1;
    return e2b_get(call, err);
}

int e2b_set_timeout(E2bCall *call, Error *err)
{
    int64_t timeout_s;
    if (!field_of(call->message, "timeout"))
        return fail(err, "request", "timeout is missing");
    return read_timeout(call, &timeout_s, err)
               ?: lifecycle_set_timeout(&call->sandbox, timeout_s, err)
               ?: call_reply_nothing(call->http);
}

int e2b_pause(E2bCall *call, Error *err)
{
    bool keeps_memory = true;
    return field_flag(call->message, "memory", &keeps_memory, err)
               ?: lifecycle_pause(&call->sandbox, keeps_memory, err)
               ?: call_reply_nothing(call->http);
}

int e2b_kill(E2bCall *call, Error *err)
{
    return lifecycle_kill(&call->sandbox, err) ?: call_reply_nothing(call->http);
}

/* A fork pauses the workspace itself, and would wait for the end of our pause. */
Store *e2b_copy(const E2bCall *call, Error *err)
{
    if (!json_get_flag(call->sandbox.state, "paused"))
        return served_create(call_site(call->http), NULL, (ServedOrigin){call->sandbox.store}, err);
    fail(err, "conflict", "the sandbox %s is paused", call->sandbox.store->name);
    with_fix(err, "connect to it");
    return NULL;
}

static json_t *fork_once(E2bCall *call, int64_t timeout_s, Error *err)
{
    AUTO_E2B_SANDBOX E2bSandbox made = {.state = json_copy(call->sandbox.state)};
    json_object_del(made.state, "idempotency_key");
    if (json_object_set_new(made.state, "timeout", json_integer(timeout_s)) < 0) {
        fail_memory(err);
        return NULL;
    }
    made.store = e2b_copy(call, err);
    if (!made.store || e2b_start(call, &made, err) < 0)
        return NULL;
    return check_memory(e2b_describe(call, made.state, false), err);
}

/* Each fork has an outcome of its own. */
int e2b_fork(E2bCall *call, Error *err)
{
    int64_t timeout_s;
    int64_t count = 1;
    if (read_timeout(call, &timeout_s, err) < 0 ||
        field_number(call->message, "count", 1, MAX_FORKS, &count, err) < 0)
        return -1;
    AUTO_JSON json_t *outcomes = json_array();
    while (count-- > 0 && !is_readable(call_cancel_fd(call->http))) {
        json_t *made = fork_once(call, timeout_s, err);
        json_t *outcome = made ? json_pack("{so}", "sandbox", made)
                               : json_pack("{so}", "error", error_describe(err));
        if (json_array_append_new(outcomes, outcome) < 0)
            return fail_memory(err);
    }
    return call_reply_json(call->http, 201, TAKE(outcomes), err);
}

#include "http/e2b/call.h"

#include <limits.h>
#include <time.h>

#include "base/path.h"
#include "base/text.h"
#include "http/e2b/connect.h"
#include "http/served.h"
#include "http/variant.h"
#include "workspace/handle.h"

static void e2b_call_free(E2bCall *call)
{
    sandbox_close(call->as_user);
    e2b_sandbox_close(&call->sandbox);
    json_decref(call->message);
    arena_free(&call->arena);
}

#define AUTO_E2B_CALL CLEANUP(e2b_call_free)

/* The request of a call that answers with a stream is one message, framed as in a stream. */
static json_t *read_framed(HttpCall *http, Error *err)
{
    size_t size;
    size_t offset = 0;
    const char *body = call_body(http, &size);
    AUTO_JSON json_t *message = NULL;
    int found =
        connect_next(body, size, &offset, call_site(http)->settings.max_body, &message, err);
    if (found == 0 || (found > 0 && offset != size))
        fail(err, "request", "the body must be exactly one whole message");
    return found > 0 && offset == size ? TAKE(message) : NULL;
}

/* Of the calls of Connect, those that take long are those with a stream in either direction. */
static int check_codec(HttpCall *http, const HttpRoute *route, Error *err)
{
    const char *wanted = route->lane == LANE_STREAMS ? TYPE_CONNECT : TYPE_JSON;
    if (starts_with(call_header(http, "Content-Type") ?: "", wanted))
        return 0;
    return fail_not_served(err, "%s with another Content-Type than %s", route->path, wanted);
}

static int run(E2bCall *call, Error *err)
{
    const HttpRoute *route = call_route(call->http);
    bool is_rpc = route_is_rpc(route);
    if (is_rpc && check_codec(call->http, route, err) < 0)
        return -1;
    if (route->streams_body || route->api == API_E2B_PORT)
        return route->e2b(call, err);
    call->message = is_rpc && route->lane == LANE_STREAMS ? read_framed(call->http, err)
                                                          : body_object(call->http, err);
    return call->message ? route->e2b(call, err) : -1;
}

int e2b_handle(HttpCall *http, Error *err)
{
    AUTO_E2B_CALL E2bCall call = {http};
    return run(&call, err);
}

int e2b_handle_sandbox(HttpCall *http, Error *err)
{
    AUTO_E2B_CALL E2bCall call = {http};
    return e2b_sandbox_open(&call.sandbox, call_site(http), call_part(http, "id"), err)
               ?: run(&call, err);
}

/* Inside a sandbox */

/* "" if it names none. A Basic user with a password is a browser's way to send the token. */
static const char *named_user(E2bCall *call)
{
    /* A signature covers the query, so no header may name another. */
    if (!route_is_rpc(call_route(call->http)))
        return call_query(call->http, "username") ?: "";
    const char *basic = call_header(call->http, "Authorization") ?: "";
    AUTO_BUF Buf pair = {0};
    bool has_user = starts_with(basic, "Basic ") &&
                    base64_add_decoded(&pair, basic + strlen("Basic ")) &&
                    ends_with(buf_text(&pair), ":");
    return has_user ? arena_slice(&call->arena, pair.data, pair.size - 1) : "";
}

/* Without an image there is one account, which answers to both of E2B's usual names. */
static int choose_user(E2bCall *call, Error *err)
{
    const char *user = named_user(call);
    bool has_image = json_get_flag(call->sandbox.state, "has_image");
    if (!*user || (!has_image && (same(user, "user") || same(user, "root"))))
        return 0;
    if (!has_image) {
        fail(err, "request", "there is no user \"%.60s\"", user);
        return with_fix(err, "name none: only a sandbox with an image has several");
    }
    if (variant_check_user(call_site(call->http), user, err) < 0 ||
        !(call->as_user = handle_attach(call->sandbox.store, &(Strings){0}, err)))
        return -1;
    sandbox_act_as(call->workspace = call->as_user, user);
    return 0;
}

static int enter(E2bCall *call, Error *err)
{
    E2bSandbox *sandbox = &call->sandbox;
    if (json_get_flag(sandbox->state, "paused")) {
        /* A look at its health must not wake it. */
        if (!json_get_flag(sandbox->state, "auto_resume") ||
            call_route(call->http)->e2b == e2b_health) {
            fail(err, "no_workspace", "the sandbox %s was not found running: it is paused",
                 sandbox->store->name);
            return with_fix(err, "connect to it");
        }
        if (lifecycle_resume(sandbox, json_get_integer(sandbox->state, "timeout"), true, err) < 0)
            return -1;
    }
    call->workspace = sandbox->live->workspace;
    if (!store_is_locked(sandbox->store, LOCK_READY) &&
        served_start(call->http, call->workspace, err) < 0)
        return -1;
    return live_hold(sandbox->live, err);
}

int e2b_handle_inside(HttpCall *http, Error *err)
{
    AUTO_E2B_CALL E2bCall call = {http};
    const char *id = call_address(http)->sandbox;
    if (e2b_sandbox_open(&call.sandbox, call_site(http), id, err) < 0 || enter(&call, err) < 0 ||
        (call_route(http)->api == API_E2B_ENVD && choose_user(&call, err) < 0))
        return -1;
    if (run(&call, err) == 0)
        return 0;
    if (call.sandbox.live->is_halted)
        return fail(err, "no_workspace",
                    "the sandbox %s was not found running: it has been "
                    "killed or paused, or its time is up",
                    id);
    return -1;
}

int e2b_reply(E2bCall *call, json_t *value, Error *err)
{
    return call_reply_json(call->http, 200, value, err);
}

/* Fields */

json_t *field_of(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

int field_text(const json_t *object, const char *key, const char **out, Error *err)
{
    const json_t *value = field_of(object, key);
    return value && !(*out = body_text(value, key, err)) ? -1 : 0;
}

int field_flag(const json_t *object, const char *key, bool *out, Error *err)
{
    const json_t *value = field_of(object, key);
    return value ? body_flag(value, key, out, err) : 0;
}

int field_number(const json_t *object, const char *key, int64_t least, int64_t most, int64_t *out,
                 Error *err)
{
    const json_t *value = field_of(object, key);
    if (!value)
        return 0;
    double number = json_number_value(value);
    if (!json_is_number(value) || number < (double)least || number > (double)most)
        return fail(err, "request", "%s must be a number from %lld to %lld", key, (long long)least,
                    (long long)most);
    *out = (int64_t)number;
    return 0;
}

json_t *field_texts(const json_t *object, const char *key, Error *err)
{
    json_t *texts = field_of(object, key);
    if (texts && !json_is_object(texts)) {
        fail(err, "request", "%s must be an object whose values are strings", key);
        return NULL;
    }
    const char *name;
    const json_t *value;
    json_object_foreach (texts, name, value) {
        if (!body_text(value, name, err)) {
            error_add_context(err, "%s", key);
            return NULL;
        }
    }
    return check_memory(texts ? json_copy(texts) : json_object(), err);
}

json_t *field_env(const E2bCall *call, const json_t *object, const char *key, Error *err)
{
    AUTO_JSON json_t *env = field_texts(object, key, err);
    json_t *own = json_object_get(call->sandbox.state, "env");
    if (env && own && json_object_update_missing(env, own) < 0) {
        fail_memory(err);
        return NULL;
    }
    return TAKE(env);
}

const char *e2b_path(E2bCall *call, const char *path, Error *err)
{
    const Live *live = call->sandbox.live;
    if (strlen(path) >= PATH_MAX) {
        fail(err, "request", "a path may have at most %d bytes", PATH_MAX - 1);
        return NULL;
    }
    if (same(path, "~") || starts_with(path, "~/"))
        path = arena_printf(&call->arena, "%s%s", live->home, path + 1);
    path = path_clean(&call->arena, path_join(&call->arena, live->cwd, path));
    return check_memory(call->arena.failed ? NULL : (char *)path, err);
}

const char *field_path(E2bCall *call, const char *key, Error *err)
{
    const char *path = body_text(field_of(call->message, key), key, err);
    if (path && !*path)
        fail(err, "request", "%s is empty", key);
    return path && *path ? e2b_path(call, path, err) : NULL;
}

json_t *json_time(int64_t ms)
{
    /* Protobuf's timestamps end with the year 9999, and a command can give a file any time. */
    ms = MIN(MAX(ms, 0), 253402300799000);
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&(time_t){ms / 1000}, &parts));
    return json_sprintf("%s.%03dZ", text, (int)(ms % 1000));
}

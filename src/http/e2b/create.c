/* Making a sandbox. A request can narrow the server's policy, and is refused what would widen it.
 */
#include <stdlib.h>

#include "http/api/command.h"
#include "http/e2b/call.h"
#include "http/served.h"
#include "http/variant.h"
#include "policy/quantity.h"

/* Programs that are written for E2B expect to start here. */
#define USUAL_WORKDIR "/home/user"

/* What the clients ask for when their caller names no template. */
static const char *const usual_templates[] = {"base", "code-interpreter-v1"};

static bool is_asked_for(const json_t *value)
{
    bool is_empty = json_is_object(value)  ? json_object_size(value) == 0
                    : json_is_array(value) ? json_array_size(value) == 0
                                           : !value || json_is_null(value) || json_is_false(value);
    return !is_empty;
}

/* A key that is not here might restrict the sandbox, so it is never just ignored. */
static int check_keys(json_t *object, const char *const *known, size_t count, const char *prefix,
                      Error *err)
{
    const char *key;
    const json_t *value;
    json_object_foreach (object, key, value)
        if (is_asked_for(value) && !is_one_of(key, known, count))
            return fail_not_served(err, "the option %s%.60s", prefix, key);
    return 0;
}

/* Of E2B's rules for the network, only "deny all" is ours to grant. */
static int read_network(const Site *site, const json_t *request, bool *is_offline, Error *err)
{
    static const char *const known[] = {"denyOut", "allowOut"};
    json_t *network = field_of(request, "network");
    bool may_connect = true;
    if (network && !json_is_object(network))
        return fail(err, "request", "network must be an object");
    if (json_is_true(json_object_get(network, "allowPublicTraffic")))
        return fail_not_served(err, "public ports, since every request needs a token");
    if (field_flag(request, "allow_internet_access", &may_connect, err) < 0 ||
        check_keys(network, known, COUNT(known), "network.", err) < 0)
        return -1;
    const json_t *denied = field_of(network, "denyOut");
    AUTO_JSON json_t *everything = json_string("0.0.0.0/0");
    *is_offline = !may_connect || json_array_has(denied, everything);
    if (is_asked_for(field_of(network, "allowOut")) ||
        (is_asked_for(denied) && !*is_offline && site_has_network(site))) {
        fail(err, "ceiling", "the hosts that a sandbox reaches belong to the server's policy");
        return with_fix(err, "start the server with --allow-host or --deny-host");
    }
    return 0;
}

/* Sandboxes share the machine's cores, so a number of them is only checked. */
static int read_size(const Site *site, const json_t *request, int64_t *memory, Error *err)
{
    int64_t cores = 1;
    if (field_number(request, "memoryMB", 1, INT32_MAX, memory, err) < 0 ||
        field_number(request, "cpuCount", 1, INT32_MAX, &cores, err) < 0)
        return -1;
    *memory *= (int64_t)MIB;
    if (cores > sysconf(_SC_NPROCESSORS_ONLN))
        return fail(err, "ceiling", "cpuCount may be at most %ld", sysconf(_SC_NPROCESSORS_ONLN));
    if ((uint64_t)*memory <= site->ceiling.memory)
        return 0;
    fail(err, "ceiling", "memory may be at most %s", size_text(site->ceiling.memory).text);
    return with_fix(err, "ask for less, or start the server with a larger --memory");
}

/* They are tried on a command now, so that a bad one does not fail every later call. */
static json_t *read_env(const json_t *request, Error *err)
{
    AUTO_JSON json_t *env = field_texts(request, "envVars", err);
    AUTO_COMMAND Command *trial =
        env ? check_memory(command_new((const char *[]){"true", NULL}), err) : NULL;
    return trial && command_take_env(trial, env, err) == 0 ? TAKE(env) : NULL;
}

static json_t *read_request(const E2bCall *call, Error *err)
{
    static const char *const known[] = {"templateID", "timeout",         "metadata",
                                        "envVars",    "cpuCount",        "memoryMB",
                                        "autoPause",  "autoPauseMemory", "autoResume",
                                        "network",    "secure",          "allow_internet_access"};
    const Site *site = call_site(call->http);
    json_t *request = call->message;
    const char *template = usual_templates[0];
    int64_t timeout_s = USUAL_TIMEOUT_S;
    int64_t memory = 0;
    bool is_offline = false;
    bool pauses = false;
    bool keeps_memory = true;
    bool resumes = false;
    if (check_keys(request, known, COUNT(known), "", err) < 0 ||
        field_text(request, "templateID", &template, err) < 0 ||
        field_number(request, "timeout", 0, LONGEST_TIMEOUT_S, &timeout_s, err) < 0 ||
        field_flag(request, "autoPause", &pauses, err) < 0 ||
        field_flag(request, "autoPauseMemory", &keeps_memory, err) < 0 ||
        field_flag(field_of(request, "autoResume"), "enabled", &resumes, err) < 0 ||
        read_size(site, request, &memory, err) < 0 ||
        read_network(site, request, &is_offline, err) < 0)
        return NULL;
    AUTO_JSON json_t *env = read_env(request, err);
    AUTO_JSON json_t *metadata = env ? field_texts(request, "metadata", err) : NULL;
    if (!metadata)
        return NULL;
    return check_memory(json_pack("{ss sO sO sI sI sb sb sb sb so}", "template", template,
                                  "metadata", metadata, "env", env, "timeout",
                                  (json_int_t)timeout_s, "memory", (json_int_t)memory, "offline",
                                  is_offline, "auto_pause", pauses, "auto_pause_memory",
                                  keeps_memory, "auto_resume", resumes, "idempotency_key",
                                  json_text(call_header(call->http, "Idempotency-Key"))),
                        err);
}

/* The private home takes the real one's path, so that place may be taken. */
static bool can_move_workdir(const Site *site)
{
    return site->has_mounts && !policy_has(site->policy, OPT_WORKDIR) &&
           !policy_has(site->policy, OPT_WORKDIR_AT) &&
           !starts_with(getenv("HOME") ?: "", USUAL_WORKDIR);
}

/* It keeps the policy and the variables of the sandbox that the snapshot was taken of. */
static Store *make_from_snapshot(Site *site, json_t *state, Error *err)
{
    static const char *const inherited[] = {"memory", "offline", "has_image"};
    AUTO_STORE Store *snapshot = e2b_find_snapshot(site, json_get_text(state, "template"), err);
    if (!snapshot && same(err->code, "not_found")) {
        fail(err, "ceiling", "this server offers no template \"%.100s\"",
             json_get_text(state, "template"));
        with_fix(err, "name none, or a snapshot, or start the server with --allow-image NAME");
    }
    if (!snapshot)
        return NULL;
    AUTO_JSON json_t *old = e2b_snapshot_of(snapshot);
    for (size_t i = 0; i < COUNT(inherited); i++) {
        const char *key = inherited[i];
        if ((json_get_flag(state, key) || json_get_integer(state, key)) &&
            json_differ_at(state, old, key)) {
            fail_not_served(err, "another memory or network than the snapshot has");
            return NULL;
        }
        best_effort(json_object_set(state, key, json_object_get(old, key)));
    }
    best_effort(
        json_object_update_missing(json_object_get(state, "env"), json_object_get(old, "env")));
    return served_create(site, NULL, (ServedOrigin){snapshot}, err);
}

static Store *make(Site *site, json_t *state, Error *err)
{
    const char *template = json_get_text(state, "template");
    bool is_image = site_offers_image(site, template);
    if (!is_image && !is_one_of(template, usual_templates, COUNT(usual_templates)))
        return make_from_snapshot(site, state, err);
    const char *image = is_image ? template : policy_text(site->policy, OPT_IMAGE);
    AUTO_JSON json_t *variant = check_memory(
        json_pack("{ss* ss* sO sO}", "image", image, "workdir_at",
                  !image && can_move_workdir(site) ? USUAL_WORKDIR : NULL, "memory",
                  json_object_get(state, "memory"), "offline", json_object_get(state, "offline")),
        err);
    best_effort(json_object_set_new(state, "has_image", json_boolean(image)));
    return variant ? served_create(site, NULL, (ServedOrigin){.variant = variant}, err) : NULL;
}

typedef struct {
    const char *key;
    json_t *found;
} KeySearch;

static void look_for_key(const Store *store, void *context)
{
    KeySearch *search = context;
    AUTO_JSON json_t *state = search->found ? NULL : e2b_state_of(store);
    if (same(json_get_text(state, "idempotency_key") ?: "", search->key))
        search->found = TAKE(state);
}

/* The state of the sandbox that an earlier request with the same Idempotency-Key has made. */
static json_t *made_earlier(const Site *site, const json_t *state)
{
    Error ignored;
    KeySearch search = {json_get_text(state, "idempotency_key")};
    if (search.key && *search.key)
        best_effort(served_each(site, look_for_key, &search, &ignored));
    return search.found;
}

int e2b_create(E2bCall *call, Error *err)
{
    Site *site = call_site(call->http);
    E2bSandbox *made = &call->sandbox;
    if (!(made->state = read_request(call, err)))
        return -1;
    AUTO_JSON json_t *earlier = made_earlier(site, made->state);
    if (earlier)
        return call_reply_json(call->http, 201, e2b_describe(call, earlier, false), err);
    made->store = make(site, made->state, err);
    if (!made->store || e2b_start(call, made, err) < 0)
        return -1;
    return call_reply_json(call->http, 201, e2b_describe(call, made->state, false), err);
}

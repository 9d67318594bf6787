#include "http/served.h"

#include "http/variant.h"
#include "os/wakeup.h"
#include "policy/file.h"
#include "workspace/grants.h"
#include "workspace/handle.h"
#include "workspace/network.h"

/* A member of the record, which `reset` keeps and a fork copies. */
#define MARK "served"
/* Another, with the variant that it was made with. */
#define VARIANT "variant"

/* Its owner may have widened it since, with `hutch allow` or `hutch create --update`. */
static int check_policy(const Site *site, const Store *store, const json_t *record, Error *err)
{
    CLEANUP(policy_release) Policy *policy = record_policy(store, record, err);
    if (!policy || workspace_add_hosts(store, policy, err) < 0 ||
        grants_add_to(store, policy, err) < 0)
        return -1;
    CLEANUP(policy_release)
    Policy *expected = variant_policy(site, site->policy, json_object_get(record, VARIANT), err);
    if (!expected)
        return -1;
    AUTO_JSON json_t *theirs = policy_to_json(policy);
    AUTO_JSON json_t *ours = policy_to_json(expected);
    if (!theirs || !ours)
        return fail_memory(err);
    for (OptionId id = 0; id < OPT_COUNT; id++) {
        if (!json_differ_at(theirs, ours, options[id].name))
            continue;
        fail(err, "ceiling", "workspace %s has another %s than this server", store->name,
             option_flag(id).text);
        return with_fix(err, "on the host, give it the server's policy with `hutch create --update`"
                             " or `hutch allow --remove`, or remove it with `hutch rm`");
    }
    return 0;
}

Store *served_open(const Site *site, const char *name, Error *err)
{
    AUTO_STORE Store *store = store_open(NULL, name, err);
    AUTO_JSON json_t *record = store ? record_read(store, err) : NULL;
    if (record && json_get_flag(record, MARK))
        return check_policy(site, store, record, err) < 0 ? NULL : TAKE(store);
    if (record || same(err->code, "bad_name") || same(err->code, "no_workspace") ||
        same(err->code, "damaged")) {
        fail(err, "no_workspace", "there is no workspace named %.100s", name);
        with_fix(err, "POST /v1/workspaces makes one");
    }
    return NULL;
}

Store *served_store(HttpCall *call, Error *err)
{
    return served_open(call_site(call), call_part(call, "name"), err);
}

Sandbox *served_sandbox(HttpCall *call, Error *err)
{
    AUTO_STORE Store *store = served_store(call, err);
    AUTO_SANDBOX Sandbox *workspace = store ? handle_attach(store, &(Strings){0}, err) : NULL;
    if (!workspace ||
        (!store_is_locked(store, LOCK_READY) && served_start(call, workspace, err) < 0))
        return NULL;
    return TAKE(workspace);
}

/* All of them */

int served_each(const Site *site, void (*act)(const Store *store, void *context), void *context,
                Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    if (store_list(NULL, &arena, &names, err) < 0)
        return -1;
    vec_each (name, &names) {
        AUTO_STORE Store *store = served_open(site, *name, err);
        if (store)
            act(store, context);
    }
    return 0;
}

json_t *served_describe(const Store *store)
{
    AUTO_JSON json_t *all = workspace_describe(store);
    return json_pack("{ss sO sO?}", "name", store->name, "state", json_object_get(all, "state"),
                     "created", json_object_get(all, "created"));
}

static void add_description(const Store *store, void *list)
{
    json_array_append_new(list, served_describe(store));
}

json_t *served_list(const Site *site, Error *err)
{
    AUTO_JSON json_t *list = json_array();
    return served_each(site, add_description, list, err) < 0 ? NULL : TAKE(list);
}

static void stop_one(const Store *store, void *context UNUSED)
{
    Error ignored;
    if (store_is_locked(store, LOCK_KEEPER))
        workspace_stop(store, &ignored);
}

void served_stop_all(const Site *site)
{
    Error ignored;
    served_each(site, stop_one, NULL, &ignored);
}

/* Making one */

static void count_one(const Store *store UNUSED, void *count)
{
    ++*(uint64_t *)count;
}

/* Those still being made are counted too, so that no lock is held while a fork is copied. */
static int check_room(const Site *site, uint64_t being_made, Error *err)
{
    uint64_t count = being_made;
    if (served_each(site, count_one, &count, err) < 0)
        return -1;
    if (count <= site->settings.max_workspaces)
        return 0;
    fail(err, "too_many", "there may be at most %llu workspaces",
         (unsigned long long)site->settings.max_workspaces);
    return with_fix(err, "delete one, or start the server with a larger --max-workspaces");
}

static Store *make_empty(const Site *site, const char *name, json_t *variant, Error *err)
{
    CLEANUP(policy_release) Policy *policy = variant_policy(site, site->stored, variant, err);
    AUTO_STORE Store *draft = policy ? workspace_draft(policy, NULL, err) : NULL;
    AUTO_JSON json_t *record = draft ? record_read(draft, err) : NULL;
    if (!record)
        return NULL;
    if (json_object_set_new(record, MARK, json_true()) < 0 ||
        (variant && json_object_set(record, VARIANT, variant) < 0)) {
        fail_memory(err);
        return NULL;
    }
    return record_write(draft, record, err) < 0 || store_publish(draft, name, err) < 0
               ? NULL
               : TAKE(draft);
}

Store *served_create(Site *site, const char *name, ServedOrigin from, Error *err)
{
    char random[RANDOM_HEX_SIZE];
    if (name ? store_check_name(name, err) < 0 : random_hex(random, err) < 0)
        return NULL;
    name = name ?: random;
    Store *made = NULL;
    if (check_room(site, ++site->being_made, err) == 0)
        made = from.original ? workspace_fork(from.original, from.tag, name, err)
                             : make_empty(site, name, from.variant, err);
    site->being_made--;
    if (!made && same(err->code, "exists"))
        error_set_fix(err, "choose another name, or give none");
    return made;
}

/* Waiting for a keeper */

json_t *served_await(HttpCall *call, Request *request, Error *err)
{
    AUTO_REQUEST Request *owned = request;
    json_t *answer = owned ? request_await(owned, call_cancel_fd(call), err) : NULL;
    if (!answer && is_readable(call_cancel_fd(call)))
        fail_cancelled(err);
    return answer;
}

int served_start(HttpCall *call, Sandbox *workspace, Error *err)
{
    AUTO_JSON json_t *answer =
        served_await(call, request_start(workspace, &(Question){"start"}, err), err);
    return answer ? 0 : -1;
}

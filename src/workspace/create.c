/* Making a workspace, and opening one that exists with the same policy or with a new one. */
#include <time.h>

#include "policy/file.h"
#include "policy/image/image.h"
#include "workspace/environment.h"
#include "workspace/handle.h"
#include "workspace/layout.h"
#include "workspace/link.h"
#include "workspace/sources.h"

/*
 * These widen nothing that a command can reach, so opening a workspace again may change them.
 * The Python package sets "hold" by where it is installed.
 */
static const char *const changeable[] = {
    "pip", "npm", "setup", "setup_allow_host", "preload", "skill", "stop_after", "hold",
};
/* The workspace's own files would be stranded, or laid over the wrong folder. */
static const char *const fixed[] = {"workdir", "cow", "overlay", "image"};

/* What a workspace is made from. */
typedef struct {
    const Policy *policy;
    const char *program;
    Strings environment; /* ends with NULL */
} Spec;

static void spec_free(Spec *spec)
{
    vec_free(&spec->environment);
}

/* After whatever the environment holds already, which therefore wins. */
static int add_own_environment(Spec *spec, Error *err)
{
    for (char **variable = environ; variable && *variable; variable++)
        vec_push(&spec->environment, *variable);
    return vec_push(&spec->environment, NULL) ? 0 : fail_memory(err);
}

static Plan *compile_spec(const Store *store, const Spec *spec, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Mounts extra = {0};
    AUTO_VEC Strings variables = {0};
    PlanInputs inputs = {&arena, (Policy *)spec->policy, &extra, &variables};
    PlanContext context = {.environment = spec->environment.items, .program = spec->program};
    return layout_compile(store, &inputs, context, err);
}

/* Checks the spec against this host, and gives the members of a record that follow from it. */
static json_t *describe_spec(const Store *store, const Spec *spec, Error *err)
{
    if (layout_make_named_folders(store, spec->policy, err) < 0)
        return NULL;
    CLEANUP(plan_release) Plan *plan = compile_spec(store, spec, err);
    if (!plan)
        return NULL;
    AUTO_JSON json_t *members =
        json_pack("{so so so so}", "policy", policy_to_json(spec->policy), "policy_files",
                  link_pack_texts(&spec->policy->files), "program",
                  spec->program ? json_exact(spec->program) : json_null(), "sources",
                  sources_record(spec->policy));
    if (!check_memory(members, err) ||
        environment_record(members, spec->environment.items, plan, err) < 0)
        return NULL;
    return TAKE(members);
}

static int write_first_record(const Store *draft, json_t *members, Error *err)
{
    AUTO_JSON json_t *record = json_pack("{si sI s{}}", "format", STORE_FORMAT, "created",
                                         (json_int_t)time(NULL), "sections");
    if (json_object_update(record, members) < 0)
        return fail_memory(err);
    return record_write(draft, record, err);
}

/* `credentials` gets the variables that the record withholds. */
static Store *draft_spec(Spec *spec, Strings *credentials, Error *err)
{
    if (add_own_environment(spec, err) < 0)
        return NULL;
    AUTO_STORE Store *draft = store_draft(NULL, err);
    AUTO_JSON json_t *members = draft ? describe_spec(draft, spec, err) : NULL;
    if (!members || write_first_record(draft, members, err) < 0)
        return NULL;
    environment_withheld(members, spec->environment.items, credentials);
    return TAKE(draft);
}

Policy *policy_with_cow_workdir(const Policy *policy, Error *err)
{
    CLEANUP(policy_release) Policy *copy = policy_copy(policy, err);
    if (!copy)
        return NULL;
    if (!policy_flag(policy, OPT_COW) || policy_has(policy, OPT_WORKDIR))
        return TAKE(copy);
    CLEANUP(plan_release) Plan *plan = plan_compile(policy, NULL, err);
    if (!plan || policy_add(copy, OPT_WORKDIR, plan->workdir, NULL, "/", err) < 0)
        return NULL;
    return TAKE(copy);
}

Store *workspace_draft(const Policy *policy, const char *program, Error *err)
{
    CLEANUP(policy_release) Policy *whole = policy_with_cow_workdir(policy, err);
    CLEANUP(spec_free) Spec spec = {whole, program};
    AUTO_VEC Strings credentials = {0};
    return whole ? draft_spec(&spec, &credentials, err) : NULL;
}

/* Only its owner can restart an unnamed workspace, so no credential need go to the disk. */
static Sandbox *create_unnamed(const Policy *policy, Error *err)
{
    CLEANUP(spec_free) Spec spec = {0};
    CLEANUP(policy_release)
    Policy *storable = policy_without_credentials(policy, &spec.environment, err);
    spec.policy = storable;
    AUTO_VEC Strings credentials = {0};
    AUTO_STORE Store *draft = storable ? draft_spec(&spec, &credentials, err) : NULL;
    Sandbox *sandbox = draft ? handle_attach(draft, &credentials, err) : NULL;
    if (sandbox) {
        store_publish(draft, NULL, err);
        store_sweep(draft->state);
    }
    return sandbox;
}

static int check_same_walls(const Store *store, const json_t *old, const json_t *new, Error *err)
{
    for (OptionId id = 0; id < OPT_COUNT; id++) {
        if (is_one_of(options[id].name, changeable, COUNT(changeable)) ||
            !json_differ_at(old, new, options[id].name))
            continue;
        fail(err, "exists", "workspace %s exists already, and its %s is different", store->name,
             option_flag(id).text);
        return with_fix(err, "add --update to replace its policy, or choose another name");
    }
    return 0;
}

static int check_same_files(const Store *store, const json_t *old, const json_t *new, Error *err)
{
    for (size_t i = 0; i < COUNT(fixed); i++) {
        if (!json_differ_at(old, new, fixed[i]))
            continue;
        fail(err, "exists", "workspace %s exists already, and its --%s cannot be changed",
             store->name, fixed[i]);
        return with_fix(err, "give the same as before, choose another name, or first: hutch rm %s",
                        store->name);
    }
    return 0;
}

static int merge_members(json_t *record, void *members, Error *err)
{
    /* The owner has spoken, so set-up steps may have their hosts again; see keeper/setup.c. */
    json_object_del(json_object_get(json_object_get(record, "sections"), "setup"), "repairing");
    return json_object_update(record, members) < 0 ? fail_memory(err) : 0;
}

static int replace_members(const Store *store, json_t *members, Error *err)
{
    AUTO_UNLOCK int gate = workspace_halt(store, err);
    return gate < 0 ? -1 : record_edit(store, merge_members, members, err);
}

static bool names_files(const json_t *policy)
{
    for (size_t i = 0; i < COUNT(fixed); i++)
        if (json_object_get(policy, fixed[i]))
            return true;
    return false;
}

/* Options that leave out the workspace's folders, or that are only ports, are no whole policy. */
static bool is_addition(const json_t *record, const Policy *policy)
{
    AUTO_JSON json_t *given = policy_to_json(policy);
    size_t ports = policy->values[OPT_PUBLISH].count;
    return (ports > 0 && policy->total == ports) ||
           (given && names_files(json_object_get(record, "policy")) && !names_files(given));
}

bool workspace_keeps_policy(const char *name, const Policy *policy)
{
    Error ignored;
    AUTO_STORE Store *store = store_open(NULL, name, &ignored);
    AUTO_JSON json_t *record = store ? record_read(store, &ignored) : NULL;
    return record && (policy->total == 0 || is_addition(record, policy));
}

static bool has_value(const Policy *policy, OptionId id, const Value *value)
{
    policy_each (other, policy, id)
        if (same(other->text ?: "", value->text ?: "") &&
            same(other->second ?: "", value->second ?: "") && other->number == value->number &&
            other->mode == value->mode)
            return true;
    return false;
}

/* The stored policy, and after it what it lacks of `more`, which may be NULL. */
static Policy *extend(const Store *store, const json_t *record, const Policy *more, Error *err)
{
    CLEANUP(policy_release) Policy *policy = record_policy(store, record, err);
    if (!policy || !more)
        return TAKE(policy);
    for (OptionId id = 0; id < OPT_COUNT; id++)
        policy_each (value, more, id)
            if (!has_value(policy, id, value) && policy_store(policy, id, *value, err) < 0)
                return NULL;
    vec_each (file, &more->files)
        if (!strings_contain(&policy->files, *file))
            vec_push(&policy->files, arena_copy(&policy->arena, *file));
    return TAKE(policy);
}

static int update(const Store *store, const json_t *record, const Policy *policy, Error *err)
{
    bool is_whole = policy && !is_addition(record, policy);
    CLEANUP(policy_release) Policy *extended = is_whole ? NULL : extend(store, record, policy, err);
    CLEANUP(spec_free) Spec spec = {is_whole ? policy : extended, json_get_text(record, "program")};
    if (!spec.policy || add_own_environment(&spec, err) < 0)
        return -1;
    AUTO_JSON json_t *new = policy_to_json(spec.policy);
    if (check_same_files(store, json_object_get(record, "policy"), new, err) < 0)
        return -1;
    CLEANUP(policy_release) Policy *old = record_policy(store, record, err);
    if (!old || image_check_same_ids(old, spec.policy, err) < 0)
        return -1;
    AUTO_JSON json_t *members = describe_spec(store, &spec, err);
    return members ? replace_members(store, members, err) : -1;
}

static int reconcile(const Store *store, const Policy *policy, unsigned flags, Error *err)
{
    if (!policy && !(flags & HUTCH_UPDATE))
        return 0;
    AUTO_JSON json_t *record = record_read(store, err);
    if (!record)
        return -1;
    if (flags & HUTCH_UPDATE)
        return update(store, record, policy, err);

    const json_t *old = json_object_get(record, "policy");
    AUTO_JSON json_t *members = json_pack("{so}", "policy", policy_to_json(policy));
    const json_t *new = json_object_get(members, "policy");
    if (!new)
        return fail_memory(err);
    if (json_equal(old, new))
        return 0;
    if (check_same_files(store, old, new, err) < 0 || check_same_walls(store, old, new, err) < 0)
        return -1;
    return replace_members(store, members, err);
}

/* Of two processes that make the same name, one publishes and the other finds it there. */
static Store *find_or_make(const char *name, const Policy *policy, bool *made, Error *err)
{
    for (;;) {
        Store *found = store_open(NULL, name, err);
        if (found || !same(err->code, "no_workspace"))
            return found;
        AUTO_STORE Store *draft = workspace_draft(policy, NULL, err);
        if (!draft)
            return NULL;
        *made = store_publish(draft, name, err) == 0;
        if (*made || !same(err->code, "exists"))
            return *made ? TAKE(draft) : NULL;
    }
}

Sandbox *workspace_open(const char *name, const Policy *policy, unsigned flags, Error *err)
{
    static const Policy default_policy;
    CLEANUP(policy_release) Policy *whole = policy ? policy_with_cow_workdir(policy, err) : NULL;
    if (policy && !whole)
        return NULL;
    policy = whole;
    if (!name)
        return create_unnamed(policy ?: &default_policy, err);
    bool made = false;
    AUTO_STORE Store *store = flags & HUTCH_CREATE
                                  ? find_or_make(name, policy ?: &default_policy, &made, err)
                                  : store_open(NULL, name, err);
    if (!store || (!made && reconcile(store, policy, flags, err) < 0))
        return NULL;
    return handle_attach(store, &(Strings){0}, err);
}

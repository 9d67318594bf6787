#include "workspace/grants.h"

#include "base/path.h"
#include "base/text.h"
#include "net/net.h"
#include "os/holding.h"
#include "policy/image/image.h"
#include "policy/network/network.h"
#include "policy/resolve.h"
#include "sandbox/widen/widen.h"
#include "workspace/layout.h"
#include "workspace/link.h"
#include "workspace/log.h"
#include "workspace/network.h"
#include "workspace/sources.h"

#define SECTION "grants"

static const OptionId kinds[] = {OPT_READ, OPT_WRITE, OPT_PUBLISH};

pthread_mutex_t grants_turn = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    OptionId id;
    const char *value;
    bool removes;
} Grant;

/* The stored ones */

static void list_values(const json_t *object, OptionId id, Arena *arena, Strings *out)
{
    link_unpack_texts(json_object_get(object, options[id].name), arena, out);
}

static bool leads_to(const Value *rule, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    Resolved found;
    resolve_path(&arena, rule->text, &found);
    return same(found.real, path);
}

static void drop_read_rule(Policy *policy, const char *path)
{
    size_t count = 0;
    policy_each (value, policy, OPT_READ)
        if (!leads_to(value, path))
            policy->values[OPT_READ].items[count++] = *value;
    policy->total -= policy->values[OPT_READ].count - count;
    policy->values[OPT_READ].count = count;
}

/* A path cannot have both rules, and the one that allows more is what a grant means. */
static int add_rule(Policy *policy, OptionId id, const char *value, Error *err)
{
    if (id == OPT_WRITE)
        drop_read_rule(policy, value);
    policy_each (rule, policy, OPT_WRITE)
        if (id == OPT_READ && leads_to(rule, value))
            return 0;
    return policy_add(policy, id, value, NULL, "/", err);
}

static bool is_still_itself(const char *path)
{
    AUTO_ARENA Arena arena = {0};
    Resolved found;
    return resolve_path(&arena, path, &found) && found.link_count == 0;
}

int grants_add_to(const Store *store, Policy *policy, Error *err)
{
    AUTO_JSON json_t *section = section_read(store, SECTION, err);
    AUTO_ARENA Arena arena = {0};
    for (const OptionId *id = kinds; section && id < kinds + COUNT(kinds); id++) {
        AUTO_VEC Strings values = {0};
        list_values(section, *id, &arena, &values);
        vec_each (value, &values)
            if ((*id == OPT_PUBLISH ? !network_is_host(policy) : is_still_itself(*value)) &&
                add_rule(policy, *id, *value, err) < 0)
                return -1;
    }
    return !section ? -1 : arena.failed ? fail_memory(err) : 0;
}

int grants_describe(const Store *store, json_t *object, Error *err)
{
    AUTO_JSON json_t *section = section_read(store, SECTION, err);
    if (!section)
        return -1;
    return json_object_update(object, section) < 0 ? fail_memory(err) : 0;
}

void grants_show(const json_t *object, Buf *out)
{
    AUTO_ARENA Arena arena = {0};
    for (const OptionId *id = kinds; id < kinds + COUNT(kinds); id++) {
        AUTO_VEC Strings values = {0};
        list_values(object, *id, &arena, &values);
        vec_each (value, &values) {
            buf_printf(out, "%s ", option_flag(*id).text);
            text_add_quoted(out, *value);
            buf_putc(out, '\n');
        }
    }
}

void grants_list_writable(const Store *store, Arena *arena, Strings *out)
{
    Error ignored;
    AUTO_JSON json_t *section = section_read(store, SECTION, &ignored);
    list_values(section, OPT_WRITE, arena, out);
}

static int edit_section(json_t *section, void *context, Error *err)
{
    const Grant *grant = context;
    const char *key = options[grant->id].name;
    AUTO_JSON json_t *value = json_exact(grant->value);
    AUTO_JSON json_t *list = json_incref(json_object_get(section, key)) ?: json_array();
    size_t before = json_array_size(list);
    for (size_t at = before; at-- > 0;)
        if (json_equal(json_array_get(list, at), value))
            json_array_remove(list, at);
    if (grant->removes && json_array_size(list) == before)
        return fail(err, "usage", "%s %s is not among the rules that were added",
                    option_flag(grant->id).text, grant->value);
    if (!grant->removes && json_array_append(list, value) < 0)
        return fail_memory(err);
    int stored =
        json_array_size(list) ? json_object_set(section, key, list) : json_object_del(section, key);
    return stored < 0 ? fail_memory(err) : 0;
}

static int remember(const Store *store, Grant grant, Error *err)
{
    if (section_edit(store, SECTION, edit_section, &grant, err) < 0)
        return -1;
    log_add(store, json_pack("{ss ss so}", "event", grant.removes ? "removed" : "granted", "option",
                             options[grant.id].name, "value", json_text(grant.value)));
    return 0;
}

/* Adding one, in the keeper if there is one */

int grants_advise_restart(const Store *store, OptionId id, const char *value, Error *err)
{
    if (!same(err->code, "unenforceable"))
        return -1;
    if (!store_is_unnamed(store))
        return with_fix(err, "stop it with `hutch stop %s`, and give the rule again", store->name);
    AUTO_BUF Buf quoted = {0};
    text_add_quoted(&quoted, value);
    return with_fix(err, "start it again with %s %s", option_flag(id).text, buf_text(&quoted));
}

static Plan *compile(const OperationCall *call, Policy *policy, Error *err)
{
    /* Only a workspace has jobs, and folders of its own. */
    if (call->keeper && !call->keeper->jobs)
        return plan_compile(
            policy, &(PlanContext){.without_workdir = !policy_has(policy, OPT_WORKDIR)}, err);
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Mounts extra = {0};
    AUTO_VEC Strings variables = {0};
    PlanInputs inputs = {&arena, policy, &extra, &variables};
    return layout_compile(call->store, &inputs, (PlanContext){0}, err);
}

static int judge_path(const OperationCall *call, Policy *policy, Grant grant, Error *err)
{
    bool is_writable = grant.id == OPT_WRITE;
    if (call->keeper)
        return sandbox_judge_path(call->workspace, grant.value, is_writable);
    CLEANUP(plan_release) Plan *plan = compile(call, policy, err);
    return plan ? (int)plan_judge_path(plan, grant.value, is_writable) : -1;
}

/* These two return whether there is something to store. */
static int add_path(const OperationCall *call, Policy *policy, Grant grant, Error *err)
{
    int state = judge_path(call, policy, grant, err);
    CLEANUP(policy_release) Policy *before = state < 0 ? NULL : policy_copy(policy, err);
    if (!before || add_rule(policy, grant.id, grant.value, err) < 0 ||
        image_check_same_ids(before, policy, err) < 0)
        return -1;
    if (state == PATH_IS_SHOWN)
        return false;
    CLEANUP(plan_release) Plan *wider = compile(call, policy, err);
    if (!wider || !call->keeper)
        return wider ? true : -1;
    if (state == PATH_IS_PROTECTED)
        fail(err, "unenforceable", "%s is protected, and stays so while the sandbox runs",
             grant.value);
    else if (state == PATH_IS_COPIED)
        fail(err, "unenforceable", "%s is copy-on-write, and stays so while the sandbox runs",
             grant.value);
    else if (sandbox_add_path(call->workspace, TAKE(wider), grant.value, err) == 0)
        return true;
    return grants_advise_restart(call->store, grant.id, grant.value, err);
}

static int add_port(const OperationCall *call, Policy *policy, Grant grant, Error *err)
{
    NetworkPlan before = {0};
    NetworkPlan after = {0};
    if (network_is_host(policy))
        return fail(err, "policy", "with --net host, every port inside is the host's already");
    if (network_list_ports(policy, &before, err) < 0 ||
        add_rule(policy, OPT_PUBLISH, grant.value, err) < 0 ||
        network_list_ports(policy, &after, err) < 0)
        return -1;
    if (after.published_count == before.published_count)
        return false;
    const char *backend = call->keeper ? sandbox_backend(call->workspace)
                                       : policy_text(policy, OPT_BACKEND) ?: "auto";
    if (!same(backend, "native") && !same(backend, "auto")) {
        fail(err, "unenforceable", "--publish needs the native backend");
        return with_fix(err, "see `hutch doctor` for why it is not in use, or take --net host");
    }
    if (!call->keeper)
        return true;
    if (workspace_check_relay(call->store, call->keeper->policy, err) < 0 ||
        sandbox_add_relay(call->workspace, err) < 0 ||
        relay_publish(sandbox_relay(call->workspace), after.published[before.published_count],
                      err) < 0)
        return -1;
    return true;
}

int grants_find_kind(const char *name, Error *err)
{
    for (const OptionId *id = kinds; id < kinds + COUNT(kinds); id++)
        if (same(options[*id].name, name ?: ""))
            return (int)*id;
    return fail(err, "usage", "only \"read\", \"write\" and \"publish\" can be granted");
}

json_t *op_grant(OperationCall *call, Error *err)
{
    int id = grants_find_kind(operation_value(call, "option"), err);
    if (id < 0)
        return NULL;
    Grant grant = {(OptionId)id, operation_word(call)};
    CLEANUP(policy_release)
    Policy *policy = call->keeper ? policy_copy(call->keeper->policy, err)
                                  : record_read_policy(call->store, err);
    /* A caller's own process may fork, and has nothing that the lock is for. */
    pthread_mutex_t unshared = PTHREAD_MUTEX_INITIALIZER;
    HOLDING(call->keeper ? &grants_turn : &unshared);
    if (!policy || workspace_add_hosts(call->store, policy, err) < 0 ||
        grants_add_to(call->store, policy, err) < 0)
        return NULL;
    int is_new = (id == OPT_PUBLISH ? add_port : add_path)(call, policy, grant, err);
    if (is_new < 0 || (is_new && remember(call->store, grant, err) < 0))
        return NULL;
    return json_boolean(is_new);
}

/* In the caller's process */

/* A link that a command could have made must not choose what is granted. */
static const char *find_path(const OperationCall *call, OptionId id, const char *text, Arena *arena,
                             Error *err)
{
    CLEANUP(policy_release) Policy *typed = policy_new();
    if ((typed ? policy_add(typed, id, text, NULL, NULL, err) : fail_memory(err)) < 0)
        return NULL;
    const char *path = policy_text(typed, id);
    const char *real = sources_resolve(call->store, path, FOLLOW_NONE, arena, err);
    if (real && !same(real, path_clean(arena, path)))
        operation_note(call, "%s leads to %s, which is its name inside", text, real);
    return real ? arena_copy(arena, real) : NULL;
}

/* What a process has open, or stands in, could not be taken from it. */
static int take_back(const Store *store, Grant grant, Error *err)
{
    AUTO_UNLOCK int gate = store_lock(store, LOCK_GATE, err);
    if (gate < 0)
        return -1;
    if (!store_is_locked(store, LOCK_KEEPER))
        return remember(store, grant, err);
    fail(err, "busy", "a path or a port cannot be taken from a sandbox that runs");
    return store_is_unnamed(store) ? with_fix(err, "end it, and start it again")
                                   : with_fix(err, "first: hutch stop %s", store->name);
}

static int change_one(const OperationCall *call, Grant grant, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    if (grant.id != OPT_PUBLISH &&
        !(grant.value = find_path(call, grant.id, grant.value, &arena, err)))
        return -1;
    if (grant.removes)
        return take_back(call->store, grant, err);
    if (grant.id != OPT_PUBLISH && access(grant.value, F_OK) < 0)
        return fail_errno_as(err, "policy", "use %s %s", option_flag(grant.id).text, grant.value);
    AUTO_JSON json_t *arguments = json_pack("{ss}", "option", options[grant.id].name);
    OperationCall inner = OPERATION_CALL(.workspace = call->workspace, .store = call->store,
                                         .words = {&grant.value, 1}, .arguments = arguments);
    AUTO_JSON json_t *is_new = operation_run("grant", &inner, err);
    if (json_is_false(is_new))
        operation_note(call, "it has %s %s already", option_flag(grant.id).text, grant.value);
    return is_new ? 0 : -1;
}

int grants_change(const OperationCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    int count = 0;
    for (const OptionId *id = kinds; id < kinds + COUNT(kinds); id++) {
        AUTO_VEC Strings values = {0};
        list_values(call->arguments, *id, &arena, &values);
        if (values.count && operation_flag(call, "deny"))
            return fail(err, "usage", "--deny is for hosts, and not for %s", option_flag(*id).text);
        vec_each (value, &values)
            if (change_one(call, (Grant){*id, *value, operation_flag(call, "remove")}, err) < 0)
                return -1;
        count += (int)values.count;
    }
    return arena.failed ? fail_memory(err) : count;
}

#include "workspace/network.h"

#include "policy/network/network.h"
#include "policy/network/verdict.h"
#include "workspace/request.h"

#define SECTION "network"

static const OptionId lists[] = {[HOSTS_ALLOW] = OPT_ALLOW_HOST, [HOSTS_DENY] = OPT_DENY_HOST};

typedef struct {
    HostsChange change;
    const Strings *rules;
    const Policy *policy; /* as stored */
    json_t *before;       /* the section as it was */
} Amendment;

static int add_section(const json_t *section, Policy *policy, Error *err)
{
    for (size_t at = 0; at < COUNT(lists); at++) {
        size_t index;
        const json_t *rule;
        json_array_foreach (json_object_get(section, options[lists[at]].name), index, rule)
            if (policy_add(policy, lists[at], json_string_value(rule), NULL, NULL, err) < 0)
                return -1;
    }
    return 0;
}

int workspace_add_hosts(const Store *store, Policy *policy, Error *err)
{
    AUTO_JSON json_t *section = section_read(store, SECTION, err);
    return section ? add_section(section, policy, err) : -1;
}

/* Returns how many were there. */
static int take_out(json_t *section, OptionId id, const char *rule)
{
    json_t *list = json_object_get(section, options[id].name);
    int count = 0;
    for (size_t at = json_array_size(list); at-- > 0;)
        if (same(json_string_value(json_array_get(list, at)) ?: "", rule))
            count += json_array_remove(list, at) == 0;
    return count;
}

/* Turning a rule round replaces it; otherwise the denial would win for ever. */
static int put_in(json_t *section, HostsChange change, const char *text, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Rule denying;
    if (rule_parse(&arena, text, true, &denying, err) < 0)
        return -1;
    Rule allowing = denying; /* they differ only in a URL's port, which a denial does without */
    if (rule_parse(&arena, text, false, &allowing, err) < 0 && change == HOSTS_ALLOW)
        return -1;
    EndpointText spelled[] = {rule_text(&allowing), rule_text(&denying)};
    int found = take_out(section, OPT_ALLOW_HOST, spelled[HOSTS_ALLOW].text) +
                take_out(section, OPT_DENY_HOST, spelled[HOSTS_DENY].text);
    if (change == HOSTS_REMOVE && !found) {
        fail(err, "usage", "%s is not among the rules that were added", spelled[HOSTS_ALLOW].text);
        return with_fix(err, "a rule of the workspace's own policy is overridden with --deny");
    }
    if (change == HOSTS_REMOVE)
        return 0;

    const char *key = options[lists[change]].name;
    if (!json_object_get(section, key))
        json_object_set_new(section, key, json_array());
    if (json_array_append_new(json_object_get(section, key), json_string(spelled[change].text)) < 0)
        return fail_memory(err);
    return 0;
}

static int amend(json_t *section, void *context, Error *err)
{
    Amendment *amendment = context;
    amendment->before = json_deep_copy(section);
    CLEANUP(policy_release) Policy *whole = policy_new();
    if (!amendment->before || !whole)
        return fail_memory(err);
    vec_each (text, amendment->rules)
        if (put_in(section, amendment->change, *text, err) < 0)
            return -1;
    /* Rules that the next start would refuse must not be stored. */
    if (policy_merge(whole, amendment->policy, err) < 0 || add_section(section, whole, err) < 0)
        return -1;
    return network_check(whole, err);
}

static int check_changeable(const Store *store, const Policy *policy, Error *err)
{
    if (network_is_host(policy))
        return fail(err, "policy", "host rules cannot hold in a workspace with --net host");
    if (!store_is_unnamed(store) || network_has_rules(policy))
        return 0;
    fail(err, "policy", "this sandbox was opened without network rules, and has no relay");
    return with_fix(err, "open it with any allow_host or deny_host, or give it a name");
}

static int tell_keeper(Sandbox *workspace, Error *err)
{
    AUTO_JSON json_t *answer =
        workspace_ask(workspace, &(Question){NETWORK_RELOAD, .if_running = true}, err);
    return answer || same(err->code, "stopped") ? 0 : -1;
}

int workspace_change_hosts(Sandbox *workspace, HostsChange change, const Strings *rules, Error *err)
{
    AUTO_STORE Store *store = workspace_store(workspace, err);
    CLEANUP(policy_release) Policy *policy = store ? record_read_policy(store, err) : NULL;
    if (!policy || check_changeable(store, policy, err) < 0)
        return -1;

    Amendment amendment = {change, rules, policy};
    int stored = section_edit(store, SECTION, amend, &amendment, err);
    AUTO_JSON json_t *before = amendment.before;
    if (stored < 0)
        return -1;
    if (tell_keeper(workspace, err) == 0)
        return 0;
    /* What was to narrow the rules stays, so that the next start obeys it. */
    Error ignored;
    if (change == HOSTS_ALLOW && section_write(store, SECTION, before, &ignored) == 0)
        tell_keeper(workspace, &ignored);
    return -1;
}

json_t *workspace_hosts(Sandbox *workspace, Error *err)
{
    AUTO_STORE Store *store = workspace_store(workspace, err);
    CLEANUP(policy_release) Policy *policy = store ? record_read_policy(store, err) : NULL;
    AUTO_RULES Rules rules = {0};
    if (!policy || workspace_add_hosts(store, policy, err) < 0 ||
        rules_add_policy(&rules, policy, err) < 0)
        return NULL;
    json_t *json = rules_to_json(&rules);
    if (!json)
        fail_memory(err);
    return json;
}

#include "workspace/network.h"

#include "base/text.h"
#include "net/net.h"
#include "os/holding.h"
#include "policy/network/network.h"
#include "policy/network/verdict.h"
#include "policy/toolchain/caches.h"
#include "sandbox/widen/widen.h"
#include "workspace/asker.h"
#include "workspace/grants.h"
#include "workspace/listing.h"
#include "workspace/log.h"
#include "workspace/review/kept_run.h"
#include "workspace/service.h"

#define SECTION "network"

typedef enum {
    HOSTS_ALLOW,
    HOSTS_DENY,
    HOSTS_REMOVE,
} HostsChange;

/* For hosts and then for requests, each in the order of HostsChange. */
static const OptionId lists[] = {OPT_ALLOW_HOST, OPT_DENY_HOST, OPT_ALLOW_HTTP, OPT_DENY_HTTP};

typedef struct {
    HostsChange change;
    const Strings *rules;
    const Policy *policy; /* as stored */
    json_t *before;       /* the section as it was */
} RuleEdit;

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
        if (same(json_text_at(list, at) ?: "", rule))
            count += json_array_remove(list, at) == 0;
    return count;
}

/* A rule for a host, or for requests, in its one spelling. */
static const char *spell(Arena *arena, const char *text, bool denies, Error *err)
{
    Rule host;
    RequestRule request;
    if (request_rule_is_meant(text))
        return request_rule_parse(arena, text, denies, &request, err) < 0 ? NULL : request.text;
    return rule_parse(arena, text, denies, &host, err) < 0
               ? NULL
               : arena_copy(arena, rule_text(&host).text);
}

/* Turning a rule round replaces it; otherwise the denial would win for ever. */
static int put_in(json_t *section, HostsChange change, const char *text, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const OptionId *pair = lists + (request_rule_is_meant(text) ? 2 : 0);
    const char *denying = spell(&arena, text, true, err);
    const char *allowing = denying ? spell(&arena, text, false, err) : NULL;
    if (!denying || (!allowing && change == HOSTS_ALLOW))
        return -1;
    /* They differ only in a URL's port, which a denial does without. */
    const char *spelled[] = {allowing ?: denying, denying};
    int found = take_out(section, pair[HOSTS_ALLOW], spelled[HOSTS_ALLOW]) +
                take_out(section, pair[HOSTS_DENY], spelled[HOSTS_DENY]);
    if (change == HOSTS_REMOVE && !found) {
        fail(err, "usage", "%s is not among the rules that were added", spelled[HOSTS_ALLOW]);
        return with_fix(err, "a rule of the workspace's own policy is overridden with --deny");
    }
    if (change == HOSTS_REMOVE)
        return 0;

    const char *key = options[pair[change]].name;
    if (!json_object_get(section, key))
        json_object_set_new(section, key, json_array());
    if (json_array_append_new(json_object_get(section, key), json_text(spelled[change])) < 0)
        return fail_memory(err);
    return 0;
}

static int edit_rules(json_t *section, void *context, Error *err)
{
    RuleEdit *edit = context;
    edit->before = json_deep_copy(section);
    CLEANUP(policy_release) Policy *whole = policy_new();
    if (!edit->before || !whole)
        return fail_memory(err);
    vec_each (text, edit->rules)
        if (put_in(section, edit->change, *text, err) < 0)
            return -1;
    /* Rules that the next start would refuse must not be stored. */
    if (policy_merge(whole, edit->policy, err) < 0 || add_section(section, whole, err) < 0)
        return -1;
    return network_check(whole, err);
}

int workspace_check_relay(const Store *store, const Policy *policy, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    if (network_is_host(policy))
        return fail(err, "policy", "host rules cannot hold in a workspace with --net host");
    if (!store_is_unnamed(store) || network_has_rules(policy) || listing_name(store, &arena))
        return 0;
    fail(err, "policy", "this sandbox was opened without network rules, and has no relay");
    return with_fix(err, "open it with any allow_host or deny_host, or give it a name");
}

static void (*hosts_listener)(void);

void workspace_on_hosts_change(void (*listener)(void))
{
    hosts_listener = listener;
}

/* Gives a running workspace's relay the rules that are stored now. */
json_t *op_reload_hosts(OperationCall *call, Error *err)
{
    if (!call->keeper)
        return json_null();
    /* One at a time, or rules that were read earlier could reach the relay later. */
    HOLDING(&grants_turn);
    if (hosts_listener)
        hosts_listener();
    CLEANUP(policy_release) Policy *policy = policy_copy(call->keeper->policy, err);
    if (!policy || workspace_add_hosts(call->store, policy, err) < 0)
        return NULL;
    if (caches_check_network(sandbox_plan(call->workspace), policy, err) < 0 ||
        (network_allows_hosts(policy) && sandbox_add_relay(call->workspace, err) < 0))
        return operation_done(
            grants_advise_restart(call->store, OPT_ALLOW_HOST, operation_word(call), err));
    Relay *relay = sandbox_relay(call->workspace);
    return operation_done(relay ? relay_set_rules(relay, policy, err) : 0);
}

static void log_change(const OperationCall *call, HostsChange change)
{
    static const char *const events[] = {"granted", "denied", "removed"};
    vec_each (rule, &call->words) {
        OptionId id = lists[(request_rule_is_meant(*rule) ? 2 : 0) + (change == HOSTS_DENY)];
        log_add(call->store,
                json_pack("{ss ss so}", "event", events[change], "option",
                          option_flag(id).text + strlen("--"), "value", json_text(*rule)));
    }
}

/* Makes the change for all of the rules, or for none. */
static int change_hosts(OperationCall *call, HostsChange change, const Policy *policy, Error *err)
{
    if (workspace_check_relay(call->store, policy, err) < 0)
        return -1;
    RuleEdit edit = {change, &call->words, policy};
    int stored = section_edit(call->store, SECTION, edit_rules, &edit, err);
    AUTO_JSON json_t *before = edit.before;
    if (stored < 0)
        return -1;
    int reloaded = operation_status(operation_run("network_reload", call, err));
    if (reloaded == 0 || change != HOSTS_ALLOW)
        log_change(call, change);
    if (reloaded == 0)
        return 0;
    /* What was to narrow the rules stays, so that the next start obeys it. */
    Error ignored;
    if (change == HOSTS_ALLOW && section_write(call->store, SECTION, before, &ignored) == 0)
        json_decref(operation_run("network_reload", call, &ignored));
    return -1;
}

const char *localhost_hint(Arena *arena, const char *text)
{
    Error ignored;
    Rule rule;
    if (rule_parse(arena, text, false, &rule, &ignored) < 0 || !rule_is_localhost(&rule))
        return NULL;
    return arena_printf(arena,
                        "inside, localhost is the sandbox itself; the rule 127.0.0.1:%s reaches a "
                        "server on this machine",
                        rule.port > 0 ? arena_printf(arena, "%d", rule.port) : "PORT");
}

static void note_ineffective(const OperationCall *call, const Rules *rules)
{
    AUTO_ARENA Arena arena = {0};
    vec_each (text, &call->words) {
        const char *hint = localhost_hint(&arena, *text);
        if (hint)
            operation_note(call, "%s", hint);
        Error ignored;
        Endpoint host;
        if (rule_parse_endpoint(*text, &host, &ignored) < 0)
            continue;
        Verdict verdict = rules_judge(rules, &host);
        if (verdict.kind == VERDICT_DENIED)
            operation_note(call, "%s is still refused, by %s", endpoint_text(&host).text,
                           verdict_reason(verdict, &host).text);
    }
}

static int choose_change(const OperationCall *call, Error *err)
{
    bool deny = operation_flag(call, "deny");
    bool remove = operation_flag(call, "remove");
    if (deny && remove)
        return fail(err, "usage", "give --deny or --remove, not both");
    return deny ? HOSTS_DENY : remove ? HOSTS_REMOVE : HOSTS_ALLOW;
}

static void note_questions(const OperationCall *call)
{
    Error ignored;
    AUTO_ASKER Asker *asker = asker_new(call->store, &ignored);
    for (HostQuestion question; asker && asker_next(asker, &question);)
        operation_note(call, "%s waits %d s more for an answer", question.host,
                       question.seconds_left);
}

static json_t *describe_rules(const OperationCall *call, Policy *policy, HostsChange change,
                              bool only_lists, Error *err)
{
    AUTO_RULES Rules rules = {0};
    if (workspace_add_hosts(call->store, policy, err) < 0 ||
        rules_add_policy(&rules, policy, err) < 0)
        return NULL;
    if (change == HOSTS_ALLOW)
        note_ineffective(call, &rules);
    if (only_lists && call->note)
        note_questions(call);
    if (call->as_text && !only_lists)
        return json_null();
    AUTO_JSON json_t *listing = rules_to_json(&rules);
    return grants_describe(call->store, listing, err) < 0 ? NULL : TAKE(listing);
}

json_t *op_allow(OperationCall *call, Error *err)
{
    if (kept_run_check_ended(call->store, err) < 0)
        return operation_done(with_fix(
            err, "this name has only its changes; give the one that `hutch ls` calls running"));
    int change = choose_change(call, err);
    int others = change < 0 ? -1 : grants_change(call, err);
    if (others < 0)
        return NULL;
    bool only_lists = others == 0 && call->words.count == 0;
    if (only_lists && change != HOSTS_ALLOW)
        return operation_done(
            fail(err, "usage", "--%s needs a host", change == HOSTS_DENY ? "deny" : "remove"));
    CLEANUP(policy_release) Policy *policy = record_read_policy(call->store, err);
    if (!policy || (call->words.count && change_hosts(call, change, policy, err) < 0))
        return NULL;
    json_t *answer = describe_rules(call, policy, change, only_lists, err);
    /* A run that was waiting for this host may have ended by now, and its record is gone. */
    return answer || only_lists || !log_has_ended(call->store) ? answer : json_null();
}

void show_hosts(const json_t *rules, Buf *out)
{
    for (size_t at = 0; at < RULE_OPTION_COUNT; at++) {
        size_t index;
        const json_t *rule;
        json_array_foreach (json_object_get(rules, options[rule_options[at]].name), index, rule) {
            buf_printf(out, "%s ", option_flag(rule_options[at]).text);
            text_add_quoted(out, json_string_value(rule));
            buf_putc(out, '\n');
        }
    }
    grants_show(rules, out);
}

#include "policy/network/verdict.h"

#include <stdio.h>

#include "base/text.h"

const OptionId rule_options[RULE_OPTION_COUNT] = {
    OPT_ALLOW_HOST, OPT_DENY_HOST, OPT_ALLOW_HTTP, OPT_DENY_HTTP, OPT_SECRET,
};

int rules_add(Rules *rules, const char *text, bool denies, Error *err)
{
    Rule rule;
    if (rule_parse(&rules->arena, text, denies, &rule, err) < 0)
        return -1;
    return vec_push(denies ? &rules->deny : &rules->allow, rule) ? 0 : fail_memory(err);
}

static int imply_host(Rules *rules, Rule host, OptionId id, const char *text, Error *err)
{
    AUTO_BUF Buf flag = {0};
    buf_printf(&flag, "%s ", option_flag(id).text);
    text_add_quoted(&flag, text);
    host.implied_by = arena_copy(&rules->arena, buf_text(&flag));
    return vec_push(&rules->allow, host) && !rules->arena.failed ? 0 : fail_memory(err);
}

static const char *secret_text(Arena *arena, const SecretRule *secret)
{
    return arena_printf(arena, "%s@%s", secret->name, rule_text(&secret->host).text);
}

static int add_secret(Rules *rules, const char *text, Error *err)
{
    SecretRule secret;
    if (secret_rule_parse(&rules->arena, text, &secret, err) < 0)
        return -1;
    if (!vec_push(&rules->secrets, secret))
        return fail_memory(err);
    return imply_host(rules, secret.host, OPT_SECRET, secret_text(&rules->arena, &secret), err);
}

static int add_request_rule(Rules *rules, const char *text, bool denies, Error *err)
{
    RequestRule rule;
    if (request_rule_parse(&rules->arena, text, denies, &rule, err) < 0)
        return -1;
    if (!vec_push(denies ? &rules->deny_http : &rules->allow_http, rule))
        return fail_memory(err);
    return denies ? 0 : imply_host(rules, rule.host, OPT_ALLOW_HTTP, rule.text, err);
}

int rules_add_option(Rules *rules, OptionId id, const char *text, Error *err)
{
    if (id == OPT_SECRET)
        return add_secret(rules, text, err);
    if (id == OPT_ALLOW_HTTP || id == OPT_DENY_HTTP)
        return add_request_rule(rules, text, id == OPT_DENY_HTTP, err);
    return rules_add(rules, text, id == OPT_DENY_HOST, err);
}

int rules_add_policy(Rules *rules, const Policy *policy, Error *err)
{
    for (size_t at = 0; at < RULE_OPTION_COUNT; at++)
        policy_each (value, policy, rule_options[at])
            if (rules_add_option(rules, rule_options[at], value->text, err) < 0)
                return with_context(err, "%s", option_flag(rule_options[at]).text);
    return 0;
}

static json_t *list_to_json(const RuleList *rules)
{
    json_t *list = json_array();
    vec_each (rule, rules)
        if (!rule->implied_by)
            json_array_append_new(list, json_string(rule_text(rule).text));
    return list;
}

static void add_text(json_t *json, OptionId id, const char *text)
{
    if (!json_object_get(json, options[id].name))
        json_object_set_new(json, options[id].name, json_array());
    json_array_append_new(json_object_get(json, options[id].name), json_text(text));
}

json_t *rules_to_json(const Rules *rules)
{
    AUTO_ARENA Arena arena = {0};
    json_t *json = json_pack("{so so}", "allow_host", list_to_json(&rules->allow), "deny_host",
                             list_to_json(&rules->deny));
    vec_each (rule, &rules->allow_http)
        add_text(json, OPT_ALLOW_HTTP, rule->text);
    vec_each (rule, &rules->deny_http)
        add_text(json, OPT_DENY_HTTP, rule->text);
    vec_each (secret, &rules->secrets)
        add_text(json, OPT_SECRET, secret_text(&arena, secret));
    return json;
}

void rules_free(Rules *rules)
{
    vec_free(&rules->allow);
    vec_free(&rules->deny);
    vec_free(&rules->allow_http);
    vec_free(&rules->deny_http);
    vec_free(&rules->secrets);
    arena_free(&rules->arena);
}

Verdict rules_judge(const Rules *rules, const Endpoint *target)
{
    vec_each (rule, &rules->deny)
        if (rule_denies(rule, target))
            return (Verdict){VERDICT_DENIED, rule};

    /* A range does not take in a narrower special one: 0.0.0.0/0 and "*" hold nothing private. */
    int least_bits = 0;
    if (!*target->name)
        address_class(target->address, &least_bits);
    vec_each (rule, &rules->allow)
        if (rule->bits >= least_bits && rule_allows_port(rule, target->port) &&
            rule_covers_host(rule, target))
            return (Verdict){VERDICT_ALLOWED, rule};
    return (Verdict){VERDICT_UNLISTED};
}

Verdict rules_judge_resolved(const Rules *rules, const Endpoint *address)
{
    Verdict verdict = rules_judge(rules, address);
    if (verdict.kind == VERDICT_UNLISTED && address_class(address->address, NULL) == ADDRESS_PUBLIC)
        verdict.kind = VERDICT_ALLOWED;
    return verdict;
}

bool rules_may_ask(const Rules *rules, const Endpoint *target)
{
    return rules_judge(rules, target).kind == VERDICT_UNLISTED && !endpoint_is_loopback(target) &&
           (*target->name || address_class(target->address, NULL) == ADDRESS_PUBLIC);
}

/* Nothing in a rule's one spelling needs more than a pair of quotes. */
static VerdictText flag_text(const char *flag, const char *rule)
{
    VerdictText out;
    const char *quote = strpbrk(rule, "*[") ? "'" : "";
    snprintf(out.text, sizeof out.text, "%s %s%s%s", flag, quote, rule, quote);
    return out;
}

VerdictText verdict_reason(Verdict verdict, const Endpoint *target)
{
    VerdictText out = {"no rule allows it"};
    if (verdict.rule && verdict.rule->implied_by) {
        snprintf(out.text, sizeof out.text, "%s", verdict.rule->implied_by);
        return out;
    }
    if (verdict.rule)
        return flag_text(verdict.kind == VERDICT_DENIED ? "--deny-host" : "--allow-host",
                         rule_text(verdict.rule).text);
    AddressClass kind = address_class(target->address, NULL);
    if (!*target->name && kind != ADDRESS_PUBLIC)
        snprintf(out.text, sizeof out.text, "no rule allows this %s address",
                 address_class_name(kind));
    return out;
}

VerdictText verdict_fix(Verdict verdict, const Endpoint *target)
{
    if (verdict.kind == VERDICT_DENIED)
        return flag_text("remove --deny-host", rule_text(verdict.rule).text);
    Endpoint wanted = *target;
    if (port_is_web(wanted.port))
        wanted.port = 0;
    return flag_text("--allow-host", endpoint_text(&wanted).text);
}

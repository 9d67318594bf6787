#include "policy/network/verdict.h"

#include <stdio.h>

int rules_add(Rules *rules, const char *text, bool denies, Error *err)
{
    Rule rule;
    if (rule_parse(&rules->arena, text, denies, &rule, err) < 0)
        return -1;
    return vec_push(denies ? &rules->deny : &rules->allow, rule) ? 0 : fail_memory(err);
}

int rules_add_policy(Rules *rules, const Policy *policy, Error *err)
{
    static const OptionId ids[] = {OPT_ALLOW_HOST, OPT_DENY_HOST};
    for (size_t at = 0; at < COUNT(ids); at++)
        policy_each (value, policy, ids[at])
            if (rules_add(rules, value->text, ids[at] == OPT_DENY_HOST, err) < 0)
                return with_context(err, "%s", option_flag(ids[at]).text);
    return 0;
}

static json_t *list_to_json(const RuleList *rules)
{
    json_t *list = json_array();
    vec_each (rule, rules)
        json_array_append_new(list, json_string(rule_text(rule).text));
    return list;
}

json_t *rules_to_json(const Rules *rules)
{
    return json_pack("{so so}", "allow_host", list_to_json(&rules->allow), "deny_host",
                     list_to_json(&rules->deny));
}

void rules_free(Rules *rules)
{
    vec_free(&rules->allow);
    vec_free(&rules->deny);
    arena_free(&rules->arena);
}

static bool is_web_port(int port)
{
    return port == PORT_HTTP || port == PORT_HTTPS;
}

static const Rule *find_denial(const Rules *rules, const Endpoint *target)
{
    Endpoint unwrapped = *target;
    unwrapped.address = address_unwrap(target->address);
    vec_each (rule, &rules->deny)
        if ((rule->port <= 0 || rule->port == target->port) &&
            (rule_covers_host(rule, target) || rule_covers_host(rule, &unwrapped)))
            return rule;
    return NULL;
}

static bool allows_port(const Rule *rule, int port)
{
    return !port || rule->port == PORT_ANY || (rule->port ? rule->port == port : is_web_port(port));
}

Verdict rules_judge(const Rules *rules, const Endpoint *target)
{
    const Rule *denial = find_denial(rules, target);
    if (denial)
        return (Verdict){VERDICT_DENIED, denial};

    /* A range does not take in a narrower special one: 0.0.0.0/0 holds no private address. */
    int least_bits = 0;
    if (!*target->name)
        address_class(target->address, &least_bits);
    vec_each (rule, &rules->allow)
        if (rule->bits >= least_bits && allows_port(rule, target->port) &&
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
    if (verdict.rule)
        return flag_text(verdict.kind == VERDICT_DENIED ? "--deny-host" : "--allow-host",
                         rule_text(verdict.rule).text);
    VerdictText out = {"no rule allows it"};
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
    if (is_web_port(wanted.port))
        wanted.port = 0;
    return flag_text("--allow-host", endpoint_text(&wanted).text);
}

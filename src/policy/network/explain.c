/* What `hutch explain` says of the network. */
#include <stdio.h>

#include "policy/network/network.h"
#include "policy/network/verdict.h"

const char *network_mode(const Plan *plan)
{
    if (plan->host_network)
        return "host";
    return plan->network && plan->network->reaches_out ? "allowlist" : "none";
}

json_t *network_describe(const Plan *plan)
{
    AUTO_RULES Rules rules = {0};
    Error ignored;
    if (rules_add_policy(&rules, plan->policy, &ignored) < 0)
        return NULL;
    const NetworkPlan *network = plan->network;
    json_t *host_ports = json_array();
    json_t *published = json_array();
    for (size_t at = 0; network && at < network->host_port_count; at++)
        json_array_append_new(host_ports, json_sprintf("%d", network->host_ports[at]));
    for (size_t at = 0; network && at < network->published_count; at++)
        json_array_append_new(published, json_sprintf("%d:%d", network->published[at].host_port,
                                                      network->published[at].port));
    json_t *json = rules_to_json(&rules);
    json_object_set_new(json, "host_port", host_ports);
    json_object_set_new(json, "publish", published);
    return json;
}

static json_t *answer(const Endpoint *target, const char *reason, const char *fix)
{
    return json_pack("{ss sb ss ss?}", "host", endpoint_text(target).text, "allowed", !fix,
                     "reason", reason, "fix", fix);
}

static json_t *explain_localhost(const Plan *plan, const Rules *rules, const Endpoint *target)
{
    VerdictText flag;
    snprintf(flag.text, sizeof flag.text, "--host-port %d", target->port);
    for (size_t at = 0; plan->network && at < plan->network->host_port_count; at++)
        if (plan->network->host_ports[at] == target->port)
            return answer(target, flag.text, NULL);

    Address address = *target->name ? ADDRESS_LOCALHOST : target->address;
    Endpoint plain = endpoint_at(address, target->port);
    Verdict verdict = rules_judge(rules, &plain);
    if (verdict.kind == VERDICT_UNLISTED)
        return answer(target, "inside, that is the sandbox's own loopback", flag.text);
    return answer(target, verdict_reason(verdict, &plain).text,
                  verdict.kind == VERDICT_ALLOWED ? NULL : verdict_fix(verdict, &plain).text);
}

static bool is_localhost(const Endpoint *target)
{
    return *target->name ? same(target->name, "localhost") : address_is_localhost(target->address);
}

json_t *network_explain(const Plan *plan, const char *subject, Error *err)
{
    AUTO_RULES Rules rules = {0};
    Endpoint target;
    if (rule_parse_endpoint(subject, &target, err) < 0 ||
        rules_add_policy(&rules, plan->policy, err) < 0)
        return NULL;
    target.port = target.port ?: PORT_HTTPS;

    json_t *json;
    Verdict verdict = rules_judge(&rules, &target);
    if (plan->host_network)
        json = answer(&target, "--net host", NULL);
    else if (is_localhost(&target))
        json = explain_localhost(plan, &rules, &target);
    else
        json = answer(&target, verdict_reason(verdict, &target).text,
                      verdict.kind == VERDICT_ALLOWED ? NULL : verdict_fix(verdict, &target).text);
    if (!json)
        fail_memory(err);
    return json;
}

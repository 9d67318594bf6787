/* What `hutch explain` says of the network. */
#include <stdio.h>

#include "policy/network/network.h"
#include "policy/network/request_verdict.h"
#include "policy/quantity.h"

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
    if (network && network->ask_us)
        json_object_set_new(json, "ask_timeout", json_string(time_text(network->ask_us).text));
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

static json_t *explain_host(const Plan *plan, const char *subject, Error *err)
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
    else if (policy_flag(plan->policy, OPT_ASK) && rules_may_ask(&rules, &target))
        json = answer(&target, "no rule allows it, so --ask has it wait for your answer",
                      verdict_fix(verdict, &target).text);
    else
        json = answer(&target, verdict_reason(verdict, &target).text,
                      verdict.kind == VERDICT_ALLOWED ? NULL : verdict_fix(verdict, &target).text);
    if (!json)
        fail_memory(err);
    return json;
}

static void add_request_verdict(json_t *json, const Rules *rules, const RequestSummary *request)
{
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf reason = {0};
    AUTO_BUF Buf fix = {0};
    request_add_text(&text, request);
    json_object_set_new(json, "host", json_text(buf_text(&text)));
    RequestVerdict verdict = rules_judge_request(rules, request);
    if (!json_is_true(json_object_get(json, "allowed")) ||
        (verdict.kind == VERDICT_ALLOWED && !verdict.rule))
        return;
    request_add_reason(&reason, verdict);
    json_object_set_new(json, "reason", json_text(buf_text(&reason)));
    if (verdict.kind == VERDICT_ALLOWED)
        return;
    request_add_fix(&fix, verdict, request);
    json_object_set_new(json, "allowed", json_false());
    json_object_set_new(json, "fix", json_text(buf_text(&fix)));
}

static json_t *explain_request(const Plan *plan, const char *subject, Error *err)
{
    AUTO_RULES Rules rules = {0};
    AUTO_REQUEST_PATH RequestPath path = {0};
    const char *method = arena_slice(&rules.arena, subject, strcspn(subject, " "));
    const char *url = subject + strlen(method) + strspn(subject + strlen(method), " ");
    const char *host = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    const char *rest = host + strcspn(host, "/?#");
    const char *origin = arena_slice(&rules.arena, url, rest - url);
    rest = *rest == '/' ? rest : "/";
    Endpoint target;
    if (rule_parse_endpoint(origin, &target, err) < 0 ||
        rules_add_policy(&rules, plan->policy, err) < 0)
        return NULL;
    if (!request_path_read(&path, rest, strcspn(rest, "?#"))) {
        fail(err, "policy", "no request's path has a NUL in it");
        return NULL;
    }
    target.port = target.port ?: PORT_HTTPS;
    if (same(target.name, "localhost"))
        target = endpoint_at(ADDRESS_LOCALHOST, target.port);
    json_t *json = explain_host(plan, origin, err);
    if (json)
        add_request_verdict(json, &rules, &(RequestSummary){method, &target, &path});
    return json;
}

json_t *network_explain(const Plan *plan, const char *subject, Error *err)
{
    return request_rule_is_meant(subject) ? explain_request(plan, subject, err)
                                          : explain_host(plan, subject, err);
}

#include "policy/network/request_verdict.h"

#include "base/text.h"

enum {
    MAX_PATH_SHOWN = 200
};

bool secret_goes_to(const SecretRule *secret, const Endpoint *target)
{
    return rule_allows_port(&secret->host, target->port) && rule_covers_host(&secret->host, target);
}

/* How closely an allowing rule names the target; -1 if it does not at all. */
static int closeness(const Rule *rule, const Endpoint *target)
{
    if (!rule_allows_port(rule, target->port) || !rule_covers_host(rule, target))
        return -1;
    /* "*" is the public internet, so it leaves a --host-port alone. */
    if (rule->name && !*target->name && address_class(target->address, NULL) != ADDRESS_PUBLIC)
        return -1;
    return rule->name ? (int)strlen(rule->name) : rule->bits;
}

/*
 * A host that an --allow-http covers takes only what those allow. But one that --allow-host or
 * --secret names more closely stays open, so 'GET *' can be added to an API that takes a POST.
 */
static bool takes_only_listed(const Rules *rules, const Endpoint *target)
{
    int listed = -1;
    int open = -1;
    vec_each (rule, &rules->allow_http)
        listed = MAX(listed, closeness(&rule->host, target));
    if (listed < 0)
        return false;
    vec_each (rule, &rules->allow)
        open = MAX(open, closeness(rule, target));
    return listed >= open;
}

bool rules_limit_requests(const Rules *rules, const Endpoint *target)
{
    vec_each (rule, &rules->deny_http)
        if (rule_denies(&rule->host, target))
            return true;
    return takes_only_listed(rules, target);
}

bool rules_name_address(const Rules *rules, const Endpoint *address)
{
    vec_each (rule, &rules->deny_http)
        if (!rule->host.name && rule_denies(&rule->host, address))
            return true;
    vec_each (rule, &rules->allow_http)
        if (!rule->host.name && closeness(&rule->host, address) >= 0)
            return true;
    return false;
}

bool rules_inspect(const Rules *rules, const Endpoint *target)
{
    vec_each (secret, &rules->secrets)
        if (secret_goes_to(secret, target))
            return true;
    return rules_limit_requests(rules, target);
}

void rules_list_inspected(const Rules *rules, RuleList *out)
{
    vec_each (secret, &rules->secrets)
        vec_push(out, secret->host);
    vec_each (rule, &rules->allow_http)
        vec_push(out, rule->host);
    vec_each (rule, &rules->deny_http)
        vec_push(out, rule->host);
}

RequestVerdict rules_judge_request(const Rules *rules, const RequestSummary *request)
{
    vec_each (rule, &rules->deny_http)
        if (rule_denies(&rule->host, request->target) &&
            request_rule_denies(rule, request->method, request->path))
            return (RequestVerdict){VERDICT_DENIED, rule};
    if (!takes_only_listed(rules, request->target))
        return (RequestVerdict){VERDICT_ALLOWED};
    vec_each (rule, &rules->allow_http)
        if (closeness(&rule->host, request->target) >= 0 &&
            request_rule_allows(rule, request->method, request->path))
            return (RequestVerdict){VERDICT_ALLOWED, rule};
    return (RequestVerdict){VERDICT_UNLISTED};
}

void request_add_text(Buf *out, const RequestSummary *request)
{
    Endpoint host = *request->target;
    if (port_is_web(host.port))
        host.port = 0;
    const Buf *path = &request->path->sent;
    buf_printf(out, "%s %s%.*s%s", request->method, endpoint_text(&host).text, MAX_PATH_SHOWN,
               buf_text(path), path->size > MAX_PATH_SHOWN ? "*" : "");
}

void request_add_reason(Buf *out, RequestVerdict verdict)
{
    if (!verdict.rule) {
        buf_puts(out, "no --allow-http rule matches it");
        return;
    }
    buf_puts(out, verdict.kind == VERDICT_DENIED ? "--deny-http " : "--allow-http ");
    text_add_quoted(out, verdict.rule->text);
}

void request_add_fix(Buf *out, RequestVerdict verdict, const RequestSummary *request)
{
    if (verdict.kind == VERDICT_DENIED) {
        buf_puts(out, "remove ");
        request_add_reason(out, verdict);
        return;
    }
    /* Where servers could read the path in two ways, the rule must cover both. */
    RequestPath shared = {0};
    const RequestPath *path = request->path;
    size_t size = 0;
    size_t plain = path->is_ambiguous ? strlen("/") : strcspn(path->sent.data, "%");
    while (size < plain && path->sent.data[size] == path->loose.data[size])
        size++;
    bool is_ambiguous = path->is_ambiguous || !same(path->strict.data, path->loose.data);
    buf_add(&shared.sent, path->sent.data, is_ambiguous ? size : path->sent.size);
    buf_puts(&shared.sent, is_ambiguous ? "*" : "");

    AUTO_BUF Buf rule = {0};
    request_add_text(&rule, &(RequestSummary){request->method, request->target, &shared});
    buf_free(&shared.sent);
    buf_puts(out, "--allow-http ");
    text_add_quoted(out, buf_text(&rule));
}

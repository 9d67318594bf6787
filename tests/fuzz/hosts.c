/* Host rules, and what the first bytes of a stream ask for. */
#include "fuzz.h"

#include <arpa/inet.h>

#include "net/relay/opening.h"
#include "policy/network/upstream.h"
#include "policy/network/verdict.h"

static void check_endpoint(const Endpoint *endpoint)
{
    const char *name = endpoint->name;
    EndpointText text = endpoint_text(endpoint);
    Endpoint again;
    INSIST(endpoint_parse(text.text, strlen(text.text), &again));
    INSIST(same(text.text, endpoint_text(&again).text));
    INSIST(!name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
    /* It would be judged as a name, and dialled as an address. */
    INSIST(!inet_aton(name, &(struct in_addr){0}));
}

static void add_rule(Rules *rules, const char *text, bool denies)
{
    Error err;
    Rule rule;
    Rule again;
    if (rule_parse(&rules->arena, text, denies, &rule, &err) < 0) {
        check_error(&err);
        return;
    }
    INSIST(rule_parse(&rules->arena, rule_text(&rule).text, denies, &again, &err) == 0);
    INSIST(same(rule_text(&rule).text, rule_text(&again).text));
    INSIST(rule.port == again.port && rule.subdomains == again.subdomains);
    INSIST(rules_add(rules, text, denies, &err) == 0);
}

static void check_verdict(const Rules *rules, const Endpoint *target)
{
    Verdict verdict = rules_judge(rules, target);
    bool is_allowed = verdict.kind == VERDICT_ALLOWED;
    INSIST(!is_allowed || rule_covers_host(verdict.rule, target));
    INSIST(*verdict_reason(verdict, target).text);
    INSIST(is_allowed || *verdict_fix(verdict, target).text);
    if (!target->port)
        return;
    vec_each (rule, &rules->deny)
        if (rule_covers_host(rule, target) && (rule->port <= 0 || rule->port == target->port))
            INSIST(!is_allowed &&
                   (*target->name || rules_judge_resolved(rules, target).kind != VERDICT_ALLOWED));
}

/* Each line is +RULE, -RULE, a variable that may name a proxy, or ?HOST to be judged. */
TARGET(hosts)
{
    Error err;
    AUTO_RULES Rules rules = {0};
    CLEANUP(upstreams_free) Upstreams upstreams = {0};
    AUTO_VEC Strings lines = input_lines(input, &rules.arena);
    AUTO_VEC Strings variables = {0};
    upstreams_select(lines.items, &variables);
    bool has_proxies = upstreams_read(&upstreams, &variables, &err) == 0;
    if (!has_proxies)
        check_error(&err);
    vec_each (line, &lines) {
        Endpoint target;
        if (**line == '+' || **line == '-')
            add_rule(&rules, *line + 1, **line == '-');
        if (**line != '?' || rule_parse_endpoint(*line + 1, &target, &err) < 0)
            continue;
        check_endpoint(&target);
        check_verdict(&rules, &target);
        const Upstream *proxy = has_proxies ? upstreams_choose(&upstreams, &target, true) : NULL;
        if (proxy && *proxy->authorization)
            INSIST(same(strpbrk(proxy->authorization, "\r\n"), "\r\n"));
    }
}

static Opening read_start(const Buf *bytes, size_t size)
{
    /* A copy of just that size, so that the sanitizer sees any read past it. */
    AUTO_FREE char *copy = malloc(size + !size);
    return opening_read((Slice){memcpy(copy, bytes->data, size), size});
}

/* The way in which a client splits its writes must not change the verdict. */
TARGET(opening)
{
    Opening whole = read_start(input, input->size);
    INSIST(whole.host_count <= COUNT(whole.hosts));
    for (size_t i = 0; whole.state == OPENING_READ && i < whole.host_count; i++)
        check_endpoint(&whole.hosts[i]);
    for (size_t cut = 1; cut <= input->size; cut *= 3) {
        Opening early = read_start(input, input->size - cut);
        if (early.state != OPENING_READ && early.state != OPENING_BAD)
            continue;
        INSIST(early.state == whole.state);
        INSIST(early.state == OPENING_BAD || early.host_count == whole.host_count);
        for (size_t i = 0; early.state == OPENING_READ && i < early.host_count; i++)
            INSIST(same(endpoint_text(&early.hosts[i]).text, endpoint_text(&whole.hosts[i]).text));
    }
}

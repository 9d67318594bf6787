/* What the rules say of a connection. These are pure functions: no name is looked up. */
#pragma once

#include "base/vec.h"
#include "policy/network/request_rule.h"
#include "policy/network/secret.h"

typedef VEC(Rule) RuleList;
typedef VEC(RequestRule) RequestRules;

/* Start it as {0}. */
typedef struct {
    Arena arena;
    RuleList allow; /* with the hosts of `allow_http` and `secrets` */
    RuleList deny;
    RequestRules allow_http;
    RequestRules deny_http;
    VEC(SecretRule) secrets;
} Rules;

/* The options that Rules are made from. */
enum {
    RULE_OPTION_COUNT = 5
};
extern const OptionId rule_options[RULE_OPTION_COUNT];

int rules_add(Rules *rules, const char *text, bool denies, Error *err);
/* For any of `rule_options`. */
int rules_add_option(Rules *rules, OptionId id, const char *text, Error *err);
int rules_add_policy(Rules *rules, const Policy *policy, Error *err);
/* Lists of rules in their one spelling: "allow_host", "deny_host", and any others that it has. */
json_t *rules_to_json(const Rules *rules);
void rules_free(Rules *rules);

#define AUTO_RULES CLEANUP(rules_free)

typedef enum {
    VERDICT_ALLOWED,
    VERDICT_UNLISTED,
    VERDICT_DENIED,
} VerdictKind;

typedef struct {
    VerdictKind kind;
    const Rule *rule; /* the one that decided, if one did */
} Verdict;

typedef struct {
    char text[sizeof(EndpointText) + 64];
} VerdictText;

/* Judges what a program asked for. Without a port: whether any port of it might be reached. */
Verdict rules_judge(const Rules *rules, const Endpoint *target);
/* Judges an address that an allowed name has resolved to. */
Verdict rules_judge_resolved(const Rules *rules, const Endpoint *address);

/* Whether --ask is for it: no rule decides, and it is neither this machine nor a private address.
 */
bool rules_may_ask(const Rules *rules, const Endpoint *target);

VerdictText verdict_reason(Verdict verdict, const Endpoint *target);
/* The change to the flags that would lift a refusal. */
VerdictText verdict_fix(Verdict verdict, const Endpoint *target);

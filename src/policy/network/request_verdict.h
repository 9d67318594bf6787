/* What the rules say of single HTTP requests. These are pure functions, like those of verdict.h. */
#pragma once

#include "policy/network/verdict.h"

/* Whether a request to this host and port could be refused. */
bool rules_limit_requests(const Rules *rules, const Endpoint *target);
/* Whether an --allow-http or --deny-http covers it by its address or range, and not by "*". */
bool rules_name_address(const Rules *rules, const Endpoint *address);
/* Whether the relay must read the requests: to judge them, or to add a secret. */
bool rules_inspect(const Rules *rules, const Endpoint *target);
/* The hosts of --secret, --allow-http and --deny-http: all that the sandbox's authority may vouch
 * for. */
void rules_list_inspected(const Rules *rules, RuleList *out);

bool secret_goes_to(const SecretRule *secret, const Endpoint *target);

typedef struct {
    VerdictKind kind;
    const RequestRule *rule; /* the one that decided, if one did */
} RequestVerdict;

typedef struct {
    const char *method;
    const Endpoint *target;
    const RequestPath *path;
} RequestSummary;

/* For a target that rules_judge allows. */
RequestVerdict rules_judge_request(const Rules *rules, const RequestSummary *request);

/* Adds it as a rule would name it: "POST example.com/path". A long path ends in "*". */
void request_add_text(Buf *out, const RequestSummary *request);
void request_add_reason(Buf *out, RequestVerdict verdict);
/* The change to the flags that would lift a refusal. */
void request_add_fix(Buf *out, RequestVerdict verdict, const RequestSummary *request);

/* Whether the host may be asked for a name's SRV, TXT or CNAME records. It is a pure function. */
#pragma once

#include "policy/network/verdict.h"

/* `judged` is the name that decided, for verdict_fix. */
Verdict rules_judge_records(const Rules *rules, const Endpoint *name, bool is_service,
                            Endpoint *judged);

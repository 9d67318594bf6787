/* The limits of what the tools run. A model's code gets some even where the policy sets none. */
#pragma once

#include "policy/plan.h"

enum {
    TOOL_OUTPUT_CHARACTERS = 16000,        /* in a reply, for both streams together */
    TOOL_OUTPUT_MOST_CHARACTERS = 2000000, /* that a call can ask for */
    QUERY_TIMEOUT_US = 30 * 1000 * 1000,   /* of a command that a tool runs for its own ends */
};

/* The policy's limits, with the tools' defaults for those that it does not name. */
Limits tool_limits(const Plan *plan);

#include "tools/limits.h"

Limits tool_limits(const Plan *plan)
{
    Limits limits = plan->limits;
    limits.timeout_us = (uint64_t)300 * 1000000;
    limits.memory = 8 * GIB;
    limits.file_size = GIB;
    limits.max_output = 16 * MIB;
    limits_apply(&limits, plan->policy);
    return limits;
}

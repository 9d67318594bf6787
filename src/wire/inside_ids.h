/* Who a command is inside. The generated /etc and every backend must agree on these. */
#pragma once

#define INSIDE_HOST_NAME "hutch"

enum {
    /* Root's with --allow-nesting, since mapping uid 0 into a namespace takes a capability. */
    NESTING_ID = 1000,
    NOBODY_ID = 65534,
};

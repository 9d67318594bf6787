/* What `hutch doctor` tries, in the order in which hutch-init answers. */
#pragma once

typedef enum {
    CHECK_USER_NAMESPACE,
    CHECK_PID_NAMESPACE,
    CHECK_IPC_NAMESPACE,
    CHECK_NETWORK_NAMESPACE,
    CHECK_BINDS,
    CHECK_PROCFS,
    CHECK_SECCOMP,
    CHECK_OVERLAY,
    CHECK_LANDLOCK,
    CHECK_KEYRING,
    CHECK_COUNT,
} CheckId;

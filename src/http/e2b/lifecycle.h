/*
 * A sandbox's life: running, paused, gone. Its state is the section "e2b" of its workspace's
 * record, which is read for every call, so that it outlives the server and follows what the owner
 * does:
 *
 *     {"id", "template", "metadata", "env", "started_ms", "end_ms", "timeout", "memory",
 *      "offline", "has_image", "paused", "auto_pause", "auto_pause_memory", "auto_resume",
 * "idempotency_key"}
 */
#pragma once

#include "http/e2b/live.h"

#define E2B_SECTION "e2b"

enum {
    USUAL_TIMEOUT_S = 300,
    LONGEST_TIMEOUT_S = INT32_MAX,
};

typedef struct {
    Store *store;
    json_t *state;
    Live *live;
} E2bSandbox;

/* The error is "no_workspace". `sandbox` is to be closed either way. */
int e2b_sandbox_open(E2bSandbox *sandbox, const Site *site, const char *id, Error *err);
void e2b_sandbox_close(E2bSandbox *sandbox);

#define AUTO_E2B_SANDBOX CLEANUP(e2b_sandbox_close)

/* The clients look for these words. */
#define fail_gone(err, id) fail(err, "no_workspace", "the sandbox %.64s was not found", id)

/* NULL if the workspace is not one of E2B's sandboxes. */
json_t *e2b_state_of(const Store *store);
/* On the wall clock, since 1970. */
int64_t wall_ms(void);

/* Makes a sandbox of `store` and `state`. Its time begins now. */
int lifecycle_begin(E2bSandbox *sandbox, const Site *site, Error *err);
/* The error is "conflict" if it is paused already. */
int lifecycle_pause(E2bSandbox *sandbox, bool keeps_memory, Error *err);
/* Leaves it running for at least this long. */
int lifecycle_resume(E2bSandbox *sandbox, int64_t timeout_s, bool keeps_memory, Error *err);
/* Leaves it running for exactly this long. */
int lifecycle_set_timeout(E2bSandbox *sandbox, int64_t timeout_s, Error *err);
int lifecycle_kill(E2bSandbox *sandbox, Error *err);

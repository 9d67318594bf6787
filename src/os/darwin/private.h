/*
 * What libSystem exports and the SDK does not declare. Browsers and build tools depend on all of
 * it, so it has stayed the same for a decade.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* For sending: MSG_DONTWAIT alone does not keep it from waiting for room. */
#define MSG_NBIO 0x20000

/* Gives this thread a current folder of its own; -1 takes it away again. */
int pthread_fchdir_np(int folder);

/* What sandbox-exec does before its exec. `parameters` is names and values in turn, then NULL. */
int sandbox_init_with_parameters(const char *profile, uint64_t flags,
                                 const char *const parameters[], char **message);
void sandbox_free_error(char *message);

/* 0 if that process may do it, 1 if it may not, -1 if the question failed. */
int sandbox_check(pid_t pid, const char *operation, int filter, ...);
extern const int SANDBOX_CHECK_NO_REPORT;
#define SANDBOX_FILTER_GLOBAL_NAME 2

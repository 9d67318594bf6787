/*
 * What a compiler needs to be quick, made once from hutch's own code and never by a job.
 *
 * For Go that is its cache with the standard library built, of which each compilation gets a copy.
 * For C++ it is <bits/stdc++.h> precompiled. That is too large to copy, so compilations share it
 * as a sealed file in memory.
 */
#pragma once

#include "runner/executor.h"

typedef struct Warmup Warmup;

/* Whether the language has a warm-up from which this code would gain. */
bool warmup_helps(const Language *language, const char *code);
/* Works on a thread of its own, so that a client who gives up does not set the next one back. */
Warmup *warmup_start(Executor *executor, const Language *language, Error *err);
/*
 * Waits for the first try, unless doing without is quicker. Until the warm-up has succeeded,
 * `*cache` is NULL or has nothing in it.
 */
int warmup_wait(Warmup *warmup, int cancel_fd, const WarmCache **cache, Error *err);
void warmup_free(Warmup *warmup);

/*
 * A compiler's cache, filled once by the language's own warmup and never by a job. It is kept in
 * memory, and each job gets a copy. Go would otherwise build its library anew for every job.
 */
#pragma once

#include "runner/config.h"
#include "runner/language.h"

typedef struct Warmup Warmup;

/* Works on a thread of its own, so that a client who gives up does not set the next one back. */
Warmup *warmup_start(const JobConfig *config, const Language *language, Error *err);
/* Gives a bundle, or NULL if the warm-up has failed so far and this job must do without. */
int warmup_wait(Warmup *warmup, int cancel_fd, const Buf **cache, Error *err);
void warmup_free(Warmup *warmup);

/*
 * A compiler's cache, filled once by the language's own primer and never by a job. It is kept in
 * memory, and each job gets a copy. Go would otherwise build its library anew for every job.
 */
#pragma once

#include "runner/ground.h"
#include "runner/language.h"

typedef struct Primer Primer;

/* Works on a thread of its own, so that a client who gives up does not set the next one back. */
Primer *primer_start(const Ground *ground, const Language *language, Error *err);
/* Gives a parcel, or NULL if priming has failed so far and this job must do without. */
int primer_wait(Primer *primer, int cancel_fd, const Buf **cache, Error *err);
void primer_free(Primer *primer);

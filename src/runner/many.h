/* One program on many inputs, several at a time and each in a fresh sandbox. */
#pragma once

#include "runner/job.h"

/* Writes {"results": [...]}, a reply for each input in their order. A cancel cuts it short. */
int job_run_many(const Job *job, JsonWriter *reply, Error *err);

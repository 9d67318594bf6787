/* The reply of `POST /run_code`, as SandboxFusion gives it. */
#pragma once

#include "runner/job.h"

void job_reply(JsonWriter *out, const JobRequest *request, const JobRun *run);

/* Its parts, which the reply of `POST /run_jupyter` has too. */

/* "status", "message" and the other small fields. */
json_t *reply_summary(const JobRequest *request, const JobRun *run);
/* Nothing for NULL. */
void reply_write_step(JsonWriter *out, const char *key, const Result *result);
void reply_write_files(JsonWriter *out, const Strings *asked, const Result *fetch);

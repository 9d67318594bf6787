/* The reply of `POST /run_code`, as SandboxFusion gives it. */
#pragma once

#include "base/json_writer.h"
#include "runner/work.h"

/* `failure` is NULL unless the sandbox could not do all of the work. */
void job_reply(JsonWriter *out, const JobRequest *request, const JobResults *results,
               const Error *failure);

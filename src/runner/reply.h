/* The reply of `POST /run_code`, as SandboxFusion gives it. */
#pragma once

#include "runner/work.h"

/* `failure` is NULL unless the sandbox could not do all of the work. NULL if memory runs out. */
json_t *job_reply(const JobRequest *request, const JobResults *results, const Error *failure);

/* A workspace's jobs, as its clients reach them. These behave as their hutch_job_* twins. */
#pragma once

#include "sandbox/command.h"
#include "workspace/workspace.h"

int job_start(Sandbox *workspace, const Command *command, Error *err);
json_t *job_wait(Sandbox *workspace, int id, int timeout_ms, Error *err);
/* Adds at most `size` bytes, and describes the job. */
json_t *job_read(Sandbox *workspace, int id, uint64_t *offset, size_t size, Buf *out,
                 int timeout_ms, Error *err);
/* For a reader whose offset has jumped by this much. The error is "output". */
int job_fail_gap(int id, uint64_t size, Error *err);

/* A workspace's jobs, as its clients reach them. These behave as their hutch_job_* twins. */
#pragma once

#include "sandbox/command.h"
#include "workspace/workspace.h"

int job_start(Sandbox *workspace, const Command *command, Error *err);
/* It does not start a workspace that is stopped. */
json_t *job_list(Sandbox *workspace, Error *err);
json_t *job_wait(Sandbox *workspace, int id, int timeout_ms, Error *err);
/* Adds at most `size` bytes, and describes the job. */
json_t *job_read(Sandbox *workspace, int id, uint64_t *offset, size_t size, Buf *out,
                 int timeout_ms, Error *err);
/* For a reader whose offset has jumped by this much. The error is "output". */
int job_fail_gap(int id, uint64_t size, Error *err);
ssize_t job_write(Sandbox *workspace, int id, const void *data, size_t size, int timeout_ms,
                  Error *err);
int job_close_input(Sandbox *workspace, int id, Error *err);
int job_kill(Sandbox *workspace, int id, int signal, Error *err);

/* For the keeper's end. */
Command *job_command_from_json(const json_t *value, Error *err);
/* A string of base64. */
json_t *json_bytes(const Buf *bytes);

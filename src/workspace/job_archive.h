/* Jobs on the disk: jobs/NUMBER.json from a job's start, and jobs/NUMBER.log from its end. */
#pragma once

#include "workspace/store.h"

typedef VEC(int) JobIds;

/* In rising order. */
void job_archive_ids(const Store *store, JobIds *ids);
/* `log` may be NULL. */
int job_archive_save(const Store *store, int id, const json_t *description, const Buf *log,
                     Error *err);
/* `log` may be NULL. The error is "no_job". */
json_t *job_archive_load(const Store *store, int id, Buf *log, Error *err);
/* The start of a long log is a file of its own. It grows only while it has no gap. */
void job_archive_extend_start(const Store *store, int id, uint64_t offset, const char *data,
                              size_t size);
/* Returns how much it added: 0 past what was kept. */
size_t job_archive_read_start(const Store *store, int id, uint64_t offset, size_t limit, Buf *out);
void job_archive_forget(const Store *store, int id);

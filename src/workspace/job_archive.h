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
void job_archive_forget(const Store *store, int id);

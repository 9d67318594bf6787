/* `POST /run_jupyter`: a Python job whose code is jupyter.py, which runs the cells in IPython. */
#pragma once

#include "runner/job.h"

/* Gives a request that was parsed as REQUEST_JUPYTER the driver, and the cells for it to read. */
int jupyter_adapt(JobRequest *request, Error *err);
void jupyter_reply(JsonWriter *out, const JobRequest *request, const JobRun *run);
/* The list in the driver's report, with only the fields that a cell has. NULL if it is damaged. */
json_t *jupyter_read_cells(Span report);

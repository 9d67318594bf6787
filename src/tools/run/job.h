/* What shell needs of the job tool. */
#pragma once

#include "tools/parts.h"

/* For a Tool's result_schema. */
#define JOB_SCHEMA_FIELDS "\"id\": {\"type\": \"integer\"}, \"running\": {\"type\": \"boolean\"}"

/* Starts a job whose input stays open, and gives the reply that names it. */
json_t *job_start_reply(Toolbox *toolbox, Command *command, Error *err);

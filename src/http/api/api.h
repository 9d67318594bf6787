/* The handlers that routes.c lists. Each is a CallHandler. */
#pragma once

#include "http/call.h"

/* about.c */
int api_health(Call *call, Error *err);
int api_openapi(Call *call, Error *err);
int api_metrics(Call *call, Error *err);

/* run_code.c */
int api_run_code(Call *call, Error *err);

/* run.c */
int api_run(Call *call, Error *err);

#pragma once

#include "backend/backend.h"

/* Only Darwin's ladder has it. */
extern const Backend seatbelt_backend;

/* Adds a command line for sandbox-exec with the profile that this Plan would get. On any host. */
int seatbelt_explain(Plan *plan, Buf *out, Error *err);

/* The HTTP status of an Error. */
#pragma once

#include "base/error.h"

/* 500 for a code that is not the client's to mend. */
int problem_status(const Error *err);

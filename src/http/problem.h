/* An Error as a reply. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* The challenges of a 401. Clients that take only a URL wait for the second. */
#define CHALLENGE_BEARER "Bearer realm=\"hutch\""
#define CHALLENGE_BASIC "Basic realm=\"hutch\""

/* 500 for a code that is not the client's to mend. */
int problem_status(const Error *err);
/* Adds {"error": {"code", "message", "fix"}}. */
void problem_add_body(Buf *out, const Error *err);
/* Adds a whole HTTP reply, for a connection that is closed after it. */
void problem_add_reply(Buf *out, const Error *err);
/* The words after a status, or NULL to leave them to libevent. */
const char *status_phrase(int status);

/* Which Plans a launcher can serve, and for how long. */
#pragma once

#include "runner/config.h"

/* Refuses with the code "unserved", and with the reason. */
int warm_admit(const Plan *plan, Error *err);
/* Bytes that are the same for as long as a new sandbox would show the same as a running one. */
void warm_fingerprint(const Plan *plan, Buf *out);
/* That of a Plan compiled now. If none can be, it has `failed`, and matches nothing. */
Buf present_fingerprint(const JobConfig *config, SandboxKind kind);
bool fingerprints_match(const Buf *a, const Buf *b);

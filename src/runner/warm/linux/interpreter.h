/* Bringing up the launcher's Python, until it waits for orders. */
#pragma once

#include "sandbox/process.h"

/* In a sandbox that allows nesting. Returns the control socket; `process` is the caller's to free.
 */
int interpreter_start(Sandbox *sandbox, Process **process, Buf *note, Error *err);

/*
 * Telling the owner what belongs in the sandbox's log. The relay holds no file, so the owner writes
 * it. Repeats are left out and the rate is bounded, or a command could flush the log with refusals.
 */
#pragma once

#include "net/messages.h"

/* Until then, nothing is sent. */
void events_start(void);
/* See RelayEvent for the texts. Returns whether it was sent. */
bool events_tell(RelayEvent type, const char *name, const char *target, const char *detail);

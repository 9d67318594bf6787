/* The host's side of talking to hutch-init. */
#pragma once

#include "wire/protocol.h"

/* Starts it for one of its stages. */
pid_t stage_spawn(const char *stage, int lifeline, Error *err);
/* Sends one half of the Setup. A stage that has failed has left its reason for the next read. */
int stage_send(int lifeline, int (*send)(int, const Setup *), const Setup *setup, Error *err);
/* The next frame; FAILED becomes the Error. */
int stage_receive(int lifeline, Frame *frame, Error *err);
/* Starts a stage that ends by itself, and sends it the whole Setup. Returns the lifeline. */
int stage_start(const char *stage, const Setup *setup, pid_t *pid, Error *err);

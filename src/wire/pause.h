/* A channel that is a pause of all commands. Each of these is answered with DONE or FAILED. */
#pragma once

#include "wire/protocol.h"

#define MESSAGE_PAUSE ((MessageType)100)
#define MESSAGE_RESUME ((MessageType)101)
#define MESSAGE_RESUME_ONLY ((MessageType)102) /* an array of pid_t; the others are killed */

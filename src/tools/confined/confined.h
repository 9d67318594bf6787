/* The host's handle on a hutch-tools process. It serves one thread at a time. */
#pragma once

#include <sys/types.h>

#include "tools/confined/channel.h"

#define PROGRAM_TOOLS "hutch-tools"

/* Start it as {0}. */
typedef struct {
    pid_t pid; /* 0 while there is no process */
    Channel channel;
} Confined;

/* As channel_ask. It starts the process if there is none, and ends one that fails. */
json_t *confined_ask(Confined *confined, ChannelType type, json_t *request, const Served *served,
                     Error *err);
/* It can be asked again afterwards. */
void confined_stop(Confined *confined);

#define AUTO_CONFINED CLEANUP(confined_stop)

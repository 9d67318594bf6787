/*
 * What the host and a warm launcher say to each other.
 *
 * The control socket:                                             <- READY
 *                        a descriptor of the launcher's library ->
 *                                                   SETUP, PLAN ->  <- READY
 *                            for each job, INIT with a lifeline ->
 * A job's lifeline:                  SETUP with traits and door ->  <- READY or FAILED
 *
 * That READY brings a watch, and from there on it is an init like any other. Nothing of a job ever
 * crosses the control socket.
 */
#pragma once

#include "wire/protocol.h"

enum {
    WARM_CONTROL_FD = 3
};

/* The control socket's SETUP holds this, then the name and environment Python started with. */
typedef struct {
    uid_t uid; /* of a job's commands, inside */
    gid_t gid;
} WarmIds;

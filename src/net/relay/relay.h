/* The relay: the process between a sandbox with network rules and the host's network. */
#pragma once

#include "base/error.h"

/* Runs it, with the descriptors of net/messages.h, until its owner stops it or dies. */
int relay_main(Error *err);

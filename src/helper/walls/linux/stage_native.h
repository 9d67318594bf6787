#pragma once

#include "helper/walls/linux/identity.h"

/* For PID 1 of a new namespace: builds the walls around itself, and serves until the end. */
int native_init(Setup *setup, Identity *identity, Error *err);

/* Deciding which set-up steps are due, and in which sandbox they may run. */
#pragma once

#include "keeper/server.h"

/* Runs the steps that are due, and opens the sandbox for calls. */
Sandbox *setup_and_open(const KeeperSite *site, Error *err);

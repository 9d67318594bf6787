/* Serves the agent tools. */
#pragma once

#include "tools/toolbox.h"
#include "workspace/service.h"

extern const Service tools_service;

/* For the `start` of a later Service, which may add tools. A keeper has one Toolbox. */
Toolbox *keeper_toolbox(void);

/* The keeper's side of hutch/agent.h. */
#pragma once

#include "workspace/service.h"

extern const Service context_service;
/* It comes after tools_service. */
extern const Service gateway_service;

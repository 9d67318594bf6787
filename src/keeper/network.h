/* Gives the relay a workspace's host rules: those added since it was made, and those for set-up. */
#pragma once

#include "workspace/service.h"

extern const Service network_service;

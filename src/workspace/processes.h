/* What runs in a workspace. */
#pragma once

#include "workspace/workspace.h"

/* What `hutch ps --json` prints. It does not start a workspace that is stopped. */
json_t *workspace_processes(Sandbox *workspace, Error *err);

/* The namespaces besides the user and PID ones, which come with the Identity. */
#pragma once

#include "base/error.h"

/* Mount, IPC, UTS and cgroup. */
int enter_namespaces(Error *err);
/* With its loopback up, and every port free to bind. */
int enter_network_namespace(Error *err);

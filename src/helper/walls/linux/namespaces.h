/* The namespaces besides the user and PID ones, which come with the Identity. */
#pragma once

#include "base/error.h"

int enter_mount_namespace(Error *err);
/* IPC, UTS and cgroup. */
int enter_small_namespaces(Error *err);
/* With its loopback up, and every port free to bind. `proc` is an open /proc, or -1 for the usual.
 */
int enter_network_namespace(int proc, Error *err);

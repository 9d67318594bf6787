/* The namespaces besides the user and PID ones, which come with the Identity. */
#pragma once

#include "wire/protocol.h"

/* IPC, UTS, cgroup, mount and network. `proc` is an open /proc, or -1 for the usual one. */
int enter_namespaces(const Setup *setup, int proc, Error *err);
/* With its loopback up, and every port free to bind. */
int enter_network_namespace(int proc, Error *err);

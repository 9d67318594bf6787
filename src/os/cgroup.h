/* What only the operating system can say of a cgroup. The rest is plain files. */
#pragma once

#include <stdbool.h>

/* Whether the folder is a cgroup of version 2. */
bool is_cgroup(const char *path);
/* Whether systemd has marked it as another's to manage. */
bool cgroup_is_marked_delegated(const char *path);

/* The user and group databases. An entry points into `record`. After false, errno may be 0. */
#pragma once

#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stddef.h>

bool account_find_user(uid_t uid, struct passwd *entry, char *record, size_t size);
bool account_find_group(gid_t gid, struct group *entry, char *record, size_t size);

/* The user and group databases. An entry points into `record`. After false, errno may be 0. */
#pragma once

#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stddef.h>

bool account_find_user(uid_t uid, struct passwd *entry, char *record, size_t size);
/* `files_only` saves asking a name service that has not known the user either. */
bool account_find_group(gid_t gid, bool files_only, struct group *entry, char *record, size_t size);

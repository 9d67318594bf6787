#include "os/accounts.h"

#include "base/util.h"

bool account_find_user(uid_t uid, struct passwd *entry, char *record, size_t size)
{
    struct passwd *found = NULL;
    errno = getpwuid_r(uid, entry, record, size, &found);
    return !errno && found;
}

bool account_find_group(gid_t gid, bool files_only UNUSED, struct group *entry, char *record,
                        size_t size)
{
    struct group *found = NULL;
    errno = getgrgid_r(gid, entry, record, size, &found);
    return !errno && found;
}

/* The files are read first, because merely starting the name service costs a thirtieth of a launch.
 */
#include "os/accounts.h"

#include <stdio.h>

#include "base/util.h"

static void file_close(FILE **file)
{
    if (*file)
        fclose(*file);
}

bool account_find_user(uid_t uid, struct passwd *entry, char *record, size_t size)
{
    struct passwd *found = NULL;
    CLEANUP(file_close) FILE *file = fopen("/etc/passwd", "re");
    while (file && fgetpwent_r(file, entry, record, size, &found) == 0)
        if (entry->pw_uid == uid && !strchr("+-", entry->pw_name[0]))
            return true;
    errno = getpwuid_r(uid, entry, record, size, &found);
    return !errno && found;
}

bool account_find_group(gid_t gid, struct group *entry, char *record, size_t size)
{
    struct group *found = NULL;
    CLEANUP(file_close) FILE *file = fopen("/etc/group", "re");
    while (file && fgetgrent_r(file, entry, record, size, &found) == 0)
        if (entry->gr_gid == gid && !strchr("+-", entry->gr_name[0]))
            return true;
    errno = getgrgid_r(gid, entry, record, size, &found);
    return !errno && found;
}

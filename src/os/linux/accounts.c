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

/* After one seek glibc knows the position, and does not ask the kernel for it at every line. */
static FILE *open_accounts(const char *path)
{
    FILE *file = fopen(path, "re");
    if (file)
        best_effort(fseek(file, 0, SEEK_SET));
    return file;
}

bool account_find_user(uid_t uid, struct passwd *entry, char *record, size_t size)
{
    struct passwd *found = NULL;
    CLEANUP(file_close) FILE *file = open_accounts("/etc/passwd");
    while (file && fgetpwent_r(file, entry, record, size, &found) == 0)
        if (entry->pw_uid == uid && !strchr("+-", entry->pw_name[0]))
            return true;
    errno = getpwuid_r(uid, entry, record, size, &found);
    return !errno && found;
}

bool account_find_group(gid_t gid, struct group *entry, char *record, size_t size)
{
    struct group *found = NULL;
    CLEANUP(file_close) FILE *file = open_accounts("/etc/group");
    while (file && fgetgrent_r(file, entry, record, size, &found) == 0)
        if (entry->gr_gid == gid && !strchr("+-", entry->gr_name[0]))
            return true;
    errno = getgrgid_r(gid, entry, record, size, &found);
    return !errno && found;
}

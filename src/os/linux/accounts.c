/*
 * The command is linked statically, and so cannot load the name service's modules. An id that the
 * files lack is asked of getent(1), which answers in the files' own format.
 */
#include "os/accounts.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/util.h"
#include "os/process.h"
#include "os/spawn.h"

static void file_close(FILE **file)
{
    int problem = errno;
    if (*file)
        fclose(*file);
    errno = problem;
}

/* After one seek glibc knows the position, and does not ask the kernel for it at every line. */
static FILE *open_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (file)
        best_effort(fseek(file, 0, SEEK_SET));
    return file;
}

/* The answer goes to a file, because a signal would cut short stdio's read of a pipe. */
static FILE *ask_name_service(const char *database, unsigned id)
{
    char key[16];
    snprintf(key, sizeof key, "%u", id);
    const char *argv[] = {"getent", database, key, NULL};
    Error ignored;
    AUTO_CLOSE int answer = memfd_create("getent", MFD_CLOEXEC);
    const int fds[] = {-1, answer, -1};
    pid_t pid = answer < 0 ? -1 : spawn_path("/usr/bin/getent", argv, NULL, fds, 3, &ignored);
    if (pid < 0)
        return NULL;
    process_reap(pid);
    FILE *file = lseek(answer, 0, SEEK_SET) < 0 ? NULL : fdopen(answer, "r");
    if (file)
        take_fd(&answer);
    return file;
}

/* NIS marks its own lines with + and -. */
static bool is_plain(const char *name)
{
    return !strchr("+-", name[0]);
}

bool account_find_user(uid_t uid, struct passwd *entry, char *record, size_t size)
{
    for (int asks = 0; asks < 2; asks++) {
        CLEANUP(file_close)
        FILE *file = asks ? ask_name_service("passwd", uid) : open_file("/etc/passwd");
        struct passwd *found = NULL;
        while (file && (errno = fgetpwent_r(file, entry, record, size, &found)) == 0)
            if (entry->pw_uid == uid && is_plain(entry->pw_name))
                return true;
    }
    return false;
}

bool account_find_group(gid_t gid, bool files_only, struct group *entry, char *record, size_t size)
{
    for (int asks = 0; asks < (files_only ? 1 : 2); asks++) {
        CLEANUP(file_close)
        FILE *file = asks ? ask_name_service("group", gid) : open_file("/etc/group");
        struct group *found = NULL;
        while (file && fgetgrent_r(file, entry, record, size, &found) == 0)
            if (entry->gr_gid == gid && is_plain(entry->gr_name))
                return true;
    }
    return false;
}

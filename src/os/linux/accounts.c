/*
 * The command is linked statically, and so cannot load the name service's modules. An id that the
 * files lack is asked of getent(1), which answers in the files' own format.
 */
#include "os/accounts.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/util.h"
#include "os/process.h"
#include "os/spawn.h"

typedef struct {
    FILE *file;
    pid_t getent; /* or 0 */
} Source;

static void source_close(Source *source)
{
    int problem = errno;
    if (source->file)
        fclose(source->file);
    if (source->getent > 0)
        process_reap(source->getent);
    errno = problem;
}

/* After one seek glibc knows the position, and does not ask the kernel for it at every line. */
static Source open_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (file)
        best_effort(fseek(file, 0, SEEK_SET));
    return (Source){file};
}

static Source ask_name_service(const char *database, unsigned id)
{
    char key[16];
    snprintf(key, sizeof key, "%u", id);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return (Source){0};
    AUTO_CLOSE int theirs = ends[1];
    Error ignored;
    const char *argv[] = {"getent", database, key, NULL};
    pid_t pid = spawn_path("/usr/bin/getent", argv, NULL, (int[]){-1, theirs, -1}, 3, &ignored);
    FILE *file = pid < 0 ? NULL : fdopen(ends[0], "r");
    if (!file)
        close_fd(&ends[0]);
    return (Source){file, pid};
}

/* NIS marks its own lines with + and -. */
static bool is_plain(const char *name)
{
    return !strchr("+-", name[0]);
}

bool account_find_user(uid_t uid, struct passwd *entry, char *record, size_t size)
{
    for (int asks = 0; asks < 2; asks++) {
        CLEANUP(source_close)
        Source source = asks ? ask_name_service("passwd", uid) : open_file("/etc/passwd");
        struct passwd *found = NULL;
        while (source.file && (errno = fgetpwent_r(source.file, entry, record, size, &found)) == 0)
            if (entry->pw_uid == uid && is_plain(entry->pw_name))
                return true;
    }
    return false;
}

bool account_find_group(gid_t gid, bool files_only, struct group *entry, char *record, size_t size)
{
    for (int asks = 0; asks < (files_only ? 1 : 2); asks++) {
        CLEANUP(source_close)
        Source source = asks ? ask_name_service("group", gid) : open_file("/etc/group");
        struct group *found = NULL;
        while (source.file && fgetgrent_r(source.file, entry, record, size, &found) == 0)
            if (entry->gr_gid == gid && is_plain(entry->gr_name))
                return true;
    }
    return false;
}

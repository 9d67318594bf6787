#include "helper/init/strays.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"

enum {
    MAX_LISTED = 256 /* names in each folder */
};

/* The latest change time that has been listed. */
static int64_t listed_until_ns;

static bool leads_to_mount(const Setup *setup, const char *path)
{
    vec_each (mount, &setup->mounts)
        if (!(mount->flags & MOUNT_ABSENT) && path_within(mount->target, path))
            return true;
    return false;
}

static bool is_empty_folder(int folder, const char *name, const struct stat *info)
{
    AUTO_DIR DIR *listing = S_ISDIR(info->st_mode) ? open_listing(folder, name) : NULL;
    return listing && !next_entry(listing);
}

static void add_path(Outcome *outcome, const char *path)
{
    size_t used = 0;
    while (outcome->strays[used])
        used += strlen(outcome->strays + used) + 1;
    if (used + strlen(path) + 2 <= sizeof outcome->strays)
        memcpy(outcome->strays + used, path, strlen(path) + 1);
}

static void list_folder(const Setup *setup, const char *folder, int64_t since_ns, Outcome *outcome)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, folder);
    const struct dirent *entry;
    for (int count = 0; listing && count < MAX_LISTED && (entry = next_entry(listing)); count++) {
        char path[PATH_MAX];
        struct stat info;
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (entry->d_name[0] == '.' || leads_to_mount(setup, path) ||
            fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        int64_t changed_ns = (int64_t)info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec;
        listed_until_ns = MAX(listed_until_ns, changed_ns);
        if (changed_ns > since_ns && !is_empty_folder(dirfd(listing), entry->d_name, &info))
            add_path(outcome, path);
    }
}

void strays_list(const Setup *setup, Outcome *outcome)
{
    int64_t since_ns = listed_until_ns;
    vec_each (mount, &setup->mounts)
        if (mount->flags & MOUNT_LISTED)
            list_folder(setup, mount->target, since_ns, outcome);
}

void strays_begin(const Setup *setup)
{
    static bool has_begun;
    if (!has_begun && !setup->traits.single)
        strays_list(setup, &(Outcome){0});
    has_begun = true;
}

#include "os/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/attr.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/io.h"

/* The time of birth is left out: setting an older time of change, as tar does, moves it. */
int file_identify(const char *path, FileIdentity *identity)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return -1;
    *identity = (FileIdentity){info.st_mode, info.st_ino};
    return 0;
}

/* APFS neither changes an inode's number nor uses one twice. */
void folder_settle(const char *path UNUSED)
{
}

bool folder_may_stall(const char *path)
{
    struct statfs *mounts = NULL;
    int count = getmntinfo_r_np(&mounts, MNT_NOWAIT);
    bool is_remote = false;
    for (int i = 0; i < count; i++)
        is_remote |= !(mounts[i].f_flags & MNT_LOCAL) && same(mounts[i].f_mntonname, path);
    free(mounts);
    return is_remote;
}

int folder_visit(int folder, size_t limit, EntryVisitor *visit, void *context)
{
    AUTO_DIR DIR *listing = open_listing(folder, ".");
    if (!listing)
        return -1;
    const struct dirent *entry;
    for (errno = 0; (entry = next_entry(listing)); errno = 0) {
        if (limit-- == 0)
            return 1;
        visit(context, entry->d_name, entry->d_type);
    }
    return errno ? -1 : 0;
}

int file_reserve(int fd, off_t size)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return -1;
    fstore_t more = {.fst_flags = F_ALLOCATEALL,
                     .fst_posmode = F_PEOFPOSMODE,
                     .fst_length = size - info.st_size};
    return more.fst_length > 0 && fcntl(fd, F_PREALLOCATE, &more) < 0 ? -1 : 0;
}

int file_make_at(int folder, const char *name, mode_t mode)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd < 0 ? -1 : 0;
}

/* Case, the forms of Unicode, and firmlinks such as /System/Volumes/Data/Users. */
size_t file_respell(char path[PATH_MAX], size_t length)
{
    struct attrlist wanted = {ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_FULLPATH};
    struct {
        uint32_t size;
        attrreference_t path;
        char room[PATH_MAX];
    } answer;
    struct stat info;
    if (lstat(path, &info) < 0 ||
        getattrlist(path, &wanted, &answer, sizeof answer, FSOPT_NOFOLLOW) < 0)
        return length;
    const char *spelling = (const char *)&answer.path + answer.path.attr_dataoffset;
    /* For a file with several names it may give any of them. */
    bool is_sure = S_ISDIR(info.st_mode) || info.st_nlink == 1 || strcasecmp(path, spelling) == 0;
    if (!is_sure || *spelling != '/' || spelling[1] == '\0' || strlen(spelling) >= PATH_MAX)
        return length;
    return strlcpy(path, spelling, PATH_MAX);
}

int file_make_unnamed(const void *data, size_t size)
{
    FILE *file = tmpfile();
    if (!file)
        return -1;
    AUTO_CLOSE int fd = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
    fclose(file);
    return fd < 0 || write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0 ? -1
                                                                                 : take_fd(&fd);
}

int file_seal(int fd UNUSED)
{
    errno = ENOTSUP;
    return -1;
}

#include "os/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <linux/magic.h>

#include "base/io.h"
#include "os/linux/syscalls.h"

int file_identify(const char *path, FileIdentity *identity)
{
    struct statx info;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_INO | STATX_BTIME, &info) < 0)
        return -1;
    *identity = (FileIdentity){info.stx_mode, info.stx_ino};
    if (info.stx_mask & STATX_BTIME)
        identity->born = (struct timespec){info.stx_btime.tv_sec, info.stx_btime.tv_nsec};
    return 0;
}

/* overlayfs gives a folder a new birth time when it copies it up, so force that copy now. */
void folder_settle(const char *path)
{
    struct statfs system;
    struct stat info;
    if (statfs(path, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC &&
        lstat(path, &info) == 0) {
        struct timespec times[] = {info.st_atim, {.tv_nsec = UTIME_OMIT}};
        best_effort(utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW));
    }
}

static bool is_remote_mount(uint64_t id)
{
    static const char *const types[] = {"9p", "afs", "ceph", "cifs", "fuse", "nfs", "smb"};
    AUTO_BUF Buf table = {0};
    char start[32];
    snprintf(start, sizeof start, "\n%" PRIu64 " ", id);
    buf_putc(&table, '\n');
    best_effort(read_file_at(AT_FDCWD, "/proc/self/mountinfo", &table, 16 * MIB));
    const char *line = strstr(buf_text(&table), start);
    const char *type = line ? strstr(line, " - ") : NULL;
    for (size_t i = 0; type && i < COUNT(types); i++)
        if (starts_with(type + strlen(" - "), types[i]))
            return true;
    return false;
}

bool folder_may_stall(const char *path)
{
    struct statx info;
    int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
    return statx(AT_FDCWD, path, flags, STATX_MNT_ID, &info) == 0 &&
           info.stx_attributes & STATX_ATTR_MOUNT_ROOT && is_remote_mount(info.stx_mnt_id);
}

int folder_visit(int folder, size_t limit, EntryVisitor *visit, void *context)
{
    _Alignas(struct dirent64) char batch[4096];
    ssize_t size;
    while ((size = getdents64(folder, batch, sizeof batch)) > 0) {
        const struct dirent64 *entry;
        for (ssize_t at = 0; at < size; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(batch + at);
            const char *name = batch + at + offsetof(struct dirent64, d_name);
            if (same(name, ".") || same(name, ".."))
                continue;
            if (limit-- == 0)
                return 1;
            visit(context, name, entry->d_type);
        }
    }
    return (int)size;
}

int file_reserve(int fd, off_t size)
{
    return fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size);
}

int file_make_at(int folder, const char *name, mode_t mode)
{
    return mknodat(folder, name, S_IFREG | mode, 0);
}

// NOLINTNEXTLINE(readability-non-const-parameter): Darwin's writes to it
size_t file_respell(char path[PATH_MAX] UNUSED, size_t length)
{
    return length;
}

int file_make_unnamed(const void *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("hutch", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return -1;
    return take_fd(&fd);
}

int file_seal(int fd)
{
    return fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE);
}

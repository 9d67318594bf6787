/*
 * A MOUNT_REPLACEABLE entry is a private file mounted over one of the host's. The kernel will not
 * remove or rename a mount point (EBUSY), which is how git, sed -i and editors write. So those
 * calls are emulated by changing the file's content. The mount alone protects the host's file.
 *
 * The name cannot go away, so a file that is empty and has HELD_DELETED_MODE counts as deleted.
 */
#include "helper/init/intercept/linux/worker.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>

#include "base/path.h"
#include "os/file.h"
#include "os/linux/keyed.h"
#include "wire/monitor.h"

static bool has_name(const Mount *mount, const char *name)
{
    return (mount->flags & MOUNT_REPLACEABLE) && same(path_name(mount->target), name);
}

bool held_file_may_be_meant(const Request *request, const Mounts *mounts)
{
    const char *name = path_name(request->path.text);
    const char *new_name = path_name(request->new_path.text);
    vec_each (mount, mounts)
        if (has_name(mount, name) || has_name(mount, new_name))
            return true;
    return false;
}

/* One of the call's paths. */
typedef struct {
    Entry entry;
    int fd; /* O_PATH; -1 if there is no such name */
    struct statx info;
    bool is_held;
} File;

static void file_close(File *file)
{
    entry_close(&file->entry);
    close_fd(&file->fd);
}

#define AUTO_FILE(name) CLEANUP(file_close) File name = {.entry.parent = -1, .fd = -1}

static int file_open(const Worker *worker, const RequestPath *path, File *file)
{
    if (entry_open(path, &file->entry) < 0 || file->entry.has_slash ||
        faccessat(file->entry.parent, ".", W_OK, 0) < 0)
        return -1;
    file->fd = openat(file->entry.parent, file->entry.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file->fd < 0)
        return errno == ENOENT ? 0 : -1;
    if (inspect_at(file->fd, "", &file->info) < 0)
        return -1;
    if (!S_ISREG(file->info.stx_mode) || !(file->info.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return 0;
    struct statx held;
    vec_each (mount, worker->mounts)
        file->is_held |= has_name(mount, file->entry.name) &&
                         inspect_at(AT_FDCWD, mount->target, &held) == 0 &&
                         is_same_file(&held, &file->info);
    return 0;
}

static bool exists(const File *file)
{
    bool is_deleted = file->is_held && file->info.stx_size == 0 &&
                      (file->info.stx_mode & 07777) == HELD_DELETED_MODE;
    return file->fd >= 0 && !is_deleted;
}

/* Opens it whatever its mode, since rename and unlink need no rights on the file itself. */
static int open_content(const Worker *worker, const File *file, int flags)
{
    int fd = worker_reopen(worker, file->fd, flags);
    mode_t mode = file->info.stx_mode & (S_ISVTX | ACCESSPERMS);
    if (fd >= 0 || errno != EACCES || worker_chmod(worker, file->fd, mode | S_IRUSR | S_IWUSR) < 0)
        return fd;
    fd = worker_reopen(worker, file->fd, flags);
    int problem = errno;
    best_effort(worker_chmod(worker, file->fd, mode));
    errno = problem;
    return fd;
}

static int remove_file(const Worker *worker, const File *file)
{
    if (!file->is_held)
        return keyed_unlink(file->entry.parent, file->entry.name, 0);
    AUTO_CLOSE int emptied = open_content(worker, file, O_WRONLY | O_TRUNC);
    return emptied < 0 ? -1 : fchmod(emptied, HELD_DELETED_MODE);
}

/* Content, mode and times. Room is taken first, so that a full disk leaves `target` as it was. */
static int copy_file(const Worker *worker, const File *from, int target)
{
    const struct statx *info = &from->info;
    AUTO_CLOSE int source = open_content(worker, from, O_RDONLY);
    off_t size = (off_t)info->stx_size;
    if (source < 0 || (size > 0 && file_reserve(target, size) < 0 && errno != EOPNOTSUPP))
        return -1;
    off_t done = 0;
    for (ssize_t count = 1; count > 0 && done < size;)
        if ((count = sendfile(target, source, &done, (size_t)(size - done))) < 0)
            return -1;
    struct timespec times[] = {{info->stx_atime.tv_sec, info->stx_atime.tv_nsec},
                               {info->stx_mtime.tv_sec, info->stx_mtime.tv_nsec}};
    if (ftruncate(target, done) < 0 || fchmod(target, info->stx_mode & ACCESSPERMS) < 0)
        return -1;
    return futimens(target, times);
}

static int copy_into_held(const Worker *worker, const File *from, const File *to)
{
    AUTO_CLOSE int target = open_content(worker, to, O_WRONLY);
    return target < 0 ? -1 : copy_file(worker, from, target);
}

static int copy_to_name(const Worker *worker, const File *from, const Entry *to)
{
    TemporaryName temporary = temporary_name();
    AUTO_CLOSE int target =
        (int)keyed_syscall(SYS_openat, to->parent, (long)temporary.text,
                           O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR, 0);
    if (target < 0)
        return -1;
    if (copy_file(worker, from, target) == 0 &&
        keyed_rename(to->parent, temporary.text, to->parent, to->name, worker->request->flags) == 0)
        return 0;
    int problem = errno;
    best_effort(keyed_unlink(to->parent, temporary.text, 0));
    errno = problem;
    return -1;
}

static int emulate_rename(const Worker *worker, const File *from)
{
    unsigned flags = worker->request->flags;
    AUTO_FILE(to);
    if (file_open(worker, &worker->request->new_path, &to) < 0 || !(from->is_held || to.is_held) ||
        (flags & ~(unsigned)RENAME_NOREPLACE) || from->entry.mount_id != to.entry.mount_id)
        return ANSWER_CONTINUE;
    if (!exists(from))
        return -ENOENT;
    if (flags && exists(&to))
        return -EEXIST;
    bool is_other_mount = !from->is_held && (from->info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
    if (!S_ISREG(from->info.stx_mode) || is_other_mount || is_same_file(&from->info, &to.info))
        return ANSWER_CONTINUE;
    int copied =
        to.is_held ? copy_into_held(worker, from, &to) : copy_to_name(worker, from, &to.entry);
    return copied < 0 || remove_file(worker, from) < 0 ? -errno : 0;
}

static int emulate_create(const Worker *worker, const File *file)
{
    const Request *request = worker->request;
    int flags = (int)request->flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW);
    AUTO_CLOSE int fd = worker_reopen(worker, file->fd, flags);
    int theirs = fd < 0 ? -1 : request_send_fd(request, fd);
    if (theirs < 0)
        return -errno;
    best_effort(fchmod(fd, request->mode & ACCESSPERMS & ~worker->umask));
    return theirs;
}

int held_file_emulate(const Worker *worker)
{
    const Request *request = worker->request;
    AUTO_FILE(file);
    if (!worker->shares_root || !held_file_may_be_meant(request, worker->mounts) ||
        worker_lock(worker, LOCK_HELD_FILES) < 0 || file_open(worker, &request->path, &file) < 0)
        return ANSWER_CONTINUE;
    RequestKind kind = request->notification.kind;
    if (kind == REQUEST_RENAME)
        return emulate_rename(worker, &file);
    if (!file.is_held)
        return ANSWER_CONTINUE;
    if (kind == REQUEST_CREATE)
        return exists(&file) || (request->flags & O_PATH) ? ANSWER_CONTINUE
                                                          : emulate_create(worker, &file);
    /* Also if it is deleted already: git has seen it with lstat, and would stop at ENOENT. */
    return remove_file(worker, &file) < 0 ? -errno : 0;
}

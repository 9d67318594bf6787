/*
 * Without redirect_dir, which needs real root, overlayfs renames only a folder that lies wholly in
 * the upper layer, and gives EXDEV for the rest. So the worker puts it there, and then lets the
 * call continue. The rename itself is the kernel's, with all its flags, checks and errors.
 *
 * 1. Every file is copied up where it is. That is slow and may fail, but shows no change.
 * 2. From the bottom up, each folder's entries move into a new folder, which then takes its name.
 *
 * If the caller is killed, the worker stops between two files or two folders.
 */
#include "helper/init/intercept/linux/worker.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "os/linux/keyed.h"

enum {
    MAX_DEPTH = 256,
    /* For a folder in which another process keeps making files. */
    MAX_ATTEMPTS = 8,
};

static bool is_served_overlay(const Mount *mount)
{
    return mount->kind == MOUNT_OVERLAY && !(mount->flags & MOUNT_ABSENT);
}

/* RESOLVE_CACHED fails rather than wait for a file system. */
static bool may_be_folder(const Request *request, RequestPath *path)
{
    if (request_open_base(request, path) < 0)
        return false;
    AUTO_CLOSE int folder =
        request_resolve(path, path->text, O_DIRECTORY | O_NOFOLLOW, RESOLVE_CACHED);
    return folder >= 0 || (errno != ENOTDIR && errno != ENOENT);
}

bool folder_may_be_renamed(Request *request, const Mounts *mounts)
{
    bool has_overlay = false;
    vec_each (mount, mounts)
        has_overlay |= is_served_overlay(mount);
    return has_overlay &&
           (may_be_folder(request, &request->path) ||
            ((request->flags & RENAME_EXCHANGE) && may_be_folder(request, &request->new_path)));
}

/* The names in a folder, each followed by a NUL. They are read first, since the folder changes. */
static int list_names(int folder, Buf *names)
{
    AUTO_DIR DIR *listing = open_listing(folder, ".");
    if (!listing)
        return -1;
    for (struct dirent *entry; (entry = next_entry(listing));)
        buf_add(names, entry->d_name, strlen(entry->d_name) + 1);
    errno = ENOMEM;
    return names->failed ? -1 : 0;
}

#define each_name(name, names)                                                                     \
    for (const char *name = buf_text(names); *name; name += strlen(name) + 1)

/* A folder that we may list and change, whatever its mode, until folder_close. */
typedef struct {
    const Worker *worker;
    int fd; /* O_PATH */
    struct stat info;
    bool is_unlocked;
} Folder;

static int folder_open(Folder *folder, int parent, const char *name)
{
    folder->fd = openat(parent, name, O_FOLDER | O_NOFOLLOW | O_CLOEXEC);
    if (folder->fd < 0 || fstat(folder->fd, &folder->info) < 0)
        return -1;
    folder->is_unlocked = (folder->info.st_mode & S_IRWXU) != S_IRWXU;
    return folder->is_unlocked
               ? worker_chmod(folder->worker, folder->fd, folder->info.st_mode | S_IRWXU)
               : 0;
}

static void folder_close(Folder *folder)
{
    int saved = errno;
    if (folder->is_unlocked)
        best_effort(worker_chmod(folder->worker, folder->fd, folder->info.st_mode));
    errno = saved;
    close_fd(&folder->fd);
}

#define AUTO_FOLDER(name, worker) CLEANUP(folder_close) Folder name = {worker, -1}

/* Any change of attributes copies a file up, also one that leaves them as they are. */
static int copy_up(int parent, const char *name, const struct statx *info)
{
    struct timespec times[] = {{info->stx_atime.tv_sec, info->stx_atime.tv_nsec},
                               {.tv_nsec = UTIME_OMIT}};
    return utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);
}

/*
 * overlayfs reports a link count of 1 for a folder that it merges with a lower one. Btrfs does so
 * for every folder, so this is only a hint.
 */
static bool may_be_merged(int parent, const char *name)
{
    struct statx info;
    return inspect_at(parent, name, &info) == 0 && S_ISDIR(info.stx_mode) && info.stx_nlink == 1;
}

static int check_caller(const Worker *worker)
{
    bool waits = notification_is_pending(&worker->request->notification);
    errno = ECANCELED;
    return waits ? 0 : -1;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static int copy_tree_up(const Worker *worker, int parent, const char *name, unsigned depth)
{
    struct statx info;
    if (check_caller(worker) < 0 || inspect_at(parent, name, &info) < 0)
        return -1;
    errno = EBUSY;
    if ((info.stx_attributes & STATX_ATTR_MOUNT_ROOT) || depth > MAX_DEPTH)
        return -1;
    /* Somebody else's file is copied up when it is moved. A folder could not keep its owner. */
    if (copy_up(parent, name, &info) < 0)
        return errno == EPERM && !S_ISDIR(info.stx_mode) ? 0 : -1;
    if (!S_ISDIR(info.stx_mode) || !may_be_merged(parent, name))
        return 0;

    AUTO_FOLDER(folder, worker);
    AUTO_BUF Buf names = {0};
    if (folder_open(&folder, parent, name) < 0 || list_names(folder.fd, &names) < 0)
        return -1;
    each_name (child, &names)
        if (copy_tree_up(worker, folder.fd, child, depth + 1) < 0 && errno != ENOENT)
            return -1;
    return 0;
}

static int move_entry(const Worker *worker, int from, int to, const char *name)
{
    if (keyed_rename(from, name, to, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EACCES)
        return -1;
    /* A folder that gets a new parent must be writable, for its ".." changes. */
    AUTO_FOLDER(folder, worker);
    return folder_open(&folder, from, name) < 0 ? -1 : keyed_rename(from, name, to, name, 0);
}

static int move_entries(const Worker *worker, int from, int to)
{
    AUTO_BUF Buf names = {0};
    if (list_names(from, &names) < 0)
        return -1;
    each_name (name, &names)
        if (move_entry(worker, from, to, name) < 0)
            return -1;
    return 0;
}

/* Best effort. ACLs are xattrs too, so those that the new folder has inherited are removed. */
static void copy_xattrs(const Worker *worker, int from, int to)
{
    static char names[XATTR_LIST_MAX];
    static char value[XATTR_SIZE_MAX];
    fremovexattr(to, "system.posix_acl_access");
    fremovexattr(to, "system.posix_acl_default");
    AUTO_CLOSE int source = worker_reopen(worker, from, O_RDONLY | O_DIRECTORY);
    ssize_t length = flistxattr(source, names, sizeof names);
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t size = fgetxattr(source, names + at, value, sizeof value);
        if (size >= 0)
            fsetxattr(to, names + at, value, (size_t)size, 0);
    }
}

static int fill_and_rename(const Folder *old, int fresh, int parent, const char *temporary,
                           const char *name)
{
    copy_xattrs(old->worker, old->fd, fresh);
    if (worker_chmod(old->worker, fresh, old->info.st_mode | S_IRWXU) < 0)
        return -1;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (move_entries(old->worker, old->fd, fresh) < 0)
            return -1;
        if (keyed_rename(parent, temporary, parent, name, 0) == 0)
            return 0;
        if (errno != ENOTEMPTY)
            break;
    }
    return -1;
}

/* Afterwards `folder` stands for the new one. On failure, the entries are moved back. */
static int replace_folder(Folder *folder, int parent, const char *name)
{
    TemporaryName temporary = temporary_name();
    if (mkdirat(parent, temporary.text, S_IRWXU) < 0)
        return -1;
    AUTO_CLOSE int fresh =
        openat(parent, temporary.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fresh >= 0 && fill_and_rename(folder, fresh, parent, temporary.text, name) == 0) {
        best_effort(
            futimens(fresh, (struct timespec[]){folder->info.st_atim, folder->info.st_mtim}));
        close_fd(&folder->fd);
        folder->fd = take_fd(&fresh);
        return 0;
    }
    int problem = errno;
    best_effort(move_entries(folder->worker, fresh, folder->fd));
    best_effort(keyed_unlink(parent, temporary.text, AT_REMOVEDIR));
    errno = problem;
    return -1;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static int replace_tree(const Worker *worker, int parent, const char *name, unsigned depth)
{
    if (depth > MAX_DEPTH || !may_be_merged(parent, name))
        return 0;
    AUTO_FOLDER(folder, worker);
    AUTO_BUF Buf names = {0};
    if (folder_open(&folder, parent, name) < 0 || list_names(folder.fd, &names) < 0)
        return -1;
    each_name (child, &names)
        if (replace_tree(worker, folder.fd, child, depth + 1) < 0)
            return -1;
    return check_caller(worker) < 0 ? -1 : replace_folder(&folder, parent, name);
}

/* Probes with a rename onto a non-empty folder, which fails with either EXDEV or ENOTEMPTY. */
static bool is_refused(const Entry *entry)
{
    TemporaryName probe = temporary_name();
    char inner[sizeof probe.text + 2];
    snprintf(inner, sizeof inner, "%s/x", probe.text);
    if (!may_be_merged(entry->parent, entry->name) ||
        mkdirat(entry->parent, probe.text, S_IRWXU) < 0)
        return false;
    bool refused = mkdirat(entry->parent, inner, S_IRWXU) == 0 &&
                   keyed_rename(entry->parent, entry->name, entry->parent, probe.text, 0) < 0 &&
                   errno == EXDEV;
    best_effort(keyed_unlink(entry->parent, inner, AT_REMOVEDIR));
    best_effort(keyed_unlink(entry->parent, probe.text, AT_REMOVEDIR));
    return refused;
}

/* The host's own files may lie on an overlay too, as in a container. Those are left alone. */
static bool is_on_our_overlay(const Mounts *mounts, const struct statx *folder)
{
    struct statx top;
    vec_each (mount, mounts)
        if (is_served_overlay(mount) && inspect_at(AT_FDCWD, mount->target, &top) == 0 &&
            top.stx_dev_major == folder->stx_dev_major &&
            top.stx_dev_minor == folder->stx_dev_minor)
            return true;
    return false;
}

static bool is_lower_folder(const Worker *worker, const Entry *entry)
{
    struct statx info;
    return inspect_at(entry->parent, entry->name, &info) == 0 && S_ISDIR(info.stx_mode) &&
           is_on_our_overlay(worker->mounts, &info) &&
           copy_up(entry->parent, entry->name, &info) == 0 && is_refused(entry);
}

static int lift_to_upper_layer(const Worker *worker, const Entry *entry)
{
    if (copy_tree_up(worker, entry->parent, entry->name, 0) < 0 ||
        worker_lock(worker, LOCK_FOLDERS) < 0)
        return -1;
    /* Another worker may have done the rest meanwhile. */
    return is_refused(entry) ? replace_tree(worker, entry->parent, entry->name, 0) : 0;
}

static bool lies_within(const Entry *entry, const struct statx *folder)
{
    AUTO_BUF Buf up = {0};
    struct statx info = {0};
    buf_puts(&up, ".");
    while (!(info.stx_attributes & STATX_ATTR_MOUNT_ROOT) && !up.failed &&
           inspect_at(entry->parent, up.data, &info) == 0) {
        if (is_same_file(&info, folder))
            return true;
        buf_puts(&up, "/..");
    }
    return false;
}

/* The answer if the rename will fail or do nothing anyway, which saves the copying; else 0. */
static int foresee_answer(const Entry *from, const Entry *to, unsigned flags)
{
    struct statx source;
    struct statx target;
    if (inspect_at(from->parent, from->name, &source) < 0 || lies_within(to, &source))
        return ANSWER_CONTINUE;
    if (inspect_at(to->parent, to->name, &target) < 0)
        return flags & RENAME_EXCHANGE ? ANSWER_CONTINUE : 0;
    if ((flags & RENAME_NOREPLACE) || is_same_file(&source, &target))
        return ANSWER_CONTINUE;
    if (flags & RENAME_EXCHANGE)
        return 0;
    if (!S_ISDIR(source.stx_mode) || !S_ISDIR(target.stx_mode))
        return ANSWER_CONTINUE;
    /* overlayfs would say EXDEV first, and programs take that as a reason to copy. */
    AUTO_DIR DIR *listing = open_listing(to->parent, to->name);
    return listing && next_entry(listing) ? -ENOTEMPTY : 0;
}

int folder_prepare_rename(const Worker *worker)
{
    const Request *request = worker->request;
    AUTO_ENTRY(from);
    AUTO_ENTRY(to);
    if (entry_open(&request->path, &from) < 0 || entry_open(&request->new_path, &to) < 0 ||
        from.mount_id != to.mount_id)
        return ANSWER_CONTINUE;
    int foreseen = foresee_answer(&from, &to, request->flags);
    if (foreseen)
        return foreseen != ANSWER_CONTINUE && is_lower_folder(worker, &from) ? foreseen
                                                                             : ANSWER_CONTINUE;

    const Entry *moving[] = {&from, &to};
    for (size_t i = 0; i < (request->flags & RENAME_EXCHANGE ? 2 : 1); i++)
        if (is_lower_folder(worker, moving[i]) && lift_to_upper_layer(worker, moving[i]) < 0)
            return errno == ENOSPC || errno == EDQUOT ? -errno : ANSWER_CONTINUE;
    return ANSWER_CONTINUE;
}

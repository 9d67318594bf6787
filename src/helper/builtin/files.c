#include "helper/builtin/files.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/tree.h"
#include "helper/builtin/attributes.h"
#include "helper/builtin/draft.h"
#include "helper/builtin/tools.h"
#include "helper/builtin/transfer.h"
#include "os/file.h"
#include "wire/frame.h"
#include "wire/stream.h"

enum {
    MAX_LINKS = 40,
    SEND_AT = 64 * KIB,
};

static int exit_code(int outcome)
{
    return outcome < 0 ? errno : 0;
}

static int check_regular(const struct stat *info)
{
    errno = S_ISDIR(info->st_mode) ? EISDIR : ENODEV;
    return S_ISREG(info->st_mode) ? 0 : -1;
}

static int say_ready(void)
{
    return stream_write(STREAM_FD, "", 1);
}

int builtin_file_read(const char *const *argv)
{
    signal(SIGPIPE, SIG_IGN);
    struct stat info;
    if (stat(argv[1], &info) < 0 || check_regular(&info) < 0)
        return errno;
    AUTO_CLOSE int file = open(argv[1], O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    off_t offset = strtoll(argv[2], NULL, 10);
    if (file < 0 || (offset > 0 && lseek(file, offset, SEEK_SET) < 0) || say_ready() < 0)
        return errno;
    return exit_code(stream_copy(file, STREAM_FD));
}

static const char *folder_of(Arena *arena, const char *path)
{
    return strchr(path, '/') ? path_parent(arena, path) : ".";
}

/* Where a write to this path would land, even through a link to nothing. */
static const char *follow_last_links(Arena *arena, const char *path)
{
    char text[PATH_MAX];
    for (int links = 0; links < MAX_LINKS; links++) {
        ssize_t size = readlink(path, text, sizeof text);
        if (size < 0)
            break;
        path = path_join(arena, folder_of(arena, path), arena_slice(arena, text, (size_t)size));
    }
    return path;
}

static int open_parent(Arena *arena, const char *path, bool make)
{
    const char *folder = folder_of(arena, path);
    int fd = open(folder, O_FOLDER | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && make && tree_make(AT_FDCWD, folder, 0777) == 0)
        return open(folder, O_FOLDER | O_CLOEXEC);
    return fd;
}

/*
 * For a file that is a mount point, has other names, lies in a folder that takes no new one, or has
 * an owner or attributes that we cannot give to a new one.
 */
static int write_in_place(const char *path, int content, int mode)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat info;
    if (file < 0 || fstat(content, &info) < 0 || lseek(content, 0, SEEK_SET) < 0)
        return -1;
    /* Find out that the disk is full before the old content is touched. */
    if (info.st_size > 0 && file_reserve(file, info.st_size) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return -1;
    if (stream_copy(content, file) < 0 || ftruncate(file, info.st_size) < 0)
        return -1;
    return mode < 0 ? 0 : fchmod(file, (mode_t)mode);
}

/* `old` is NULL if there is no file yet. */
static int write_file(int folder, const char *path, const struct stat *old, int mode)
{
    AUTO_CLOSE int elsewhere = -1;
    AUTO_DRAFT Draft draft = {-1};
    if (draft_open(&draft, folder, old || mode >= 0 ? 0600 : 0666) < 0) {
        if (!old || (errno != EROFS && errno != EACCES) ||
            (elsewhere = open("/tmp", O_FOLDER | O_CLOEXEC)) < 0 ||
            draft_open(&draft, elsewhere, 0600) < 0)
            return -1;
    }
    if (say_ready() < 0 || stream_receive_file(STREAM_FD, draft.fd) < 0)
        return -1;
    if (old && (elsewhere >= 0 || old->st_nlink > 1))
        return write_in_place(path, draft.fd, mode);
    if (old && !attributes_copy(path, old, draft.fd)) {
        /* An overlay cannot copy up a file whose ids are unmapped. It can only be replaced. */
        int outcome = write_in_place(path, draft.fd, mode);
        if (outcome == 0 || errno != EOVERFLOW)
            return outcome;
    }
    if ((old || mode >= 0) && fchmod(draft.fd, mode >= 0 ? (mode_t)mode : old->st_mode & 0777) < 0)
        return -1;
    if (draft_commit(&draft, path_name(path)) == 0)
        return 0;
    return errno == EBUSY ? write_in_place(path, draft.fd, mode) : -1;
}

int builtin_file_write(const char *const *argv)
{
    signal(SIGXFSZ, SIG_IGN);
    AUTO_ARENA Arena arena = {0};
    const char *path = follow_last_links(&arena, argv[1]);
    if (!*path_name(path))
        return *path ? EISDIR : ENOENT;
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists ? check_regular(&old) < 0 || access(path, W_OK) < 0 : errno != ENOENT)
        return errno;
    AUTO_CLOSE int folder = open_parent(&arena, path, true);
    if (folder < 0)
        return errno;
    return exit_code(
        write_file(folder, path, exists ? &old : NULL, (int)strtol(argv[2], NULL, 10)));
}

/* A FIFO that a command has put there must not block us. */
static int open_regular(const char *path, int flags)
{
    AUTO_ARENA Arena arena = {0};
    if (tree_make(AT_FDCWD, path_parent(&arena, path), 0777) < 0)
        return -1;
    AUTO_CLOSE int fd = open(path, flags | O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    errno = ENODEV;
    return S_ISREG(info.st_mode) ? take_fd(&fd) : -1;
}

/* One write, so that several writers never mix. A short one has met a limit, and is taken back. */
static int write_whole(int fd, const char *data, size_t size)
{
    ssize_t written = write(fd, data, size);
    if (written < 0)
        return errno;
    if ((size_t)written == size)
        return 0;
    off_t start = lseek(fd, 0, SEEK_CUR) - written;
    int cause = write(fd, data + written, 1) < 0 ? errno : ENOSPC;
    best_effort(ftruncate(fd, start));
    return cause;
}

static int receive_into(const char *const *argv, int flags)
{
    size_t size = strtoull(argv[2], NULL, 10);
    AUTO_FREE char *data = malloc(size + 1);
    if (!data || stream_read(STREAM_FD, data, size) < 0)
        return errno;
    signal(SIGXFSZ, SIG_IGN);
    AUTO_CLOSE int fd = open_regular(argv[1], flags);
    if (fd < 0)
        return errno;
    int cause = write_whole(fd, data, size);
    if (cause && (flags & O_EXCL))
        unlink(argv[1]);
    return cause;
}

int builtin_file_append(const char *const *argv)
{
    return receive_into(argv, O_APPEND);
}

int builtin_file_new(const char *const *argv)
{
    return receive_into(argv, O_EXCL);
}

int builtin_file_rename(const char *const *argv)
{
    return exit_code(rename(argv[1], argv[2]));
}

int pack_entry(Buf *out, int folder, const char *path, const char *name, int flags)
{
    struct stat info;
    if (fstatat(folder, path, &info, flags) < 0)
        return -1;
    char target[PATH_MAX];
    ssize_t size = S_ISLNK(info.st_mode) ? readlinkat(folder, path, target, sizeof target - 1) : -1;
    target[MAX(size, 0)] = '\0';
    pack_text(out, name);
    pack_number(out, info.st_mode);
    pack_number(out, (uint64_t)info.st_size);
    pack_number(out, (uint64_t)info.st_mtim.tv_sec);
    pack_number(out, (uint64_t)info.st_mtim.tv_nsec);
    pack_text(out, size < 0 ? NULL : target);
    return 0;
}

static int flush(Buf *out)
{
    errno = ENOMEM;
    if (out->failed || stream_write(STREAM_FD, buf_text(out), out->size) < 0)
        return -1;
    buf_drop_front(out, out->size);
    return 0;
}

int builtin_file_stat(const char *const *argv)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf out = {0};
    int flags = same(argv[0], "file.lstat") ? AT_SYMLINK_NOFOLLOW : 0;
    if (pack_entry(&out, AT_FDCWD, argv[1], transfer_name(&arena, argv[1]), flags) < 0)
        return errno;
    return exit_code(flush(&out));
}

int builtin_file_list(const char *const *argv)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, argv[1]);
    if (!listing)
        return errno;
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    for (struct dirent *entry; (entry = next_entry(listing));)
        vec_push(&names, arena_copy(&arena, entry->d_name));
    if (names.failed || arena.failed)
        return ENOMEM;
    strings_sort(&names);

    AUTO_BUF Buf out = {0};
    vec_each (name, &names) {
        if (pack_entry(&out, dirfd(listing), *name, *name, AT_SYMLINK_NOFOLLOW) < 0 &&
            errno != ENOENT)
            return errno;
        if (out.size >= SEND_AT && flush(&out) < 0)
            return errno;
    }
    return exit_code(flush(&out));
}

int builtin_file_mkdir(const char *const *argv)
{
    return exit_code(tree_make(AT_FDCWD, argv[1], 0777));
}

int builtin_file_remove(const char *const *argv)
{
    return exit_code(remove(argv[1]));
}

static const char *without_last_slashes(Arena *arena, const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return arena_slice(arena, path, length);
}

int builtin_tree_remove(const char *const *argv)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = without_last_slashes(&arena, argv[1]);
    struct stat info;
    if (lstat(path, &info) < 0)
        return errno;
    if (same(transfer_name(&arena, path), "."))
        return EINVAL;
    AUTO_CLOSE int folder = open_parent(&arena, path, false);
    return exit_code(folder < 0 ? -1 : tree_remove(folder, path_name(path)));
}

static int report(const Transfer *transfer, int outcome)
{
    int code = exit_code(outcome);
    if (code && transfer->place.size > 0)
        best_effort(write_all(STDERR_FILENO, transfer->place.data + 1, transfer->place.size - 1));
    return code;
}

int builtin_tree_read(const char *const *argv)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_FREE char *real = realpath(argv[1], NULL);
    AUTO_CLOSE int folder = real ? open_parent(&arena, real, false) : -1;
    if (folder < 0)
        return errno;
    AUTO_TRANSFER Transfer transfer = {STREAM_FD};
    return report(&transfer, transfer_send(&transfer, folder, transfer_name(&arena, real)));
}

int builtin_tree_write(const char *const *argv)
{
    signal(SIGXFSZ, SIG_IGN);
    AUTO_ARENA Arena arena = {0};
    const char *path = argv[1];
    struct stat info;
    if (ends_with(path, "/") || (stat(path, &info) == 0 && S_ISDIR(info.st_mode)))
        path = path_join(&arena, path, argv[2]);
    path = follow_last_links(&arena, path);
    AUTO_CLOSE int folder = open_parent(&arena, path, true);
    if (folder < 0)
        return errno;
    AUTO_TRANSFER Transfer transfer = {STREAM_FD};
    return report(&transfer, transfer_receive(&transfer, folder, path_name(path)));
}

int builtin_send_folder(const char *const *argv)
{
    if (!argv[1])
        return EINVAL;
    AUTO_CLOSE int folder = open(argv[1], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return exit_code(folder < 0 ? -1 : frame_send(STREAM_FD, 0, NULL, &folder, 1));
}

#include "monitor/files.h"

#include <stdio.h>
#include <sys/sendfile.h>

#include "base/io.h"
#include "base/path.h"
#include "base/random.h"
#include "os/file.h"
#include "os/place.h"

enum {
    FOLDER_FLAGS = O_RDONLY | O_DIRECTORY
};

Stamp stamp_from(const struct stat *info)
{
    uint64_t parts[] = {info->st_ino, info->st_mode, (uint64_t)info->st_size,
                        (uint64_t)info->st_ctim.tv_sec, (uint64_t)info->st_ctim.tv_nsec};
    Stamp stamp = 0;
    for (size_t i = 0; i < COUNT(parts); i++) {
        stamp = (stamp ^ parts[i]) * 0x9e3779b97f4a7c15;
        stamp ^= stamp >> 32;
    }
    return stamp ?: 1;
}

/* Through /proc, because a descriptor is the only name that cannot be swapped for a link. */
static void add_mode(int fd, mode_t wanted)
{
    struct stat info;
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    if (fstat(fd, &info) == 0 && (info.st_mode & wanted) != wanted)
        best_effort(chmod(name, (info.st_mode & 07777) | wanted));
}

static int open_name(int folder, const char *name, int flags, mode_t wanted)
{
    int fd = open_plainly(folder, name, flags);
    if (fd >= 0 || errno != EACCES)
        return fd;
    AUTO_CLOSE int shut = open_plainly(folder, name, O_PATH);
    if (shut >= 0)
        add_mode(shut, wanted);
    return open_plainly(folder, name, flags);
}

void folder_unlock(int folder)
{
    add_mode(folder, S_IRWXU);
}

/* Root's commands leave files that belong to the project's owner, and so must we. */
static void own_like(int folder, const char *name)
{
    struct stat info;
    if (geteuid() == 0 && fstat(folder, &info) == 0)
        best_effort(fchownat(folder, name, info.st_uid, info.st_gid, AT_SYMLINK_NOFOLLOW));
}

static int make_folder(int folder, const char *name)
{
    folder_unlock(folder);
    if (mkdirat(folder, name, 0777) < 0)
        return -1;
    own_like(folder, name);
    return open_plainly(folder, name, O_PATH | O_DIRECTORY);
}

static int enter_by_steps(int base, const char *path, bool make)
{
    AUTO_CLOSE int folder = open_plainly(base, *path == '/' ? "/" : "", O_PATH | O_DIRECTORY);
    for (path += *path == '/'; folder >= 0 && *path;) {
        char name[NAME_MAX + 2];
        place_next_name(&path, name);
        int next = open_plainly(folder, name, O_PATH | O_DIRECTORY);
        if (next < 0 && errno == ENOENT && make)
            next = make_folder(folder, name);
        if (next >= 0 && faccessat(next, ".", X_OK, 0) < 0)
            add_mode(next, S_IRUSR | S_IXUSR);
        close_fd(&folder);
        folder = next;
    }
    return folder < 0 ? -1 : open_name(folder, "", FOLDER_FLAGS, S_IRUSR | S_IXUSR);
}

static int enter(int base, const char *path, bool make)
{
    AUTO_CLOSE int folder = open_plainly(base, path, FOLDER_FLAGS);
    if (folder >= 0 && faccessat(folder, ".", X_OK, 0) == 0)
        return take_fd(&folder);
    return errno == EACCES || (make && errno == ENOENT) ? enter_by_steps(base, path, make) : -1;
}

int folder_enter(int base, const char *path)
{
    return enter(base, path, false);
}

void folder_make(int base, const char *path)
{
    int folder = enter(base, path, true);
    close_fd(&folder);
}

static int enter_parent(int base, const char *path, bool make)
{
    char parent[PATH_MAX];
    size_t length = (size_t)(path_name(path) - path);
    errno = ENAMETOOLONG;
    if (length >= sizeof parent)
        return -1;
    snprintf(parent, sizeof parent, "%.*s", (int)(length > 1 ? length - 1 : length), path);
    return enter(base, parent, make);
}

int parent_enter(int base, const char *path)
{
    return enter_parent(base, path, false);
}

int parent_make(int base, const char *path)
{
    return enter_parent(base, path, true);
}

/* A link on the way is followed here, as the host's programs would follow it. It is only a look. */
int file_look(int base, const char *path, struct stat *info)
{
    if (fstatat(base, path, info, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    AUTO_CLOSE int parent = errno == EACCES ? parent_enter(base, path) : -1;
    return parent < 0 ? -1 : fstatat(parent, path_name(path), info, AT_SYMLINK_NOFOLLOW);
}

Stamp stamp_of(int base, const char *path)
{
    struct stat info;
    if (file_look(base, path, &info) == 0)
        return stamp_from(&info);
    /* A file that could not be looked at is neither absent nor unchanged. */
    return is_passing_trouble(errno) ? random_for_name() : 0;
}

typedef struct {
    Arena *arena;
    Strings *names;
} Listing;

static void add_name(void *context, const char *name, int type UNUSED)
{
    Listing *listing = context;
    vec_push(listing->names, arena_copy(listing->arena, name));
}

int folder_list(int folder, size_t limit, Arena *arena, Strings *names)
{
    int more =
        folder_visit(folder, limit - MIN(limit, names->count), add_name, &(Listing){arena, names});
    strings_sort(names);
    return names->failed || arena->failed ? -1 : more;
}

int folder_names(int base, const char *path, size_t limit, Arena *arena, Strings *names)
{
    AUTO_CLOSE int folder = folder_enter(base, path);
    return folder < 0 ? -1 : folder_list(folder, limit, arena, names);
}

static int open_regular(int base, const char *path, int flags, mode_t wanted)
{
    flags |= O_NONBLOCK | O_NOCTTY;
    AUTO_CLOSE int file = open_plainly(base, path, flags);
    if (file < 0 && errno == EACCES) {
        AUTO_CLOSE int parent = parent_enter(base, path);
        file = parent < 0 ? -1 : open_name(parent, path_name(path), flags, wanted);
    }
    struct stat info;
    if (file < 0 || fstat(file, &info) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(info.st_mode) ? take_fd(&file) : -1;
}

int file_open_regular(int base, const char *path)
{
    return open_regular(base, path, O_RDONLY, S_IRUSR);
}

/* The kernel grants no read lease on a file that is open for writing. */
bool file_has_writer(int base, const char *path)
{
    AUTO_CLOSE int file = file_open_regular(base, path);
    return file >= 0 && fcntl(file, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

int file_unlink(int base, const char *path)
{
    AUTO_CLOSE int parent = parent_enter(base, path);
    if (parent < 0)
        return -1;
    folder_unlock(parent);
    if (unlinkat(parent, path_name(path), 0) == 0)
        return 0;
    return errno == EISDIR ? unlinkat(parent, path_name(path), AT_REMOVEDIR) : -1;
}

static int load_link(int base, const char *path, Content *out)
{
    AUTO_CLOSE int parent = parent_enter(base, path);
    AUTO_CLOSE int link = parent < 0 ? -1 : content_open(parent, path_name(path), S_IFLNK);
    if (link < 0)
        return -1;
    out->mode = S_IFLNK | 0777;
    return content_read(link, S_IFLNK, &out->data, PATH_MAX);
}

int content_load(int base, const char *path, size_t limit, Content *out)
{
    buf_resize(&out->data, 0);
    AUTO_CLOSE int file = file_open_regular(base, path);
    struct stat info;
    if (file < 0)
        return errno == ELOOP ? load_link(base, path, out) : -1;
    if (fstat(file, &info) < 0)
        return -1;
    out->mode = info.st_mode & (S_IFMT | 01777);
    errno = EFBIG;
    return (uint64_t)info.st_size > limit ? -1 : read_all(file, &out->data, limit);
}

bool content_is_same(const Content *a, const Content *b)
{
    return a->mode == b->mode && a->data.size == b->data.size &&
           memcmp(buf_text(&a->data), buf_text(&b->data), a->data.size) == 0;
}

static int write_new(int folder, const char *name, const Content *content, int from)
{
    if (S_ISLNK(content->mode))
        return symlinkat(buf_text(&content->data), folder, name);
    AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || write_all(file, buf_text(&content->data), content->data.size) < 0)
        return -1;
    off_t offset = 0;
    for (ssize_t count = from >= 0; count != 0;)
        if ((count = sendfile(file, from, &offset, GIB)) < 0)
            return -1;
    return fchmod(file, content->mode & 0777);
}

int content_store(int base, const char *path, const Content *content, int from)
{
    AUTO_CLOSE int parent = parent_make(base, path);
    if (parent < 0)
        return -1;
    char draft[32];
    snprintf(draft, sizeof draft, ".hutch-%s", token_new().text);
    folder_unlock(parent);
    if (write_new(parent, draft, content, from) == 0) {
        own_like(parent, draft);
        if (renameat(parent, draft, parent, path_name(path)) == 0)
            return 0;
    }
    int problem = errno;
    best_effort(unlinkat(parent, draft, 0));
    errno = problem;
    return -1;
}

int content_overwrite(int base, const char *path, const Content *content)
{
    AUTO_CLOSE int file = open_regular(base, path, O_WRONLY, S_IWUSR);
    off_t size = (off_t)content->data.size;
    /* A full disk must strike before the old content is touched. */
    if (file < 0 ||
        (size > 0 && file_reserve(file, size) < 0 && (errno == ENOSPC || errno == EDQUOT)))
        return -1;
    if (write_all(file, buf_text(&content->data), content->data.size) < 0 ||
        ftruncate(file, size) < 0)
        return -1;
    best_effort(fchmod(file, content->mode & 0777));
    return 0;
}

int folder_walk(int base, const char *path, size_t limit, Visitor visit, void *context)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings queue = {0};
    vec_push(&queue, path);
    for (size_t next = 0; next < queue.count; next++) {
        AUTO_VEC Strings names = {0};
        int more = folder_names(base, queue.items[next], limit, &arena, &names);
        if (more < 0 && !is_missing(errno))
            return -1;
        limit -= names.count;
        vec_each (name, &names) {
            const char *entry = path_join(&arena, queue.items[next], *name);
            struct stat info = {0};
            if (file_look(base, entry, &info) < 0 ? !is_missing(errno)
                                                  : visit(context, entry, &info) < 0)
                return -1;
            if (S_ISDIR(info.st_mode))
                vec_push(&queue, entry);
        }
        errno = E2BIG;
        if (more > 0)
            return -1;
    }
    return queue.failed || arena.failed ? -1 : 0;
}

static int note_folder(void *listing, const char *path, const struct stat *info)
{
    if (S_ISDIR(info->st_mode))
        add_name(listing, path, true);
    return 0;
}

void folder_prune(const char *path, size_t limit)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings folders = {0};
    best_effort(folder_walk(AT_FDCWD, path, limit, note_folder, &(Listing){&arena, &folders}));
    while (folders.count > 0 && !arena.failed)
        best_effort(file_unlink(AT_FDCWD, folders.items[--folders.count]));
}

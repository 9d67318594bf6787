#include "changes/layers.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "base/path.h"

/*
 * An open file or folder. A sandbox may have left it with a mode that keeps out even its owner.
 * Then the missing rights are lent, and taken back when it is closed.
 */
typedef struct {
    int fd;
    bool lent;
    mode_t mode;
} Opened;

static void opened_close(Opened *opened)
{
    int saved = errno;
    if (opened->lent && opened->fd >= 0)
        best_effort(fchmod(opened->fd, opened->mode));
    close_fd(&opened->fd);
    errno = saved;
}

#define AUTO_OPENED CLEANUP(opened_close)

static const Opened not_opened = {.fd = -1};

static int open_plainly(int dir, const char *name, mode_t type)
{
    return S_ISDIR(type) ? openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                         : content_open(dir, name, type);
}

static bool can_search(int folder)
{
    struct stat info;
    return fstatat(folder, ".", &info, 0) == 0;
}

static Opened open_child(const Layers *layers, int dir, const char *name, mode_t type)
{
    AUTO_CLOSE int fd = open_plainly(dir, name, type);
    if (fd >= 0 && (!S_ISDIR(type) || can_search(fd)))
        return (Opened){.fd = take_fd(&fd)};

    Facts facts;
    mode_t rights = S_ISDIR(type) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (errno != EACCES || layers->hands_off || facts_at(dir, name, &facts) < 0 ||
        fchmodat(dir, name, (facts.mode & 07777) | rights, AT_SYMLINK_NOFOLLOW) < 0)
        return not_opened;
    return (Opened){open_plainly(dir, name, type), true, facts.mode & 07777};
}

static Opened open_step_by_step(const Layers *layers, int holder, char *path)
{
    Opened here = not_opened;
    char *rest = NULL;
    for (const char *name = strtok_r(path, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        Opened next = open_child(layers, here.fd < 0 ? holder : here.fd, name, S_IFDIR);
        opened_close(&here);
        here = next;
        if (here.fd < 0)
            break;
    }
    return here;
}

/* Opens the folder whose path is the first `length` bytes. */
static Opened open_folder(const Layers *layers, int layer, const char *path, size_t length)
{
    AUTO_BUF Buf whole = {0};
    buf_printf(&whole, "%s%s%.*s", layers->name, length ? "/" : "", (int)length, path);
    errno = ENOMEM;
    if (whole.failed)
        return not_opened;
    int holder = layers->holders[layer];
    AUTO_CLOSE int fd = open_beneath(holder, whole.data, O_RDONLY | O_DIRECTORY);
    if (fd >= 0 && can_search(fd))
        return (Opened){.fd = take_fd(&fd)};
    return errno == EACCES ? open_step_by_step(layers, holder, whole.data) : not_opened;
}

static Opened open_folder_of(const Layers *layers, int layer, const char *path)
{
    const char *slash = strrchr(path, '/');
    return open_folder(layers, layer, path, slash ? (size_t)(slash - path) : 0);
}

void layers_close(Layers *layers)
{
    while (layers->count > 0)
        close_fd(&layers->holders[--layers->count]);
}

static bool is_opaque(const Layers *layers, int dir, const char *name)
{
    AUTO_OPENED Opened folder = open_child(layers, dir, name, S_IFDIR);
    char value = 0;
    return folder.fd >= 0 && fgetxattr(folder.fd, OPAQUE_ATTRIBUTE, &value, 1) == 1 && value == 'y';
}

static int read_entry(const Layers *layers, int dir, Entry *entry)
{
    struct stat info;
    if (fstatat(dir, entry->name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (!S_ISCHR(info.st_mode) || info.st_rdev != 0)
        entry->facts = facts_from(&info);
    entry->opaque = !S_ISDIR(info.st_mode) || is_opaque(layers, dir, entry->name);
    entry->parts = S_ISDIR(info.st_mode) ? (LayerSet)1 << entry->layer : 0;
    return 0;
}

static int list_layer(const Layers *layers, int layer, const char *path, Arena *arena, Entries *out)
{
    AUTO_OPENED Opened folder = open_folder(layers, layer, path, strlen(path));
    AUTO_DIR DIR *listing = folder.fd < 0 ? NULL : open_listing(folder.fd, ".");
    if (!listing)
        return is_missing(errno) || (errno == EACCES && layers->hands_off) ? 0 : -1;
    for (;;) {
        errno = 0;
        const struct dirent *found = next_entry(listing);
        if (!found)
            return errno && errno != ENOENT ? -1 : 0;
        Entry entry = {.name = arena_copy(arena, found->d_name), .layer = layer};
        if (read_entry(layers, folder.fd, &entry) == 0)
            vec_push(out, entry);
        else if (errno != ENOENT)
            return -1;
    }
}

static int compare_entries(const void *first, const void *second)
{
    const Entry *a = first;
    const Entry *b = second;
    int order = strcmp(a->name, b->name);
    return order ? order : a->layer - b->layer;
}

/* A folder takes in those of its name beneath it, down to the first thing that is opaque. */
static void fold_entries(Entries *entries)
{
    size_t kept = 0;
    vec_each (entry, entries) {
        Entry *above = kept ? &entries->items[kept - 1] : NULL;
        if (!above || !same(above->name, entry->name)) {
            entries->items[kept++] = *entry;
        } else if (!above->opaque) {
            above->parts |= entry->parts;
            above->opaque = entry->opaque;
        }
    }
    entries->count = kept;
}

static int check_reach(const char *path, const Entries *entries, Error *err)
{
    size_t depth = *path ? 2 : 1;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        depth++;
    size_t length = strlen(path);
    vec_each (entry, entries) {
        if (depth <= LAYERS_MAX_DEPTH && length + 1 + strlen(entry->name) <= LAYERS_MAX_PATH)
            continue;
        fail(err, "too_deep", "a path has more than %d parts or %d bytes, beneath %.60s",
             LAYERS_MAX_DEPTH, LAYERS_MAX_PATH, path);
        return with_fix(err, "remove it with `hutch exec NAME -- rm -r PATH`");
    }
    return 0;
}

int layers_list(const Layers *layers, const char *path, LayerSet parts, Arena *arena, Entries *out,
                Error *err)
{
    for (int layer = 0; layer < (int)layers->count; layer++)
        if ((parts >> layer & 1) && list_layer(layers, layer, path, arena, out) < 0)
            return fail_errno(err, "read the sandbox's %s", *path ? path : "workdir");
    if (out->failed || arena->failed)
        return fail_memory(err);
    vec_sort(out, compare_entries);
    fold_entries(out);
    return check_reach(path, out, err);
}

int layer_facts(const Layers *layers, int layer, const char *path, Facts *out)
{
    if (!*path)
        return facts_at(layers->holders[layer], layers->name, out);
    *out = (Facts){0};
    AUTO_OPENED Opened folder = open_folder_of(layers, layer, path);
    if (folder.fd < 0)
        return is_missing(errno) ? 0 : -1;
    return facts_at(folder.fd, path_name(path), out);
}

int layer_open(const Layers *layers, int layer, const char *path, mode_t type)
{
    AUTO_OPENED Opened folder = open_folder_of(layers, layer, path);
    if (folder.fd < 0)
        return -1;
    AUTO_OPENED Opened file = open_child(layers, folder.fd, path_name(path), type);
    return file.lent && file.fd >= 0 ? fcntl(file.fd, F_DUPFD_CLOEXEC, 0) : take_fd(&file.fd);
}

int layer_link(const Layers *layers, int layer, const char *path, int dir, const char *name)
{
    AUTO_OPENED Opened folder = open_folder_of(layers, layer, path);
    return folder.fd < 0 ? -1 : linkat(folder.fd, path_name(path), dir, name, 0);
}

int layer_unlink(const Layers *layers, int layer, const char *path)
{
    AUTO_OPENED Opened folder = open_folder_of(layers, layer, path);
    return folder.fd < 0 ? -1 : unlinkat(folder.fd, path_name(path), 0);
}

bool layer_was_copied_up(const Layers *layers, int layer, const char *path, mode_t type)
{
    AUTO_CLOSE int fd = layer_open(layers, layer, path, type);
    return fd >= 0 && fgetxattr(fd, ORIGIN_ATTRIBUTE, NULL, 0) >= 0;
}

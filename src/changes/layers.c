#include "changes/layers.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "changes/unlock.h"

/* Opens the folder whose path is the first `length` bytes. */
static Opened open_folder(const Layers *layers, int layer, const char *path, size_t length)
{
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s%.*s", layers->name, length ? "/" : "", (int)length, path);
    return unlock_folder(layers->holders[layer], whole, !layers->never_chmod);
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

static bool is_opaque(const Opened *parent, const char *name)
{
    AUTO_OPENED Opened folder = unlock_child(parent, name, S_IFDIR);
    char value = 0;
    return folder.fd >= 0 && fgetxattr(folder.fd, OPAQUE_ATTRIBUTE, &value, 1) == 1 && value == 'y';
}

static int read_entry(const Opened *folder, Entry *entry)
{
    struct stat info;
    if (fstatat(folder->fd, entry->name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (!S_ISCHR(info.st_mode) || info.st_rdev != 0)
        entry->facts = facts_from(&info);
    entry->opaque = !S_ISDIR(info.st_mode) || is_opaque(folder, entry->name);
    entry->parts = S_ISDIR(info.st_mode) ? (LayerSet)1 << entry->layer : 0;
    return 0;
}

static int list_layer(const Layers *layers, int layer, const char *path, Arena *arena, Entries *out)
{
    AUTO_OPENED Opened folder = open_folder(layers, layer, path, strlen(path));
    AUTO_DIR DIR *listing = folder.fd < 0 ? NULL : open_listing(folder.fd, ".");
    if (!listing)
        return is_missing(errno) ? 0 : -1;
    for (;;) {
        errno = 0;
        const struct dirent *found = next_entry(listing);
        if (!found)
            return errno && errno != ENOENT ? -1 : 0;
        Entry entry = {.name = arena_copy(arena, found->d_name), .layer = layer};
        if (read_entry(&folder, &entry) == 0)
            vec_push(out, entry);
        else if (errno != ENOENT)
            return -1;
    }
}

static int compare_entries(const void *first, const void *second)
{
    const Entry *a = first;
    const Entry *b = second;
    return strcmp(a->name, b->name) ?: a->layer - b->layer;
}

/* Keeps the newest entry of each name. A folder merges with those below, until one is opaque. */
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

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const Entry *)a)->name, ((const Entry *)b)->name);
}

int entries_add_hidden(Entries *entries, int folder, Arena *arena)
{
    AUTO_DIR DIR *listing = open_listing(folder, ".");
    if (!listing)
        return -1;
    size_t known = entries->count;
    errno = 0;
    for (const struct dirent *found; (found = next_entry(listing)); errno = 0) {
        Entry entry = {.name = found->d_name, .opaque = true};
        if (known && bsearch(&entry, entries->items, known, sizeof entry, compare_names))
            continue;
        entry.name = arena_copy(arena, entry.name);
        vec_push(entries, entry);
    }
    if (errno)
        return -1;
    vec_sort(entries, compare_names);
    return 0;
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
    AUTO_OPENED Opened file = unlock_child(&folder, path_name(path), type);
    return file.unlocked && file.fd >= 0 ? fcntl(file.fd, F_DUPFD_CLOEXEC, 0) : take_fd(&file.fd);
}

int layer_link(const Layers *layers, int layer, const char *path, int dir, const char *name)
{
    AUTO_OPENED Opened folder = open_folder_of(layers, layer, path);
    return folder.fd < 0 ? -1 : linkat(folder.fd, path_name(path), dir, name, 0);
}

int layer_remove(const Layers *layers, int layer, const char *path)
{
    AUTO_OPENED Opened folder = open_folder_of(layers, layer, path);
    if (folder.fd < 0)
        return is_missing(errno) ? 0 : -1;
    Facts facts;
    if (facts_at(folder.fd, "", &facts) < 0)
        return -1;
    bool is_read_only = !(facts.mode & S_IWUSR);
    if (is_read_only && fchmod(folder.fd, (facts.mode & 07777) | S_IWUSR) < 0)
        return -1;
    int result = tree_remove(folder.fd, path_name(path));
    return is_read_only && fchmod(folder.fd, facts.mode & 07777) < 0 ? -1 : result;
}

bool layer_was_copied_up(const Layers *layers, int layer, const char *path, mode_t type)
{
    AUTO_CLOSE int fd = layer_open(layers, layer, path, type);
    return fd >= 0 && fgetxattr(fd, ORIGIN_ATTRIBUTE, NULL, 0) >= 0;
}

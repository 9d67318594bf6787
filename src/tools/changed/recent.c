#include "tools/changed/recent.h"

#include <fcntl.h>

#include "base/buf.h"
#include "base/path.h"
#include "os/place.h"

enum {
    SETTLE_AT = 4 * RECENT_MOST_FILES
};

/* The folder of the last file that was looked at. Sorted entries mostly share it. */
typedef struct {
    Buf path;
    int fd;
} OpenFolder;

void recent_add(RecentFiles *recent, const char *folder, const char *name, dev_t device,
                bool certain)
{
    AUTO_BUF Buf path = {0};
    buf_printf(&path, "%s%s%s", folder, *folder ? "/" : "", name);
    RecentFile entry = {.device = device, .certain = certain ? recent->pass->number : 0};
    for (const char *at = buf_text(&path); *at; at++)
        entry.depth += *at == '/';
    entry.path = buf_take(&path);
    if (!entry.path || !vec_push(&recent->entries, entry)) {
        free(entry.path);
        recent->entries.failed = false;
        pass_miss(recent->pass);
    }
    if (recent->entries.count >= SETTLE_AT)
        recent_settle(recent);
}

/* Closes the gaps that entries without a path have left. */
static void compact(RecentFiles *recent)
{
    size_t kept = 0;
    vec_each (entry, &recent->entries)
        if (entry->path)
            recent->entries.items[kept++] = *entry;
    recent->entries.count = kept;
}

void recent_forget_folder(RecentFiles *recent, const char *folder)
{
    vec_each (entry, &recent->entries)
        if (starts_with(entry->path, folder) && entry->path[strlen(folder)] == '/')
            free(TAKE(entry->path));
    compact(recent);
}

/* Of the entries for one file, the one that has been looked at comes first. */
static int compare_entries(const void *first, const void *second)
{
    const RecentFile *a = first;
    const RecentFile *b = second;
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    return path_compare(a->path, b->path)
               ?: (a->differed < b->differed) - (a->differed > b->differed);
}

static void merge_repeats(RecentFiles *recent)
{
    vec_sort(&recent->entries, compare_entries);
    RecentFile *first = NULL;
    vec_each (entry, &recent->entries) {
        if (!first || !same(first->path, entry->path)) {
            first = entry;
            continue;
        }
        first->certain = MAX(first->certain, entry->certain);
        free(TAKE(entry->path));
    }
    compact(recent);
}

static int stat_file(int root, OpenFolder *folder, const char *path, struct stat *info)
{
    const char *name = path_name(path);
    size_t length = (size_t)(name - path);
    if (length == 0)
        return fstatat(root, name, info, AT_SYMLINK_NOFOLLOW);
    if (folder->fd < 0 || folder->path.size != length - 1 ||
        memcmp(folder->path.data, path, length - 1) != 0) {
        close_fd(&folder->fd);
        buf_free(&folder->path);
        buf_add(&folder->path, path, length - 1);
        folder->fd = folder->path.failed ? -1 : place_open(root, folder->path.data);
    }
    return folder->fd < 0 ? -1 : fstatat(folder->fd, name, info, AT_SYMLINK_NOFOLLOW);
}

/* Returns whether the entry is worth keeping. */
static bool look_at(Pass *pass, OpenFolder *folder, RecentFile *entry)
{
    struct stat info;
    if (!pass_enter(pass, entry->device))
        return false;
    if (stat_file(pass->root, folder, entry->path, &info) < 0) {
        if (!is_out_of_reach(errno))
            pass_miss(pass);
        return false;
    }
    if (!entry->differed || entry->inode != info.st_ino || entry->size != info.st_size ||
        time_is_before(&entry->changed, &info.st_ctim))
        entry->differed = pass->number;
    entry->inode = info.st_ino;
    entry->size = info.st_size;
    entry->changed = info.st_ctim;
    return !S_ISDIR(info.st_mode) &&
           (entry->certain || !time_is_before(&entry->changed, &pass->cutoff));
}

void recent_settle(RecentFiles *recent)
{
    merge_repeats(recent);
    OpenFolder folder = {.fd = -1};
    size_t kept = 0;
    vec_each (entry, &recent->entries) {
        if (kept == RECENT_MOST_FILES)
            pass_miss(recent->pass);
        if (kept < RECENT_MOST_FILES && look_at(recent->pass, &folder, entry))
            kept++;
        else
            free(TAKE(entry->path));
    }
    close_fd(&folder.fd);
    buf_free(&folder.path);
    compact(recent);
}

/*
 * The clock that stamps files ticks only every few milliseconds. So a recent change time is not
 * enough: the file must also differ from how the pass before the call found it.
 */
bool recent_is_news(const RecentFile *entry, uint64_t pass, const struct timespec *since)
{
    return entry->certain > pass ||
           (entry->differed > pass && !time_is_before(&entry->changed, since));
}

void recent_prune(RecentFiles *recent, uint64_t pass)
{
    vec_each (entry, &recent->entries)
        if (entry->certain <= pass && time_is_before(&entry->changed, &recent->pass->cutoff))
            free(TAKE(entry->path));
    compact(recent);
}

void recent_free(RecentFiles *recent)
{
    vec_each (entry, &recent->entries)
        free(entry->path);
    vec_free(&recent->entries);
}

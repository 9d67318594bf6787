/* What is kept for a repository between sandboxes, under history/ in the state folder. */
#include "monitor/history/parts.h"

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "policy/git/made_inside.h"

#define OWNER_LINK "repository"
#define GITLINKS "gitlinks"

enum {
    MAX_CHECKED = 64
};

/* Each new store removes a few whose repositories are gone, so that they cannot pile up. */
static void remove_orphans(const char *stores)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, stores);
    const struct dirent *entry;
    for (size_t n = 0; listing && n < MAX_CHECKED && (entry = next_entry(listing)); n++) {
        AUTO_ARENA Arena arena = {0};
        const char *link = path_join(&arena, entry->d_name, OWNER_LINK);
        const char *name = repository_store_name(&arena, dirfd(listing), link);
        struct stat info;
        if ((name ? !same(name, entry->d_name) : errno == ENOENT) &&
            fstatat(dirfd(listing), link, &info, AT_SYMLINK_NOFOLLOW) == 0)
            best_effort(tree_remove(dirfd(listing), entry->d_name));
    }
}

static void link_to_repository(const History *history)
{
    char text[PATH_MAX] = "";
    if (readlinkat(history->store, OWNER_LINK, text, sizeof text - 1) > 0 &&
        same(text, history->path))
        return;
    best_effort(unlinkat(history->store, OWNER_LINK, 0));
    best_effort(symlinkat(history->path, history->store, OWNER_LINK));
}

int history_store(Monitor *monitor, History *history, bool make)
{
    if (history->store >= 0)
        return history->store;
    AUTO_ARENA Arena arena = {0};
    const char *stores = path_join(&arena, monitor->state, REPOSITORY_STORES);
    const char *name =
        history->store_path ? NULL : repository_store_name(&arena, history->folder, "");
    if (name)
        history->store_path = path_join(&monitor->arena, stores, name);
    if (!history->store_path)
        return -1;
    if (make && access(history->store_path, F_OK) < 0) {
        remove_orphans(stores);
        best_effort(tree_make(AT_FDCWD, history->store_path, 0700));
    }
    history->store = open(history->store_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (history->store >= 0)
        link_to_repository(history);
    return history->store;
}

int store_append(Monitor *monitor, History *history, const char *name, const Buf *data)
{
    int store = history_store(monitor, history, true);
    AUTO_CLOSE int file =
        store < 0 ? -1 : openat(store, name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    return file < 0 || data->failed ? -1 : write_all(file, data->data, data->size);
}

bool store_mark_made_inside(Monitor *monitor, const char *gitdir)
{
    AUTO_CLOSE int folder = folder_enter(AT_FDCWD, gitdir);
    History history = {gitdir, folder, .store = -1};
    AUTO_CLOSE int store = folder < 0 ? -1 : history_store(monitor, &history, true);
    AUTO_CLOSE int mark =
        store < 0 ? -1 : openat(store, MADE_INSIDE_MARK, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    /* Since Linux 6.13, a stat before the update gets it a fine-grained timestamp. */
    struct stat info;
    return mark >= 0 && fstat(mark, &info) == 0 && futimens(mark, NULL) == 0;
}

static void add_gitlink(Monitor *monitor, const char *top)
{
    enum {
        MAX_GITLINKS = 1024
    };
    if (monitor->gitlinks.count < MAX_GITLINKS && keep_root_of(monitor, top))
        vec_push(&monitor->gitlinks, arena_copy(&monitor->arena, top));
}

void gitlinks_load(Monitor *monitor, History *history)
{
    AUTO_BUF Buf tops = {0};
    if (history_store(monitor, history, false) >= 0)
        best_effort(read_file_at(history->store, GITLINKS, &tops, 16 * MIB));
    for (size_t at = 0; at < tops.size; at += strlen(tops.data + at) + 1)
        add_gitlink(monitor, tops.data + at);
}

void gitlinks_remember(Monitor *monitor, const GitFolder *folder, const char *top)
{
    if (strings_contain(&monitor->gitlinks, top))
        return;
    size_t count = monitor->gitlinks.count;
    add_gitlink(monitor, top);
    vec_each (history, &monitor->histories)
        if (monitor->gitlinks.count > count && (folder ? path_within(folder->path, (*history)->path)
                                                       : history == monitor->histories.items))
            best_effort(
                store_append(monitor, *history, GITLINKS, &(Buf){(char *)top, strlen(top) + 1}));
}

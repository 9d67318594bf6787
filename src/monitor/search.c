/*
 * Finding the repositories that commands have made, at any depth. Nothing tells us where they are,
 * so folders are listed. That must not make a short call slow in a large tree: after a call, the
 * search takes the folders that have changed and then others for a while. The rest follows in the
 * background, for as long as the sandbox is open. It also notes the first file of a build tool.
 */
#include "monitor/state.h"

#include <dirent.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "policy/inspect.h"
#include "policy/toolchain/planted.h"
#include "policy/toolchain/tools.h"

enum {
    SLICE_US = 2 * 1000,
    PAUSE_US = 500 * 1000, /* before a pass in the background */
    FIRST_PAUSE_US = 20 * 1000,
    LISTED_BYTES_PER_US = 50, /* of a folder's size, as measured on ext4 */
    MAX_SLOWDOWN = 20,
    REST_FACTOR = 50, /* after a pass, in times its cost */
    /* For changed folders, where a command has had to do as much work to make them. */
    CHANGED_BUDGET_US = 2 * 1000 * 1000,
};

static bool has_changed(Monitor *monitor, const struct statx *info)
{
    const Activity *activity = &monitor->activity;
    Time changed = info->stx_ctime.tv_sec * (Time)1000000000 + info->stx_ctime.tv_nsec;
    return activity->periods.count > 0 && changed >= activity->periods.items[0].start &&
           activity_covers(monitor, changed);
}

/* No mount is entered or asked anything, since it may be one that has stopped answering. */
static bool look_at(const char *path, bool is_root, struct statx *info)
{
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
                 STATX_TYPE | STATX_NLINK | STATX_CTIME | STATX_SIZE, info) == 0 &&
           S_ISDIR(info->stx_mode) && (is_root || !(info->stx_attributes & STATX_ATTR_MOUNT_ROOT));
}

/* A mark on the home would count against every project in it. */
static void note_new_tools(Monitor *monitor, const char *file, unsigned tools)
{
    struct statx info;
    if (statx(AT_FDCWD, file, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
              STATX_CTIME, &info) < 0 ||
        !has_changed(monitor, &info))
        return;
    vec_each (root, &monitor->roots)
        if (path_within(file, *root) && !path_within(monitor->masks.scope.home, *root))
            planted_mark(monitor->state, *root, tools);
}

/* Git takes a folder for a bare repository by these names. */
typedef struct {
    bool git, head, objects, commondir;
} Signs;

static void list(Monitor *monitor, const char *path, Search *search)
{
    static const char *const installed[] = {"node_modules", ".venv", "venv", "target", ".tox"};
    AUTO_DIR DIR *listing = inspect_folder(path);
    Signs signs = {0};
    for (const struct dirent *entry; listing && (entry = next_entry(listing));) {
        const char *name = entry->d_name;
        signs.git |= same(name, ".git");
        signs.head |= same(name, "HEAD");
        signs.objects |= same(name, "objects");
        signs.commondir |= same(name, "commondir");
        unsigned tools = tools_of_name(name) & ~monitor->tools;
        if (tools)
            note_new_tools(monitor, path_join(&search->arena, path, name), tools);
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && !same(name, ".git"))
            vec_push(is_one_of(name, installed, COUNT(installed)) ? &search->later : &search->queue,
                     path_join(&search->arena, path, name));
    }
    if (signs.git)
        git_folder_add_tree(monitor, path);
    if (signs.head && (signs.commondir || (signs.objects && folder_has(path, "refs"))))
        git_folder_add(monitor, path, NULL);
}

static void restart(Search *search, const Strings *roots)
{
    arena_free(&search->arena);
    search->queue.count = search->later.count = search->next = 0;
    search->spent_us = 0;
    search->is_due = false;
    vec_each (root, roots)
        vec_push(&search->queue, *root);
}

/*
 * Returns whether the pass is over. The budget is of processor time, so that a busy machine does
 * not cut the search short. The clock ends one that waits for a slow disk.
 */
static bool go_on(Monitor *monitor, Search *search, uint64_t budget_us, bool only_changed)
{
    uint64_t start_us = now_us();
    uint64_t start_cpu_us = thread_time_us();
    while (search->next < search->queue.count && thread_time_us() < start_cpu_us + budget_us &&
           now_us() < start_us + MAX_SLOWDOWN * budget_us) {
        bool is_root = search->next < monitor->roots.count;
        const char *path = search->queue.items[search->next++];
        struct statx info;
        /* Two links mean that it has no folder in it, where the file system counts them. */
        if (look_at(path, is_root, &info) &&
            ((!only_changed && info.stx_nlink != 2) || has_changed(monitor, &info)))
            list(monitor, path, search);
        if (search->next == search->queue.count && search->later.count > 0)
            vec_push(&search->queue, search->later.items[--search->later.count]);
    }
    search->spent_us += now_us() - start_us;
    return search->next == search->queue.count;
}

static void search_free(Search *search)
{
    vec_free(&search->queue);
    vec_free(&search->later);
    arena_free(&search->arena);
}

/* Listing a crowded top can take all the time that there is, and then it has shown nothing. */
static bool can_get_below_roots(const Monitor *monitor, uint64_t budget_us)
{
    struct statx info;
    vec_each (root, &monitor->roots)
        if (look_at(*root, true, &info) && info.stx_size / LISTED_BYTES_PER_US < budget_us)
            return true;
    return false;
}

void search_now(Monitor *monitor, uint64_t budget_us)
{
    if (monitor->traits.allow_git_config)
        return;
    CLEANUP(search_free) Search search = {0};
    restart(&search, &monitor->roots);
    if (can_get_below_roots(monitor, budget_us) && go_on(monitor, &search, budget_us, false)) {
        monitor->search.is_due = false;
        return;
    }
    restart(&search, &monitor->roots);
    go_on(monitor, &search, CHANGED_BUDGET_US, true);
}

uint64_t search_on(Monitor *monitor)
{
    Search *search = &monitor->search;
    if (search->queue.count == 0) {
        if (!search->is_due || monitor->traits.allow_git_config)
            return search->rest_until_us = 0;
        search->rest_until_us =
            search->rest_until_us ?: now_us() + (search->has_passed ? PAUSE_US : FIRST_PAUSE_US);
        if (now_us() < search->rest_until_us)
            return search->rest_until_us;
        restart(search, &monitor->roots);
        search->has_passed = true;
    }
    if (!go_on(monitor, search, SLICE_US, false))
        return now_us() + SLICE_US;
    search->rest_until_us = now_us() + PAUSE_US + REST_FACTOR * search->spent_us;
    search_free(search);
    return search->rest_until_us;
}

#include "tools/run/changed.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/generated.h"
#include "base/io.h"
#include "base/path.h"
#include "init/builtin/tools.h"
#include "os/socket.h"
#include "tools/files/inside.h"
#include "wire/frame.h"

/* The clock from which the kernel stamps files. */
#ifdef CLOCK_REALTIME_COARSE
#define FILE_CLOCK CLOCK_REALTIME_COARSE
#else
#define FILE_CLOCK CLOCK_REALTIME
#endif

enum {
    MOST_FILES = 100
};

/* What a walk may still spend. */
typedef struct {
    long opens;
    long names;
    long lively_stats; /* of folders, and of the files in a folder that has changed */
    long quiet_stats;  /* of other files, which can only have been changed in place */
} Budget;

static const Budget BEFORE = {.opens = 20, .names = 200, .lively_stats = 200, .quiet_stats = 200};
static const Budget AFTER = {
    .opens = 4000, .names = 20000, .lively_stats = 6000, .quiet_stats = 4000};

typedef struct {
    Strings paths;
    size_t next;
} Queue;

typedef struct {
    ChangeSearch *search;
    ChangedFiles *found;
    Budget budget;
    Queue lively; /* folders that have changed go first */
    Queue quiet;
    bool incomplete;
} Walk;

static bool spend(Walk *walk, long *budget)
{
    walk->incomplete |= *budget <= 0;
    return (*budget)-- > 0;
}

static bool is_recent(const Walk *walk, const struct stat *info)
{
    const struct timespec *since = &walk->search->since;
    return info->st_ctim.tv_sec != since->tv_sec ? info->st_ctim.tv_sec > since->tv_sec
                                                 : info->st_ctim.tv_nsec >= since->tv_nsec;
}

/* Nobody wants to hear of each file in these. */
static bool is_skipped(int parent, const char *name)
{
    return same(name, ".git") || same(name, ".hg") || same(name, ".svn") ||
           is_generated_folder(parent, name);
}

static void note_file(Walk *walk, const char *path, const struct stat *info)
{
    vec_each (old, &walk->search->earlier)
        if (same(old->path, path) && old->size == info->st_size &&
            old->changed.tv_sec == info->st_ctim.tv_sec &&
            old->changed.tv_nsec == info->st_ctim.tv_nsec)
            return;
    if (walk->found->count == MOST_FILES) {
        walk->budget = (Budget){0};
        walk->incomplete = true;
        return;
    }
    vec_push(walk->found, (ChangedFile){path, info->st_ctim, info->st_size});
}

static void visit_entry(Walk *walk, int folder, const char *folder_path, const char *name)
{
    struct stat info;
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    bool recent = is_recent(walk, &info);
    if (S_ISDIR(info.st_mode) ? is_skipped(folder, name) : !recent)
        return;
    if (strlen(folder_path) + strlen(name) >= PATH_MAX) {
        walk->incomplete = true;
        return;
    }
    const char *path =
        arena_printf(&walk->search->arena, "%s%s%s", folder_path, *folder_path ? "/" : "", name);
    if (S_ISDIR(info.st_mode))
        vec_push(recent ? &walk->lively.paths : &walk->quiet.paths, path);
    else
        note_file(walk, path, &info);
}

/* One component at a time, because any of them may have become a link since it was listed. */
static DIR *open_folder(Walk *walk, const char *path)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int folder = *path ? -1 : openat(walk->search->folder, ".", flags);
    for (const char *at = path; *at; at += *at == '/') {
        char name[NAME_MAX + 1] = "";
        size_t length = strcspn(at, "/");
        memcpy(name, at, MIN(length, NAME_MAX));
        AUTO_CLOSE int parent = take_fd(&folder);
        if (spend(walk, &walk->budget.opens))
            folder = openat(at == path ? walk->search->folder : parent, name, flags);
        if (folder < 0)
            return NULL;
        at += length;
    }
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (!listing)
        close_fd(&folder);
    return listing;
}

static void visit_folder(Walk *walk, const char *path, bool lively)
{
    AUTO_DIR DIR *listing = open_folder(walk, path);
    for (struct dirent *entry; listing && (entry = next_entry(listing));) {
        if (!spend(walk, &walk->budget.names))
            return;
        bool promising = lively || entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
        if (spend(walk, promising ? &walk->budget.lively_stats : &walk->budget.quiet_stats))
            visit_entry(walk, dirfd(listing), path, entry->d_name);
    }
}

/* Returns whether it saw everything. */
static bool walk_tree(ChangeSearch *search, ChangedFiles *found, Budget budget)
{
    Walk walk = {.search = search, .found = found, .budget = budget};
    visit_folder(&walk, "", true);
    for (;;) {
        Queue *queue = walk.lively.next < walk.lively.paths.count ? &walk.lively : &walk.quiet;
        if (queue->next == queue->paths.count || !spend(&walk, &walk.budget.names))
            break;
        visit_folder(&walk, queue->paths.items[queue->next++], queue == &walk.lively);
    }
    bool failed = walk.lively.paths.failed || walk.quiet.paths.failed || search->arena.failed;
    vec_free(&walk.lively.paths);
    vec_free(&walk.quiet.paths);
    return !walk.incomplete && !failed;
}

static int fetch_workdir(Toolbox *toolbox, const char *path)
{
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return -1;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    Error err;
    AUTO_COMMAND Command *command =
        inside_command(toolbox, (const char *[]){BUILTIN_SEND_FOLDER, path, NULL}, &err);
    if (!command)
        return -1;
    command->builtin = true;
    command->extra_fd = theirs;
    result_free(sandbox_exec(toolbox->sandbox, command));
    AUTO_FRAME Frame frame = {0};
    return frame_receive_some(ours, &frame, 0) == 1 ? frame_take_fd(&frame, 0) : -1;
}

void change_search_begin(ChangeSearch *search, Toolbox *toolbox)
{
    const Plan *plan = sandbox_plan(toolbox->sandbox);
    pthread_mutex_lock(&toolbox->lock);
    if (toolbox->workdir < 0 && plan->workdir)
        toolbox->workdir = fetch_workdir(toolbox, plan->workdir_at);
    *search = (ChangeSearch){.folder = toolbox->workdir};
    pthread_mutex_unlock(&toolbox->lock);

    search->incomplete = search->folder < 0 && plan->workdir;
    clock_gettime(FILE_CLOCK, &search->since);
    if (search->folder >= 0)
        walk_tree(search, &search->earlier, BEFORE);
}

static int compare_files(const void *a, const void *b)
{
    return path_compare(((const ChangedFile *)a)->path, ((const ChangedFile *)b)->path);
}

void change_search_end(ChangeSearch *search)
{
    if (search->folder < 0)
        return;
    search->incomplete = !walk_tree(search, &search->files, AFTER);
    vec_sort(&search->files, compare_files);
}

void change_search_free(ChangeSearch *search)
{
    vec_free(&search->earlier);
    vec_free(&search->files);
    arena_free(&search->arena);
}

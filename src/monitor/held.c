/* The host's side of each held path, while the sandbox runs. */
#include "monitor/state.h"

#include <signal.h>
#include <sys/file.h>

#include "backend/stage.h"
#include "base/clock.h"
#include "base/path.h"
#include "helper/walls/linux/stale.h"
#include "helper/walls/populate.h"
#include "monitor/history/history.h"
#include "os/process.h"
#include "policy/held.h"

enum {
    /* For git to write a file whole, and for the next words of a script to find it. */
    NEW_FILE_GRACE_US = 100 * 1000,
    MAX_STAMPED = 256, /* entries of a folder that tell whether the host has changed it */
    MAX_NEW = 20000,
};

static bool is_absent(const Held *held)
{
    return held->mount->flags & MOUNT_ABSENT;
}

static const char *host_path_of(Monitor *monitor, size_t index)
{
    const Mount *mount = &monitor->mounts.items[index];
    const Mount *holder = mounts_holder_of_entry(&monitor->mounts, index);
    if (mount->kind == MOUNT_READ)
        return mount->source;
    return holder ? path_move(&monitor->arena, mount->target, holder->target, holder->source)
                  : NULL;
}

/* A file with the very name of a --hide pattern would switch the pattern off from then on. */
static bool is_held(const Mount *mount)
{
    if (mount->kind == MOUNT_HIDE)
        return mount->flags & MOUNT_ABSENT && mount->flags & MOUNT_GUARD &&
               strpbrk(mount->target, "*?");
    return mount->flags & MOUNT_HELD && mount->kind != MOUNT_TMPFS;
}

int held_open(Monitor *monitor, Error *err)
{
    for (size_t index = 0; index < monitor->mounts.count; index++) {
        Mount *mount = &monitor->mounts.items[index];
        const char *path = is_held(mount) ? host_path_of(monitor, index) : NULL;
        if (path)
            vec_push(&monitor->held,
                     (Held){path, mount, index, .in_step = time_now(), .placeholder = -1});
    }
    return monitor->held.failed || monitor->arena.failed ? fail_memory(err) : 0;
}

Held *held_find(const Monitor *monitor, const char *path)
{
    vec_each (held, &monitor->held)
        if (monitor->traits.has_mounts && !is_absent(held) && same(held->path, path))
            return held;
    return NULL;
}

int held_mount(const Monitor *monitor, const Mounts *mounts, Error *err)
{
    const int *walls = monitor->walls;
    Setup setup = {.mounts = *mounts,
                   .mount_namespace = walls[REPAIR_NAMESPACE],
                   .stock = walls[walls[REPAIR_STOCK] < 0 ? REPAIR_NAMESPACE : REPAIR_STOCK],
                   .network_link = -1};
    pid_t pid = -1;
    AUTO_CLOSE int lifeline = stage_start("repair", &setup, &pid, err);
    if (lifeline < 0)
        return -1;
    AUTO_FRAME Frame frame = {0};
    int result = stage_receive(lifeline, &frame, err);
    if (result < 0 && same(err->code, "timeout"))
        kill(pid, SIGKILL);
    process_reap(pid);
    return result;
}

/* From the host's rename until the repair, commands could write the host's own file. */
static void mark_suspects(Monitor *monitor)
{
    watch_read(monitor);
    vec_each (held, &monitor->held) {
        if (held->was_replaced && !(held->mount->flags & MOUNT_IS_FOLDER))
            held->is_suspect = (held->is_suspect || file_has_writer(AT_FDCWD, held->path)) &&
                               activity_has_run(monitor);
        held->was_replaced = false;
    }
}

int held_repair(Monitor *monitor, Error *err)
{
    enum {
        TRIES = 8
    };
    for (int tries = 0; monitor->walls[REPAIR_ROOT] >= 0 && !monitor->has_ended; tries++) {
        const int *walls = monitor->walls;
        bool is_needed =
            (monitor->needs_refresh && walls[REPAIR_STOCK] >= 0) ||
            guards_are_stale(&monitor->mounts, walls[REPAIR_ROOT], walls[REPAIR_STOCK]);
        monitor->needs_refresh = false;
        if (!is_needed)
            break;
        monitor->wants_retry |= tries == TRIES;
        if (tries == TRIES)
            return 0;
        if (held_mount(monitor, &monitor->mounts, err) < 0)
            return -1;
    }
    mark_suspects(monitor);
    return 0;
}

static int add_to_stamp(void *stamp, const char *path UNUSED, const struct stat *info)
{
    Stamp entry = stamp_from(info);
    *(Stamp *)stamp = hash_add(*(Stamp *)stamp, &entry, sizeof entry);
    return 0;
}

static Stamp stamp_host(const Monitor *monitor, const Held *held, const struct stat *info)
{
    Stamp stamp = stamp_from(info);
    /* A plain run skips the walk at its launch, for speed, and at its end, when it is useless. */
    bool is_deep = !monitor->traits.single || (monitor->watch.was_tried && !monitor->has_ended);
    if (S_ISDIR(info->st_mode) && is_deep)
        best_effort(folder_walk(AT_FDCWD, held->path, MAX_STAMPED, add_to_stamp, &stamp));
    return stamp;
}

/* Has the next repair cover it. A link cannot be covered, so it is only remembered. */
static void cover(Monitor *monitor, Held *held, const struct stat *info)
{
    bool is_folder = S_ISDIR(info->st_mode);
    AUTO_CLOSE int parent = parent_enter(AT_FDCWD, held->path);
    held->host = stamp_host(monitor, held, info);
    held->in_step = time_now();
    if (parent < 0 || !(is_folder || S_ISREG(info->st_mode)))
        return;
    held->appeared_us = 0;
    held->mount->flags &= ~(unsigned)(MOUNT_ABSENT | MOUNT_IS_FOLDER);
    held->mount->flags |= is_folder ? MOUNT_IS_FOLDER : 0;
    monitor->needs_repair = true;
    copy_follow_host(monitor, held);
}

static int judge_new_file(void *context, const char *path, const struct stat *info)
{
    Monitor *monitor = context;
    AUTO_CONTENT Content content = {0};
    if (S_ISDIR(info->st_mode) || strstr(path, "/" HELD_WORKTREES "/") ||
        keep_is_applied(monitor, path))
        return 0;
    /* A second name or an open descriptor would let a command write past the cover. */
    if (info->st_nlink > 1 || file_has_writer(AT_FDCWD, path) ||
        content_load(AT_FDCWD, path, HISTORY_MAX_FILE, &content) < 0 ||
        !history_has_content(monitor, path, &content))
        keep_aside(monitor, path);
    return 0;
}

static void remove_if_empty(const char *path)
{
    folder_prune(path, MAX_NEW);
    AUTO_CLOSE int parent = parent_enter(AT_FDCWD, path);
    best_effort(unlinkat(parent, path_name(path), AT_REMOVEDIR));
}

/* Leaves only what an earlier commit has. */
static void judge_in_place(Monitor *monitor, const Held *held, const struct stat *info)
{
    AUTO_CLOSE int parent = parent_enter(AT_FDCWD, held->path);
    if (!S_ISDIR(info->st_mode) && parent >= 0)
        judge_new_file(monitor, held->path, info);
    else if (parent < 0 || folder_walk(AT_FDCWD, held->path, MAX_NEW, judge_new_file, monitor) < 0)
        keep_aside(monitor, held->path);
    else
        remove_if_empty(held->path);
}

static bool is_in_grace(Monitor *monitor, Held *held)
{
    held->appeared_us = held->appeared_us ?: now_us();
    bool waits = !monitor->has_ended && !monitor->is_settling &&
                 now_us() < held->appeared_us + NEW_FILE_GRACE_US;
    monitor->wants_retry |= waits;
    return waits;
}

static bool can_copy(const Monitor *monitor)
{
    return monitor->walls[REPAIR_STOCK] >= 0 && !monitor->has_ended;
}

static void handle_new_name(Monitor *monitor, Held *held, struct stat *info)
{
    if (!held->appeared_us && !activity_has_run(monitor)) {
        cover(monitor, held, info);
        return;
    }
    if (S_ISDIR(info->st_mode) && can_copy(monitor)) {
        /* The command goes on in a private copy, and the host keeps an empty folder for now. */
        cover(monitor, held, info);
        held->is_temporary = held->is_made_inside = !is_absent(held);
        if (held->is_made_inside)
            return;
    }
    held->host = 0;
    if (is_in_grace(monitor, held))
        return;
    held->appeared_us = 0;
    Stamp judged = stamp_from(info);
    judge_in_place(monitor, held, info);
    if (file_look(AT_FDCWD, held->path, info) < 0)
        return;
    /* A command may have made the name again, or may change it before the cover is mounted. */
    if (!S_ISDIR(info->st_mode) && stamp_from(info) != judged) {
        monitor->wants_retry = true;
        return;
    }
    cover(monitor, held, info);
    held->needs_second_look = !monitor->has_ended;
}

/* Each workspace on a project holds a shared lock on a placeholder, and the last one removes it. */
static void make_placeholder(Monitor *monitor, Held *held)
{
    AUTO_CLOSE int folder = folder_enter(AT_FDCWD, held->path);
    if (folder >= 0 && (flock(folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK))
        return;
    AUTO_ARENA Arena arena = {0};
    struct stat info;
    bool is_new =
        folder < 0 && errno == ENOENT && access(path_parent(&arena, held->path), W_OK) == 0;
    if (is_new) {
        folder_make(AT_FDCWD, held->path);
        folder = folder_enter(AT_FDCWD, held->path);
    }
    if (folder < 0 || flock(folder, LOCK_SH | LOCK_NB) < 0 || fstat(folder, &info) < 0) {
        /* Without a lock it would pass for the user's own, and stay. The next look tries again. */
        if (is_new)
            remove_if_empty(held->path);
        return;
    }
    close_fd(&held->placeholder);
    held->placeholder = take_fd(&folder);
    held->is_made_inside = !monitor->activity.is_idle;
    cover(monitor, held, &info);
}

static void look_at_covered(Monitor *monitor, Held *held, const struct stat *info)
{
    if (held->is_made_inside && activity_has_run(monitor)) {
        if (copy_exists(monitor, held))
            copy_take_over(monitor, held);
        else if (monitor->has_ended || (held->appeared_us && !is_in_grace(monitor, held)))
            judge_in_place(monitor, held, info);
        else
            is_in_grace(monitor, held);
    }
    Stamp stamp = stamp_host(monitor, held, info);
    if (stamp == held->host)
        return;
    held->host = stamp;
    held->is_made_inside &= activity_has_run(monitor);
    if (held->is_suspect && !(held->mount->flags & MOUNT_GIT_CONFIG))
        copy_restore_host(monitor, held);
    else
        copy_follow_host(monitor, held);
}

static void look_at(Monitor *monitor, Held *held)
{
    struct stat info;
    if (held->needs_second_look && file_look(AT_FDCWD, held->path, &info) == 0)
        judge_in_place(monitor, held, &info);
    held->needs_second_look = false;
    bool exists = file_look(AT_FDCWD, held->path, &info) == 0;
    bool is_first = monitor->activity.periods.count == 0;
    if (!exists && !is_missing(errno))
        return;
    if (held->mount->flags & MOUNT_PLACEHOLDER && !monitor->traits.single && !monitor->has_ended &&
        monitor->traits.has_mounts && (!exists || (is_first && held->placeholder < 0))) {
        make_placeholder(monitor, held);
        exists = file_look(AT_FDCWD, held->path, &info) == 0;
    }
    if (!exists) {
        held->mount->flags |= MOUNT_ABSENT;
        held->host = held->appeared_us = 0;
    } else if (!is_absent(held)) {
        look_at_covered(monitor, held, &info);
    } else if (stamp_from(&info) != held->host) {
        handle_new_name(monitor, held, &info);
    }
}

void held_look(Monitor *monitor)
{
    vec_each (held, &monitor->held)
        look_at(monitor, held);
}

void held_close(Monitor *monitor)
{
    vec_each (held, &monitor->held) {
        if (held->placeholder >= 0 ? flock(held->placeholder, LOCK_EX | LOCK_NB) == 0
                                   : held->is_temporary)
            remove_if_empty(held->path);
        close_fd(&held->placeholder);
        held->is_temporary = false;
    }
}

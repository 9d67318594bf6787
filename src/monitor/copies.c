/* Edits to the private copies of held paths: passed to the host if harmless, else kept. */
#include "monitor/state.h"

#include <sys/xattr.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/tree.h"
#include "changes/layers.h"
#include "monitor/history/history.h"
#include "policy/held.h"

#define MAX_COPY_SIZE GIB

enum {
    MAX_ENTRIES = 200000, /* in the changes to one folder */
    WRITER_PATIENCE_US = 100 * 1000,
};

/* One file or link in which a copy differs from the host. */
typedef struct {
    const char *path;
    const char *copy; /* in the stock; NULL for a deletion */
} CopyEdit;

typedef struct {
    Monitor *monitor;
    Held *held;
    int stock;
    Arena arena;
    const char *copy; /* in the stock: the file, or the folder's upper layer */
    const char *base;
    VEC(CopyEdit) edits;
} Copy;

static void copy_free(Copy *copy)
{
    vec_free(&copy->edits);
    arena_free(&copy->arena);
}

#define AUTO_COPY CLEANUP(copy_free)

static bool is_folder(const Held *held)
{
    return held->mount->flags & MOUNT_IS_FOLDER;
}

static bool is_config(const Held *held)
{
    return held->mount->flags & MOUNT_GIT_CONFIG;
}

static Copy copy_of(Monitor *monitor, Held *held)
{
    Copy copy = {monitor, held, monitor->walls[REPAIR_STOCK]};
    copy.copy = arena_printf(&copy.arena, HELD_STORE "/%s%zu%s",
                             is_config(held) ? HELD_STORE_CONFIGS "/" : "", held->index,
                             is_folder(held) ? "/" HELD_STORE_UPPER : "");
    copy.base = arena_printf(&copy.arena, HELD_STORE "/%zu" HELD_STORE_BASE, held->index);
    return copy;
}

static bool exists(const Copy *copy)
{
    return copy->stock >= 0 &&
           stamp_of(copy->stock, is_folder(copy->held) ? copy->copy : copy->base);
}

bool copy_exists(const Monitor *monitor, const Held *held)
{
    AUTO_COPY Copy copy = copy_of((Monitor *)monitor, (Held *)held);
    return exists(&copy);
}

/* Caches are dropped: they must not reach the host, and are not worth a review. */
static bool is_clutter(const char *path)
{
    return strstr(path, "/__pycache__") || (ends_with(path, ".sample") && strstr(path, "/hooks/"));
}

static bool differs(const Copy *copy, const char *in_stock, int base, const char *other)
{
    struct stat ours;
    struct stat theirs;
    if (file_look(copy->stock, in_stock, &ours) < 0 || file_look(base, other, &theirs) < 0 ||
        ours.st_size != theirs.st_size)
        return true;
    AUTO_CONTENT Content a = {0};
    AUTO_CONTENT Content b = {0};
    return content_load(copy->stock, in_stock, MAX_COPY_SIZE, &a) < 0 ||
           content_load(base, other, MAX_COPY_SIZE, &b) < 0 || !content_is_same(&a, &b);
}

/* Listing the edits. */

static int add_deletion(void *context, const char *path, const struct stat *info)
{
    Copy *copy = context;
    struct stat ours;
    const char *in_stock = path_move(&copy->arena, path, copy->held->path, copy->copy);
    bool is_shown = file_look(copy->stock, in_stock, &ours) == 0 && !S_ISCHR(ours.st_mode);
    if (!S_ISDIR(info->st_mode) && !is_shown && !is_clutter(path))
        vec_push(&copy->edits, (CopyEdit){arena_copy(&copy->arena, path)});
    return 0;
}

static bool is_opaque(const Copy *copy, const char *in_stock)
{
    char value = 0;
    AUTO_CLOSE int folder = folder_enter(copy->stock, in_stock);
    return folder >= 0 && fgetxattr(folder, OPAQUE_ATTRIBUTE, &value, 1) == 1 && value == 'y';
}

static int add_edit(void *context, const char *in_stock, const struct stat *info)
{
    Copy *copy = context;
    const char *path = path_join(&copy->arena, copy->held->path, in_stock + strlen(copy->copy) + 1);
    struct stat host;
    bool on_host = file_look(AT_FDCWD, path, &host) == 0;
    if (is_clutter(path))
        return 0;
    if (on_host && S_ISDIR(host.st_mode) &&
        (!S_ISDIR(info->st_mode) || is_opaque(copy, in_stock)) &&
        folder_walk(AT_FDCWD, path, MAX_ENTRIES, add_deletion, copy) < 0)
        return -1;
    if (on_host && S_ISCHR(info->st_mode))
        return add_deletion(copy, path, &host);
    if ((S_ISREG(info->st_mode) || S_ISLNK(info->st_mode)) &&
        differs(copy, in_stock, AT_FDCWD, path))
        vec_push(&copy->edits, (CopyEdit){path, arena_copy(&copy->arena, in_stock)});
    return 0;
}

static bool is_marked_deleted(const Copy *copy)
{
    struct stat info;
    return file_look(copy->stock, copy->copy, &info) == 0 && info.st_size == 0 &&
           (info.st_mode & 07777) == HELD_DELETED_MODE;
}

/* Only open with O_EXCL is intercepted, so a plain write leaves the mode saying "deleted". */
static void unmark_if_refilled(const Copy *copy)
{
    struct stat info;
    struct stat base;
    AUTO_CLOSE int file = file_open_regular(copy->stock, copy->copy);
    if (fstat(file, &info) == 0 && info.st_size > 0 &&
        (info.st_mode & 07777) == HELD_DELETED_MODE &&
        file_look(copy->stock, copy->base, &base) == 0)
        best_effort(fchmod(file, base.st_mode & 0777));
}

static void list_edits(Copy *copy)
{
    const char *path = copy->held->path;
    if (!is_folder(copy->held)) {
        unmark_if_refilled(copy);
        if (is_marked_deleted(copy) ? stamp_of(AT_FDCWD, path) != 0
                                    : differs(copy, copy->copy, copy->stock, copy->base) &&
                                          differs(copy, copy->copy, AT_FDCWD, path))
            vec_push(&copy->edits, (CopyEdit){path, is_marked_deleted(copy) ? NULL : copy->copy});
    } else if (folder_walk(copy->stock, copy->copy, MAX_ENTRIES, add_edit, copy) < 0) {
        keep_warn(copy->monitor, "the changes to %s are held back, and not all could be kept: %s",
                  path, strerror(errno));
    }
}

static int add_to_stamp(void *stamp, const char *path, const struct stat *info)
{
    Stamp entry = S_ISDIR(info->st_mode) ? info->st_ino : stamp_from(info);
    if (!is_clutter(path))
        *(Stamp *)stamp =
            hash_add(hash_add(*(Stamp *)stamp, path, strlen(path)), &entry, sizeof entry);
    return 0;
}

/* 0 for a folder that nothing was written to. */
static Stamp stamp_copy(const Copy *copy)
{
    Stamp stamp = 0;
    if (!is_folder(copy->held))
        return stamp_of(copy->stock, copy->copy);
    if (folder_walk(copy->stock, copy->copy, MAX_ENTRIES, add_to_stamp, &stamp) < 0)
        stamp = hash_add(stamp, "", 1);
    return stamp;
}

/* Following the host. */

/* Afterwards the copy shows what the host has. */
static void reset(Copy *copy)
{
    Held *held = copy->held;
    AUTO_CONTENT Content host = {0};
    AUTO_VEC Strings names = {0};
    if (is_config(held)) {
        config_merge_copy(copy->monitor, held, CONFIG_DROP);
    } else if (is_folder(held)) {
        AUTO_CLOSE int upper = folder_enter(copy->stock, copy->copy);
        best_effort(folder_names(copy->stock, copy->copy, MAX_ENTRIES, &copy->arena, &names));
        vec_each (name, &names)
            best_effort(tree_remove(upper, *name));
        copy->monitor->needs_refresh = true;
    } else if (content_load(AT_FDCWD, held->path, MAX_COPY_SIZE, &host) < 0) {
        /* Without a base, the next cover makes a new copy. */
        best_effort(file_unlink(copy->stock, copy->base));
        best_effort(file_unlink(copy->stock, copy->copy));
    } else if (differs(copy, copy->base, AT_FDCWD, held->path) ||
               differs(copy, copy->copy, AT_FDCWD, held->path)) {
        best_effort(content_overwrite(copy->stock, copy->copy, &host));
        best_effort(content_overwrite(copy->stock, copy->base, &host));
    }
    held->has_edits = false;
    held->in_step = time_now();
    held->judged = stamp_copy(copy);
}

void copy_follow_host(Monitor *monitor, Held *held)
{
    AUTO_COPY Copy copy = copy_of(monitor, held);
    if (monitor->has_ended)
        return;
    if (!exists(&copy)) {
        if (!is_folder(held) && !is_config(held) &&
            content_load(AT_FDCWD, held->path, MIB, &held->former) < 0)
            held->former.mode = 0;
        return;
    }
    if (is_folder(held)) {
        /* A plain run's copy of a folder that was empty is no overlay, and has no cache. */
        monitor->needs_refresh |=
            !(held->mount->flags & MOUNT_STARTS_EMPTY && monitor->traits.single);
        held->in_step = stamp_copy(&copy) ? held->in_step : time_now();
    } else if (is_config(held)) {
        /* What a command may have added to the host's file is taken out first. */
        held->host = held->is_suspect ? 0 : held->host;
        if (!held->is_suspect)
            config_merge_copy(monitor, held, CONFIG_MERGE);
    } else if (!differs(&copy, copy.copy, copy.stock, copy.base)) {
        reset(&copy);
    }
}

void copy_restore_host(Monitor *monitor, Held *held)
{
    AUTO_COPY Copy copy = copy_of(monitor, held);
    AUTO_CONTENT Content mixed = {0};
    AUTO_CONTENT Content base = {0};
    bool has_base = exists(&copy) && content_load(copy.stock, copy.base, MAX_COPY_SIZE, &base) == 0;
    const Content *former = has_base ? &base : &held->former;
    if (!S_ISREG(former->mode) || content_load(AT_FDCWD, held->path, MAX_COPY_SIZE, &mixed) < 0 ||
        content_overwrite(AT_FDCWD, held->path, former) < 0)
        keep_aside(monitor, held->path);
    else if (!content_is_same(&mixed, former))
        keep_edit(monitor,
                  (HeldEdit){held->path, &mixed, "written on both sides", .is_original = true});
    held->host = stamp_of(AT_FDCWD, held->path);
    held->is_suspect = file_has_writer(AT_FDCWD, held->path);
}

/* overlayfs caches lower entries, so a command still sees a file while it moves to the copy. */
static int take_over_entry(void *context, const char *path, const struct stat *info)
{
    Copy *copy = context;
    Held *held = copy->held;
    const char *in_stock = path_move(&copy->arena, path, held->path, copy->copy);
    AUTO_CONTENT Content content = {0};
    if (path_within(path, path_join(&copy->arena, held->path, HELD_WORKTREES)))
        return 0;
    if (S_ISDIR(info->st_mode)) {
        folder_make(copy->stock, in_stock);
        return 0;
    }
    if (keep_is_applied(copy->monitor, path))
        return 0;
    /* A file that `hutch apply` has staged. No program on the host reads such a name. */
    if (starts_with(path_name(path), ".hutch-") && !copy->monitor->has_ended)
        return 0;
    bool is_open = file_has_writer(AT_FDCWD, path);
    held->appeared_us = held->appeared_us ?: now_us();
    if (is_open && now_us() < held->appeared_us + WRITER_PATIENCE_US) {
        copy->monitor->wants_retry = true;
        return 0;
    }
    copy->monitor->needs_refresh = true;
    if (is_open || stamp_of(copy->stock, in_stock) ||
        content_load(AT_FDCWD, path, MAX_COPY_SIZE, &content) < 0 ||
        content_store(copy->stock, in_stock, &content, -1) < 0 || file_unlink(AT_FDCWD, path) < 0)
        keep_aside(copy->monitor, path);
    return 0;
}

void copy_take_over(Monitor *monitor, Held *held)
{
    AUTO_COPY Copy copy = copy_of(monitor, held);
    if (folder_walk(AT_FDCWD, held->path, MAX_ENTRIES, take_over_entry, &copy) < 0)
        keep_aside(monitor, held->path);
}

/* Settling. */

static bool may_pass(Copy *copy, const CopyEdit *edit, const Content *content)
{
    if (edit->copy &&
        path_within(edit->path, path_join(&copy->arena, copy->held->path, HELD_WORKTREES)))
        return true;
    return content->data.size <= HISTORY_MAX_FILE &&
           history_allows_change(copy->monitor, edit->path, edit->copy ? content : NULL);
}

static void remove_empty_folders(Copy *copy, const char *path)
{
    while (!same(path = path_parent(&copy->arena, path), copy->held->path) &&
           path_within(path, copy->held->path) && file_unlink(AT_FDCWD, path) == 0)
        continue;
}

static bool pass(Copy *copy, const CopyEdit *edit)
{
    AUTO_CONTENT Content content = {0};
    if ((edit->copy && content_load(copy->stock, edit->copy, MAX_COPY_SIZE, &content) < 0) ||
        !may_pass(copy, edit, &content))
        return false;
    if (!edit->copy) {
        if (file_unlink(AT_FDCWD, edit->path) < 0)
            return false;
        remove_empty_folders(copy, edit->path);
        return true;
    }
    if (!is_folder(copy->held))
        return content_overwrite(AT_FDCWD, edit->path, &content) == 0;
    if (content_store(AT_FDCWD, edit->path, &content, -1) < 0)
        return false;
    best_effort(file_unlink(copy->stock, edit->copy));
    copy->held->is_made_inside = false;
    copy->monitor->needs_refresh = true;
    return true;
}

/* Returns whether edits are left. */
static bool pass_harmless_edits(Copy *copy)
{
    if (is_config(copy->held))
        return config_merge_copy(copy->monitor, copy->held, CONFIG_MERGE);
    list_edits(copy);
    size_t left = 0;
    vec_each (edit, &copy->edits)
        left += !pass(copy, edit);
    /* An empty folder that a command has made is no edit, and must stay there for it. */
    if (left == 0 && (copy->edits.count > 0 || !is_folder(copy->held)))
        reset(copy);
    return left > 0;
}

static void keep_edits(Copy *copy)
{
    Held *held = copy->held;
    if (is_config(held)) {
        config_merge_copy(copy->monitor, held, CONFIG_KEEP);
        return;
    }
    list_edits(copy);
    Time conflict_after = 0;
    struct stat host;
    vec_each (edit, &copy->edits)
        if (file_look(AT_FDCWD, edit->path, &host) == 0 &&
            facts_from(&host).changed > held->in_step)
            conflict_after = held->in_step;
    vec_each (edit, &copy->edits) {
        AUTO_CONTENT Content content = {0};
        if (!edit->copy || content_load(copy->stock, edit->copy, MAX_COPY_SIZE, &content) == 0)
            keep_edit(copy->monitor, (HeldEdit){edit->path, edit->copy ? &content : NULL,
                                                .conflict_after = conflict_after});
        else
            keep_warn(copy->monitor, "a change to %s is held back, and could not be kept: %s",
                      edit->path, strerror(errno));
    }
}

void copies_settle(Monitor *monitor)
{
    bool must_publish = false;
    vec_each (held, &monitor->held) {
        AUTO_COPY Copy copy = copy_of(monitor, held);
        if (!exists(&copy) || stamp_copy(&copy) == held->judged)
            continue;
        must_publish |= held->has_edits;
        held->has_edits = pass_harmless_edits(&copy);
        held->judged = stamp_copy(&copy);
        must_publish |= held->has_edits;
    }
    vec_each (held, &monitor->held) {
        if (!must_publish || !held->has_edits)
            continue;
        AUTO_COPY Copy copy = copy_of(monitor, held);
        keep_edits(&copy);
    }
    keep_publish(monitor, must_publish);
}

void copies_drop_reviewed(Monitor *monitor)
{
    if (!keep_was_reviewed(monitor))
        return;
    vec_each (held, &monitor->held) {
        AUTO_COPY Copy copy = copy_of(monitor, held);
        if (held->has_edits && stamp_copy(&copy) == held->judged)
            reset(&copy);
    }
}

/* Deleting what is no longer needed: the drafts of dead processes, and unused layers. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "image/child.h"
#include "image/store.h"
#include "sandbox/privileged.h"

static int remove_tree(const char *path, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CLOSE int parent = open(path_parent(&arena, path), O_FOLDER | O_CLOEXEC);
    if (parent >= 0 && tree_remove(parent, path_name(path)) == 0)
        return 0;
    return fail_errno_as(err, "state", "remove %s", path);
}

static int remove_as_root(void *path, Error *err)
{
    return privileged_enter(err) < 0 ? -1 : remove_tree(path, err);
}

int images_remove_tree(const char *path, Error *err)
{
    if (remove_tree(path, err) == 0)
        return 0;
    bool is_refused = err->errnum == EACCES || err->errnum == EPERM;
    return is_refused && child_run(remove_as_root, (void *)path, err) == 0 ? 0 : -1;
}

/* -1 if somebody holds it. */
static int lock_if_unused(int parent, const char *name)
{
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0 ? -1 : take_fd(&folder);
}

int images_sweep(Images *images, Error *err)
{
    AUTO_DIR DIR *listing = open_listing(images->folder, DRAFTS_AREA);
    for (struct dirent *entry; listing && (entry = next_entry(listing));) {
        AUTO_CLOSE int lock = images_lock(images, err);
        if (lock < 0)
            return -1;
        AUTO_CLOSE int draft = lock_if_unused(dirfd(listing), entry->d_name);
        close_fd(&lock);
        const char *path =
            arena_printf(&images->arena, "%s/" DRAFTS_AREA "/%s", images->path, entry->d_name);
        if (images->arena.failed)
            return fail_memory(err);
        if (draft >= 0 && images_remove_tree(path, err) < 0)
            return -1;
    }
    return 0;
}

/* `used` is a set: its keys are layers. */
static int mark_record(const json_t *record, json_t *used, Error *err)
{
    const json_t *layers = json_object_get(record, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++)
        if (json_object_set_new(used, json_text_at(layers, i) ?: "", json_true()) < 0)
            return fail_memory(err);
    return 0;
}

static int mark_names(const Images *images, json_t *used, Error *err)
{
    AUTO_JSON json_t *records = images_list(images, err);
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        if (json_get_text(record, "error")) {
            fail(err, "damaged", "%s", json_get_text(record, "error"));
            return with_fix(err, "hutch image rm %s", json_get_text(record, "name"));
        }
        if (mark_record(record, used, err) < 0)
            return -1;
    }
    return records ? 0 : -1;
}

static int mark_workspaces(const Images *images, const char *area, json_t *used, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = path_join(&arena, images->state, area);
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, path);
    if (!listing && errno != ENOENT)
        return fail_errno_as(err, "state", "list %s", path);
    for (struct dirent *entry; listing && (entry = next_entry(listing));) {
        const char *file = arena_printf(&arena, "%s/%s/" IMAGE_PINNED, path, entry->d_name);
        AUTO_JSON json_t *record = images_read_record(AT_FDCWD, file, err);
        if (record ? mark_record(record, used, err) < 0
                   : err->errnum != ENOENT && err->errnum != ENOTDIR)
            return -1;
    }
    return arena.failed ? fail_memory(err) : 0;
}

/*
 * Each becomes a draft that nobody holds, which needs no room on a full disk. A record that cannot
 * be read may list any layer, so then none goes.
 */
static int give_up_unused(Images *images, Error *err)
{
    AUTO_JSON json_t *used = check_memory(json_object(), err);
    AUTO_CLOSE int lock = used ? images_lock(images, err) : -1;
    /* A new workspace moves from the first area to the second, and so is seen in one of them. */
    if (lock < 0 || mark_names(images, used, err) < 0 ||
        mark_workspaces(images, "scratch", used, err) < 0 ||
        mark_workspaces(images, "workspaces", used, err) < 0)
        return -1;
    AUTO_DIR DIR *listing = open_listing(images->folder, LAYERS_AREA);
    if (!listing)
        return fail_errno_as(err, "state", "list the layers in %s", images->path);
    int count = 0;
    for (struct dirent *entry; (entry = next_entry(listing));) {
        const char *name = entry->d_name;
        AUTO_CLOSE int layer =
            json_object_get(used, name) ? -1 : lock_if_unused(dirfd(listing), name);
        if (layer >= 0 &&
            renameat(dirfd(listing), name, AT_FDCWD, images_new_draft_name(images)) < 0)
            return fail_errno_as(err, "state", "remove the layer %s", name);
        count += layer >= 0;
    }
    return count;
}

int images_collect(Images *images, Error *err)
{
    int count = give_up_unused(images, err);
    Error later;
    return images_sweep(images, count < 0 ? &later : err) < 0 ? -1 : count;
}

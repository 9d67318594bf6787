#include "changes/snapshot_files.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/json.h"
#include "base/tree.h"

int snapshot_check_tag(const char *tag, Error *err)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strlen(tag);
    if (length > 0 && length <= SNAPSHOT_MAX_TAG && strspn(tag, allowed) == length &&
        !strchr(".-", *tag))
        return 0;
    fail(err, "usage", "\"%.100s\" cannot be a snapshot's tag", tag);
    return with_fix(err, "use up to %d letters, digits and \"._-\", and do not start with . or -",
                    SNAPSHOT_MAX_TAG);
}

typedef struct {
    char text[sizeof SNAPSHOTS_FOLDER + SNAPSHOT_MAX_TAG + 1];
} SnapshotPath;

static SnapshotPath snapshot_path(const char *tag)
{
    SnapshotPath path;
    snprintf(path.text, sizeof path.text, SNAPSHOTS_FOLDER "/%s", tag);
    return path;
}

int snapshot_write(const Stack *stack, const char *tag, Error *err)
{
    if (mkdirat(stack->folder, SNAPSHOTS_FOLDER, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "make a folder for snapshots");
    if (stack_write(stack, snapshot_path(tag).text, false) < 0)
        return fail_errno(err, "store the snapshot %s", tag);
    return 0;
}

static int check_exists(const Stack *stack, const char *tag, Error *err)
{
    if (snapshot_check_tag(tag, err) < 0)
        return -1;
    if (faccessat(stack->folder, snapshot_path(tag).text, F_OK, 0) < 0)
        return fail(err, "no_snapshot", "there is no snapshot %s", tag);
    return 0;
}

int snapshot_read(Stack *stack, const char *tag, Error *err)
{
    if (check_exists(stack, tag, err) < 0)
        return -1;
    return stack_read(stack, stack->folder, snapshot_path(tag).text, err);
}

int snapshot_remove(const Stack *stack, const char *tag, Error *err)
{
    if (check_exists(stack, tag, err) < 0)
        return -1;
    if (unlinkat(stack->folder, snapshot_path(tag).text, 0) < 0)
        return fail_errno(err, "remove the snapshot %s", tag);
    return 0;
}

int snapshot_tags(const Stack *stack, Arena *arena, Strings *out, Error *err)
{
    return stack_list_names(stack, SNAPSHOTS_FOLDER, arena, out, err);
}

static int compare_snapshots(const void *first, const void *second)
{
    const Snapshot *a = first;
    const Snapshot *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

int snapshot_list(const Stack *stack, Arena *arena, Snapshots *out, Error *err)
{
    AUTO_VEC Strings tags = {0};
    if (snapshot_tags(stack, arena, &tags, err) < 0)
        return -1;
    vec_each (tag, &tags) {
        AUTO_STACK Stack stored = STACK_INIT;
        if (stack_read(&stored, stack->folder, snapshot_path(*tag).text, err) == 0)
            vec_push(out, (Snapshot){*tag, stored.time, stored.layers[0].id});
        else if (err->errnum != ENOENT)
            return -1;
    }
    vec_sort(out, compare_snapshots);
    return out->failed ? fail_memory(err) : 0;
}

static int mark_used(const Stack *stack, const char *name, json_t *used, Error *err)
{
    AUTO_STACK Stack user = STACK_INIT;
    if (stack_read(&user, stack->folder, name, err) < 0)
        return err->errnum == ENOENT ? 0 : -1;
    for (size_t i = 0; i < user.count; i++)
        if (json_object_set_new(used, user.layers[i].id.text, json_true()) < 0)
            return fail_memory(err);
    return json_object_set_new(used, user.last_copy.text, json_true()) < 0 ? fail_memory(err) : 0;
}

int stack_collect(const Stack *stack, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings tags = {0};
    AUTO_VEC Strings ids = {0};
    AUTO_JSON json_t *used = json_object();
    if (stack->folder < 0)
        return 0;
    if (stack_list_names(stack, LAYERS_FOLDER, &arena, &ids, err) < 0 ||
        snapshot_tags(stack, &arena, &tags, err) < 0 ||
        mark_used(stack, STACK_CURRENT, used, err) < 0)
        return -1;
    vec_each (tag, &tags)
        if (mark_used(stack, relative_join(&arena, SNAPSHOTS_FOLDER, *tag), used, err) < 0)
            return -1;
    if (arena.failed)
        return fail_memory(err);

    AUTO_CLOSE int layers = open_beneath(stack->folder, LAYERS_FOLDER, O_PATH | O_DIRECTORY);
    vec_each (id, &ids)
        if (!json_object_get(used, *id) && tree_remove(layers, *id) < 0)
            return fail_errno(err, "delete the layer %s", *id);
    return 0;
}

/* Deleting the layers that no list names. */
#include <fcntl.h>

#include "base/json.h"
#include "base/tree.h"
#include "changes/snapshot_files.h"

static int mark_used(const Stack *stack, const char *name, json_t *used, Error *err)
{
    AUTO_STACK Stack user = STACK_INIT;
    if (stack_read(&user, stack->folder, name, err) < 0)
        return err->errnum == ENOENT ? 0 : -1;
    for (size_t i = 0; i < user.count; i++)
        if (json_object_set_new(used, user.layers[i].id.text, json_true()) < 0)
            return fail_memory(err);
    return 0;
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

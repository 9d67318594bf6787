#include "changes/capture.h"

#include "changes/builder.h"
#include "changes/changes.h"
#include "changes/snapshot_files.h"

int layers_merge(const Stack *from, size_t count, const Stack *to, StackLayer *merged, Error *err)
{
    AUTO_LAYERS Layers layers = {0};
    AUTO_CLOSE int holder = stack_new_layer(to, merged, err);
    if (holder < 0 || stack_layers(from, count, &layers, err) < 0)
        return -1;
    merged->level = from->layers[count - 1].level + 1;
    AUTO_BUILDER Builder builder = {&layers, holder, LAYER_FILES};
    return builder_build_all(&builder, err) < 0 ? -1
                                                : baseline_inherit(layers.holders[0], holder, err);
}

static void drop_newest(Stack *stack, size_t count)
{
    stack->count -= count;
    memmove(stack->layers, stack->layers + count, stack->count * sizeof *stack->layers);
    stack->writable = false;
}

static int merge_newest(Stack *stack, size_t count, Error *err)
{
    StackLayer merged;
    if (layers_merge(stack, count, stack, &merged, err) < 0)
        return -1;
    drop_newest(stack, count);
    stack_push(stack, merged);
    return 0;
}

int stack_make_room(Stack *stack, Error *err)
{
    return stack->count < OVERLAY_MAX_LAYERS ? 0 : merge_newest(stack, stack->count, err);
}

/* Eight layers of one level merge into one of the next, so a large old layer is seldom merged. */
static size_t count_due(const Stack *stack)
{
    size_t count = 1;
    while (count < stack->count && stack->layers[count].level == stack->layers[0].level)
        count++;
    return count >= STACK_MERGE_WIDTH ? count : 0;
}

/* 1 if the writable layer has something in it. An empty one is left out of the list. */
static int has_new_writes(Stack *stack, Error *err)
{
    int is_empty = stack->writable ? stack_top_is_empty(stack, err) : 1;
    if (is_empty == 1)
        drop_newest(stack, stack->writable);
    return is_empty < 0 ? -1 : !is_empty;
}

int capture_by_sealing(Stack *stack, Error *err)
{
    int has_writes = has_new_writes(stack, err);
    if (has_writes != 1)
        return has_writes;
    bool leaves_garbage = *stack->last_copy.text;
    size_t depth = stack->count;
    stack->writable = false;
    if (stack_make_room(stack, err) < 0)
        return -1;
    for (size_t count; (count = count_due(stack));)
        if (merge_newest(stack, count, err) < 0)
            return -1;
    if (stack_save(stack, false, err) < 0)
        return -1;
    return leaves_garbage || stack->count < depth ? stack_collect(stack, err) : 0;
}

/* Returns the new layer's holder. Files that `earlier`, if it exists, has too are linked to it. */
static int copy_to_layer(const Stack *stack, const Layers *from, bool is_overlay, Token earlier,
                         StackLayer *layer, Error *err)
{
    Error ignored;
    AUTO_LAYERS Layers before = {.name = LAYER_FILES};
    before.holders[0] = *earlier.text ? stack_holder_of(stack, earlier, &ignored) : -1;
    before.count = before.holders[0] >= 0;
    AUTO_CLOSE int holder = stack_new_layer(stack, layer, err);
    AUTO_BUILDER Builder builder = {from,
                                    holder,
                                    LAYER_FILES,
                                    .copies = true,
                                    .earlier = before.count ? &before : NULL,
                                    .keeps_whiteouts = is_overlay,
                                    .makes_index = true};
    if (before.count)
        copy_index_load(&builder.earlier_index, before.holders[0]);
    if (holder < 0 || builder_build_all(&builder, err) < 0)
        return -1;
    copy_index_save(&builder.index, holder);
    return take_fd(&holder);
}

/* The table of a mounted layer may lag behind its files. The copy gets a complete one. */
static int copy_baseline(int store, bool in_git, int top, int copy, Error *err)
{
    if (baseline_is_complete(top))
        return baseline_inherit(top, copy, err);
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (changes_open(&changes, store, in_git, err) < 0 ||
        baseline_update(&changes.baseline, &changes.layers, changes.host, err) < 0)
        return -1;
    return baseline_save(&changes.baseline, copy, false, err);
}

int capture_by_copying(Stack *stack, int store, bool in_git, Error *err)
{
    int has_writes = has_new_writes(stack, err);
    if (has_writes != 1)
        return has_writes;
    AUTO_LAYERS Layers top = {0};
    StackLayer layer;
    AUTO_CLOSE int copy = stack_layers(stack, 1, &top, err) < 0
                              ? -1
                              : copy_to_layer(stack, &top, true, stack->last_copy, &layer, err);
    if (copy < 0 || copy_baseline(store, in_git, top.holders[0], copy, err) < 0)
        return -1;
    stack->last_copy = layer.id;
    if (stack_save(stack, false, err) < 0)
        return -1;
    drop_newest(stack, 1);
    stack_push(stack, layer);
    return 0;
}

int capture_folder(Stack *stack, int store, const char *name, Error *err)
{
    Layers folder = {{store}, 1, name};
    Token earlier = stack->count ? stack->layers[0].id : (Token){0};
    StackLayer layer;
    AUTO_CLOSE int copy = copy_to_layer(stack, &folder, false, earlier, &layer, err);
    if (copy < 0)
        return -1;
    stack->count = 0;
    stack_push(stack, layer);
    return 0;
}

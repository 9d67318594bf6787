#include "changes/remainder.h"

#include "changes/builder.h"
#include "changes/snapshot_files.h"

typedef struct {
    Changes *changes;
    bool applying;
    Builder builder;
    Baseline baseline;
} Remainder;

static void remainder_free(Remainder *remainder)
{
    builder_free(&remainder->builder);
    baseline_free(&remainder->baseline);
}

/* A folder that only leads to a change gets the mode that the host will have afterwards. */
static int add_parent_folder(Remainder *remainder, const char *path, Error *err)
{
    const Changes *changes = remainder->changes;
    const Change *change = changes_find(changes, path);
    Entry entry = {0};
    if (change)
        entry.facts = remainder->applying ? change->after : change->before;
    else if (host_folder_facts(changes, path, &entry.facts, err) < 0)
        return -1;
    if (*path)
        vec_push(&remainder->baseline.originals,
                 (Original){.path = path, .mode = entry.facts.mode});
    return builder_add(&remainder->builder, path, &entry, err);
}

static int add_change(Remainder *remainder, const Change *change, Error *err)
{
    const char *path = change->path;
    for (const char *above; (above = builder_next_parent(&remainder->builder, path));)
        if (add_parent_folder(remainder, above, err) < 0)
            return -1;
    Entry entry = {.facts = change->after, .layer = change->layer};
    return builder_add(&remainder->builder, path, &entry, err);
}

static int fill(Remainder *remainder, Error *err)
{
    const Changes *changes = remainder->changes;
    const char *leaf = NULL; /* a whiteout or file, which hides all that was beneath it */
    if (add_parent_folder(remainder, "", err) < 0)
        return -1;
    vec_each (change, &changes->list) {
        if (change->chosen)
            continue;
        if (!leaf || !relative_within(change->path, leaf)) {
            if (add_change(remainder, change, err) < 0)
                return -1;
            leaf = S_ISDIR(change->after.mode) ? NULL : change->path;
        }
        Original original = baseline_original(&changes->baseline, change->path);
        /* The new layer has no opaque folders, so this one hides nothing any more. */
        if (S_ISDIR(change->before.mode) && S_ISDIR(change->after.mode))
            original.flags &= ~(unsigned)(ORIGINAL_COVERS | ORIGINAL_LISTED);
        original.flags |= change->held & HELD_HISTORY ? ORIGINAL_HISTORY : 0;
        vec_push(&remainder->baseline.originals, original);
    }
    if (remainder->baseline.originals.failed)
        return fail_memory(err);
    if (builder_finish(&remainder->builder, err) < 0)
        return -1;
    return baseline_save(&remainder->baseline, remainder->builder.holder, true, err);
}

static int build_layer(Changes *changes, bool applying, StackLayer *layer, Error *err)
{
    AUTO_CLOSE int holder = stack_new_layer(&changes->stack, layer, err);
    CLEANUP(remainder_free)
    Remainder remainder = {changes, applying, {&changes->layers, holder, LAYER_FILES}};
    return holder < 0 ? -1 : fill(&remainder, err);
}

/*
 * Whether the changes can be dropped by deleting them from the layers. That fails if a snapshot
 * shares the layer, or if an opaque folder would still hide the host's entry after a discard.
 */
static bool can_trim(const Changes *changes, bool applying)
{
    Error ignored;
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings tags = {0};
    const Stack *stack = &changes->stack;
    if (snapshot_tags(stack, &arena, &tags, &ignored) < 0)
        return false;
    LayerSet shared = 0;
    vec_each (tag, &tags) {
        AUTO_STACK Stack snapshot = STACK_INIT;
        if (stack_read(&snapshot, stack->folder, relative_join(&arena, SNAPSHOTS_FOLDER, *tag),
                       &ignored) < 0)
            return false;
        for (size_t i = 0; i < stack->count; i++)
            for (size_t k = 0; k < snapshot.count; k++)
                shared |= (LayerSet)same(stack->layers[i].id.text, snapshot.layers[k].id.text) << i;
    }
    vec_each (change, &changes->list) {
        const Change *parent = changes_find(changes, relative_parent(&arena, change->path));
        if (!change->chosen || (!applying && parent && parent->chosen))
            continue;
        if (!applying && change->hidden && change->before.mode)
            return false;
        for (int layer = 0; layer < (int)stack->count; layer++) {
            Facts facts;
            if (shared >> layer & 1 &&
                (layer_facts(&changes->layers, layer, change->path, &facts) < 0 || facts.mode))
                return false;
        }
    }
    return !arena.failed;
}

int remainder_build(Changes *changes, bool applying, Error *err)
{
    bool any_stays = false;
    vec_each (change, &changes->list)
        any_stays |= !change->chosen;
    StackLayer layer;
    if (any_stays && build_layer(changes, applying, &layer, err) < 0) {
        Error ignored;
        best_effort(stack_collect(&changes->stack, &ignored));
        return is_out_of_room(err) && can_trim(changes, applying) ? REMAINDER_NO_ROOM : -1;
    }
    changes->stack.count = 0;
    changes->stack.writable = false;
    if (any_stays)
        stack_push(&changes->stack, layer);
    return 0;
}

int remainder_trim(const Changes *changes, bool applying, Error *err)
{
    vec_each (change, &changes->list) {
        if (!change->chosen || (applying && (change->hidden || S_ISDIR(change->after.mode))))
            continue;
        /* The oldest first, so that a kill uncovers no earlier version. */
        for (int layer = (int)changes->layers.count; layer-- > 0;)
            if (layer_remove(&changes->layers, layer, change->path) < 0)
                return fail_errno(err, "drop %s from the changes", change->shown);
    }
    return 0;
}

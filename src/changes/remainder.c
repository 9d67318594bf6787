#include "changes/remainder.h"

#include <fcntl.h>

#include "changes/builder.h"

typedef struct {
    Changes *changes;
    bool applying;
    Builder builder;
    Seen seen;
    const char *last; /* every folder at or above this path has been added */
} Remainder;

static void remainder_free(Remainder *remainder)
{
    builder_free(&remainder->builder);
    seen_free(&remainder->seen);
}

/* A folder that is in the layer only to hold a change must be as the host will have it. */
static int add_passage(Remainder *remainder, const char *path, Error *err)
{
    const Changes *changes = remainder->changes;
    const Change *change = changes_find(changes, path);
    Entry entry = {0};
    if (change) {
        entry.facts = remainder->applying ? change->after : change->before;
    } else {
        AUTO_CLOSE int folder = open_beneath(changes->host, path, O_PATH | O_DIRECTORY);
        if (folder < 0 || facts_at(folder, "", &entry.facts) < 0)
            return fail_errno(err, "inspect ./%s", path);
    }
    if (*path)
        vec_push(&remainder->seen.sightings, (Sighting){.path = path, .mode = entry.facts.mode});
    return builder_add(&remainder->builder, path, &entry, err);
}

static int add_change(Remainder *remainder, const Change *change, Error *err)
{
    const char *path = change->path;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        const char *above = arena_slice(&remainder->seen.arena, path, (size_t)(slash - path));
        if (!relative_within(remainder->last, above) && add_passage(remainder, above, err) < 0)
            return -1;
    }
    remainder->last = path;
    Entry entry = {.facts = change->after, .layer = change->layer};
    return builder_add(&remainder->builder, path, &entry, err);
}

static int fill(Remainder *remainder, Error *err)
{
    const Changes *changes = remainder->changes;
    const char *leaf = NULL; /* what was beneath it on the host is gone without a whiteout each */
    if (add_passage(remainder, "", err) < 0)
        return -1;
    vec_each (change, &changes->list) {
        if (change->chosen)
            continue;
        if (!leaf || !relative_within(change->path, leaf)) {
            if (add_change(remainder, change, err) < 0)
                return -1;
            leaf = S_ISDIR(change->after.mode) ? NULL : change->path;
        }
        Sighting sighting = change_sighting(changes, change);
        /* No folder of this layer is opaque, so the sandbox will see what has been applied in it.
         */
        if (S_ISDIR(change->before.mode) && S_ISDIR(change->after.mode))
            sighting.flags &= ~(unsigned)SEEN_COVERS;
        vec_push(&remainder->seen.sightings, sighting);
    }
    if (remainder->seen.arena.failed || remainder->seen.sightings.failed)
        return fail_memory(err);
    if (builder_finish(&remainder->builder, err) < 0)
        return -1;
    return seen_save(&remainder->seen, remainder->builder.holder, true, err);
}

int remainder_build(Changes *changes, bool applying, Error *err)
{
    Stack *stack = &changes->stack;
    stack->count = 0;
    stack->writable = false;
    if (changes_count_chosen(changes) == changes->list.count)
        return 0;

    StackLayer layer;
    AUTO_CLOSE int holder = stack_new_layer(stack, &layer, err);
    CLEANUP(remainder_free)
    Remainder remainder = {changes, applying, {&changes->layers, holder, LAYER_FILES}, .last = ""};
    if (holder < 0 || fill(&remainder, err) < 0)
        return -1;
    stack_push(stack, layer);
    return 0;
}

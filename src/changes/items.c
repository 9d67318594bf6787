#include "changes/items.h"

const char *item_status(const Item *item)
{
    const Change *change = item->change;
    if (item->from)
        return "renamed";
    if (!change->before.mode || !change->after.mode)
        return change->after.mode ? "added" : "deleted";
    return same_type(change->before.mode, change->after.mode) ? "modified" : "type_changed";
}

/* An added or a deleted file, which may be one end of a rename. */
typedef struct {
    Item *item;
    const Facts *facts;
    bool added;
    ObjectId id; /* empty until it has been read */
} End;

typedef VEC(End) Ends;

static int compare_ends(const void *first, const void *second)
{
    const End *a = first;
    const End *b = second;
    if (a->facts->size != b->facts->size)
        return a->facts->size < b->facts->size ? -1 : 1;
    return (int)(a->facts->mode & S_IFMT) - (int)(b->facts->mode & S_IFMT)
               ?: strcmp(a->id.text, b->id.text);
}

/* Within a run of equals, the deleted come first, and both kinds are in the order of the list. */
static int compare_fully(const void *first, const void *second)
{
    const End *a = first;
    const End *b = second;
    return compare_ends(a, b) ?: a->added - b->added ?: (a->item > b->item) - (a->item < b->item);
}

static void hash_end(const Changes *changes, End *end)
{
    const Change *change = end->item->change;
    AUTO_BUF Buf content = {0};
    AUTO_CLOSE int fd =
        end->added ? change_open_after(changes, change) : change_open_before(changes, change);
    if (fd >= 0 && content_read(fd, end->facts->mode, &content, ITEM_MAX_SIZE) == 0)
        end->id = object_id("blob", &content, ID_SHA1);
}

/* Calls `act` for each run of equal ends that has both deleted and added files. */
static void each_mixed_run(const Changes *changes, Ends *ends,
                           void (*act)(const Changes *, End *first, End *added, End *end))
{
    vec_sort(ends, compare_fully);
    for (size_t first = 0, end = 0; first < ends->count; first = end) {
        size_t added = first;
        for (; end < ends->count && compare_ends(&ends->items[first], &ends->items[end]) == 0;
             end++)
            added += !ends->items[end].added;
        if (added > first && added < end)
            act(changes, &ends->items[first], &ends->items[added], &ends->items[end]);
    }
}

static void hash_run(const Changes *changes, End *first, End *added UNUSED, End *end)
{
    for (End *one = first; one < end; one++)
        hash_end(changes, one);
}

static void pair_run(const Changes *changes UNUSED, End *first, End *added, End *end)
{
    ptrdiff_t pairs = *first->id.text ? MIN(added - first, end - added) : 0;
    for (ptrdiff_t i = 0; i < pairs; i++)
        added[i].item->from = TAKE(first[i].item->change);
}

static int pair_renames_in(const Changes *changes, Items *items, Error *err)
{
    AUTO_VEC Ends ends = {0};
    vec_each (item, items) {
        const Change *change = item->change;
        const Facts *facts = change->after.mode ? &change->after : &change->before;
        if (!(change->before.mode && change->after.mode) && is_blob(facts) && facts->size > 0 &&
            facts->size <= ITEM_MAX_SIZE && !change->in_git && !change->held && !change->conflict)
            vec_push(&ends, (End){item, facts, change->after.mode != 0});
    }
    if (ends.failed)
        return fail_memory(err);
    each_mixed_run(changes, &ends, hash_run);
    each_mixed_run(changes, &ends, pair_run);

    size_t kept = 0;
    vec_each (item, items)
        if (item->change)
            items->items[kept++] = *item;
    items->count = kept;
    return 0;
}

/* A folder that comes or goes with things in it needs no line of its own. */
static bool is_implied(const Changes *changes, const Change *change)
{
    const Change *next = change + 1;
    bool only_folder = (S_ISDIR(change->before.mode) && !change->after.mode) ||
                       (S_ISDIR(change->after.mode) && !change->before.mode);
    return only_folder && !change->conflict && next < changes->list.items + changes->list.count &&
           relative_within(next->path, change->path);
}

int items_gather(const Changes *changes, bool pair_renames, Items *out, Error *err)
{
    each_part (part, changes)
        vec_each (change, &part->list)
            if (change->chosen && !is_implied(part, change))
                vec_push(out, (Item){change, part});
    if (out->failed)
        return fail_memory(err);
    return pair_renames ? pair_renames_in(changes, out, err) : 0;
}

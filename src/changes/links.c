#include "changes/links.h"

#include "base/path.h"
#include "base/tree.h"
#include "changes/builder.h"

enum {
    MAX_COPIED = 32 * MIB /* for each snapshot, smallest first */
};

/* Here an entry's name is its whole path. */
/* NOLINTNEXTLINE(misc-no-recursion): layers_list limits the depth */
static int find_linked(const Layers *layer, const char *path, Arena *arena, Entries *out,
                       Error *err)
{
    AUTO_ARENA Arena names = {0};
    AUTO_VEC Entries entries = {0};
    if (layers_list(layer, path, 1, &names, &entries, err) < 0)
        return -1;
    vec_each (entry, &entries) {
        bool is_wanted = S_ISREG(entry->facts.mode) && entry->facts.linked;
        entry->name = relative_join(is_wanted ? arena : &names, path, entry->name);
        if (names.failed || arena->failed || (is_wanted && !vec_push(out, *entry)))
            return fail_memory(err);
        if (entry->parts && find_linked(layer, entry->name, arena, out, err) < 0)
            return -1;
    }
    return 0;
}

static int compare_files(const void *first, const void *second)
{
    const Facts *a = &((const Entry *)first)->facts;
    const Facts *b = &((const Entry *)second)->facts;
    return (a->size > b->size) - (a->size < b->size)
               ?: (a->inode > b->inode) - (a->inode < b->inode);
}

static int compare_paths(const void *a, const void *b)
{
    return path_compare(((const Entry *)a)->name, ((const Entry *)b)->name);
}

/* Forks and merged layers link to files too, so only two names within this layer count. */
static void choose_groups(Entries *files)
{
    size_t kept = 0;
    uint64_t total = 0;
    vec_sort(files, compare_files);
    for (size_t first = 0, end = 0; first < files->count; first = end) {
        while (end < files->count && compare_files(&files->items[first], &files->items[end]) == 0)
            end++;
        if (end - first < 2)
            continue;
        if ((total += files->items[first].facts.size) > MAX_COPIED)
            break;
        for (size_t at = first; at < end; at++)
            files->items[kept++] = files->items[at];
    }
    files->count = kept;
    vec_sort(files, compare_paths);
}

static int copy_folder(Builder *builder, const char *path, Error *err)
{
    Entry entry = {0};
    if (layer_facts(builder->from, 0, path, &entry.facts) < 0)
        return fail_errno(err, "inspect %s", path);
    return builder_add(builder, path, &entry, err);
}

static int copy_files(Builder *builder, const Entries *files, Error *err)
{
    if (copy_folder(builder, "", err) < 0)
        return -1;
    vec_each (file, files) {
        for (const char *above; (above = builder_next_parent(builder, file->name));)
            if (copy_folder(builder, above, err) < 0)
                return -1;
        if (builder_add(builder, file->name, file, err) < 0)
            return -1;
    }
    return builder_finish(builder, err);
}

void links_copy_up(int sealed, int holder)
{
    Error ignored; /* a full disk, or too deep a tree, must not keep the workspace from starting */
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Entries files = {0};
    Layers layer = {{sealed}, 1, LAYER_FILES};
    if (find_linked(&layer, "", &arena, &files, &ignored) < 0)
        return;
    choose_groups(&files);
    AUTO_BUILDER Builder builder = {&layer, holder, LAYER_FILES, true};
    if (files.count > 0 && copy_files(&builder, &files, &ignored) < 0)
        best_effort(tree_remove(holder, LAYER_FILES));
}

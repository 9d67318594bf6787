#include "changes/unpack.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "base/tree.h"
#include "changes/builder.h"

#define RESTORING "restoring" /* beside the private folder */

static int build(const Stack *snapshot, int store, const char *name, const Layers *present,
                 Error *err)
{
    AUTO_LAYERS Layers layers = {0};
    AUTO_BUILDER Builder builder = {&layers, store, name, .copies = true, .earlier = present};
    if (tree_remove(store, name) < 0)
        return fail_errno(err, "remove what an earlier restore left");
    return stack_layers(snapshot, 1, &layers, err) < 0 ? -1 : builder_build_all(&builder, err);
}

int unpack_new(const Stack *snapshot, int store, const char *name, Error *err)
{
    return build(snapshot, store, name, NULL, err);
}

static int swap_folder(int store, const char *name)
{
    if (renameat2(store, RESTORING, store, name, RENAME_EXCHANGE) == 0)
        return 0;
    /* In two steps where the file system cannot exchange. The snapshot outlasts a kill between. */
    return tree_remove(store, name) < 0 ? -1 : renameat(store, RESTORING, store, name);
}

/* Moving a folder rewrites its "..", which takes the right to write to it. */
static int move_entry(int from, const char *name, int to)
{
    Facts facts;
    if (facts_at(from, name, &facts) < 0)
        return -1;
    bool is_read_only = S_ISDIR(facts.mode) && !(facts.mode & S_IWUSR);
    if ((is_read_only && fchmodat(from, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0) ||
        renameat(from, name, to, name) < 0)
        return -1;
    return is_read_only ? fchmodat(to, name, facts.mode & 07777, AT_SYMLINK_NOFOLLOW) : 0;
}

/* Moves each entry to the folder `to`, or deletes it if that is -1. */
static int empty_folder(int store, const char *name, int to)
{
    AUTO_DIR DIR *listing = open_listing(store, name);
    if (!listing)
        return -1;
    errno = 0;
    for (const struct dirent *entry; (entry = next_entry(listing)); errno = 0)
        if ((to < 0 ? tree_remove(dirfd(listing), entry->d_name)
                    : move_entry(dirfd(listing), entry->d_name, to)) < 0)
            return -1;
    return errno ? -1 : 0;
}

static int swap_entries(int store, const char *name)
{
    Facts top;
    if (facts_at(store, RESTORING, &top) < 0 || fchmodat(store, RESTORING, S_IRWXU, 0) < 0 ||
        fchmodat(store, name, S_IRWXU, 0) < 0)
        return -1;
    AUTO_CLOSE int folder = open_beneath(store, name, O_RDONLY | O_DIRECTORY);
    if (folder < 0 || empty_folder(store, name, -1) < 0 ||
        empty_folder(store, RESTORING, folder) < 0)
        return -1;
    return fchmod(folder, top.mode & 07777);
}

int unpack_over(const Stack *snapshot, int store, const char *name, bool is_mounted, Error *err)
{
    int result = build(snapshot, store, RESTORING, &(Layers){{store}, 1, name}, err);
    if (result == 0 && (is_mounted ? swap_entries : swap_folder)(store, name) < 0) {
        fail_errno(err, "replace the workdir");
        result = with_fix(err, "restore the snapshot again; it is still whole");
    }
    best_effort(tree_remove(store, RESTORING));
    return result;
}

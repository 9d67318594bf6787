#include "policy/toolchain/planted.h"

#include <fcntl.h>

#include "base/path.h"
#include "base/tree.h"
#include "os/file.h"
#include "policy/git/made_inside.h"

#define MARKS "planted"

/* Named as a repository's store is, so that it follows a folder that is moved. */
static const char *mark_path(Arena *arena, const char *state, const char *folder, unsigned tool)
{
    const char *name = repository_store_name(arena, AT_FDCWD, folder);
    return name ? arena_printf(arena, "%s/" MARKS "/%s-%x", state, name, tool) : NULL;
}

void planted_mark(const char *state, const char *root, unsigned tools)
{
    AUTO_ARENA Arena arena = {0};
    if (tree_make(AT_FDCWD, path_join(&arena, state, MARKS), 0700) < 0)
        return;
    for (unsigned tool = 1; tool && tool <= tools; tool <<= 1) {
        const char *mark = tools & tool ? mark_path(&arena, state, root, tool) : NULL;
        if (mark)
            best_effort(file_make_at(AT_FDCWD, mark, 0600));
    }
}

const char *planted_find(Arena *arena, const char *state, const char *file, unsigned tool)
{
    if (access(path_join(arena, state, MARKS), F_OK) < 0)
        return NULL;
    for (const char *folder = path_parent(arena, file); strlen(folder) > 1;
         folder = path_parent(arena, folder)) {
        const char *mark = mark_path(arena, state, folder, tool);
        if (mark && access(mark, F_OK) == 0)
            return mark;
    }
    return NULL;
}

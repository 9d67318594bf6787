#include "cli/here.h"

#include "base/path.h"
#include "policy/resolve.h"
#include "workspace/store.h"

Here here_in_workspace(const char *name, Arena *arena)
{
    Error ignored;
    AUTO_STORE Store *store = store_open(NULL, name, &ignored);
    CLEANUP(policy_release) Policy *policy = store ? record_read_policy(store, &ignored) : NULL;
    const char *workdir = policy ? policy_text(policy, OPT_WORKDIR) : NULL;
    AUTO_FREE char *current = workdir ? getcwd(NULL, 0) : NULL;
    Resolved found;
    if (!current || !resolve_path(arena, workdir, &found) || !path_within(current, found.real))
        return (Here){0};
    return (Here){arena_copy(arena, path_below(current, found.real)), policy_flag(policy, OPT_COW)};
}

const char *here_find_cow(Arena *arena)
{
    Error ignored;
    AUTO_VEC Strings names = {0};
    if (store_list(NULL, arena, &names, &ignored) < 0)
        return NULL;
    const char *found = NULL;
    vec_each (name, &names) {
        if (!here_in_workspace(*name, arena).is_cow)
            continue;
        if (found)
            return NULL;
        found = *name;
    }
    return found;
}

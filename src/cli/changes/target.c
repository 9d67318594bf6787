/* The workspace and the paths that a command line names. */
#include "base/path.h"
#include "cli/changes/commands.h"

int target_open(Target *target, const Arguments *arguments, Error *err)
{
    const Strings *words = &arguments->words;
    target->store = store_open(NULL, words->items[0], err);
    if (!target->store)
        return -1;
    if (words->count == 1)
        return 0;

    /* As with git, a path starts at the current folder for somebody who is in the project. */
    Workdir workdir;
    if (review_workdir(target->store, &target->arena, &workdir, err) < 0)
        return -1;
    AUTO_FREE char *here = getcwd(NULL, 0);
    bool inside = here && workdir.source && path_within(here, workdir.source);
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        vec_push(&target->paths, inside && *word ? path_join(&target->arena, here, word) : word);
    }
    return target->paths.failed || target->arena.failed ? fail_memory(err) : 0;
}

void target_close(Target *target)
{
    store_close(target->store);
    vec_free(&target->paths);
    arena_free(&target->arena);
}

int name_in_fix(const Arguments *arguments, Error *err)
{
    static const char mark[] = " NAME";
    AUTO_BUF Buf fix = {0};
    const char *rest = err->fix;
    for (const char *found; (found = strstr(rest, mark)); rest = found + strlen(mark))
        buf_printf(&fix, "%.*s %s", (int)(found - rest), rest, arguments->words.items[0]);
    buf_puts(&fix, rest);
    return fix.size ? with_fix(err, "%s", buf_text(&fix)) : -1;
}
